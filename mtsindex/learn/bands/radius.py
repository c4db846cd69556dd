"""The uniform radius with the fewest leave-one-out errors.

An item's distances to its own class and to the others can only fall as the radius grows. So if the
first, at a small radius, is under the second at a large one, the item is right at every radius
between, and likewise for wrong. Each item bisects the radii only where its verdict is still open.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from mtsindex.learn.bands.nearest import OTHER, SAME, Classified, lower_to_nearest
from mtsindex.learn.bands.training import Training
from mtsindex.measures.dtw.band import cells_of
from mtsindex.measures.dtw.measure import DTW
from mtsindex.runtime import parallel
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.progress import Progress, reporting
from mtsindex.series.inputs.options import checked_threads, whole_number


def learn_radius(
    series: Any,
    labels: Any,
    *,
    measure: DTW | None = None,
    groups: Any = None,
    max_radius: str | int | None = "20%",
    sample: int | None = None,
    seed: int = 0,
    progress: Progress = False,
    threads: int | None = None,
) -> int:
    """The smallest radius with the fewest 1-NN leave-one-out errors, for `DTW(band=...)`.

    Every radius up to `max_radius` is judged exactly. `measure` gives the channels, scale,
    normalisation and length; its band is ignored. With `groups`, a series' whole group is left out.
    `sample` limits the work: only that many series, drawn by `seed`, are classified.
    `progress` is True for a count of series on stderr, or a function to take the count.
    """
    threads, seed = checked_threads(threads), whole_number("seed", seed, 0)
    training = Training.of(series, labels, groups, measure, resample=False)
    queries = training.sampled_queries(sample, seed)
    with reporting(progress, "series") as advance:
        errors = errors_by_radius(training, queries, training.widest(max_radius), threads, advance)
    return int(errors.argmin())


def errors_by_radius(
    training: Training,
    queries: Array,
    widest: int,
    threads: int,
    advance: Callable[[int], None] = lambda count: None,
) -> Array:
    """How many of `queries` are wrong at each radius from 0 to `widest`. A tie is wrong."""
    size = min(training.queries_a_task(training.items, widest), -(-len(queries) // threads))
    tasks = parallel.in_batches(queries, size)
    errors = np.zeros(widest + 1, np.int64)
    counts = parallel.stream(lambda task: _errors(training.data, task, widest), tasks, threads)
    for task, count in zip(tasks, counts, strict=True):
        errors += count
        advance(len(task))
    return errors


def _errors(data: Classified, queries: Array, widest: int) -> Array:
    everything, errors = np.arange(len(data.classes)), np.zeros(widest + 1, np.int64)

    def judge(radius: int, queries: Array, floors: Array, squares: Array) -> Array:
        lower_to_nearest(data, queries, everything, cells_of(radius), floors, squares, True)
        errors[radius] += (squares[:, OTHER] <= squares[:, SAME]).sum()
        return squares

    def between(low: int, high: int, queries: Array, floors: Array, ends: list[Array]) -> None:
        """`floors` hold at `high`, and `ends` are the nearest squares at `low` and at `high`."""
        wrong = ends[0][:, OTHER] <= ends[1][:, SAME]
        errors[low + 1 : high] += wrong.sum()
        undecided = ~wrong & (ends[0][:, SAME] >= ends[1][:, OTHER])
        if high - low > 1 and undecided.any():
            queries, floors, middle = queries[undecided], floors[undecided], (low + high) // 2
            narrow, wide, raised = ends[0][undecided], ends[1][undecided], floors.copy()
            squares = judge(middle, queries, raised, narrow.copy())
            between(low, middle, queries, raised, [narrow, squares])
            between(middle, high, queries, floors, [squares, wide])

    floors = np.zeros((len(queries), len(everything)))
    wide = judge(widest, queries, floors, np.full((len(queries), 2), np.inf))
    if widest:
        narrow = judge(0, queries, floors.copy(), np.full((len(queries), 2), np.inf))
        between(0, widest, queries, floors, [narrow, wide])
    return errors
