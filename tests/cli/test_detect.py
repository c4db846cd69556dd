"""The command `detect`, on files and on standard input."""

import csv
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import mtsindex as mts
from mtsindex import plot
from tests.support.commands import answer, run


@pytest.fixture(autouse=True)
def new(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    times = pd.date_range("2024-03-01", periods=1000, freq="min", name="time")
    values = np.random.default_rng(0).normal(size=(1000, 3)).round(3)
    values[700:750, 1] += 8
    values[900:940, 2] += 8
    log = pd.DataFrame(values, times, ["volts", "=bar", "amps"])
    with mts.open("db") as db:
        db.add([log[:600]], ids=["march"])
    log[600:].to_csv("new.csv")
    return log[600:]


def detection(new, **options):
    with mts.open("db") as db:
        return mts.Detector(db, **options).score(new)


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("", {}),
        ("--channels amps --false-alarm 0.001", {"channels": ["amps"], "false_alarm": 0.001}),
        ("--until 2024-03-01T05:00", {"until": "2024-03-01T05:00"}),
        ("-m euclidean --length 32", {"measure": mts.Euclidean(), "length": 32}),
    ],
)
def test_files_and_streams_give_the_intervals_of_the_library(new, flags, options):
    expected, found = detection(new, **options), answer(f"detect db new.csv {flags}")
    intervals = found["recordings"][0]["intervals"]
    assert found["threshold"] == expected.threshold
    assert intervals
    assert [(x["start"], x["stop"], x["nearest"]["start"]) for x in intervals] == [
        (x.start, x.stop, x.nearest.start) for x in expected.intervals
    ]
    lines = run(f"detect db --json {flags}", stdin=Path("new.csv").read_text()).stdout.splitlines()
    assert [json.loads(line) for line in lines] == intervals


def test_tables_and_csv_name_the_times_and_channels(new):
    began, text = detection(new).intervals[0].start_time, Path("new.csv").read_text()
    for source in ("new.csv", ""):
        first, second = csv.DictReader(
            run(f"detect db {source} --csv", stdin=text).stdout.splitlines()
        )
        assert (first["channels"], second["channels"]) == ("'=bar", "amps")
        assert (np.datetime64(first["start_time"]), first["normal_id"]) == (began, "march")
        assert first["start_time"] in run(f"detect db {source}", stdin=text).stdout


def test_a_stream_tells_of_a_fault_that_has_not_ended_and_of_too_few_rows(new):
    assert "Flagged since 2024-03-01T11" in run("detect db", stdin=new[:150].to_csv()).stderr
    assert "Only 5 steps came" in run("detect db --json", stdin=new[:5].to_csv()).stderr


def test_gaps_and_bad_options_are_refused_in_the_words_of_the_command(new):
    new.assign(volts=new.volts.mask(np.arange(400) == 7)).to_csv("gap.csv")
    assert "--missing interpolate" in run("detect db gap.csv", 1).output
    assert "2 intervals" in run("detect db gap.csv --missing interpolate").stdout
    assert "smaller --length" in run("detect db new.csv --length 500", 1).output
    assert "draws one recording" in run("detect db new.csv gap.csv --plot x.png", 2).output


def test_the_picture_marks_the_channels_to_blame(new):
    run("detect db --plot found.png", stdin=new.to_csv())
    assert Path("found.png").read_bytes().startswith(b"\x89PNG")
    top, bottom = plot.detection(found := detection(new), axes=Figure().subplots(2))
    assert [len(each.get_paths()) for each in top.collections] == [2, 0, 1, 1]
    np.testing.assert_array_equal(bottom.lines[0].get_ydata(), found.scores)


@pytest.mark.parametrize("flags", ["", "--channels amps,volts", "-m euclidean --length 32"])
def test_a_saved_detector_stands_for_the_database_and_its_options(new, flags):
    new.assign(volts=new.volts.mask(np.arange(400) // 50 == 4)).to_csv("gap.csv")
    flags, text = flags + " --missing interpolate", Path("gap.csv").read_text()
    assert "Windows of" in run(f"detect db --save pump {flags}", stdin="not,rows").stdout
    expected = answer(f"detect db gap.csv {flags}")
    assert expected["recordings"][0]["in_gaps"] > 30
    assert answer("detect pump gap.csv") == expected
    lines = run("detect pump --json", stdin=text).stdout.splitlines()
    assert [*map(json.loads, lines)] == expected["recordings"][0]["intervals"]
    assert "Not scored for gaps" in run("detect pump gap.csv").stdout


def test_a_saved_detector_refuses_what_would_change_it():
    run("detect db new.csv --save pump")
    for flag in ("--length 9", "--channels amps", "--since 2024-03-01", "--where id=march"):
        assert f"keeps the {flag.split()[0]} " in run(f"detect pump new.csv {flag}", 2).output
    assert "not a saved detector" in run("detect new.csv new.csv", 1).output
