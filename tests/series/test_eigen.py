"""The decomposition against LAPACK, on matrices that are hard for QR steps."""

import numpy as np
import pytest

from mtsindex.measures.base import UNPREPARED
from mtsindex.series import eigenpairs as module, large_eigensolver
from mtsindex.series.eigenpairs import RANK_TOLERANCE, decompose
from mtsindex.series.packed import pack_one

pytestmark = pytest.mark.exactness


def graded(rng, size):
    scales = np.logspace(0, -rng.uniform(0, 40), size)
    return rng.normal(size=(size + 3, size)) * scales[:: rng.choice([1, -1])]


def clustered(rng, size):
    values = rng.integers(1, 4, size) + rng.random(size) * 10.0 ** -rng.integers(5, 18)
    return values[:, None] * np.linalg.qr(rng.normal(size=(size, size)))[0]


def barely_linked(rng, size):
    """Its Gram matrix is tridiagonal already, with entries near each threshold for dropping one."""
    links = rng.choice([0, 1, 1e-8, 3e-16, 1e-29, 1e-100], size - 1)
    return np.diag(np.r_[1, rng.choice([0, 1, 1e-8, 1e-15], size - 1)]) + np.diag(links, 1)


@pytest.mark.parametrize("make", [graded, clustered, barely_linked])
@pytest.mark.parametrize("size", [2, 3, 8, 9, 21, 40])
def test_eigenpairs_are_accurate_and_orthogonal(make, size):
    rng = np.random.default_rng(size)
    for _ in range(40):
        factor = make(rng, size)
        eigenpairs = decompose(pack_one(factor), np.arange(1), UNPREPARED, centered=False)
        values, axes = eigenpairs.values, eigenpairs.axes(0).astype(float)
        gram = factor.T @ factor / len(factor)
        expected, rank = np.linalg.eigvalsh(gram)[::-1], len(values)
        assert np.abs(values - expected[:rank]).max() < 1e-13 * expected[0]
        assert (expected[rank:] < 1.1 * RANK_TOLERANCE * expected[0]).all()
        assert np.abs(axes @ axes.T - np.eye(rank)).max() < 1e-6  # they are kept in float32
        assert np.abs(axes @ gram - values[:, None] * axes).max() < 1e-6 * expected[0]


@pytest.mark.parametrize("shape", [(300, 130), (70, 130), (1, 130)])
def test_large_series_get_the_same_bits_in_short_calls(monkeypatch, shape):
    series, rows = pack_one(np.random.default_rng(0).normal(size=shape)), np.arange(1)
    expected = decompose(series, rows, UNPREPARED)
    monkeypatch.setattr(module, "_WIDE", 0)
    monkeypatch.setattr(module, "_MOST_WORK", 0)
    monkeypatch.setattr(large_eigensolver, "_ENTRIES_A_CALL", 10**5)
    assert all(map(np.array_equal, decompose(series, rows, UNPREPARED), expected))
