"""LogEuclidean on log-covariances that are written out in full.

log(C + εI) = log ε·I + G, where G = Σ gᵢ·aᵢaᵢᵀ has the *gains* gᵢ = log(1 + λᵢ/ε). That is a
multiple of I, its *level*, plus the traceless part of G. The two are orthogonal, so a series'
scale, which moves only the level, costs the rest no digits.

The *flat* form is √n·level, then the traceless part's lower triangle by rows, with √2 on the
entries off the diagonal, then zeros. The Euclidean distance of flat forms is the measure.
"""

import numpy as np

from mtsindex.index.sketch_search import Probe, new_walk, next_candidate, start
from mtsindex.measures.topk import FOUND, THRESHOLD, drop_beaten, record, with_room
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import allocating, helper, inlined, kernel
from mtsindex.runtime.instructions import prefetch
from mtsindex.runtime.simd import DOUBLES, WIDTH, load, multiply_add, peek, store, total, zeros
from mtsindex.series.axes import entries, rank_of, trace_of
from mtsindex.series.eigen import gram_tile
from mtsindex.series.spectra import Spectra

_RIDGE = 0.01  # ε over the mean eigenvalue
_RIDGE_AT_RANK_0 = 1e-300
_ROOT_2 = 2**0.5
_ROWS = 4  # of the triangle, summed at once


@helper
def fill_gains(spectra: Spectra, row: int, gains: Array) -> float:
    """Write a series' gains, and return its log ε."""
    rank = rank_of(spectra, row)
    ridge = _RIDGE * trace_of(spectra, row) / spectra.channels if rank else _RIDGE_AT_RANK_0
    for component in range(rank):
        gains[component] = np.log(1 + spectra.values[spectra.offsets[row] + component] / ridge)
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
def _flatten(spectra: Spectra, row: int, work: tuple[Array, Array, Array], flat: Array) -> None:
    gains, axes, square = work
    channels, rank, stride = spectra.channels, rank_of(spectra, row), len(square)
    first = spectra.offsets[row]
    for at in range(first * channels, (first + rank) * channels, WIDTH):
        prefetch(spectra.vectors, at)
    log_ridge = fill_gains(spectra, row, gains)
    for component in range(rank):
        root = np.sqrt(gains[component])
        for at in range(0, stride, DOUBLES):
            store(axes, component * stride + at, entries(spectra, first + component, at) * root)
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
def flatten(spectra: Spectra, rows: Array) -> Array:
    """The flat form of each series at `rows`."""
    flats, work = np.zeros((len(rows), flat_size(spectra.channels))), _new_work(spectra.channels)
    for at in range(len(rows)):
        _flatten(spectra, rows[at], work, flats[at])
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
    probe: Probe, items: Spectra, queries: Array, best: Array, k: int, counts: Array
) -> Array:
    found, used, walk = np.empty(256, FOUND), 0, new_walk()
    work, item = _new_work(items.channels), np.zeros((1, queries.shape[1]))
    for query in range(len(best)):
        first = used
        slack = start(probe, query, walk) + 1e-9  # a sketch's rounding before it is centred
        while True:
            row = next_candidate(probe, query, walk, best[query, THRESHOLD] + slack, counts[query])
            if row < 0:
                break
            if used == len(found):
                found = with_room(found, used, 1)
            _flatten(items, row, work, item[0])
            used = record(found, used, best, k, query, row, _distance(queries, query, item, 0))
        used = drop_beaten(found, first, used, best)
    return found[:used]
