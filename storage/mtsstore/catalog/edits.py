"""What the writes that change existing items do to the catalog's contents, for store.py."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mtsstore.arrays import Array, offsets_of
from mtsstore.catalog.changes import (
    UpdateProperties,
    merged_dtypes,
    next_properties,
    prepare_add,
    with_rows,
)
from mtsstore.catalog.contents import Contents
from mtsstore.catalog.opened import OpenContents, RowSet
from mtsstore.fields.entries import check_updated
from mtsstore.fields.updates import (
    REMOVED,
    FieldUpdate,
    Updates,
    pack_updates,
    set_entries,
    unpack_updates,
)
from mtsstore.limits import MAX_FIELD_TEXT, MAX_FIELDS
from mtsstore.segments.segment import Segment, damaged_items
from mtsstore.segments.unsealed import UnsealedRow


class Extension(NamedTuple):
    """Tail rows for an item, as the cells of their columns.

    With `replaces`, the first is the item's own row instead, and only its label and metadata remain
    of what it had. With no row at all, that deletes it.
    """

    rows: Sequence[Mapping[str, Array]]
    replaces: bool = False


def extended(
    opened: OpenContents,
    ids: Array,
    found: tuple[Segment, int] | None,
    extension: Extension,
    properties: UpdateProperties,
) -> Contents:
    """`ids` holds the item's id, and `found` says where the item is, if it exists."""
    if not extension.rows and not extension.replaces:
        return opened.contents
    rows = [
        UnsealedRow(ids.item(), [], {name: x.tobytes() for name, x in cells.items()}, is_tail=True)
        for cells in extension.rows
    ]
    if extension.replaces:
        contents, _ = prepare_add(opened, ids, 1, True, properties)
        entries = found[0].field_table.entries_of(found[1]) if found else []
        rows[:1] = [replace(row, entries=entries, is_tail=False) for row in rows[:1]]
    else:
        contents = opened.contents._replace(properties=next_properties(opened.contents, properties))
    used = ({name: x.dtype.str for name, x in cells.items()} for cells in extension.rows)
    return with_rows(contents._replace(dtypes=merged_dtypes(contents, used)), rows)


def updated(opened: OpenContents, items: RowSet, entries: Mapping[str, str]) -> Contents:
    """`entries` has each changed field's new entry."""
    segments, unsealed, rows = dict(opened.contents.segments), dict(opened.contents.unsealed), []
    for name, chosen in items.rows.items():
        info, segment = segments[name], opened.parts[name].segment
        updates, all_chosen = unpack_updates(info.updates), np.ones(len(chosen), np.int32)
        for field, entry in entries.items():
            set_entries(updates, field, info.rows, chosen, FieldUpdate([entry], all_chosen))
        for at in _near_limits(segment, chosen, updates):  # each of these may raise
            _changed(segment.id_table.id_at(at), segment.field_table.entries_of(at), entries)
        segments[name] = info._replace(updates=pack_updates(updates))
    for row in map(unsealed.pop, items.serials):  # readers notice a row only by its new serial
        if row.is_damaged:
            raise damaged_items("The catalog", [row.id])
        rows.append(replace(row, entries=_changed(row.id, row.entries, entries)))
    return with_rows(opened.contents._replace(segments=segments, unsealed=unsealed), rows)


def _changed(id: object, old: Sequence[str], entries: Mapping[str, str]) -> list[str]:
    by_field = (
        {"label": REMOVED} | {entry.partition("\0")[0]: entry for entry in old} | dict(entries)
    )
    new = [entry for entry in by_field.values() if entry != REMOVED]
    check_updated(id, len(new) - (by_field["label"] != REMOVED), sum(map(len, new)))
    return new


def _near_limits(segment: Segment, rows: Array, updates: Updates) -> list[int]:
    """Those of `rows` that `updates` could take past a limit. It spares building a field table."""
    table = segment.stored_fields
    codes, offsets = table.coded.codes
    text = np.diff(offsets_of(np.diff(table.entries.offsets)[codes])[offsets])[rows]
    for entries, choices in updates.values():
        text += np.array([0, *map(len, entries)])[choices[rows]]
    too_many = np.diff(offsets)[rows] + len(updates) > MAX_FIELDS
    return list(rows[too_many | (text > MAX_FIELD_TEXT)].tolist())
