"""Turns the features of ferns.py into an embedding.

The products are summed in integers, which is exact. So an item gets the same bits in any batch and
on any thread, which BLAS does not promise. Weights of one byte also stay in the processor's cache.
"""

from typing import Any, NamedTuple

import numpy as np

from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import helper, inlined, kernel
from mtsindex.runtime.instructions import pair_products
from mtsindex.runtime.simd import convert, load, total, zeros

MOST_WEIGHT = 127
_RUN, _HALF_RUN = 32, 16  # features multiplied at once, which divide a bank's, and their sums
_ITEMS, _ROWS, _FEATURES = 8, 4, 2048  # of a tile, which stays in the first-level cache
_CLASS_RADIUS = 2.5  # against 1 for the rest; more helps with clean labels, and less with others


class Projection(NamedTuple):
    """Coordinate i is `gains[i] * (weights[i] @ features - offsets[i])`, before it is bounded.

    The first `class_scores` coordinates are one part and the rest another. Each part v becomes
    v / √(1 + ‖v‖²), times its radius, so that neither can drown the other.
    """

    weights: Array  # (coordinate, feature) int8
    offsets: Array  # (coordinate,) float64
    gains: Array  # (coordinate,) float64
    class_scores: int


@inlined
def _products(weights: Array, at: int, run: Any) -> Any:
    return pair_products(convert(load(weights, at, _RUN), np.int16), run)


@inlined
def _add_rows(weights: Array, row: int, features: Array, start: int, sums: Array) -> None:
    """Add a tile's products to the sums of four rows. Rows past the end repeat the last."""
    size, last = len(features), len(weights) - 1
    first, second = row * size, min(row + 1, last) * size
    third, fourth = min(row + 2, last) * size, min(row + 3, last) * size
    a = b = c = d = convert(zeros(weights, _HALF_RUN), np.int32)
    for at in range(start, min(start + _FEATURES, size), _RUN):
        run = load(features, at, _RUN)
        a, b = a + _products(weights, first + at, run), b + _products(weights, second + at, run)
        c, d = c + _products(weights, third + at, run), d + _products(weights, fourth + at, run)
    for products in (a, b, c, d):
        sums[row] += total(products)
        row += 1


@helper
def _bound(part: Array, radius: float, out: Array) -> None:
    squares = 1.0
    for value in part:
        squares += value * value
    for at in range(len(part)):
        out[at] = part[at] * radius / np.sqrt(squares)


@helper
def _add_products(weights: Array, features: Array, sums: Array) -> None:
    for start in range(0, weights.shape[1], _FEATURES):
        for row in range(0, len(weights), _ROWS):
            for item in range(len(features)):
                _add_rows(weights, row, features[item], start, sums[item])


@kernel
def project(features: Array, arrays: Any) -> Array:
    """(item, coordinate) float32, from `features_of` and `projection[:]`."""
    weights, offsets, gains, split = arrays
    sums = np.zeros((len(features), len(gains) + _ROWS))  # whole numbers
    points = np.empty((len(features), len(gains)), np.float32)
    for first in range(0, len(features), _ITEMS):
        _add_products(weights, features[first : first + _ITEMS], sums[first:])
    for item in range(len(features)):
        point = sums[item, : len(gains)]
        for at in range(len(gains)):
            point[at] = gains[at] * (point[at] - offsets[at])
        _bound(point[:split], _CLASS_RADIUS, points[item, :split])
        _bound(point[split:], 1.0, points[item, split:])
    return points
