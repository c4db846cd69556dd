"""`since`, `until` and `max_gap`, against cutting the range out and looking at each window."""

from datetime import UTC, date, datetime, timedelta
from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pytest

import mtsindex as mts
from mtsindex.database import stored, stretches
from mtsindex.search.subsequences import matching
from tests.support import naive_windows

HOURS = pd.date_range("2024-03-01", periods=48, freq="h")
RAMP = np.arange(48.0)


def holding(times):
    db = mts.open(None)
    db.add([np.arange(float(len(times)))], times=[times])
    return db


@pytest.mark.parametrize(
    ("times", "since", "first"),
    [
        (HOURS, "2024-03-01 05:00", 5),
        (HOURS, date(2024, 3, 2), 24),
        (HOURS, "9999-01-01", 48),
        (HOURS.as_unit("ns"), "0001-01-01", 0),
        (HOURS.as_unit("s"), pd.Timestamp("2024-03-01 05:00:00.000000001"), 6),
        (HOURS.tz_localize("Europe/Paris"), "2024-03-01T05:00Z", 6),
        (HOURS.tz_localize("UTC"), np.datetime64("2024-03-01T05"), 5),
        (pl.Series(HOURS.tz_localize("UTC")), datetime(2024, 3, 1, 5, tzinfo=UTC), 5),
        (HOURS.tz_localize("UTC"), "0001-01-01T00:00+05:00", 0),
        (HOURS.to_numpy(), "2024-03-01T05:00+01:00", 4),
        (np.arange("2020-01", "2024-01", dtype="M8[M]"), "2020-03-02", 3),
        (HOURS - HOURS[0], timedelta(hours=5), 5),
        (HOURS - HOURS[0], "1.5h", 2),
        (np.arange(48) + 2**60, 2**60 + 5, 5),
        (np.arange(48), 4.5, 5),
        (np.arange(48), -np.inf, 0),
        (np.arange(48) / 2, 3, 6),
    ],
)
def test_a_range_is_since_up_to_until(times, since, first):
    db = holding(times)
    assert db.get(0, since=since).values[:, 0].tolist() == RAMP[first:].tolist()
    assert db.get(0, until=since).values[:, 0].tolist() == RAMP[:first].tolist()
    assert len(db.search(RAMP, since=since)) == (first < 48)
    assert db.trim(0, until=since) == first


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_a_span_counts_back_from_now(zone):
    db = holding(pd.date_range(end=pd.Timestamp.now(zone), periods=48, freq="h"))
    assert len(db.get(0, since="330min").values) == 6


@pytest.mark.parametrize(
    ("times", "during", "message"),
    [
        (HOURS.tz_localize("UTC"), {"since": "2024-03-01"}, "since has no time zone"),
        (HOURS.tz_localize("UTC"), {"since": date(2024, 3, 1)}, "as in 2024-03-01T00:00:00Z"),
        (HOURS, {"until": "2024-03-01T00:00Z"}, "until has a time zone"),
        (HOURS, {"since": 5}, "are datetimes"),
        (RAMP, {"since": "7d"}, "are numbers"),
        (HOURS, {"since": "yesterday"}, "since must be"),
        (HOURS, {"since": pd.NaT}, "since must be"),
        (RAMP, {"since": 9, "until": 3}, "since is after until"),
        (None, {"since": 5}, "needs times, but item 0 has none"),
    ],
)
def test_a_range_that_does_not_fit_is_refused(times, during, message):
    db = mts.open(None)
    db.add([RAMP], times=[times])
    for ask, given in ((db.get, 0), (db.search, RAMP), (db.find, RAMP[:5])):
        with pytest.raises(mts.InputError, match=message):
            ask(given, **during)


def test_zones_are_remembered_from_files_and_checked_on_append(tmp_path):
    for end, zoned in (("+01:00", True), ("Z", True), ("", False)):
        (tmp_path / "a.csv").write_text(f"time,x\n2024-03-01 10:00{end},1\n2024-03-01 11:00{end},2")
        mts.load(db := mts.open(None), tmp_path / "a.csv")
        assert db.get("a.csv").zoned is zoned
        with pytest.raises(mts.InputError, match="time zone, unlike the rows"):
            db.append("a.csv", [3.0], times=[datetime(2025, 1, 1, tzinfo=None if zoned else UTC)])


