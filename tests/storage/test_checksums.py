"""After any byte is altered, every read gives the right answer or a CorruptionError."""

import itertools
import random
import shutil
import sqlite3
from contextlib import closing, suppress

import numpy as np
import pytest
from xxhash import xxh3_64_intdigest

import mtsindex as mts
from mtsstore import Files, Limits
from mtsstore.files.arrayfile import ArrayFile
from mtsstore.files.checksums import BLOCK_BYTES, BlockHasher
from tests.storage.faults import bytes_of, flip
from tests.storage.public import Unsynced, forks, load_kernels, open_db, run_in_child
from tests.storage.support import compact_amid_readers
from tests.support.commands import run
from tests.support.compare import answer

pytestmark = forks

SERIES = np.random.default_rng(0).normal(size=(1400, 64, 8)).cumsum(1)  # 5.7 MB; 16 items a block
QUERY, HIT = SERIES[700], 700
MEASURES = [mts.Eros(), mts.Euclidean(), mts.LogEuclidean()]
CACHING = Limits(unsealed_rows=8, small_cache_bytes=0)


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    """A segment with deleted and updated rows, a tail segment, unsealed rows and caches."""
    folder = tmp_path_factory.mktemp("sound") / "db"
    with open_db(folder, CACHING, files=Unsynced()) as db:
        labels, times = [f"kind {x % 7}" for x in range(1400)], [np.arange(64.0)] * 1400
        db.add(SERIES, ids=range(1400), labels=labels, times=times)
        db.delete([3, 900])
        db.update([5], metadata={"seen": True})
        for step in range(10):
            db.append(1399, SERIES[step, :2], times=[64 + 2 * step, 65 + 2 * step])
        db.add(SERIES[:2] + 1, ids=[2000, 2001])
        db.set_default_measure(mts.Eros())
        for measure in MEASURES:
            db.warm(measure)
    return folder


@pytest.fixture
def segment(sound, folder):
    shutil.copytree(sound, folder)
    return max(folder.glob("segments/*"), key=lambda path: path.stat().st_size)


def summary(item):
    times = None if item.times is None else item.times.tobytes()
    return item.id, xxh3_64_intdigest(item.values), item.label, item.metadata, times


READS = [
    len,
    lambda db: [summary(item) for item in db.items()],
    lambda db: summary(db.get(HIT, 5, 9)),
    lambda db: summary(db.get(1399)),
    lambda db: list(db.listing({"label": "kind 5"})),
    lambda db: db.info().variance_shares,
    lambda db: db._store.snapshot().attachment(),
    lambda db: [match[:4] for match in db.find(QUERY[:30], 2, measure=MEASURES[1])],
    *(lambda db, x=x: answer(db.search(QUERY, 5, measure=x)) for x in MEASURES),
]


def read_all(folder):
    with open_db(folder, CACHING) as db:
        return [read(db) for read in READS]


def test_the_hasher_gives_each_block_its_own_checksum_however_it_is_fed():
    rng = random.Random(0)
    for size in (0, 1, BLOCK_BYTES, 3 * BLOCK_BYTES + 5):
        data, hasher = rng.randbytes(size), BlockHasher()
        cuts = [0, *sorted(rng.randint(0, size) for _ in range(4)), size]
        for start, stop in itertools.pairwise(cuts):
            hasher.update(memoryview(data)[start:stop])
        blocks = [data[start : start + BLOCK_BYTES] for start in range(0, size, BLOCK_BYTES)]
        assert hasher.checksums() == list(map(xxh3_64_intdigest, blocks))


def places_to_damage(folder, rng):
    """A byte of every array of every file, and some anywhere in each file."""
    for path in [*sorted(folder.rglob("*.*")), folder / "stamp"]:
        if path.suffix in (".seg", ".cache"):
            spans = [bytes_of(path, name) for name in ArrayFile(Files(), path).arrays]
            yield from ((path, rng.choice(span)) for span in spans if span)
            yield path, path.stat().st_size - rng.randint(1, 3000)
        used = np.flatnonzero(np.fromfile(path, np.uint8))  # a catalog is mostly free space
        yield from ((path, int(rng.choice(used))) for _ in range(2))
    catalog = folder / "catalog.sqlite"
    used = np.flatnonzero(np.fromfile(catalog, np.uint8))
    used = used[
        (used < 60) | (used > 63)
    ]  # the format version, where a larger number asks for an upgrade
    yield from ((catalog, int(place)) for place in [0, 70, *rng.choices(used, k=30)])


