"""What goes in comes out, and what cannot is refused with nothing stored."""

import pickle
import tracemalloc
from datetime import UTC, date, datetime

import numpy as np
import pytest

from mtsstore import Batch, Limits, Ragged, Store
from mtsstore.errors import ClosedError, InputError
from tests.storage.support import (
    add,
    add_numbered,
    batch,
    cell,
    items_of,
    numbered,
    numbered_ids,
    open_store,
    ragged,
)


@pytest.mark.parametrize("count", [1, 3, 4, 5, 15, 16, 17, 32, 33])
def test_block_edges(folder, count):
    assert add(open_store(folder), numbered(range(count))) == list(range(count))
    snapshot = open_store(folder).snapshot()
    assert numbered_ids(snapshot) == list(range(count))
    for id in range(count):
        segment, row = snapshot.locate(np.int32(id))
        assert segment.id_table.array[row] == id
    assert [snapshot.locate(id) for id in (-1, count, 2**70, "0", False, None)] == [None] * 6


@pytest.mark.parametrize("count", [2, 9])
def test_arrays_are_plain_aligned_and_read_only(store, count):
    add(store, numbered(range(count)))
    add(store, numbered(range(count)))
    store.delete([0])
    for segment, live in store.snapshot().select({"id": {"$ne": 1}}):
        small = segment.derived("small", lambda append: append("x", np.ones((2, 3)).T))
        large = segment.derived("large", lambda append: append("x", np.ones((99, 3)).T))
        arrays = [*segment.column("values"), *segment.index.values(), small["x"], large["x"]]
        for array in [*arrays, segment.id_table.array, *([] if live is None else [live])]:
            assert type(array) is np.ndarray
            assert array.flags.c_contiguous
            assert not array.flags.writeable
            assert array.ctypes.data % 64 == 0


def test_columns_come_back_bit_for_bit_and_may_be_absent(store):
    odd = np.array([0x7FC00001, 0x80000000, 1], np.uint32).view(np.float32)
    for step in range(12):
        extra = {"odd": Ragged(odd, np.array([0, 3]))} if step % 5 == 1 else {}
        store.add([Batch(1, {"values": ragged([[step]]), **extra})], properties=dict)
    store.compact()
    ((segment, _),) = store.snapshot().parts
    assert segment.column("odd").data.tobytes() == odd.tobytes() * 3
    assert [id for row, id in enumerate(segment.id_table.array) if cell(segment, "odd", row)] == [
        1,
        6,
        11,
    ]
    with pytest.raises(InputError, match="holds float32, not float64"):
        store.add([Batch(1, {"values": ragged([[1]]), "odd": ragged([[1]])})], properties=dict)


@pytest.mark.parametrize("copies", [1, 5])
@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (np.array(["Up", "007", "née"]), ["Up", "007", "née"]),
        (np.array([3, 2**63, 3], np.uint64), [3, 2**63, 3]),
        (np.array([0.0, np.nan, -0.0], np.float32), [0.0, None, -0.0]),
        (np.array([True, False, True]), [True, False, True]),
        (np.array(["NA", None, 1], object), ["NA", None, 1]),
        ([np.str_("=1+1"), np.float32(0.5), np.int8(1)], ["=1+1", 0.5, 1]),
    ],
)
def test_labels_come_back_as_python_values(labels, expected, copies):
    store = open_store(None)
    store.add([batch([[0.0]] * 3, labels=labels)] * copies, properties=dict)
    items = items_of(store.snapshot())
    assert repr([items[id][1] for id in sorted(items)]) == repr(expected * copies)


