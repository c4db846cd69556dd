"""EDF, WAV, MATLAB, Excel and JSON, the rules of .ts and .arff, and formats that are not read."""

import io
import json
import zipfile
from pathlib import Path

import edfio
import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from scipy.io import savemat, wavfile

import mtsindex as mts
from mtsindex.web.queries import read_upload

AB = np.random.default_rng(0).uniform(-1, 1, (20, 2)).round(2)
FRAME = pd.DataFrame(
    {"time": pd.date_range("2024-03-01", periods=20, freq="100ms"), "a": AB[:, 0], "b": AB[:, 1]}
)


def signals(kind, rates=(10, 10)):
    return [
        kind(AB[:: 10 // rate, at].copy(), rate, label="ab"[at], physical_range=(-1, 1))
        for at, rate in enumerate(rates)
    ]


WRITERS = {
    "a.edf": lambda path: edfio.Edf(signals(edfio.EdfSignal)).write(path),
    "a.bdf": lambda path: edfio.Bdf(signals(edfio.BdfSignal)).write(path),
    "a.wav": lambda path: wavfile.write(path, 10, (AB * 32767).astype("i2")),
    "vectors.mat": lambda path: savemat(
        path, {"s": {"t": np.arange(20) / 10, "a": AB[:, 0], "b": AB[:, 1], "rate": 10}}
    ),
    "matrix.mat": lambda path: savemat(path, {"m": np.c_[np.arange(20) / 10, AB]}),
    "a.xlsx": lambda path: FRAME.to_excel(path, index=False, startrow=2, engine="xlsxwriter"),
    "records.json": lambda path: FRAME.to_json(path, orient="records", date_format="iso"),
    "columns.json": lambda path: FRAME.set_index("time").to_json(path, date_format="iso"),
    "nested.json": lambda path: path.write_text(
        json.dumps(
            {
                "unit": "g",
                "rows": [{"t": n / 10, "acc": {"a": a, "b": b}} for n, (a, b) in enumerate(AB)],
            }
        )
    ),
    "a.jsonl": lambda path: FRAME.to_json(path, orient="records", lines=True, date_format="iso"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_alone_and_in_a_zip(name, tmp_path):
    WRITERS[name](path := tmp_path / name)
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        archive.write(path, name)
    for source in (path, tmp_path / "all.zip", tmp_path):
        found = mts.read(source)
        np.testing.assert_allclose(found.series, [AB], atol=1e-4)
        steps = np.diff(found.times[0])
        np.testing.assert_allclose(
            steps / np.timedelta64(1, "s") if steps.dtype.kind == "m" else steps, 0.1
        )
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(mts.InputError, match=name):
        mts.read(path)


def test_an_old_excel_workbook():
    """pump.xls was written with xlwt: a title, an empty row, the header and three rows."""
    found = mts.read(Path(__file__).with_name("pump.xls"))
    assert found.channel_names == ("a", "b")
    assert found.series[0].tolist() == [[1.5, 4], [-2, 0.25], [3, 1]]
    np.testing.assert_array_equal(found.times[0], np.datetime64("2024-03-01T00") + np.arange(3))


def test_signals_of_two_rates(tmp_path):
    edfio.Edf(signals(edfio.EdfSignal, (10, 5))).write(path := tmp_path / "a.edf")
    with pytest.raises(mts.InputError, match='every="100ms"'):
        mts.read(path)
    assert mts.read(path, every="100ms").series[0].shape == (19, 2)
    np.testing.assert_allclose(mts.read(path, every="200ms").series, [AB[::2]], atol=1e-4)
    np.testing.assert_allclose(mts.read(path, channels=["b"]).series, [AB[::2, 1:]], atol=1e-4)


def test_a_sheet_or_a_variable_is_chosen_by_name(tmp_path):
    with pd.ExcelWriter(book := tmp_path / "a.xlsx", engine="xlsxwriter") as writer:
        FRAME.to_excel(writer, sheet_name="x", index=False)
        FRAME[:3].to_excel(writer, sheet_name="y", index=False)
    savemat(arrays := tmp_path / "a.mat", {"x": AB, "y": AB[:3]})
    for path, name in ((book, "sheet"), (arrays, "variable")):
        with pytest.raises(mts.InputError, match=f'{name}="x"'):
            mts.read(path)
        np.testing.assert_array_equal(mts.read(path, **{name: "x"}).series, [AB])


def test_a_cell_array_has_a_series_in_each_cell(tmp_path):
    savemat(tmp_path / "a.mat", {"trials": np.array([AB, AB[:5]], object)})
    assert [each.shape for each in mts.read(tmp_path / "a.mat").series] == [(20, 2), (5, 2)]


def test_a_stray_cell_does_not_exhaust_memory(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", 1)
        sheet.write("ZZ100000", 1)
    with pytest.raises(mts.InputError, match="stray cells"):
        mts.read(tmp_path / "a.xlsx")


def test_an_upload_is_measured_through_two_layers_of_packing(db):
    inner, outer = io.BytesIO(), io.BytesIO()
    savemat(inner, {"x": np.zeros(50_000)}, do_compression=True)
    with zipfile.ZipFile(outer, "w") as archive:
        archive.writestr("a.mat", inner.getvalue())
    with pytest.raises(mts.InputError, match="Unpacked"):
        read_upload(db, io.BytesIO(outer.getvalue()), "a.zip", "", 100_000)
    assert (
        len(read_upload(db, io.BytesIO(outer.getvalue()), "a.zip", "", 10**6).series[0]) == 50_000
    )


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"\x89HDF\r\n\x1a\n", "HDF5, a format that mtsindex does not read"),
        (bytes(range(256)), "a binary file, a format that mtsindex does not read"),
        ("x\n1\n".encode("utf-16"), "not utf-8 text"),
        ("x\n1\n".encode("utf-16-le"), "not utf-8 text"),
    ],
)
def test_other_binary_files_are_named(data, message):
    with pytest.raises(mts.InputError, match=message):
        mts.read(io.BytesIO(data))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"data": []}', "needs one list of records"),
        ('{"data": {}}', "needs one list of records"),
        ('{"columns": ["a"], "index": [0], "data": [[1, 2]]}', "not a table"),
        (f'[{{"x": {10**30}}}, {{"x": 2}}]', "not a table"),
    ],
)
def test_json_that_holds_no_table_is_refused(text, message):
    with pytest.raises(mts.InputError, match=message):
        mts.read(io.StringIO(text))


