"""`learn_bands`: one R-K band for each class, scored by leave-one-out 1-NN accuracy."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from mtsindex.learn.bands.class_bands import ClassBands
from mtsindex.learn.bands.climbing import Climber, Objective, Score, margins
from mtsindex.learn.bands.nearest import OTHER, SAME, update_nearest
from mtsindex.learn.bands.radius import errors_by_radius
from mtsindex.learn.bands.training import TrainingSet
from mtsindex.learn.evaluation.labelled import PositionsByCode
from mtsindex.measures.dtw.band import Band, cells_of_radii, usable_radii
from mtsindex.measures.dtw.measure import DTW
from mtsindex.runtime import parallel
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.progress import Progress, reporting
from mtsindex.series.inputs.options import checked_threads, true_or_false, whole_number

_TIED_RADII = 12  # how many of the equally accurate radii are compared by their margins
_SOFTNESS = 0.25  # the margin at which a query counts as about three quarters right
_WORTH_A_THREAD = 2**17  # pairs times steps


def learn_bands(
    series: Any,
    labels: Any,
    *,
    measure: DTW | None = None,
    groups: Any = None,
    max_radius: str | int | None = "20%",
    guard: bool = True,
    budget: int = 2000,
    sample: int | None = 500,
    seed: int = 0,
    progress: Progress = False,
    threads: int | None = None,
) -> ClassBands:
    """A band for each label, found by hill climbing on the leave-one-out 1-NN accuracy.

    The search starts at the best uniform radius and leaves it only for changes that pass a paired
    test on the training series. `guard=False` is the paper's search, which keeps any gain.

    `measure` gives the channels, scale, normalisation and length (by default the mean); its band
    is ignored. With `groups`, a series' whole group is left out. At most `budget` sets of bands are
    evaluated, each by classifying up to `sample` series, drawn by `seed`, against all the others.
    `progress` is True for a bar of evaluations on stderr, or a function to take the count.

    >>> classifier = mts.learn_bands(series, labels, budget=20)
    """
    budget, threads = whole_number("budget", budget, 1), checked_threads(threads)
    guard = true_or_false("guard", guard)
    training = TrainingSet.of(series, labels, groups, measure, resample=True)
    queries = training.sampled_queries(sample, whole_number("seed", seed, 0))
    widest = training.widest(max_radius)
    with reporting(progress, "evaluations") as advance:
        errors = errors_by_radius(training, queries, widest, threads)
        tied = np.flatnonzero(errors == errors.min())
        objective = Accuracy(training, queries, widest, threads)
        shape = len(training.labels), training.length
        climber = Climber(objective, shape, widest, budget, advance)
        start = climber.best_of(tied[:: -(-len(tied) // _TIED_RADII)])
        assert start
        best = (climber.guarded if guard else climber.paper)(start)
    return ClassBands(
        dict(zip(training.labels, map(Band, best.radii), strict=True)),
        (training.given.series(row) for row in range(training.items)),
        [training.labels[each] for each in training.data.classes],
        measure=training.measure,
        channel_names=training.layout.names,
        training_error=round((1 - best.score.quality) * len(queries)) / len(queries),
        threads=threads,
    )


class Accuracy(Objective):
    """Scoring searches only the classes whose bands differ from the current ones.

    It looks no farther than the other classes' nearest items, and skips pairs by lower bounds:
    those of the current band if the new one lies inside it, and else those of the widest band.
    """

    def __init__(self, training: TrainingSet, queries: Array, widest: int, threads: int) -> None:
        self._training, self._queries, self._threads = training, queries, threads
        self._classes, count = training.data.classes, len(training.labels)
        self._own, self._by_class = self._classes[queries], PositionsByCode(self._classes)
        self._current = usable_radii(np.full((count, training.length), widest))
        self._bounds = np.zeros((len(queries), training.items))
        self._same = np.empty(len(queries))  # squares to the nearest item of the own class
        self._others = np.empty((len(queries), count))  # and of each other one
        self._measure_current(range(count))
        self._widest_bounds = self._bounds.copy()

    def set_current(self, radii: Array) -> None:
        changed = np.flatnonzero((radii != self._current).any(axis=1))
        for each in changed:
            if (radii[each] > self._current[each]).any():
                items = self._by_class[each]
                self._bounds[:, items] = self._widest_bounds[:, items]
            self._current[each] = radii[each]
        self._measure_current(changed)

    def score(self, radii: Array) -> Score:
        changed = (radii != self._current).any(axis=1)
        squares, stale = np.empty((len(self._queries), 2)), changed[self._nearest_class]
        squares[:, SAME] = np.where(changed[self._own], np.inf, self._same)
        squares[:, OTHER] = self._others[np.arange(len(squares)), self._nearest_class]
        squares[stale, OTHER] = self._others[stale].min(axis=1, where=~changed, initial=np.inf)
        while changed.any():
            band = radii[changed.argmax()]
            sharing = changed & (radii == band).all(axis=1)
            bounds = self._bounds if (band <= self._current[sharing]).all() else self._widest_bounds
            self._search(np.flatnonzero(sharing[self._classes]), band, bounds, squares, False)
            changed &= ~sharing
        each = margins(np.sqrt(squares[:, SAME]), np.sqrt(squares[:, OTHER]))
        right = squares[:, SAME] < squares[:, OTHER]
        return Score(float(right.mean()), float(each.mean()), 1 / (1 + np.exp(-each / _SOFTNESS)))

    def _measure_current(self, classes: Iterable[int]) -> None:
        for each in classes:
            squares, is_own = np.full((len(self._queries), 2), np.inf), self._own == each
            self._search(self._by_class[each], self._current[each], self._bounds, squares, True)
            self._same[is_own], self._others[:, each] = squares[is_own, SAME], squares[:, OTHER]
        self._nearest_class = self._others.argmin(axis=1)  # saves `score` from reading all classes

    def _search(self, items: Array, band: Array, bounds: Array, squares: Array, keep: bool) -> None:
        data, cells, queries = self._training.data, cells_of_radii(band), self._queries
        size = self._training.queries_per_task(len(items), cells.radius)
        if len(queries) * len(items) * len(band) > _WORTH_A_THREAD:
            size = min(size, -(-len(queries) // self._threads))

        def search(at: int) -> None:
            part = slice(at, at + size)
            update_nearest(data, queries[part], items, cells, bounds[part], squares[part], keep)

        parallel.run(search, range(0, len(queries), size), self._threads)
