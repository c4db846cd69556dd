"""Float32 DTW between all pairs of a few thousand series of unequal lengths.

A search of so few, in groups of similar length, leaves most lanes empty. Here each block of lanes
is filled once and meets all later series.
"""

from collections.abc import Callable

import numpy as np

from mtsindex.kernels import workers
from mtsindex.kernels.packed import Array, pack
from mtsindex.kernels.warp_block import LANES, warp_block
from mtsindex.learn.holdout import Trial
from mtsindex.measures.dtw import WarpMatcher
from mtsindex.search.driver import in_batches

_TASK_SECONDS = 0.25
_UNDERFLOW_32, _UNDERFLOW_64 = 1e-14, 1e-140  # the most that vanished squares can add up to


def each_near_pair(
    trial: Trial, radii: Array, take: Callable[[Array, Array, Array, Array], None]
) -> None:
    """Call `take(positions, others, low, high)` from any thread, with bounds on the distances.

    Every pair of judged items that is within the radius of either comes once.
    """
    items, matcher = trial.items, trial.matcher
    assert isinstance(matcher, WarpMatcher)
    order = items.judged[np.argsort(items.lengths()[items.judged], kind="stable")]
    series = pack([items.series(at).series(0) for at in order], items.corpus.layout.channels)
    flat, offsets, channels = matcher.describe(series, np.arange(len(order)))
    steps, offsets = flat[: offsets[-1]].reshape(-1, channels), offsets // channels
    steps = steps - np.median(steps[offsets[:-1]], axis=0)
    peaks = np.maximum.reduceat(np.abs(steps).ravel(), offsets[:-1] * channels)
    unit = max(peaks.max(), _UNDERFLOW_64)
    values, path = (steps / unit).astype(np.float32), 2 * trial.plan.length_range[1]
    # Narrowing moves each value on a path by 2**-24 of its size, and each sum by as much.
    margins = np.sqrt(path * channels) * 2.0**-23 * peaks + _UNDERFLOW_32 * unit + _UNDERFLOW_64
    factor, radii = np.exp((path + channels + 8) * 2.0**-23), radii[order]
    reach = (np.maximum(radii, 0) + 2 * margins.max()) * factor / unit
    limits = np.square(reach).astype(np.float32)

    def work(task: tuple[int, Array]) -> None:
        first, later = task
        block = np.minimum(np.arange(first, first + LANES), len(order) - 1)
        squares = warp_block(values, offsets, limits, block, later, matcher.window).T
        is_near = squares <= np.maximum(limits[block, None], limits[later])
        lane, at = np.nonzero(is_near & (block[:, None] < later))
        i, j, rough = block[lane], later[at], np.sqrt(squares[lane, at], dtype=np.float64) * unit
        margin = margins[i] + margins[j]
        take(order[i], order[j], rough / factor - margin, rough * factor + margin)

    size = max(int(_TASK_SECONDS * len(order) / trial.unpruned_seconds / LANES), 1)
    tasks = [
        (first, later)
        for first in range(0, len(order), LANES)
        for later in in_batches(np.arange(first + 1, len(order)), size)
    ]
    workers.run(work, tasks, items.threads)
