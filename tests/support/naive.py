"""Slow, obvious float64 twins of the measures. Nothing here imports the package under test."""

import math
from fractions import Fraction
from typing import NamedTuple

import numba
import numpy as np


def as_matrix(series):
    return np.asarray(series, np.float64).reshape(len(series), -1)


def centred(series):
    """Taking off the first row makes a constant exactly 0, and keeps digits under an offset."""
    shifted = series - series[0]
    return shifted - shifted.mean(axis=0)


def resampled(series, length):
    position = np.arange(length) * (len(series) - 1) / max(length - 1, 1)
    before = position.astype(int)
    after = np.minimum(before + 1, len(series) - 1)
    return series[before] + (position - before)[:, None] * (series[after] - series[before])


def mean_length(items):
    return math.floor(Fraction(sum(map(len, items)), len(items)) + Fraction(1, 2))


def prepare(series, channels=None, scale=None, length=None, normalize=False):
    series = as_matrix(series)
    if channels is not None:
        series = series[:, list(channels)]
    if scale is not None:
        series = series / np.asarray(scale)
    if length is not None:
        series = resampled(series, length)
    if normalize:
        series = centred(series)
    if normalize is True:
        deviation = series.std(axis=0)
        series = series / np.where(deviation > 0, deviation, 1)
    return series


class Spectrum(NamedTuple):
    """Falling eigenvalues, and their axes as rows. A null component is 0 in both."""

    values: np.ndarray
    axes: np.ndarray


def spectrum(series):
    series = centred(as_matrix(series))
    steps, channels = series.shape
    values, vectors = np.linalg.eigh(series.T @ series / max(steps - 1, 1))
    values, axes = values[::-1], vectors.T[::-1]
    is_live = (values > 1e-12 * values[0]) & (np.arange(channels) < steps - 1)
    leading = (abs(axes) >= abs(axes).max(axis=1, keepdims=True) - 1e-6).argmax(axis=1)
    signs = np.sign(axes[np.arange(channels), leading])
    return Spectrum(values * is_live, axes * (signs * is_live)[:, None])


def eros_weights(spectra, weights="ratio", aggregate="mean"):
    if isinstance(weights, str):
        rows = np.array([each.values for each in spectra if each.values[0] > 0])
        if not len(rows):
            rows = np.ones((1, len(spectra[0].values)))
        if weights == "ratio":
            rows = rows / rows.sum(axis=1, keepdims=True)
        weights = getattr(np, aggregate)(rows, axis=0)
    return np.asarray(weights) / np.sum(weights)


def _weighted(squares, a, b, weights):
    null_in_one = a.any(axis=-1) != b.any(axis=-1)
    return np.sqrt(np.where(null_in_one, 2.0, squares) @ weights)


def _squared_gap(a, b):
    return ((a - b) ** 2).sum(axis=-1)


def d_min(a, b, weights):
    """Here and in the next two, `a` and `b` are axes, and either may be a stack of them."""
    return _weighted(_squared_gap(abs(a), abs(b)), a, b, weights)


def d_eros(a, b, weights):
    return _weighted(np.minimum(_squared_gap(a, b), _squared_gap(a, -b)), a, b, weights)


def d_max(a, b, weights):
    return _weighted(_squared_gap(a, b), a, b, weights)


def radius_of(band, longer):
    if band is None:
        return longer
    return math.ceil(Fraction(band[:-1]) / 100 * longer) if isinstance(band, str) else band


def row_intervals(n, m, band):
    """For each of the n rows, the first and the last of the m columns that the band allows."""
    radius, rows = radius_of(band, max(n, m)), np.arange(n)
    first = np.maximum(rows - radius - max(0, n - m), 0)
    last = np.minimum(rows + radius + max(0, m - n), m - 1)
    return first, last


@numba.njit
def _cheapest_path(a, b, first, last):
    total = np.full((len(a) + 1, len(b) + 1), np.inf)
    total[0, 0] = 0
    for i in range(len(a)):
        for j in range(first[i], last[i] + 1):
            cost = 0.0
            for channel in range(a.shape[1]):
                cost += (a[i, channel] - b[j, channel]) ** 2
            total[i + 1, j + 1] = cost + min(total[i, j], total[i, j + 1], total[i + 1, j])
    return total[-1, -1]


def dtw(a, b, band="10%"):
    a, b = np.ascontiguousarray(as_matrix(a)), np.ascontiguousarray(as_matrix(b))
    return math.sqrt(_cheapest_path(a, b, *row_intervals(len(a), len(b), band)))


def envelope(series, band="10%", length=None):
    """The extremes of `series` that each step of a partner of `length` steps can be matched to."""
    series = np.asarray(series, np.float64)
    intervals = zip(*row_intervals(length or len(series), len(series), band), strict=True)
    windows = [series[first : last + 1] for first, last in intervals]
    return np.array([w.min(axis=0) for w in windows]), np.array([w.max(axis=0) for w in windows])


def lb_keogh(a, b, band="10%"):
    def outside(series, other):
        return np.linalg.norm(series - np.clip(series, *envelope(other, band, len(series))))

    return max(outside(as_matrix(a), as_matrix(b)), outside(as_matrix(b), as_matrix(a)))


def euclidean(a, b):
    return np.linalg.norm(as_matrix(a) - as_matrix(b))


def eros_scan(items, weights="ratio", aggregate="mean", **preparation):
    """Like the other scans, a function from a query to its distance from every item."""
    spectra = [spectrum(prepare(item, **preparation)) for item in items]
    axes = np.array([each.axes for each in spectra])
    weights = eros_weights(spectra, weights, aggregate)
    return lambda query: d_eros(spectrum(prepare(query, **preparation)).axes, axes, weights)


def dtw_scan(items, band="10%", length=None, **preparation):
    return _pair_scan(items, lambda a, b: dtw(a, b, band), length, preparation)


def euclidean_scan(items, length=None, **preparation):
    return _pair_scan(items, euclidean, length or "mean", preparation)


def _pair_scan(items, distance, length, preparation):
    length = mean_length(items) if length == "mean" else length
    prepared = [prepare(item, length=length, **preparation) for item in items]

    def scan(query):
        query = prepare(query, length=length, **preparation)
        return np.array([distance(query, item) for item in prepared])

    return scan


SCANS = {"Eros": eros_scan, "DTW": dtw_scan, "Euclidean": euclidean_scan}


def search(distances, k):
    """The positions of the k smallest distances, ties by position."""
    return np.argsort(distances, kind="stable")[:k]
