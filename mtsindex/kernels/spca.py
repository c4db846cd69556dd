"""The S_PCA distance in float64, and its search."""

import numpy as np

from mtsindex.kernels.answers import record
from mtsindex.kernels.axes import compare_runs, rank_of, squared_cosines, trace_of
from mtsindex.kernels.best import FOUND, THRESHOLD, drop_beaten, with_room
from mtsindex.kernels.instructions import load_first, prefetch
from mtsindex.kernels.jit import helper, inlined, kernel
from mtsindex.kernels.packed import Array
from mtsindex.kernels.simd import WIDTH, load, multiply_add, peek, total, zeros
from mtsindex.kernels.spectra import Spectra

_REACHED = 1 - 1e-13  # a share that equals `variance` reaches it, however it is rounded
_ROUNDING = 2e-7  # of a float32 squared cosine, for each channel
_ONES = np.ones(WIDTH, np.float32)
_AHEAD = 8  # items
_FETCHED_AXES = 2
_MOST_FETCHED = 128


@inlined
def _count(spectra: Spectra, row: int, variance: float) -> int:
    """The fewest components that hold this share of the variance."""
    if variance < 1:
        missing = variance * _REACHED * trace_of(spectra, row)
        for component in range(rank_of(spectra, row)):
            missing -= spectra.values[spectra.offsets[row] + component]
            if missing <= 0:
                return component + 1
    return rank_of(spectra, row)


@inlined
def _overlap(left: Spectra, a: int, rows: int, right: Spectra, b: int, columns: int) -> float:
    """‖LMᵀ‖² for the `rows` axes from `a` on and the `columns` axes from `b` on."""
    overlap, last_a, last_b = 0.0, a + rows - 1, b + columns - 1
    for x in range(a, a + rows, 2):
        for y in range(b, b + columns, 2):
            first, second, third, fourth = squared_cosines(
                left, x, min(x + 1, last_a), right, y, min(y + 1, last_b)
            )
            if y < last_b:
                first, third = first + second, third + fourth
            overlap += first + third if x < last_a else first
    return overlap


@helper
def _spca(left: Spectra, i: int, right: Spectra, j: int, count: int) -> float:
    """1 − ‖LMᵀ‖² / count, over each series' first `count` axes."""
    channels, a, b = left.channels, left.offsets[i], right.offsets[j]
    rows, columns = min(count, rank_of(left, i)), min(count, rank_of(right, j))
    if count == channels:  # one series spans everything
        return 1 - min(rows, columns) / count
    order = compare_runs(
        left.vectors, a * channels, rows * channels, right.vectors, b * channels, columns * channels
    )
    if order == 0:
        return 0.0
    if order < 0:
        return max(1 - _overlap(left, a, rows, right, b, columns) / count, 0.0)
    return max(1 - _overlap(right, b, columns, left, a, rows) / count, 0.0)


@kernel
def spca_pairs(left: Spectra, i: Array, right: Spectra, j: Array, variance: float) -> Array:
    distances = np.empty(len(i))
    for at in range(len(i)):
        count = max(_count(left, i[at], variance), _count(right, j[at], variance))
        distances[at] = _spca(left, i[at], right, j[at], count)
    return distances


@kernel
def component_counts(spectra: Spectra, variance: float) -> Array:
    sizes = np.empty(len(spectra.offsets) - 1, np.int32)
    for row in range(len(sizes)):
        sizes[row] = _count(spectra, row, variance)
    return sizes


@helper
def _is_beyond(columns: Array, count: int, items: Spectra, row: int, limit: float) -> bool:
    """Whether the distance is sure to pass `limit`, from as few of the item's axes as show it.

    count − ‖LMᵀ‖² adds up how much of each of the item's axes lies outside the query's subspace.
    `columns` has the query's axes as (channel, axis) float32, so one vector meets WIDTH of them.
    """
    channels, stride = columns.shape
    first, axes = items.offsets[row], min(count, rank_of(items, row))
    room = count * (limit + _ROUNDING * (channels + 8) * np.sqrt(count)) - (count - axes)
    for start in range(first * channels, (first + axes) * channels, channels):
        inside = zeros(columns, WIDTH)
        for lane in range(0, count, WIDTH):
            even = odd = zeros(columns, WIDTH)
            for channel in range(0, channels - 1, 2):
                at = channel * stride + lane
                entry = peek(items.vectors, start + channel)
                even = multiply_add(load(columns, at, WIDTH), entry, even)
                entry = peek(items.vectors, start + channel + 1)
                odd = multiply_add(load(columns, at + stride, WIDTH), entry, odd)
            if channels % 2:
                last = load(columns, (channels - 1) * stride + lane, WIDTH)
                even = multiply_add(last, peek(items.vectors, start + channels - 1), even)
            cosines = (even + odd) * load_first(_ONES, 0, count - lane, WIDTH)
            inside = multiply_add(cosines, cosines, inside)
        room -= 1 - total(inside)
        if room < 0:
            return True
    return False


@helper
def _next_candidate(
    columns: Array, own: int, items: Spectra, sizes: Array, rows: Array, first: int, limit: float
) -> int:
    """The first position from `first` on whose row may be within `limit`, or len(rows)."""
    if limit >= 1:
        return first
    for at in range(first, len(rows)):
        ahead = items.offsets[rows[min(at + _AHEAD, len(rows) - 1)]] * items.channels
        for entry in range(0, min(_FETCHED_AXES * items.channels, _MOST_FETCHED) + WIDTH, WIDTH):
            prefetch(items.vectors, ahead + entry)
        if not _is_beyond(columns, max(own, sizes[rows[at]]), items, rows[at], limit):
            return at
    return len(rows)


@kernel
def search_spca(
    items: Spectra,
    sizes: Array,
    rows: Array,
    variance: float,
    queries: Spectra,
    best: Array,
    k: int,
    counts: Array,
) -> Array:
    """Scan `rows`, where `sizes` has the items' `component_counts`."""
    found, used, channels = np.empty(256, FOUND), 0, items.channels
    for query in range(len(best)):
        columns = np.zeros((channels, -(-channels // WIDTH) * WIDTH), np.float32)
        for axis in range(rank_of(queries, query)):
            start = (queries.offsets[query] + axis) * channels
            for channel in range(channels):
                columns[channel, axis] = queries.vectors[start + channel]
        first, own, at = used, _count(queries, query, variance), -1
        while True:
            at = _next_candidate(columns, own, items, sizes, rows, at + 1, best[query, THRESHOLD])
            if at == len(rows):
                break
            counts[query, 0] += 1
            if used == len(found):
                found = with_room(found, used, 1)
            distance = _spca(queries, query, items, rows[at], max(own, sizes[rows[at]]))
            used = record(found, used, best, k, query, rows[at], distance)
        used = drop_beaten(found, first, used, best)
    return found[:used]
