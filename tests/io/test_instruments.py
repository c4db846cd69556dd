"""Tables shaped like instruments' exports: read rightly, or refused with advice that works."""

import io
import unicodedata
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mtsindex as mts
from mtsindex.errors import Option
from mtsindex.io.tables import delimited
from mtsindex.web.queries import read_upload
from tests.support.commands import answer, run
from tests.support.tables import AB, folder, read, table

LAB = "Lab file\t\nX_Columns\tNo\n***End***\t\n\t\n"
LAB += "Channels\t2\t\t\nSamples\t12\t12\t\n***End***\t\t\t\n"
EXPORTS = {
    "spare clocks": (
        "epoch (ms),time,elapsed (s),a,b\n",
        "17000000{late:02}000,2024-03-01T09:00:{late:02},{late}.0,{a},{b}",
        "a,b",
    ),
    "a counter": ("// Rate: 50Hz\nCounter\ta\tb\n", "3{late:02}\t{a}\t{b}", "a,b"),
    "an unknown counter": ("time,a,Zähler,b\n", "{n},{a},{late},{b}", "a,b"),
    "an answer": ("time;a;b;anomaly\n", "{n};{a};{b};{flag}.0", "a,b"),
    "a calendar": ("day,hour,a,b\n", "{flag},{hour},{a},{b}", "a,b"),
    "a date in parts": ("Year,Month,Day,a,b\n", "2024,{flag},{hour},{a},{b}", "a,b"),
    "the time in another unit": ("time,a,b,q\n", "0.{n:02},{a},{b},{n}0", "a,b"),
    "an index": ("index,a,b\n", "{late},{a},{b}", "a,b"),
    "markers": (
        "Type\t4\tw.trc\nRate\tFrames\n50\t12\nFrame#\tTime\tToe\t\t\n\t\tX1\tY1\t\n\n",
        "{n}\t0.{n:02}\t{a}\t{b}\t",
        "Toe X1,Toe Y1",
    ),
    "a time axis each": (
        LAB + "X_Value\ta\tX_Value\tb\tComment\n",
        "{n}.5\t{a}\t{n}.5\t{b}",
        "a,b",
    ),
    "no comments": (LAB + "X_Value\ta\tb\tComment\n", "\t{a}\t{b}", "a,b"),
    "three header rows": (
        "Paths,,,\n50,,,\n,,Hip,Knee\nFrame,Sub Frame,X,X\n,,mm,mm\n",
        "{n},0,{a},{b}",
        "Hip X,Knee X",
    ),
    "a logger": (
        '"TOA5","Hut","CR6","3"\n"TIMESTAMP","RECORD","a","a_TMx","b"\n"TS","RN","C","","C"\n"","","Max","TMx","Max"\n',
        '"2024-03-01 09:{n:02}:00",{n},{a},"2024-03-01 08:{n:02}:00",{b}',
        "a,b",
    ),
    "a last semicolon": ("", "4,B,{a},{b};", None),
    "a caption": ("# Rate (Hz):= 50\n# Labels:= a\tb\n", "{a}\t{b}", "a,b"),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_only_the_measurements_are_channels(name):
    head, row, names = EXPORTS[name]
    found = read(table(head, row))
    np.testing.assert_array_equal(found.series, [AB])
    assert found.channel_names == (names and tuple(names.split(",")))


def test_every_column_of_numbers_is_accounted_for():
    text = table("time,seq,anomaly,subject,a,Zähler,b\n", "{n},{n},{flag},3,{a},{late},{b}")
    account = read(text, skip_columns=["b"]).account
    assert "Left out: seq, anomaly, Zähler, b." in account
    assert "Metadata: subject." in account


def test_times_from_the_right_column():
    head, row, _ = EXPORTS["markers"]
    np.testing.assert_array_equal(read(table(head, row)).times[0], np.arange(12) / 100)
    found = read(table("time,a\n", "2024-07-01 12:00:{n:02}.000+0200 [Europe/Rome],{a}"))
    assert found.times[0][0] == np.datetime64("2024-07-01T10:00")


def test_a_repeated_hour_keeps_its_order():
    clock = ["01:40", "02:10", "02:40", "02:10", "02:40", "03:10"]
    rows = "".join(f"a,2024-10-27 {time},{at}\n" for at, time in enumerate(clock))
    assert read("id,time,v\n" + rows).series[0].ravel().tolist() == list(range(6))


@pytest.mark.parametrize("seed", range(40))
def test_drops_jitter_and_spare_clocks_never_change_the_channels(seed):
    rng = np.random.default_rng(seed)
    rows = np.arange(rng.integers(40, 400))
    signals = {
        "noise": rng.normal(size=len(rows)),
        "walked": 12 * rows + 60 * np.sin(rows / 7 + seed),  # it rises throughout, but smoothly
        "level": rng.integers(0, 5, len(rows)),
    }
    jitter = rng.uniform(-0.3, 0.3, len(rows))
    clocks = {
        "kello": (rows + jitter) / 50,
        "uptime": (rows + jitter) / 50 + 7,
        "paused": rows + 500 * (rows > rng.integers(len(rows))),
        "wrapped": (rows + rng.integers(99)) % rng.choice([16, 100, 256]),
        "host": 1_700_000_000_000 + (20 * (rows + jitter)).astype(int),
        "PacketCounter": (rows + 65_500) % 65_536,
        "second": rows // 10 % 60,
    }
    spare = {name: each for name, each in clocks.items() if rng.random() < 0.5}
    frame = pd.DataFrame(signals | spare | ({"time": rows + jitter} if seed % 2 else {}))
    frame = frame[rng.permutation(frame.columns)][
        rng.random(len(rows)) >= rng.choice([0, 0.02, 0.15])
    ]
    for reader in (partial(mts.read, frame), partial(read, frame.to_csv(index=False))):
        try:
            found = reader()
        except mts.InputError as error:  # a noisy ramp of unknown name and unit may be anything
            doubt = str(error)
            assert ": kello runs like a clock, but may be a measurement" in doubt
            found = reader(skip_columns=["kello"])
        assert set(found.channel_names) == set(signals)


TWO_RUNS = "".join(table("", f"{unit} {{late}} {{a}} {{b}}") for unit in (1, 2))
TAGS = "time,tag,value\n" + table("", "2024-03-01 09:{n:02}:00,a,{a}")
DOUBTS = {
    "a start time": (
        "1700000000.0, 1700000000.0\n4.0, 4.0\n" + table("", "{a},{b}"),
        [({"skip_lines": 2}, [(12, 2)]), ({"header": False}, [(14, 2)])],
    ),
    "units and cycles": (
        TWO_RUNS,
        [({"id_column": 1, "time_column": 2}, [(12, 2)] * 2), ({"id_column": "none"}, [(24, 3)])],
    ),
    "two tables": (
        "Totals,,\nDay,Sum,Top\n1,50,2.5\n,,\nEpochs,,\n" + table("Line,a,b\n", "{n},{a},{b}"),
        [({"skip_lines": 5}, [(12, 2)])],
    ),
    "subjects in turn": (
        table("subject,a,b\n", "{flag},{a},{b}"),
        [({"id_column": "subject"}, [(9, 2), (3, 2)]), ({"skip_columns": "subject"}, [(12, 2)])],
    ),
    "trials of an id": (
        table("id,trial,a\n", "7,{flag},{a}"),
        [({"id_column": "id,trial"}, [(9, 1), (3, 1)]), ({"skip_columns": "trial"}, [(12, 1)])],
    ),
    "axes in turn": (
        table("time,axis,v\n", "{n},x,{a}\n{n},y,{b}"),
        [({"id_column": "axis"}, [(12, 1)] * 2), ({"tag_column": "axis"}, [(12, 2)])],
    ),
    "tags at other times": (
        TAGS + table("", "2024-03-01 09:{n:02}:30,b,{b}"),
        [({"every": "1min"}, [(11, 2)])],
    ),
    "subjects and trials": (
        "subject,trial,time,a\n"
        + "".join(table("", key + ",{n},{a}") for key in ("1,1", "1,2", "2,1")),
        [({"id_column": "subject,trial"}, [(12, 1)] * 3), ({"id_column": "none"}, [(36, 1)])],
    ),
    "a steady ramp": (
        table("a,ch2\n", "{a},2.{n:02}"),
        [({"channels": "a,ch2"}, [(12, 2)]), ({"skip_columns": "ch2"}, [(12, 1)])],
    ),
    "x and y": (
        table("x,y\n", "{n},{a}"),
        [({"channels": "x,y"}, [(12, 2)]), ({"skip_columns": "x"}, [(12, 1)])],
    ),
    "files in turn": (
        table("file,a\n", "f{flag},{a}"),
        [({"id_column": "file"}, [(9, 1), (3, 1)]), ({"skip_columns": "file"}, [(12, 1)])],
    ),
    "two ids": (
        table("case,item,a\n", "1,{flag},{a}"),
        [({"id_column": "case"}, [(12, 2)]), ({"id_column": "case,item"}, [(9, 1), (3, 1)])],
    ),
}


@pytest.mark.parametrize("name", DOUBTS)
def test_following_each_suggestion_loads_the_file(name, tmp_path):
    text, ways = DOUBTS[name]
    path = folder(tmp_path, {"a.txt": text}) / "a.txt"
    with pytest.raises(mts.InputError) as refusal:
        mts.read(path)
    suggested = {
        x[:2] for x in refusal.value.message.parts if isinstance(x, Option) and x.value is not None
    }
    assert suggested == {each for options, _ in ways for each in options.items()}
    for number, (options, shapes) in enumerate(ways):
        flags = " ".join(f"--{key.replace('_', '-')} {value}" for key, value in options.items())
        flags = flags.replace("--channels", "--columns")
        run(f"load {tmp_path}/{number} {path} {flags.replace('--header False', '--no-header')}")
        with mts.open(tmp_path / str(number)) as db:
            assert [item.values.shape for item in db.items()] == shapes


def test_a_doubt_and_a_dry_run_show_the_roles(tmp_path, monkeypatch):
    monkeypatch.chdir(
        folder(tmp_path, {"a.csv": table("time,seq,a\n", "{n},{n},{a}"), "b.txt": TWO_RUNS})
    )
    shown = run("load new a.csv --dry-run").stdout
    assert (
        f"  time  left out  channel\n  time  seq       a\n  0     0         {AB[0, 0]}\n" in shown
    )
    assert answer("load new a.csv --dry-run --window 4")["read"] == 3
    assert "  channel   left out  channel   channel\n" in run("load new b.txt --dry-run", 1).stderr
    assert not Path("new").exists()


def test_a_time_that_starts_again_in_a_later_chunk(monkeypatch):
    monkeypatch.setattr(delimited, "CHUNK_BYTES", 20)
    monkeypatch.setattr(delimited, "HEAD_LINES", 6)
    for options in ({}, {"window": 3}):
        with pytest.raises(mts.InputError, match="step 12: the time starts again"):
            read("time,a\n" + 2 * table("", "{n},{a}"), **options)


def test_a_bad_first_row_is_not_taken_for_a_title():
    with pytest.raises(mts.InputError, match="line 2, column 'value'"):
        read(TAGS.replace(f"a,{AB[0, 0]}", "a,Bad", 1))


def test_tags_become_channels():
    head = "#datatype,string,long,dateTime,dateTime,double,string\n"
    head += ",result,table,_start,_time,_value,_field\n"
    row = ",,0,2024-03-01T00:00:00Z,2024-03-01T09:{n:02}:00Z,{a},a"
    other = row.replace("{a},a", "{b},b").replace(",0,", ",1,")
    historian = TAGS + table("", "2024-03-01 09:{n:02}:00,b,{b}")
    for text in (
        historian,
        table(head, f"{row}\n{other}"),
        table(head, row) + table(f"\n{head}", other),
    ):
        found = read(text)
        np.testing.assert_array_equal(found.series, [AB])
        assert (found.channel_names, found.times[0][0]) == (
            ("a", "b"),
            np.datetime64("2024-03-01T09"),
        )
    np.testing.assert_array_equal(read(historian, channels=["b", "a"]).series, [AB[:, ::-1]])
    assert read(TAGS).channel_names == ("value",)


def test_tags_at_other_times_are_interpolated_for_items_and_queries(tmp_path):
    path = folder(tmp_path, {"a.csv": TAGS + table("", "2024-03-01 09:{n:02}:30,b,{b}")}) / "a.csv"
    expected = np.c_[AB[1:, 0], (AB[1:, 1] + AB[:-1, 1]) / 2]
    np.testing.assert_allclose(mts.read(path, every="1min").series, [expected], atol=1e-12)
    run(f"load {tmp_path}/db {path} --every 1min")
    assert "a.csv" in run(f"search {tmp_path}/db {path}").stdout


def test_a_field_has_one_type_and_a_label_of_floats_is_found(db):
    rows = "".join(f"r{x},{x},{y},1\nr{x},{x},{y},2\n" for x, y in [("09", 0.0), ("10", 1.0)])
    mts.load(db, io.StringIO("id,subject,label,x\n" + rows))
    assert [item.metadata["subject"] for item in db.items()] == ["09", "10"]
    assert [item.id for item in db.items(where={"label": 1})] == ["r10"]


def test_accents_match_in_either_form(tmp_path):
    text = table("label,durée,b\n", "née,{a},{b}")
    found = mts.read(folder(tmp_path, {"1.csv": unicodedata.normalize("NFD", text), "2.csv": text}))
    assert (found.channel_names, found.labels) == (("durée", "b"), ["née"] * 2)


def test_a_database_keeps_the_channels_that_it_has(db):
    db.add([AB[:, [0, 1, 1]]], channel_names=["Counter", "a", "anomaly"])
    ids, _ = mts.load(db, io.StringIO(table("Counter,a,anomaly\n", "{n},{a},{flag}")))
    assert db.get(ids[0]).values[:, 0].tolist() == list(range(12))


@pytest.mark.parametrize("name", ["odometer", "x", "oilTemp", "Energy (Wh)", "steps", "v (m/s)"])
def test_a_steady_measurement_is_a_channel(name):
    found = read(table(f"time,{name},a\n", "{n},1{n:02},{a}"))
    assert found.channel_names == (name, "a")


def test_a_measurement_named_fault_is_no_flag():
    frame = pd.DataFrame({"fault": np.random.default_rng(0).permutation(99), "a": 0.5})
    assert mts.read(frame).channel_names == ("fault", "a")


def test_a_row_of_bad_cells_is_not_the_header():
    with pytest.raises(mts.InputError, match="line 2: this line mixes"):
        read(table("a,b,c\nERR,OVF,1.5\n", "{a},{b},{a}"))


@pytest.mark.parametrize("head", ["a,q\n", ""])
@pytest.mark.parametrize("ramp", ["{n}", "2.{n:02}"])
def test_a_query_keeps_the_channels_of_the_database(head, ramp, tmp_path):
    text = table(head, "{a}," + ramp)
    values = np.loadtxt(io.StringIO(text), delimiter=",", skiprows=int(bool(head)))
    with mts.open(tmp_path / "db") as db:
        db.add([AB, values], channel_names=["a", "q"] if head else None)
        upload = read_upload(db, io.BytesIO(text.encode()), "q.csv", "", 10**6)
    np.testing.assert_array_equal(upload.series, [values])
    run(f"search {tmp_path}/db {folder(tmp_path, {'q.csv': text})}/q.csv")  # it must not refuse


def test_chosen_channels_keep_the_times_of_a_first_column():
    found = read(table("Aeg,a,b\n", "{late},{a},{b}"), channels=["b"])
    assert found.times[0][-1] == 12
