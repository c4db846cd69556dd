"""Slow, obvious twins of S_PCA, WSSVD and LogEuclidean. Nothing here imports the package."""

from functools import partial

import numpy as np

from tests.support.naive import Spectrum, as_matrix, centred, prepare, spectrum


def moments(series):
    """The eigenpairs of AᵀA. The covariance of A stacked on -A is a multiple of it."""
    series = as_matrix(series)
    values, axes = spectrum(np.vstack([np.zeros_like(series[:1]), series, -series]))
    is_live = np.arange(len(values)) < len(series)
    return Spectrum(values * is_live, axes * is_live[:, None])


def components(values, variance):
    if variance == 1 or not values.any():
        return np.count_nonzero(values)
    return 1 + np.argmax(np.cumsum(values) >= variance * values.sum())


def spca(a, b, variance=0.95):
    k = max(components(a.values, variance), components(b.values, variance))
    return max(1 - np.sum((a.axes[:k] @ b.axes[:k].T) ** 2) / k, 0) if k else 0.0


def wssvd(a, b):
    if not a.values.any() or not b.values.any():
        return float(a.values.any() or b.values.any())
    cosines = (a.axes * b.axes).sum(axis=1)
    return 1 - min(cosines @ a.values / a.values.sum(), cosines @ b.values / b.values.sum())


def log_covariance(series, centered=True):
    series = centred(as_matrix(series)) if centered else as_matrix(series)
    covariance = series.T @ series / max(len(series) - centered, 1)
    ridge = 0.01 * np.trace(covariance) / len(covariance) or 1e-300
    values, vectors = np.linalg.eigh(covariance / ridge + np.eye(len(covariance)))
    return (vectors * (np.log(values) + np.log(ridge))) @ vectors.T


def _scan(items, describe, distance, preparation):
    described = [describe(prepare(item, **preparation)) for item in items]

    def scan(query):
        query = describe(prepare(query, **preparation))
        return np.array([distance(query, item) for item in described])

    return scan


def spca_scan(items, variance=0.95, **preparation):
    return _scan(items, spectrum, lambda a, b: spca(a, b, variance), preparation)


def wssvd_scan(items, centered=False, **preparation):
    return _scan(items, spectrum if centered else moments, wssvd, preparation)


def log_euclidean_scan(items, centered=True, **preparation):
    describe = partial(log_covariance, centered=centered)
    return _scan(items, describe, lambda a, b: np.linalg.norm(a - b), preparation)


SCANS = {"SPCA": spca_scan, "WSSVD": wssvd_scan, "LogEuclidean": log_euclidean_scan}
