"""`compare` with all its measures, against one leave-one-out pass of aeon's DTW."""

import os

import numpy as np
import pytest

import mtsindex as mts
from benchmarks.peers.dtw_matrices import pairwise_peers
from benchmarks.report import Target
from benchmarks.timing import ROUNDS, timed, timed_fastest
from benchmarks.workloads import AUSLAN_MEAN_LENGTH, resample
from reproduce import datasets

pytestmark = pytest.mark.speed


def bench_compare_on_auslan(report):
    if not os.environ.get("MTSINDEX_DATA"):
        pytest.skip("AUSLAN needs MTSINDEX_DATA")
    series, labels, _ = datasets.load(os.environ["MTSINDEX_DATA"], "AUSLAN")

    def seconds(threads: int | None, queries: int | str = "all") -> float:
        with mts.open(None, threads=threads) as db:  # a new one, so that building caches counts
            db.add(series, labels=labels)
            return timed(lambda db: mts.compare(db, queries=queries), [db]).seconds

    seconds(1, queries=5)  # loads the kernels
    ours = {"ours": seconds(1), "all_cores": seconds(None)}
    # aeon's cheapest way to leave each item out: one triangle of the matrix, at equal lengths.
    items = np.array([resample(each, AUSLAN_MEAN_LENGTH) for each in series])
    aeon = [peer for peer in pairwise_peers(items) if peer.name.startswith("aeon")]
    peer, theirs = timed_fastest(aeon, [items] * ROUNDS)
    work, rival = "compare, every measure and query", f"one DTW pass, {peer.name}"
    report.speed(work, rival, "auslan", Target(must=1), theirs=theirs.seconds, **ours)
