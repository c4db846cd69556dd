"""Every setting of every peer against a plain brute force, on small workloads.

A race checks only its winner, and on another machine another setting may win.
"""

import numpy as np
import pytest

from benchmarks.answers import FLOAT32, FLOAT64, assert_same_neighbours, nearest
from benchmarks.peers import (
    dtw_matrices,
    dtw_search,
    faiss_flat,
    messi,
    numpy_eros,
    numpy_euclidean,
)
from benchmarks.peers.spectra import decompose, eros_weights

SIZE, QUERIES = 60, 2


@pytest.fixture
def small(workspace):
    def items_and_queries(name: str):
        workload = workspace.workload(name, SIZE)
        return workload.items, workload.queries[:QUERIES]

    return items_and_queries


def check(peers, distance, items, queries, tolerance) -> None:
    expected = [nearest(np.array([distance(query, item) for item in items])) for query in queries]
    for peer in peers:
        assert_same_neighbours([peer.call(query) for query in queries], expected, tolerance)


def plain_dtw(x: np.ndarray, y: np.ndarray) -> float:
    n, m = len(x), len(y)
    radius = dtw_matrices.band_radius(max(n, m))
    costs = ((x[:, None].astype(float) - y[None]) ** 2).sum(axis=2).tolist()
    sums = {(-1, -1): 0.0}
    for i in range(n):
        for j in range(max(0, i - radius - max(0, n - m)), min(m, i + radius + max(0, m - n) + 1)):
            before = (sums.get(cell, np.inf) for cell in ((i - 1, j), (i, j - 1), (i - 1, j - 1)))
            sums[i, j] = costs[i][j] + min(before)
    return sums[n - 1, m - 1] ** 0.5


def plain_log_euclidean(x: np.ndarray, y: np.ndarray) -> float:
    def logarithm(series: np.ndarray) -> np.ndarray:
        values, vectors = np.linalg.eigh(np.cov(series.astype(float), rowvar=False))
        return (vectors * np.log(values + 0.01 * values.mean())) @ vectors.T

    return np.linalg.norm(logarithm(x) - logarithm(y))


@pytest.mark.parametrize("name", ["walks", "noise", "auslan"])
def bench_peers_agree_on_dtw(small, name):
    items, queries = small(name)
    peers = dtw_search.searches(items)
    check(peers, plain_dtw, items, queries, FLOAT64)


def bench_peers_agree_on_messi(small):
    pytest.importorskip("daisy", reason=messi.MISSING)
    items, queries = small("walks")
    check(messi.dtw_searches(items), plain_dtw, items, queries, FLOAT32)


@pytest.mark.parametrize("name", ["walks", "noise"])
def bench_peers_agree_on_pairwise(small, name):
    items = small(name)[0][:5].astype(np.float64)
    expected = [[plain_dtw(x, y) for y in items] for x in items]
    for peer in dtw_matrices.pairwise_peers(items):
        np.testing.assert_allclose(peer.call(items), expected, rtol=1e-9, err_msg=peer.name)


def bench_peers_agree_on_euclidean(small):
    items, queries = small("walks")
    peers = [faiss_flat.euclidean(items), numpy_euclidean.scan(items)]
    check(peers, lambda x, y: np.linalg.norm(x.astype(float) - y), items, queries, FLOAT32)


@pytest.mark.parametrize("name", ["signs", "mocap", "noise"])
def bench_peers_agree_on_eigenvectors(small, name):
    items, queries = small(name)
    spectra = decompose(items)
    weights = eros_weights(spectra)

    def on_axes(component_distances):
        def distance(x: np.ndarray, y: np.ndarray) -> float:
            a, b = decompose(np.array([x, y])).vectors.astype(float)
            one_null = a.any(axis=1) != b.any(axis=1)
            return (weights @ np.where(one_null, 2, component_distances(a, b) ** 2)) ** 0.5

        return distance

    def norms(vectors: np.ndarray) -> np.ndarray:
        return np.linalg.norm(vectors, axis=1)

    d_eros = on_axes(lambda a, b: np.minimum(norms(a - b), norms(a + b)))
    d_min = on_axes(lambda a, b: norms(np.abs(a) - np.abs(b)))
    batched = [
        peer._replace(call=lambda query, call=peer.call: call(np.array([queries[0], query]))[1])
        for peer in numpy_eros.blocked_scans(spectra)
    ]
    check([*numpy_eros.scans(spectra), *batched], d_eros, items, queries, FLOAT32)
    check([faiss_flat.d_min(spectra)], d_min, items, queries, FLOAT32)
    check([faiss_flat.log_euclidean(spectra)], plain_log_euclidean, items, queries, FLOAT32)
