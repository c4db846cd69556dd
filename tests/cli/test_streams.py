"""`mtsindex find` and `mtsindex watch`, and the plot of matches."""

import io
import json
import select
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import mtsindex as mts
from mtsindex import plot
from tests.support.commands import answer, csv_text, run

VALUES = np.random.default_rng(0).normal(0, 50, (60, 2)).round(2)
TIMED = csv_text(np.c_[np.arange(60) / 2, VALUES], "time,x,y")
PLACES = [("a", 15, 23), ("b", 52, 60)]  # the second is final only once the stream ends
WATCH = "watch db --threshold 0.01 --measure euclidean --json"


@pytest.fixture(autouse=True)
def _patterns(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with mts.open("db") as db:
        db.add([VALUES[15:23], VALUES[52:]], labels=["a", "b"], channel_names=["x", "y"])


class Trickle(io.BytesIO):
    def read1(self, size=-1):
        return super().read1(7)


def events(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def places(result):
    return [(event["label"], event["start"], event["stop"]) for event in events(result)]


@pytest.mark.parametrize("stream", [io.BytesIO, Trickle])
@pytest.mark.parametrize(
    "text",
    [
        TIMED,
        TIMED.rstrip(),
        "\ufeffRun 7 – left\r\n\r\n" + TIMED.replace("\n", "\r\n"),
        TIMED.replace(",", ";").replace(".", ","),
        TIMED.replace("\n", ",\n,,,\n"),
        TIMED.replace("\n9.0,", "\ntime,x,y\n9.0,"),
        TIMED.partition("\n")[2],
        csv_text(VALUES, "", " "),
        csv_text(np.c_[VALUES[:, ::-1], VALUES[:, 0] ** 2], "Y\tX\tother", "\t"),
    ],
    ids=range(9),
)
def test_watch_reads_rows_as_people_write_them_however_they_arrive(text, stream):
    assert places(run(WATCH, stdin=stream(text.encode()))) == PLACES


@pytest.mark.parametrize("stream", [io.BytesIO, Trickle])
def test_matches_carry_the_streams_times(stream):
    found = events(run(WATCH, stdin=stream(TIMED.encode())))
    assert [(each["start_time"], each["end_time"]) for each in found] == [
        ("7.5", "11.0"),
        ("26.0", "29.5"),
    ]


@pytest.mark.parametrize("row", [b"1,2", b"1,,3", b"1,\xff,3", b"1,inf,3", b"Total,2,3"])
def test_a_bad_row_ends_the_stream_after_earlier_matches_unless_skipped(row):
    data = TIMED.encode().replace(b"\n20.0,", b"\n" + row + b"\n20.0,")
    stopped = run(WATCH, 1, data)
    assert places(stopped) == PLACES[:1]
    assert "line 42" in stopped.stderr
    assert "--skip-bad-rows" in stopped.stderr
    skipped = run(f"{WATCH} --skip-bad-rows", stdin=data)
    assert places(skipped) == PLACES
    assert skipped.stderr.count("line 42") == 1


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (TIMED.replace("x,y", "x,w").encode(), "the database has the channel 'y'"),
        (csv_text(VALUES[:, [0, 1, 0]], "").encode(), "Pick the columns with --columns"),
        (TIMED.encode("utf-16"), "--encoding utf-16"),
        (b"1" * 2**21, "End each row"),
    ],
    ids=range(4),
)
def test_a_stream_that_does_not_fit_is_refused(data, words):
    assert words in run(WATCH, 1, data).stderr


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals, and select on a pipe")
def test_a_match_is_written_while_the_stream_is_open_and_ctrl_c_is_quiet():
    code = (  # a background job would inherit an ignored SIGINT
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler);"
        "from mtsindex.cli import main; main()"
    )
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", code, *WATCH.split()], **pipes) as process:
        process.stdin.write("".join(TIMED.splitlines(True)[: 1 + 23 + 3]).encode())
        process.stdin.flush()
        assert select.select([process.stdout], [], [], 120)[0]
        assert json.loads(process.stdout.readline())["start"] == 15
        process.send_signal(signal.SIGINT)
        assert (process.wait(30), process.stderr.read()) == (130, b"")


