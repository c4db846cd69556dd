"""The database at one moment.

The unsealed rows as a segment in memory. A run of small writes never pays for building it.
"""

import pickle
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from mtsstore.arrays import frozen
from mtsstore.catalog.contents import Contents
from mtsstore.catalog.unsealed import to_rows
from mtsstore.fields.ids import as_id
from mtsstore.files.arrayfile import ArrayFile
from mtsstore.files.locks import ThreadLock
from mtsstore.files.memory import MemoryFiles
from mtsstore.limits import Limits
from mtsstore.segments.build import Builder, Indexer, segment_path
from mtsstore.segments.cache import Cache
from mtsstore.segments.filters import parse
from mtsstore.segments.segment import Part, Segment


def live_count(part: Part) -> int:
    return part.segment.rows if part.live is None else int(np.count_nonzero(part.live))


def _narrow(parts: tuple[Part, ...], where: object) -> tuple[Part, ...]:
    if isinstance(where, Mapping) and not where:
        return parts
    matches = parse(where, parts)
    narrowed = []
    for part in parts:
        mask = matches(part.segment) if part.live is None else matches(part.segment) & part.live
        unchanged = np.count_nonzero(mask) == live_count(part)
        narrowed.append(part if unchanged else Part(part.segment, frozen(mask)))
    return tuple(narrowed)


class Tail:
    """For contents with at least one unsealed row. Safe from many threads."""

    def __init__(self, contents: Contents, indexer: Indexer, cache: Cache) -> None:
        self.rows = {record.id: row for row, record in enumerate(contents.unsealed.values())}
        self._contents, self._indexer, self._cache = contents, indexer, cache
        self._part: Part | None = None
        self._building = ThreadLock()

    def serves(self, contents: Contents) -> bool:
        own = self._contents
        return own.unsealed.keys() == contents.unsealed.keys() and (
            own.properties == contents.properties
        )

    def part(self) -> Part:
        """The rows in order of serial, built by the first call."""
        with self._building():
            if self._part is None:
                self._part = Part(self._build(), None)
            return self._part

    def _build(self) -> Segment:
        contents, files, folder = self._contents, MemoryFiles(), Path("unsealed")
        builder = Builder(files, folder, "unsealed", self._indexer, _ONE_SEGMENT)
        rows = to_rows(list(contents.unsealed.values()), contents.dtypes)
        (built,) = builder.write([rows], contents.properties)
        file = ArrayFile(files, segment_path(folder, built.name))
        return Segment(file, built.rows, None, self._cache)


class Snapshot:
    """Immutable and self-contained: it stays usable after writes, compaction and closing."""

    def __init__(
        self, sealed: Iterable[Part], tail: Tail | None, properties: Mapping[str, Any]
    ) -> None:
        self._sealed, self._tail = tuple(sealed), tail
        self.count = sum(map(live_count, self._sealed)) + (len(tail.rows) if tail else 0)
        self.properties = properties
        self.memo: dict[Any, Any] = {}
        self._parts: tuple[Part, ...] | None = None
        self._ordering = ThreadLock()
        # A filter's pickle is a quick, exact key: it tells True from 1, and cannot be mutated.
        self._recent: Callable[[bytes], tuple[Part, ...]]

    @property
    def parts(self) -> tuple[Part, ...]:
        """Those with the most live rows first. It is always the same tuple."""
        if self._parts is None:
            with self._ordering():
                if self._parts is None:
                    found = [*self._sealed, self._tail.part()] if self._tail else self._sealed
                    parts = tuple(sorted(found, key=live_count, reverse=True))
                    self._recent = lru_cache(16)(lambda key: _narrow(parts, pickle.loads(key)))
                    self._parts = parts
        return self._parts

    def is_cut_short(self) -> bool:
        for segment, _ in self._sealed:  # noqa: SIM110 - each search asks, and a generator is slow
            if segment.is_cut_short():
                return True
        return False

    def select(self, where: Mapping[str, Any] | None) -> tuple[Part, ...]:
        """`parts`, narrowed to the rows that match. A repeated filter gives the same tuple."""
        parts = self.parts
        if where is None:
            return parts
        try:
            key = pickle.dumps(where)
        except (pickle.PicklingError, TypeError, AttributeError, RecursionError):
            return _narrow(parts, where)
        return self._recent(key)

    def locate(self, id: object) -> tuple[Segment, int] | None:
        """The segment and row of a live item."""
        id = as_id(id)
        if id is None:
            return None
        for segment, live in self._sealed:
            row = segment.id_table.row_of(id)
            if row is not None and (live is None or live[row]):
                return segment, row
        if self._tail and id in self._tail.rows:
            return self._tail.part().segment, self._tail.rows[id]
        return None

    def fields(self) -> list[str]:
        """The metadata fields in which some live item has a value, sorted."""
        names = {name for segment, live in self.parts for name in segment.field_table.names(live)}
        return sorted(names - {"label"})


_ONE_SEGMENT = Limits(segment_rows=2**62, segment_bytes=2**62, segment_field_bytes=2**62)
