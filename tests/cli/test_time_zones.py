"""Times that came with a zone are kept in UTC, and say so wherever they are shown or exported."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import mtsindex as mts
from mtsindex import plot
from tests.support.commands import answer, run

TIMES = pd.date_range("2024-06-30 14:00", periods=900, freq="min", tz="Europe/Berlin", name="time")


@pytest.fixture
def log(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    values = np.random.default_rng(0).normal(size=(900, 2)).round(3)
    values[700:750, 1] += 8
    frame = pd.DataFrame(values, TIMES, ["volts", "bar"])
    frame[600:].to_csv("new.csv")
    return frame


@pytest.fixture
def db(log):
    with mts.open("db") as database:
        database.add([log[:600]])
        yield database


def test_detect_prints_the_zone_for_files_streams_and_saved_detectors(db):
    text = Path("new.csv").read_text()
    (found,) = answer("detect db new.csv --save pump")["recordings"][0]["intervals"]
    for stretch, first in ((found, 600), (found["nearest"], 0)):
        assert pd.Timestamp(stretch["start_time"]) == TIMES[first + stretch["start"]]
        assert pd.Timestamp(stretch["end_time"]) == TIMES[first + stretch["stop"] - 1]
    streamed = run("detect pump --json", stdin=text)
    assert json.loads(streamed.stdout) == found
    for flags in ("new.csv", "new.csv --csv", "", "--csv"):
        assert run(f"detect pump {flags}", stdin=text).stdout.count("+00:00") == 3
    begun = run("detect pump", stdin="".join(text.splitlines(True)[:150]))
    assert f"Flagged since {found['start_time']}" in begun.stderr


def test_the_picture_of_detect_says_utc(db, monkeypatch):
    drawn = []
    monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **__: drawn.extend(figure.axes))
    run("detect db new.csv --plot found.png")
    assert drawn[-1].get_xlabel() == "Time (UTC)"


def test_intervals_know_their_zone(db, log):
    detector = mts.Detector(db)
    result = detector.score(log[600:])
    (row,) = result.to_pandas().itertuples()
    assert (row.start_time, row.normal_start_time) == (
        TIMES[600 + row.start],
        TIMES[row.normal_start],
    )
    assert detector.push(log[600:730]) == []
    assert detector.ongoing.zoned
    with pytest.raises(mts.InputError, match="have a time zone, unlike"):
        detector.push(log[730:].tz_localize(None))
    assert detector.push(log[730:]) == result.intervals
    detector.flush()
    assert detector.push(log[600:].tz_localize(None))[0].zoned is False


def test_results_pictures_and_errors_show_the_zone(db, log):
    found = db.find(log[:20], 1, measure=mts.Euclidean())
    for text in (repr(found), found._repr_html_(), db.get(0)._repr_html_()):
        assert "+00:00" in text
    with pytest.raises(mts.InputError, match=r"begin at 2024-06-30T12:00[:.0]*\+00:00"):
        db.append(0, log[:5])
    with pytest.raises(mts.InputError, match=r"backwards .*\+00:00 to .*\+00:00"):
        db.append(0, log[::-1])
    windows = mts.open(None)
    mts.load(windows, "new.csv", window=100)
    hits = windows.search(log[600:700], 1)
    ax = plot.hits(windows, log[600:700], hits, ax=Figure().subplots())
    assert "2024-06-30 22:00:00 UTC" in ax.get_xticklabels()[1].get_text()


@pytest.mark.parametrize("name", ["out.parquet", "out.ts", "out.npz"])
def test_the_zone_survives_reading_and_writing(log, name):
    mts.write(mts.read("new.csv"), name)
    back, copy = mts.read(name), mts.open(None)
    copy.add(back.series, times=back.timelines)
    assert (copy.get(0).to_pandas().index == TIMES[600:]).all()
    mts.write(mts.Collection([log[600:].to_numpy()], times=[TIMES[600:]]), name)
    assert mts.read(name).zoned == [True]
    if name == "out.parquet":
        assert (pd.read_parquet(name).time == TIMES[600:]).all()


def test_pieces_keep_the_zone(log):
    pieces, parts = mts.segment(log, pieces=2), mts.open(None)
    parts.add(pieces, times=pieces.timelines)
    assert (parts.get(1).to_pandas().index == TIMES[pieces.starts[1] :]).all()
