"""D_Eros in float64. Every Eros distance that is returned comes from here."""

import numpy as np

from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import in_place, inlined
from mtsindex.runtime.instructions import load_first
from mtsindex.runtime.simd import DOUBLES, convert, multiply_add, peek, total, zeros
from mtsindex.series.eigenpairs import Eigenpairs


@inlined
def d_eros(left: Array, right: Array, channels: int, weights: Array) -> float:
    """√Σ wₖ·min(‖aₖ − bₖ‖, ‖aₖ + bₖ‖)², from two series' flat eigenvectors."""
    shared, squares = min(len(left), len(right)) // channels, 0.0
    for component in range(shared):
        apart = opposed = zeros(weights, DOUBLES)
        stop = (component + 1) * channels
        for at in range(stop - channels, stop, DOUBLES):
            a = convert(load_first(left, at, stop - at, DOUBLES), np.float64)
            b = convert(load_first(right, at, stop - at, DOUBLES), np.float64)
            apart = multiply_add(a - b, a - b, apart)
            opposed = multiply_add(a + b, a + b, opposed)
        squares += weights[component] * min(total(apart), total(opposed))
    for component in range(shared, max(len(left), len(right)) // channels):
        squares += 2 * weights[component]  # null in one series only
    return np.sqrt(squares)  # type: ignore[no-any-return]


@inlined
def span_of(offsets: Array, channels: int, row: int) -> slice:
    """Where one series' eigenvectors are in the `vectors` of `Eigenpairs`."""
    return slice(peek(offsets, row) * channels, peek(offsets, row + 1) * channels)


@in_place
def _fill_distances(
    left: Eigenpairs, i: Array, right: Eigenpairs, j: Array, weights: Array, out: Array
) -> None:
    for at in range(len(i)):
        a = left.vectors[span_of(left.offsets, left.channels, i[at])]
        b = right.vectors[span_of(right.offsets, right.channels, j[at])]
        out[at] = d_eros(a, b, left.channels, weights)


def eros_pairs(left: Eigenpairs, i: Array, right: Eigenpairs, j: Array, weights: Array) -> Array:
    distances = np.empty(len(i))
    _fill_distances(left, i, right, j, weights, distances)
    return distances
