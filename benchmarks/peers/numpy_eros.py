"""Eros by float32 matrix products over precomputed eigenvectors, and the loop that makes them."""

from functools import partial

import numpy as np

from benchmarks.answers import K, Neighbours, smallest
from benchmarks.peers.spectra import Spectra, decompose, eros_weights
from benchmarks.timing import Peer

BLOCK_SIZES = (256, 1024, 4096)
SVD_LOOP_ITEMS = 4_000


class ErosScan:
    """Sums -w_i·|⟨a_i, b_i⟩|, one product a component. Negated, so that nearest is smallest."""

    def __init__(self, spectra: Spectra, *, items_last: bool = True) -> None:
        self.weights = eros_weights(spectra).astype(np.float32)
        # (component, channel, item) either way; which memory order BLAS prefers depends on shape.
        if items_last:
            self.axes = np.ascontiguousarray(spectra.vectors.transpose(1, 2, 0))
        else:
            self.axes = np.ascontiguousarray(spectra.vectors.transpose(1, 0, 2)).transpose(0, 2, 1)
        # Components that are null on both sides count as equal: (the query's rank, item).
        tails = np.append(self.weights[::-1].cumsum()[::-1], np.float32(0))
        self.null_scores = -tails[np.maximum.outer(np.arange(len(tails)), spectra.ranks)]

    def search(
        self, query: np.ndarray, excluded: np.ndarray | None = None, k: int = K
    ) -> Neighbours:
        (weighted,), (rank,) = self._weighted_axes(query[None])
        scores = self.null_scores[rank].copy()
        _subtract_products(scores, weighted[:rank], self.axes[:rank])
        if excluded is not None:
            scores[excluded] = np.inf
        return _neighbours(scores, k)

    def search_many(self, queries: np.ndarray, block_size: int) -> list[Neighbours]:
        weighted, ranks = self._weighted_axes(queries)
        live = ranks.max()
        by_component = np.ascontiguousarray(weighted.transpose(1, 0, 2)[:live])
        scores = np.empty((len(queries), self.axes.shape[2]), np.float32)
        for start in range(0, scores.shape[1], block_size):
            block = slice(start, start + block_size)
            sums = self.null_scores[ranks, block]
            _subtract_products(sums, by_component, self.axes[:live, :, block])
            scores[:, block] = sums
        return [_neighbours(row) for row in scores]

    def _weighted_axes(self, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        spectra = decompose(queries)
        return spectra.vectors * self.weights[:, None], spectra.ranks


def _subtract_products(scores: np.ndarray, query_axes: np.ndarray, item_axes: np.ndarray) -> None:
    products = np.empty_like(scores)
    for of_query, of_items in zip(query_axes, item_axes, strict=True):
        np.matmul(of_query, of_items, out=products)
        scores -= np.abs(products, out=products)


def _neighbours(scores: np.ndarray, k: int = K) -> Neighbours:
    best = smallest(scores, k)
    return Neighbours(best, np.sqrt(np.maximum(2 + 2 * scores[best].astype(np.float64), 0)))


def scans(spectra: Spectra) -> list[Peer]:
    return [
        Peer("NumPy scan", ErosScan(spectra, items_last=order).search) for order in (True, False)
    ]


def blocked_scans(spectra: Spectra) -> list[Peer]:
    scan = ErosScan(spectra)
    return [
        Peer(f"NumPy, blocks of {size}", partial(scan.search_many, block_size=size))
        for size in BLOCK_SIZES
    ]


def svd_loops(count: int) -> list[Peer]:
    """Peers that take the items and decompose the first few, storing nothing."""
    part = min(count, SVD_LOOP_ITEMS)

    def loop(items: np.ndarray, hermitian: bool) -> None:
        for item in items[:part]:
            np.linalg.svd(np.cov(item, rowvar=False), hermitian=hermitian)

    name = f"np.cov + svd loop, scaled from {part:,} items"
    return [Peer(name, partial(loop, hermitian=flag), count / part) for flag in (False, True)]
