"""The queries on whole items."""

from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

from mtsindex.database.columns import snapshot_layout
from mtsindex.database.planning import corpus_of, plan
from mtsindex.measures.base import Corpus, Measure
from mtsindex.measures.registry import measure_or_default
from mtsindex.search import driver
from mtsindex.search.driver import Request
from mtsindex.search.hits import Hit, Hits, hits_of
from mtsindex.search.pairs import Pairs
from mtsindex.search.plan import Plan
from mtsindex.search.queries import (
    as_queries,
    checked_method,
    in_either_layout,
    nearest_request,
    pairs_request,
)
from mtsindex.search.self_join import no_pairs, self_join
from mtsindex.series.inputs import as_series
from mtsindex.series.inputs.options import checked_distance
from mtsindex.series.packed import Packed, pack_one
from mtsstore import Snapshot, Store

Where: TypeAlias = Mapping[str, Any] | None

_FIRST_PAGE = 16


class Searches:
    """The part of `Database` that finds neighbours."""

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
    ) -> Hits:
        """The `k` nearest items that match `where`, ordered by (distance, id).

        `measure` defaults to Eros, or to DTW for one channel. `method` ("auto", "tree" or "scan")
        changes the cost, never the answer.
        """
        request = nearest_request(k, max_distance, method)
        return _answer_one(*plan_query(self, query, measure, where), request)

    def search_many(
        self,
        queries: Any,
        k: int = 10,
        *,
        measure: Measure | None = None,
        where: Where = None,
        max_distance: float | None = None,
        method: str = "auto",
    ) -> list[Hits]:
        """`search` for each of a collection of queries, on one snapshot and all threads."""
        request, snapshot = nearest_request(k, max_distance, method), self._store.snapshot()
        if isinstance(queries, list | tuple) and not queries and snapshot_layout(snapshot) is None:
            return []
        packed, layout = in_either_layout(as_queries, queries, snapshot_layout(snapshot), measure)
        measure = measure_or_default(measure, layout.channels)
        planned = plan(snapshot, layout, measure, where, self._threads)
        return [
            hits for batch in driver.search(planned, packed, request, hits_of) for hits in batch
        ]

    def search_within(
        self,
        query: Any,
        distance: float,
        *,
        measure: Measure | None = None,
        where: Where = None,
        method: str = "auto",
    ) -> Hits:
        """Every matching item at or under `distance`."""
        request = Request(None, checked_distance("distance", distance), checked_method(method))
        return _answer_one(*plan_query(self, query, measure, where), request)

    def nearest(
        self,
        query: Any,
        *,
        measure: Measure | None = None,
        where: Where = None,
        max_distance: float | None = None,
        method: str = "auto",
    ) -> Iterator[Hit]:
        """The matching items, nearest first, found lazily among those live when this was called."""
        request = nearest_request(_FIRST_PAGE, max_distance, method)
        planned, packed = plan_query(self, query, measure, where)
        return _pages(planned, pack_one(packed.series(0).copy()), request)

    def pairs(
        self,
        *,
        measure: Measure | None = None,
        k: int | None = None,
        within: float | None = None,
        where: Where = None,
    ) -> Pairs:
        """The items that match `where` against each other. No item is paired with itself.

        With `k`, each item's `k` nearest, none farther than `within` if that is given too.
        With `within` alone, every two items at or under that distance, listed once.
        """
        request, snapshot = pairs_request(k, within), self._store.snapshot()
        layout = snapshot_layout(snapshot)
        if layout is None:
            snapshot.select(where)  # a bad filter is refused even here
            return no_pairs(measure_or_default(measure, 1), request)
        measure = measure_or_default(measure, layout.channels)
        return self_join(plan(snapshot, layout, measure, where, self._threads), request)


def plan_query(
    db: Searches, query: Any, measure: Measure | None, where: Where
) -> tuple[Plan, Packed]:
    """Check one query, and plan its search on the database as it is now."""
    snapshot = db._store.snapshot()
    values, layout = in_either_layout(as_series, query, snapshot_layout(snapshot), measure)
    measure = measure_or_default(measure, layout.channels)
    return plan(snapshot, layout, measure, where, db._threads), pack_one(values)


def read_corpus(db: Searches) -> tuple[Snapshot, Corpus | None]:
    """The database as it is now, for code that reads many items. None if none was ever added."""
    snapshot = db._store.snapshot()
    layout = snapshot_layout(snapshot)
    return snapshot, layout and corpus_of(snapshot, layout, db._threads)


def _answer_one(planned: Plan, query: Packed, request: Request) -> Hits:
    return driver.search(planned, query, request, hits_of)[0][0]


def _pages(planned: Plan, query: Packed, request: Request) -> Iterator[Hit]:
    """Each page repeats the search with four times the k, so the last one dominates the cost."""
    done, k = 0, _FIRST_PAGE
    while True:
        hits = _answer_one(planned, query, request._replace(k=k))
        yield from hits[done:]
        if len(hits) < k or k >= planned.items:
            return
        done, k = k, 4 * k
