"""Tables shaped like instruments' exports: read rightly, or refused with advice that works."""

import io
import pickle
import unicodedata
import uuid
import zipfile
from decimal import Decimal
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import mtsindex as mts
from mtsindex.errors import Option
from mtsindex.io.options import Options
from mtsindex.io.stream import Stream
from mtsindex.io.tables import delimited
from mtsindex.web.queries import read_upload
from tests.support.commands import answer, run

AB = np.random.default_rng(0).normal(size=(12, 2)).round(2)


def table(head, row, rows=range(12)):
    """`late` counts the rows too, but with one sample missing."""
    cells = (
        {"n": n, "late": n + (n > 6), "hour": (n + 15) % 24, "a": AB[n, 0], "b": AB[n, 1]}
        for n in rows
    )
    return head + "".join(row.format(**each, flag=int(each["n"] > 8)) + "\n" for each in cells)


def read(text, **options):
    return mts.read(io.StringIO(text), **options)


def folder(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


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


def test_the_files_of_a_load_get_one_reading(tmp_path):
    files = {
        "1.csv": table("date;a;Zähler\n", "13/01/2024 09:{n:02};1,5;{n}"),
        "2.csv": table("date;a;Zähler\n", "01/02/2024 09:{n:02};1.500;{n}", range(3)),
    }
    found = mts.read(folder(tmp_path, files))
    assert (found.channel_names, found.series[1][0, 0]) == (("a",), 1500)
    assert found.times[1][0] == np.datetime64("2024-02-01T09")
    folder(tmp_path, {"3.csv": table("date;a;Zähler\n", "14/01/2024 09:{n:02};1;{a}")})
    with pytest.raises(mts.InputError, match=r"runs like a clock in .*1\.csv, but not here"):
        mts.read(tmp_path)


def test_a_database_keeps_the_channels_that_it_has(db):
    db.add([AB[:, [0, 1, 1]]], channel_names=["Counter", "a", "anomaly"])
    ids, _ = mts.load(db, io.StringIO(table("Counter,a,anomaly\n", "{n},{a},{flag}")))
    assert db.get(ids[0]).values[:, 0].tolist() == list(range(12))


def test_a_phones_export_as_a_folder_and_as_a_zip(tmp_path):
    files = {
        "Raw Data.csv": table('"Time (s)","a","b"\n', "{n},{a},{b}"),
        "meta/device.csv": "key,value\nmodel,Q\n",
    }
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    with (tmp_path / "export.zip").open("rb") as file:
        for source in (folder(tmp_path / "export", files), tmp_path / "export.zip", file):
            np.testing.assert_array_equal(mts.read(source).series, [AB])


def test_labels_and_metadata_from_paths(tmp_path):
    names = [f"{label}/p{person}/s1.txt" for label in ("run", "sit") for person in (1, 2)]
    root = folder(tmp_path / "set", dict.fromkeys(names, table("", "{a},{b}")))
    labels = ["run", "run", "sit", "sit"]
    assert mts.read(root).labels == labels
    found = mts.read(f"{root}/{{label}}/p{{person}}/*.txt", metadata={"site": "north"})
    assert found.labels == labels
    assert [(each["person"], each["site"]) for each in found.metadata] == [
        (1, "north"),
        (2, "north"),
    ] * 2
    line = f"load {tmp_path}/db {root} --path-pattern '{{label}}/{{who}}/*.txt' --metadata rig=3"
    assert f"mtsindex tune {tmp_path}/db" in run(line).stdout.splitlines()[-1]
    assert "mtsindex tune" in run(f"load {tmp_path}/bare {root} --label-from none").stdout
    with mts.open(tmp_path / "db") as db:
        assert [item.label for item in db.items(where={"who": "p2", "rig": 3})] == ["run", "sit"]
    with pytest.raises(mts.InputError, match="fits the end of no path"):
        mts.read(root, path_pattern="{label}/*.csv")


def test_hive_folders(tmp_path):
    for label, id in (("walk", 1), ("sit%20down", 2)):
        part = folder(tmp_path, {"_SUCCESS": ""}) / f"label={label}/site=3/id={id}"
        part.mkdir(parents=True)
        pd.DataFrame(AB, columns=["a", "b"]).to_parquet(part / "part-0.parquet")
    found = mts.read(tmp_path)
    assert (found.ids, found.labels, found.metadata) == (
        [2, 1],
        ["sit down", "walk"],
        [{"site": 3}] * 2,
    )


@pytest.mark.parametrize("name", [None, "__null_dask_index__", "reading"])
def test_a_saved_index_is_no_channel(name, tmp_path):
    frame = pd.DataFrame(AB[:3], [4, 9, 5], ["a", "b"]).rename_axis(name)
    frame.to_parquet(tmp_path / "a.parquet")
    for source in (frame, tmp_path / "a.parquet"):
        np.testing.assert_array_equal(mts.read(source).series, [AB[:3]])


@pytest.mark.parametrize("names", [[None, None], ["instances", "timepoints"], ["who", "when"]])
def test_a_multi_index_gives_a_series_for_each_instance(names):
    index = pd.MultiIndex.from_product([[5, 8], range(6)], names=names)
    found = mts.read(pd.DataFrame(AB, index, ["a", "b"]))
    np.testing.assert_array_equal(found.series, AB.reshape(2, 6, 2))
    assert (found.ids, found.times[1].tolist()) == ([5, 8], list(range(6)))


def test_large_and_uuid_ids_stay_distinct():
    numbers, uuids = [2**53, 2**53 + 1], [uuid.UUID(int=1), uuid.UUID(int=2)]
    columns = pa.array(map(Decimal, numbers)), pa.array([x.bytes for x in uuids], pa.uuid())
    for column, ids in zip(columns, (numbers, list(map(str, uuids))), strict=True):
        assert mts.read(pa.table({"id": column.take([0, 0, 1, 1]), "x": AB[:4, 0]})).ids == ids


def test_an_edited_parquet_export_says_what_its_columns_say(tmp_path):
    path = tmp_path / "a.parquet"
    mts.write(
        mts.Collection([AB[:6], AB[6:]], labels=["up", "oops"], channel_names=("a", "b")), path
    )
    saved = pq.read_table(path)
    saved = saved.set_column(1, "label", pa.array(["up"] * 6 + ["down"] * 6))
    for columns, names in (
        (saved.column_names[::-1], "ba"),
        (["id", "label", "b", "mtsindex"], "b"),
    ):
        pq.write_table(saved.select(columns), path)
        found = mts.read(path)
        assert (found.channel_names, found.labels) == (tuple(names), ["up", "down"])
        np.testing.assert_array_equal(found.series[1][:, 0], AB[6:, 1])


def test_a_part_of_an_archive_can_be_sent_to_a_worker(tmp_path):
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for name in ("up/1.csv", "down/1.csv"):
            archive.writestr(name, table("time,a,b\n", "{n},{a},{b}"))
    stream = Stream(tmp_path / "all.zip", Options())
    next(iter(stream))
    (record,) = pickle.loads(pickle.dumps(stream.part([1])))
    assert (record.key, record.label, record.values.tolist()) == (
        "all.zip/up/1.csv",
        "up",
        AB.tolist(),
    )


@pytest.mark.parametrize("name", ["odometer", "x", "oilTemp", "Energy (Wh)", "steps", "v (m/s)"])
def test_a_steady_measurement_is_a_channel(name):
    found = read(table(f"time,{name},a\n", "{n},1{n:02},{a}"))
    assert found.channel_names == (name, "a")


def test_a_measurement_named_fault_is_no_flag():
    frame = pd.DataFrame({"fault": np.random.default_rng(0).permutation(99), "a": 0.5})
    assert mts.read(frame).channel_names == ("fault", "a")


def test_a_short_first_file_does_not_make_a_counter_a_channel(tmp_path):
    files = {f"{at}.csv": table("k,a\n", "{n},{a}", range(at)) for at in (4, 12)}
    with pytest.raises(mts.InputError, match="its channels are a, but"):
        mts.read(folder(tmp_path, files))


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


def test_two_levels_of_named_folders_are_in_doubt(tmp_path):
    names = [f"{label}/{person}/1.csv" for label in ("run", "walk") for person in ("ann", "bo")]
    root = folder(tmp_path / "set", dict.fromkeys(names, table("", "{a},{b}")))
    with pytest.raises(mts.InputError, match=r'"\{label\}/\{group\}/\*".*label_from="folder"'):
        mts.read(root)
    assert mts.read(root, path_pattern="{label}/{group}/*").labels == ["run"] * 2 + ["walk"] * 2
    assert mts.read(root, label_from="folder").labels == ["ann", "bo"] * 2
    run(f"load {tmp_path}/db {root} --label-from folder")
    run(f"search {tmp_path}/db {root}")  # a query needs no label
    folder(root, dict.fromkeys(names, table("label,a\n", "up,{a}")))
    assert mts.read(root).labels == ["up"] * 4
    days = dict.fromkeys(["day1/run/1.csv", "day2/sit/1.csv"], "1.5\n2\n")
    assert mts.read(folder(tmp_path / "days", days)).labels == ["run", "sit"]


@pytest.mark.parametrize("head", ["a,b\n", ""])
@pytest.mark.parametrize("odd", ["", "\n", "NaN,1.5\n", ",\n", "# a note\n", "1.5,2.5"])
def test_files_parsed_together_are_read_as_if_alone(head, odd, tmp_path):
    texts = [table(head, "{a},{b}", range(at, 12)) + odd * (at == 3) for at in range(6)]
    found = mts.read(folder(tmp_path, {f"{at}.csv": text for at, text in enumerate(texts)}))
    for series, text in zip(found.series, texts, strict=True):
        np.testing.assert_array_equal(series, read(text).series[0])
    folder(tmp_path, {"4.csv": texts[0] + "1.5,oops\n"})
    with pytest.raises(mts.InputError, match=rf"4\.csv, line {13 + bool(head)}"):
        mts.read(tmp_path)
