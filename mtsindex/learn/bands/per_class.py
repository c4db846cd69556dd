"""Learn one R-K band a class, for nearest-neighbour classification.

Leave-one-out 1-NN accuracy under one band a class, with distances reused between trials.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from mtsindex.learn.bands.class_bands import ClassBands
from mtsindex.learn.bands.climbing import Climber, Objective, Score, margins
from mtsindex.learn.bands.nearest import OTHER, SAME, lower_to_nearest
from mtsindex.learn.bands.radius import errors_by_radius
from mtsindex.learn.bands.training import Training
from mtsindex.learn.evaluation.labelled import Buckets
from mtsindex.measures.dtw.band import Band, cells_of_radii, usable_radii
from mtsindex.measures.dtw.measure import DTW
from mtsindex.runtime import parallel
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.progress import Progress, reporting
from mtsindex.series.inputs.options import checked_threads, true_or_false, whole_number

_TIED_RADII = 12  # how many of the equally accurate radii are compared by their margins
SOFTNESS = 0.25  # the margin at which a query counts as about three quarters right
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
    `progress` is True for a count of evaluations on stderr, or a function to take the count.
    """
    budget, threads = whole_number("budget", budget, 1), checked_threads(threads)
    guard = true_or_false("guard", guard)
    training = Training.of(series, labels, groups, measure, resample=True)
    queries = training.sampled_queries(sample, whole_number("seed", seed, 0))
    widest = training.widest(max_radius)
    with reporting(progress, "evaluations") as advance:
        errors = errors_by_radius(training, queries, widest, threads)
        tied = np.flatnonzero(errors == errors.min())
        objective = Accuracy(training, queries, widest, threads)
        climber = Climber(
            objective, (len(training.labels), training.length), widest, budget, advance
        )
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
    """A trial searches only the classes whose bands differ from the held ones.

    It looks no farther than the other classes' nearest items, and skips pairs by their floors:
    those of the held band if the trial's lies inside it, and else those of the widest band.
    """

    def __init__(self, training: Training, queries: Array, widest: int, threads: int) -> None:
        self._training, self._queries, self._threads = training, queries, threads
        self._classes, count = training.data.classes, len(training.labels)
        self._own, self._members = self._classes[queries], Buckets(self._classes)
        self._held = usable_radii(np.full((count, training.length), widest))
        self._floors = np.zeros((len(queries), training.items))
        self._same = np.empty(len(queries))  # squares to the nearest item of the own class
        self._others = np.empty((len(queries), count))  # and of each other one
        self._measure_held(range(count))
        self._widest_floors = self._floors.copy()

    def hold(self, radii: Array) -> None:
        changed = np.flatnonzero((radii != self._held).any(axis=1))
        for each in changed:
            if (radii[each] > self._held[each]).any():
                members = self._members[each]
                self._floors[:, members] = self._widest_floors[:, members]
            self._held[each] = radii[each]
        self._measure_held(changed)

    def score(self, radii: Array) -> Score:
        changed = (radii != self._held).any(axis=1)
        squares, lost = np.empty((len(self._queries), 2)), changed[self._rivals]
        squares[:, SAME] = np.where(changed[self._own], np.inf, self._same)
        squares[:, OTHER] = self._others[np.arange(len(squares)), self._rivals]
        squares[lost, OTHER] = self._others[lost].min(axis=1, where=~changed, initial=np.inf)
        while changed.any():
            band = radii[changed.argmax()]
            sharing = changed & (radii == band).all(axis=1)
            floors = self._floors if (band <= self._held[sharing]).all() else self._widest_floors
            self._search(np.flatnonzero(sharing[self._classes]), band, floors, squares, keep=False)
            changed &= ~sharing
        each = margins(np.sqrt(squares[:, SAME]), np.sqrt(squares[:, OTHER]))
        right = squares[:, SAME] < squares[:, OTHER]
        return Score(float(right.mean()), float(each.mean()), 1 / (1 + np.exp(-each / SOFTNESS)))

    def _measure_held(self, classes: Iterable[int]) -> None:
        for each in classes:
            squares, is_own = np.full((len(self._queries), 2), np.inf), self._own == each
            self._search(self._members[each], self._held[each], self._floors, squares, keep=True)
            self._same[is_own], self._others[:, each] = squares[is_own, SAME], squares[:, OTHER]
        self._rivals = self._others.argmin(axis=1)  # so that a trial need not read every class

    def _search(
        self, members: Array, band: Array, floors: Array, squares: Array, *, keep: bool
    ) -> None:
        band_cells, queries = cells_of_radii(band), self._queries
        size = self._training.queries_a_task(len(members), band_cells.radius)
        if len(queries) * len(members) * len(band) > _WORTH_A_THREAD:
            size = min(size, -(-len(queries) // self._threads))

        def some(at: int) -> None:
            part, data = slice(at, at + size), self._training.data
            lower_to_nearest(
                data, queries[part], members, band_cells, floors[part], squares[part], keep
            )

        parallel.run(some, range(0, len(queries), size), self._threads)
