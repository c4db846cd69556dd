"""Merging and sweeping."""

import pytest

from mtsstore import Limits, Store
from tests.storage.support import (
    add,
    add_numbered,
    batch,
    index_lengths,
    items_of,
    leftovers,
    numbered,
    numbered_ids,
    open_store,
)


def test_single_adds_leave_few_segments_at_little_rewriting():
    written = []

    def counting(columns, properties):
        written.append(len(columns["values"].offsets) - 1)
        return {}

    store = Store(None, counting, limits=Limits(unsealed_rows=16))
    for id in range(1000):
        add(store, numbered([id]))
    assert sum(written) < 8 * 1000
    assert len(store.snapshot().parts) <= 5
    assert numbered_ids(store.snapshot()) == list(range(1000))


def test_a_heavily_deleted_segment_is_rewritten(store):
    add_numbered(store, range(16))
    store.delete(range(2))
    assert store.snapshot().parts[0].segment.rows == 16
    store.delete(range(9))
    assert store.snapshot().parts[0].segment.rows == 7


def test_writes_made_during_a_merge_are_kept(folder):
    other, interruptions = open_store(folder), []

    def interrupted(columns, properties):
        while interruptions:
            interruptions.pop()()
        return index_lengths(columns, properties)

    store = Store(folder, interrupted, limits=Limits(unsealed_rows=4))
    for ids in (range(30), range(30, 35), range(35, 38)):
        add_numbered(store, ids)
    store.delete([0])
    interruptions += [
        lambda: other.delete([1, *range(30, 36)]),
        lambda: add(other, [[-1.0], [-2.0], [-3.0]], ids=[2, 36, 99], replace=True),
    ]
    store.compact()
    expected = {id: numbered([id])[0] for id in [*range(3, 30), 37]}
    found = {id: item[0] for id, item in items_of(store.snapshot()).items()}
    assert found == expected | {2: [-1.0], 36: [-2.0], 99: [-3.0]}


def test_a_load_first_clears_what_a_killed_one_left(folder):
    store = open_store(folder)
    orphan = folder / "segments" / f"{'0' * 16}-{'0' * 12}.seg"
    orphan.parent.mkdir()
    orphan.touch()
    with store.bulk_write():
        assert not orphan.exists()


def test_a_sweep_spares_a_load_in_progress(store):
    def batches():
        yield batch(numbered(range(40)), ids=range(40))
        add_numbered(store, range(100, 105))
        store.compact()
        yield batch(numbered([40]), ids=[40])

    store.add(batches(), properties=dict)
    assert numbered_ids(store.snapshot()) == [*range(41), *range(100, 105)]


@pytest.mark.parametrize("error", [KeyboardInterrupt, OSError])
def test_an_interrupted_load_leaves_nothing(folder, error):
    def batches():
        yield batch(numbered(range(40)))
        raise error("from the caller")

    store = open_store(folder)
    with pytest.raises(error, match=r"^from the caller$"):
        store.add(batches(), properties=dict)
    assert leftovers(store) == []
    assert add(store, [[0.0]]) == [0]


def test_a_small_write_merges_little_and_a_large_one_catches_up():
    written = []

    def counting(columns, properties):
        written.append(len(columns["values"].offsets) - 1)
        return {}

    store = Store(None, counting, limits=Limits(unsealed_rows=4, small_merge_rows=32))
    for id in range(400):
        add(store, numbered([id]))
    assert 16 < max(written) <= 32
    add(store, numbered(range(400, 600)))
    assert len(store.snapshot().parts) == 1
    store.delete(range(199))
    written.clear()
    for id in range(199, 210):  # over a third are now deleted
        store.delete(id)
    assert max(written, default=0) <= 32
    assert numbered_ids(store.snapshot()) == list(range(210, 600))


def test_small_writes_alone_never_leave_too_many_files():
    store = Store(None, lambda *_: {}, limits=Limits(unsealed_rows=1, small_merge_rows=1))
    for id in range(500):
        add(store, numbered([id]))
    assert len(store.snapshot().parts) <= 200
