"""The query methods of `Database`. Each checks its input, makes a plan, and calls search/."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from mtsindex.database.columns import snapshot_layout
from mtsindex.database.default_measure import given_or_stored, resolved
from mtsindex.database.gaps import gap_rule
from mtsindex.database.item_queries import OwnIds, as_stored, own_id, with_items
from mtsindex.database.planning import corpus_of, plan
from mtsindex.database.steps import StoredSteps
from mtsindex.database.stored import live_rows_of
from mtsindex.database.stretches import recordings
from mtsindex.errors import InputError, InputTypeError
from mtsindex.measures.base import BoundMeasure, Corpus, Measure
from mtsindex.measures.registry import measure_or_default, window_measure
from mtsindex.measures.windows import WindowFilter
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.memoize import memoize
from mtsindex.search import driver, queries as checks
from mtsindex.search.driver import Request
from mtsindex.search.hits import Hit, Hits, Stats, hits_of, hits_of_one
from mtsindex.search.merge import by_id
from mtsindex.search.pairs import Pairs, no_pairs, self_join
from mtsindex.search.plan import Plan
from mtsindex.search.queries import in_either_layout
from mtsindex.search.subsequences import find
from mtsindex.search.subsequences.matches import Matches, as_hits, stats_of
from mtsindex.search.subsequences.monitor import Monitor
from mtsindex.series.inputs import Layout, as_series
from mtsindex.series.inputs.gaps import check_missing_option
from mtsindex.series.inputs.options import checked_distance, is_whole, must_be, true_or_false
from mtsindex.series.inputs.time_range import TimeRange, time_range
from mtsindex.series.packed import Packed, pack_one
from mtsstore import Part, Snapshot, Store

Where: TypeAlias = Mapping[str, Any] | None

_FIRST_PAGE = 16  # hits that `nearest` finds in its first search


class Searches:
    """The part of `Database` that answers queries."""

    _store: Store
    _threads: int

    def search(
        self,
        query: Any,
        k: int = 10,
        *,
        measure: Measure | None = None,
        where: Where = None,
        max_distance: float | None = None,
        method: str = "auto",
        since: Any = None,
        until: Any = None,
        missing: str = "error",
    ) -> Hits:
        """The `k` nearest items that match `where`, ordered by (distance, id).

        `measure` defaults to the database's `default_measure`. `method` ("auto", "tree" or "scan")
        changes the cost, never the answer. `since` and `until`, as for `get`, keep the items that
        have a step in that range. `missing="interpolate"` fills the query's NaN gaps.
        A stored `Item` as the query is left out of its own hits.

        >>> db.search(series[7], k=3, where={"label": "run"})[0].id
        7
        """
        request = checks.nearest_request(k, max_distance, method)
        planned, packed, own = plan_query(
            self, query, measure, where, time_range(since, until), missing
        )
        return _answer_one(planned, packed, request, own)

    def search_many(
        self,
        queries: Any,
        k: int = 10,
        *,
        measure: Measure | None = None,
        where: Where = None,
        max_distance: float | None = None,
        method: str = "auto",
        since: Any = None,
        until: Any = None,
        missing: str = "error",
    ) -> list[Hits]:
        """`search` for each of a collection of queries, on one snapshot and all threads.

        >>> [hits[0].id for hits in db.search_many(series[:3])]
        [0, 1, 2]
        """
        request, snapshot = checks.nearest_request(k, max_distance, method), self._store.snapshot()
        layout = snapshot_layout(snapshot)
        if isinstance(queries, list | tuple) and not queries and layout is None:
            return []
        queries, own = with_items(snapshot, queries)
        measure = given_or_stored(measure, self._store, snapshot)
        packed, layout = in_either_layout(
            partial(checks.as_queries, missing=missing), queries, layout, measure
        )
        measure = measure_or_default(measure, layout.channels)
        planned = plan(snapshot, layout, measure, where, self._threads, time_range(since, until))
        batches = driver.search(planned, packed, own.widened(request), hits_of)
        return own.left_out([hits for batch in batches for hits in batch], request.k)

    def search_within(
        self,
        query: Any,
        distance: float,
        *,
        measure: Measure | None = None,
        where: Where = None,
        method: str = "auto",
        since: Any = None,
        until: Any = None,
        missing: str = "error",
    ) -> Hits:
        """Every matching item at or under `distance`.

        >>> db.search_within(series[7], 0.5, measure=mts.DTW()).ids.tolist()
        [7]
        """
        request = checks.within_request(distance, method)
        planned, packed, own = plan_query(
            self, query, measure, where, time_range(since, until), missing
        )
        return _answer_one(planned, packed, request, own)

    def nearest(
        self,
        query: Any,
        *,
        measure: Measure | None = None,
        where: Where = None,
        max_distance: float | None = None,
        method: str = "auto",
        since: Any = None,
        until: Any = None,
        missing: str = "error",
    ) -> Iterator[Hit]:
        """The matching items, nearest first, found lazily among those live when this was called.

        >>> next(db.nearest(series[7])).id
        7
        """
        request = checks.nearest_request(_FIRST_PAGE, max_distance, method)
        planned, packed, own = plan_query(
            self, query, measure, where, time_range(since, until), missing
        )
        return _pages(planned, pack_one(packed.series(0).copy()), request, own)

    def pairs(
        self,
        *,
        measure: Measure | None = None,
        k: int | None = None,
        within: float | None = None,
        where: Where = None,
        since: Any = None,
        until: Any = None,
    ) -> Pairs:
        """The items that match `where` against each other. No item is paired with itself.

        With `k`, each item's `k` nearest, none farther than `within` if that is given too.
        With `within` alone, every two items at or under that distance, listed once.

        >>> len(db.pairs(k=2))
        80
        """
        request, snapshot = checks.pairs_request(k, within), self._store.snapshot()
        layout, during = snapshot_layout(snapshot), time_range(since, until)
        measure = resolved(measure, self._store, snapshot)
        if layout is None:
            snapshot.select(where)  # a bad filter is refused even here
            return no_pairs(measure, request)
        return self_join(plan(snapshot, layout, measure, where, self._threads, during), request)

    def find(
        self,
        pattern: Any,
        k: int | None = 10,
        *,
        measure: Measure | None = None,
        where: Where = None,
        max_distance: float | None = None,
        since: Any = None,
        until: Any = None,
        max_gap: Any = "auto",
        missing: str = "error",
        exclude: Any = None,
    ) -> Matches:
        """The `k` best places in the items that match `where`, by (distance, id, start).

        `measure` is DTW, Euclidean or Eros; by default `DTW(normalize=True)`, which normalises
        each window. With `k=None`, every match at or under `max_distance` is returned.
        A window is skipped only if it overlaps a better match by more than half. A search that
        would take hours is refused.

        Only the steps from `since` to `until` (as for `get`) are read. A window is left out if
        over half of it was filled in, or if it spans a hole in time longer than it usually lasts.
        `max_gap` ("5min", or a number) sets the longest gap instead, and None allows any.
        `exclude` is a match or an (id, start, stop), with which no match may share a step.

        >>> db.find(series[7, 5:20], k=1)[0][:3]
        (7, 5, 20)
        """
        search = pattern_search(k, max_distance, time_range(since, until), max_gap, exclude)
        measure, snapshot = window_measure(measure), self._store.snapshot()
        values, layout = checked_pattern(pattern, snapshot, measure, missing)
        parts = snapshot.select(where)
        window_filter = self._window_filter(snapshot, layout, measure, values)
        planned, places, counts, in_gaps = search.run(parts, window_filter, self._threads)
        stats = replace(stats_of(window_filter.stages, counts), in_gaps=in_gaps)
        return matches_at(planned, places, len(values), stats)

    def monitor(
        self,
        threshold: float,
        *,
        measure: Measure | None = None,
        where: Where = None,
        compete: bool = False,
        missing: str = "error",
    ) -> Monitor:
        """Watch a stream for windows at or under `threshold` from the items that match `where`.

        `measure` is as for `find`. With `compete`, no two reported matches share more than
        half of the shorter one, and the better is preferred. With `missing="interpolate"`,
        rows with NaN wait until their gap ends.

        >>> monitor = db.monitor(0.5, where={"label": "run"})
        """
        threshold = checked_distance("threshold", threshold)
        compete = true_or_false("compete", compete)
        check_missing_option(missing)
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
        items = as_hits(planned, segments, rows, ids)
        return Monitor(filters, items, measure, threshold, compete, self._threads, missing)

    def _window_filter(
        self, snapshot: Snapshot, layout: Layout, measure: Measure, pattern: Array
    ) -> WindowFilter:
        bound_measure = bind_to_windows(snapshot, layout, measure, len(pattern), self._threads)
        return bound_measure.window_filter(pack_one(pattern))


class PatternSearch(NamedTuple):
    """The checked options of a `find`. Dask sends them to its workers."""

    k: int | None
    limit: float
    during: TimeRange | None
    max_gap: Any
    exclude: tuple[Any, int, int] | None

    def run(
        self, parts: tuple[Part, ...], pattern: WindowFilter, threads: int
    ) -> tuple[Plan, find.Places, Array, int]:
        """The places, on that plan's segments; the counts for `stats`; the windows in gaps."""
        bound_measure = pattern.bound_measure
        rule = gap_rule(pattern.steps, self.max_gap, bound_measure.measure.channels)
        chosen = recordings(parts, self.during, rule, self.exclude)
        planned = Plan(bound_measure, tuple(each.segment for each in chosen), (), threads)
        joined, ids_at = [x.joined for x in chosen], [x.segment.ids_at for x in chosen]
        found = find.find(joined, ids_at, pattern, self.k, self.limit, threads)
        return planned, *found, sum(each.in_gaps for each in chosen)