def read_after_each_damage(folder):
    rng, expected, refused = random.Random(0), read_all(folder), 0
    for path, place in list(places_to_damage(folder, rng)):
        flip(path, place, bit := rng.randrange(8))
        with suppress(mts.CorruptionError), mts.open(folder, readonly=True) as db:
            for read, right in zip(READS, expected, strict=True):
                try:
                    assert read(db) == right, (path.name, place)
                except mts.CorruptionError:
                    assert path.suffix != ".cache"
                    refused += 1
        flip(path, place, bit)
    assert refused


def test_every_read_is_right_or_refused_after_any_damage(folder, segment):
    load_kernels()
    run_in_child(read_after_each_damage, folder)


@pytest.mark.parametrize(
    "array",
    [
        "index/codes",
        "index/order",
        "index/channels",
        "data/eigenvectors",
        "data/eigenvalues",
        "ids",
        "offsets/values64",
        "fields/codes",
        "entries/text",
        "header",
        "directory",
    ],
)
def test_damage_outside_the_values_loses_nothing(folder, segment, array):
    expected = read_all(folder)
    ends = {"header": range(20, 21), "directory": range(segment.stat().st_size - 400, 10**9)}
    flip(segment, (ends.get(array) or bytes_of(segment, array))[0])
    shutil.rmtree(folder / "cache")
    assert read_all(folder) == expected
    with mts.open(folder) as db:
        with pytest.raises(mts.CorruptionError, match="No item is lost"):
            db.verify()
        assert db.backup(folder.with_name("copy")).ids == []
        db.compact()
    for each in (folder, folder.with_name("copy")):
        mts.open(each).verify()
        assert read_all(each) == expected


def damage_the_hit(segment):
    """Returns the ids of the items in that block."""
    flip(segment, bytes_of(segment, "data/values64")[HIT * QUERY.nbytes + 7], 6)
    return list(range(688, 704))


def test_damaged_values_are_named_and_the_rest_is_salvaged(folder, segment):
    items = read_all(folder)[1]
    damaged, db, copy = damage_the_hit(segment), mts.open(folder), folder.with_name("copy")
    assert np.array_equal(db.get(687).values, SERIES[687])
    with pytest.raises(mts.CorruptionError, match="holds the item 700\\."):
        db.get(HIT)
    calls = [db.verify, db.compact, lambda: db.backup(copy), lambda: db.find(QUERY[:9])]
    for call in [*calls, lambda: db.search(QUERY, measure=mts.Euclidean())]:
        with pytest.raises(mts.CorruptionError, match="items 688, 689") as raised:
            call()
        assert raised.value.ids == damaged
    with pytest.raises(mts.CorruptionError):
        mts.write(db, folder.with_name("export.npz"))
    assert not folder.with_name("export.npz").exists()
    assert db.backup(copy, salvage=True) == (damaged, 0, False)
    mts.open(copy).verify()
    assert read_items(copy) == [item for item in items if item[0] not in damaged]


def read_items(folder):
    return READS[1](mts.open(folder))


def test_the_command_lists_what_it_could_not_salvage(folder, segment):
    damaged = damage_the_hit(segment)
    printed = run(f"backup '{folder}' '{folder}-copy' --salvage").stdout
    assert printed.split("16 damaged items:")[1].split() == list(map(str, damaged))


