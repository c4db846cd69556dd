"""The database at one moment, as searches read it. opened.py makes snapshots for store.py."""

import pickle
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from types import MappingProxyType
from typing import Any

import numpy as np

from mtsstore.arrays import frozen_copy
from mtsstore.catalog.contents import Contents
from mtsstore.catalog.unsealed import to_rows
from mtsstore.fields.ids import as_id
from mtsstore.files.arrayfile import ArrayFile
from mtsstore.files.locks import ThreadLock
from mtsstore.files.memory import MemoryFiles
from mtsstore.limits import Limits
from mtsstore.segments.build import Builder, Indexer, segment_path
from mtsstore.segments.cache import Cache
from mtsstore.segments.filters import parse_filter
from mtsstore.segments.segment import Part, Segment, live_count

_ONE_SEGMENT = Limits(segment_rows=2**62, segment_bytes=2**62, segment_field_bytes=2**62)


class Snapshot:
    """Immutable and self-contained: it stays usable after writes, compaction and closing."""

    def __init__(
        self, contents: Contents, sealed: Iterable[Part], unsealed: "UnsealedSegment | None"
    ) -> None:
        self._sealed, self._unsealed = tuple(sealed), unsealed
        self.count = sum(map(live_count, self._sealed)) + len(contents.unsealed)
        self.stamp = contents.stamp
        self.properties: Mapping[str, Any] = MappingProxyType(contents.properties)
        self.memo: dict[Any, Any] = {}  # for callers to keep what they compute from it
        self._parts: tuple[Part, ...] | None = None
        self._ordering = ThreadLock()
        # A filter's pickle is a quick, exact key: it tells True from 1, and cannot be mutated.
        self._selected: Callable[[bytes], tuple[Part, ...]]

    @property
    def parts(self) -> tuple[Part, ...]:
        """All segments, those with the most live rows first. It is always the same tuple."""
        if self._parts is None:
            with self._ordering():
                if self._parts is None:
                    unsealed = [self._unsealed.part()] if self._unsealed else []
                    parts = tuple(sorted([*self._sealed, *unsealed], key=live_count, reverse=True))
                    self._selected = lru_cache(16)(lambda key: _filtered(parts, pickle.loads(key)))
                    self._parts = parts
        return self._parts

    def is_truncated(self) -> bool:
        for segment, _ in self._sealed:  # noqa: SIM110 - each search asks, and a generator is slow
            if segment.is_truncated():
                return True
        return False

    def select(self, where: Mapping[str, Any] | None) -> tuple[Part, ...]:
        """`parts`, with only the matching rows live. A repeated filter gives the same tuple."""
        parts = self.parts
        if where is None:
            return parts
        try:
            key = pickle.dumps(where)
        except (pickle.PicklingError, TypeError, AttributeError, RecursionError):
            return _filtered(parts, where)
        return self._selected(key)

    def locate(self, id: object) -> tuple[Segment, int] | None:
        """The segment and row of a live item."""
        id = as_id(id)
        if id is None:
            return None
        for segment, live in self._sealed:
            row = segment.id_table.row_of(id)
            if row is not None and (live is None or live[row]):
                return segment, row
        if self._unsealed and id in self._unsealed.row_by_id:
            return self._unsealed.part().segment, self._unsealed.row_by_id[id]
        return None

    def fields(self) -> list[str]:
        """The metadata fields in which some live item has a value, sorted."""
        names = {name for segment, live in self.parts for name in segment.field_table.names(live)}
        return sorted(names - {"label"})


class UnsealedSegment:
    """One or more unsealed rows as a segment in memory. Safe from many threads."""

    def __init__(self, contents: Contents, indexer: Indexer, cache: Cache) -> None:
        self.row_by_id = {row.id: at for at, row in enumerate(contents.unsealed.values())}
        self._contents, self._indexer, self._cache = contents, indexer, cache
        self._part: Part | None = None
        self._building = ThreadLock()

    def is_current(self, contents: Contents) -> bool:
        same_rows = self._contents.unsealed.keys() == contents.unsealed.keys()
        return same_rows and self._contents.properties == contents.properties

    def part(self) -> Part:
        """The rows in order of serial. Built on first use, so a run of writes never pays for it."""
        with self._building():
            if self._part is None:
                contents, files, folder = self._contents, MemoryFiles(), Path("unsealed")
                builder = Builder(files, folder, "unsealed", self._indexer, _ONE_SEGMENT)
                rows = to_rows(contents.unsealed.values(), contents.dtypes)
                (built,) = builder.write([rows], contents.properties)
                file = ArrayFile(files, segment_path(folder, built.name))
                self._part = Part(Segment(file, built.rows, None, self._cache), None)
            return self._part


def _filtered(parts: tuple[Part, ...], where: object) -> tuple[Part, ...]:
    if isinstance(where, Mapping) and not where:
        return parts
    matches = parse_filter(where, parts)
    filtered = []
    for part in parts:
        mask = matches(part.segment) if part.live is None else matches(part.segment) & part.live
        unchanged = np.count_nonzero(mask) == live_count(part)
        filtered.append(part if unchanged else Part(part.segment, frozen_copy(mask)))
    return tuple(filtered)
