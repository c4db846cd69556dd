"""Folders and archives: many files in one load, and what their paths say."""

import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest

import mtsindex as mts
from mtsindex.io.options import Options
from mtsindex.io.stream import Stream
from tests.support.commands import run
from tests.support.tables import AB, folder, read, table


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


def test_a_short_first_file_does_not_make_a_counter_a_channel(tmp_path):
    files = {f"{at}.csv": table("k,a\n", "{n},{a}", range(at)) for at in (4, 12)}
    with pytest.raises(mts.InputError, match="its channels are a, but"):
        mts.read(folder(tmp_path, files))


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
