"""Ours against the peers. A new row is one function: its inputs, its peers and a check."""

from functools import partial

import numpy as np
import pytest

import mtsindex as mts
from benchmarks.answers import FLOAT32, FLOAT64, assert_lower_bounds, assert_same_neighbours
from benchmarks.peers import dtw_matrices, dtw_search, faiss_flat, messi, numpy_eros
from benchmarks.report import Target
from benchmarks.timing import ROUNDS, timed_fastest, timed_warm
from benchmarks.workloads import AUSLAN_MEAN_LENGTH, SIZES, resample
from benchmarks.workspace import searching, searching_many, timed_on

pytestmark = pytest.mark.speed

DTW_QUERIES = 15  # where a peer takes about a second for each
CHECKED_QUERIES = 10  # where the peer's answer is not ours, and a scan has to check it


def rows(**targets):
    """Run a benchmark once for each `workload=(must, aim)`."""
    cases = [pytest.param(name, Target(*target), id=name) for name, target in targets.items()]
    return pytest.mark.parametrize(("name", "target"), cases)


@pytest.fixture
def race(workspace, report, benchmark):
    """Time `work(db, input)` and the fastest peer on the same inputs; check them; add a row."""

    def run(title, workload, target, work, peers, check, inputs=None, label=None):
        inputs = workload.queries if inputs is None else inputs
        path = workspace.database(workload)
        ours = timed_on(path, work, inputs, benchmark=benchmark)
        all_cores = timed_on(path, work, inputs, threads=None)
        peer, theirs = timed_fastest(peers, inputs)
        check(ours.answers, theirs.answers)
        check(all_cores.answers, theirs.answers)
        report.speed(
            title,
            peer.name,
            label or workload.name,
            target,
            ours=ours.seconds,
            theirs=theirs.seconds,
            all_cores=all_cores.seconds,
        )

    return run


agree_in_float32 = partial(assert_same_neighbours, tolerance=FLOAT32)
agree_in_float64 = partial(assert_same_neighbours, tolerance=FLOAT64)


def check_eros(workspace, workload, answers) -> None:
    scan = numpy_eros.ErosScan(workspace.spectra(workload))
    expected = [scan.search(query) for query in workload.queries[:CHECKED_QUERIES]]
    agree_in_float32(answers[:CHECKED_QUERIES], expected)


@rows(signs=(120, 300), phone=(25, 50), mocap=(15, 30), noise=(2, 4))
def bench_eros_search_numpy(workspace, race, name, target):
    workload = workspace.workload(name)
    peers = numpy_eros.scans(workspace.spectra(workload))
    race("Eros `search`", workload, target, searching(), peers, agree_in_float32)


@rows(signs=(4, 10), phone=(4, 10), mocap=(4, 10))
def bench_eros_search_faiss(workspace, race, name, target):
    workload = workspace.workload(name)

    def check(answers, bounds):
        assert_lower_bounds(bounds, answers, FLOAT32)
        check_eros(workspace, workload, answers)

    peers = [faiss_flat.d_min(workspace.spectra(workload))]
    race("Eros `search`", workload, target, searching(), peers, check)


@rows(signs=(40, 80), phone=(15, 30), mocap=(4, 8), noise=(1, 2))
def bench_eros_search_many(workspace, race, name, target):
    workload = workspace.workload(name)

    def check(batches, expected):
        agree_in_float32(batches[-1], expected[-1])

    title = f"Eros `search_many`, {len(workload.queries)} queries"
    peers = numpy_eros.blocked_scans(workspace.spectra(workload))
    race(title, workload, target, searching_many, peers, check, [workload.queries] * ROUNDS)


DTW_TARGETS = {
    "walks": (100, 200),
    "phone": (30, 100),
    "mocap": (80, 200),
    "auslan_57": (60, 120),
    "auslan": (25, 60),
    "noise": (5, 10),
}
DTW_LABELS = {
    "phone": "phone, half",
    "auslan_57": "auslan, length 57",
    "auslan": "auslan, own lengths",
}


def race_dtw(workspace, race, name, target, make_peers, check=agree_in_float64) -> None:
    size = SIZES["phone"] // 2 if name == "phone" else None
    workload = workspace.workload(name.removesuffix("_57"), size)
    length = AUSLAN_MEAN_LENGTH if name == "auslan_57" else None
    if length is None:
        peers = make_peers(workload.items)
    else:
        resampled = np.array([resample(item, length) for item in workload.items])
        peers = [
            peer._replace(
                call=lambda query, call=peer.call: call(resample(query, length)), trial=None
            )
            for peer in make_peers(resampled)
        ]
    queries = workload.queries if workload.name == "auslan" else workload.queries[:DTW_QUERIES]
    work = searching(measure=mts.DTW(length=length))
    race("DTW `search`", workload, target, work, peers, check, queries, DTW_LABELS.get(name))


@rows(**DTW_TARGETS)
def bench_dtw_search_libraries(workspace, race, name, target):
    race_dtw(workspace, race, name, target, dtw_search.library_searches)


@rows(**dict.fromkeys(DTW_TARGETS, ()))
def bench_dtw_search_blocks(workspace, race, name, target):
    """No target: those are set against what the libraries offer, and this goes further."""
    race_dtw(workspace, race, name, target, lambda items: [dtw_search.abandoning_blocks(items)])


@rows(walks=(10, 20))
def bench_dtw_search_messi(workspace, race, name, target):
    pytest.importorskip("daisy", reason=messi.MISSING)
    race_dtw(workspace, race, name, target, messi.dtw_searches, agree_in_float32)


@rows(walks=(20, 40), phone=(10, 20))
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
    workload = workspace.workload(name)
    work, peers = searching(measure=mts.Euclidean()), [faiss_flat.euclidean(workload.items)]
    race("Euclidean `search`", workload, target, work, peers, agree_in_float32)


@rows(signs=(3, 10))
def bench_logeuclidean_search(workspace, race, name, target):
    workload = workspace.workload(name)
    peers = [faiss_flat.log_euclidean(workspace.spectra(workload))]
    work = searching(measure=mts.LogEuclidean())
    race("LogEuclidean `search`", workload, target, work, peers, agree_in_float32)


@rows(signs=(1.5, 3))
def bench_add(workspace, report, name, target):
    workload = workspace.workload(name)
    ours = workspace.load_seconds(workload)
    peers = numpy_eros.svd_loops(len(workload.items))
    peer, theirs = timed_fastest(peers, [workload.items] * ROUNDS)
    stored = timed_on(workspace.database(workload), searching(), workload.queries[:CHECKED_QUERIES])
    check_eros(workspace, workload, stored.answers)
    title = "`add`, durable and indexed, all cores"
    report.speed(title, peer.name, name, target, ours=ours, theirs=theirs.seconds, all_cores=ours)
