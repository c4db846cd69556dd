"""Tables as people save them: each reads like the clean one, or is refused with the way out."""

import csv
import gzip
import io

import numpy as np
import pandas as pd
import polars as pl
import pytest

import mtsindex as mts
from mtsindex.io.tables import delimited, frames, grouping

VALUES = [[1.5, -2], [1234.25, 4], [0.5, 6]]
CLEAN = "x,y\n1.5,-2\n1234.25,4\n0.5,6\n"


def read(text, **options):
    return mts.read(io.BytesIO(text.encode()), **options)


def lists(collection):
    return [series.tolist() for series in collection.series]


@pytest.fixture(params=["one chunk", "many chunks"])
def any_block_size(request, monkeypatch):
    if request.param == "many chunks":
        monkeypatch.setattr(delimited, "CHUNK_BYTES", 40)
        monkeypatch.setattr(grouping, "CHUNK_BYTES", 200)
        monkeypatch.setattr(delimited, "HEAD_LINES", 12)
        monkeypatch.setattr(frames, "rows_per_chunk", lambda _: 13)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "   "),
        CLEAN.replace(",", " | "),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", "\n\n,\n"),
        CLEAN + "Total,8\n",
        CLEAN.replace(",", " ").replace(".", ","),
        'x,y\n"1.5","-2"\n"1234.25",4\n0.5,"6"\n',
        "# " + CLEAN + "# the end\n",
        "Run 7, by the lake\nRate,100\n\n" + CLEAN,
        "x,y\nm,m/s\n1.5,-2\n1234.25,4\n0.5,6",
        "x,y\n-,-\n1.5,-2\n1234.25,4\n0.5,6",
        "sep=;\nx;y\n1,5;−2\n1.234,25;4\n0,5;6\n",
        '"x","y"\n"1,5",-2\n"1234,25",4\n"0,5",6\n',
        'x,y\n1.5,-2\n"1,234.25",4\n.5,+6E0\n',
        ",x,y\n0,1.5,-2\n1,1234.25,4\n2,0.5,6\n",
        "x,y\n1,1.5,-2\n2,1234.25,4\n3,0.5,6\n",
        "ID,x,y\n7,1.5,-2\n8,1234.25,4\n9,0.5,6\n",
        'x,note,y\n1.5,"a,\nb",-2\n1234.25,5" pipe,4\n0.5,,6\n',
    ],
)
def test_spellings_of_one_table(text):
    found = read(text)
    assert (lists(found), found.channel_names, found.times) == ([VALUES], ("x", "y"), [None])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("3,2,1\n4,5,6\n7,8,9\n", [[3, 2, 1], [4, 5, 6], [7, 8, 9]]),
        ("0,1,2\n4,5,6\n", [[0, 1, 2], [4, 5, 6]]),
        ("0,1,2\n4.5,5.0,6.0\n", [[4.5, 5, 6]]),
        (",0,1\n0,5,6\n1,7,8\n", [[5, 6], [7, 8]]),
        ("1\n2\n4\n", [[1], [2], [4]]),
        ("".join(f"{i / 50},{i % 3}\n" for i in range(9)), [[i % 3] for i in range(9)]),
    ],
)
def test_header_guessing(text, expected):
    found = read(text)
    assert (lists(found), found.channel_names) == ([expected], None)


@pytest.mark.parametrize(
    ("header", "cells", "expected"),
    [
        ("timestamp", "10|20", [10, 20]),
        ("Time (s)", "0.5|1", [0.5, 1]),
        (
            "t",
            "1700000000000000001|1700000000000005002",
            [1700000000000000001, 1700000000000005002],
        ),
        ("when", "2020-01-01 00:00|2020-01-02 00:01", ["2020-01-01", "2020-01-02T00:01"]),
        ("time", "2020-01-01T01:00+01:00|2020-01-01T02:00Z", ["2020-01-01", "2020-01-01T02"]),
        ("date", "1/5/20 1:00 PM|1/15/20 2:00 AM", ["2020-01-05T13", "2020-01-15T02"]),
        ("date", "01.02.2020|02.02.2020", ["2020-02-01", "2020-02-02"]),
        ("date", "1/2/2020|1/13/2020", ["2020-01-02", "2020-01-13"]),
        ("Date,Time", "12/01/2020,10:00|13/01/2020,11:00", ["2020-01-12T10", "2020-01-13T11"]),
        ("time", "00:00:01.5|00:01:00", np.array([1500, 60000], "m8[ms]")),
    ],
)
def test_a_time_column_is_kept_as_times(header, cells, expected):
    first, second = cells.split("|")
    found = read(f"{header},x,y\n{first},1,2\n{second},3,4\n")
    assert lists(found) == [[[1, 2], [3, 4]]]
    expected = np.array(expected, "M8[s]" if isinstance(expected[0], str) else None)
    np.testing.assert_array_equal(found.times[0], expected)
    assert "Channels: x, y." in found.account
    assert f"Times: {header.replace(',', ', ')}." in found.account


