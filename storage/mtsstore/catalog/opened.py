"""The catalog's contents with their segments mapped, for store.py and maintenance/."""

from typing import NamedTuple
from weakref import WeakValueDictionary

import numpy as np

from mtsstore.arrays import Array
from mtsstore.catalog.catalog import Catalog
from mtsstore.catalog.contents import EMPTY, Contents
from mtsstore.catalog.snapshot import Snapshot, UnsealedSegment
from mtsstore.errors import CorruptionError
from mtsstore.files.arrayfile import ArrayFile
from mtsstore.files.locks import ThreadLock
from mtsstore.files.system import Files
from mtsstore.segments.build import SEGMENTS, Indexer, segment_path
from mtsstore.segments.cache import Cache
from mtsstore.segments.extended import ExtendedCache
from mtsstore.segments.segment import Part, Segment, SegmentInfo
from mtsstore.segments.unsealed import UnsealedRow


class RowSet(NamedTuple):
    """Some live rows: those of segments, and serials of unsealed rows."""

    rows: dict[str, Array]
    serials: list[int]

    @property
    def size(self) -> int:
        return len(self.serials) + sum(map(len, self.rows.values()))

    def joined(self, other: "RowSet") -> "RowSet":
        """The two must have no segment in common."""
        return RowSet(self.rows | other.rows, self.serials + other.serials)


class OpenContents(NamedTuple):
    contents: Contents
    parts: dict[str, Part]  # by segment name, oldest first
    tails: dict[str, Part]  # the tail segments, likewise

    @property
    def all_parts(self) -> dict[str, Part]:
        return self.parts | self.tails

    def ids_are_text(self) -> bool | None:
        """None while the database is empty."""
        for part in self.parts.values():
            return part.segment.id_table.are_text
        for row in self.contents.unsealed.values():
            return isinstance(row.id, str)
        return None

    def find(self, ids: Array) -> tuple[RowSet, Array]:
        """The live items with these distinct ids, and a mask of the ids that were found."""
        rows, found = _rows_with(self.parts, ids)
        serials = []
        if unsealed := {row.id: serial for serial, row in self.unsealed(tails=False).items()}:
            listed = ids.tolist()
            serials = [unsealed[id] for id in unsealed.keys() & listed]
            if serials:
                found |= [id in unsealed for id in listed]
        return RowSet(rows, serials), found

    def unsealed(self, *, tails: bool) -> dict[int, UnsealedRow]:
        return {serial: x for serial, x in self.contents.unsealed.items() if x.is_tail == tails}

    def tail_rows(self, ids: Array) -> RowSet:
        unsealed = self.unsealed(tails=True)
        wanted = set(ids.tolist()) if unsealed else set()
        serials = [serial for serial, row in unsealed.items() if row.id in wanted]
        return RowSet(_rows_with(self.tails, ids)[0], serials)

    def with_sealed_tails(self) -> RowSet:
        """The own rows of the items that have a row in a tail segment."""
        ids = [part.live_ids() for part in self.tails.values()]
        return self.find(np.unique(np.concatenate(ids)))[0] if ids else RowSet({}, [])

    def without(self, items: RowSet) -> Contents:
        """The contents without these items and what was appended to them."""
        if not items.size:
            return self.contents
        ids = [self.parts[name].segment.ids_at(rows) for name, rows in items.rows.items()]
        ids += [np.array([self.contents.unsealed[serial].id]) for serial in items.serials]
        return self.without_rows(items.joined(self.tail_rows(np.concatenate(ids))))

    def without_rows(self, dropped: RowSet) -> Contents:
        segments, unsealed = dict(self.contents.segments), dict(self.contents.unsealed)
        for name, rows in dropped.rows.items():
            live = self.all_parts[name].live_mask().copy()
            live[rows] = False
            if live.any():
                segments[name] = segments[name].with_live(live)
            else:
                del segments[name]
        for serial in dropped.serials:
            del unsealed[serial]
        return self.contents._replace(segments=segments, unsealed=unsealed)


