"""Missing and truncated files give errors that name them. test_checksums.py alters bytes."""

import os
import pickle

import pytest

import mtsindex as mts
from mtsstore import Files, Limits
from mtsstore.errors import Option
from mtsstore.files import arrayfile
from tests.storage.faults import bytes_of, overwrite
from tests.storage.public import (
    DTW,
    PROCESSES,
    QUERY,
    add_numbered,
    forks,
    load_kernels,
    numbered_ids,
    open_db,
    run_in_child,
    running,
    searched_ids,
)
from tests.storage.support import removes_open_files
from tests.support.compare import answer

pytestmark = forks
CACHING = Limits(unsealed_rows=4, small_cache_bytes=0)


@pytest.fixture
def segment(folder):
    """The one segment file of a database of the ids 0 to 5, of which 5 is unsealed."""
    with open_db(folder) as db:
        add_numbered(db, [4, 2, 3, 1, 0], labels=list("abcde"))
        add_numbered(db, [5])
    (path,) = folder.glob("segments/*")
    return path


def assert_every_call_names(db, path):
    calls = [len, numbered_ids, searched_ids, mts.Database.verify, mts.Database.compact]
    for call in [*calls, lambda db: db.get(0), lambda db: add_numbered(db, [9])]:
        with pytest.raises(mts.CorruptionError, match=path.name):
            call(db)


@pytest.mark.parametrize("keep", [None, 0, 10, 1000, -1])
def test_a_missing_or_truncated_segment_is_named(folder, segment, keep):
    data = segment.read_bytes()
    segment.unlink()
    if keep is not None:
        segment.write_bytes(data[:keep])
    assert_every_call_names(mts.open(folder), segment)


@removes_open_files
def test_a_segment_truncated_under_an_open_handle_is_named_until_it_is_restored(folder, segment):
    def use():
        db, data = mts.open(folder), segment.read_bytes()
        searched_ids(db)
        items = db.items()
        next(items)
        os.truncate(segment, 0)
        with pytest.raises(mts.CorruptionError, match=segment.name):
            next(items)
        assert_every_call_names(db, segment)
        segment.write_bytes(data)
        assert searched_ids(db) == list(range(6))

    load_kernels()
    run_in_child(use)


def test_the_intact_segments_can_be_salvaged(folder, segment):
    with open_db(folder) as db:
        add_numbered(db, range(10, 26))
        db.delete(10)
    os.truncate(segment, 300)
    with mts.open(folder, readonly=True) as db:
        with pytest.raises(mts.CorruptionError, match="salvage=True"):
            db.backup(folder.with_name("copy"))
        assert db.backup(folder.with_name("copy"), salvage=True) == ([], 5, False)
    with mts.open(folder.with_name("copy")) as copy:
        copy.verify()
        assert searched_ids(copy) == [5, *range(11, 26)]


def test_damage_names_salvage_as_an_option_even_after_pickling(folder, segment):
    segment.unlink()
    store = open_db(folder)._store
    with pytest.raises(mts.CorruptionError) as raised:
        store.snapshot()
    (problem,) = store.verify(lambda segment: [])
    for message in (pickle.loads(pickle.dumps(raised.value)).message, problem.message):
        assert Option("salvage", True, "backup(path, salvage=True)") in message.parts


def test_verify_finds_any_flipped_byte(folder, segment):
    db = mts.open(folder)
    db.delete(5)
    for place, byte in enumerate(segment.read_bytes()):
        overwrite(segment, place, bytes([byte ^ 1 << place % 8]))
        assert arrayfile.ArrayFile(Files(), segment).find_damage()
        if place % 50 == 0:
            with pytest.raises(mts.CorruptionError, match=segment.name):
                db.verify()
        overwrite(segment, place, bytes([byte]))
    db.verify()


@removes_open_files
@pytest.mark.parametrize("harm", ["truncate", "overwrite"])
def test_a_cache_damaged_under_an_open_handle_is_rebuilt(folder, harm):
    def use():
        db = open_db(folder, CACHING)
        add_numbered(db, range(40))
        expected = answer(db.search(QUERY, measure=DTW.measure))
        (cache,) = folder.glob("cache/*")
        if harm == "truncate":
            os.truncate(cache, 0)
        else:
            codes = bytes_of(cache, "codes")
            overwrite(cache, codes[0], b"\x44" * len(codes))
            with pytest.raises(mts.CorruptionError, match="only a cache: delete it"):
                mts.open(folder, readonly=True).verify()
            db.verify()
        assert answer(db.search(QUERY, measure=DTW.measure)) == expected

    load_kernels()
    run_in_child(use)


def back_up_until_killed(folder, target, stalled):
    class Stalling(Files):
        def rename(self, source, target):
            stalled.value = 1
            PROCESSES.Event().wait()

    open_db(folder, files=Stalling()).backup(target)


def test_a_backup_clears_killed_ones_and_spares_running_ones(folder, segment):
    backups, stalled, db = folder.with_name("backups"), PROCESSES.RawValue("b"), mts.open(folder)
    with running(back_up_until_killed, folder, backups / "monday", stalled) as process:
        while not stalled.value and process.is_alive():
            process.join(0.005)
        db.backup(backups / "tuesday")
        assert len(list(backups.glob("*.part"))) == 1
    db.backup(backups / "wednesday")
    assert sorted(path.name for path in backups.iterdir()) == ["tuesday", "wednesday"]
