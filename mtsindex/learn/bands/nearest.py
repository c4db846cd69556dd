"""The leave-one-out kernel of radius.py and per_class.py: each item's nearest item of its own
class, and of any other.

`bounds` are lower bounds on squared DTW distances. Narrowing a band cannot lower a distance, so
those found under one band prune the search under every band inside it.
"""

from typing import NamedTuple

import numpy as np

from mtsindex.measures.dtw.batch import warp
from mtsindex.measures.dtw.bounds import lb_keogh
from mtsindex.measures.dtw.cells import BandCells, fill_envelope, fill_intervals
from mtsindex.measures.dtw.recurrence import Lanes, new_lanes
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import helper, inlined, kernel
from mtsindex.series.prepare import Prepared, length_of

SAME, OTHER = range(2)
_ROUNDING = 1 - 1e-9  # LB_Keogh and DTW add their terms in different orders
_ABANDON_FACTOR = 1.5  # abandoning late leaves bounds that still prune under the next band


class LabelledSeries(NamedTuple):
    series: Prepared
    classes: Array
    groups: Array  # an item is never compared with one of its own group


class _Query(NamedTuple):
    values: Array
    band_cells: BandCells
    lower: Array
    upper: Array


@inlined
def _lower_bound(series: Prepared, item: int, query: _Query) -> float:
    start, size = series.offsets[item], series.offsets[item + 1] - series.offsets[item]
    return lb_keogh(series.values, start, size, query.lower, query.upper, np.inf) * _ROUNDING  # type: ignore[no-any-return]


@helper
def _lowest_first(items: Array, bounds: Array, count: int) -> None:
    """Move the `count` items with the lowest bounds to the front, in order."""
    for at in range(1, len(items)):
        item, place = items[at], min(at, count - 1)
        if at >= count:
            if bounds[item] >= bounds[items[place]]:
                continue
            items[at] = items[place]
        while place and bounds[items[place - 1]] > bounds[item]:
            items[place] = items[place - 1]
            place -= 1
        items[place] = item


@helper
def _nearest(
    series: Prepared, query: _Query, items: Array, bounds: Array, lanes: Lanes, best: float
) -> float:
    """The least of `best` and the squared distances to `items`, whose lower bounds this raises."""
    width, count = len(lanes.starts), 0
    for item in items:
        if bounds[item] == 0:
            bounds[item] = _lower_bound(series, item, query)
    _lowest_first(items, bounds, width)
    for at in range(len(items)):
        item = items[at]
        if bounds[item] < best:
            bound = _lower_bound(series, item, query)
            bounds[item] = max(bounds[item], bound)
            if bound < best:  # the visited front of `items` is reused for the batch
                items[count], lanes.bounds[count] = item, bound
                lanes.starts[count] = series.offsets[item]
                lanes.lengths[count] = length_of(series, item)
                count += 1
        if count == width or (count and at == len(items) - 1):
            limit, (values, band_cells, lower, upper) = best * _ABANDON_FACTOR, query
            warp(series.values, lanes, count, values, band_cells, lower, upper, limit, 0)
            for lane in range(count):
                square = lanes.squares[lane]
                best = min(best, square)
                bounds[items[lane]] = max(bounds[items[lane]], square if square < np.inf else limit)
            count = 0
    return best


@kernel
def update_nearest(
    data: LabelledSeries,
    queries: Array,
    among: Array,
    band_cells: BandCells,
    bounds: Array,
    squares: Array,
    keep: bool,
) -> None:
    """Lower `squares[query, SAME | OTHER]` to the squared distance of the nearest of `among`.

    `bounds[query, item]` are lower bounds under this band. `keep` tightens them in place.
    """
    series, channels = data.series, data.series.channels
    shortest, longest = 2**62, 0
    for item in among:
        steps = length_of(series, item)
        shortest, longest = min(shortest, steps), max(longest, steps)
    first, last = np.empty(longest, np.int64), np.empty(longest, np.int64)
    lower, upper = np.empty(longest * channels), np.empty(longest * channels)
    items, scratch = np.empty(len(among), np.int64), np.empty(len(data.classes))
    for at, own in enumerate(queries):
        values = series.values[series.offsets[own] : series.offsets[own + 1]]
        matrix = values.reshape(len(values) // channels, channels)
        own_bounds = bounds[at] if keep else scratch
        for item in among:
            own_bounds[item] = bounds[at, item]
        for side in range(2):
            count = 0
            for item in among:
                on_side = (data.classes[item] == data.classes[own]) == (side == SAME)
                apart = data.groups[item] != data.groups[own]
                items[count] = item
                count += on_side & apart & (own_bounds[item] < squares[at, side])
            if count:
                widest = fill_intervals(band_cells, shortest, longest, len(matrix), first, last)
                fill_envelope(matrix, first, last, lower, upper)
                lanes = new_lanes(series.values, channels, longest, widest)
                query = _Query(matrix, band_cells, lower, upper)
                squares[at, side] = _nearest(
                    series, query, items[:count], own_bounds, lanes, squares[at, side]
                )
