"""The database at one moment, as searches read it. opened.py makes snapshots for store.py."""

import pickle
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from types import MappingProxyType
from typing import Any, cast

import numpy as np

from mtsstore.arrays import Array, frozen_copy
from mtsstore.catalog.contents import Contents, has_intact_attachment
from mtsstore.errors import CorruptionError
from mtsstore.fields.ids import Id, as_id
from mtsstore.files.locks import ThreadLock
from mtsstore.segments.build import Indexer, build_in_memory
from mtsstore.segments.cache import Cache
from mtsstore.segments.extended import ExtendedCache, ExtendedItem
from mtsstore.segments.filter_warnings import warn_caller
from mtsstore.segments.filters import parse_filter
from mtsstore.segments.segment import Part, Segment, live_count
from mtsstore.segments.unsealed import UnsealedRow, to_rows


class Snapshot:
    """Immutable and self-contained: it stays usable after writes, compaction and closing."""

    def __init__(
        self,
        contents: Contents,
        sealed: Iterable[Part],
        tails: Iterable[Part],
        unsealed: "UnsealedSegment | None",
        known: ExtendedCache,
    ) -> None:
        self.sealed, self._tails, self._unsealed = tuple(sealed), tuple(tails), unsealed
        self._contents, self._known = contents, known
        self._mapped = [segment for segment, _ in (*self.sealed, *self._tails)]
        self._serials: dict[Id, list[int]] | None = None
        self.count = sum(map(live_count, self.sealed)) + len(unsealed.row_by_id if unsealed else ())
        self.stamp, self.format_version = contents.stamp, contents.version
        self.properties: Mapping[str, Any] = MappingProxyType(contents.properties)
        self.memo: dict[Any, Any] = {}  # for callers to keep what they compute from it
        self._parts: tuple[Part, ...] | None = None
        self._ordering = ThreadLock()
        # A filter's pickle is a quick, exact key: it tells True from 1, and cannot be mutated.
        self._selected: Callable[[bytes], tuple[tuple[Part, ...], list[Warning]]]

    @property
    def parts(self) -> tuple[Part, ...]:
        """The segments and extended items, most live rows first. It is always the same tuple."""
        if self._parts is None:
            with self._ordering():
                if self._parts is None:
                    stored = [*self.sealed, *([self._unsealed.part()] if self._unsealed else [])]
                    if extended := self._extended_items():
                        ids = np.array([item.id for item in extended])
                        stored = [_without(part, ids) for part in stored]
                        stored += [Part(group, None) for group in self._known.grouped(extended)]
                    parts = tuple(sorted(filter(live_count, stored), key=live_count, reverse=True))
                    self._selected = lru_cache(16)(lambda key: _filtered(parts, pickle.loads(key)))
                    self._parts = parts
        return self._parts

    def _extended_items(self) -> list[ExtendedItem]:
        ids = {row.id for row in self._contents.unsealed.values() if row.is_tail}
        for part in self._tails:
            ids.update(part.live_ids().tolist())
        return [cast(tuple[ExtendedItem, int], self.locate(id))[0] for id in sorted(ids)]

    @property
    def attachment_checksum(self) -> int:
        """0 if nothing is attached."""
        return self._contents.attachment_checksum

    def attachment(self) -> bytes:
        """What `Store.attach` stored."""
        if not has_intact_attachment(self._contents):
            raise CorruptionError("The catalog's attachment fails its checksum.")
        return self._contents.attachment

    def is_truncated(self) -> bool:
        for segment in self._mapped:  # noqa: SIM110 - each search asks, and a generator is slow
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
            selected, warnings = _filtered(parts, where)
        else:
            selected, warnings = self._selected(key)
        for warning in warnings:
            warn_caller(warning)
        return selected

    def locate(self, id: object) -> tuple[Segment, int] | None:
        """The segment and row of a live item."""
        id = as_id(id)
        if id is None:
            return None
        serials, known = self._serials_of(id), self._known.items.get(id)
        if known and known[0] == serials:
            return known[1], 0
        if (found := self._own_row(id)) is None or not (serials or self._tails):
            return found
        tails = [(x.segment, row) for x in self._tails if (row := x.row_of(id)) is not None]
        unsealed = [x for x in map(self._contents.unsealed.__getitem__, serials) if x.is_tail]
        if not tails and not unsealed:
            return found
        item = ExtendedItem(id, [found, *tails], unsealed, self._contents.dtypes)
        self._known.items[id] = serials, item
        return item, 0

    def _serials_of(self, id: Id) -> list[int]:
        """Those of the item's unsealed rows."""
        if self._serials is None:
            serials = defaultdict(list)
            for serial, row in self._contents.unsealed.items():
                serials[row.id].append(serial)
            self._serials = serials
        return self._serials.get(id, [])

    def _own_row(self, id: Id) -> tuple[Segment, int] | None:
        for part in self.sealed:
            if (row := part.row_of(id)) is not None:
                return part.segment, row
        if self._unsealed and id in self._unsealed.row_by_id:
            return self._unsealed.part().segment, self._unsealed.row_by_id[id]
        return None

    def fields(self) -> list[str]:
        """The metadata fields in which some live item has a value, sorted."""
        names = {name for segment, live in self.parts for name in segment.field_table.names(live)}
        return sorted(names - {"label"})


class UnsealedSegment:
    """One or more unsealed rows as a segment in memory. Safe from many threads."""

    def __init__(
        self, rows: dict[int, UnsealedRow], contents: Contents, indexer: Indexer, cache: Cache
    ) -> None:
        self.row_by_id = {row.id: at for at, row in enumerate(rows.values())}
        self._rows, self._dtypes, self._properties = rows, contents.dtypes, contents.properties
        self._indexer, self._cache = indexer, cache
        self._part: Part | None = None
        self._building = ThreadLock()

    def holds(self, rows: dict[int, UnsealedRow], contents: Contents) -> bool:
        return self._rows.keys() == rows.keys() and self._properties == contents.properties

    def part(self) -> Part:
        """The rows in order of serial. Built on first use, so a run of writes never pays for it."""
        with self._building():
            if self._part is None:
                rows, properties = self._rows.values(), self._properties
                arrays = build_in_memory(
                    "unsealed", to_rows(rows, self._dtypes), self._indexer, properties
                )
                segment = Segment(arrays, len(rows), None, self._cache)
                segment.lost_rows = [at for at, row in enumerate(rows) if row.is_damaged]
                self._part = Part(segment, None)
            return self._part


def _filtered(parts: tuple[Part, ...], where: object) -> tuple[tuple[Part, ...], list[Warning]]:
    if isinstance(where, Mapping) and not where:
        return parts, []
    warnings: list[Warning] = []
    matches = parse_filter(where, parts, warnings.append)
    filtered = []
    for part in parts:
        mask = matches(part.segment) if part.live is None else matches(part.segment) & part.live
        unchanged = np.count_nonzero(mask) == live_count(part)
        filtered.append(part if unchanged else Part(part.segment, frozen_copy(mask)))
    return tuple(filtered), warnings


def _without(part: Part, ids: Array) -> Part:
    """The same mask while nothing changes, since searches memoize their work by it."""
    rows = part.segment.id_table.find(ids)
    if not (rows >= 0).any():
        return part
    live = part.live_mask().copy()
    live[rows[rows >= 0]] = False
    memo = part.segment.memo
    if not np.array_equal(last := memo.get(_without, ()), live):
        last = memo[_without] = frozen_copy(live)
    return Part(part.segment, last)
