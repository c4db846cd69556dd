"""LogEuclidean on log-covariances that are written out in full.

log(C + εI) = log ε·I + G, where G = Σ gᵢ·aᵢaᵢᵀ has the *gains* gᵢ = log(1 + λᵢ/ε). That is a
multiple of I, its *level*, plus the traceless part of G. The two are orthogonal, so a series'
scale, which moves only the level, costs the rest no digits.

The *flat* form is √n·level, then the traceless part's lower triangle by rows, with √2 on the
entries off the diagonal, then zeros. The Euclidean distance of flat forms is the measure.
"""

import numpy as np

from mtsindex.index.sketch_search import SketchSearch, new_walk, next_candidate, start
from mtsindex.measures.topk import (
    CANDIDATE,
    THRESHOLD,
    drop_past_thresholds,
    keep_if_within,
    with_room,
)
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import allocating, helper, inlined, kernel
from mtsindex.runtime.instructions import prefetch
from mtsindex.runtime.simd import DOUBLES, WIDTH, load, multiply_add, peek, store, total, zeros
from mtsindex.series.axes import entries, rank_of, trace_of
from mtsindex.series.eigenpairs import Eigenpairs
from mtsindex.series.eigensolver import gram_tile

_RIDGE = 0.01  # ε over the mean eigenvalue
_RIDGE_AT_RANK_0 = 1e-300
_ROOT_2 = 2**0.5
_ROWS = 4  # of the triangle, summed at once


@helper
def fill_gains(eigenpairs: Eigenpairs, row: int, gains: Array) -> float:
    """Write a series' gains, and return its log ε."""
    rank = rank_of(eigenpairs, row)
    ridge = _RIDGE * trace_of(eigenpairs, row) / eigenpairs.channels if rank else _RIDGE_AT_RANK_0
    for component in range(rank):
        gains[component] = np.log(
            1 + eigenpairs.values[eigenpairs.offsets[row] + component] / ridge
        )
    return np.log(ridge)  # type: ignore[no-any-return]


@inlined
def flat_size(channels: int) -> int:
    return (channels * (channels + 1) // 2 + WIDTH) // WIDTH * WIDTH


@allocating
def _new_work(channels: int) -> tuple[Array, Array, Array]:
    """Room for a series' gains, for its axes times the roots of those, and for G."""
    stride = -(-channels // DOUBLES) * DOUBLES
    return np.empty(channels), np.empty((channels, stride)), np.empty((stride, stride))


@helper
def _flatten(
    eigenpairs: Eigenpairs, row: int, work: tuple[Array, Array, Array], flat: Array
) -> None:
    gains, axes, square = work
    channels, rank, stride = eigenpairs.channels, rank_of(eigenpairs, row), len(square)
    first = eigenpairs.offsets[row]
    for at in range(first * channels, (first + rank) * channels, WIDTH):
        prefetch(eigenpairs.vectors, at)
    log_ridge = fill_gains(eigenpairs, row, gains)
    for component in range(rank):
        root = np.sqrt(gains[component])
        for at in range(0, stride, DOUBLES):
            store(axes, component * stride + at, entries(eigenpairs, first + component, at) * root)
    for top in range(0, channels, _ROWS):
        for left in range(0, top + 1, DOUBLES):
            one, two, three, four = gram_tile(axes, rank, top, left)
            store(square, top * stride + left, one)
            store(square, (top + 1) * stride + left, two)
            store(square, (top + 2) * stride + left, three)
            store(square, (top + 3) * stride + left, four)
    mean = 0.0
    for channel in range(channels):
        mean += square[channel, channel]
    mean /= channels
    flat[0], used = np.sqrt(channels) * (log_ridge + mean), 1
    for channel in range(channels):
        for other in range(channel):
            flat[np.uint64(used + other)] = _ROOT_2 * peek(square, channel * stride + other)
        flat[used + channel] = square[channel, channel] - mean
        used += channel + 1


@kernel
def flatten(eigenpairs: Eigenpairs, rows: Array) -> Array:
    """The flat form of each series at `rows`."""
    flats, work = (
        np.zeros((len(rows), flat_size(eigenpairs.channels))),
        _new_work(eigenpairs.channels),
    )
    for at in range(len(rows)):
        _flatten(eigenpairs, rows[at], work, flats[at])
    return flats


@inlined
def _distance(left: Array, i: int, right: Array, j: int) -> float:
    size, squares = left.shape[1], zeros(left, WIDTH)
    for at in range(0, size, WIDTH):
        gap = load(left, i * size + at, WIDTH) - load(right, j * size + at, WIDTH)
        squares = multiply_add(gap, gap, squares)
    return np.sqrt(total(squares))  # type: ignore[no-any-return]


@kernel
def flat_pairs(left: Array, i: Array, right: Array, j: Array) -> Array:
    distances = np.empty(len(i))
    for at in range(len(i)):
        distances[at] = _distance(left, i[at], right, j[at])
    return distances


@kernel
def search_flat(
    search: SketchSearch, items: Eigenpairs, queries: Array, topk: Array, k: int, counts: Array
) -> Array:
    found, used, walk = np.empty(256, CANDIDATE), 0, new_walk()
    work, item = _new_work(items.channels), np.zeros((1, queries.shape[1]))
    for query in range(len(topk)):
        first = used
        slack = start(search, query, walk) + 1e-9  # a sketch's rounding before it is centred
        while True:
            row = next_candidate(search, query, walk, topk[query, THRESHOLD] + slack, counts[query])
            if row < 0:
                break
            if used == len(found):
                found = with_room(found, used, 1)
            _flatten(items, row, work, item[0])
            used = keep_if_within(
                found, used, topk, k, query, row, _distance(queries, query, item, 0)
            )
        used = drop_past_thresholds(found, first, used, topk)
    return found[:used]
