"""D_Eros in float64. Every Eros distance that is returned comes from here."""

import numpy as np

from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import inlined, kernel
from mtsindex.runtime.simd import DOUBLES, multiply_add, total, zeros
from mtsindex.series.axes import entries, rank_of
from mtsindex.series.eigenpairs import Eigenpairs


@inlined
def leading_squares(
    left: Eigenpairs, i: int, right: Eigenpairs, j: int, weights: Array, count: int, limit: float
) -> float:
    """Σ wₖ·min(‖aₖ − bₖ‖, ‖aₖ + bₖ‖)² over `count` components; infinity if past `limit`²."""
    left_rank, right_rank = rank_of(left, i), rank_of(right, j)
    left_first, right_first = left.offsets[i], right.offsets[j]
    squared_limit, squares = limit * limit * (1 + 1e-12) + 1e-300, 0.0
    for component in range(min(left_rank, right_rank, count)):
        apart = opposed = zeros(weights, DOUBLES)
        for at in range(0, left.channels, DOUBLES):
            a = entries(left, left_first + component, at)
            b = entries(right, right_first + component, at)
            apart = multiply_add(a - b, a - b, apart)
            opposed = multiply_add(a + b, a + b, opposed)
        squares += weights[component] * min(total(apart), total(opposed))
        if squares > squared_limit:
            return np.inf
    for component in range(min(left_rank, right_rank), min(max(left_rank, right_rank), count)):
        squares += 2 * weights[component]  # null in one item only
    return squares


@inlined
def d_eros(left: Eigenpairs, i: int, right: Eigenpairs, j: int, weights: Array) -> float:
    return np.sqrt(leading_squares(left, i, right, j, weights, left.channels, np.inf))  # type: ignore[no-any-return]


@kernel
def eros_pairs(left: Eigenpairs, i: Array, right: Eigenpairs, j: Array, weights: Array) -> Array:
    distances = np.empty(len(i))
    for at in range(len(i)):
        distances[at] = d_eros(left, i[at], right, j[at], weights)
    return distances
