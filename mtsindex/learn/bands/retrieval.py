"""`learn_band`: one band, scored by mean average precision. Feedback learns its band here too."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from mtsindex.learn.bands.climbing import Climber, Objective, Score, margins
from mtsindex.learn.bands.nearest import LabelledSeries
from mtsindex.learn.bands.training import TrainingSet
from mtsindex.measures.dtw.band import Band, cells_of_radii, radius_of
from mtsindex.measures.dtw.distance import dtw_pairs
from mtsindex.measures.dtw.measure import DTW
from mtsindex.runtime import parallel
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.progress import Progress, reporting
from mtsindex.runtime.simd import WIDTH
from mtsindex.series.inputs.options import checked_threads, true_or_false, whole_number

ROUND_BUDGET = 350_000_000  # cells of one channel, which a round of feedback can afford
_ROW_CELLS, _EVALUATION_CELLS = 8, 1_000_000  # overheads, in DTW cells of equal cost
_TASK_CELLS = 30_000_000  # of one kernel call


def learn_band(
    series: Any,
    labels: Any,
    *,
    measure: DTW | None = None,
    groups: Any = None,
    max_radius: str | int | None = "20%",
    guard: bool = True,
    budget: int = 300,
    sample: int = 300,
    seed: int = 0,
    progress: Progress = False,
    threads: int | None = None,
) -> Band:
    """The band under which series best retrieve those with their label, for `DTW(band=...)`.

    Each of up to `sample` series ranks the rest of them, outside its group, and the score is their
    mean average precision. The other options are those of `learn_bands`.

    >>> measure = mts.DTW(band=mts.learn_band(series, labels, budget=20))
    """
    budget, threads = whole_number("budget", budget, 1), checked_threads(threads)
    guard = true_or_false("guard", guard)
    training = TrainingSet.of(series, labels, groups, measure, resample=True)
    items = training.sampled_items(whole_number("sample", sample, 4), whole_number("seed", seed, 0))
    widest = training.widest(max_radius)
    objective = _Precision(training.data, training.queries(items), items, threads)
    with reporting(progress, "evaluations") as advance:
        climber = Climber(objective, (1, training.length), widest, budget, advance)
        start = climber.best_of(_geometric_radii(widest, 2**0.5))
        assert start
        return Band((climber.guarded if guard else climber.paper)(start).radii[0])


def band_from_ratings(
    positives: Sequence[Array],
    negatives: Sequence[Array],
    *,
    measure: DTW,
    budget: int = ROUND_BUDGET,
) -> Band:
    """The band under which each positive best ranks the other positives above the negatives.

    The series are unprepared. The search is unguarded, and begins at the measure's own band. That
    band is returned if there is no second positive or no negative, or if `budget`, a count of DTW
    cells, allows nothing better to be found.
    """
    labels = [1] * len(positives) + [0] * len(negatives)
    training = TrainingSet.of([*positives, *negatives], labels, None, measure, resample=True)
    length, band = training.length, measure.band
    if not isinstance(band, Band):
        band = Band.sakoe_chiba(length, radius_of(band, length))
    if len(positives) < 2 or not len(negatives):
        return band
    queries, items = np.arange(len(positives)), np.arange(training.items)
    objective = _Precision(training.data, queries, items, threads=1)
    widest = max(radius_of("20%", length), *band.radii)
    climber = Climber(objective, (1, length), widest, budget, cost=objective.cells)
    if not climber.scored(np.array(band.radii)):
        return band
    # Try uniform radii only while the band is still uniform.
    uniform = _geometric_radii(widest, 3) if len(set(band.radii)) == 1 else []
    best = climber.best_of([np.array(band.radii), *uniform])
    assert best
    found = climber.paper(best)
    return band if np.array_equal(found.radii[0], band.usable().radii) else Band(found.radii[0])


def _geometric_radii(widest: int, ratio: float) -> list[int]:
    """Radii from 0 to `widest`, each about `ratio` times the last."""
    count = math.ceil(math.log(widest + 1, ratio))
    return sorted({0, *(round(widest / ratio**power) for power in range(count))})


class _Precision(Objective):
    """Mean average precision. `queries` are among `items`, and both are in rising order."""

    def __init__(self, data: LabelledSeries, queries: Array, items: Array, threads: int) -> None:
        self._series, self._threads = data.series, threads
        apart = data.groups[queries, None] != data.groups[items]
        same = data.classes[queries, None] == data.classes[items]
        self._relevant, self._irrelevant = apart & same, apart & ~same
        # DTW is symmetric, so a pair of two queries is computed once.
        mirrored = np.isin(items, queries) & (items < queries[:, None])
        self._computed = apart & ~mirrored
        self._columns = np.searchsorted(items, queries)
        rows, columns = np.nonzero(self._computed)
        self._left, self._right = queries[rows], items[columns]
        self._lanes = int((-(-self._computed.sum(axis=1) // WIDTH)).sum()) * WIDTH

    def cells(self, radii: Array) -> int:
        each = 2 * int(radii.sum()) + _ROW_CELLS * radii.size
        return self._lanes * each * (self._series.channels + 2) // 3 + _EVALUATION_CELLS

    def _distances(self, radii: Array) -> Array:
        band_cells, pairs = cells_of_radii(radii[0]), len(self._left)
        size = -(-pairs // (self.cells(radii) // _TASK_CELLS + 1))

        def compute(at: int) -> Array:
            left, right = self._left[at : at + size], self._right[at : at + size]
            return dtw_pairs(self._series, left, self._series, right, band_cells)

        distances = np.zeros(self._computed.shape)
        parts = parallel.run(compute, range(0, pairs, size), self._threads)
        distances[self._computed] = np.concatenate(parts)
        distances[:, self._columns] += distances[:, self._columns].T
        return distances

    def score(self, radii: Array) -> Score:
        distances, relevant, irrelevant = self._distances(radii), self._relevant, self._irrelevant
        order = np.lexsort((relevant, distances))  # a tie counts against the band
        rows = np.arange(len(order))[:, None]
        hits, ranks = relevant[rows, order], (relevant | irrelevant)[rows, order].cumsum(axis=1)
        precisions = (hits * hits.cumsum(axis=1) / np.maximum(ranks, 1)).sum(axis=1) / hits.sum(1)
        same, other = ((distances * side).sum(1) / side.sum(1) for side in (relevant, irrelevant))
        return Score(float(precisions.mean()), float(margins(same, other).mean()), precisions)