@pytest.mark.parametrize(
    "text",
    [
        "@classLabel true caf\u00e9\n@data\n1,2:cafe\u0301\n",
        "@attribute a real\n@attribute class {cafe\u0301}\n@data\n1,cafe\u0301\n",
    ],
)
def test_a_label_has_its_accents_joined_as_in_a_table(text):
    assert mts.read(io.StringIO(text)).labels == ["caf\u00e9"]


def test_arff_comments_and_tabs():
    head = "@relation r\n@attribute a numeric% first\n@attribute b real % second\n"
    head += "@attribute class {x,'5%'}\n@data\n"
    found = mts.read(io.StringIO(head + "1,2,x % checked, twice\n3\t4\t'5%'\n"))
    assert ([each.ravel().tolist() for each in found.series], found.labels) == (
        [[1, 2], [3, 4]],
        ["x", "5%"],
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [("1,2,3:a", "3 steps"), ("1,2:c", "class 'c'"), ("1,2:3,4:a", "2 channels")],
)
def test_ts_rows_must_agree_with_the_header(line, message):
    head = "@univariate true\n@equalLength true\n@seriesLength 2\n@classLabel true a b\n@data\n"
    with pytest.raises(mts.InputError, match=f"line 6: .*{message}"):
        mts.read(io.StringIO(head + line))
