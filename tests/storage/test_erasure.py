"""What is deleted and compacted leaves the folder, the caches and the disk."""

import gc
import weakref
from pathlib import Path

import numpy as np
import pytest

import mtsindex as mts
from mtsstore import Limits
from tests.storage.public import DTW, EROS, QUERY, Unsynced, add_numbered, open_db, series_of
from tests.storage.support import ON_WINDOWS, compact_amid_readers, files_in

CACHING = Limits(segment_rows=1000, unsealed_rows=4, small_cache_bytes=0)
MEASURES = mts.Eros(), mts.Eros(normalize=True), mts.DTW(), mts.Euclidean()
MARK = b"secret-v"


def segment_bytes(folder):
    return sorted(path.read_bytes() for path in folder.glob("segments/*"))


@pytest.mark.parametrize("cache_dir", [None, "caches"])
@pytest.mark.parametrize("others", [2, 40])
@pytest.mark.parametrize("how", ["delete", "upsert"])
def test_compaction_erases_every_byte(tmp_path, folder, others, how, cache_dir):
    db = open_db(folder, CACHING, files=Unsynced(), cache_dir=cache_dir and tmp_path / cache_dir)
    secret = QUERY.copy()
    secret[2, 1] = np.frombuffer(b"secret\x10@", np.float64)[0]  # about 4.1
    db.add(
        [secret, *map(series_of, range(others))],
        ids=["secret-id" if how == "delete" else "kept", *map(str, range(others))],
        labels=["secret-label"] + [None] * others,
        metadata=[{"secret-key": "secret-text"}] + [None] * others,
        times=[np.frombuffer(MARK * len(secret), np.int64)] + [None] * others,
    )
    for measure in MEASURES:
        db.warm(measure)
    started = db.nearest(QUERY, measure=mts.DTW(normalize=True))
    derived = set(tmp_path.rglob("*.cache"))
    assert bool(derived) == (others == 40)

    def traces():
        marks = (b"secret", "secret".encode("utf-32-le"))
        return [path for path, data in files_in(tmp_path).items() if any(m in data for m in marks)]

    assert traces()
    db.delete("secret-id") if how == "delete" else db.upsert([series_of(99)], ids=["kept"])
    compact_amid_readers(db)
    assert len(list(started)) == others + 1  # it builds its cache only now, from the old rows
    if ON_WINDOWS:
        db.compact()
    assert traces() == []
    assert list(tmp_path.rglob("*.cache")) == []  # they hold values in other forms
    assert len(db) == others + (how == "upsert")


def test_a_compacted_segment_is_as_if_the_item_had_never_been_there(tmp_path):
    """So nothing derived from it remains either: eigenvectors, vantage points, boxes or codes."""
    with mts.open(tmp_path / "with") as one, mts.open(tmp_path / "without") as other:
        add_numbered(one, range(700))
        add_numbered(other, range(1, 700))
        one.delete(0)
        one.compact()
    assert segment_bytes(tmp_path / "with") == segment_bytes(tmp_path / "without")


def test_another_handles_cache_dir_is_cleared_when_it_is_next_opened(tmp_path, folder):
    writer, options = open_db(folder), {"readonly": True, "cache_dir": tmp_path / "caches"}
    add_numbered(writer, range(9))
    open_db(folder, **options).warm(DTW.measure)
    assert list(tmp_path.rglob("*.cache"))
    writer.delete(0)
    writer.compact()
    open_db(folder, **options)
    assert list(tmp_path.rglob("*.cache")) == []


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="reads Linux's list of mappings")
def test_files_are_unmapped_without_the_garbage_collector(folder):
    def mapped():
        return [
            line for line in Path("/proc/self/maps").read_text().splitlines() if str(folder) in line
        ]

    def search():
        for twins in (EROS, DTW):
            db.search(QUERY, measure=twins.measure, where={"id": {"$ne": 3}})

    db = open_db(folder, threads=1)  # a pool thread lets go of its last task in its own time
    add_numbered(db, range(12))
    search()  # loading a kernel leaves cycles that hold its first arguments
    db.delete(0)
    db.compact()
    gc.collect()
    gc.disable()
    try:
        search()
        db.delete(1)
        db.compact()
        assert [line for line in mapped() if "deleted" in line] == []
        search()
        db.close()
        assert mapped() == []
    finally:
        gc.enable()


def test_space_is_reclaimed(tmp_path):
    series = np.array([series_of(3 * id) for id in range(1000)])
    with mts.open(tmp_path / "churned") as churned, mts.open(tmp_path / "fresh") as fresh:
        for round in range(20):
            churned.delete(churned.add(series)[10 if round == 19 else 0 :])
        fresh.add(series[:10])
        for db in (churned, fresh):
            db.compact()
        sizes = [sum(map(len, files_in(db.info().path).values())) for db in (churned, fresh)]
        assert sizes[0] < 1.1 * sizes[1]
        assert churned.info().disk_bytes == sizes[0] - 8  # the stamp


class RemovingNoMappedFile(Unsynced):
    """As on Windows."""

    def __init__(self):
        self.mappings = []

    def map(self, path, size=None):
        mapped = super().map(path, size)
        self.mappings.append((path, weakref.ref(mapped.base)))
        return mapped

    def remove(self, path):
        if any(each == path and mapping() is not None for each, mapping in self.mappings):
            raise PermissionError(13, "The file is in use")
        super().remove(path)


@pytest.fixture
def two_handles(folder):
    """Both have mapped a segment and its cache."""
    files = Unsynced() if ON_WINDOWS else RemovingNoMappedFile()
    handles = [open_db(folder, CACHING, files=files, timeout=0.1) for _ in range(2)]
    add_numbered(handles[0], range(40))
    for each in handles:
        each.warm(DTW.measure)
    return handles


def test_compaction_raises_while_an_iterator_keeps_a_file_from_being_erased(folder, two_handles):
    (db, other), old = two_handles, {*folder.glob("segments/*"), *folder.glob("cache/*")}
    items = other.items()
    db.delete(0)
    with pytest.raises(mts.BusyError, match=r"\.seg.*unfinished iterator"):
        db.compact()
    assert len(list(items)) == 40
    db.compact()
    assert not any(path.exists() for path in old)


def test_results_and_idle_handles_keep_no_file_from_being_erased(folder, two_handles):
    (db, other), old = two_handles, {*folder.glob("segments/*"), *folder.glob("cache/*")}
    kept = [other.search(QUERY, measure=twins.measure) for twins in (EROS, DTW)]
    kept += [db.search_many([QUERY]), db.get(0), list(db.items()), db.info(), db.pairs(k=1)]
    kept += [db.find(QUERY[:4]), db.monitor(1), db.feedback(QUERY)]
    db.delete(0)
    db.compact()
    assert not any(path.exists() for path in old)
