"""`missing=` and `every=` on the way in, for items and for queries."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mtsindex as mts

NAN = np.nan
CLOCK = pd.date_range("2024-03-01", periods=200, freq="s")


def logged(seed=0, steps=200):
    rng = np.random.default_rng(seed)
    seconds = pd.to_timedelta(rng.integers(300, 1700, steps).cumsum(), "ms")
    values = rng.standard_normal((steps, 2)).cumsum(axis=0)
    return pd.DataFrame(values, CLOCK[0] + seconds, ["x", "y"])


def test_a_gap_is_filled_by_the_times():
    db = mts.open(None)
    db.add([[0, NAN, 10]] * 3, times=[[0, 1, 10], None, [5, 9, 1]], missing="interpolate")
    assert [item.values[1, 0] for item in db.items()] == [1, 5, 5]
    assert db.get(0).filled[:, 0].tolist() == [False, True, False]
    assert db.get(0, 2).filled is None


def test_what_was_filled_survives_appends_trims_compaction_and_exports(tmp_path):
    rng = np.random.default_rng(0)
    values = rng.standard_normal((200, 9))
    gaps = rng.random(values.shape) < 0.1
    gaps[:50] = gaps[9::10] = gaps[120:160] = False  # no append ends in a gap
    frame = pd.DataFrame(np.where(gaps, NAN, values), CLOCK.tz_localize("Asia/Tokyo"))
    db = mts.open(tmp_path / "db")
    db.add([frame], ids=["whole"], missing="interpolate")
    for start in range(0, 200, 10):
        for _ in range(2):
            db.append("grown", frame[start : start + 10], missing="interpolate")

    def check(db, first):
        item = db.get("grown")
        assert_array_equal(item.values, db.get("whole", first).values)
        assert_array_equal(item.filled, gaps[first:])
        assert item.zoned

    check(db, 0)
    assert db.trim("grown", until="2024-03-01T00:01:10+09:00") == 70
    check(db, 70)
    db.compact()
    check(db, 70)
    for name in ("a.npz", "a.parquet", "a.ts"):
        mts.write(db, tmp_path / name)
        mts.load(copy := mts.open(None), tmp_path / name)
        check(copy, 70)


def test_an_append_has_no_padding():
    db = mts.open(None)
    db.append(0, [1.0])
    with pytest.raises(mts.InputError, match="NaN at row 1"):
        db.append(0, [2, NAN])
    db.append(0, np.array([NAN, 3, NAN]), missing="interpolate")
    db.append(0, np.array([NAN]), missing="interpolate")
    assert db.get(0).values[:, 0].tolist() == [1, 2, 3, 3, 3]
    assert db.get(0).filled[:, 0].tolist() == [False, True, False, True, True]


def test_uneven_sampling_is_resampled_and_so_is_a_query():
    times, even = np.linspace(0, 1, 60) ** 3, np.linspace(0, 1, 60)
    db = mts.open(None)
    db.add([np.sin(6 * times), 0.7 * np.sin(6 * even)], times=[times, even], every=1 / 59)
    assert_allclose(db.get(0).values[:, 0], np.sin(6 * even), atol=0.05)
    assert db.get(0).filled is None
    assert db.search(np.sin(6 * even)).ids.tolist() == [0, 1]

    db, log = mts.open(None), logged()
    db.add([log], every=pd.Timedelta(seconds=0.5))
    assert db.every == "500ms"
    assert set(np.diff(db.get(0).times)) == {np.timedelta64(500, "ms")}
    assert db.search(log)[0].distance == db.search_many([log])[0][0].distance == 0
    match = db.find(log[50:80], 1)[0]
    assert (match.distance, match.start_time) == (0, log.index[50].ceil("500ms"))
    assert_array_equal(db.get(db.add([log])[0]).values, db.get(0).values)


def test_steps_across_a_hole_count_as_filled():
    db = mts.open(None)
    db.add([np.arange(20.0)], times=[[*range(0, 20, 2), *range(50, 70, 2)]], every=1)
    assert np.flatnonzero(db.get(0).filled).tolist() == list(range(19, 50))


@pytest.mark.parametrize("rows", [1, 7])
def test_appends_are_resampled_to_the_steps_of_the_whole(rows):
    db, log = mts.open(None), logged(steps=60)
    log["x"] = (log.index - CLOCK[0]).total_seconds()  # linear, so any two rows give the same
    db.add([log], ids=[0], every="1s")
    for start in range(0, 60, rows):
        db.append(1, log[start : start + rows])
    whole = db.get(0)
    grown = db.get(1, since=whole.times[1])
    assert_array_equal(grown.times, whole.times[1:])
    assert_allclose(grown.values[1:, 0], whole.values[2:, 0], atol=0.5 if rows == 1 else 1e-9)


@pytest.mark.parametrize(
    ("series", "every", "message"),
    [
        (np.zeros((5, 2)), "1s", "has no times"),
        (logged(), 2, "are datetimes"),
        (logged(), "fast", "every must be a length of time"),
        (logged(), 0, "every must be"),
        (logged(), "1ns", "would turn the 200 steps"),
        (logged(), "1d", "too short"),
        (logged()[::-1], "1s", "go backwards"),
    ],
)
def test_bad_resampling_is_refused(series, every, message):
    db = mts.open(None)
    with pytest.raises(mts.InputError, match=message):
        db.add([series], every=every)
    assert (len(db), db.every) == (0, None)


def test_a_database_has_one_interval():
    db = mts.open(None)
    db.add([logged()], every="60s")
    db.add([logged()], every="1min")
    with pytest.raises(mts.InputError, match='every="1min", not 2s'):
        db.add([logged()], every="2s")


def test_a_load_tells_of_uneven_times_and_cuts_windows_after_resampling(tmp_path):
    logged().tz_localize("UTC").rename_axis("time").to_csv(path := tmp_path / "log.csv")
    assert "uneven" in mts.load(mts.open(None), path).account
    assert "uneven" not in mts.read(logged().set_axis(CLOCK)).account
    db, whole = mts.open(None), mts.open(None)
    assert "uneven" not in mts.load(db, path, every="1s", window=20).account
    whole.add([logged()], every="1s")
    assert_array_equal(db.get(2).values, whole.get(0, 40, 60).values)
    began = pd.Timestamp(whole.get(0).times[40], tz="UTC")
    assert db.get(2).metadata == {"source": "log.csv", "start": 40, "start_time": began}
    assert f"source=log.csv  start_time={began}" in repr(db.search(db.get(2).values, 1))


def test_queries_may_have_gaps_and_dead_channels():
    db, log = mts.open(None), logged().assign(z=np.arange(200.0) % 7)
    db.add([log[at : at + 40] for at in range(0, 200, 40)])
    query, two = log[40:80], mts.DTW(channels=["x", "z"])
    dead, gappy = query.assign(y=NAN), query.mask(np.arange(120).reshape(40, 3) == 30)
    assert db.search(dead, measure=two) == db.search(query, measure=two)
    assert db.search_many([dead.to_numpy()], measure=two) == [db.search(query, measure=two)]
    assert db.find(dead, 1, measure=two)[0].distance == 0
    for ask in (db.search, db.find):
        for missing in ("error", "interpolate"):
            with pytest.raises(mts.InputError, match=r"channels=\['x', 'z'\]"):
                ask(dead, missing=missing)
        with pytest.raises(mts.InputError, match='missing="interpolate" fills'):
            ask(gappy)
        filled = gappy.interpolate("time")
        assert_allclose(ask(gappy, missing="interpolate").distances, ask(filled).distances)


@pytest.mark.parametrize("every", [None, "1s"])
def test_a_monitor_fills_and_resamples_alike_in_any_chunks(every):
    log = logged()
    log = log.mask(np.random.default_rng(0).random(log.shape) < 0.3)
    log.iloc[-1, 0] = 1.0
    whole, db = mts.open(None), mts.open(None)
    whole.add([log], missing="interpolate", every=every)
    item = whole.get(0)
    spans = (slice(at, at + 20) for at in (0, 90, len(item.values) - 20))
    for span in spans:
        db.add([item.values[span]], times=[item.times[span]], every=every)
    monitor = db.monitor(0, missing="interpolate")
    for rows in (1, 7, 200):
        found = [x for at in range(0, 200, rows) for x in monitor.push(log[at : at + rows])]
        found += monitor.flush()
        assert [(x.id, x.start_time, x.end_time) for x in found] == [
            (each.id, *each.times[[0, -1]]) for each in db.items()
        ]
