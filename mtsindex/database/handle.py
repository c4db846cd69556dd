"""The public handle on a database."""

import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np

from mtsindex.database.info import Info, describe
from mtsindex.database.items import Item, item_at, items_by_id
from mtsindex.database.loading import Load, named_layout
from mtsindex.errors import CorruptionError, InputError, InputTypeError, UnknownIdError
from mtsindex.inputs import Layout, as_collection, as_series
from mtsindex.kernels.jit import also_cache_in
from mtsindex.kernels.packed import Array, Packed, pack_one
from mtsindex.measures.base import Measure
from mtsindex.measures.default import measure_or_default
from mtsindex.measures.options import checked_threads, is_whole
from mtsindex.search import driver
from mtsindex.search.driver import Request
from mtsindex.search.hits import Hit, Hits, hits_of
from mtsindex.search.plan import Plan, plan
from mtsindex.search.queries import (
    checked_distance,
    checked_method,
    in_either_layout,
    nearest_request,
)
from mtsindex.search.segments import broken_invariants, index_segment, snapshot_layout
from mtsstore import Store

PathLike: TypeAlias = str | os.PathLike[str]
Where: TypeAlias = Mapping[str, Any] | None

_FIRST_PAGE = 16


def open(
    path: PathLike | None,
    *,
    readonly: bool = False,
    threads: int | None = None,
    cache_dir: PathLike | None = None,
    timeout: float = 30.0,
) -> "Database":
    """Open the database in the folder `path`, creating it if absent. None keeps it in memory.

    `threads` defaults to all cores. `cache_dir` holds compiled kernels and search caches, for
    when the usual folders are read-only. A writer waits up to `timeout` seconds for another.
    """
    for name, folder in (("path", path), ("cache_dir", cache_dir)):
        if folder is not None and not (isinstance(folder, str | os.PathLike) and os.fspath(folder)):
            raise InputTypeError(f"{name} must be a folder's path or None, not {folder!r}.")
    checked_threads(threads)
    seconds = checked_distance("timeout", timeout)
    store = Store(path, index_segment, readonly=readonly, cache_dir=cache_dir, timeout=seconds)
    return Database(
        store, threads, None if cache_dir is None else Path(cache_dir).expanduser().resolve()
    )