@pytest.mark.parametrize("measure", [mts.DTW(), mts.Eros(normalize=True)], ids=repr)
def test_damaged_items_can_be_left_out_deleted_and_replaced(sound, folder, segment, measure):
    damaged, db = damage_the_hit(segment), open_db(folder, CACHING)
    twin = mts.open(shutil.copytree(sound, folder.with_name("twin")))
    before = db.nearest(QUERY, measure=mts.DTW())
    for each in (db, twin):
        where = {"id": {"$nin": damaged}}
        assert len(each.search(QUERY, measure=mts.DTW(), where=where)) == 10
        each.upsert([QUERY], ids=[HIT])
        assert each.delete([id for id in damaged if id != HIT]) == 15
    for _ in ("with the damage in dead rows", "compacted"):
        assert answer(db.search(QUERY, measure=measure)) == answer(
            twin.search(QUERY, measure=measure)
        )
        compact_amid_readers(db)
    db.verify()
    with pytest.raises(mts.CorruptionError):  # its snapshot still has the damaged items
        next(before)


@pytest.mark.parametrize(("row", "id"), [("max(serial)", 2001), ("min(serial)", 1399)])
def test_a_damaged_unsealed_row_loses_only_its_item(folder, segment, row, id):
    items = read_items(folder)
    with closing(sqlite3.connect(folder / "catalog.sqlite")) as sqlite, sqlite:
        chosen = f"serial = (SELECT {row} FROM unsealed)"
        sqlite.execute(f"UPDATE unsealed SET record = substr(record, 2) WHERE {chosen}")
    db, copy = open_db(folder, CACHING), folder.with_name("copy")
    for call in (db.verify, db.compact, lambda: db.get(id), lambda: db.search(QUERY)):
        with pytest.raises(mts.CorruptionError, match=f"item {id}"):
            call()
    assert db.backup(copy, salvage=True).ids == [id]
    added = [db.add([QUERY]).item() for _ in range(20)]  # which seals all the other rows
    with pytest.raises(mts.CorruptionError, match=f"item {id}"):
        db.get(id)
    db.delete([id, *added])
    db.compact()
    assert read_items(copy) == read_items(folder) == [item for item in items if item[0] != id]


def test_a_damaged_tail_segment_spares_the_steps_before_it(folder, segment):
    (tail,) = set(folder.glob("segments/*")) - {segment}
    flip(tail, bytes_of(tail, "data/values64")[0])
    with mts.open(folder) as db:
        assert np.array_equal(db.get(1399, 0, 64).values, SERIES[1399])
        with pytest.raises(mts.CorruptionError, match="item 1399"):
            db.get(1399)
        assert db.backup(folder.with_name("copy"), salvage=True).ids == [1399]
    mts.open(folder.with_name("copy")).verify()


@pytest.mark.parametrize("place", ["tail segment", "own record", "tail record"])
def test_a_damaged_growing_item_fails_only_the_queries_that_need_it(folder, place):
    with open_db(folder, Limits(unsealed_rows=64)) as db:
        db.append(0, QUERY)
        if place == "tail segment":
            for _ in range(70):
                db.append(0, QUERY[:1])
        for id in (1, 2, 3):
            db.append(id, SERIES[id])
        names = [name for name, info in db._store._catalog.read().segments.items() if info.is_tail]
    if place == "tail segment":
        tail = folder / "segments" / f"{names[0]}.seg"
        flip(tail, bytes_of(tail, "data/values64")[0])
    else:
        with closing(sqlite3.connect(folder / "catalog.sqlite")) as sqlite, sqlite:
            chosen = f"serial = {int(place == 'tail record')} + (SELECT min(serial) FROM unsealed)"
            sqlite.execute(f"UPDATE unsealed SET record = substr(record, 2) WHERE {chosen}")
    db, twin, others = mts.open(folder), mts.open(None), {"id": {"$gt": 0}}
    twin.add(SERIES[1:4], ids=[1, 2, 3])
    for measure in (mts.DTW(), mts.Euclidean(length=16), mts.Eros([0.125] * QUERY.shape[1])) * 2:
        expected = answer(twin.search(QUERY, measure=measure))
        assert answer(db.search(QUERY, measure=measure, where=others)) == expected
        with pytest.raises(mts.CorruptionError, match="the item 0"):
            db.search(QUERY, measure=measure)
    assert list(db.listing(others)) == list(twin.listing())
    assert list(db.find(QUERY[:9], where=others)) == list(twin.find(QUERY[:9]))