@pytest.mark.parametrize("stamps", [[0, 10, 10, 21, 30], [7, 6, 5, 4, 3, 2, 1, 0]])
def test_a_vague_name_is_a_time_if_it_runs_like_one(stamps):
    found = read("t,x\n" + "".join(f"{stamp},1\n" for stamp in stamps))
    assert (found.channel_names, found.times[0].tolist()) == (("x",), sorted(stamps))


def test_a_temperature_is_no_time_and_newest_first_is_reversed():
    assert read("T,p\n21,1\n20,2\n22,3\n").channel_names == ("T", "p")
    assert lists(read("time,x\n3,30\n2,20\n1,10\n")) == [[[10], [20], [30]]]


@pytest.mark.parametrize(
    ("text", "message", "option", "expected"),
    [
        ("x\ty\n1,234\t2\n5\t6\n", "line 2.*decimal=", {"decimal": ","}, [[[1.234, 2], [5, 6]]]),
        ("x;y\n1.234;2\n987;6\n", "line 2.*decimal=", {"decimal": ","}, [[[1234, 2], [987, 6]]]),
        ("x\n1,5\n2,25\n", "line 2.*decimal=", {"decimal": ","}, [[[1.5], [2.25]]]),
        ("0,1\n0.1,0.9\n", "line 1.*header=", {"header": False}, [[[0, 1], [0.1, 0.9]]]),
        ("1,oops,3\n4,5,6\n", "line 1.*skip_lines=1", {"skip_lines": 1}, [[[4, 5, 6]]]),
        (
            "x,y,z\n1,oops,3\n4,5,6\n",
            "line 2, column 'y'",
            {"channels": ["Z", 1]},
            [[[3, 1], [6, 4]]],
        ),
        ("x,y\n1,5%\n2,6%\n", "line 2, column 'y'.*channels=", {"channels": ["x"]}, [[[1], [2]]]),
        (
            "date,x\n01/02/2024,1\n02/02/2024,2\n",
            "line 2.*day or the month.*time_format=",
            {"time_format": "%d/%m/%Y"},
            [[[1], [2]]],
        ),
        (
            "run,time,x\n1,0,5\n1,1,6\n2,0,7\n2,1,8\n",
            "line 4.*id_column=",
            {"id_column": "run"},
            [[[5], [6]], [[7], [8]]],
        ),
        (
            "label,a,b\nup,1,2\ndown,4,3\n",
            'layout="rows"',
            {"layout": "rows"},
            [[[1], [2]], [[4], [3]]],
        ),
        (
            "1,2,3,4\n",
            'layout="rows"',
            {"layout": "rows", "label_column": "none"},
            [[[1], [2], [3], [4]]],
        ),
    ],
)
def test_the_message_names_the_option_that_settles_it(text, message, option, expected):
    with pytest.raises(mts.InputError, match=f"^input.*{message}"):
        read(text)
    assert lists(read(text, **option)) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("x,y\n", "no rows"),
        ("x,y\n1,2\n\n3\n4,5\n6,7\n8,9\n", "line 4: this line has 1 cells"),
        ("x,y\n1,2\n3,4\nx,y\n5,6\n", "line 4, column 'x'"),
        ('x,y\n1,2\n3,"4\n5,6\n', "line 3: a quote"),
        ("x,x\n1,2\n", "repeats a name"),
        ("id,t0,t1\na,1,2\nb,3,4\n", 'layout="rows"'),
        ("subject,time,x\n1,0,1\n2,0,2\n1,1,3\n2,1,4\n", "line 3.*id_column="),
        ("id,time,axis,v\na,0,x,1\na,0,y,2\na,1,x,3\na,1,y,4\n", "several rows for each time"),
        ("id,x\na,1\na,2\n,3\n", "line 4.*id is missing"),
        ("time,x\n1,1\n,2\n3,3\n", "line 3.*not a time"),
    ],
)
def test_broken_tables(text, message):
    with pytest.raises(mts.InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    "options",
    [
        {"colour": 1},
        {"window": 0},
        {"step": 2},
        {"layout": "wide"},
        {"channels": "x"},
        {"encoding": "?"},
    ],
)
def test_bad_options(options):
    with pytest.raises(mts.InputError, match=next(iter(options))):
        read(CLEAN, **options)


def test_encodings_are_named_and_never_guessed(tmp_path):
    path = tmp_path / "a.csv.gz"
    path.write_bytes(gzip.compress("durée\n1\n2\n".encode("cp1252")))
    with pytest.raises(mts.InputError, match="encoding="):
        mts.read(path)
    assert mts.read(path, encoding="cp1252").channel_names == ("durée",)
    assert lists(mts.read(io.StringIO(CLEAN))) == [VALUES]


