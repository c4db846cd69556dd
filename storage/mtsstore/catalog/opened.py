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
from mtsstore.segments.segment import Part, Segment, SegmentInfo


class ItemSet(NamedTuple):
    """Some live items: rows of segments, and serials of unsealed rows."""

    rows: dict[str, Array]
    serials: list[int]

    @property
    def size(self) -> int:
        return len(self.serials) + sum(map(len, self.rows.values()))


class OpenContents(NamedTuple):
    contents: Contents
    parts: dict[str, Part]  # by segment name

    def ids_are_text(self) -> bool | None:
        """None while the database is empty."""
        for part in self.parts.values():
            return part.segment.id_table.are_text
        for row in self.contents.unsealed.values():
            return isinstance(row.id, str)
        return None

    def find(self, ids: Array) -> tuple[ItemSet, Array]:
        """The live items with these distinct ids, and a mask of the ids that were found."""
        rows, found = {}, np.zeros(len(ids), bool)
        for name, (segment, live) in self.parts.items():
            at = segment.id_table.find(ids)
            here = at >= 0 if live is None else (at >= 0) & live[at]
            if here.any():
                rows[name] = at[here]
                found |= here
        serials = []
        if unsealed := {row.id: serial for serial, row in self.contents.unsealed.items()}:
            listed = ids.tolist()
            serials = [unsealed[id] for id in unsealed.keys() & listed]
            if serials:
                found |= [id in unsealed for id in listed]
        return ItemSet(rows, serials), found

    def without(self, items: ItemSet) -> Contents:
        segments, unsealed = dict(self.contents.segments), dict(self.contents.unsealed)
        for name, rows in items.rows.items():
            live = self.live_mask(name).copy()
            live[rows] = False
            if live.any():
                segments[name] = segments[name].with_live(live)
            else:
                del segments[name]
        for serial in items.serials:
            del unsealed[serial]
        return self.contents._replace(segments=segments, unsealed=unsealed)

    def live_mask(self, name: str) -> Array:
        segment, live = self.parts[name]
        return np.ones(segment.rows, bool) if live is None else live


class Opener:
    """Opens what the catalog lists, reusing every object that is unchanged."""

    def __init__(self, files: Files, catalog: Catalog, cache: Cache, indexer: Indexer) -> None:
        self._files, self._catalog, self._cache, self._indexer = files, catalog, cache, indexer
        self._folder = catalog.path.parent / SEGMENTS
        self._lock = ThreadLock()
        self._segments: WeakValueDictionary[str, Segment] = WeakValueDictionary()
        self._last = OpenContents(EMPTY, {})
        self._unsealed: UnsealedSegment | None = None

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
            if any(part.segment.is_truncated() for part in self._last.parts.values()):
                self.forget()  # reopening reports a damaged segment, or rebuilds a cache
            last = self._last
            if last.contents is contents:
                return last
            parts = {}
            for name, info in contents.segments.items():
                if last.contents.segments.get(name) == info:
                    parts[name] = last.parts[name]
                    continue
                segment = self._segments.get(name) or self.open(name, info)
                self._segments[name] = segment
                parts[name] = Part(segment, info.live())
                if keep_open is not None:
                    keep_open.append(segment)
            opened = OpenContents(contents, parts)
            if contents.generation >= last.contents.generation:
                self._last = opened
            return opened

    def open(self, name: str, info: SegmentInfo) -> Segment:
        file = ArrayFile(self._files, segment_path(self._folder, name), info.size)
        return Segment(file, info.rows, info.first_id, self._cache)

    def unsealed(self, contents: Contents, indexer: Indexer | None = None) -> UnsealedSegment:
        return UnsealedSegment(contents, indexer or self._indexer, self._cache)

    def snapshot(self, opened: OpenContents) -> Snapshot:
        """Only one thread at a time may call this."""
        contents, unsealed = opened.contents, self._unsealed
        if unsealed is None or not unsealed.is_current(contents):
            unsealed = self._unsealed = self.unsealed(contents) if contents.unsealed else None
        return Snapshot(contents, opened.parts.values(), unsealed)

    def forget(self) -> None:
        """Drop every open segment."""
        with self._lock():
            self._last, self._unsealed = OpenContents(EMPTY, {}), None
            self._segments.clear()
