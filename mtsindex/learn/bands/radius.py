"""`learn_radius`: the uniform radius with the fewest leave-one-out errors.

An item's distances to its own class and to the others can only fall as the radius grows. So if the
first, at a small radius, is under the second at a large one, the item is right at every radius
between, and likewise for wrong. Each item bisects the radii only where it is still undecided.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from mtsindex.learn.bands.nearest import OTHER, SAME, LabelledSeries, update_nearest
from mtsindex.learn.bands.training import TrainingSet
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

    Every radius up to `max_radius` is scored exactly. `measure` gives the channels, scale,
    normalisation and length; its band is ignored. With `groups`, a series' whole group is left out.
    `sample` limits the work: only that many series, drawn by `seed`, are classified.
    `progress` is True for a bar of series on stderr, or a function to take the count.

    >>> measure = mts.DTW(band=mts.learn_radius(series, labels))
    """
    threads, seed = checked_threads(threads), whole_number("seed", seed, 0)
    training = TrainingSet.of(series, labels, groups, measure, resample=False)
    queries = training.sampled_queries(sample, seed)
    with reporting(progress, "series") as advance:
        errors = errors_by_radius(training, queries, training.widest(max_radius), threads, advance)
    return int(errors.argmin())


def errors_by_radius(
    training: TrainingSet,
    queries: Array,
    widest: int,
    threads: int,
    advance: Callable[[int], None] = lambda count: None,
) -> Array:
    """How many of `queries` are wrong at each radius from 0 to `widest`. A tie is wrong."""
    size = min(training.queries_per_task(training.items, widest), -(-len(queries) // threads))
    tasks = parallel.in_batches(queries, size)
    errors = np.zeros(widest + 1, np.int64)
    counts = parallel.stream(lambda task: _errors(training.data, task, widest), tasks, threads)
    for task, count in zip(tasks, counts, strict=True):
        errors += count
        advance(len(task))
    return errors


def _errors(data: LabelledSeries, queries: Array, widest: int) -> Array:
    everything, errors = np.arange(len(data.classes)), np.zeros(widest + 1, np.int64)

    def classify_at(radius: int, queries: Array, bounds: Array, squares: Array) -> Array:
        update_nearest(data, queries, everything, cells_of(radius), bounds, squares, True)
        errors[radius] += (squares[:, OTHER] <= squares[:, SAME]).sum()
        return squares

    def bisect(low: int, high: int, queries: Array, bounds: Array, ends: list[Array]) -> None:
        """`bounds` hold at `high`, and `ends` are the nearest squares at `low` and at `high`."""
        wrong = ends[0][:, OTHER] <= ends[1][:, SAME]
        errors[low + 1 : high] += wrong.sum()
        undecided = ~wrong & (ends[0][:, SAME] >= ends[1][:, OTHER])
        if high - low > 1 and undecided.any():
            queries, bounds, middle = queries[undecided], bounds[undecided], (low + high) // 2
            narrow, wide, raised = ends[0][undecided], ends[1][undecided], bounds.copy()
            squares = classify_at(middle, queries, raised, narrow.copy())
            bisect(low, middle, queries, raised, [narrow, squares])
            bisect(middle, high, queries, bounds, [squares, wide])

    bounds = np.zeros((len(queries), len(everything)))
    wide = classify_at(widest, queries, bounds, np.full((len(queries), 2), np.inf))
    if widest:
        narrow = classify_at(0, queries, bounds.copy(), np.full((len(queries), 2), np.inf))
        bisect(0, widest, queries, bounds, [narrow, wide])
    return errors
