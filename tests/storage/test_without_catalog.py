"""Segments in processes that have no catalog: refs, pins and drafts."""

import pickle

import pytest

from mtsstore import Limits, SegmentPool, draft_builder, group_drafts, join_drafts, ref_of
from mtsstore.errors import CorruptionError, InputError, StorageError
from tests.storage.support import (
    ON_WINDOWS,
    add_numbered,
    batch,
    compact_amid_readers,
    ids_in,
    leftovers,
    numbered,
    open_store,
    removes_open_files,
)


@pytest.fixture
def three(tmp_path):
    store = open_store(tmp_path / "three")
    add_numbered(store, range(48))
    return store


def refs_of(store):
    return pickle.loads(pickle.dumps([ref_of(part) for part in store.snapshot().parts]))


def test_pinned_files_outlast_a_compaction_until_the_last_reader_ends(three):
    other = open_store(three.path, readonly=True)
    with other.pinned_snapshot() as (snapshot, names):
        with three.pinned_snapshot():
            three.delete(range(0, 48, 4))
        compact_amid_readers(three)
        assert sorted(leftovers(three)) == sorted(f"{name}.seg" for name in names)
        refs = [ref_of(part) for part in snapshot.parts]
        assert ids_in(SegmentPool().parts(refs, 0)) == list(range(48))
    if ON_WINDOWS:  # where the reader still mapped them when it swept
        del snapshot
        three.compact()
    assert leftovers(three) == []


@removes_open_files
def test_pinning_or_opening_a_lost_file_names_it(three):
    refs = refs_of(three)
    refs[0].path.unlink()
    with pytest.raises(CorruptionError, match="missing"), three.pinned_snapshot():
        pass
    with pytest.raises(StorageError, match="cannot see"):
        SegmentPool().parts(refs, 0)


@removes_open_files
def test_a_pool_keeps_the_latest_segments_and_drops_removed_ones(three):
    three.delete([3])
    pool, (a, b, c) = SegmentPool(most_segments=2), refs_of(three)
    first = pool.parts([a, c], 0)
    assert ids_in(first) == ids_in(three.snapshot().parts[::2])
    pool.parts([b, c], 0)
    again = pool.parts([a, c], 0)
    assert again[0].segment is not first[0].segment
    assert again[1] is first[1]
    pool.memo["plan"] = again
    a.path.unlink()
    pool.parts([c], 0)
    assert pool.memo == {}


@pytest.mark.parametrize(("processes", "sizes"), [(1, [12, 12, 12]), (2, [9, 9, 9, 9])])
def test_drafts_are_joined_into_even_segments(tmp_path, processes, sizes):
    store = open_store(tmp_path / "s", Limits(segment_rows=16, unsealed_bytes=1))
    with store.bulk_write() as builder:
        parts = [[batch(numbered([id]))] for id in range(36)]
        drafts = [draft for part in parts for draft in draft_builder(builder).build(part, {})]
        groups = group_drafts(builder, drafts, processes)
        built = [segment for group in groups for segment in join_drafts(builder, group, {})]
        assert [segment.rows for segment in built] == sizes
        assert store.publish(built, properties=dict).tolist() == list(range(36))
    assert leftovers(store) == []


def test_drafts_with_one_id_twice_are_not_joined(three):
    with three.bulk_write() as builder:
        drafts = [draft_builder(builder).build([batch([[1.0]], ids=[70])], {})[0] for _ in range(2)]
        with pytest.raises(InputError, match="Items 0 and 1"):
            group_drafts(builder, drafts, 2)


def test_a_load_that_has_ended_can_neither_build_nor_publish(three):
    with three.bulk_write() as builder:
        built = builder.build([batch([[1.0]])], {})
    with pytest.raises(StorageError, match="no load in progress"):
        builder.build([batch([[1.0]])], {})
    with pytest.raises(StorageError, match="Nothing was stored"):
        three.publish(built, properties=dict)
    assert three.snapshot().count == 48
