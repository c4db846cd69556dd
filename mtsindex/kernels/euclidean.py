"""Euclidean distance in float64: the source of every one that is returned."""

import numpy as np

from mtsindex.kernels.instructions import load_first
from mtsindex.kernels.jit import helper, inlined, kernel
from mtsindex.kernels.packed import Array, Packed
from mtsindex.kernels.prepare import Preparation, Prepared, prepare_into, steps_of
from mtsindex.kernels.simd import WIDTH, load, multiply_add, total, zeros


@inlined
def _distance(left: Prepared, i: int, right: Array, start: int) -> float:
    first, size = left.offsets[i], left.offsets[i + 1] - left.offsets[i]
    rest, squares = size % WIDTH, zeros(right, WIDTH)
    for at in range(0, size - rest, WIDTH):
        gap = load(left.values, first + at, WIDTH) - load(right, start + at, WIDTH)
        squares = multiply_add(gap, gap, squares)
    gap = load_first(left.values, first + size - rest, rest, WIDTH)
    gap -= load_first(right, start + size - rest, rest, WIDTH)
    return np.sqrt(total(multiply_add(gap, gap, squares)))  # type: ignore[no-any-return]


@kernel
def euclidean_pairs(left: Prepared, i: Array, right: Prepared, j: Array) -> Array:
    """The distance of each pair (i[n], j[n]), whose two series have one size."""
    distances = np.empty(len(i))
    for pair in range(len(i)):
        distances[pair] = _distance(left, i[pair], right.values, right.offsets[j[pair]])
    return distances


@helper
def _refine(
    queries: Prepared,
    items: Packed,
    preparation: Preparation,
    found: Array,
    scratch: Array,
    one: Array,
) -> None:
    for at in range(len(found)):
        prepare_into(items, found[at].row, preparation, scratch, one)
        found[at].distance = _distance(queries, found[at].query, one, 0)


@kernel
def refine_euclidean(
    queries: Prepared, items: Packed, preparation: Preparation, found: Array
) -> None:
    """Give each FOUND entry its distance. One item at a time stays in the nearest cache."""
    longest = 0
    for entry in found:
        longest = max(longest, steps_of(items, entry.row))
    scratch, one = (
        np.empty(longest * queries.channels),
        np.empty(preparation.length * queries.channels),
    )
    _refine(queries, items, preparation, found, scratch, one)
