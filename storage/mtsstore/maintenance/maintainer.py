"""Runs merges after the writes of store.py, and *sweeps*: removes files no longer in use."""

import gc
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from mtsstore.catalog.catalog import Catalog
from mtsstore.catalog.connection import BusyWait
from mtsstore.catalog.opened import OpenContents, Opener
from mtsstore.errors import BusyError, StorageError
from mtsstore.files.leases import lease, sweep
from mtsstore.files.locks import Unlock
from mtsstore.files.system import storage_errors
from mtsstore.limits import Limits
from mtsstore.maintenance.merging import Fold, ItemMerge, Merge, TailMerge
from mtsstore.maintenance.migration import migrate
from mtsstore.maintenance.schedule import due_merge, due_seal, due_tail_merge, plan_compaction
from mtsstore.segments.build import Builder, BuiltSegment, no_index
from mtsstore.segments.cache import Cache
from mtsstore.segments.drafts import rewrite
from mtsstore.segments.refs import ref_of
from mtsstore.segments.segment import SegmentInfo, damaged_items

_log = logging.getLogger("mtsindex")
_BACKOFF = 20  # after a failure, wait this many times as long as the attempt took
_READERS_SECONDS = 1.0  # how long `compact` waits for other processes to unmap replaced files

Planner = Callable[[OpenContents, Limits, bool], Merge | None]


class RemoteMerging(NamedTuple):
    """Has other processes do the merging after a load."""

    run: Callable[[Callable[[], list[BuiltSegment]]], list[BuiltSegment]]  # the job pickles
    max_unmerged: int  # up to this many small segments stay unmerged, to keep those processes busy

    def due_merge(self, opened: OpenContents, limits: Limits, small: bool) -> Merge | None:
        merge = due_merge(opened, limits, small)
        return merge if merge and len(merge.source.rows) > self.max_unmerged else None


