"""`Detector`, against scikit-learn's nearest neighbours on the values of the same windows."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.neighbors import NearestNeighbors

import mtsindex as mts
from benchmarks.report import Target, duration
from benchmarks.timing import ROUNDS, timed, timed_warm
from mtsindex.mining.detector.nearest import kept_starts
from mtsindex.mining.detector.scoring import window_starts

pytestmark = pytest.mark.speed

STEPS, CHANNELS = 100_000, 8
PUSHES = 4096
PEER_SAMPLE = 4  # it scans everything for each window, so it is timed on one in this many


def normal_and_new(kind):
    """Nothing prunes well on noise. A walk leaves its normal data behind."""
    values = np.random.default_rng(0).normal(size=(2 * STEPS, CHANNELS))
    return np.split(values.cumsum(axis=0) if kind == "walk" else values, 2)


def detector_on(normal, threads):
    with mts.open(None, threads=threads) as db:
        db.add([normal])
        return mts.Detector(db)


@pytest.mark.table("mining")
@pytest.mark.parametrize("kind", ["noise", "walk"])
def bench_detector_score(kind, report, benchmark):
    normal, new = normal_and_new(kind)
    detector = detector_on(normal, 1)
    length = detector.length

    def windows(values, starts):
        chosen = sliding_window_view(values.astype(np.float32), length, axis=0)[starts]
        return chosen.reshape(len(starts), -1)

    # The peer gets only the windows that the detector keeps, and those that it scores.
    kept = windows(normal, kept_starts(np.array([[0, STEPS]]), length, CHANNELS))
    scored = windows(new, window_starts(0, STEPS, length, True))
    peer = NearestNeighbors(n_neighbors=1).fit(kept)
    report.speed(
        "`Detector.score`",
        f"scikit-learn `NearestNeighbors`, scaled from one window in {PEER_SAMPLE}",
        f"{kind}, {STEPS:,} × {CHANNELS}, windows of {length}",
        Target(must=5, aim=20),
        ours=timed_warm(detector.score, [new] * ROUNDS, benchmark).seconds,
        theirs=timed(peer.kneighbors, [scored[::PEER_SAMPLE].copy()]).seconds * PEER_SAMPLE,
        all_cores=timed_warm(detector_on(normal, None).score, [new] * ROUNDS).seconds,
    )


def bench_detector_push(report, benchmark):
    normal, new = normal_and_new("noise")
    detector = detector_on(normal, 1)
    detector.push(new[:PUSHES])

    def push_singly(steps):
        return [timed(detector.push, [step]).seconds for step in steps]

    seconds = timed(push_singly, [new[PUSHES : 2 * PUSHES]], benchmark).answers[0]
    name = f"`Detector.push` of one step, after {STEPS:,} × {CHANNELS} of normal noise"
    report.cost(f"{name}: mean", np.mean(seconds), duration, at_most=1e-3, aim=1e-4)
    report.cost(
        f"{name}: 99th percentile", np.quantile(seconds, 0.99), duration, at_most=1e-3, aim=1e-4
    )
