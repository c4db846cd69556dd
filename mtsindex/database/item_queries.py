"""Lets an `Item` be a query, and leaves it out of its own results. For searching.py and Dask."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from mtsindex.database.items import Item
from mtsindex.database.steps import StoredSteps
from mtsindex.search.driver import Request
from mtsindex.search.hits import Hits, without
from mtsstore import Snapshot


def as_stored(query: Any) -> Any:
    """An `Item` without its times, so that it is compared as it is stored. Other queries pass."""
    return replace(query, times=None, filled=None) if isinstance(query, Item) else query


def own_id(snapshot: Snapshot, query: Any) -> int | str | None:
    """The query's id, if it is an `Item` that is stored here with exactly these values.

    The id alone is not enough: another database may use it for an unrelated item.
    """
    found = snapshot.locate(query.id) if isinstance(query, Item) else None
    if found and np.array_equal(StoredSteps(*found).values(), query.values):
        return query.id  # type: ignore[no-any-return]
    return None


class OwnIds(NamedTuple):
    """The `own_id` of each query that has one, by the query's place.

    Asking for one more hit is cheaper than a filter, which needs a new plan for each query.
    """

    ids: dict[int, int | str]

    def widened(self, request: Request) -> Request:
        return request._replace(k=request.k + 1) if self.ids and request.k else request

    def left_out(self, results: list[Hits], k: int | None) -> list[Hits]:
        if not self.ids:
            return results
        for at, id in self.ids.items():
            results[at] = without(results[at], id)
        return [hits[:k] for hits in results]


def with_items(snapshot: Snapshot, queries: Any) -> tuple[Any, OwnIds]:
    """The queries with each `Item` as it is stored. The ids are known once all are read."""
    own = OwnIds({})

    def replaced(at: int, query: Any) -> Any:
        if (id := own_id(snapshot, query)) is not None:
            own.ids[at] = id
        return as_stored(query)

    queries = [queries] if isinstance(queries, Item) else queries
    if isinstance(queries, Iterator):  # read lazily, since it may reuse one buffer
        return map(replaced, count(), queries), own
    if isinstance(queries, list | tuple) and Item in map(type, queries):
        return list(map(replaced, count(), queries)), own
    return queries, own
