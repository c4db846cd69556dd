"""An item that has been appended to, as a segment of one row. catalog/snapshot.py makes them.

What is appended is stored as *tail rows* with the item's id: first unsealed, then in *tail
segments*, which hold one row for each item. Each of the item's columns is that of its own row
followed by those of its tail rows, oldest first.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from mtsstore.arrays import Array, take_rows
from mtsstore.fields.ids import StoredIds
from mtsstore.fields.table import FieldTable
from mtsstore.segments.segment import NOTHING, Segment, damaged_items
from mtsstore.segments.unsealed import UnsealedRow


class ExtendedItem(Segment):
    """It has a segment's ids and fields, but no file or whole column: use `read`."""

    def __init__(
        self,
        stored: Sequence[tuple[Segment, int]],
        unsealed: Sequence[UnsealedRow],
        dtypes: Mapping[str, str],
    ) -> None:
        self._stored, self._unsealed, self._dtypes = stored, unsealed, dtypes
        self._joined: dict[str, Array] = {}
        self.id = unsealed[0].id if unsealed else stored[0][0].id_table.id_at(stored[0][1])
        self.name, self.rows, self.memo, self._fields = f"item {self.id!r}", 1, {}, None
        self.id_table = StoredIds(np.array([self.id]), None)
        self.index = stored[0][0].index if stored else {}  # that of the segment with its own row

    @property
    def field_table(self) -> FieldTable:
        if self._fields is None:
            segment, row = self._stored[0]
            codes = take_rows(segment.field_table.coded.codes, row, row + 1)
            self._fields = FieldTable(codes, segment.field_table.entries, segment.file.damage)
        return self._fields

    def column_names(self) -> list[str]:
        return [name for name in self._dtypes if self.size(name, 0)]

    def size(self, column: str, row: int) -> int:
        sealed = sum(segment.size(column, at) for segment, at in self._stored)
        return sealed + len(self._unsealed_part(column))

    def read(self, column: str, row: int, start: int = 0, stop: int | None = None) -> Array:
        stop, parts = self.size(column, row) if stop is None else stop, []
        for segment, at in self._stored:
            size = segment.size(column, at)
            if max(start, 0) < min(stop, size):
                parts.append(segment.read(column, at, max(start, 0), min(stop, size)))
            start, stop = start - size, stop - size
        if stop > 0:
            if any(each.is_damaged for each in self._unsealed):
                raise damaged_items("The catalog", [self.id])
            parts.append(self._unsealed_part(column)[max(start, 0) : stop])
        return np.concatenate(parts) if len(parts) > 1 else parts[0] if parts else NOTHING

    def check_size(self) -> None:
        for segment, _ in self._stored:
            segment.check_size()

    def _unsealed_part(self, column: str) -> Array:
        if column not in self._joined:
            data = b"".join([each.columns.get(column, b"") for each in self._unsealed])
            self._joined[column] = np.frombuffer(data, self._dtypes.get(column, np.uint8))
        return self._joined[column]
