"""However a recording is cut into appends, it answers as if it had been added whole."""

import dataclasses
import pickle
import random
from contextlib import suppress

import numpy as np
import pytest

import mtsindex as mts
from mtsstore import Limits
from mtsstore.segments import extended
from tests.storage.public import QUERY, Unsynced, open_db
from tests.storage.recordings import appending, state_of
from tests.storage.support import files_in

RNG = np.random.default_rng(0)
SERIES = [RNG.normal(size=(20 + id, 3)).cumsum(axis=0).astype("fd"[id % 2]) for id in range(12)]
TIMES = [np.datetime64("2024-03-01T00:00:00") + np.arange(len(each)) for each in SERIES]
LABELS = ["abc"[id % 3] for id in range(len(SERIES))]
MEASURES = [kind() for kind in (mts.Eros, mts.DTW, mts.Euclidean, mts.LogEuclidean, mts.SPCA)]
MEASURES += [mts.WSSVD(), mts.Eros("raw", "min", normalize=True), mts.DTW(length="mean")]


def appended(db, seed):
    """Some items begin with steps that are trimmed later, and some begin with an add."""
    rng, waiting = random.Random(seed), {}
    for id, (series, times) in enumerate(zip(SERIES, TIMES, strict=True)):
        cuts = sorted(rng.sample(range(1, len(series)), rng.choice([0, 1, 6, len(series) - 1])))
        waiting[id] = list(zip(np.split(series, cuts), np.split(times, cuts), strict=True))
        if id % 3 == 0:
            waiting[id].insert(0, (series[:4] * 9, times[:4] - 60))
    while waiting:
        rows, times = waiting[id := rng.choice(list(waiting))].pop(0)
        if id < 6 and id not in db:
            db.add([rows], ids=[id], times=[times])
        else:
            db.append(id, rows, times=times)
        if not waiting[id]:
            del waiting[id]
            db.trim(id, until=TIMES[id][0])
            db.update(id, label=LABELS[id], metadata={"unit": id})
    return db


def answers(db, folder):
    folder.mkdir()
    mts.write(db, folder / "export.ts")
    unequal = {"path": None, "segments": 0, "disk_bytes": 0, "cache_bytes": 0}
    part, matches = db.get(3, 5, 17), db.find(SERIES[3][4:12], 5)
    found = {
        "items": (state_of(db), [item.values.dtype for item in db.items()], list(db.listing())),
        "part": (part.values.tolist(), part.times.tolist()),
        "export": (folder / "export.ts").read_bytes(),
        "info": (dataclasses.replace(db.info(), **unequal), db.channel_scales().tolist()),
        "find": list(matches),
    }
    for measure in MEASURES:
        pairs = db.pairs(measure=measure, k=2)
        found[measure] = (
            list(db.search(QUERY, 5, measure=measure)),
            list(db.search(QUERY, 5, measure=measure, where={"label": "b", "unit": {"$gt": 1}})),
            list(pairs),
            mts.precision_recall(db, measure).precision.tobytes(),
        )
    return found


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    db = mts.open(None)
    db.add(SERIES, times=TIMES, labels=LABELS, metadata=[{"unit": id} for id in range(12)])
    return answers(db, tmp_path_factory.mktemp("whole") / "export")


@pytest.mark.parametrize("then", ["nothing", "pickle", "backup", "compact"])
def test_appends_answer_as_the_whole_recordings_do(folder, tmp_path, expected, then, monkeypatch):
    monkeypatch.setattr(extended, "_GROUP_ITEMS", 4)
    db = appended(open_db(None if then == "pickle" else folder, files=Unsynced()), seed=then)
    if then == "pickle":
        db = pickle.loads(pickle.dumps(db))
    elif then == "backup":
        db.backup(tmp_path / "copy")
        db = mts.open(tmp_path / "copy")
    elif then == "compact":
        db.compact()
    db.verify()
    assert answers(db, tmp_path / "export") == expected


