"""Merging, reclaiming space and erasing."""

import numpy as np
import pytest

from mtsstore import Limits, Store
from tests.store.support import (
    add,
    add_numbered,
    batch,
    files_in,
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


def test_space_is_reclaimed(tmp_path):
    rows = [[0.5] * 100] * 200
    churned, fresh = (open_store(tmp_path / name, Limits()) for name in ("churned", "fresh"))
    for round in range(20):
        ids = add(churned, rows * (1 + round % 2))
        churned.delete(ids[10 if round == 19 else 0 :])
    add(fresh, rows[:10])
    for store in (churned, fresh):
        store.compact()
    churned_bytes, fresh_bytes = (
        sum(map(len, files_in(s.path).values())) for s in (churned, fresh)
    )
    assert churned_bytes < 1.1 * fresh_bytes
    assert churned.sizes() == (
        churned_bytes - len(files_in(churned.path)[churned.path / "stamp"]),
        0,
    )


@pytest.mark.parametrize("others", [0, 2, 40])
@pytest.mark.parametrize("how", ["delete", "upsert"])
def test_compaction_erases_every_byte(folder, others, how):
    store = open_store(folder)
    value = np.frombuffer(b"secret-v", np.float64)[0]
    add(
        store,
        [[value] * 50] + [[1.0]] * others,
        ids=["secret-id" if how == "delete" else "kept", *map(str, range(others))],
        labels=["secret-label"] + [None] * others,
        metadata=[{"secret-key": "secret-text"}] + [None] * others,
    )
    before = store.snapshot()

    def cache(key):
        for segment, _ in before.parts:
            segment.derived(key, lambda append, s=segment: append("x", s.columns["values"].data))

    def traces():
        marks = (b"secret", "secret".encode("utf-32-le"))
        return [path for path, data in files_in(folder).items() if any(m in data for m in marks)]

    cache("early")
    assert traces()
    if how == "delete":
        store.delete(["secret-id"])
    else:
        add(store, [[2.0]], ids=["kept"], replace=True)
    store.compact()
    cache("from an old snapshot")
    assert traces() == []
    assert store.snapshot().count == others + (how == "upsert")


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
