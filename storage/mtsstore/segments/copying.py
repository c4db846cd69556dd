"""Reads rows for a merge or a backup. Unchecked damage would get fresh checksums in the copy."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from mtsstore.arrays import Array, Ragged, offsets_of, take_rows
from mtsstore.errors import CorruptionError
from mtsstore.fields.table import CodedFields
from mtsstore.segments.extended import ExtendedItem
from mtsstore.segments.rows import Rows
from mtsstore.segments.segment import Part, Segment

# Gives the columns of one row anew. The caller's own can derive a damaged column from the others,
# and knows what the tail rows of an extended item mean.
Rewriter = Callable[[Segment, int], Mapping[str, Array]]


def stored_columns(segment: Segment, row: int) -> dict[str, Array]:
    names = segment.dtypes if isinstance(segment, ExtendedItem) else segment.unchecked
    return {name: segment.read(name, row) for name in names}


def rewritten(segment: Segment, row: int, rewriter: Rewriter) -> Rows:
    codes, entry = segment.field_table.coded
    cells = rewriter(segment, row).items()
    columns = {name: Ragged(cell, offsets_of([len(cell)])) for name, cell in cells if len(cell)}
    fields = CodedFields(take_rows(codes, row, row + 1), entry)
    return Rows(segment.ids_at(np.array([row])), fields, columns)


def _damaged_live_rows(part: Part) -> list[int]:
    rows = part.segment.damaged_rows(*part.segment.unchecked)
    return list(rows[part.live_mask()[rows]].tolist())


def lost_rows(part: Part, rewriter: Rewriter) -> Array:
    """The live rows that are damaged beyond what `rewriter` can derive again."""
    lost = []
    for row in _damaged_live_rows(part):
        try:
            rewriter(part.segment, row)
        except CorruptionError:
            lost.append(row)
    return np.array(lost, np.int64)


def live_rows(part: Part, rewriter: Rewriter) -> Iterator[Rows]:
    segment, live = part.segment, part.live_mask()
    segment.file.forget_checks()  # the system may have read the file from the disk again since
    if len(lost := lost_rows(part, rewriter)):
        raise segment.damage_to(lost)
    rows, start = Rows(segment.id_table.array, segment.field_table.coded, segment.unchecked), 0
    for row in _damaged_live_rows(part):
        yield from rows.take(start, row).chunks(live[start:row])
        yield rewritten(segment, row, rewriter)
        start = row + 1
    yield from rows.take(start, segment.rows).chunks(live[start:])