def test_compaction_erases_trimmed_steps_and_old_fields(folder):
    db, secret = open_db(folder, files=Unsynced()), np.frombuffer(b"secret\x10@" * 6).reshape(2, 3)
    db.add([secret] * 5, labels=["secret-label"] * 5)
    for id in [*range(7)] * 2:
        db.append(id, secret)
    for id in range(7):
        db.append(id, QUERY)
        db.update(id, label=None, metadata={"note": "secret-note"})
    for id in range(7):
        db.trim(id, until=len(db.get(id).values) - len(QUERY))
    db.update(range(7), metadata={"note": None})
    assert any(b"secret" in data for data in files_in(folder).values())
    db.compact()
    assert not any(b"secret" in data for data in files_in(folder).values())
    assert [item.values.tolist() for item in db.items()] == [QUERY.tolist()] * 7


def test_many_growing_items_make_few_files_and_few_parts_to_search():
    db, rows = open_db(None, Limits(unsealed_rows=32, small_merge_rows=4096)), QUERY[:1]
    for id in [*range(600)] * 4:
        db.append(id, rows)
    assert len(db._store._catalog.read().segments) <= 10
    assert len(db._store.snapshot().parts) == 3
    assert {item.steps for item in db.listing()} == {4}


def test_items_that_come_and_go_are_forgotten():
    db = mts.open(None)
    for id in range(20):
        db.append(id, QUERY)
        assert db.trim(id, until=len(QUERY)) == len(QUERY)
    assert len(db) == 0
    assert db._store._opener._extended.items == {}


def test_salvage_leaves_no_hole_where_a_tail_segment_is_lost(folder, tmp_path):
    db = open_db(folder, Limits(unsealed_rows=4, small_merge_rows=1))  # it merges nothing
    for number in range(12):
        appending(0, number)(db)
    rows, times, *_ = state_of(db)[0]
    tails = [name for name, info in db._store._catalog.read().segments.items() if info.is_tail]
    db.close()
    (folder / "segments" / f"{tails[1]}.seg").unlink()
    assert mts.open(folder).backup(tmp_path / "copy", salvage=True).unreadable == 3
    assert state_of(mts.open(tmp_path / "copy")) == {0: (rows[:6], times[:6], None, {})}


def test_an_update_past_a_limit_changes_nothing(tiny_db):
    tiny_db.add([QUERY] * 5)
    tiny_db.add([QUERY])
    for id in (0, 5):  # one is sealed
        tiny_db.update(id, metadata={"a": "x" * 40_000})
        with pytest.raises(mts.InputError, match=f"would give item {id} 2 metadata fields"):
            tiny_db.update([1, id], metadata={"b": "x" * 40_000})
        assert tiny_db.update(id, metadata={"a": None, "b": "x" * 40_000}) == 1
    assert tiny_db.get(1).metadata == {}


@pytest.mark.parametrize("seed", range(4))
def test_a_coarse_clock_can_be_cut_anywhere_and_no_row_is_stored_twice(seed):
    rng, db, values = random.Random(seed), mts.open(None), SERIES[11].copy()
    times = np.arange(len(values)) // 5
    values[7::6, 0] = np.nan
    stop = 0
    while stop < len(values):
        start, stop = stop, min(stop + rng.choice([1, 1, 2, 3, 7]), len(values))
        db.append(0, values[start:stop], times=times[start:stop], missing="interpolate")
        for first in range(max(stop - 7, 0), stop):
            for again in (slice(first, first + 1), slice(first, stop), slice(first, stop + 2)):
                with suppress(mts.InputError):
                    db.append(0, values[again], times=times[again], missing="interpolate")
    item = db.get(0)
    assert np.array_equal(item.times, times)
    assert np.array_equal(np.where(item.filled, np.nan, item.values), values, equal_nan=True)


def test_rows_that_may_be_new_or_repeated_are_refused_not_dropped():
    db = mts.open(None)
    db.append(0, [5.0, 5.0, 5.0], times=[0, 0, 1])
    with pytest.raises(mts.InputError, match="all the rows of one time together"):
        db.append(0, [5.0], times=[1])
    for _ in range(2):
        db.append(1, [5.0], times=[1])  # nothing says that this clock is coarse
    assert [item.steps for item in db.listing()] == [3, 1]


def test_a_resampled_item_takes_rows_from_its_last_time_on():
    db = mts.open(None)
    for values, times in [([0.0, 2.0], [0, 2]), ([2.0, 4.0], [2, 4]), ([2.0, 4.0], [2, 4])]:
        db.append(0, values, times=times, every=1)
    assert db.get(0).values[:, 0].tolist() == [0, 1, 2, 3, 4]
