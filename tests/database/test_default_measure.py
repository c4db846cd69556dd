"""The measure that a database remembers."""

import pickle
import sqlite3

import numpy as np
import pytest

import mtsindex as mts
from mtsindex.database import default_measure

SERIES = np.random.default_rng(0).normal(size=(30, 20, 3)).cumsum(1)
STORED = mts.DTW(band=2, channels=(0, 2))


@pytest.fixture
def db(tmp_path):
    with mts.open(tmp_path / "db") as db:
        db.add(SERIES, labels=np.arange(30) % 3)
        db.set_default_measure(STORED)
        yield db


def test_none_means_the_stored_measure_except_inside_recordings(db):
    query = SERIES[4] + 0.1
    expected = db.search(query, measure=STORED)
    assert [*db.search(query)] == [*db.search_many([query])[0]] == [*expected]
    assert [*db.search(query[:, [0, 2]])] == [*expected]
    assert next(db.nearest(query)) == expected[0]
    results = db.search_within(query, 9), db.pairs(k=1), mts.precision_recall(db), mts.calibrate(db)
    assert {each.measure for each in results} == {STORED}
    assert db.feedback(query, learn_band=False).measure == STORED
    assert db.find(query[:8]).measure == db.monitor(1).measure == mts.DTW(normalize=True)
    assert db.info().default_measure == repr(STORED)


def test_other_handles_and_copies_follow_it(db, tmp_path):
    db.backup(tmp_path / "copy")
    with mts.open(db.path, readonly=True) as other, mts.open(tmp_path / "copy") as copy:
        assert other.default_measure == pickle.loads(pickle.dumps(db)).default_measure == STORED
        db.set_default_measure(None)
        assert (other.default_measure, copy.default_measure) == (mts.Eros(), STORED)
        assert other.info().default_measure is None


def test_it_is_parsed_once_whatever_is_written(db, monkeypatch):
    db.search(SERIES[0])
    monkeypatch.delattr(default_measure, "measure_from_bytes")
    db.add(SERIES[:1])
    assert db.search(SERIES[0]).measure == STORED


@pytest.mark.parametrize("bad", [mts.DTW(channels=[5]), mts.Eros(channels=[0]), mts.Custom(max), 3])
def test_a_measure_that_cannot_serve_is_refused(db, bad):
    with pytest.raises(mts.Error):
        db.set_default_measure(bad)
    assert db.default_measure == STORED


def test_a_damaged_one_says_what_to_do_and_spares_the_items(db):
    db.close()
    (catalog,) = db.path.glob("*.sqlite")
    connection = sqlite3.connect(catalog)
    connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    connection.close()
    catalog.write_bytes(catalog.read_bytes().replace(b'"band": 2', b'"band": 3'))
    with mts.open(db.path) as damaged:
        with pytest.raises(mts.CorruptionError, match="tune again, or reset"):
            damaged.search(SERIES[0])
        assert damaged.info().default_measure == "unreadable"
        assert damaged.search(SERIES[0], measure=STORED).ids[0] == 0
        damaged.set_default_measure(None)
        assert damaged.default_measure == mts.Eros()
