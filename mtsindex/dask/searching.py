"""Queries on a cluster."""

from typing import Any
from weakref import WeakKeyDictionary

from mtsindex.dask import client_search
from mtsindex.dask.jobs import Jobs, shared_store
from mtsindex.database.handle import PathLike
from mtsindex.database.searching import Where
from mtsindex.measures.base import Measure
from mtsindex.search.hits import Hits

# The database that each client searched last stays open, with its masks and weights.
_LAST_STORE: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()


def search_many(
    client: Any,
    path: PathLike,
    queries: Any,
    k: int = 10,
    *,
    measure: Measure | None = None,
    where: Where = None,
    max_distance: float | None = None,
    method: str = "auto",
) -> list[Hits]:
    """`Database.search_many` on the folder `path`, with its segments spread over the workers.

    The answers are those of one snapshot, whatever is written or compacted meanwhile.
    """
    with Jobs(client) as jobs:
        store = _LAST_STORE[client] = shared_store(
            path, readonly=True, last=_LAST_STORE.get(client)
        )
        return client_search.search_many(
            jobs, store, queries, k, measure, where, max_distance, method
        )
