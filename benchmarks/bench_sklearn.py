"""Fitting a nearest-neighbour classifier and predicting, against tslearn's and aeon's."""

import numpy as np
import pytest
from aeon.classification import distance_based
from aeon.datasets import load_osuleaf
from tslearn.neighbors import KNeighborsTimeSeriesClassifier

import mtsindex as mts
from benchmarks.peers.dtw_matrices import band_radius
from benchmarks.report import Target
from benchmarks.timing import ROUNDS, timed, timed_warm
from mtsindex.sklearn import KNeighborsClassifier

pytestmark = pytest.mark.speed


@pytest.mark.parametrize("k", [1, 5])
def bench_classifier_on_osuleaf(k, report, benchmark):
    (train, labels), (test, _) = (load_osuleaf(split=split) for split in ("train", "test"))
    train, test = train[:, 0], test[:, 0]  # all three take one series a row
    radius = band_radius(train.shape[1])

    def classify(model) -> np.ndarray:
        return model.fit(train, labels).predict(test)

    def ours(n_jobs: int) -> list:
        return [KNeighborsClassifier(k, measure=mts.DTW(radius), n_jobs=n_jobs)] * ROUNDS

    band = {"global_constraint": "sakoe_chiba", "sakoe_chiba_radius": radius}
    window = {"window": (radius + 0.5) / train.shape[1]}
    peers = {
        "tslearn": KNeighborsTimeSeriesClassifier(k, metric="dtw", metric_params=band),
        "aeon": distance_based.KNeighborsTimeSeriesClassifier(
            n_neighbors=k, distance="dtw", distance_params=window
        ),
    }
    theirs = {}
    for name, model in peers.items():
        model.fit(train, labels).predict(test[:1])  # compiles its kernels
        theirs[name] = timed(classify, [model])
    one, all_cores = timed_warm(classify, ours(1), benchmark), timed_warm(classify, ours(-1))

    for predicted in one.answers + all_cores.answers:
        np.testing.assert_array_equal(predicted, theirs["tslearn"].answers[0])
    faster = min(theirs, key=lambda name: theirs[name].seconds)
    report.speed(
        f"`KNeighborsClassifier({k})`, fit and predict",
        f"{faster}, the faster of tslearn and aeon",
        "OSULeaf",
        Target(must=20),
        ours=one.seconds,
        theirs=theirs[faster].seconds,
        all_cores=all_cores.seconds,
    )
