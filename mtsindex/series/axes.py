"""Float64 sums over two series' principal axes, shared by the measures that compare them."""

import numpy as np

from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import helper, inlined
from mtsindex.runtime.instructions import load_first
from mtsindex.runtime.simd import DOUBLES, convert, multiply_add, total, zeros
from mtsindex.series.eigenpairs import Eigenpairs


@inlined
def rank_of(eigenpairs: Eigenpairs, row: int) -> int:
    return eigenpairs.offsets[row + 1] - eigenpairs.offsets[row]  # type: ignore[no-any-return]


@inlined
def trace_of(eigenpairs: Eigenpairs, row: int) -> float:
    """The sum of a series' eigenvalues."""
    sums, stop = zeros(eigenpairs.values, DOUBLES), eigenpairs.offsets[row + 1]
    for at in range(eigenpairs.offsets[row], stop, DOUBLES):
        sums += load_first(eigenpairs.values, at, stop - at, DOUBLES)
    return total(sums)  # type: ignore[no-any-return]


@inlined
def entries(eigenpairs: Eigenpairs, component: int, channel: int) -> Array:
    """A vector of one axis's entries from `channel` on, with zeros past the last channel."""
    at, left = component * eigenpairs.channels + channel, eigenpairs.channels - channel
    return convert(load_first(eigenpairs.vectors, at, left, DOUBLES), np.float64)  # type: ignore[no-any-return]


@helper
def compare_ranges(
    left: Array, i: int, left_size: int, right: Array, j: int, right_size: int
) -> int:
    """-1, 0 or 1: a total order on runs. Putting a pair in order makes a sum over it symmetric."""
    if left_size != right_size:
        return -1 if left_size < right_size else 1
    for at in range(left_size):
        if left[i + at] != right[j + at]:
            return -1 if left[i + at] < right[j + at] else 1
    return 0


@inlined
def squared_cosines(
    left: Eigenpairs, a: int, next_a: int, right: Eigenpairs, b: int, next_b: int
) -> tuple[float, float, float, float]:
    """⟨a, b⟩², ⟨a, next_b⟩², ⟨next_a, b⟩² and ⟨next_a, next_b⟩², which share their loads."""
    first = second = third = fourth = zeros(left.values, DOUBLES)
    for channel in range(0, left.channels, DOUBLES):
        x, next_x = entries(left, a, channel), entries(left, next_a, channel)
        y, next_y = entries(right, b, channel), entries(right, next_b, channel)
        first, second = multiply_add(x, y, first), multiply_add(x, next_y, second)
        third, fourth = multiply_add(next_x, y, third), multiply_add(next_x, next_y, fourth)
    return total(first) ** 2, total(second) ** 2, total(third) ** 2, total(fourth) ** 2