class Database:
    """Series on disk or in memory, searched exactly. Get one from `mtsindex.open`.

    It is safe from many threads and processes and after a fork. Each write is atomic and durable,
    and each query sees one snapshot, with every write that returned before the query began.
    It pickles by path, or by value if it is in memory.
    """

    def __init__(
        self, store: Store, threads: int | None = None, cache_dir: Path | None = None
    ) -> None:
        self._store, self._options = store, (threads, cache_dir)
        self._threads = checked_threads(threads)
        if cache_dir is not None:
            also_cache_in(cache_dir / "kernels")

    def add(
        self,
        series: Any,
        *,
        ids: Any = None,
        labels: Any = None,
        metadata: Any = None,
        times: Any = None,
        channel_names: Any = None,
        missing: str = "error",
        progress: bool | Callable[[int], object] = False,
    ) -> Array:
        """Store a collection, all or nothing, and return its ids. Adding an id twice is an error.

        `series` is a 3-D array or any iterable of (time, channel) series, read in bounded memory.
        `ids`, `labels`, `metadata` and `times` have one entry for each. `missing="interpolate"`
        fills NaN gaps. `progress` is True for a count on stderr, or a function to take the count.
        """
        load = Load(named_layout(channel_names, self._layout()), self._threads, progress)
        batches = load.batches(series, ids, labels, metadata, times, missing)
        return self._store.add(batches, properties=load.properties)

    def upsert(
        self,
        series: Any,
        *,
        ids: Any,
        labels: Any = None,
        metadata: Any = None,
        times: Any = None,
        channel_names: Any = None,
        missing: str = "error",
        progress: bool | Callable[[int], object] = False,
    ) -> Array:
        """Like `add`, but an item whose id exists is replaced whole, label and metadata too."""
        if ids is None:
            raise InputError("upsert needs ids. To store series under new ids, use add.")
        load = Load(named_layout(channel_names, self._layout()), self._threads, progress)
        batches = load.batches(series, ids, labels, metadata, times, missing)
        return self._store.add(batches, replace=True, properties=load.properties)

    def delete(self, ids: Any = None, *, where: Where = None) -> int:
        """Delete the items that have one of `ids` and match `where`, and return how many.

        Unknown ids are ignored. The items' bytes may stay in the folder until `compact`.
        """
        return self._store.delete(ids, where)

    def get(self, id: int | str, start: int | None = None, stop: int | None = None) -> Item:
        """One item, or only its steps `start:stop`. An unknown id raises a KeyError."""
        if not all(edge is None or is_whole(edge) for edge in (start, stop)):
            raise InputTypeError(
                f"start and stop must be step numbers, not {start!r} and {stop!r}."
            )
        found = self._store.snapshot().locate(id)
        if found is None:
            raise UnknownIdError(f"No item has the id {id!r}.")
        return item_at(*found, slice(start, stop))

    def items(self, where: Where = None) -> Iterator[Item]:
        """The items that match, in order of id, as they were when this was called."""
        return items_by_id(self._store.snapshot().select(where))

    def __len__(self) -> int:
        return self._store.snapshot().count

    def __contains__(self, id: object) -> bool:
        return self._store.snapshot().locate(id) is not None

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
        return _answer(*self._plan_one(query, measure, where), request)[0]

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
        if isinstance(queries, list | tuple) and not queries:
            return []
        packed, layout = in_either_layout(_as_queries, queries, snapshot_layout(snapshot), measure)
        measure = measure_or_default(measure, layout.channels)
        return _answer(plan(snapshot, layout, measure, where, self._threads), packed, request)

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
        return _answer(*self._plan_one(query, measure, where), request)[0]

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
        planned, packed = self._plan_one(query, measure, where)
        return _pages(planned, pack_one(packed.series(0).copy()), request)

    def info(self) -> Info:
        return describe(self._store)

    def warm(self, measure: Measure | None = None) -> None:
        """Compile kernels and build caches now, so that the first query under `measure` is fast.

        An empty database does not know its channels yet, and warms only the compiled code.
        """
        snapshot = self._store.snapshot()
        layout = snapshot_layout(snapshot) or Layout(2)
        sample = np.random.default_rng(0).standard_normal((3, 4, layout.channels))
        with open(None, threads=1) as scratch:
            scratch.add(sample, channel_names=layout.names)
            scratch.search(sample[0], 1, measure=measure)
        measure = measure_or_default(measure, layout.channels)
        _ = plan(snapshot, layout, measure, None, self._threads).scanners

    def compact(self) -> None:
        """Merge into few segments, and erase every byte of the items deleted so far."""
        self._store.compact()

    def verify(self) -> None:
        """Check every checksum and index invariant. A CorruptionError names all that is damaged."""
        problems = self._store.verify(broken_invariants)
        if problems:
            raise CorruptionError("\n".join(problems))

    def backup(self, path: PathLike) -> None:
        """Copy the database as it is now to a new folder. Writers may carry on meanwhile."""
        self._store.backup(path)

    def close(self) -> None:
        """Release the files. Writes are durable without this, and closing twice is harmless."""
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return Database, (self._store, *self._options)

    def __repr__(self) -> str:
        return f"<mtsindex.Database {self._store.path or 'in memory'}>"

    def _layout(self) -> Layout | None:
        return snapshot_layout(self._store.snapshot())

    def _plan_one(self, query: Any, measure: Measure | None, where: Where) -> tuple[Plan, Packed]:
        snapshot = self._store.snapshot()
        values, layout = in_either_layout(as_series, query, snapshot_layout(snapshot), measure)
        measure = measure_or_default(measure, layout.channels)
        return plan(snapshot, layout, measure, where, self._threads), pack_one(values)


def _as_queries(queries: Any, layout: Layout | None) -> tuple[Packed, Layout]:
    return as_collection(queries, layout, what="query")


def _answer(planned: Plan, queries: Packed, request: Request) -> list[Hits]:
    batches = driver.search(planned, queries, request)
    return [hits for matches in batches for hits in hits_of(planned, matches, request.method)]


def _pages(planned: Plan, query: Packed, request: Request) -> Iterator[Hit]:
    """Each page repeats the search with four times the k, so the last one dominates the cost."""
    done, k = 0, _FIRST_PAGE
    while True:
        (hits,) = _answer(planned, query, request._replace(k=k))
        yield from hits[done:]
        if len(hits) < k or k >= planned.items:
            return
        done, k = k, 4 * k
