"""The recording view's summaries and tasks, in process."""

import numpy as np
import pandas as pd
import pytest

import mtsindex as mts
from mtsindex.web.app import create_app
from mtsindex.web.recording import summary, tasks

STEPS = 3000
VALUES = np.random.default_rng(0).standard_normal((STEPS, 2)).cumsum(axis=0)
TIMES = np.datetime64("2024-05-01T00:00:00") + np.arange(STEPS)
TASK = {"item": '"a"', "channels": [1], "start": 100, "stop": 140, "length": 40, "count": 3}


def client_of(db):
    client = create_app(db, 1000, "key").test_client()
    client.environ_base["HTTP_ORIGIN"] = "http://localhost"
    return client


def extremes(client, start, stop, points):
    body = {"item": '"a"', "channels": [1, 0], "start": start, "stop": stop, "points": points}
    return client.post("/key/api/recording/extremes", json=body).json


def run(db, kind, **changes):
    return tasks.run_task(db, TASK | {"kind": kind} | changes, lambda *_: None)["matches"]


def places(matches):
    return [(each["id"], each["start"], each["value"]) for each in matches]


def expected(matches, offset=0):
    return [(each.id, each.start + offset, each.distance) for each in matches]


def test_any_range_has_the_extremes_of_its_steps_and_reads_few(db, monkeypatch):
    monkeypatch.setattr(summary, "_MOST_BLOCKS", 450)  # of 7 steps
    monkeypatch.setattr(summary, "_VALUES_AT_ONCE", 500)
    db.add([VALUES], ids=["a"], times=[TIMES])
    client, rng, get, read = client_of(db), np.random.default_rng(1), mts.Database.get, []
    assert client.get("/key/api/recording", query_string={"item": '"a"'}).json["steps"] == STEPS
    monkeypatch.setattr(mts.Database, "get", lambda *x: read.append(x[3] - x[2]) or get(*x))
    for start, stop in [(0, STEPS), (5, 6), *np.sort(rng.choice(STEPS, (60, 2), False)).tolist()]:
        got = extremes(client, start, stop, points := int(rng.integers(1, 80)))
        steps = got["steps"]
        assert (steps[0] <= start, steps[-1] < stop, len(steps) <= points + 1) == (True,) * 3
        assert got["times"] == (TIMES[steps].astype("M8[ms]").astype(float)).tolist()
        for name, extreme in (("low", np.min), ("high", np.max)):
            ends = {stop, min(-(-stop // 7) * 7, STEPS)}  # the last run may finish its block
            runs = [np.split(VALUES[:end, ::-1], steps)[1:] for end in ends]
            assert got[name] in [
                np.transpose([extreme(x, 0) for x in each]).tolist() for each in runs
            ]
        assert sum(read) <= 7 * (points + 1)
        read.clear()


def test_a_recording_that_changes(db):
    db.add([VALUES[:2000]], ids=["a"])
    client = client_of(db)
    before = extremes(client, 0, 2000, 10)
    db.append("a", VALUES[2000:])
    assert extremes(client, 0, 2000, 10) == before
    db.trim("a", until=10)
    assert "Reload" in extremes(client, 0, 2000, 10)["error"]
    assert "Reload" in client.post("/key/api/jobs", json=TASK | {"kind": "find"}).json["error"]
    assert client.get("/key/api/recording", query_string={"item": '"a"'}).json["steps"] == 2990
    assert extremes(client, 0, 8, 8)["low"][0] == VALUES[10:18, 1].tolist()
    assert "within the recording" in extremes(client, 0, 2991, 10)["error"]


@pytest.mark.parametrize(
    ("times", "since", "until"),
    [
        (None, "1000", "2000"),
        (TIMES, "2024-05-01 00:16:40", "2024-05-01 00:33:20"),
        (TIMES - TIMES[0], "1000", "2000"),
        (np.arange(STEPS) / 8, "125", "250.0"),
    ],
    ids=["steps", "dates", "durations", "numbers"],
)
def test_a_range_is_typed_as_the_recordings_times_are(db, times, since, until):
    db.add([VALUES], ids=["a"], times=None if times is None else [times])
    part = mts.open(None)
    part.add([VALUES[1000:2000]], ids=["a"])
    wanted = part.find(VALUES[100:140], 3, measure=mts.DTW(channels=[1], normalize=True))
    assert places(run(db, "find", since=since, until=until)) == expected(wanted, 1000)
    flagged = run(db, "flags", start=0, stop=600, since=since, until=until)
    assert flagged
    assert all(1000 <= each["start"] < each["stop"] <= 2000 for each in flagged)


@pytest.mark.parametrize(("zone", "wanted"), [(None, "02:00:{:02}"), ("CET", "00:00:{:02}Z")])
def test_a_match_says_when_its_time_is_in_utc(db, zone, wanted):
    times = pd.date_range("2024-05-01 02:00", periods=60, freq="s", tz=zone)
    db.add([pd.DataFrame(VALUES[:60], times)], ids=["a"])
    match = run(db, "find", start=0, stop=10)[0]
    assert match["start_time"] == "2024-05-01 " + wanted.format(match["start"])


def test_tasks_give_the_librarys_answers(db):
    db.add([VALUES[:1000], VALUES[90:600] + 5], ids=["a", "b"])
    assert places(run(db, "find", everywhere=True))[0][:2] == ("b", 10)
    by_value = mts.DTW(channels=[1], scale="auto")
    wanted = db.find(
        VALUES[100:140], 3, measure=by_value, where={"id": "a"}, exclude=("a", 100, 140)
    )
    assert places(run(db, "find", byShape=False)) == expected(wanted)
    options = {"measure": mts.Euclidean(channels=[1], normalize=True), "where": {"id": "a"}}
    assert places(run(db, "discords")) == expected(mts.discords(db, 40, **options))
    motifs = mts.motifs(db, 40, **options)
    assert places(run(db, "motifs")) == [each for motif in motifs for each in expected(motif)]


MISTAKES = {
    "Tick at least": {"channels": []},
    "within the recording": {"stop": STEPS + 1},
    "How many": {"count": 0},
    "step numbers": {"since": "noon"},
    "no steps between": {"since": "9", "until": "3"},
    "within one recording": {"since": "9", "everywhere": True},
    "too little normal data.*longer stretch": {"kind": "flags"},
    "No item has": {"item": '"b"'},
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_bad_task_gets_a_message(db, message):
    db.add([VALUES], ids=["a"])
    with pytest.raises(mts.Error, match=message):
        run(db, **{"kind": "find"} | MISTAKES[message])


@pytest.mark.parametrize("gap", [400, 12_000])
def test_a_filled_gap_is_not_flagged(db, gap):
    values = np.random.default_rng(0).standard_normal((gap + 4000, 2))
    values[3000 : 3000 + gap, 1] = np.nan
    db.add([values], ids=["a"], missing="interpolate")
    flagged = run(db, "flags", start=0, stop=2500)
    assert not [each for each in flagged if each["start"] < 2900 + gap and each["stop"] > 3100]
