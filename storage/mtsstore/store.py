"""`Store`, through which mtsindex.database and mtsindex.dask read and write a database."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import numpy as np
from xxhash import xxh3_64_intdigest

from mtsstore.arrays import Array
from mtsstore.catalog import changes, edits
from mtsstore.catalog.catalog import Catalog
from mtsstore.catalog.changes import UpdateProperties
from mtsstore.catalog.contents import Contents
from mtsstore.catalog.edits import Extension
from mtsstore.catalog.opened import OpenContents, Opener, RowSet
from mtsstore.catalog.snapshot import Snapshot
from mtsstore.errors import (
    CorruptionError,
    Error,
    InputError,
    InputTypeError,
    ReadOnlyError,
    StorageError,
)
from mtsstore.fields.entries import changed_entries
from mtsstore.fields.ids import check_ids, joined_ids
from mtsstore.files.locks import ThreadLock
from mtsstore.files.memory import MemoryFiles
from mtsstore.files.system import Files, storage_errors
from mtsstore.limits import Limits
from mtsstore.maintenance.backup import DatabaseCopy, Lost, back_up
from mtsstore.maintenance.maintainer import Maintainer, RemoteMerging
from mtsstore.maintenance.verification import find_problems
from mtsstore.segments.build import SEGMENTS, Builder, BuiltSegment, Indexer, segment_path
from mtsstore.segments.cache import CACHE, Cache
from mtsstore.segments.copying import Rewriter, stored_columns
from mtsstore.segments.rows import Batch, Rows, check_batches
from mtsstore.segments.segment import Segment

T = TypeVar("T")
_LIMITS, _FILES = Limits(), Files()
_HANDLES: "WeakValueDictionary[int, Store]" = WeakValueDictionary()  # all of this process


class Store:
    """Safe from many threads and processes, and after a fork. Each write is atomic and durable.

    It is created if absent, unless `readonly`. A `path` of None keeps it in memory. A writer
    waits `timeout` seconds for another's commit. It pickles by path, or by value if in memory.
    """

    def __init__(
        self,
        path: str | PathLike[str] | None,
        indexer: Indexer,
        rewriter: Rewriter = stored_columns,
        *,
        readonly: bool = False,
        cache_dir: str | PathLike[str] | None = None,
        timeout: float = 30.0,
        limits: Limits = _LIMITS,
        files: Files = _FILES,
    ) -> None:
        self.path = None if path is None else _absolute(path)
        self.readonly = readonly
        cache_dir = None if cache_dir is None else _absolute(cache_dir)
        self._reopen = partial(
            Store, readonly=readonly, cache_dir=cache_dir, timeout=timeout, limits=limits
        )
        self._timeout, self._limits, self._disk = timeout, limits, files
        self._files = MemoryFiles() if self.path is None else files
        folder = self.path or Path("memory")
        self._segment_folder = folder / SEGMENTS
        query_only = readonly and path is not None  # one in memory must first be created
        self._catalog = Catalog(self._files, folder, readonly=query_only, timeout=timeout)
        self._cache = self._open_cache(cache_dir)
        self._opener = Opener(self._files, self._catalog, self._cache, indexer)
        self._builder = Builder(self._files, self._segment_folder, "", indexer, limits, rewriter)
        self._maintainer = Maintainer(self._builder, self._catalog, self._opener, self._cache)
        self._latest: Snapshot | None = None
        self._refreshing = ThreadLock()
        _HANDLES[id(self)] = self
        if not readonly:
            self._maintainer.migrate()

    def snapshot(self) -> Snapshot:
        """Holds every write that returned before this call, in any process."""
        latest = self._latest
        if (
            latest is not None
            and latest.stamp == self._catalog.stamp()
            and not latest.is_truncated()
        ):
            return latest
        with self._refreshing():
            latest = self._latest = self._snapshot_of(self._opener.current())
            return latest

    @contextmanager
    def pinned_snapshot(self) -> Iterator[tuple[Snapshot, list[str]]]:
        """A snapshot, and its segment files' names, oldest first, for other processes to open.

        The files stay until the block ends. Any that a merge replaces meanwhile are removed by
        the last reader, even one that is `readonly`.
        """
        folder = self._segment_folder
        while True:
            snapshot = self.snapshot()
            names = [part.segment.name for part in snapshot.sealed]
            with ExitStack() as pins:
                pins.callback(self._sweep_if_replaced, set(names))  # once the pins are gone
                with storage_errors("read", folder):
                    try:
                        for name in names:
                            path = segment_path(folder, name)
                            pins.enter_context(self._files.pin(path, shared=True))
                    except FileNotFoundError:
                        self._forget()  # merged away; if it is lost, the next snapshot raises
                        continue
                yield snapshot, names
                return

    def is_in_place(self) -> bool:
        """False once the folder has been removed, moved or replaced."""
        try:
            self._catalog.read(trust_stamp=False)
        except StorageError:
            return False
        return True

    def add(
        self, batches: Iterable[Batch], *, replace: bool = False, properties: UpdateProperties
    ) -> Array:
        """Add all the batches in one commit, and return their ids in order.

        `properties(current)` returns the database's properties after this write, or raises. It is
        called after the first batch is read and again inside the commit. No lock is held while
        batches are read.
        """
        self.check_writable()
        source = self._checking_ids(check_batches(batches), replace)
        head: list[Rows] = []  # kept in memory until the write proves too large to stay unsealed
        count = nbytes = 0
        for rows in source:
            head.append(rows)
            count, nbytes = count + rows.size, nbytes + rows.nbytes
            if not self._limits.fits_unsealed(count, nbytes):
                expected = changes.next_properties(self._catalog.read(), properties)
                drained = (head.pop(0) for _ in range(len(head)))  # frees each once it is written
                with self.bulk_write() as builder:
                    built = builder.write(chain(drained, source), expected)
                    return self.publish(built, replace=replace, properties=properties)
        given, insert = [each.ids for each in head], partial(changes.with_unsealed, head)
        ids = self._commit_items(given, count, replace, properties, insert)
        self._maintainer.after_write(small=True)
        return ids

    @contextmanager
    def bulk_write(self, remote: RemoteMerging | None = None) -> Iterator[Builder]:
        """`add` in two steps: within this block, `Builder.build` in any process, then `publish`."""
        self.check_writable()
        with self._maintainer.leased_builder() as builder:
            yield builder
        self._maintainer.after_write(small=False, remote=remote)

    def check_new_ids(self, ids: Sequence[Any] | None, *, replace: bool) -> None:
        """Raise now what `publish` would raise for these ids, before anything is built."""
        checked_ids = None if ids is None else joined_ids([check_ids(ids, 0)])
        changes.check_ids_to_add(self._opener.current(), checked_ids, replace)

    def publish(
        self, built: Sequence[BuiltSegment], *, replace: bool = False, properties: UpdateProperties
    ) -> Array:
        """Add built segments in one commit, and return their ids in order."""
        self.check_writable()
        for each in built:
            path = segment_path(self._segment_folder, each.name)
            with storage_errors("read", path):
                if not self._files.exists(path):
                    raise StorageError(f"{path} was built, but is not there. Nothing was stored.")
        given, count = [each.ids for each in built], sum(each.rows for each in built)
        insert = partial(changes.with_segments, built)
        return self._commit_items(given, count, replace, properties, insert)

    def delete(self, ids: object = None, where: Mapping[str, Any] | None = None) -> int:
        """Delete the items that have one of `ids` and match `where`; return how many."""
        return self._change_items("delete", ids, where, OpenContents.without)

    def update(
        self, ids: object, where: object, label: Sequence[Any], metadata: Mapping[Any, Any]
    ) -> int:
        """Set fields of the items that `delete` would take. `label` holds the new one, if any."""
        change = partial(edits.updated, entries=changed_entries(label, metadata))
        return self._change_items("update", ids, where, change)

    def extend(
        self,
        id: object,
        plan: Callable[[Snapshot], Extension],
        properties: UpdateProperties = dict,
    ) -> None:
        """Add tail rows to an item. `plan` sees the latest snapshot, while other writers wait."""
        self.check_writable()
        ids = check_ids([id], 0)

        def change(opened: OpenContents) -> tuple[Contents, int]:
            snapshot = self._snapshot_of(opened)
            extension, found = plan(snapshot), snapshot.locate(id)
            contents = edits.extended(opened, ids, found, extension, properties)
            return contents, sum(x.nbytes for cells in extension.rows for x in cells.values())

        nbytes = self._commit(change)
        self._maintainer.after_write(small=True)
        if nbytes > self._limits.small_merge_bytes:
            with suppress(Error):  # those rows have been sealed, and left the catalog's file large
                self._catalog.vacuum()

    def attach(self, data: bytes) -> None:
        """Keep these bytes with the database, in place of any before. Snapshots give them back."""
        self.check_writable()
        checksum = xxh3_64_intdigest(data) if data else 0
        fields: dict[str, Any] = {"attachment": data, "attachment_checksum": checksum}
        self._catalog.update(lambda contents: (contents._replace(**fields), None))

    def compact(self) -> None:
        """Merge into few segments, and erase every byte of the items deleted so far."""
        self.check_writable()
        self._latest = None
        self._maintainer.compact(self._timeout, self._refresh_handles)

    def verify(self, check: Callable[[Segment], Iterable[str]]) -> list[CorruptionError]:
        """Read everything and list the problems. `check` sees segments whose checksums hold."""
        found = find_problems(self._catalog, self._opener, self._builder.rewriter, check)
        found += map(CorruptionError, self._cache.discard_damaged())
        self._forget()  # or damage that came after a block's first check would stay in use
        return found

    def backup(self, path: str | PathLike[str], *, salvage: bool = False) -> Lost:
        """Copy the present state to a new folder. `salvage` leaves out what is damaged."""
        target = _absolute(path)
        if self.path is not None and target.is_relative_to(self.path):
            raise InputError(f"{target} is within the database. Back up to another folder.")
        builder = self._builder._replace(files=self._disk)
        return back_up(self._catalog, self._opener, builder, target, salvage)

    def sizes(self) -> tuple[int, int]:
        """Bytes of data, and of caches."""
        contents, path = self._catalog.read(), self._catalog.path
        with storage_errors("read", path.parent):
            catalog = self._files.listing(path.parent).get(path.name)
        unsealed = catalog.size if catalog else sum(r.nbytes for r in contents.unsealed.values())
        return unsealed + sum(e.size for e in contents.segments.values()), self._cache.nbytes()

    def close(self) -> None:
        """Snapshots already taken stay usable. Closing twice is harmless."""
        self._catalog.close()
        self._forget()

    def __reduce__(self) -> tuple[Any, ...]:
        self._catalog.read()  # raises if closed
        copy = DatabaseCopy.of(self._opener.current()) if self.path is None else None
        return (
            partial(self._reopen, files=self._disk),
            (self.path, self._builder.indexer, self._builder.rewriter),
            copy,
        )

    def __setstate__(self, copy: DatabaseCopy) -> None:
        copy.restore(self._files, self._catalog)

    def _snapshot_of(self, opened: OpenContents) -> Snapshot:
        latest = self._latest
        if latest is None or latest.stamp != opened.contents.stamp or latest.is_truncated():
            return self._opener.snapshot(opened)
        return latest

    def _sweep_if_replaced(self, names: set[str]) -> None:
        with suppress(Error):  # without permission to remove them, leave them to the next write
            if not names <= self._catalog.read(trust_stamp=False).segments.keys():
                self._forget()
                self._maintainer.sweep()

    def _refresh_handles(self) -> None:
        """Have this process's handles on the folder unmap the files that were replaced."""
        for reference in _HANDLES.valuerefs():
            if (store := reference()) is not None and store.path == self.path:
                with suppress(Error):  # it is closed
                    store.snapshot()

    def _forget(self) -> None:
        self._opener.forget()
        self._latest = None

    def _open_cache(self, cache_dir: Path | None) -> Cache:
        new_cache = partial(Cache, self._files, self._segment_folder, self._limits)
        if self.path is None:
            return new_cache()
        own = self.path / CACHE
        if cache_dir is None:
            return new_cache([own], None if self.readonly else own)
        outside = cache_dir / self._catalog.identity
        cache = new_cache([outside, own], outside)
        with storage_errors("read", self._segment_folder):
            cache.sweep([outside])  # other handles' compactions never clean this folder
        return cache

    def check_writable(self) -> None:
        self._catalog.read(trust_stamp=False)  # raises if closed, moved or removed
        if self.readonly:
            raise ReadOnlyError(
                f"{self.path or 'The database'} was opened with readonly=True. "
                "Open it without that to change it."
            )

    def _checking_ids(self, source: Iterable[Rows], replace: bool) -> Iterator[Rows]:
        """Refuse a bad id at once, not after hours of loading. The commit checks again."""
        position = 0
        for rows in source:
            if rows.ids is None or position == 0 or not replace:
                changes.check_ids_to_add(self._opener.current(), rows.ids, replace, position)
            position += rows.size
            yield rows

    def _change_items(
        self,
        action: str,
        ids: object,
        where: object,
        change: Callable[[OpenContents, RowSet], Contents],
    ) -> int:
        self.check_writable()
        listed = changes.check_choice(action, ids, where)

        def choose_and_change(opened: OpenContents) -> tuple[Contents, int]:
            chosen = changes.choose(self._opener, listed, where, opened)
            return change(opened, chosen) if chosen.size else opened.contents, chosen.size

        count = self._commit(choose_and_change)
        self._maintainer.after_write(small=self._limits.fits_unsealed(count, 0))
        return count

    def _commit_items(
        self,
        given: Sequence[Array | None],
        count: int,
        replace: bool,
        properties: UpdateProperties,
        insert: Callable[[Contents, Array], Contents],
    ) -> Array:
        if count == 0:
            return np.empty(0, str if self._opener.current().ids_are_text() else np.int64)
        ids = joined_ids(given)

        def change(opened: OpenContents) -> tuple[Contents, Array]:
            contents, final_ids = changes.prepare_add(opened, ids, count, replace, properties)
            return insert(contents, final_ids), final_ids

        return self._commit(change)

    def _commit(self, change: Callable[[OpenContents], tuple[Contents, T]]) -> T:
        self._opener.current()  # open new segments before other writers are excluded
        result = self._catalog.update(lambda contents: change(self._opener.of(contents)))
        latest = self._latest
        if latest is not None and latest.stamp != self._catalog.stamp():
            self._latest = None  # it may map files that are about to be removed
        return result


def _absolute(path: str | PathLike[str]) -> Path:
    """So that a later change of working folder changes nothing."""
    try:
        return Path(path).expanduser().resolve()
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputTypeError(f"{path!r:.60} is not a usable path: {error}.") from None
