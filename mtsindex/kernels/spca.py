"""The S_PCA distance in float64, and its search."""

import numpy as np

from mtsindex.kernels.answers import record
from mtsindex.kernels.axes import compare_runs, rank_of, squared_cosines, trace_of
from mtsindex.kernels.best import FOUND, THRESHOLD, drop_beaten, with_room
from mtsindex.kernels.instructions import prefetch
from mtsindex.kernels.jit import helper, inlined, kernel
from mtsindex.kernels.packed import Array
from mtsindex.kernels.spectra import Spectra

_REACHED = 1 - 1e-13  # a share that equals `variance` reaches it, however it is rounded
_AXIS_ROUNDING = 1e-6  # how far float32 axes can be from orthonormal, with room to spare


@inlined
def _count(spectra: Spectra, row: int, variance: float) -> int:
    """The fewest components that hold this share of the variance."""
    if variance < 1:
        missing = variance * _REACHED * trace_of(spectra, row)
        for component in range(rank_of(spectra, row)):
            missing -= spectra.values[spectra.offsets[row] + component]
            if missing <= 0:
                return component + 1
    return rank_of(spectra, row)


@inlined
def _overlap(left: Spectra, a: int, rows: int, right: Spectra, b: int, columns: int) -> float:
    """‖LMᵀ‖² for the `rows` axes from `a` on and the `columns` axes from `b` on."""
    overlap, last_a, last_b = 0.0, a + rows - 1, b + columns - 1
    for x in range(a, a + rows, 2):
        for y in range(b, b + columns, 2):
            first, second, third, fourth = squared_cosines(
                left, x, min(x + 1, last_a), right, y, min(y + 1, last_b)
            )
            if y < last_b:
                first, third = first + second, third + fourth
            overlap += first + third if x < last_a else first
    return overlap


@helper
def _spca(left: Spectra, i: int, right: Spectra, j: int, count: int) -> float:
    """1 − ‖LMᵀ‖² / count, over each series' first `count` axes."""
    channels, a, b = left.channels, left.offsets[i], right.offsets[j]
    rows, columns = min(count, rank_of(left, i)), min(count, rank_of(right, j))
    if count == channels:  # one series spans everything
        return 1 - min(rows, columns) / count
    order = compare_runs(
        left.vectors, a * channels, rows * channels, right.vectors, b * channels, columns * channels
    )
    if order == 0:
        return 0.0
    if order < 0:
        return max(1 - _overlap(left, a, rows, right, b, columns) / count, 0.0)
    return max(1 - _overlap(right, b, columns, left, a, rows) / count, 0.0)


@kernel
def spca_pairs(left: Spectra, i: Array, right: Spectra, j: Array, variance: float) -> Array:
    distances = np.empty(len(i))
    for at in range(len(i)):
        count = max(_count(left, i[at], variance), _count(right, j[at], variance))
        distances[at] = _spca(left, i[at], right, j[at], count)
    return distances


@kernel
def search_spca(
    items: Spectra,
    rows: Array,
    variance: float,
    queries: Spectra,
    best: Array,
    k: int,
    counts: Array,
) -> Array:
    found, used = np.empty(256, FOUND), 0
    for query in range(len(best)):
        first, own = used, _count(queries, query, variance)
        for row in rows:
            count = max(own, _count(items, row, variance))
            counts[query, 0] += 1
            if used == len(found):
                found = with_room(found, used, 1)
            distance = _spca(queries, query, items, row, count)
            used = record(found, used, best, k, query, row, distance)
        used = drop_beaten(found, first, used, best[query, THRESHOLD])
    return found[:used]
