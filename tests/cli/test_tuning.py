"""`tune`, `learn-measure`, and the other commands under a stored or fitted measure."""

import json
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest

import mtsindex as mts
from tests.support.commands import answer, csv_text, run


@pytest.fixture
def db(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    series = np.random.default_rng(0).normal(size=(24, 16, 3))
    series[::2, :, 1] += 3 * np.sin(np.arange(16) + np.arange(12)[:, None])
    with mts.open("db") as database:
        database.add(series, labels=["tremor", "steady"] * 12, channel_names=["x", "y", "z"])
        yield database


def distances(flags):
    return [hit["distance"] for hit in answer(f"search db --id 0 {flags}")["results"][0]["hits"]]


def test_tune_stores_what_later_commands_use(db):
    output = run("tune db").output
    assert "1-NN error" in output
    assert isinstance(db.default_measure, mts.Embedding)
    name = repr(db.default_measure)
    for text in (output, run("info db").output, run("pairs db").output):
        assert name in text
    assert answer("pairs db")["measure"] == {"name": "Embedding", "summary": name}
    assert distances("") == db.search(db.get(0)).distances.tolist()
    assert "--measure" in run("search db --id 0 --band 2", code=2).output
    assert answer("tune db")["rows"][0]["measure"] == "Embedding"
    assert answer("tune db --reset")["measure"]["name"] == "Eros"


def test_flags_change_the_stored_measure_unless_one_is_named(db):
    db.set_default_measure(mts.DTW(band=2))
    assert distances("--normalize") == distances("-m dtw --band 2 --normalize")
    assert answer("search db --id 0 -m dtw")["measure"] == mts.measure_to_json(mts.DTW())


def test_every_saved_form_of_an_embedding_is_a_measure(db):
    measure = mts.learn_measure(db, channels=["x", "y"])
    measure.save("python.embedding")
    run("learn-measure db --channels x,y --save learned.json")
    run("compare db -m python.embedding --save best.json")
    threshold = answer("calibrate db -m learned.json --save limit.json")["threshold"]
    expected = db.search(db.get(0), measure=measure).distances
    for file in ("python.embedding", "learned.json", "best.json"):
        assert distances(f"-m {file}") == expected.tolist()
    assert distances("-m limit.json") == expected[expected <= threshold].tolist()
    assert "cannot change" in run("search db --id 0 -m best.json --normalize", code=2).output
    Path("printed.json").write_text(json.dumps(answer("learn-measure db --set-default")))
    assert db.default_measure == mts.learn_measure(db)
    assert "does not hold it" in run("search db --id 0 -m printed.json", code=1).output
    run("learn-measure db", code=2)


def test_info_advises_a_scale_only_until_a_measure_is_stored(db):
    db.add(np.tile(np.arange(16.0)[:, None] * [1000, 1, 1], (999, 1, 1)))
    assert "--scale auto" in run("info db").output
    db.set_default_measure(
        mts.learn_measure(db, where={"label": "steady"})
    )  # which refuses that flag
    assert "--scale auto" not in run("info db").output


def test_the_printed_search_leaves_out_what_calibrate_did(db):
    stranger = 5 + db.get(0).values
    Path("stranger.csv").write_text(csv_text(stranger))
    db.add([stranger])  # unlabelled
    printed = run("calibrate db -m dtw --save limit.json").output.rpartition("mtsindex ")[2]
    assert answer(printed.replace("FILE", "stranger.csv"))["results"][0]["hits"] == []
    assert answer("search db stranger.csv -m limit.json --where id=24")["results"][0]["hits"]
    assert answer("search db stranger.csv -m limit.json --max-distance 0")["results"][0]["hits"]


def test_a_saved_threshold_brings_a_filter_on_time(db):
    db.update(range(12), metadata={"at": datetime(2024, 1, 1)})
    db.update(range(12, 24), metadata={"at": datetime(2025, 1, 1)})
    run("calibrate db -m euclidean --where 'at>2024-06-01' --false-reject 0 --save limit.json")
    assert {pair["first"] for pair in answer("pairs db -m limit.json -k 1")["pairs"]} == {
        *range(12, 24)
    }
    stream = csv_text(np.vstack([db.get(3).values, db.get(20).values]))
    lines = run("watch db -m limit.json --json", stdin=stream).stdout.splitlines()
    assert min(json.loads(line)["id"] for line in lines) >= 12
