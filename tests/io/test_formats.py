"""The field's own formats, NumPy's, and exports there and back."""

import io
from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import pytest

import mtsindex as mts
from mtsindex.io.formats import exports, parquet
from mtsindex.io.reading import load
from tests.support import datasets

SUFFIXES = [".parquet", ".ts", ".npz"]
LABELS = ["Up", "up", "Banana", "NA", "007", "née", "=1+1", None, "a: b,\nc", "", "?", 7, 0.5]


def read(text, **options):
    return mts.read(io.StringIO(text), **options)


def saved(save, *arrays, **named):
    file = io.BytesIO()
    save(file, *arrays, **named)
    return io.BytesIO(file.getvalue())


def exactly(collection):
    arrays = [
        None if array is None else (array.dtype, array.shape, array.tobytes())
        for array in collection.series + collection.times
    ]
    metadata = [sorted(entries.items()) for entries in collection.metadata]
    return arrays, repr((collection.ids, collection.labels, metadata, collection.channel_names))


def test_timestamps_in_ts():
    found = read(
        "@timeStamps true\n@targetLabel true\n@data\n"
        "(2020-01-01 00:00:00,1.5),(2020-01-01 00:01:00,2.5):0.7\n"
    )
    assert (found.series[0].tolist(), found.labels) == ([[1.5], [2.5]], [0.7])
    assert found.times[0].tolist() == [datetime(2020, 1, 1), datetime(2020, 1, 1, 0, 1)]


def test_ts_keeps_label_case_and_gaps_and_cuts_padding():
    found = read("@classLabel true Up NaNa\n@DATA\n1,?,3:4,5,6:Up\n\n7,NaN:8,?:NaNa\n")
    np.testing.assert_array_equal(found.series[0], [[1, 4], [np.nan, 5], [3, 6]])
    assert (found.series[1].tolist(), found.labels) == ([[7, 8]], ["Up", "NaNa"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("@classLabel false\n@data\n1,2\n3,x\n", "line 4: 'x' is not a number"),
        ("@classLabel false\n@data\n1,2:3\n", "line 3: its channels have different lengths"),
        ("@classLabel false\n@data\n1,2:3,4\n1,2\n", "line 4: this series has 1 channels"),
        ("@classLabel true a\n@data\n1,2:3,4\n", "line 3: the label is missing"),
        ("@timeStamps true\n@data\n(1,2):(2,2)\n", "line 3: its channels have different times"),
        ("@problemName a\n1,2\n", "no @data"),
        ("@relation a\n@attribute a real\n@attribute b real\n@data\n{1 2}\n", "line 5.*sparse"),
    ],
)
def test_broken_ts_and_arff(text, message):
    with pytest.raises(mts.InputError, match=message):
        read(text)


def test_flat_and_relational_arff():
    steps = "@attribute a numeric\n@ATTRIBUTE 'b c' REAL\n"
    label = "@attribute class {'a, b',c}\n@data\n"
    flat = read(f"@relation r\n{steps}{label}1, 2, 'a, b'\n3,?,c\n")
    assert [each.tolist() for each in flat.series] == [[[1], [2]], [[3]]]
    assert flat.labels == ["a, b", "c"]
    nested = read(f"@relation r\n@attribute r relational\n{steps}@end r\n{label}'1,2\\n3,4',c\n")
    assert (nested.series[0].tolist(), nested.labels) == ([[1, 3], [2, 4]], ["c"])


def test_ucr_rows_by_name_and_otherwise_by_option(tmp_path):
    text = "".join(f" {row % 2 + 1:.7e}" + f"  {row + 0.5}" * (20 + row) + "\n" for row in range(4))
    (tmp_path / "A_TRAIN").write_text(text)
    for found in (mts.read(tmp_path / "A_TRAIN"), read(text, layout="rows")):
        assert found.labels == ["1", "2", "1", "2"]
        assert [each.shape for each in found.series] == [(20 + row, 1) for row in range(4)]
    with pytest.raises(mts.InputError, match="layout="):
        read("".join(f"{row % 2}" + "\t0.5" * 20 + "\n" for row in range(4)))


