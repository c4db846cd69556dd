"""A trivial indexer, and ways to write and read a store as plain Python values."""

import sys
from pathlib import Path

import numpy as np
import pytest

from mtsstore import Batch, Limits, Ragged, Store
from mtsstore.errors import BusyError

TINY = Limits(segment_rows=16, unsealed_rows=4, small_cache_bytes=256)
ON_WINDOWS = sys.platform == "win32"
removes_open_files = pytest.mark.skipif(ON_WINDOWS, reason="removes or truncates an open file")


def index_lengths(columns, properties):
    return {"lengths": np.diff(columns["values"].offsets)}


def check_lengths(segment):
    if not np.array_equal(segment.index["lengths"], np.diff(segment.column("values").offsets)):
        yield "the lengths are wrong"


def open_store(path, limits=TINY, **options):
    return Store(path, index_lengths, limits=limits, **options)


def ragged(rows, dtype=np.float64):
    data = np.array([value for row in rows for value in row], dtype)
    return Ragged(data, np.cumsum([0, *map(len, rows)], dtype=np.int64))


def batch(rows, **options):
    return Batch(len(rows), {"values": ragged(rows)}, **options)


def add(store, rows, replace=False, **options):
    return store.add([batch(rows, **options)], replace=replace, properties=dict).tolist()


def numbered(ids):
    """Rows whose values follow from their ids."""
    return [[id + 0.5] * (id % 3 + 1) for id in ids]


def add_numbered(store, ids, **options):
    return add(store, numbered(ids), ids=list(ids), **options)


def live_rows(part):
    return np.arange(part.segment.rows) if part.live is None else np.flatnonzero(part.live)


def ids_in(parts):
    return sorted(id for part in parts for id in part.segment.ids_at(live_rows(part)).tolist())


def cell(segment, column, row):
    return segment.read(column, row).tolist()


def items_of(snapshot):
    """{id: (values, label, metadata)}"""
    items = {}
    for part in snapshot.parts:
        segment, rows = part.segment, live_rows(part)
        described = (
            segment.ids_at(rows).tolist(),
            segment.labels_at(rows),
            segment.metadata_at(rows),
        )
        for row, id, label, metadata in zip(rows, *described, strict=True):
            assert id not in items
            items[id] = (cell(segment, "values", row), label, metadata)
    assert len(items) == snapshot.count
    return items


def numbered_ids(snapshot):
    """The ids of a store of numbered rows, whose values are checked on the way."""
    items = items_of(snapshot)
    assert [values for values, _, _ in items.values()] == numbered(items)
    return sorted(items)


def files_in(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def leftovers(store):
    """Files in the segment folder that the store does not use."""
    used = store._catalog.read().segments
    return [path.name for path in store.path.glob("segments/*") if path.stem not in used]


def compact_amid_readers(db):
    """On Windows, it does its work and then raises if a reader still maps a replaced file."""
    try:
        db.compact()
    except BusyError as error:
        if not (ON_WINDOWS and "is compacted" in str(error)):
            raise