def test_find_is_the_librarys():
    Path("long.csv").write_text(TIMED)
    Path("pattern.csv").write_text(csv_text(3 * VALUES[15:23] + 1, "x,y"))
    run("load long long.csv")
    rows = answer("find long pattern.csv -k 3 --plot m.png")["matches"]
    with mts.open("long") as db:
        wanted = db.find(3 * VALUES[15:23] + 1, 3)
    assert [(row["start"], row["distance"]) for row in rows] == [
        (match.start, match.distance) for match in wanted
    ]
    assert (rows[0]["start"], rows[0]["start_time"], rows[0]["end_time"]) == (15, 7.5, 11)
    assert Path("m.png").read_bytes().startswith(b"\x89PNG")
    others = answer("find long --id long.csv --steps 30:40 -k 99")["matches"]
    assert others
    assert all(row["stop"] <= 30 or row["start"] >= 40 for row in others)
    assert "as long as the pattern" in run("find db long.csv").stdout


def test_the_commands_know_the_time():
    rows = [
        f"2024-03-0{1 + at // 30}T10:00:{at % 30:02}Z,{x},{y}" for at, (x, y) in enumerate(VALUES)
    ]
    Path("log.csv").write_text("\n".join(["time,x,y", *rows]))
    Path("q.csv").write_text(csv_text(VALUES[40:50], "x,y"))
    run("load log log.csv --ids numbers")
    shown = run("find log q.csv -k 1 --since 2024-03-01T10:00:05Z --plot m.png").stdout
    assert all(each in shown for each in ("gaps: 9 windows", "2024-03-02T10:00:10", "log.csv"))
    assert "gaps" not in run("find log q.csv --max-gap inf").stdout
    assert answer("find log q.csv --since 7d")["matches"] == []
    assert "--until has no time zone" in run("find log q.csv --until 2024-03-02", 1).stderr
    run("load cut log.csv --window 10")
    lines = run("search cut q.csv --since 2024-03-02T00:00Z").stdout.splitlines()
    assert (len(lines), lines[2].split()[-2:]) == (5, ["log.csv", "2024-03-02T10:00:10+00:00"])
    (pair,) = run("pairs cut --within 99 --until 2024-03-01T10:00:15Z").stdout.splitlines()[2:]
    assert pair.endswith("log.csv 2024-03-01T10:00:10+00:00")


def test_watch_fills_and_resamples_by_the_times():
    Path("part.csv").write_text("time,x,y\n0,0,0\n1,1,2\n10,10,20\n")
    run("load even part.csv --every 2")
    stream = "time,x,y\n96,50,0\n100,0,0\n101,,2\n107,7,\n110,10,20\n113,0,0\n"
    (event,) = events(run(WATCH.replace("db", "even") + " --missing interpolate", stdin=stream))
    assert (event["start"], event["start_time"], event["end_time"]) == (2, 100, 110)
    dead = "time,x,y\n" + "".join(f"{at},{at - 4},\n" for at in range(20))
    (event,) = events(run(WATCH.replace("db", "even") + " --channels x", stdin=dead))
    assert event["start_time"] == 4


def test_the_plot_of_matches_is_over_time():
    dates = pytest.importorskip("matplotlib.dates")
    db, times = mts.open(None), np.datetime64("2024-03-01T00") + np.arange(60)
    db.add([VALUES], times=[times])
    figure = pytest.importorskip("matplotlib.figure").Figure()
    (ax,) = plot.matches(db, db.find(VALUES[24:36], 1), axes=[figure.subplots()])
    shaded = ax.collections[0].get_paths()[0].get_extents().intervalx
    assert 24 * (shaded - dates.date2num(times[0])) == pytest.approx([23.5, 35.5])


def test_the_plot_shades_each_match_and_keeps_a_spike_of_a_long_recording():
    figure = pytest.importorskip("matplotlib.figure").Figure()
    long = np.zeros(50_000)
    long[31_234] = 1
    db = mts.open(None)
    db.add([long, long[31_200:31_300] / 2], ids=["$a$", "b"])
    found = db.find(long[31_230:31_240], 2, measure=mts.Euclidean())
    first, second = plot.matches(db, found, axes=figure.subplots(2))
    for ax, start, rank in ((first, 31_230, "1"), (second, 30, "2")):
        (shade,) = ax.collections[0].get_paths()
        assert shade.get_extents().intervalx.tolist() == [start - 0.5, start + 9.5]
        assert [text.get_text() for text in ax.texts] == [rank]
    steps, heights = first.lines[0].get_data()
    assert len(steps) <= 4000
    assert abs(steps[heights.argmax()] - 31_234) < 25
    with pytest.raises(mts.InputError, match="no matches"):
        plot.matches(db, found[:0])