def test_npy_shapes():
    cube = np.arange(240, dtype=np.float32).reshape(2, 40, 3)
    for array in (cube, np.asfortranarray(cube), cube.astype(">f4")):
        found = mts.read(saved(np.save, array))
        np.testing.assert_array_equal(np.array(found.series), cube, strict=True)
    aeon, matrix = cube.transpose(0, 2, 1), cube[0]
    for array, option in ((aeon, "channels_first="), (matrix, "layout=")):
        with pytest.raises(mts.InputError, match=option):
            mts.read(saved(np.save, array))
    for array, options, expected in (
        (aeon, {"channels_first": True}, cube),
        (matrix, {"layout": "columns"}, [matrix]),
        (matrix, {"layout": "rows"}, matrix[:, :, None]),
        (matrix, {"window": 20, "channels": [3]}, matrix[:, 2].reshape(2, 20, 1)),
    ):
        np.testing.assert_array_equal(mts.read(saved(np.save, array), **options).series, expected)


def test_npz_conventions():
    cube = np.arange(24.0).reshape(2, 4, 3)
    found = mts.read(saved(np.savez_compressed, X=cube, y=["a", "b"], age=[30, 40]))
    np.testing.assert_array_equal(found.series, cube)
    assert (found.labels, found.metadata[1]["age"]) == (["a", "b"], 40)
    found = mts.read(saved(np.savez, X_train=cube, y_train=[1, 2], X_test=cube[:1], y_test=[3]))
    assert (found.labels, found.metadata[2]["split"]) == ([1, 2, 3], "test")
    assert mts.read(saved(np.savez, left=cube[0], right=cube[1, :2])).ids == ["left", "right"]


def test_pickles_and_cut_files_are_refused():
    ragged = np.array([np.ones(2), np.ones(3)], object)
    for file in (saved(np.save, ragged), saved(np.savez, X=ragged)):
        with pytest.raises(mts.InputError, match="pickled"):
            mts.read(file)
    whole = [saved(save, np.ones(99)) for save in (np.save, np.savez)]
    for file in (*whole, saved(pd.DataFrame({"x": [1]}).to_parquet)):
        with pytest.raises(mts.InputError):
            mts.read(io.BytesIO(file.getvalue()[:-50]))


def awkward(uniform):
    rng, count = np.random.default_rng(0), len(LABELS)
    series = [
        rng.standard_normal((1 + at, 2)) * 10.0 ** rng.integers(-30, 30) for at in range(count)
    ]
    series[0][0] = -0.0, 5e-324
    kinds = ["M8[s]"] if uniform else ["M8[ns]", "M8[D]", "m8[ms]", "f8", "i8"]
    fields = {"n": 2**70, "on": True, "day": date(2020, 1, 2), "x": 0.1, "no": None, "s": "1\n"}
    return mts.Collection(
        [each.astype("f4" if uniform or at % 2 else "f8") for at, each in enumerate(series)],
        list(range(5, 5 + count)) if uniform else [f"{at:03}:é" for at in range(count)],
        [None] * count if uniform else LABELS,
        [{}, {"at": datetime(2020, 1, 2, 3, tzinfo=UTC)}] + [fields] * (count - 2),
        [None] + [np.arange(1 + at).astype(kinds[at % len(kinds)]) for at in range(1, count)],
        None if uniform else ("time", "µ, V"),
    )


@pytest.mark.parametrize("uniform", [False, True])
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_through_export_load_and_export(suffix, uniform, db, tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "rows_per_chunk", lambda _: 7)
    given, path = awkward(uniform), tmp_path / f"out{suffix}"
    assert mts.write(given, path) == len(given)
    assert exactly(mts.read(path)) == exactly(given)
    load(db, path)
    mts.write(db, path)
    assert exactly(mts.read(path)) == exactly(given)
    for ids in (given.ids[2:4], []):
        assert mts.write(db, path, where={"id": {"$in": ids}}) == len(ids)
        assert mts.read(path).ids == ids


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_failed_write_changes_nothing(suffix, tmp_path):
    path = tmp_path / f"out{suffix}"
    path.write_text("before")
    for parts in ({"series": [[1], [[1, 2]]]}, {"series": [[1]], "metadata": [{"a": [1]}]}):
        with pytest.raises(mts.InputError):
            mts.write(mts.Collection(**parts), path)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "before")
    with pytest.raises(mts.StorageError):
        mts.write(mts.Collection([[1]]), path / path.name)


def test_an_edited_ts_export_is_not_matched_to_old_notes(tmp_path):
    path = tmp_path / "out.ts"
    mts.write(mts.Collection([[1, 2], [3, 4]], ["a", "b"]), path)
    path.write_text(path.read_text().replace("\n1,2\n", "\n"))
    with pytest.raises(mts.InputError, match="changed after"):
        mts.read(path)