@pytest.mark.usefixtures("any_block_size")
@pytest.mark.parametrize("form", ["csv", "parquet", "pandas", "indexed", "polars"])
def test_a_long_table_in_any_row_order(form, tmp_path):
    rng = np.random.default_rng(0)
    labels = ["Up", "up", "Banana", "NA", "007", "née", "=1+1"]
    values = rng.standard_normal((len(labels), 9, 2))
    rows = [
        {"Label": label, "x": x, "time": step, "id": 10 + item, "y": y, "site": f"s{item}"}
        for item, label in enumerate(labels)
        for step, (x, y) in enumerate(values[item])
    ]
    source = pd.DataFrame([rows[at] for at in rng.permutation(len(rows))])
    if form in ("csv", "parquet"):
        getattr(source, f"to_{form}")(tmp_path / "table")
        source = tmp_path / "table"
    elif form != "pandas":
        source = (
            pl.from_pandas(source).cast({"site": pl.Categorical})
            if form == "polars"
            else source.set_index(["id", "time"])
        )
    found = mts.read(source)
    order = np.array(found.ids) - 10
    assert sorted(order) == list(range(len(labels)))
    np.testing.assert_array_equal(found.series, values[order])
    np.testing.assert_array_equal(found.times, [range(9)] * len(labels))
    assert found.labels == [labels[item] for item in order]
    assert found.metadata == [{"site": f"s{item}"} for item in order]


def test_ids_with_leading_zeros_stay_text():
    assert read("id,x\n007,1\n007,2\n7,3\n").ids == ["007", "7"]


@pytest.mark.usefixtures("any_block_size")
@pytest.mark.parametrize(("window", "step"), [(5, None), (7, 2), (3, 11), (1, 1), (37, 1)])
def test_windows_never_span_two_labels(window, step):
    stretches = {"sit": range(23), "walk": range(23, 60)}
    rows = [f"{at},{at * at},{label}\n" for label, steps in stretches.items() for at in steps]
    found = read("time,x,activity\n" + "".join(rows), window=window, step=step)
    expected = [
        (label, start)
        for label, steps in stretches.items()
        for start in range(steps.start, steps.stop - window + 1, step or window)
    ]
    spans = [range(start, start + window) for _, start in expected]
    assert found.labels == [label for label, _ in expected]
    assert found.metadata == [
        {"source": "input", "start": at, "start_time": at} for _, at in expected
    ]
    assert lists(found) == [[[at * at] for at in span] for span in spans]
    np.testing.assert_array_equal(found.times, spans)


@pytest.mark.parametrize("order", ["by id", "by time", "shuffled"])
def test_long_tables_agree_with_pandas_groups(order, any_block_size):
    rng = np.random.default_rng(0)
    lengths = rng.integers(1, 12, 60)
    ids = rng.permutation(60).repeat(lengths)
    times = np.concatenate([np.arange(length) for length in lengths])
    frame = pd.DataFrame({"id": ids, "time": times, "x": rng.normal(size=len(ids))})
    frame["label"] = [f"class {id % 3}" for id in ids]
    frame["room"] = [f"room {id if id % 2 else time}" for id, time in zip(ids, times, strict=True)]
    if order != "by id":
        frame = frame.sample(frac=1, random_state=0)
        frame = frame.sort_values("time") if order == "by time" else frame
    groups = [rows.sort_values("time") for _, rows in frame.groupby("id", sort=False)]
    options = {"id_column": "id", "channels": ["x"]}
    for found in (mts.read(frame, **options), read(frame.to_csv(index=False), **options)):
        assert found.ids == [rows["id"].iloc[0] for rows in groups]
        assert found.labels == [rows["label"].iloc[0] for rows in groups]
        assert lists(found) == [rows[["x"]].to_numpy().tolist() for rows in groups]
        assert [each.tolist() for each in found.times] == [list(rows["time"]) for rows in groups]
        assert [each.get("room") for each in found.metadata] == [
            rows["room"].iloc[0] if rows["room"].nunique() == 1 else None for rows in groups
        ]


@pytest.mark.parametrize("start", ["2024-01-01T00:00:", "00:00:"])
def test_a_later_block_cannot_change_the_kind_of_time(start, monkeypatch):
    lines = ["time,x\n", *(f"{start}{second},0.5\n" for second in range(10, 20))]
    monkeypatch.setattr(delimited, "CHUNK_BYTES", len("".join(lines[5:])) - 1)
    monkeypatch.setattr(delimited, "HEAD_LINES", 5)
    with pytest.raises(mts.InputError, match=r"line 12.*'20' is not a time like the others"):
        read("".join(lines) + "20,0.5\n21,0.5\n")


@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_quoted_cells_come_back_as_the_csv_module_wrote_them(delimiter, quoting, any_block_size):
    rng, file = np.random.default_rng(0), io.StringIO()
    labels = ["<" + "".join(rng.choice(list('aé,;\t"\n\\'), 4)) + ">" for _ in range(40)]
    rows = [[label, at + 0.5, "" if at == 20 else 1.5] for at, label in enumerate(labels)]
    csv.writer(file, delimiter=delimiter, quoting=quoting).writerows([["label", "a", "b"], *rows])
    found = read(file.getvalue(), layout="rows", delimiter=delimiter)
    assert found.labels == labels
    assert lists(found) == [[[value] for value in row[1:] if value != ""] for row in rows]
