"""D_Eros in float64: the source of every Eros distance that is returned."""

import numpy as np

from mtsindex.kernels.axes import entries, rank_of
from mtsindex.kernels.jit import inlined, kernel
from mtsindex.kernels.packed import Array
from mtsindex.kernels.simd import DOUBLES, multiply_add, total, zeros
from mtsindex.kernels.spectra import Spectra


@inlined
def leading_squares(
    left: Spectra, i: int, right: Spectra, j: int, weights: Array, components: int, limit: float
) -> float:
    """Σ wₖ·min(‖aₖ − bₖ‖, ‖aₖ + bₖ‖)² over the leading components; infinity if past `limit`²."""
    left_rank, right_rank = rank_of(left, i), rank_of(right, j)
    left_first, right_first = left.offsets[i], right.offsets[j]
    hopeless, squares = limit * limit * (1 + 1e-12) + 1e-300, 0.0
    for component in range(min(left_rank, right_rank, components)):
        apart = opposed = zeros(weights, DOUBLES)
        for at in range(0, left.channels, DOUBLES):
            a, b = (
                entries(left, left_first + component, at),
                entries(right, right_first + component, at),
            )
            apart = multiply_add(a - b, a - b, apart)
            opposed = multiply_add(a + b, a + b, opposed)
        squares += weights[component] * min(total(apart), total(opposed))
        if squares > hopeless:
            return np.inf
    for component in range(min(left_rank, right_rank), min(max(left_rank, right_rank), components)):
        squares += 2 * weights[component]  # null in one item only
    return squares


@inlined
def d_eros(left: Spectra, i: int, right: Spectra, j: int, weights: Array) -> float:
    return np.sqrt(leading_squares(left, i, right, j, weights, left.channels, np.inf))  # type: ignore[no-any-return]


@kernel
def eros_pairs(left: Spectra, i: Array, right: Spectra, j: Array, weights: Array) -> Array:
    distances = np.empty(len(i))
    for at in range(len(i)):
        distances[at] = d_eros(left, i[at], right, j[at], weights)
    return distances
