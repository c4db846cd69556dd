"""Items that have been appended to, presented as segments. catalog/snapshot.py makes them.

What is appended is stored as *tail rows* with the item's id: first unsealed, then in *tail
segments*, which hold one row for each item. Each of the item's columns is that of its own row
followed by those of its tail rows, oldest first.
"""

from collections.abc import Container, Mapping, Sequence

import numpy as np

from mtsstore.arrays import Array, take_rows
from mtsstore.errors import CorruptionError
from mtsstore.fields.ids import Id, StoredIds
from mtsstore.fields.table import FieldTable
from mtsstore.segments.segment import NOTHING, Segment, SegmentInfo, damaged_items
from mtsstore.segments.unsealed import UnsealedRow, to_rows

# A search pays for each group, and after an append derives that item's whole group again.
_GROUP_ITEMS, _GROUP_ELEMENTS = 256, 1 << 20


class ExtendedItem(Segment):
    """A segment of one row, with no file or whole column: use `read`.

    `stored` has the segment and row of the item's own row, and then those of its sealed tail rows.
    """

    def __init__(
        self,
        id: Id,
        stored: Sequence[tuple[Segment, int]],
        unsealed: Sequence[UnsealedRow],
        dtypes: Mapping[str, str],
    ) -> None:
        self.stored, self._unsealed, self.dtypes = stored, unsealed, dtypes
        self._joined: dict[str, Array] = {}
        self._sizes: dict[str, list[int]] = {}
        self.id, self.name, self.rows, self.memo, self._fields = id, f"item {id!r}", 1, {}, None
        self.id_table = StoredIds(np.array([id]), None)
        self.index, self.cache = stored[0][0].index, stored[0][0].cache

    @property
    def field_table(self) -> FieldTable:
        if self._fields is None:
            segment, row = self.stored[0]
            codes = take_rows(segment.field_table.coded.codes, row, row + 1)
            self._fields = FieldTable(codes, segment.field_table.entries, segment.file.damage)
        return self._fields

    def entries(self) -> list[str]:
        segment, row = self.stored[0]
        return segment.field_table.entries_of(row)

    def elements(self) -> int:
        """How many there are in all its columns."""
        if "elements" not in self.memo:
            self.memo["elements"] = sum(self.size(column, 0) for column in self.dtypes)
        return int(self.memo["elements"])

    def size(self, column: str, row: int) -> int:
        return sum(self._stored_sizes(column)) + len(self._unsealed_part(column))

    def read(self, column: str, row: int, start: int = 0, stop: int | None = None) -> Array:
        stop, parts = self.size(column, row) if stop is None else stop, []
        for (segment, at), size in zip(self.stored, self._stored_sizes(column), strict=True):
            if size and start < size and max(start, 0) < stop:
                parts.append(segment.read(column, at, max(start, 0), min(stop, size)))
            start, stop = start - size, stop - size
        if stop > 0:
            if any(each.is_damaged for each in self._unsealed):
                raise damaged_items("The catalog", [self.id])
            parts.append(self._unsealed_part(column)[max(start, 0) : stop])
        return np.concatenate(parts) if len(parts) > 1 else parts[0] if parts else NOTHING

    def check_size(self) -> None:
        for segment, _ in self.stored:
            segment.check_size()

    def _stored_sizes(self, column: str) -> list[int]:
        if column not in self._sizes:
            self._sizes[column] = [segment.size(column, at) for segment, at in self.stored]
        return self._sizes[column]

    def _unsealed_part(self, column: str) -> Array:
        if column not in self._joined:
            data = b"".join([each.columns.get(column, b"") for each in self._unsealed])
            self._joined[column] = np.frombuffer(data, self.dtypes.get(column, np.uint8))
        return self._joined[column]


class ExtendedGroup(Segment):
    """Extended items, in order of id, as the rows of one segment. Likewise, use `read`."""

    def __init__(self, items: Sequence[ExtendedItem]) -> None:
        self._items, self.index, self.cache = items, items[0].index, items[0].cache
        self._segments = {segment for item in items for segment, _ in item.stored}
        self.name, self.rows, self.memo = f"items from {items[0].id!r}", len(items), {}
        self.id_table, self._fields = StoredIds(np.array([x.id for x in items]), None), None

    @property
    def field_table(self) -> FieldTable:
        if self._fields is None:
            rows = [UnsealedRow(item.id, item.entries(), {}) for item in self._items]
            self._fields = FieldTable.of(to_rows(rows, {}).fields, CorruptionError)
        return self._fields

    def size(self, column: str, row: int) -> int:
        return self._items[row].size(column, 0)

    def read(self, column: str, row: int, start: int = 0, stop: int | None = None) -> Array:
        return self._items[row].read(column, 0, start, stop)

    def damage_to(self, rows: Array) -> CorruptionError:
        return damaged_items("The database", self.ids_at(rows).tolist())

    def check_size(self) -> None:
        for segment in self._segments:
            segment.check_size()


class ExtendedCache:
    """Lets snapshots with the same `segments` share what is derived from unchanged items."""

    def __init__(self, segments: dict[str, SegmentInfo]) -> None:
        self.segments = segments
        self.items: dict[Id, tuple[list[int], ExtendedItem]] = {}  # with their unsealed serials
        self._groups: dict[tuple[ExtendedItem, ...], ExtendedGroup] = {}

    def grouped(self, items: Sequence[ExtendedItem]) -> list[ExtendedGroup]:
        runs: list[list[ExtendedItem]] = []
        room = 0
        for item in items:
            if item.elements() > room or len(runs[-1]) == _GROUP_ITEMS:
                runs.append([])
                room = _GROUP_ELEMENTS
            runs[-1].append(item)
            room -= item.elements()
        known = self._groups
        groups = self._groups = {x: known.get(x) or ExtendedGroup(x) for x in map(tuple, runs)}
        return list(groups.values())

    def drop_deleted(self, serials: Container[int]) -> None:
        """Forget the items that have lost an unsealed row. `serials` are those that remain."""
        for id, (own, _) in list(self.items.items()):
            if not all(serial in serials for serial in own):
                self.items.pop(id, None)
