"""D_Eros in float64: the source of every Eros distance that is returned."""

import numpy as np

from mtsindex.kernels.instructions import load_first
from mtsindex.kernels.jit import inlined, kernel
from mtsindex.kernels.packed import Array
from mtsindex.kernels.simd import convert, multiply_add, total, zeros
from mtsindex.kernels.spectra import Spectra

_LANES = 8


@inlined
def leading_squares(
    left: Spectra, i: int, right: Spectra, j: int, weights: Array, components: int, limit: float
) -> float:
    """Σ wₖ·min(‖aₖ − bₖ‖, ‖aₖ + bₖ‖)² over the leading components; infinity if past `limit`²."""
    channels = left.channels
    left_rank, right_rank = (
        left.offsets[i + 1] - left.offsets[i],
        right.offsets[j + 1] - right.offsets[j],
    )
    left_at, right_at = left.offsets[i] * channels, right.offsets[j] * channels
    hopeless, squares = limit * limit * (1 + 1e-12) + 1e-300, 0.0
    for component in range(min(left_rank, right_rank, components)):
        apart = opposed = zeros(weights, _LANES)
        for at in range(0, channels, _LANES):
            a = convert(load_first(left.vectors, left_at + at, channels - at, _LANES), np.float64)
            b = convert(load_first(right.vectors, right_at + at, channels - at, _LANES), np.float64)
            apart = multiply_add(a - b, a - b, apart)
            opposed = multiply_add(a + b, a + b, opposed)
        squares += weights[component] * min(total(apart), total(opposed))
        if squares > hopeless:
            return np.inf
        left_at, right_at = left_at + channels, right_at + channels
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
