"""Reads items for `db.get`, `db.items` and `db.listing`, and defines how times are stored."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from mtsindex.database.columns import data_of
from mtsindex.runtime.arrays import Array, offsets_of
from mtsstore import Part, Ragged, Segment

_ROWS_AT_ONCE = 2048


@dataclass(frozen=True, eq=False)
class Item:
    """One stored series, as (time, channel). The arrays are the caller's own copies.

    >>> db.get(7).label
    'run'
    """

    id: int | str
    values: Array
    label: Any
    metadata: dict[str, Any]
    times: Array | None


class ItemInfo(NamedTuple):
    """An item without its values and times.

    >>> next(db.listing())
    ItemInfo(id=0, label='walk', steps=32, metadata={})
    """

    id: int | str
    label: Any
    steps: int
    metadata: dict[str, Any]


def time_columns(times: list[Array | None] | None) -> dict[str, Ragged]:
    """Every kind of time has 8 bytes, so one column holds the bits and another their NumPy type."""
    if times is None:
        return {}
    bits = [np.empty(0, np.int64) if each is None else each.view(np.int64) for each in times]
    types = [b"" if each is None else each.dtype.str.encode() for each in times]
    time_type = Ragged(np.frombuffer(b"".join(types), np.uint8), offsets_of([*map(len, types)]))
    time_bits = Ragged(np.concatenate(bits), offsets_of([*map(len, bits)]))
    return {"times": time_bits, "time_type": time_type}


def _cell(segment: Segment, name: str, row: int) -> Array:
    data, offsets = segment.columns[name]
    return data[offsets[row] : offsets[row + 1]]


def item_at(segment: Segment, row: int, steps: slice = slice(None)) -> Item:
    segment.file.check_size()  # an iterator may outlive the check that its snapshot had
    times = None
    if "times" in segment.columns and len(kind := _cell(segment, "time_type", row)):
        times = _cell(segment, "times", row)[steps].view(kind.tobytes().decode()).copy()
    values = data_of(segment).series.series(row)[steps].copy()
    return Item(segment.id_table.id_at(row), values, *segment.field_table.of_row(row), times)


def items_by_id(parts: tuple[Part, ...]) -> Iterator[Item]:
    """In order of id, so that the order does not depend on the database's history."""
    for _, segment, row in heapq.merge(*map(_rows_by_id, parts)):
        yield item_at(segment, row)


def listing_by_id(parts: tuple[Part, ...]) -> Iterator[ItemInfo]:
    lengths = cache(lambda segment: data_of(segment).lengths())
    for id, segment, row in heapq.merge(*map(_rows_by_id, parts)):
        segment.file.check_size()
        label, metadata = segment.field_table.of_row(row)
        yield ItemInfo(id, label, lengths(segment).item(row), metadata)


def _rows_by_id(part: Part) -> Iterator[tuple[int | str, Segment, int]]:
    """A few at a time, so that the first item costs the same in a database of any size."""
    segment, live = part
    for first in range(0, segment.rows, _ROWS_AT_ONCE):
        segment.file.check_size()
        places = np.arange(first, min(first + _ROWS_AT_ONCE, segment.rows))
        rows = segment.id_table.sorted_rows(places)
        rows = rows if live is None else rows[live[rows]]
        yield from zip(segment.ids_at(rows).tolist(), repeat(segment), rows.tolist())