def _rows_with(parts: dict[str, Part], ids: Array) -> tuple[dict[str, Array], Array]:
    rows, found = {}, np.zeros(len(ids), bool)
    for name, (segment, live) in parts.items():
        at = segment.id_table.find(ids)
        here = at >= 0 if live is None else (at >= 0) & live[at]
        if here.any():
            rows[name] = at[here]
            found |= here
    return rows, found


def open_contents(contents: Contents, parts: dict[str, Part]) -> OpenContents:
    tails = {name: part for name, part in parts.items() if contents.segments[name].is_tail}
    return OpenContents(contents, {x: parts[x] for x in parts if x not in tails}, tails)


class Opener:
    """Opens what the catalog lists, reusing every object that is unchanged."""

    def __init__(self, files: Files, catalog: Catalog, cache: Cache, indexer: Indexer) -> None:
        self._files, self._catalog, self._cache, self._indexer = files, catalog, cache, indexer
        self._folder = catalog.path.parent / SEGMENTS
        self._lock = ThreadLock()
        self._segments: WeakValueDictionary[str, Segment] = WeakValueDictionary()
        self._last = OpenContents(EMPTY, {}, {})
        self._unsealed: UnsealedSegment | None = None
        self._extended = ExtendedCache({})

    def current(self) -> OpenContents:
        contents = self._catalog.read()
        keep_open: list[Segment] = []  # so that a retry need not open them again
        while True:
            try:
                return self.of(contents, keep_open)
            except CorruptionError:
                # A merge may have replaced the file since we read the catalog.
                stale, contents = contents, self._catalog.read()
                if contents.segments.keys() >= stale.segments.keys():
                    raise

    def of(self, contents: Contents, keep_open: list[Segment] | None = None) -> OpenContents:
        with self._lock():
            known = self._last.all_parts
            if any(part.segment.is_truncated() for part in known.values()):
                self.forget()  # reopening reports a damaged segment, or rebuilds a cache
            last = self._last
            if last.contents is contents:
                return last
            parts = {}
            for name, info in contents.segments.items():
                if last.contents.segments.get(name) == info:
                    parts[name] = known[name]
                    continue
                segment = self._segments.get(name)
                if segment is None or len(segment.file.buffer) != info.size:  # just migrated
                    segment = self.open(name, info)
                segment = self._segments[name] = segment.with_updates(info.updates)
                parts[name] = Part(segment, info.live())
                if keep_open is not None:
                    keep_open.append(segment)
            opened = open_contents(contents, parts)
            if contents.generation >= last.contents.generation:
                self._last = opened
                if self._extended.segments != contents.segments:
                    self._extended = ExtendedCache(contents.segments)
            return opened

    def open(self, name: str, info: SegmentInfo) -> Segment:
        file = ArrayFile(self._files, segment_path(self._folder, name), info.size)
        return Segment(file, info.rows, info.first_id, self._cache).with_updates(info.updates)

    def unsealed(self, opened: OpenContents) -> UnsealedSegment | None:
        """The unsealed items as a segment; the same one while they stay the same."""
        rows, known = opened.unsealed(tails=False), self._unsealed
        if rows and (known is None or not known.holds(rows, opened.contents)):
            known = UnsealedSegment(rows, opened.contents, self._indexer, self._cache)
        known = known if rows else None
        if known is not self._unsealed:
            self._extended.drop_deleted(opened.contents.unsealed)
        self._unsealed = known
        return known

    def snapshot(self, opened: OpenContents) -> Snapshot:
        with self._lock():
            known, segments = self._extended, opened.contents.segments
            known = known if known.segments == segments else ExtendedCache(segments)
            parts, tails = opened.parts.values(), opened.tails.values()
            return Snapshot(opened.contents, parts, tails, self.unsealed(opened), known)

    def forget(self) -> None:
        """Drop every open segment."""
        with self._lock():
            self._last, self._unsealed = OpenContents(EMPTY, {}, {}), None
            self._extended = ExtendedCache({})
            self._segments.clear()
