"""Learn one R-K band a class, for nearest-neighbour classification."""

from typing import Any

import numpy as np

from mtsindex.database.progress import Progress, reporting
from mtsindex.inputs.options import checked_threads, true_or_false, whole_number
from mtsindex.learn.accuracy import Accuracy
from mtsindex.learn.class_bands import ClassBands
from mtsindex.learn.climbing import Climber
from mtsindex.learn.radius import errors_by_radius
from mtsindex.learn.training import Training
from mtsindex.measures.band import Band
from mtsindex.measures.dtw import DTW

_TIED_RADII = 12  # how many of the equally accurate radii are compared by their margins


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
