"""Changes to the labels and metadata of a segment's rows, which the catalog holds beside it."""

import json
import zlib
from bisect import bisect_left
from itertools import compress, count
from typing import NamedTuple

import numpy as np

from mtsstore.arrays import Array, Ragged, offsets_of
from mtsstore.fields.table import CodedFields, FieldTable
from mtsstore.fields.values import Kind

REMOVED = ""  # in place of an entry


class FieldUpdate(NamedTuple):
    entries: list[str]
    choices: Array  # int32 for each row: 0 if it is unchanged, else 1 + its place in `entries`


Updates = dict[str, FieldUpdate]  # by field


def unpack_updates(packed: bytes | None) -> Updates:
    if packed is None:
        return {}
    header, _, body = zlib.decompress(packed).partition(b"\n")
    fields = json.loads(header)
    choices = np.frombuffer(body, "<i4").reshape(len(fields), -1)
    return {field: FieldUpdate(fields[field], choices[at]) for at, field in enumerate(fields)}


def pack_updates(updates: Updates) -> bytes | None:
    header = json.dumps({field: each.entries for field, each in updates.items()}).encode()
    body = b"".join(each.choices.astype("<i4").tobytes() for each in updates.values())
    return zlib.compress(header + b"\n" + body, 1) if updates else None


def set_entries(updates: Updates, field: str, size: int, rows: Array, new: FieldUpdate) -> None:
    """Apply `new`, which has a choice for each of `rows`, to a segment of `size` rows."""
    old = updates.get(field) or FieldUpdate([], np.zeros(size, np.int32))
    known = dict(zip(old.entries, count(1)))
    renumbered = np.array([0, *(known.setdefault(each, len(known) + 1) for each in new.entries)])
    choices = old.choices.copy()
    choices[rows] = np.where(new.choices, renumbered[new.choices], choices[rows])
    used = np.bincount(choices, minlength=1 + len(known))[1:] > 0  # the other entries are dropped
    updates[field] = FieldUpdate(list(compress(known, used.tolist())), offsets_of(used)[choices])


def updated(table: FieldTable, updates: Updates) -> CodedFields:
    """A replaced entry keeps its place in its row. A new label goes first, and a new key last."""
    codes, offsets = table.coded.codes
    size, stored = len(offsets) - 1, len(table)
    rows = np.arange(size).repeat(np.diff(offsets))
    places, end = 1 + np.arange(len(codes)) - offsets[rows], 1 + len(codes)
    added: list[str] = []
    for number, (field, (entries, choices)) in enumerate(updates.items()):
        edges = (field, 0), (field, len(Kind))
        low, high = (bisect_left(range(stored), edge, key=table.sort_key) for edge in edges)
        replaced = (low <= codes) & (codes < high) & (choices[rows] > 0)
        new_places = np.full(size, 0 if field == "label" else end + number)
        new_places[rows[replaced]] = places[replaced]
        given = np.flatnonzero(np.array([False, *map(REMOVED.__ne__, entries)])[choices])
        codes = np.concatenate([codes[~replaced], stored + len(added) + choices[given] - 1])
        places = np.concatenate([places[~replaced], new_places[given]])
        rows = np.concatenate([rows[~replaced], given])
        added += entries
    order = np.argsort(rows * (end + len(updates)) + places, kind="stable")
    ragged = Ragged(codes[order], offsets_of(np.bincount(rows, minlength=size)))
    old_entry = table.coded.entry
    return CodedFields(
        ragged, lambda code: old_entry(code) if code < stored else added[code - stored]
    )
