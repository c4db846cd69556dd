"""The nearest items under Euclidean distance, by one matrix product on precomputed norms."""

import numpy as np

from benchmarks.answers import K, Neighbours, nearest, smallest
from benchmarks.timing import Peer


def scan(items: np.ndarray, k: int = K) -> Peer:
    flat = items.reshape(len(items), -1)
    norms = np.einsum("ij,ij->i", flat, flat)

    def search(query: np.ndarray) -> Neighbours:
        best = smallest(norms - 2 * (flat @ query.ravel()), k)
        return nearest(np.linalg.norm(flat[best] - query.ravel(), axis=1), best, k)

    return Peer("NumPy scan", search)