def pattern_search(
    k: int | None, max_distance: Any, during: TimeRange | None, max_gap: Any, exclude: Any
) -> PatternSearch:
    request = checks.nearest_request(1 if k is None else k, max_distance, "scan")
    return PatternSearch(k and request.k, request.limit, during, max_gap, _as_stretch(exclude))


def checked_pattern(
    pattern: Any, snapshot: Snapshot, measure: Measure, missing: str
) -> tuple[Array, Layout]:
    check = partial(as_series, what="the pattern", missing=missing)
    layout = snapshot_layout(snapshot)
    return in_either_layout(check, as_stored(pattern), layout, measure)


def bind_to_windows(
    snapshot: Snapshot, layout: Layout, measure: Measure, steps: int, threads: int
) -> BoundMeasure[Any]:
    """Windows are what is compared, so the mean length is theirs."""

    def bind() -> BoundMeasure[Any]:
        corpus = corpus_of(snapshot, layout, threads)
        scaled = corpus.scaled(measure)
        return scaled.bind(corpus.summary(scaled)._replace(mean_length=steps))

    return memoize(snapshot.memo, (measure, layout, steps), bind)


def matches_at(planned: Plan, places: find.Places, steps: int, stats: Stats) -> Matches:
    items = as_hits(planned, places.segments, places.rows, places.ids)
    columns = places.ids, places.starts, places.starts + steps, places.distances
    fixed, times = planned.bound_measure.measure, _times(planned, places, steps)
    return Matches(*columns, items.labels, items.metadata, fixed, stats, *times)


