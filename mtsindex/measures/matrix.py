"""Exact distances between every pair of two collections, tile by tile."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from mtsindex.kernels import workers
from mtsindex.kernels.packed import Array
from mtsindex.kernels.simd import WIDTH
from mtsindex.measures.base import Matcher
from mtsindex.measures.source import Members, Source

_TILE_SECONDS = 0.02
_TILE_VALUES = 2**17  # the columns' series should stay in the processor's cache
_MOST_COLUMNS = 256


def distance_matrix(matcher: Matcher[Any], xs: Source, ys: Source | None, threads: int) -> Array:
    """A row for each of `xs`. Without `ys`, half of the symmetric matrix is computed."""
    matrix = np.empty((xs.series.items, (ys or xs).series.items))
    if not matrix.size:
        return matrix
    symmetric, ys = ys is None, ys or xs
    left_lengths, right_lengths = Members(xs).lengths(), Members(ys).lengths()
    matcher.check_lengths(left_lengths[2:], right_lengths[2:])
    rows, columns = (np.argsort(side.lengths(), kind="stable") for side in (xs, ys))
    left, left_places = matcher.describe_stored(xs, rows)
    right, right_places = (left, left_places) if symmetric else matcher.describe_stored(ys, columns)

    def fill(tile: tuple[slice, slice]) -> None:
        i, j = left_places[tile[0]], right_places[tile[1]]
        block = matcher.distances(left, np.repeat(i, len(j)), right, np.tile(j, len(i)))
        down, across, block = rows[tile[0]], columns[tile[1]], block.reshape(len(i), len(j))
        matrix[down[:, None], across] = block
        if symmetric:
            matrix[across[:, None], down] = block.T

    tiles = _tiles(matcher, xs.lengths()[rows], ys.lengths()[columns], symmetric)
    workers.run(fill, list(tiles), threads)
    return matrix


def _tiles(
    matcher: Matcher[Any], left: Array, right: Array, symmetric: bool
) -> Iterator[tuple[slice, slice]]:
    """Cut up two sides of rising lengths. A tile's size follows from its own longest series."""

    def run_length(lengths: Array, first: int, fitting: Callable[[int], int], unit: int) -> int:
        size = len(lengths)
        while size > max(fitting(int(lengths[min(first + size, len(lengths)) - 1])), unit):
            size = max(size // 2 // unit, 1) * unit
        return size

    def pairs(one: int, other: int) -> int:
        return int(_TILE_SECONDS / matcher.pair_seconds(one, other))

    def columns_that_fit(longest: int) -> int:
        cached = _TILE_VALUES // (longest * matcher.channels)
        return min(cached, pairs(longest, longest), _MOST_COLUMNS, len(right) // 16)

    start = 0
    while start < len(right):
        stop = min(start + run_length(right, start, columns_that_fit, WIDTH), len(right))
        top, longest, across = start if symmetric else 0, int(right[stop - 1]), stop - start
        while top < len(left):
            down = run_length(left, top, lambda steps: pairs(steps, longest) // across, 1)  # noqa: B023
            yield slice(top, top + down), slice(start, stop)
            top += down
        start = stop
