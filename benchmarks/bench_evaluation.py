"""Each route to the ranks in `precision_recall`, against the same call with that route off.

mtsindex/learn/evaluation/ranks.py says when each is chosen. One that saves no time should go.
"""

import os

import numpy as np
import pytest

import mtsindex as mts
from benchmarks.report import duration, times
from benchmarks.timing import ROUNDS, timed_warm
from reproduce import datasets

pytestmark = pytest.mark.costs

RANKS = "mtsindex.learn.evaluation.ranks"
ITEMS = 20_000


def auslan():
    if not os.environ.get("MTSINDEX_DATA"):
        pytest.skip("AUSLAN needs MTSINDEX_DATA")
    return "AUSLAN", *datasets.load(os.environ["MTSINDEX_DATA"], "AUSLAN")[:2]


def walks(classes: int, noise: float):
    """Each class is one random walk, and each item adds `noise` times a walk of its own."""
    rng, labels = np.random.default_rng(0), np.arange(ITEMS) % classes
    centres = rng.normal(size=(classes, 32, 4)).cumsum(axis=1)
    series = centres[labels] + noise * rng.normal(size=(ITEMS, 32, 4)).cumsum(axis=1)
    return f"{ITEMS:,} walks in {classes:,} classes", series, labels


# For each route: data and a measure on which it is chosen, and the patch that switches it off.
ROUTES = {
    "query searches": (
        lambda: walks(10, noise=0.25),
        mts.Euclidean(),
        ("_has_small_classes", lambda *_: True),
    ),
    "float32 bounds": (auslan, mts.DTW(normalize=True), ("_MOST_ITEMS_FOR_BOUNDS", 0)),
    "the scan": (
        lambda: walks(2_000, noise=1.5),
        mts.Euclidean(),
        ("_RankCounter._prefers_scan", lambda *_: False),
    ),
    "the index search": (auslan, mts.Eros(), ("_RankCounter._prefers_scan", lambda *_: True)),
}


@pytest.mark.parametrize("route", ROUTES)
def bench_evaluation_route(report, benchmark, monkeypatch, route):
    load, measure, (name, replacement) = ROUTES[route]
    workload, series, labels = load()
    with mts.open(None, threads=1) as db:
        db.add(series, labels=labels)

        def scores(db):
            return mts.precision_recall(db, measure).to_dict()

        usual = timed_warm(scores, [db] * ROUNDS, benchmark)
        monkeypatch.setattr(f"{RANKS}.{name}", replacement)
        without = timed_warm(scores, [db] * ROUNDS)
    assert without.answers[0] == usual.answers[0]
    title = (
        f"`precision_recall` under {measure!r} on {workload}: without {route} "
        f"({duration(without.seconds)}) against as it is ({duration(usual.seconds)})"
    )
    report.cost(title, without.seconds / usual.seconds, times, at_least=1.2)
