"""Float32 DTW between all pairs of a few thousand series of unequal lengths.

A search of so few, in groups of similar length, leaves most lanes empty. Here each block of lanes
is filled once and meets all later series.
"""

from collections.abc import Callable

import numpy as np

from mtsindex.kernels import workers
from mtsindex.kernels.dtw_view import narrowing_error
from mtsindex.kernels.packed import Array
from mtsindex.kernels.prepare import Prepared
from mtsindex.kernels.recurrence import LANES
from mtsindex.kernels.warp_block import warp_block
from mtsindex.kernels.window import Window

_UNDERFLOW_32, _UNDERFLOW_64 = 1e-14, 1e-140  # the most that vanished squares can add up to


def each_near_pair(
    series: Prepared,
    window: Window,
    radii: Array,
    pair_seconds: float,
    threads: int,
    take: Callable[[Array, Array, Array, Array], None],
) -> None:
    """Call `take(first, second, low, high)` from any thread, with bounds on the pairs' distances.

    `series` go by rising length. Every pair that is within the radius of either comes once.
    """
    (flat, offsets, channels), count = series, len(radii)
    steps, offsets = flat[: offsets[-1]].reshape(-1, channels), offsets // channels
    steps = steps - np.median(steps[offsets[:-1]], axis=0)
    peaks = np.maximum.reduceat(np.abs(steps).ravel(), offsets[:-1] * channels)
    unit = max(peaks.max(), _UNDERFLOW_64)
    values, path = (steps / unit).astype(np.float32), 2 * int(offsets[-1] - offsets[-2])
    spread, factor = narrowing_error(path, channels)
    margins = spread * peaks + _UNDERFLOW_32 * unit + _UNDERFLOW_64
    reach = (np.maximum(radii, 0) + 2 * margins.max()) * factor / unit
    limits = np.square(reach).astype(np.float32)

    def work(task: tuple[int, Array]) -> None:
        first, later = task
        block = np.minimum(np.arange(first, first + LANES), count - 1)
        squares = warp_block(values, offsets, limits, block, later, window).T
        is_near = squares <= np.maximum(limits[block, None], limits[later])
        lane, at = np.nonzero(is_near & (block[:, None] < later))
        i, j, rough = block[lane], later[at], np.sqrt(squares[lane, at], dtype=np.float64) * unit
        margin = margins[i] + margins[j]
        take(i, j, rough / factor - margin, rough * factor + margin)

    size = max(int(workers.CALL_SECONDS / pair_seconds / LANES), 1)
    tasks = [
        (first, later)
        for first in range(0, count, LANES)
        for later in workers.in_batches(np.arange(first + 1, count), size)
    ]
    workers.run(work, tasks, threads)
