"""Folders, and what a load leaves in a database."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

import mtsindex as mts
from mtsindex.io import records
from mtsindex.io.options import Options
from mtsindex.io.reading import load
from mtsindex.io.stream import Stream
from mtsindex.io.tables import delimited, grouping

TABLE = "time,x,y\n0,1,2\n1,3,4\n"
TS = "@classLabel true a b\n@data\n1,2:3,4:a\n5,6:7,8:b\n"


def folder(root, files):
    for name in files:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(files[name] if isinstance(files, dict) else TABLE)
    return root


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        ("run/ann_1.csv walk/ann_1.csv walk/bo_1.csv", ["run", "walk", "walk"]),
        ("007/a.csv 1/b.csv", ["1", "007"]),
        ("run_01.csv walk(2).CSV walk-1.tsv", ["run", "walk", "walk"]),
        ("day1/run-1.csv day2/walk-1.csv", ["run", "walk"]),
        ("test/run/1.csv train/walk/1.csv", ["run", "walk"]),
        ("rec1.csv rec2.csv", [None, None]),
        ("train.csv test.csv", [None, None]),
        ("2024-01-01.csv 2024-01-02.csv", [None, None]),
    ],
)
def test_labels_from_paths(names, labels, tmp_path):
    assert mts.read(folder(tmp_path, names.split())).labels == labels


def test_files_with_an_id_column_keep_their_folder_labels_and_do_not_clash(tmp_path):
    files = dict.fromkeys(["run/a.csv", "walk/a.csv"], "id,x\n1,5\n1,6\n")
    found = mts.read(folder(tmp_path / "set", files))
    assert (found.ids, found.labels) == (["set/run/a.csv:1", "set/walk/a.csv:1"], ["run", "walk"])


def test_label_from_overrides(tmp_path):
    root = folder(tmp_path, ["ann/run_1.csv", "bo/walk_1.csv"])
    assert mts.read(root, label_from="name").labels == ["run", "walk"]
    assert mts.read(root, label_from="none").labels == [None, None]


def test_strays_are_skipped_and_columns_matched_by_name(tmp_path):
    strays = ["README", "README.txt", "notes.txt", ".DS_Store", "._a2.csv", "labels.csv", "a.png"]
    files = {"a10.csv": "Y;X;Time\n2;1;0\n4;3;1\n", "a2.csv": TABLE} | dict.fromkeys(strays, "hi")
    root = folder(tmp_path / "set", files)
    for source in (root, f"{root}/*.csv", [root / "a2.csv", root / "a10.csv"]):
        found = mts.read(source)
        assert (found.ids, found.channel_names) == (["set/a2.csv", "set/a10.csv"], ("x", "y"))
        np.testing.assert_array_equal(found.series, [[[1, 2], [3, 4]]] * 2)
    assert "notes.txt" in mts.read(root).account


def test_sources_that_are_not_there(tmp_path):
    for source in (tmp_path, tmp_path / "no.csv", f"{tmp_path}/*.csv", [], "", np.ones(3), None):
        with pytest.raises(mts.InputError):
            mts.read(source)


def test_a_second_load_of_files(db, tmp_path):
    folder(tmp_path, {"day1/a.csv": TABLE, "day2/a.csv": "Y,X\n6,5\n8,7\n", "more.ts": TS})
    assert load(db, tmp_path / "day1").ids.tolist() == ["day1/a.csv"]
    assert load(db, tmp_path / "day2").ids.tolist() == ["day2/a.csv"]
    assert load(db, tmp_path / "more.ts").ids.tolist() == ["more.ts:0", "more.ts:1"]
    assert db.get("day2/a.csv").values.tolist() == [[5, 6], [7, 8]]
    assert db.get("day1/a.csv").times.tolist() == [0, 1]
    with pytest.raises(mts.InputError, match="replace=True"):
        load(db, tmp_path / "day1")
    load(db, tmp_path / "day1", replace=True)
    assert (len(db), db.info().channel_names) == (4, ("x", "y"))


def test_a_second_load_into_numbered_items(db, tmp_path):
    folder(tmp_path, {"a.csv": TABLE, "more.ts": TS})
    loads = [load(db, tmp_path / name).ids.tolist() for name in ("more.ts", "more.ts", "a.csv")]
    assert loads == [[0, 1], [2, 3], [4]]
    assert db.get(4).metadata == {"source": "a.csv"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y\n1,2\n3,\n5,6\n", "b.csv, line 3, column 'y'.*interpolate"),
        ("x,y\n1,2\n3,inf\n", "b.csv: item 1 has inf"),
        ("x,z\n1,2\n", "b.csv: its channels are x, z.*a.csv are x, y"),
    ],
)
def test_a_bad_file_is_named_and_nothing_is_stored(text, message, db, tmp_path):
    with pytest.raises(mts.InputError, match=message):
        load(db, folder(tmp_path / "set", {"a.csv": TABLE, "b.csv": text}))
    assert len(db) == 0


def test_gaps_are_filled_on_request(db, tmp_path):
    folder(tmp_path, {"a.csv": "x,y\n1,2\n3,NA\n5,6\n"})
    load(db, tmp_path / "a.csv", missing="interpolate")
    assert db.get("a.csv").values[1].tolist() == [3, 4]


def test_companions_stay_in_step_across_chunks(db, tmp_path):
    folder(tmp_path, {"long.csv": "time,x\n" + "".join(f"{at},{-at}\n" for at in range(4200))})
    assert len(load(db, tmp_path / "long.csv", window=2, step=1).ids) == 4199
    for item in map(db.get, (0, 4095, 4096, 4198)):
        assert item.metadata == {"source": "long.csv", "start": item.id, "start_time": item.id}
        assert item.times[0] == -item.values[0, 0] == item.id


@pytest.mark.parametrize("options", [{"window": 500}, {"id_column": "a"}])
def test_memory_does_not_follow_the_size_of_a_table(options, tmp_path, monkeypatch):
    for module in (delimited, records, grouping):
        monkeypatch.setattr(module, "CHUNK_BYTES", 1 << 15)
    rows = "".join(f"{at}" + ",0.25" * 20 + "\n" for at in range(20)) * 2000
    folder(tmp_path, {"a.csv": ",".join("abcdefghijklmopqrsuvw") + "\n" + rows})
    mts.read(folder(tmp_path, ["warm.csv"]) / "warm.csv")
    tracemalloc.start()
    size = sum(each.values.nbytes for each in Stream(tmp_path / "a.csv", Options(**options)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < size / 3


def test_files_need_no_numba(tmp_path):
    script = (
        "import sys, mtsindex as mts; mts.write(mts.read(sys.stdin), sys.argv[1]); "
        "assert len(mts.read(sys.argv[1])) == 1 and 'numba' not in sys.modules"
    )
    command = [sys.executable, "-c", script, tmp_path / "out.parquet"]
    subprocess.run(command, input=TABLE, text=True, check=True)
