"""Float32 DTW between all pairs of a few thousand series, for `BoundDTW.bound_near_pairs`.

A search of so few, in groups of similar length, leaves most lanes empty. Here each batch of lanes
is filled once and compared with all later series.
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from mtsindex.measures.dtw import recurrence
from mtsindex.measures.dtw.bounds import float32_error
from mtsindex.measures.dtw.cells import BandCells
from mtsindex.measures.dtw.recurrence import CHECK_EVERY, LANES, Lanes, new_lanes
from mtsindex.runtime import parallel
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import helper, kernel
from mtsindex.runtime.simd import bits, load, maximum
from mtsindex.series.prepare import Prepared

_UNDERFLOW_32, _UNDERFLOW_64 = 1e-14, 1e-140  # the most that vanished squares can add up to
_MOST_ROTATED_CHANNELS, _SAMPLE_STEPS = 128, 4096


class Rounded(NamedTuple):
    """Series in float32, as `values[offsets[i]:offsets[i + 1]]`, each (step, channel).

    Their distance d stands for one within `(d · unit ± margin) · factor**±1`, by either's margin.
    """

    values: Array
    offsets: Array
    unit: float
    margins: Array
    factor: float

    @classmethod
    def of(cls, series: Prepared, *, rotate: bool) -> Self:
        """If `rotate`, the channels become principal directions, whose envelopes are tighter."""
        flat, offsets, channels = series
        steps, offsets = flat[: offsets[-1]].reshape(-1, channels), offsets // channels
        steps = steps - np.median(steps[offsets[:-1]], axis=0)
        unit = float(max(steps.max(), -steps.min(), _UNDERFLOW_64))
        steps /= unit
        if rotate and 1 < channels <= _MOST_ROTATED_CHANNELS:
            sample = steps[:: len(steps) // _SAMPLE_STEPS + 1]
            steps = steps @ np.linalg.eigh(np.cov(sample.T))[1][:, ::-1].copy()
        values = steps.astype(np.float32)
        peaks = np.maximum.reduceat(np.abs(values).ravel(), offsets[:-1] * channels)
        spread, factor = float32_error(2 * int(np.diff(offsets).max()), channels)
        margins = (spread * peaks.astype(np.float64) + _UNDERFLOW_32) * unit + _UNDERFLOW_64
        return cls(values, offsets, unit, margins, factor)


@helper
def _warp_filled(lanes: Lanes, query: Array, band: BandCells, limit: float) -> None:
    """Give up once every lane is past both `limit` and its own entry of `lanes.bounds`."""
    columns, channels = query.shape
    lengths = recurrence.start_batch(lanes, LANES, band, columns)
    limits = maximum(load(lanes.bounds, 0, LANES), limit)
    for step in range(lengths[1]):
        recurrence.next_row(lanes, step, step * channels * LANES, query, lengths)
        if step % CHECK_EVERY == 0 and not bits(recurrence.row_minimum(lanes, step) <= limits):
            break


@kernel
def warp_batch(
    values: Array, offsets: Array, limits: Array, batch: Array, queries: Array, band: BandCells
) -> Array:
    """Squared distances as (query, lane). Any above both series' `limits` may be infinite.

    Series i is `values[offsets[i]:offsets[i + 1]]`. `batch` has LANES series, by rising length.
    """
    lengths, channels = offsets[batch + 1] - offsets[batch], values.shape[1]
    widest = np.max(offsets[queries + 1] - offsets[queries])
    lanes = new_lanes(values, lengths[-1] * channels, lengths[-1], widest)
    for lane in range(LANES):
        lanes.lengths[lane], lanes.bounds[lane] = lengths[lane], limits[batch[lane]]
        for step in range(lengths[-1]):
            source = offsets[batch[lane]] + min(step, lengths[lane] - 1)
            for channel in range(channels):
                lanes.tile[(step * channels + channel) * LANES + lane] = values[source, channel]
    squares = np.empty((len(queries), LANES), np.float32)
    for at, query in enumerate(queries):
        _warp_filled(lanes, values[offsets[query] : offsets[query + 1]], band, limits[query])
        for lane in range(LANES):
            squares[at, lane] = lanes.squares[lane]
    return squares


def each_near_pair(
    series: Prepared,
    band: BandCells,
    radii: Array,
    pair_seconds: float,
    threads: int,
    take: Callable[[Array, Array, Array, Array], None],
) -> None:
    """Call `take(first, second, low, high)` from any thread, with bounds on the pairs' distances.

    `series` go by rising length. Every pair that is within the radius of either comes once.
    """
    (values, offsets, unit, margins, factor), count = Rounded.of(series, rotate=False), len(radii)
    reach = (np.maximum(radii, 0) + 2 * margins.max()) * factor / unit
    limits = np.square(reach).astype(np.float32)

    def work(task: tuple[int, Array]) -> None:
        first, later = task
        batch = np.minimum(np.arange(first, first + LANES), count - 1)
        squares = warp_batch(values, offsets, limits, batch, later, band).T
        is_near = squares <= np.maximum(limits[batch, None], limits[later])
        lane, at = np.nonzero(is_near & (batch[:, None] < later))
        i, j, rough = batch[lane], later[at], np.sqrt(squares[lane, at], dtype=np.float64) * unit
        margin = margins[i] + margins[j]
        take(i, j, rough / factor - margin, rough * factor + margin)

    size = max(int(parallel.CALL_SECONDS / pair_seconds / LANES), 1)
    tasks = [
        (first, later)
        for first in range(0, count, LANES)
        for later in parallel.in_batches(np.arange(first + 1, count), size)
    ]
    parallel.run(work, tasks, threads)