class Maintainer:
    """One merge at a time, run by the write that made it due. No other write waits for it."""

    def __init__(self, builder: Builder, catalog: Catalog, opener: Opener, cache: Cache) -> None:
        self._builder, self._catalog, self._opener, self._cache = builder, catalog, opener, cache
        self._files, self._folder, self._limits = builder.files, builder.folder, builder.limits
        self._resume_at: dict[Planner, float] = {}
        self._swept: set[str] | None = None  # the segments at the last sweep
        self._settled: dict[str, SegmentInfo] | None = None  # those for which no merge was due

    @contextmanager
    def leased_builder(self) -> Iterator[Builder]:
        """A builder whose files no sweep removes until the block ends."""
        if self._swept is None:  # or a load that is killed again and again would fill the disk
            with suppress(Exception):
                self.sweep()
        try:
            self._make_folder()
            with lease(self._files, self._folder) as name:
                yield self._builder._replace(lease=name)
        except BaseException:
            # Not a plain removal: a commit that raised may still have happened.
            with suppress(Exception):
                self.sweep()
            raise
        self._swept = None

    def after_write(self, *, small: bool, remote: RemoteMerging | None = None) -> None:
        """The write has committed, so nothing here may make it look failed."""
        with suppress(Exception):
            if remote:
                self._try_merging(remote.due_merge, small, remote)
            else:
                self._try_merging(due_seal, small)
                segments = self._catalog.read().segments
                if not small or segments != self._settled:
                    due = [self._try_merging(each, small) for each in (due_merge, due_tail_merge)]
                    self._settled = None if any(due) else segments
            if self._catalog.read().segments.keys() != self._swept:
                self.sweep()

    def compact(self, timeout: float, refresh_handles: Callable[[], None]) -> None:
        busy = BusyWait(self._folder.parent, timeout)
        while (unlock := self._lock_merging()) is None:
            busy.wait()
        try:
            self.sweep()  # first, since the disk may be nearly full
            if damaged := self._catalog.read().damaged_ids():
                raise damaged_items(self._catalog.path, damaged)
            self._fold_tails(timeout)
            # One at a time, so that the spare disk needed is about that of one segment.
            for names, seal in plan_compaction(self._opener.current(), self._limits):
                self._run(ItemMerge(self._opener.current(), names, seal))
                self.sweep()
        finally:
            unlock()
        self._catalog.vacuum()
        deadline = time.monotonic() + min(timeout, _READERS_SECONDS)
        if self.sweep():
            refresh_handles()
            gc.collect()  # something that this process has dropped may still map a file
            while (held := self.sweep()) and time.monotonic() < deadline:
                time.sleep(_READERS_SECONDS / 20)
            if held:
                raise BusyError(
                    "The database is compacted, but deleted items may remain in "
                    f"{', '.join(map(str, held))}, which cannot be removed. On Windows, another "
                    "process or an unfinished iterator has it mapped: close those and compact "
                    "again. Elsewhere, check the folder's permissions."
                )

    def migrate(self) -> None:
        """Bring format 1 up to date. Until that succeeds, the database works as it is."""
        contents = self._catalog.read()
        if contents.version == 1 or contents.unmigrated:
            try:
                if unlock := self._lock_merging():
                    try:
                        migrate(self._files, self._catalog)
                    finally:
                        unlock()
            except StorageError:
                _log.info("Migrating failed; the next open will try again.", exc_info=True)

    def sweep(self) -> list[Path]:
        """Returns the files that the system would not remove."""

        def published() -> set[str]:
            return set(self._catalog.read(trust_stamp=False).segments)

        swept = published()
        pinned, held = sweep(self._files, self._folder, published)
        with storage_errors("clean", self._folder):
            held += self._cache.sweep()
        self._swept = None if pinned or held else swept
        return held

    def _fold_tails(self, timeout: float) -> None:
        """Leave no tail segment, since one may hold steps that were trimmed or deleted."""
        current = self._opener.current
        self._run(TailMerge(current(), [], seal=True))
        if current().tails:
            busy = BusyWait(self._folder.parent, timeout)
            while current().with_sealed_tails().serials:
                self._run(ItemMerge(current(), [], seal=True))
                if current().with_sealed_tails().serials:  # an update kept one unsealed
                    busy.wait()
            self._run(Fold(current()))
            self.sweep()

    def _make_folder(self) -> None:
        with storage_errors("write", self._folder):
            self._files.make_folder(self._folder, self._folder.parent)

    def _lock_merging(self) -> Unlock | None:
        self._make_folder()
        with storage_errors("write", self._folder):
            return self._files.try_lock(self._folder / "merge.lock")

    def _try_merging(
        self, planner: Planner, small: bool, remote: RemoteMerging | None = None
    ) -> bool:
        """Run the planner's merge, unless another is running. False if surely none was due."""
        started = time.monotonic()
        if started < self._resume_at.get(planner, 0):
            return True
        try:
            if not planner(self._opener.current(), self._limits, small):
                return False
            if unlock := self._lock_merging():
                try:
                    # Plan again: the last holder may have done it.
                    if merge := planner(self._opener.current(), self._limits, small):
                        self._run(merge, remote)
                finally:
                    unlock()
        except Exception:
            _log.info("Merging failed; a later write will try again.", exc_info=True)
            now = time.monotonic()
            self._resume_at[planner] = now + _BACKOFF * (now - started)
        return True

    def _run(self, merge: Merge, remote: RemoteMerging | None = None) -> None:
        if not merge.source.size:  # all of it was deleted since the plan was made
            return
        with self.leased_builder() as builder:
            properties = merge.opened.contents.properties
            if remote is None:
                builder = builder._replace(indexer=no_index) if merge.is_tail else builder
                built = builder.write(merge.rows(builder.rewriter), properties)
            else:
                refs = [ref_of(merge.opened.parts[name]) for name in merge.source.rows]
                built = remote.run(partial(rewrite, builder, refs, properties))
            self._catalog.update(lambda now: (merge.apply(self._opener.of(now), built), None))
        self._opener.current()  # unmaps the old files
