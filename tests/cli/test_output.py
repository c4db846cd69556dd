"""Long and awkward answers, in each form that the command line writes."""

import csv
import io
import json
import os
import sys
from datetime import date
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import mtsindex as mts
from mtsindex.cli import output
from tests.support.commands import answer, run

SERIES = np.random.default_rng(0).standard_normal((300, 8, 2))


@pytest.fixture
def db(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(output, "_CHUNK_ROWS", 7)
    np.save("q.npy", SERIES[:3])
    labels = [str(n // 2) for n in range(300)]
    facts = [{"day": date(2024, 1, 2)} if n % 2 else {"rank": "=a,\nb"} for n in range(300)]
    with mts.open("db") as database:
        database.add(SERIES, labels=labels, metadata=facts, channel_names=["x", "y"])
        yield database


def csv_rows(line):
    return list(csv.DictReader(io.StringIO(run(f"{line} --csv").stdout)))


def test_hits_of_many_blocks_are_whole_in_every_form(db):
    hits = [hit for found in db.search_many(SERIES[:3], 20) for hit in found]
    results = answer("search db q.npy -k 20")["results"]
    written = [(hit["id"], hit["distance"]) for each in results for hit in each["hits"]]
    assert written == [hit[:2] for hit in hits]
    rows = csv_rows("search db q.npy -k 20")
    assert [(int(r["id"]), float(r["distance"]), r["label"]) for r in rows] == [h[:3] for h in hits]
    assert [int(row["rank"]) for row in rows] == [*range(1, 21)] * 3
    facts = [("2024-01-02", "") if hit.id % 2 else ("", "'=a,\nb") for hit in hits]
    assert [(row["day"], row["metadata.rank"]) for row in rows] == facts
    lines = [line.split() for line in run("search db q.npy -k 20").stdout.splitlines()]
    assert [int(cells[-1]) for cells in lines if cells and cells[0].isdecimal()] == [
        hit.id for hit in hits
    ]


@pytest.mark.parametrize("within", [0, 0.01])
def test_no_pairs_and_many(db, within):
    expected = list(db.pairs(within=within))
    assert len(expected) > 7 if within else not expected
    line = f"pairs db --within {within}"
    assert [tuple(pair.values()) for pair in answer(line)["pairs"]] == expected
    assert [tuple(map(float, row.values())) for row in csv_rows(line)] == expected
    assert len(run(line).stdout.splitlines()) == 1 + bool(expected) + len(expected)


def test_json_holds_what_its_encoder_refuses():
    values = [np.int64(1), np.timedelta64(2, "s"), date(2024, 1, 2), np.float32("inf")]
    assert json.loads(output.json_text(values)) == [1, 2, "2024-01-02", "inf"]
    assert json.loads(output.json_text({"far": [np.inf]})) == {"far": ["inf"]}


def test_a_table_is_aligned_by_the_width_on_screen():
    rows = [("波", 1, None), ("a\n", 100, None)]
    assert output.table_lines(("label", "n", "empty"), rows) == [
        "label    n",
        "波       1",
        "a\\n    100",
    ]


def test_text_is_compared_as_numbers_past_the_first_items(db):
    items = answer("info db --where label>=9")["items"]
    assert [item["id"] for item in items] == list(range(18, 300))


def test_a_band_is_learned_on_channels_given_by_name(db):
    by_name, by_place = (
        answer(f"learn db --kind radius --channels {each}")["measure"] for each in ("y", 1)
    )
    assert by_name == by_place | {"channels": ["y"]}


def test_a_number_too_long_for_python_is_refused(db):
    assert "--queries" in run(f"compare db --queries {'9' * 5000}", 2).stderr
    assert "Error" in run(f"learn db --json --max-radius {'9' * 5000}", 1).stderr


@pytest.mark.skipif(sys.platform == "win32", reason="needs fcntl")
@pytest.mark.parametrize("line", ["export db out.npz", "load new q.npy"])
def test_what_is_written_gets_a_full_sync_on_macos(db, monkeypatch, line):
    import fcntl

    synced = []
    macos = SimpleNamespace(platform="darwin", maxsize=sys.maxsize)
    monkeypatch.setattr("mtsstore.files.system.sys", macos)
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda file, _: synced.append(os.fstat(file).st_ino))
    run(line)
    assert synced[-1] == Path().stat().st_ino  # the folder that holds the new name
    assert "export" not in line or synced[0] == Path("out.npz").stat().st_ino
