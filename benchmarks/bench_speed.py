"""Ours against the peers. A new row is one function: its inputs, its peers and a check."""

from functools import partial
from importlib.util import find_spec

import numpy as np
import pytest

import mtsindex as mts
from benchmarks.peers import dtw_matrices, dtw_search, faiss_flat, messi, numpy_eros
from benchmarks.peers.resampling import at_length
from benchmarks.race import Earlier, Race, agree_in_float32
from benchmarks.report import Target
from benchmarks.timing import ROUNDS, timed_fastest, timed_warm
from benchmarks.workloads import AUSLAN_MEAN_LENGTH, QUERIES, SIZES
from benchmarks.workspace import searching, searching_many, timed_queries

pytestmark = [pytest.mark.speed, pytest.mark.table("searching")]

DTW_QUERIES = 15  # where a peer takes up to a second for each
CHECKED_QUERIES = 10
SMALL = "Adiac", "CricketX", "MedicalImages", "Libras", "short_walks"


def rows(**targets):
    """Run a benchmark once for each `workload=(must, aim)`."""
    cases = [pytest.param(name, Target(*target), id=name) for name, target in targets.items()]
    return pytest.mark.parametrize(("name", "target"), cases)


@pytest.fixture
def race(workspace, report, benchmark):
    return Race(workspace, report, benchmark)


@rows(signs=(120, 300), phone=(25, 50), mocap=(15, 30), eeg=(20, 40), noise=(2, 4))
def bench_eros_search(workspace, race, name, target):
    """FAISS can rank only by D_min, a lower bound, so it is not among the correct peers."""
    workload, earlier = workspace.workload(name), None
    if name in ("signs", "phone", "mocap"):
        earlier = Earlier(4, [faiss_flat.d_min(workspace.spectra(workload))])
    race.eros(workload, target, earlier=earlier)


@rows(signs=(40, 80), phone=(15, 30), mocap=(4, 8), noise=(2, 4))
def bench_eros_search_many(workspace, race, name, target):
    workload = workspace.workload(name).in_batches()

    def check(batches, expected):
        for ours, theirs in zip(batches, expected, strict=True):
            agree_in_float32(ours, theirs)

    peers = numpy_eros.blocked_scans(workspace.spectra(workload))
    race.run(
        f"Eros `search_many`, {QUERIES} queries", workload, target, searching_many, peers, check
    )


@rows(wander=(45, 100), phone=(30, 100), mocap=(80, 200), noise=(5, 10))
def bench_dtw_search(workspace, race, name, target):
    size, label = (SIZES[name] // 2, "phone, half") if name == "phone" else (None, name)
    workload = workspace.workload(name, size).first(50 if name == "wander" else DTW_QUERIES)
    libraries = (
        Earlier(45, dtw_search.library_searches(workload.items)) if name == "wander" else None
    )
    race.dtw(workload, target, label=label, earlier=libraries)


def bench_dtw_search_walks(workspace, race):
    """The target is set against MESSI, so there is none where that is not installed."""
    workload = workspace.workload("walks").first(DTW_QUERIES)
    indexes = messi.dtw_searches(workload.items) if find_spec("daisy") else []
    earlier = Earlier(100, dtw_search.library_searches(workload.items))
    race.dtw(workload, Target(40, 60) if indexes else Target(), more=indexes, earlier=earlier)


@pytest.mark.parametrize(
    ("length", "must", "must_against_libraries"), [(AUSLAN_MEAN_LENGTH, 35, 60), (None, 30, 25)]
)
def bench_dtw_search_auslan(workspace, race, length, must, must_against_libraries):
    workload = workspace.workload("auslan")
    libraries = at_length(dtw_search.library_searches, workload.items, length)
    label = f"auslan, length {length}" if length else "auslan, own lengths"
    earlier = Earlier(must_against_libraries, libraries)
    race.dtw(workload, Target(must, 60), length, label=label, earlier=earlier)


@rows(walks=(20, 40), phone=(22, 40))
def bench_dtw_pairwise(workspace, report, benchmark, name, target):
    items = workspace.workload(name, 1_000).items
    pairwise = partial(mts.pairwise, measure=mts.DTW())
    ours = timed_warm(partial(pairwise, threads=1), [items] * ROUNDS, benchmark)
    all_cores = timed_warm(pairwise, [items] * ROUNDS)
    inputs = [items.astype(np.float64)] * ROUNDS
    peer, theirs = timed_fastest(dtw_matrices.pairwise_peers(items), inputs)
    corner = theirs.answers[-1]
    for matrix in (ours.answers[-1], all_cores.answers[-1]):
        np.testing.assert_allclose(matrix[: len(corner), : len(corner)], corner, rtol=1e-9)
    report.speed(
        "DTW `pairwise`",
        peer.name,
        f"{len(items):,} {name}",
        target,
        ours=ours.seconds,
        theirs=theirs.seconds,
        all_cores=all_cores.seconds,
    )


@rows(walks=(3, 10))
def bench_euclidean_search(workspace, race, name, target):
    race.euclidean(workspace.workload(name), target)


@pytest.mark.parametrize("name", SMALL)
def bench_euclidean_search_small(workspace, race, name):
    race.euclidean(workspace.workload(name), Target(aim=1, allowance=25e-6), label=f"small: {name}")


@rows(signs=(3, 10))
def bench_logeuclidean_search(workspace, race, name, target):
    workload = workspace.workload(name)
    peers = [faiss_flat.log_euclidean(workspace.spectra(workload))]
    work = searching(measure=mts.LogEuclidean())
    race.run("LogEuclidean `search`", workload, target, work, peers, agree_in_float32)


@rows(signs=(1.5, 3))
def bench_add(workspace, report, name, target):
    workload = workspace.workload(name)
    ours = workspace.load_seconds(workload)
    peers = numpy_eros.svd_loops(len(workload.items))
    peer, theirs = timed_fastest(peers, [workload.items] * ROUNDS)
    few, scan = workload.first(CHECKED_QUERIES), numpy_eros.ErosScan(workspace.spectra(workload))
    stored = timed_queries(workspace.database(workload), searching(), few)
    agree_in_float32(stored.answers, [scan.search(query) for query in few.queries])
    title = "`add`, durable and indexed, all cores"
    report.speed(title, peer.name, name, target, ours=ours, theirs=theirs.seconds, all_cores=ours)
