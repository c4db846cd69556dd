"""The distances and searches of log_euclidean.py, on two forms of a log-covariance.

log(C + εI) = log ε·I + G, where G = Σ gᵢ·aᵢaᵢᵀ has the *gains* gᵢ = log(1 + λᵢ/ε). That is a
multiple of I, its *level*, plus the traceless part of G. The two are orthogonal, and a series'
scale moves only the level, so keeping them apart loses no digits of the traceless part.

The *flat* form is √n·level, then the traceless part's lower triangle by rows, with √2 on the
entries off the diagonal, then zeros. The Euclidean distance of flat forms is the measure.

The *factored* form is for many channels: ⟨G_A, G_B⟩ = Σ gᵢ·hⱼ·⟨aᵢ, bⱼ⟩² needs only eigenpairs. ‖G‖²
comes from the same sum, so the axes' rounding cancels and equal series are at exactly 0.
"""

from typing import Any, NamedTuple

import numpy as np

from mtsindex.index.sketch_search import SketchSearch, new_walk, next_candidate, start_query
from mtsindex.measures.sketch_kernel import search_vectors
from mtsindex.measures.topk import (
    CANDIDATE,
    THRESHOLD,
    drop_past_thresholds,
    has_too_many,
    keep_if_within,
    with_room,
)
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import allocating, helper, inlined, kernel
from mtsindex.runtime.instructions import prefetch
from mtsindex.runtime.simd import DOUBLES, WIDTH, load, multiply_add, peek, store, total, zeros
from mtsindex.series.axes import compare_ranges, entries, rank_of, squared_cosines, trace_of
from mtsindex.series.eigenpairs import Eigenpairs
from mtsindex.series.eigensolver import gram_tile

_RIDGE = 0.01  # ε over the mean eigenvalue
_RIDGE_AT_RANK_0 = 1e-300
_ROOT_2 = 2**0.5
_ROWS = 4  # of the triangle, summed at once
LEVEL, MEAN_GAIN, SQUARED_NORM = range(3)  # of the log-covariance; trace(G) / n; ‖G‖²
_AXIS_ERROR = 1 + 1e-4  # float32 axes are not quite orthonormal
_CANCELLATION = 1e-6  # a distance's error against ‖G‖, with room to spare