@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
def test_matches_keep_the_zone_of_their_times(zone):
    times = pd.date_range("2024-10-27", periods=48, freq="10min", tz=zone)  # the clocks go back
    log, db = pd.DataFrame({"x": RAMP**2}, times), mts.open(None)
    db.add([log, log[20:30]])
    monitor = db.monitor(0, measure=mts.DTW(), where={"id": 1})
    assert not monitor.push(log[:25])
    with pytest.raises(mts.InputError, match="time zone, unlike"):
        monitor.push(log[25:].set_axis(HOURS[25:].tz_localize(None if zone else "UTC")))
    for matches in (db.find(log[20:30], measure=mts.DTW())[:1], monitor.push(log[25:])):
        (row,) = matches.to_pandas().itertuples()
        assert (row.start_time, row.end_time) == (times[20], times[29])
        assert len(db.get(0, until=row.start_time).values) == 20


def test_times_that_go_backwards_give_a_right_answer_or_an_error():
    db = holding([5, 1, 9])
    db.append(0, [3.0], times=[10])
    db.add([[1.0, 2.0]], times=[[7, 3]])
    for since, until, ids in ((0, 2, [0]), (2, 5, [1]), (8, 9, []), (5, 8, [0, 1])):
        assert sorted(db.search([1.0], since=since, until=until).ids) == ids
    for ask, given in ((db.get, 0), (db.find, [1.0]), (db.trim, 0)):
        with pytest.raises(mts.InputError, match="go backwards"):
            ask(given, until=4)


def test_every_whole_item_query_keeps_the_items_with_a_step_in_range():
    db, rng = mts.open(None), np.random.default_rng(0)
    times = [np.sort(rng.integers(0, 100, 4)) * (1.0 if at % 2 else 1) for at in range(30)]
    db.add(rng.standard_normal((30, 4, 1)), times=times)
    db.append(3, [0.0], times=[100])
    db.delete([4])
    during, query = {"since": 40, "until": 55}, np.zeros(4)
    ids = [at for at, each in enumerate(times) if ((each >= 40) & (each < 55)).any()]
    where = {"id": {"$in": ids}}
    expected = db.search(query, 30, where=where)
    assert 0 < len(expected) < 20
    assert db.search(query, 30, **during) == db.search_many([query], 30, **during)[0] == expected
    assert list(db.nearest(query, **during)) == list(db.search_within(query, 99, **during))
    assert list(db.nearest(query, **during)) == list(expected)
    assert list(db.pairs(k=1, **during)) == list(db.pairs(k=1, where=where))


