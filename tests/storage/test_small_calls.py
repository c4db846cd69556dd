"""The short cuts of single writes, single reads and repeated values change no answer."""

from datetime import datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pytest

import mtsindex as mts
from mtsindex.database import items
from mtsstore import Store
from tests.storage.support import add, ids_in, index_lengths, items_of

pytestmark = pytest.mark.filterwarnings("ignore::mtsstore.errors.FilterWarning")


def test_unsealed_rows_are_indexed_only_when_read():
    indexed = []

    def indexer(columns, properties):
        indexed.append(len(columns["values"].offsets) - 1)
        return index_lengths(columns, properties)

    store, snapshots = Store(None, indexer), []
    for id in range(5):
        snapshots.append(store.snapshot())
        assert (snapshots[-1].count, snapshots[-1].locate(id)) == (id, None)
        add(store, [[id]])
    store.delete(0)
    store.close()
    assert indexed == []
    assert items_of(snapshots[2]) == {0: ([0], None, {}), 1: ([1], None, {})}
    assert indexed == [2]


@pytest.mark.parametrize("ids", [None, [5, -(2**63), 2**63 - 1, 0, 7], ["b", "", "ab", "é", "5"]])
def test_one_id_is_found_only_as_itself(store, ids):
    stored = add(store, [[0.0]] * 5, ids=ids)
    snapshot = store.snapshot()
    for id in [*stored, "a", "ab\0", "abc", "z", "5", 5, 6, -1, 2**63, -(2**70), 0.0, True]:
        found = snapshot.locate(id)
        known = type(id) in (int, str) and id in stored
        assert (found and found[0].id_table.array[found[1]]) == (id if known else None)


def test_equal_values_that_differ_stay_apart(store):
    noon = datetime(2024, 1, 1, 12, tzinfo=timezone(timedelta(hours=1)))
    values = [1, 1.0, True, "1", 0, 0.0, -0.0, False, None, np.nan, 2**70, float(2**70)]
    moments = [noon, noon.astimezone(timezone(timedelta(hours=2)))]
    labels, metadata = values * 2 + [None] * 2, [{"x": each} for each in values * 2 + moments]
    add(store, [[0.0]] * len(labels), labels=labels, metadata=metadata)
    found = [item for _, item in sorted(items_of(store.snapshot()).items())]
    assert repr([each for _, _, each in found]) == repr(metadata)
    assert repr([each for _, each, _ in found]) == repr([v if v == v else None for v in labels])


def test_a_bad_value_is_blamed_on_the_first_item_that_has_it(store):
    with pytest.raises(mts.InputError, match="'x' of item 2 has type list"):
        add(store, [[0.0]] * 4, metadata=[{"x": 1, "y": 1}, None, {"x": []}, {"x": []}])


def test_long_lists_of_values(store):
    rng = np.random.default_rng(0)
    values = [(int, float)[at % 2](value) for at, value in enumerate(rng.integers(-99, 99, 300))]
    add(store, [[0.0]] * 300, metadata=[{"a": "s", "x": value, "z": 1} for value in values])
    for count in (0, 3, 50, 400):
        wanted = [*rng.integers(-120, 120, count).tolist(), "s", True]
        numbers = set(wanted[:count])
        found = ids_in(store.snapshot().select({"x": {"$in": wanted}}))
        assert found == [id for id, value in enumerate(values) if value in numbers]


@pytest.mark.parametrize("kind", [int, str])
def test_items_of_many_segments_come_in_order_of_id(tiny_db, kind, monkeypatch):
    monkeypatch.setattr(items, "_ROWS_AT_ONCE", 3)
    numbers = np.random.default_rng(0).permutation(50).tolist()
    tiny_db.add([[number, 0] for number in numbers], ids=list(map(kind, numbers)))
    tiny_db.delete(list(map(kind, numbers[:9])))
    found = [(item.id, item.values[0, 0]) for item in tiny_db.items()]
    assert found == sorted((kind(number), number) for number in numbers[9:])


def test_a_frame_of_metadata_cannot_repeat_a_column(tiny_db):
    with pytest.raises(mts.InputError, match=r"metadata has the columns \['a'\] more than once"):
        tiny_db.add([[0, 1]], metadata=pd.DataFrame([[1, 2]], columns=["a", "a"]))
