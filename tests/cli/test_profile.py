"""`mtsindex motifs` and `mtsindex discords`, and the plot of motifs."""

import csv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import mtsindex as mts
from mtsindex import plot
from tests.support.commands import answer, run


@pytest.fixture(autouse=True)
def db(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cycles = np.sin(np.arange(600)[:, None] * np.pi / [10, 5])
    values = cycles + np.random.default_rng(0).normal(0, 0.02, (600, 2))
    values[400:405] = 3
    with mts.open("db") as opened:
        opened.add([values], ids=["=pump"], times=[np.arange(600.0)], metadata=[{"site": "north"}])
        yield opened
    pyplot.close("all")


def test_json_has_the_answers_of_the_library(db):
    def places(rows):
        return [(row["id"], row["start"], row["stop"], row["distance"]) for row in rows]

    written = answer("discords db 20 -k 2 --band 2 --since 100")["discords"]
    found = mts.discords(db, 20, 2, measure=mts.DTW(2, normalize=True), since=100)
    assert places(written) == [each[:4] for each in found]
    assert 380 < written[0]["start_time"] < 405
    written = answer("motifs db 20 --no-normalize")["motifs"]
    found = mts.motifs(db, 20, measure=mts.Euclidean())
    assert [*map(places, written)] == [[each[:4] for each in motif] for motif in found]


def test_a_table_is_short_and_csv_is_whole(db):
    (motif,) = mts.motifs(db, 20, 1)
    lines = run("motifs db 20 -k 1").stdout.splitlines()
    assert lines[0] == "1 motif of 20 steps, under euclidean --normalize"
    assert lines[12:] == [f"Motif 1 has {len(motif)} occurrences. --csv lists them all."]
    rows = list(csv.DictReader(run("motifs db 20 -k 1 --csv").stdout.splitlines()))
    assert [int(row["start"]) for row in rows] == motif.starts.tolist()
    assert (rows[0]["id"], rows[0]["site"]) == ("'=pump", "north")


@pytest.mark.parametrize("name", ["motifs", "discords"])
def test_pictures_and_refusals(name):
    run(f"{name} db 20 -k 1 --plot drawn.svg")
    assert Path("drawn.svg").stat().st_size
    assert "too few windows" in run(f"{name} db 400 --plot none.svg").stdout
    assert not Path("none.svg").exists()
    assert "Use --measure euclidean or" in run(f"{name} db 20 -m eros", code=1).stderr


def test_the_plot_has_a_line_for_each_occurrence_and_channel(db):
    found = [mts.motifs(db, 20, 1)[0][:5]]
    assert len(plot.motifs(db, found)[0, 0].lines) == 5 * 2
    with pytest.raises(mts.InputTypeError, match="a list of motifs"):
        plot.motifs(db, found[0])


def test_ranks_that_would_collide_share_a_label(db):
    (ax,) = plot.matches(db, mts.discords(db, 4, 2, measure=mts.Euclidean()))
    assert [sorted(text.get_text().split(",")) for text in ax.texts] == [["1", "2"]]


def test_zoned_times_say_so(tmp_path):
    times = pd.date_range("2024-05-01", periods=200, freq="s", tz="Europe/Berlin")
    with mts.open(tmp_path / "zoned.mts") as zoned:
        zoned.add([np.random.default_rng(0).normal(size=(200, 1))], times=[times])
    for command in ("motifs", "discords"):
        printed = run(f"{command} '{zoned.path}' 16 --csv").stdout
        rows = list(csv.DictReader(printed.splitlines()))
        assert {row["start_time"][-6:] for row in rows} == {"+00:00"}
