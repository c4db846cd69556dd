"""The catalog's contents with their segments open."""

from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple
from weakref import WeakValueDictionary

import numpy as np

from mtsstore.arrays import Array
from mtsstore.catalog.catalog import Catalog
from mtsstore.catalog.contents import Contents
from mtsstore.catalog.snapshot import Snapshot, Tail
from mtsstore.errors import CorruptionError
from mtsstore.files.arrayfile import ArrayFile
from mtsstore.files.locks import ThreadLock
from mtsstore.files.system import Files
from mtsstore.segments.build import Indexer, segment_path
from mtsstore.segments.cache import Cache
from mtsstore.segments.segment import Entry, Part, Segment


class Selection(NamedTuple):
    """Some live items: rows of segments, and serials of unsealed rows."""

    rows: dict[str, Array]
    serials: list[int]

    @property
    def size(self) -> int:
        return len(self.serials) + sum(map(len, self.rows.values()))


class View(NamedTuple):
    contents: Contents
    parts: dict[str, Part]

    def ids_are_text(self) -> bool | None:
        """None while the database is empty."""
        for part in self.parts.values():
            return part.segment.id_table.are_text
        for record in self.contents.unsealed.values():
            return isinstance(record.id, str)
        return None

    def find(self, ids: Array) -> tuple[Selection, Array]:
        """The live items with these distinct ids, and a mask of the ids that were found."""
        rows, found = {}, np.zeros(len(ids), bool)
        for name, (segment, live) in self.parts.items():
            at = segment.id_table.find(ids)
            here = at >= 0 if live is None else (at >= 0) & live[at]
            if here.any():
                rows[name] = at[here]
                found |= here
        serials = []
        if unsealed := {record.id: serial for serial, record in self.contents.unsealed.items()}:
            listed = ids.tolist()
            serials = [unsealed[id] for id in unsealed.keys() & listed]
            if serials:
                found |= [id in unsealed for id in listed]
        return Selection(rows, serials), found

    def without(self, selection: Selection) -> Contents:
        segments, unsealed = dict(self.contents.segments), dict(self.contents.unsealed)
        for name, rows in selection.rows.items():
            live = self.live_mask(name).copy()
            live[rows] = False
            if live.any():
                segments[name] = segments[name].with_live(live)
            else:
                del segments[name]
        for serial in selection.serials:
            del unsealed[serial]
        return self.contents._replace(segments=segments, unsealed=unsealed)

    def live_mask(self, name: str) -> Array:
        segment, live = self.parts[name]
        return np.ones(segment.rows, bool) if live is None else live


class Viewer:
    """Opens what the catalog lists, reusing every object that is unchanged."""

    def __init__(self, files: Files, folder: Path, catalog: Catalog, cache: Cache) -> None:
        self._files, self._folder, self._catalog, self._cache = files, folder, catalog, cache
        self._lock = ThreadLock()
        self._segments: WeakValueDictionary[str, Segment] = WeakValueDictionary()
        self._last = View(Contents.empty(""), {})
        self._tail: Tail | None = None

    def current(self) -> View:
        contents = self._catalog.read()
        opened: list[Segment] = []  # keeps the work of a failed try for the next
        while True:
            try:
                return self.of(contents, opened)
            except CorruptionError:
                # A merge may have replaced the file since we read the catalog.
                stale, contents = contents, self._catalog.read()
                if contents.segments.keys() >= stale.segments.keys():
                    raise

    def of(self, contents: Contents, opened: list[Segment] | None = None) -> View:
        with self._lock():
            if any(part.segment.is_cut_short() for part in self._last.parts.values()):
                self.forget()  # opening afresh names a damaged segment, and rebuilds a cache
            last = self._last
            if last.contents is contents:
                return last
            parts = {}
            for name, entry in contents.segments.items():
                if last.contents.segments.get(name) == entry:
                    parts[name] = last.parts[name]
                    continue
                segment = self._segments.get(name) or self.open(name, entry)
                self._segments[name] = segment
                parts[name] = Part(segment, entry.live())
                if opened is not None:
                    opened.append(segment)
            view = View(contents, parts)
            if contents.generation >= last.contents.generation:
                self._last = view
            return view

    def open(self, name: str, entry: Entry) -> Segment:
        file = ArrayFile(self._files, segment_path(self._folder, name), entry.size)
        return Segment(file, entry.rows, entry.first_id, self._cache)

    def tail(self, contents: Contents, indexer: Indexer) -> Tail:
        return Tail(contents, indexer, self._cache)

    def snapshot(self, view: View, indexer: Indexer) -> Snapshot:
        """Only one thread at a time may call this."""
        contents, tail = view.contents, self._tail
        if tail is None or not tail.serves(contents):
            tail = self._tail = self.tail(contents, indexer) if contents.unsealed else None
        return Snapshot(view.parts.values(), tail, MappingProxyType(contents.properties))

    def forget(self) -> None:
        """Let go of every open segment."""
        with self._lock():
            self._last, self._tail = View(Contents.empty(""), {}), None
            self._segments.clear()
