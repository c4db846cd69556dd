"""The store: items with ids, labels, metadata and named arrays, in a folder or in memory."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from mtsstore.arrays import Array
from mtsstore.catalog.catalog import Catalog, stamp_of
from mtsstore.catalog.changes import (
    Deletion,
    UpdateProperties,
    admit,
    next_properties,
    replaced_by,
    with_segments,
    with_unsealed,
)
from mtsstore.catalog.contents import Contents
from mtsstore.catalog.snapshot import Snapshot
from mtsstore.catalog.view import View, Viewer
from mtsstore.errors import Error, InputError, InputTypeError, ReadOnlyError, StorageError
from mtsstore.fields.ids import check_ids, joined_ids
from mtsstore.files.locks import ThreadLock
from mtsstore.files.memory import MemoryFiles
from mtsstore.files.system import Files, explained
from mtsstore.limits import Limits
from mtsstore.maintenance.copies import Image, back_up, check_vacant
from mtsstore.maintenance.upkeep import RemoteMerging, Upkeep
from mtsstore.maintenance.verification import problems
from mtsstore.segments.build import SEGMENTS, Builder, Built, Indexer, segment_path
from mtsstore.segments.cache import CACHE, Cache
from mtsstore.segments.rows import Batch, Rows, checked
from mtsstore.segments.segment import Segment

_LIMITS, _FILES = Limits(), Files()


class Store:
    """Safe from many threads and processes, and after a fork. Each write is atomic and durable.

    It is created if absent, unless `readonly`. A `path` of None keeps it in memory. A writer
    waits `timeout` seconds for another's commit. It pickles by path, or by value if in memory.
    """

    def __init__(
        self,
        path: str | PathLike[str] | None,
        indexer: Indexer,
        *,
        readonly: bool = False,
        cache_dir: str | PathLike[str] | None = None,
        timeout: float = 30.0,
        limits: Limits = _LIMITS,
        files: Files = _FILES,
    ) -> None:
        self.path = None if path is None else _absolute(path)
        self.readonly = readonly
        self._cache_dir = None if cache_dir is None else _absolute(cache_dir)
        self._indexer, self._timeout, self._limits, self._disk = indexer, timeout, limits, files
        self._files = MemoryFiles() if self.path is None else files
        self._folder = folder = self.path or Path("memory")
        self._catalog = Catalog(
            self._files, folder, readonly=readonly and path is not None, timeout=timeout
        )
        self._cache = self._open_cache()
        self._viewer = Viewer(self._files, folder / SEGMENTS, self._catalog, self._cache)
        builder = Builder(self._files, folder / SEGMENTS, "", indexer, limits)
        self._upkeep = Upkeep(builder, self._catalog, self._viewer, self._cache)
        self._latest: tuple[bytes, Snapshot] | None = None
        self._refreshing = ThreadLock()

    def snapshot(self) -> Snapshot:
        """Holds every write that returned before this call, in any process."""
        latest = self._latest
        if latest is not None and latest[0] == self._catalog.stamp and not latest[1].is_cut_short():
            return latest[1]
        with self._refreshing():
            view = self._viewer.current()
            latest, stamp = self._latest, stamp_of(view.contents)
            if latest is None or latest[0] != stamp or latest[1].is_cut_short():
                latest = self._latest = stamp, self._viewer.snapshot(view, self._indexer)
            return latest[1]

    @contextmanager
    def pinned_snapshot(self) -> Iterator[tuple[Snapshot, list[str]]]:
        """A snapshot whose files no sweep takes until the block ends, for other processes to open.

        With it come the names of its segments that are files, oldest first. Any that a merge
        replaces meanwhile are removed by the last reader, even one that is `readonly`.
        """
        folder = self._folder / SEGMENTS
        while True:
            names, snapshot = self._catalog.read().segments.keys(), self.snapshot()
            if names != {s.name for s, _ in snapshot.parts if s.file.path.parent == folder}:
                continue  # a write came between the two
            with ExitStack() as pins:
                pins.callback(self._sweep_if_replaced, set(names))  # once the pins are gone
                with explained("read", folder):
                    try:
                        for name in names:
                            path = segment_path(folder, name)
                            pins.enter_context(self._files.pin(path, shared=True))
                    except FileNotFoundError:
                        self._forget()  # a merge took it, or else the next snapshot names the loss
                        continue
                yield snapshot, list(names)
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
        called after the first batch is drawn and again inside the commit. No lock is held while
        batches are drawn.
        """
        self._check_writable()
        source = self._screened(checked(batches), replace)
        head: list[Rows] = []
        for rows in source:
            head.append(rows)
            if not self._limits.fits_unsealed(_count(head), sum(each.nbytes for each in head)):
                expected = next_properties(self._catalog.read(), properties)
                with self.load() as builder:
                    built = builder.write(chain(_drained(head), source), expected)
                    return self.publish(built, replace=replace, properties=properties)
        given = [each.ids for each in head]
        place = partial(with_unsealed, head)
        ids = self._commit_items(given, _count(head), replace, properties, place)
        self._upkeep.after_write()
        return ids

    @contextmanager
    def load(self, remote: RemoteMerging | None = None) -> Iterator[Builder]:
        """`add` in two steps: inside this block, `build` anywhere, then `publish` here."""
        self._check_writable()
        with self._upkeep.load() as builder:
            yield builder
        self._upkeep.after_write(remote)

    def screen_ids(self, ids: Sequence[Any] | None, *, replace: bool) -> None:
        """Raise now what `publish` would raise for these ids, before anything is built."""
        checked_ids = None if ids is None else joined_ids([check_ids(ids, 0)])
        replaced_by(self._viewer.current(), checked_ids, replace)

    def publish(
        self, built: Sequence[Built], *, replace: bool = False, properties: UpdateProperties
    ) -> Array:
        """Add built segments in one commit, and return their ids in order."""
        self._check_writable()
        for each in built:
            path = segment_path(self._folder / SEGMENTS, each.name)
            with explained("read", path):
                if not self._files.exists(path):
                    raise StorageError(f"{path} was built, but is not there. Nothing was stored.")
        given, count = [each.ids for each in built], sum(each.rows for each in built)
        return self._commit_items(given, count, replace, properties, partial(with_segments, built))

    def delete(self, ids: object = None, where: Mapping[str, Any] | None = None) -> int:
        """Delete the items that have one of `ids` and match `where`; return how many."""
        self._check_writable()
        deletion = Deletion(ids, where, self._viewer)
        self._commit(deletion.apply)
        self._upkeep.after_write()
        return deletion.count

    def compact(self) -> None:
        """Merge into few segments, and erase every byte of the items deleted so far."""
        self._check_writable()
        self._latest = None
        self._upkeep.compact(self._timeout)

    def verify(self, check: Callable[[Segment], Iterable[str]]) -> list[str]:
        """Read everything and list the problems. `check` sees segments whose checksums hold."""
        found = problems(self._catalog, self._viewer, self._indexer, check)
        found += self._cache.discard_damaged()
        self._forget()  # or a damaged cache would stay in use
        return found

    def backup(self, path: str | PathLike[str], *, salvage: bool = False) -> None:
        """Copy the present state to a new folder. `salvage` leaves out damaged segments."""
        target = _absolute(path)
        if self.path is not None and target.is_relative_to(self.path):
            raise InputError(f"{target} is within the database. Back up to another folder.")
        check_vacant(self._disk, target)
        back_up(Image.verified(self._catalog, self._viewer, salvage), self._disk, target)

    def sizes(self) -> tuple[int, int]:
        """Bytes of data, and of caches."""
        contents = self._catalog.read()
        with explained("read", self._folder):
            catalog = self._files.listing(self._folder).get(self._catalog.path.name)
        unsealed = catalog.size if catalog else sum(r.nbytes for r in contents.unsealed.values())
        return unsealed + sum(e.size for e in contents.segments.values()), self._cache.nbytes()

    def close(self) -> None:
        """Snapshots already taken stay usable. Closing twice is harmless."""
        self._catalog.close()
        self._forget()

    def __reduce__(self) -> tuple[Any, ...]:
        reopen = partial(
            Store,
            readonly=self.readonly,
            cache_dir=self._cache_dir,
            timeout=self._timeout,
            limits=self._limits,
            files=self._disk,
        )
        self._catalog.read()  # raises if closed
        image = Image.of(self._viewer.current()) if self.path is None else None
        return reopen, (self.path, self._indexer), image

    def __setstate__(self, image: Image) -> None:
        image.restore(self._files, self._catalog)

    def _sweep_if_replaced(self, names: set[str]) -> None:
        with suppress(Error):  # without the right to remove them, they wait for the next write
            if not names <= self._catalog.read(trust_stamp=False).segments.keys():
                self._forget()
                self._upkeep.sweep()

    def _forget(self) -> None:
        self._viewer.forget()
        self._latest = None

    def _open_cache(self) -> Cache:
        segments = self._folder / SEGMENTS
        if self.path is None:
            return Cache(self._files, segments, [], None, self._limits)
        folders = [self.path / CACHE]
        if self._cache_dir is not None:
            folders.insert(0, self._cache_dir / self._catalog.identity)
        writable = None if self.readonly and self._cache_dir is None else folders[0]
        cache = Cache(self._files, segments, folders, writable, self._limits)
        if self._cache_dir is not None:  # a compaction through another handle cannot reach it
            with explained("read", segments):
                cache.sweep(folders[:1])
        return cache

    def _check_writable(self) -> None:
        self._catalog.read(trust_stamp=False)  # raises if closed, moved or removed
        if self.readonly:
            raise ReadOnlyError(
                f"{self.path or 'The database'} was opened with readonly=True. "
                "Open it without that to change it."
            )

    def _screened(self, source: Iterable[Rows], replace: bool) -> Iterator[Rows]:
        """Refuse a bad id at once, not after hours of loading. The commit checks again."""
        position = 0
        for rows in source:
            if rows.ids is None or position == 0 or not replace:
                replaced_by(self._viewer.current(), rows.ids, replace, position)
            position += rows.size
            yield rows

    def _commit_items(
        self,
        given: Sequence[Array | None],
        count: int,
        replace: bool,
        properties: UpdateProperties,
        place: Callable[[Contents, Array], Contents],
    ) -> Array:
        if count == 0:
            return np.empty(0, str if self._viewer.current().ids_are_text() else np.int64)
        ids = joined_ids(given)
        settled: list[Array] = []

        def change(view: View) -> Contents:
            contents, final_ids = admit(view, ids, count, replace, properties)
            settled.append(final_ids)
            return place(contents, final_ids)

        self._commit(change)
        return settled[-1]

    def _commit(self, change: Callable[[View], Contents]) -> None:
        self._viewer.current()  # open new segments before other writers are excluded
        self._catalog.update(lambda contents: change(self._viewer.of(contents)))
        latest = self._latest
        if latest is not None and latest[0] != self._catalog.stamp:
            self._latest = None  # it may map files that are about to be removed


def _absolute(path: str | PathLike[str]) -> Path:
    """So that a later change of working folder changes nothing."""
    try:
        return Path(path).expanduser().resolve()
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputTypeError(f"{path!r:.60} is not a usable path: {error}.") from None


def _count(batches: Iterable[Rows]) -> int:
    return sum(rows.size for rows in batches)


def _drained(batches: list[Rows]) -> Iterator[Rows]:
    while batches:
        yield batches.pop(0)
