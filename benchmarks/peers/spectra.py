"""Eigenpairs of covariances in plain NumPy, and the vectors that are made from them."""

from typing import NamedTuple

import numpy as np

from benchmarks.workloads import BLOCK

RANK_THRESHOLD = 1e-12


class Spectra(NamedTuple):
    """Components in falling order. Those past an item's rank are zero in both arrays."""

    values: np.ndarray  # (item, component), float64
    vectors: np.ndarray  # (item, component, channel), float32

    @property
    def ranks(self) -> np.ndarray:
        return np.count_nonzero(self.values, axis=1)


def covariances(items: np.ndarray) -> np.ndarray:
    centred = np.subtract(items, items[:, :1], dtype=np.float64)
    centred -= centred.mean(axis=1, keepdims=True)
    return centred.transpose(0, 2, 1) @ centred / (items.shape[1] - 1)


def decompose(items: np.ndarray | list[np.ndarray]) -> Spectra:
    size = 1 if isinstance(items, list) else BLOCK  # in a list, lengths differ
    if len(items) > size:
        blocks = [decompose(np.asarray(items[at : at + size])) for at in range(0, len(items), size)]
        return Spectra(*map(np.concatenate, zip(*blocks, strict=True)))
    values, columns = np.linalg.eigh(covariances(items))
    values, vectors = values[:, ::-1], columns.transpose(0, 2, 1)[:, ::-1]
    live = values > RANK_THRESHOLD * values[:, :1]
    live[:, items.shape[1] - 1 :] = False
    return Spectra(values * live, np.ascontiguousarray(vectors * live[:, :, None], np.float32))


def eros_weights(spectra: Spectra) -> np.ndarray:
    """The default weights: the mean share of each component in an item's variance."""
    values = spectra.values[spectra.ranks > 0]
    return (values / values.sum(axis=1, keepdims=True)).mean(axis=0)


def d_min_vectors(spectra: Spectra, weights: np.ndarray, lowest_rank: int) -> np.ndarray:
    """Unit vectors whose inner product is 1 - D_min²/2.

    Each component that is null in some item gets one more entry, so that two nulls match.
    """
    roots = np.sqrt(weights).astype(np.float32)
    magnitudes = (np.abs(spectra.vectors) * roots[:, None]).reshape(len(spectra.values), -1)
    return np.hstack([magnitudes, ((spectra.values == 0) * roots)[:, lowest_rank:]])


def log_vectors(spectra: Spectra) -> np.ndarray:
    """Upper triangles of log(C + εI), scaled so that their L2 distance is LogEuclidean."""
    values, vectors = spectra
    channels = values.shape[1]
    epsilon = np.maximum(0.01 * values.mean(axis=1, keepdims=True), 1e-300)
    gains = np.log1p(values / epsilon).astype(np.float32)
    logs = (vectors.transpose(0, 2, 1) * gains[:, None]) @ vectors
    rows, columns = np.triu_indices(channels)
    triangles = logs[:, rows, columns]
    vectors = np.where(rows == columns, triangles + np.log(epsilon), triangles * np.sqrt(2))
    return np.ascontiguousarray(vectors, np.float32)
