"""`distance` and `pairwise`: exact distances between series, with no database."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from mtsindex.measures.base import BoundMeasure, Corpus, Measure
from mtsindex.measures.registry import measure_or_default
from mtsindex.measures.segment_data import LiveRows, SegmentData
from mtsindex.runtime import parallel
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.simd import WIDTH
from mtsindex.series.inputs import as_collection, as_series
from mtsindex.series.inputs.options import checked_threads
from mtsindex.series.packed import pack

_TILE_SECONDS = 0.02  # the matrix is filled in tiles of about this much work
_TILE_VALUES = 2**17  # the columns' series should stay in the processor's cache
_FEWEST_PAIRS = 2**13  # in a tile, to repay the calls that it takes
_FIRST, _SECOND, _BOTH = np.array([0]), np.array([1]), np.array([0, 1])


def bind_to_pair(
    a: Any, b: Any, measure: Measure | None, *, for_distance: bool = True
) -> tuple[BoundMeasure[Any], Any]:
    """The measure bound to the pair, and the features of both series, as rows 0 and 1."""
    first, layout = as_series(a, what="the first series")
    second, layout = as_series(b, layout, what="the second series")
    data = SegmentData(pack([first, second], layout.channels))
    corpus = Corpus([LiveRows(data)], layout)
    bound_measure = corpus.bind(measure_or_default(measure, layout.channels))
    if for_distance:
        bound_measure.check_lengths((len(first),) * 2, (len(second),) * 2)
    return bound_measure, bound_measure.stored_features(data, _BOTH)[0]


def distance(a: Any, b: Any, measure: Measure | None = None) -> float:
    """The distance between two series. Eros weights and a mean length come from the pair.

    >>> round(mts.distance([0, 0], [3, 4], mts.Euclidean()))
    5
    """
    bound_measure, features = bind_to_pair(a, b, measure)
    return float(bound_measure.distances(features, _FIRST, features, _SECOND)[0])


def pairwise(
    xs: Any, ys: Any = None, *, measure: Measure | None = None, threads: int | None = None
) -> Array:
    """The float64 matrix of distances from each of `xs` to each of `ys`, or to each of `xs`.

    Eros weights and a mean length come from `ys` if it is given, and else from `xs`.

    >>> mts.pairwise(series[:2], series).shape
    (2, 40)
    """
    threads = checked_threads(threads)
    left, layout = as_collection(xs, what="series")
    right, layout = (None, layout) if ys is None else as_collection(ys, layout, what="ys series")
    rows, columns = SegmentData(left), right and SegmentData(right)
    reference = columns or rows
    corpus = Corpus([LiveRows(reference)] if reference.series.items else [], layout, threads)
    bound_measure = corpus.bind(measure_or_default(measure, layout.channels))
    return distance_matrix(bound_measure, rows, columns)


def distance_matrix(
    bound_measure: BoundMeasure[Any], xs: SegmentData, ys: SegmentData | None
) -> Array:
    """A row for each of `xs`. Without `ys`, a symmetric measure computes only half the matrix."""
    matrix = np.empty((xs.series.items, (ys or xs).series.items))
    if not matrix.size:
        return matrix
    symmetric, ys = ys is None and bound_measure.measure.symmetric, ys or xs
    left_lengths, right_lengths = LiveRows(xs).lengths(), LiveRows(ys).lengths()
    bound_measure.check_lengths(left_lengths[2:], right_lengths[2:])
    rows, columns = (np.argsort(side.lengths(), kind="stable") for side in (xs, ys))
    left, left_places = features = bound_measure.stored_features(xs, rows)
    right, right_places = features if symmetric else bound_measure.stored_features(ys, columns)

    def fill(tile: tuple[slice, slice]) -> None:
        i, j = left_places[tile[0]], right_places[tile[1]]
        values = bound_measure.distances(left, np.repeat(i, len(j)), right, np.tile(j, len(i)))
        down, across, values = rows[tile[0]], columns[tile[1]], values.reshape(len(i), len(j))
        matrix[down[:, None], across] = values
        if symmetric:
            matrix[across[:, None], down] = values.T

    tiles = _tiles(bound_measure, xs.lengths()[rows], ys.lengths()[columns], symmetric)
    parallel.run(fill, list(tiles), bound_measure.threads)
    return matrix


def _tiles(
    bound_measure: BoundMeasure[Any], left: Array, right: Array, symmetric: bool
) -> Iterator[tuple[slice, slice]]:
    """Tile a matrix whose sides have these rising lengths. Longer series get smaller tiles."""

    def run_length(lengths: Array, first: int, fitting: Callable[[int], int], unit: int) -> int:
        size = len(lengths)
        while size > max(fitting(int(lengths[min(first + size, len(lengths)) - 1])), unit):
            size = max(size // 2 // unit, 1) * unit
        return size

    def pairs(one: int, other: int) -> int:
        return int(_TILE_SECONDS / bound_measure.pair_seconds(one, other))

    def columns_that_fit(longest: int) -> int:
        cached = _TILE_VALUES // (longest * bound_measure.channels)
        columns = max(bound_measure.tile_columns, _FEWEST_PAIRS // len(left))
        return min(cached, pairs(longest, longest), columns, len(right) // 16)

    start = 0
    while start < len(right):
        stop = min(start + run_length(right, start, columns_that_fit, WIDTH), len(right))
        top, longest, across = start if symmetric else 0, int(right[stop - 1]), stop - start
        while top < len(left):
            down = run_length(left, top, lambda steps: pairs(steps, longest) // across, 1)  # noqa: B023
            yield slice(top, top + down), slice(start, stop)
            top += down
        start = stop
