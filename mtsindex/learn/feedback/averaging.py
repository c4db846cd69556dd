"""`average`: a weighted mean along warping paths (the R-K band paper, section 3.1)."""

import math
from typing import Any, cast

import numpy as np

from mtsindex.errors import InputError, InputTypeError
from mtsindex.measures.base import UNPREPARED, Corpus, Measure
from mtsindex.measures.dtw.measure import DTW, BoundDTW
from mtsindex.measures.dtw.path import cheapest_path
from mtsindex.measures.functions import distance_matrix
from mtsindex.measures.segment_data import LiveRows, SegmentData
from mtsindex.runtime import parallel
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.simd import WIDTH
from mtsindex.series.inputs import as_collection
from mtsindex.series.inputs.options import checked_threads, finite_numbers
from mtsindex.series.packed import ONLY_ROW, Packed, pack, pack_one
from mtsindex.series.prepare import Prepared, prepare

MAX_SERIES = 5000  # the distances of all pairs are kept

_TASK_SECONDS = 0.002  # less work than this is not worth a thread


def average(
    series: Any,
    weights: Any = None,
    *,
    measure: Measure | None = None,
    threads: int | None = None,
) -> Array:
    """One float64 (time, channel) series that averages both the values and the timing of many.

    The closest two are merged along their warping path, and the result carries their summed
    weight, until one is left. A series of weight 0 is left out. `measure` is a `DTW` (the default)
    or `Euclidean`. Its `length` and `normalize` apply to what is averaged; `channels` and `scale`
    only steer the alignment, so the result has every channel and can be a query under it.

    >>> mts.average(series[:3], weights=[2, 1, 1]).shape
    (32, 3)
    """
    measure, threads = DTW() if measure is None else measure, checked_threads(threads)
    if not (isinstance(measure, Measure) and measure.aligns_steps):
        raise InputTypeError(
            f"An average aligns series in time, so measure must be mts.DTW() or mts.Euclidean(), "
            f"not {measure!r}."
        )
    packed, layout = as_collection(series, what="series")
    weights = _checked_weights(weights, packed.items)
    rows = np.flatnonzero(weights)
    if len(rows) > MAX_SERIES:
        raise InputError(
            f"There are {len(rows):,} series to average, and the limit is {MAX_SERIES:,}, since "
            "every pair is compared. Average a sample, or average the averages of groups."
        )
    weighted = LiveRows(SegmentData(packed), weights > 0)
    bound_measure = cast(BoundDTW, Corpus([weighted], layout, threads).bind(measure))
    _, _, length, normalize = bound_measure.preparation
    preparation = UNPREPARED._replace(length=length, normalize=normalize)
    values, offsets, channels = prepare(packed, rows, preparation)
    series = [each.reshape(-1, channels) for each in np.split(values, offsets[1:])[:-1]]
    return _merged(series, weights[rows], bound_measure, threads).copy()


def _checked_weights(weights: Any, count: int) -> Array:
    if weights is None:
        return np.ones(count)
    weights = np.array(finite_numbers("weights", weights))
    if len(weights) != count:
        raise InputError(f"There are {len(weights)} weights for {count} series. Give one for each.")
    if weights.min() < 0 or not weights.max():
        raise InputError("weights must be 0 or more, and not all 0.")
    return np.asarray(weights / weights.max())  # so that their sum cannot overflow


class _PreparedSlots:
    """Series as the measure sees them, each in a slot that a shorter or equal one can take over.

    Slot s is series 2s of `_prepared`, so that its end can move without moving the next start.
    """

    def __init__(self, bound_measure: BoundDTW, series: Packed, threads: int) -> None:
        self._bound_measure, self._threads = bound_measure, threads
        values, offsets, channels = bound_measure.features(series, np.arange(series.items))
        self._values, self._offsets = values.copy(), offsets.repeat(2)[1:].copy()
        self._prepared = Prepared(self._values, self._offsets, channels)
        self._places, self._sizes = 2 * np.arange(series.items), np.diff(offsets)

    def _series(self, at: int) -> Array:
        start, stop = self._offsets[self._places[at] :][:2]
        return self._prepared.values[start:stop].reshape(-1, self._prepared.channels)

    def path(self, one: int, other: int) -> Array:
        return cheapest_path(self._series(one), self._series(other), self._bound_measure.band_cells)

    def merge(self, one: int, other: int, average: Array) -> None:
        """`one` becomes the average of the two, which is no longer than the longer."""
        values, (_, size), _ = self._bound_measure.features(pack_one(average), ONLY_ROW)
        place = self._places[max(one, other, key=self._sizes.__getitem__)]
        start = self._offsets[place]
        self._values[start : start + size], self._offsets[place + 1] = values[:size], start + size
        self._places[one], self._sizes[one] = place, size

    def distances(self, one: int, others: Array) -> Array:
        sizes, bound_measure, series = self._sizes[others], self._bound_measure, self._prepared
        order = np.argsort(sizes, kind="stable")  # similar lengths can share a batch of lanes
        longest = int(sizes.max()) // series.channels
        seconds = bound_measure.pair_seconds(len(self._series(one)), longest)
        distances = np.empty(len(others))

        def measure(task: Array) -> None:
            own, places = np.full(len(task), self._places[one]), self._places[others[task]]
            distances[task] = bound_measure.distances(series, own, series, places)

        tasks = parallel.in_batches(order, math.ceil(_TASK_SECONDS / seconds / WIDTH) * WIDTH)
        parallel.run(measure, tasks, self._threads)
        return distances


def _merged(series: list[Array], weights: Array, bound_measure: BoundDTW, threads: int) -> Array:
    """Merge the closest pair into its lower index, until one is left. Ties go to the first pair."""
    packed, unmerged = pack(series, series[0].shape[1]), np.ones(len(series), bool)
    distances = distance_matrix(bound_measure, SegmentData(packed), None)
    slots = _PreparedSlots(bound_measure, packed, threads)
    np.fill_diagonal(distances, np.inf)
    row_bounds = distances.min(axis=1)
    for left in range(len(series), 1, -1):
        one, other = _closest(distances, row_bounds, unmerged)
        share = weights[other] / (weights[one] + weights[other])
        series[one] = _pair_average(series[one], series[other], share, slots.path(one, other))
        weights[one] += weights[other]
        unmerged[other], row_bounds[other] = False, np.inf
        if left > 2:
            others = np.flatnonzero(unmerged)
            others = others[others != one]
            slots.merge(one, other, series[one])
            distances[one, others] = distances[others, one] = row = slots.distances(one, others)
            row_bounds[one], row_bounds[others] = row.min(), np.minimum(row_bounds[others], row)
    return series[0]


def _closest(distances: Array, row_bounds: Array, unmerged: Array) -> tuple[int, int]:
    """The closest pair. `row_bounds` are lower bounds on each row, made exact only as needed."""
    while True:
        one = int(row_bounds.argmin())
        row = np.where(unmerged, distances[one], np.inf)
        other = int(row.argmin())
        if row[other] == row_bounds[one]:
            return one, other
        row_bounds[one] = row[other]


def _pair_average(x: Array, y: Array, share: float, path: Array) -> Array:
    """`share` is y's part of the weight. Each cell of the path gives a value and its time."""
    i, j = path.T
    times, values = i + share * (j - i), x[i] + share * (y[j] - x[i])
    even = np.linspace(0, times[-1], int(times[-1] + 0.5) + 1)
    return np.stack([np.interp(even, times, channel) for channel in values.T], axis=1)