def plan_query(
    db: Searches,
    query: Any,
    measure: Measure | None,
    where: Where,
    during: TimeRange | None = None,
    missing: str = "error",
) -> tuple[Plan, Packed, int | str | None]:
    """Check one query, and plan its search on the database as it is now.

    The last result is the id to leave out of its hits, if any.
    """
    snapshot = db._store.snapshot()
    check = as_series if missing == "error" else partial(as_series, missing=missing)
    layout, measure = snapshot_layout(snapshot), given_or_stored(measure, db._store, snapshot)
    values, layout = in_either_layout(check, as_stored(query), layout, measure)
    measure = measure_or_default(measure, layout.channels)
    planned = plan(snapshot, layout, measure, where, db._threads, during)
    return planned, pack_one(values), own_id(snapshot, query)


def read_corpus(db: Searches) -> tuple[Snapshot, Corpus | None]:
    """The database as it is now, for code that reads many items. None if none was ever added."""
    snapshot = db._store.snapshot()
    layout = snapshot_layout(snapshot)
    return snapshot, layout and corpus_of(snapshot, layout, db._threads)


def check_writable(db: Searches) -> None:
    """For code that works for long before it writes."""
    db._store.check_writable()


def _as_stretch(exclude: Any) -> tuple[Any, int, int] | None:
    if exclude is None:
        return None
    match exclude:
        case (id, start, stop, *_) if is_whole(start) and is_whole(stop):
            if is_whole(id) or isinstance(id, str):
                return str(id) if isinstance(id, str) else int(id), int(start), int(stop)
    raise InputTypeError(must_be("exclude", "a match, or an (id, start, stop)", exclude))


def _answer_one(planned: Plan, query: Packed, request: Request, id: int | str | None) -> Hits:
    if id is None:
        return hits_of_one(planned, driver.search_one(planned, query, request))
    own = OwnIds({0: id})
    return own.left_out([_answer_one(planned, query, own.widened(request), None)], request.k)[0]


def _pages(planned: Plan, query: Packed, request: Request, id: int | str | None) -> Iterator[Hit]:
    """Each page repeats the search with four times the k, so the last one dominates the cost."""
    done, k = 0, _FIRST_PAGE
    while True:
        hits = _answer_one(planned, query, request._replace(k=k), id)
        yield from hits[done:]
        if len(hits) < k or k >= planned.items:
            return
        done, k = k, 4 * k


def _times(planned: Plan, places: find.Places, steps: int) -> tuple[Array, ...]:
    """`start_times`, `end_times` and `zoned`. Times are objects, unless all are of one type."""
    zoned = np.zeros(len(places.rows), bool)
    ends: list[Any] = [None] * len(places.rows)
    for at, (segment, row, start) in enumerate(zip(*places[:2], places.starts, strict=True)):
        if planned.segments[segment].size("times", row):
            stored = StoredSteps(planned.segments[segment], row)
            zoned[at] = bool(stored.time_type.zoned)
            ends[at] = np.concatenate([stored.times(x, x + 1) for x in (start, start + steps - 1)])
    types = {None if each is None else each.dtype.str for each in ends}
    if types <= {None}:
        return ()
    dtype = types.pop() if len(types) == 1 else object
    firsts, lasts = ([None if each is None else each[end] for each in ends] for end in (0, -1))
    return np.array(firsts, dtype), np.array(lasts, dtype), zoned