def test_pandas_and_numpy_metadata_becomes_plain():
    pd = pytest.importorskip("pandas")
    pairs = {
        "naive": (pd.Timestamp("2020-01-02 03:04:05.000006"), datetime(2020, 1, 2, 3, 4, 5, 6)),
        "aware": (pd.Timestamp("2020-01-02", tz="UTC"), datetime(2020, 1, 2, tzinfo=UTC)),
        "ns": (np.datetime64("2020-01-02T03", "ns"), datetime(2020, 1, 2, 3)),
        "day": (np.datetime64("2020-01-02"), date(2020, 1, 2)),
        "flag": (np.True_, True),
        "nan": (np.float64("nan"), float("nan")),
        "na": (pd.NA, None),
        "nat": (pd.NaT, None),
        "numpy nat": (np.datetime64("NaT", "s"), None),
    }
    given, expected = ({key: pair[side] for key, pair in pairs.items()} for side in (0, 1))
    store = open_store(None)
    add(store, [[0.0]], ids=pd.Series(["x"], [7]), labels=pd.Series([pd.NA]), metadata=[given])
    assert repr(items_of(store.snapshot())) == repr({"x": ([0.0], None, expected)})


@pytest.mark.parametrize("before", [1, 20])
@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"ids": [500, 1.5]}, "id of item {second} is 1.5"),
        ({"ids": [500, True]}, "id of item {second} is True"),
        ({"ids": [500, "a"]}, "item {second} is 'a'.*all integers or all strings"),
        ({"ids": ["a", "b"]}, "item {first} is 'a'.*all integers or all strings"),
        ({"ids": np.array([500, 2**63], np.uint64)}, "item {second} cannot be stored"),
        ({"ids": ["a", "b" * 257]}, "item {second} cannot be stored"),
        ({"ids": np.array(["a", "b\0c"])}, "item {second} cannot be stored"),
        ({"ids": [500, 0]}, "Item {second} has the id 0, which is already"),
        ({"ids": [500, 100]}, "Items 0 and {second} both have the id 100"),
        ({"ids": None}, "Item {first} has no id"),
        ({"ids": [500]}, "1 values for 2 items"),
        ({"labels": "ab"}, "flat sequence"),
        ({"labels": ["a", ["b"]]}, "label of item {second} has type list"),
        ({"labels": ["a", datetime.min]}, "label of item {second} has type datetime"),
        ({"labels": ["a", 10**400]}, "label of item {second} is an integer of over"),
        ({"metadata": [None, 3]}, "metadata of item {second} has type int"),
        ({"metadata": [None, {"x": {"y": 1}}]}, "'x' of item {second} has type dict"),
        ({"metadata": [None, {1: 1}]}, "Item {second} has the metadata key 1"),
        ({"metadata": [None, {"label": 1}]}, "Item {second} .* Rename it"),
        ({"metadata": [None, {"x": "y" * 70_000}]}, "item {second} take .* the limit is"),
        ({"metadata": [None, dict.fromkeys(map(str, range(1025)))]}, "1,025 metadata fields"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_named_and_stores_nothing(bad, message, before):
    store = open_store(None)
    add_numbered(store, [0])
    good = batch([[0.0]] * before, ids=np.arange(100, 100 + before))
    with pytest.raises(InputError, match=message.format(first=before, second=before + 1)):
        store.add([good, batch([[0.0]] * 2, **{"ids": [500, 501], **bad})], properties=dict)
    assert add(store, numbered([1])) == [1]
    assert numbered_ids(store.snapshot()) == [0, 1]


def test_offsets_that_do_not_fit_are_refused(store):
    with pytest.raises(InputError, match="offsets"):
        store.add([Batch(2, {"values": Ragged(np.ones(3), np.array([0, 4, 3]))})], properties=dict)


def test_automatic_ids_skip_given_ones_and_are_never_reused(store):
    assert store.add([], properties=dict).tolist() == []
    add(store, [[0.0]], ids=[41])
    assert store.delete(41) == 1
    store.compact()
    assert add(store, [[0.0]]) == [42]
    add(store, [[0.0]], ids=[2**63 - 1])
    with pytest.raises(InputError, match="64-bit limit"):
        add(store, [[0.0]])


def test_writes_that_do_not_say_which_items_are_refused(store):
    add(store, [[0.0]], ids=["a"])
    for write, message in [
        (store.delete, "Say what to delete"),
        (lambda: store.delete(where={}), "empty"),
        (lambda: store.delete({"label": "a"}), "as `where`"),
        (lambda: add(store, [[0.0]]), "string ids"),
        (lambda: add(store, [[0.0]], replace=True), "needs `ids`"),
    ]:
        with pytest.raises(InputError, match=message):
            write()
    assert store.delete([]) == store.delete(["ab", 0, "b" * 999]) == 0
    assert store.delete(["a", "a"]) == 1


def test_a_taken_id_names_replace_as_an_option(store):
    add(store, [[0.0]], ids=[1])
    with pytest.raises(InputError, match="replace the old item with `upsert`") as raised:
        add(store, [[0.0]], ids=[1])
    assert ("replace", True, "`upsert`") in raised.value.message.parts


def index_properties(columns, properties):
    return {"width": np.array(properties["width"])}


@pytest.mark.parametrize("count", [1, 20])
def test_properties_reach_the_indexer_and_are_checked_again_at_the_commit(folder, count):
    def width(wanted):
        def update(current):
            if current.get("width", wanted) != wanted:
                raise InputError("another width")
            return {"width": wanted}

        return update

    def overtaken():
        yield batch([[0.0]] * count)
        store.add([batch([[0.0]] * count)], properties=width(3))

    store = Store(folder, index_properties, limits=Limits(unsealed_rows=4))
    with pytest.raises(InputError, match="another width"):
        store.add(overtaken(), properties=width(2))
    snapshot = store.snapshot()
    assert (snapshot.count, snapshot.properties) == (count, {"width": 3})
    assert snapshot.parts[0].segment.index["width"] == 3


def test_segments_can_be_built_elsewhere_and_retried(folder):
    store = open_store(folder)
    with store.bulk_write() as builder:
        remote = pickle.loads(pickle.dumps(builder))
        remote.build([batch(numbered(range(20)))], {})  # a task whose result was lost
        built = remote.build([batch(numbered(range(20)))], {})
        assert store.snapshot().count == 0
        assert store.publish(built, properties=dict).tolist() == list(range(20))
    assert numbered_ids(store.snapshot()) == list(range(20))
    assert len(list(folder.glob("segments/*"))) == 2


def test_unchanged_objects_are_reused(store):
    add_numbered(store, range(16))
    store.delete([3])
    first = store.snapshot()
    assert store.delete([3]) == 0
    assert store.snapshot() is first
    add_numbered(store, [20])
    assert store.snapshot().parts[0].segment is first.parts[0].segment
    assert store.snapshot().parts[0].live is first.parts[0].live


def test_a_load_and_a_merge_stream(folder):
    data, offsets = np.ones(1 << 18), np.arange(257) << 10
    columns = {"values": Ragged(data, offsets), "other": Ragged(data, offsets)}
    store = open_store(folder, Limits())
    tracemalloc.start()
    try:
        store.add((Batch(256, columns) for _ in range(20)), properties=dict)  # 80 MB
        store.delete(range(0, 5120, 9))
        store.compact()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 40 << 20
    assert [part.segment.rows for part in store.snapshot().parts] == [5120 - 569]


@pytest.mark.parametrize("limit", [{"segment_bytes": 4000}, {"segment_field_bytes": 20_000}])
def test_segments_are_also_cut_by_bytes(limit):
    store = open_store(None, Limits(unsealed_rows=4, **limit))
    batches = (batch([[0.0] * 10] * 10, labels=np.arange(10) + 10 * n) for n in range(20))
    store.add(batches, properties=dict)
    assert [label for _, (_, label, _) in sorted(items_of(store.snapshot()).items())] == [
        *range(200)
    ]
    assert 3 <= len(store.snapshot().parts) <= 5


def test_a_closed_store_says_so(store):
    store.snapshot()
    store.close()
    for use in (store.snapshot, store.compact, store.sizes, lambda: add(store, [[0.0]])):
        with pytest.raises(ClosedError):
            use()
