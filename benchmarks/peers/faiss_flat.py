"""FAISS's exact indexes, on vectors whose distance is ours."""

from collections.abc import Callable

import faiss
import numpy as np

from benchmarks.answers import K, Neighbours
from benchmarks.peers.spectra import Spectra, d_min_vectors, decompose, eros_weights, log_vectors
from benchmarks.timing import Peer


def euclidean(items: np.ndarray, k: int = K) -> Peer:
    return _flat_l2(items.reshape(len(items), -1), lambda query: query.reshape(1, -1), k)


def log_euclidean(spectra: Spectra) -> Peer:
    return _flat_l2(log_vectors(spectra), lambda query: log_vectors(decompose(query[None])))


def d_min(spectra: Spectra) -> Peer:
    """The nearest items under D_min: the filter step of an Eros search, without refinement."""
    weights, lowest_rank = eros_weights(spectra), spectra.ranks.min()
    vectors = d_min_vectors(spectra, weights, lowest_rank)
    index = faiss.IndexFlatIP(vectors.shape[1])
    index.add(vectors)

    def search(query: np.ndarray) -> Neighbours:
        vector = d_min_vectors(decompose(query[None]), weights, lowest_rank)
        (products,), (ids,) = index.search(vector, K)
        return Neighbours(ids, np.sqrt(np.maximum(2 - 2 * products, 0)))

    return Peer("FAISS IndexFlatIP, D_min only", search)


def _flat_l2(vectors: np.ndarray, embed: Callable, k: int = K) -> Peer:
    index = faiss.IndexFlatL2(vectors.shape[1])
    index.add(vectors)

    def search(query: np.ndarray) -> Neighbours:
        (squares,), (ids,) = index.search(embed(query), k)
        return Neighbours(ids, np.sqrt(squares))

    return Peer("FAISS IndexFlatL2", search)
