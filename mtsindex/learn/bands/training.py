"""Labelled series, checked and prepared once for the band learners."""

import dataclasses
from typing import Any, NamedTuple, Self, cast

import numpy as np

from mtsindex.errors import InputError, InputTypeError, option
from mtsindex.learn.bands.nearest import LabelledSeries
from mtsindex.learn.evaluation.labelled import classmates_outside
from mtsindex.measures.base import Corpus, Measure
from mtsindex.measures.dtw.band import Band, cells_of, check_cells, checked_band, radius_of
from mtsindex.measures.dtw.measure import DTW
from mtsindex.measures.segment_data import LiveRows, SegmentData
from mtsindex.runtime.arrays import Array
from mtsindex.series.inputs import Layout, as_collection, per_item
from mtsindex.series.inputs.options import whole_number
from mtsindex.series.packed import Packed

_DRAWN_TOGETHER = 4  # items of one class, in a sample
_TASK_CELLS = 10**9  # with nothing pruned; it keeps Ctrl-C prompt
_TASK_BOUNDS = 2**18  # the lower bounds that one task holds


class TrainingSet(NamedTuple):
    data: LabelledSeries
    labels: list[Any]  # by class number
    measure: DTW  # with its length fixed, if it has one
    given: Packed  # before preparation
    layout: Layout
    length: int  # the steps of the longest prepared series

    @classmethod
    def of(cls, series: Any, labels: Any, groups: Any, measure: Any, *, resample: bool) -> Self:
        """With `resample`, series get one length even if the measure names none: their mean."""
        measure = checked_dtw(measure)
        given, layout = as_collection(series, what="series")
        classes, names = numbered(labels, "labels", given.items)
        rows = np.arange(given.items)
        groups = rows if groups is None else numbered(groups, "groups", given.items)[0]
        length = len(measure.band) if isinstance(measure.band, Band) else measure.length
        measure = dataclasses.replace(measure, band=0, length=length or "mean" * resample or None)
        corpus = Corpus([LiveRows(SegmentData(given))], layout)
        measure = corpus.scaled(measure)
        bound_measure = corpus.bind(measure)
        data = LabelledSeries(bound_measure.features(given, rows), classes, groups)
        measure = dataclasses.replace(measure, length=bound_measure.preparation.length or None)
        longest = int(np.diff(data.series.offsets).max()) // data.series.channels
        return cls(data, names, measure, given, layout, longest)

    @property
    def items(self) -> int:
        return self.given.items

    def widest(self, max_radius: Any) -> int:
        """`max_radius` in steps."""
        max_radius = checked_band(max_radius, "max_radius")
        if isinstance(max_radius, Band):
            choices = 'a share such as "20%", a radius or None'
            raise InputTypeError(option("max_radius") + f" must be {choices}.")
        band_cells = cells_of(max_radius)
        shortest = int(np.diff(self.data.series.offsets).min()) // self.data.series.channels
        for other in shortest, self.length:
            check_cells(band_cells, self.length, other)
        return radius_of(max_radius, self.length)

    def queries(self, items: Array) -> Array:
        """Those of `items` that can find both their own class and another among `items`."""
        classes, groups = self.data.classes[items], self.data.groups[items]
        classmates = classmates_outside(classes, groups)
        outside = len(items) - np.bincount(groups)[groups]
        queries: Array = items[(classmates > 0) & (outside > classmates)]
        if not len(queries):
            raise InputError(
                "There is nothing to learn from: no series has both a series with its label and "
                "one with another label outside its own group. Give at least two labels and two "
                "series of one label; with " + option("groups=") + ", put those two in different "
                "groups."
            )
        return queries

    def sampled_queries(self, size: int | None, seed: int) -> Array:
        """Up to `size` of the items that can be queries, or all of them."""
        queries = self.queries(np.arange(self.items))
        if size is None:
            return queries
        size = whole_number("sample", size, 1)
        return np.sort(np.random.default_rng(seed).permutation(queries)[:size])

    def queries_per_task(self, items: int, radius: int) -> int:
        """How many queries to compare with this many `items` in one kernel call."""
        cells = items * self.length * (2 * radius + 1) * self.data.series.channels
        return max(min(_TASK_CELLS // cells, _TASK_BOUNDS // self.items), 1)

    def sampled_items(self, size: int, seed: int) -> Array:
        """Up to `size` items, drawn in small runs of one class so that they have classmates."""
        rng = np.random.default_rng(seed)
        order = rng.permutation(self.items)
        order = order[np.argsort(self.data.classes[order], kind="stable")]
        draws = rng.random(self.items)[np.arange(self.items) // _DRAWN_TOGETHER]
        return np.sort(order[np.argsort(draws, kind="stable")[:size]])


def checked_dtw(measure: Any) -> DTW:
    if measure is not None and not (isinstance(measure, Measure) and measure.has_band):
        advice = option("measure") + f" must be a DTW(), not {measure!r}."
        raise InputTypeError("Only DTW has a band, so " + advice)
    return DTW() if measure is None else cast(DTW, measure)


def numbered(values: Any, name: str, count: int) -> tuple[Array, list[Any]]:
    """A number for each of `count` values, and the distinct values in order of appearance."""
    entries = per_item(values, name)
    taken = entries.take(count)
    if taken is None:
        raise InputTypeError(f"{name} is None. Give one for each series.")
    entries.finish()
    numbers: dict[Any, int] = {}
    codes = np.empty(count, np.int64)
    for at, each in enumerate(taken):
        value = each.item() if isinstance(each, np.generic) else each
        if not isinstance(value, str | int | float) or value != value:
            raise InputTypeError(
                f"{name} has {each!r} for series {at}. Give a string or a number for each series."
            )
        codes[at] = numbers.setdefault(value, len(numbers))
    return codes, list(numbers)