@helper
def fill_gains(eigenpairs: Eigenpairs, row: int, gains: Array) -> float:
    """Write a series' gains, and return its log ε."""
    rank = rank_of(eigenpairs, row)
    ridge = _RIDGE * trace_of(eigenpairs, row) / eigenpairs.channels if rank else _RIDGE_AT_RANK_0
    for component in range(rank):
        value = eigenpairs.values[eigenpairs.offsets[row] + component]
        gains[component] = np.log(1 + value / ridge)
    return np.log(ridge)  # type: ignore[no-any-return]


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
    size = (eigenpairs.channels * (eigenpairs.channels + 1) // 2 + WIDTH) // WIDTH * WIDTH
    flats, work = np.zeros((len(rows), size)), _new_work(eigenpairs.channels)
    for at in range(len(rows)):
        _flatten(eigenpairs, rows[at], work, flats[at])
    return flats


@inlined
def _flat_distance(left: Array, i: int, right: Array, j: int) -> float:
    size, squares = left.shape[1], zeros(left, WIDTH)
    for at in range(0, size, WIDTH):
        gap = load(left, i * size + at, WIDTH) - load(right, j * size + at, WIDTH)
        squares = multiply_add(gap, gap, squares)
    return np.sqrt(total(squares))  # type: ignore[no-any-return]


@kernel
def flat_pairs(left: Array, i: Array, right: Array, j: Array) -> Array:
    distances = np.empty(len(i))
    for at in range(len(i)):
        distances[at] = _flat_distance(left, i[at], right, j[at])
    return distances


@inlined
def _distance_to_stored(queries: Array, query: int, stored: Any, row: int) -> float:
    items, work, flat = stored
    _flatten(items, row, work, flat[0])
    return _flat_distance(queries, query, flat, 0)


@kernel
def search_flat(
    search: SketchSearch, items: Eigenpairs, queries: Array, topk: Array, k: int, counts: Array
) -> Array:
    stored = items, _new_work(items.channels), np.zeros((1, queries.shape[1]))
    return search_vectors(_distance_to_stored, search, stored, queries, topk, k, counts)


class Factored(NamedTuple):
    """Series i has the eigenpairs at `rows[i]`, and the LEVEL and so on in `summaries[i]`."""

    eigenpairs: Eigenpairs
    rows: Array
    summaries: Array


@helper
def _inner_product(
    left: Eigenpairs, i: int, g: Array, right: Eigenpairs, j: int, h: Array, least: float
) -> float:
    """⟨G_A, G_B⟩, given each series' gains, or -infinity once that is sure to be under `least`.

    By von Neumann's trace inequality, A's remaining axes add the most if they match B's in order.
    """
    a, b, rows, columns = left.offsets[i], right.offsets[j], rank_of(left, i), rank_of(right, j)
    inner = 0.0
    for x in range(0, rows, 2):
        most_left = 0.0
        for y in range(min(rows - x, columns)):
            most_left += g[x + y] * h[y]
        if inner + most_left * _AXIS_ERROR < least:
            return -np.inf
        next_x, upper, lower = min(x + 1, rows - 1), 0.0, 0.0
        for y in range(0, columns, 2):
            next_y = min(y + 1, columns - 1)
            first, second, third, fourth = squared_cosines(
                left, a + x, a + next_x, right, b + y, b + next_y
            )
            next_gain = h[next_y] * (next_y - y)
            upper += first * h[y] + second * next_gain
            lower += third * h[y] + fourth * next_gain
        inner += upper * g[x] + lower * g[next_x] * (next_x - x)
    return inner


@kernel
def summarize(eigenpairs: Eigenpairs, rows: Array) -> Array:
    channels = eigenpairs.channels
    summaries, gains = np.empty((len(rows), 3)), np.empty(channels)
    for at in range(len(rows)):
        row, trace = rows[at], 0.0
        log_ridge = fill_gains(eigenpairs, row, gains)
        for component in range(rank_of(eigenpairs, row)):
            axis = eigenpairs.offsets[row] + component
            fourth_power = squared_cosines(eigenpairs, axis, axis, eigenpairs, axis, axis)[0]
            trace += gains[component] * np.sqrt(fourth_power)
        summaries[at, LEVEL] = log_ridge + trace / channels
        summaries[at, MEAN_GAIN] = trace / channels
        squared_norm = _inner_product(eigenpairs, row, gains, eigenpairs, row, gains, -np.inf)
        summaries[at, SQUARED_NORM] = squared_norm
    return summaries


@helper
def _factored_distance(
    left: Factored, i: int, right: Factored, j: int, gains: Array, limit: float
) -> float:
    """The distance, or infinity once it is sure to exceed `limit`."""
    one, other, n = left.eigenpairs, right.eigenpairs, left.eigenpairs.channels
    x, y, g, h = left.rows[i], right.rows[j], gains[0], gains[1]
    fill_gains(one, x, g)
    fill_gains(other, y, h)
    a, b, rows, columns = one.offsets[x], other.offsets[y], rank_of(one, x), rank_of(other, y)
    order = compare_ranges(one.vectors, a * n, rows * n, other.vectors, b * n, columns * n)
    if order == 0:
        order = compare_ranges(one.values, a, rows, other.values, b, columns)
    ours, theirs = left.summaries[i], right.summaries[j]
    mean_gap = ours[MEAN_GAIN] - theirs[MEAN_GAIN]
    norms = ours[SQUARED_NORM] + theirs[SQUARED_NORM] - n * mean_gap**2
    levels = n * (ours[LEVEL] - theirs[LEVEL]) ** 2
    least = (norms + levels - limit * limit * _AXIS_ERROR) / 2
    if order < 0:  # a fixed order of the pair makes the rounding symmetric
        inner = _inner_product(one, x, g, other, y, h, least)
    else:
        inner = _inner_product(other, y, h, one, x, g, least)
    return np.sqrt(max(norms - 2 * inner, 0.0) + levels)  # type: ignore[no-any-return]


@kernel
def factored_pairs(left: Factored, i: Array, right: Factored, j: Array) -> Array:
    distances, gains = np.empty(len(i)), np.empty((2, left.eigenpairs.channels))
    for at in range(len(i)):
        distances[at] = _factored_distance(left, i[at], right, j[at], gains, np.inf)
    return distances


@kernel
def search_factored(
    search: SketchSearch, items: Factored, queries: Factored, topk: Array, k: int, counts: Array
) -> Array:
    found, used, walk = np.empty(256, CANDIDATE), 0, new_walk()
    gains = np.empty((2, items.eigenpairs.channels))
    for query in range(len(topk)):
        first, slack = used, start_query(search, query, walk)
        slack += _CANCELLATION * (1 + np.sqrt(queries.summaries[query, SQUARED_NORM]))
        while True:
            reach = topk[query, THRESHOLD] + slack
            row = next_candidate(search, query, walk, reach, counts[query])
            if row < 0:
                break
            if used == len(found):
                found = with_room(found, used, 1)
            distance = _factored_distance(queries, query, items, row, gains, reach)
            used = keep_if_within(found, used, topk, k, query, row, distance)
        used = drop_past_thresholds(found, first, used, topk)
        if has_too_many(used, topk, k):
            break
    return found[:used]


@kernel
def weighted_axes(eigenpairs: Eigenpairs, row: int) -> Array:
    """W, as (rank, channel), such that G = WᵀW."""
    channels, gains = eigenpairs.channels, np.empty(eigenpairs.channels)
    fill_gains(eigenpairs, row, gains)
    axes = np.empty((rank_of(eigenpairs, row), channels))
    for component in range(len(axes)):
        first, root = (eigenpairs.offsets[row] + component) * channels, np.sqrt(gains[component])
        for channel in range(channels):
            axes[component, channel] = root * eigenpairs.vectors[first + channel]
    return axes
