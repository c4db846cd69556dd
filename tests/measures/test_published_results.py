"""Known results on public data, through the public API."""

import functools
import sys

import numpy as np
import pytest

import mtsindex as mts
from reproduce import command, datasets as files, eros, thresholds
from tests.support import datasets

AUSLAN = {  # by brute force: 1-NN error, then precision at r = 1, 5 and 10
    mts.LogEuclidean(): (0.050, 0.969, 0.888, 0.808),
    mts.Eros("raw"): (0.107, 0.931, 0.808, 0.713),
    mts.Eros(): (0.104, 0.932, 0.802, 0.704),
    mts.Eros(aggregate="max"): (0.138, 0.900, 0.724, 0.596),
    mts.DTW(5, 57): (0.181, 0.875, 0.678, 0.568),
    mts.DTW(5, 57, normalize=True): (0.250, 0.829, 0.656, 0.558),
    mts.Euclidean(57): (0.226, 0.841, 0.611, 0.487),
    mts.Euclidean(57, normalize=True): (0.288, 0.799, 0.602, 0.484),
}
UCR = {  # the archive's test errors: Euclidean, its learned window, and no band
    "GunPoint": {0: 0.0867, "0%": 0.0867, None: 0.0933},
    "OSULeaf": {0: 0.4793, "7%": 0.3884, None: 0.4091},
    "Trace": {0: 0.2400, "3%": 0.0100, None: 0.0},
    "WordSynonyms": {0: 0.3824, "9%": 0.2618, None: 0.3511},
    "CBF": {0: 0.1478, "11%": 0.0044, None: 0.0033},
    "FaceFour": {0: 0.2159, "2%": 0.1136, None: 0.1705},
    "SyntheticControl": {0: 0.1200, "6%": 0.0167, None: 0.0067},
}


@pytest.fixture(scope="module")
def on_auslan():
    with command.database(*datasets.load("AUSLAN")[:2]) as db:
        yield functools.cache(lambda measure: mts.precision_recall(db, measure))


@pytest.mark.parametrize("measure", AUSLAN, ids=repr)
def test_auslan(on_auslan, measure):
    result = on_auslan(measure)
    assert result.counts.tolist() == [2565] * 10
    assert (result.error, *result.precision[[0, 4, 9]]) == pytest.approx(AUSLAN[measure], abs=0.003)


def test_log_euclidean_halves_the_errors_of_eros(on_auslan):
    assert on_auslan(mts.LogEuclidean()).error <= on_auslan(mts.Eros()).error / 2


@pytest.mark.parametrize("name", UCR)
def test_the_ucr_archive(name):
    series, labels, is_test = datasets.load(name)
    with command.database(np.array(series)[~is_test], labels[~is_test]) as db:
        for band, error in UCR[name].items():
            measure = mts.Euclidean() if band == 0 else mts.DTW(band)
            found = db.search_many(np.array(series)[is_test], 1, measure=measure)
            predicted = [hits.labels[0] for hits in found]
            assert np.mean(labels[is_test] != predicted) == pytest.approx(error, abs=1e-4)


def test_gunpoint_with_each_item_left_out():
    with command.database(*datasets.load("GunPoint")[:2]) as db:
        errors = [mts.precision_recall(db, mts.DTW(radius)).error for radius in (0, 15, 4)]
    assert errors == pytest.approx([0.055, 0.045, 0.010])


def test_eeg_labels_leak_through_subjects():
    series, labels, _ = datasets.load("EEGAlcoholism100")
    subjects = files.column(datasets.data_folder(), "EEGAlcoholism100", "subjects")
    with command.database(series, labels, subject=subjects) as db:
        by_item, by_subject = (
            mts.compare(db, [mts.LogEuclidean()], group=group) for group in (None, "subject")
        )
    assert [leak.field for leak in by_item.leaks] == ["subject"]
    assert by_item[0].scores.error < 0.05 < 0.25 < by_subject[0].scores.error


def test_calibration_predicts_the_rates_on_held_out_signs():
    datasets.load("AUSLAN")  # skips if there is no data
    data = thresholds.auslan(datasets.data_folder())
    seeds = range(thresholds.DRAWS)
    draws = [thresholds.open_set(data, seed, mts.LogEuclidean(), False) for seed in seeds]
    predicted = np.mean(
        [(each.observed_false_accept, each.false_reject) for each, _, _ in draws], axis=0
    )
    assert np.mean([draw[1:] for draw in draws], axis=0) == pytest.approx(predicted, abs=0.04)
    strict = [
        thresholds.open_set(data, seed, mts.LogEuclidean(), False, false_accept=0.2)
        for seed in seeds
    ]
    assert np.mean([accepted for _, accepted, _ in strict]) <= 0.2


def test_the_command_for_the_eros_paper(tmp_path, monkeypatch, capsys):
    values, labels = np.random.default_rng(0).normal(size=(240, 3)), np.arange(24) % 2
    offsets = np.arange(0, 241, 10)
    np.savez(tmp_path / "AUSLAN", values=values, offsets=offsets, labels=labels, is_test=labels)
    monkeypatch.setattr(sys, "argv", ["eros", str(tmp_path), "--out", str(tmp_path / "out")])
    monkeypatch.setattr(eros, "TIMED_ITEMS", 40)
    eros.main()
    text = (tmp_path / "out" / "eros.md").read_text(encoding="utf-8")
    assert all(f"| {name} |" in text for name in eros.WEIGHTINGS | eros.RIVALS | eros.TIMED)
    assert len(list((tmp_path / "out").glob("AUSLAN-*.png"))) == 2
    assert "Skipping CMUGait" in capsys.readouterr().out
