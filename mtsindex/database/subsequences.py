"""The queries inside long items, and on streams."""

from typing import Any

import numpy as np

from mtsindex.database.columns import live_rows_of, snapshot_layout
from mtsindex.database.items import item_at
from mtsindex.database.planning import corpus_of, plan, plan_parts
from mtsindex.database.searching import Where
from mtsindex.errors import InputError
from mtsindex.measures.base import BoundMeasure, Measure
from mtsindex.measures.registry import window_measure
from mtsindex.measures.windows import WindowFilter
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.memoize import memoize
from mtsindex.search.merge import by_id
from mtsindex.search.plan import Plan
from mtsindex.search.queries import in_either_layout, nearest_request
from mtsindex.search.subsequences import find
from mtsindex.search.subsequences.matches import Matches, identify, stats_of
from mtsindex.search.subsequences.monitor import Monitor
from mtsindex.series.inputs import Layout, as_series
from mtsindex.series.inputs.options import checked_distance, true_or_false
from mtsindex.series.packed import pack_one
from mtsstore import Snapshot, Store


class Subsequences:
    """The part of `Database` that compares a pattern with every window of its length.

    A window matches unless one that overlaps it by more than half is better by (distance, start).
    """

    _store: Store
    _threads: int

    def find(
        self,
        pattern: Any,
        k: int | None = 10,
        *,
        measure: Measure | None = None,
        where: Where = None,
        max_distance: float | None = None,
    ) -> Matches:
        """The `k` best places in the items that match `where`, by (distance, id, start).

        `measure` is DTW, Euclidean or Eros; by default `DTW(normalize=True)`, which normalises
        each window. With `k=None`, every match at or under `max_distance` is returned.
        """
        request = nearest_request(1 if k is None else k, max_distance, "scan")
        measure, snapshot = window_measure(measure), self._store.snapshot()
        values, layout = in_either_layout(_as_pattern, pattern, snapshot_layout(snapshot), measure)
        parts = snapshot.select(where)
        window_filter = self._window_filter(snapshot, layout, measure, values)
        planned = plan_parts(window_filter.bound_measure, parts)
        places, counts = find.find(planned, window_filter, k and request.k, request.limit)
        items = identify(planned, places.segments, places.rows, places.ids)
        return Matches(
            places.ids,
            places.starts,
            places.starts + window_filter.steps,
            places.distances,
            items.labels,
            items.metadata,
            window_filter.bound_measure.measure,
            stats_of(window_filter.stages, counts),
            *_times(planned, places, window_filter.steps),
        )

    def monitor(
        self,
        threshold: float,
        *,
        measure: Measure | None = None,
        where: Where = None,
        compete: bool = False,
    ) -> Monitor:
        """Watch a stream for windows at or under `threshold` from the items that match `where`.

        `measure` is as for `find`. With `compete`, a match is dropped if a better match of
        another item shares more than half of the shorter of the two.
        """
        threshold = checked_distance("threshold", threshold)
        compete = true_or_false("compete", compete)
        measure, snapshot = window_measure(measure), self._store.snapshot()
        parts, layout = snapshot.select(where), snapshot_layout(snapshot)
        if layout is None or not any(len(live_rows_of(part).rows()) for part in parts):
            fix = "Add some first" if where is None else f"No item matches where={where!r}"
            raise InputError(f"A monitor needs items to watch for. {fix}.")
        planned = plan(snapshot, layout, measure, where, self._threads)
        segments, rows, ids = by_id(planned.segments, [each.rows() for each in planned.live_rows])
        stored = [each.data.series for each in planned.live_rows]
        patterns = (stored[at].series(row) for at, row in zip(segments, rows, strict=True))
        filters = [self._window_filter(snapshot, layout, measure, each) for each in patterns]
        fixed = {each.bound_measure.measure for each in filters}  # may follow the patterns' lengths
        measure = fixed.pop() if len(fixed) == 1 else measure.by_position(layout)
        items = identify(planned, segments, rows, ids)
        return Monitor(filters, items, measure, threshold, compete, self._threads)

    def _window_filter(
        self, snapshot: Snapshot, layout: Layout, measure: Measure, pattern: Array
    ) -> WindowFilter:
        def bind() -> BoundMeasure[Any]:
            """Windows are what is compared, so the mean length is the pattern's."""
            summary = corpus_of(snapshot, layout, self._threads).summary(measure)
            return measure.bind(summary._replace(mean_length=len(pattern)))

        bound_measure = memoize(snapshot.memo, (measure, layout, len(pattern)), bind)
        return bound_measure.window_filter(pack_one(pattern))


def _as_pattern(pattern: Any, layout: Layout | None) -> tuple[Array, Layout]:
    return as_series(pattern, layout, what="the pattern")


def _times(planned: Plan, places: find.Places, steps: int) -> tuple[Array | None, Array | None]:
    """The times of each match's first and last step: objects, unless all are of one type."""
    ends: list[Any] = [None] * len(places.rows)
    for at, (segment, row, start) in enumerate(zip(*places[:2], places.starts, strict=True)):
        if "times" in planned.segments[segment].columns:
            both_ends = slice(start, start + steps, max(steps - 1, 1))
            ends[at] = item_at(planned.segments[segment], row, both_ends).times
    types = {None if each is None else each.dtype.str for each in ends}
    if types <= {None}:
        return None, None
    dtype = types.pop() if len(types) == 1 else object
    firsts, lasts = ([None if each is None else each[end] for each in ends] for end in (0, -1))
    return np.array(firsts, dtype), np.array(lasts, dtype)