def test_other_tools_read_the_exports(tmp_path):
    from aeon.datasets import load_from_ts_file

    cube = np.random.default_rng(0).standard_normal((2, 5, 3))
    for suffix in SUFFIXES:
        given = mts.Collection(cube, labels=["a", "b"], channel_names=("x", "y", "z"))
        mts.write(given, tmp_path / f"out{suffix}")
    series, labels = load_from_ts_file(str(tmp_path / "out.ts"))
    frame = pd.read_parquet(tmp_path / "out.parquet")
    with np.load(tmp_path / "out.npz") as arrays:
        for values in (series.transpose(0, 2, 1), frame[["x", "y", "z"]], arrays["values"]):
            np.testing.assert_array_equal(np.reshape(np.array(values), cube.shape), cube)
        assert list(labels) == list(frame["label"][::5]) == list(arrays["labels"]) == ["a", "b"]


@pytest.fixture
def published():
    if (folder := datasets.data_folder()) is None:
        pytest.skip("needs MTSINDEX_DATA")
    return folder / "formats"


def test_published_files_agree_with_aeon(published):
    from aeon.datasets import load_from_arff_file, load_from_ts_file

    paths = [path for path in published.iterdir() if path.is_file()]
    assert paths
    for path in paths:
        twin = published / f"{path.stem.replace('Gun_Point', 'GunPoint')}.ts"
        reader, twin = (load_from_ts_file, twin) if twin.exists() else (load_from_arff_file, path)
        series, labels = reader(str(twin))
        found = mts.read(path)
        assert [str(label).lower() for label in found.labels] == list(map(str, labels)), path
        for ours, theirs in zip(found.series, series, strict=True):
            assert np.isnan(theirs.T[len(ours) :]).all()
            tolerance = 1e-7 if path.suffix in ("", ".txt") else 0  # these have fewer digits
            np.testing.assert_allclose(ours, theirs.T[: len(ours)], tolerance, err_msg=path.name)


def test_published_signs_agree_with_the_npz(published):
    signs, found = datasets.load("AUSLAN"), mts.read(published / "tctodd")
    assert len(found) == len(list(published.glob("tctodd/*/*.tsd")))
    for series, label in zip(found.series, found.labels, strict=True):
        same = np.flatnonzero(signs.labels == {"her": "his_hers"}.get(label, label))
        twins = [signs.series[at] for at in same if signs.series[at].shape == series.shape]
        assert any(np.allclose(twin, series, 1e-6, 0) for twin in twins)
    whole = mts.read(published.parent / "AUSLAN.npz")
    assert whole.labels == signs.labels.tolist()
    assert all(map(np.array_equal, whole.series, signs.series))


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_exports_of_many_groups(suffix, tmp_path, monkeypatch):
    groups = exports.Staged.groups
    monkeypatch.setattr(exports.Staged, "groups", lambda staged, _=0: groups(staged, 1000))
    rng = np.random.default_rng(0)
    series = [rng.normal(size=(1 + at % 7, 2)).astype("df"[at % 2]) for at in range(40)]
    times = [np.arange(len(each)) + at if at % 3 else None for at, each in enumerate(series)]
    given = mts.Collection(series, labels=[f"c{at}" for at in range(40)], times=times)
    mts.write(given, tmp_path / f"a{suffix}")
    assert exactly(mts.read(tmp_path / f"a{suffix}")) == exactly(given)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_an_export_writes_what_is_masked_or_missing_as_a_gap(suffix, tmp_path):
    series = np.ma.array([1, -999, 3], ">f4", mask=[False, True, False])
    mts.write(mts.Collection([series], metadata=[{"at": pd.NaT}]), tmp_path / f"a{suffix}")
    found = mts.read(tmp_path / f"a{suffix}")
    np.testing.assert_array_equal(found.series[0], np.float32([[1], [np.nan], [3]]), strict=True)
    assert found.metadata == [{"at": None}]


@pytest.mark.parametrize(
    ("companions", "message"),
    [
        ({"metadata": [{"at": np.datetime64(1, "ns")}]}, "finer than a microsecond"),
        ({"metadata": [{"at": pd.Timestamp(1)}]}, "finer than a microsecond"),
        ({"metadata": [["a"]]}, "must be a dict"),
        ({"times": [np.array([2**63], np.uint64)]}, "9223372036854775808 at row 0"),
    ],
)
def test_an_export_refuses_what_would_come_back_changed(companions, message, tmp_path):
    with pytest.raises(mts.InputError, match=message):
        mts.write(mts.Collection([[1.0]], **companions), tmp_path / "a.npz")
    assert not list(tmp_path.iterdir())