@pytest.mark.exactness
@pytest.mark.parametrize("seed", range(6))
def test_find_matches_brute_force_over_the_eligible_windows(seed, monkeypatch):
    monkeypatch.setattr(stretches, "_LONG_STEPS", 150)
    monkeypatch.setattr(stretches, "_NEAR_STEPS", 5)
    monkeypatch.setattr(matching, "_EXCERPT_STEPS", 50)
    rng, db, steps, timed = np.random.default_rng(seed), mts.open(None), 12, seed % 3 > 0
    for id, length in enumerate([200, 90, 160, 12, 140, 60]):
        values = rng.standard_normal((length, 3)).cumsum(axis=0).astype("fd"[id % 2])
        for start in rng.integers(1, length, length // 30):
            values[start : min(start + rng.integers(1, 14), length - 1), rng.random(3) < 0.8] = (
                np.nan
            )
        times = rng.choice([1, 2, 9, 40], length, p=[0.68, 0.28, 0.02, 0.02]).cumsum()
        cuts = (
            [0, length] if id < 4 else [0, *np.sort(rng.choice(range(1, length), 5, False)), length]
        )
        for start, stop in pairwise(cuts):
            rows, clock = values[start:stop], times[start:stop] if timed else None
            if start:
                db.append(id, rows, times=clock, missing="interpolate")
            else:
                db.add([rows], ids=[id], times=[clock], missing="interpolate")
    pattern, channels = db.get(0, 40, 52).values, [[0, 1, 2], [2, 0]][seed % 2]
    measure = mts.DTW(normalize=True, channels=channels)
    ranges = [{}, {"since": 30}, {"since": 55, "until": 260}] if timed else [{}]
    for during in ranges:
        for max_gap, exclude in (("auto", None), ("auto", (0, 40, 52)), (8, None), (None, None)):
            profiles, in_gaps = {}, 0
            for id in range(6):
                item = db.get(id, **during)
                first = len(db.get(id, until=during["since"]).values) if during else 0
                filled = np.zeros(item.values.shape, bool) if item.filled is None else item.filled
                cut = [item.values[at : at + steps] for at in range(len(filled) - steps + 1)]
                distances = mts.pairwise([pattern], cut, measure=measure)[0] if cut else []
                for at, distance in enumerate(distances):
                    if naive_windows.is_in_gap(item.times, filled[:, channels], at, steps, max_gap):
                        in_gaps += 1
                    elif not (exclude and id == 0 and 40 - steps < first + at < 52):
                        profiles.setdefault(id, np.full(200, np.inf))[first + at] = distance
            expected = [each for each in naive_windows.find(profiles, steps) if each[0] < np.inf]
            for k in (None, 1, 3):
                found = db.find(
                    pattern, k, measure=measure, max_gap=max_gap, exclude=exclude, **during
                )
                assert [(x.distance, x.id, x.start) for x in found] == expected[:k]
                assert found.stats.in_gaps == in_gaps
                assert found.stats.items == sum(np.isfinite(x).sum() for x in profiles.values())


def test_a_match_that_was_never_recorded():
    values = np.random.default_rng(0).standard_normal(400)
    values[100:200], values[300:330] = np.nan, np.arange(30) + values[300:330] / 10
    db = mts.open(None)
    db.add([values], missing="interpolate")
    starts = db.find(np.arange(30.0), None).starts
    assert starts[0] == 300
    assert not ((starts > 85) & (starts < 185)).any()
    assert 99 <= db.find(np.arange(30.0), 1, max_gap=None).starts[0] <= 171


def test_no_match_spans_a_hole_in_time():
    seconds = pd.date_range("2024-03-01", periods=20, freq="s")
    db, pattern = mts.open(None), np.repeat([0.0, 1], 5)
    db.add([np.repeat([0.0, 1], 20)], times=[seconds.append(seconds + pd.Timedelta(days=61))])
    found = db.find(pattern, None)
    assert found.stats.in_gaps == 9
    assert all(match.stop <= 20 or match.start >= 20 for match in found)
    assert db.find(pattern, 1, max_gap="62d")[0].distance == 0
    with pytest.raises(mts.InputError, match="max_gap=5 does not fit"):
        db.find(pattern, max_gap=5)
    monthly = holding(np.array(["2020-01", "2020-02", "2020-05"], "M8[M]"))
    assert monthly.find([0, 1], max_gap="40d").stats.in_gaps == 1


def test_only_the_range_is_read(tmp_path, monkeypatch):
    values, times = np.random.default_rng(0).standard_normal(200_000), np.arange(200_000)
    with mts.open(tmp_path) as db:
        db.add([values], times=[times])
        db.compact()
        db.append(1, values[:100], times=times[-100:])
    (file,) = (x for x in tmp_path.rglob("*") if x.is_file() and x.stat().st_size > values.nbytes)
    data = bytearray(file.read_bytes())
    data[data.index(values[50_000].tobytes())] ^= 1
    file.chmod(0o644)
    file.write_bytes(data)
    monkeypatch.setattr(stored._ExtendedData, "series", None)
    with mts.open(tmp_path) as db:
        assert db.find(values[190_000:190_050], 1, since=180_000)[0].start == 190_000
        assert len(db.get(0, since=180_000).values) == 20_000
        with pytest.raises(mts.CorruptionError):
            db.find(values[:50])
