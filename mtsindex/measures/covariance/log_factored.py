"""LogEuclidean on many channels, where a log-covariance is too large to write out.

With the terms of kernels/log_covariance.py, ⟨G_A, G_B⟩ = Σ gᵢ·hⱼ·⟨aᵢ, bⱼ⟩² needs only the axes.
‖G‖² comes from the same sum, so the axes' rounding cancels and equal series are at exactly 0.
"""

from typing import NamedTuple

import numpy as np

from mtsindex.index.sketch_search import SketchSearch, new_walk, next_candidate, start
from mtsindex.measures.covariance.log_flat import fill_gains
from mtsindex.measures.topk import (
    CANDIDATE,
    THRESHOLD,
    drop_past_thresholds,
    keep_if_within,
    with_room,
)
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import helper, kernel
from mtsindex.runtime.instructions import read_only
from mtsindex.series.axes import compare_runs, rank_of, squared_cosines
from mtsindex.series.eigenpairs import Eigenpairs

LEVEL, MEAN_GAIN, SQUARED_NORM = range(3)  # of the log-covariance; trace(G) / n; ‖G‖²
_SKEW = 1 + 1e-4  # float32 axes are not quite orthonormal
_CANCELLATION = 1e-6  # a distance's error against ‖G‖, with room to spare


class Factored(NamedTuple):
    """Series i has the spectrum at `rows[i]`, and `summaries[i]`."""

    eigenpairs: Eigenpairs
    rows: Array
    summaries: Array


@helper
def _inner(
    left: Eigenpairs, i: int, g: Array, right: Eigenpairs, j: int, h: Array, least: float
) -> float:
    """⟨G_A, G_B⟩, given each series' gains, or -infinity once that is sure to be under `least`.

    By von Neumann's trace inequality, A's remaining axes add the most if they lie on B's first.
    """
    a, b, rows, columns = left.offsets[i], right.offsets[j], rank_of(left, i), rank_of(right, j)
    inner = 0.0
    for x in range(0, rows, 2):
        rest = 0.0
        for y in range(min(rows - x, columns)):
            rest += g[x + y] * h[y]
        if inner + rest * _SKEW < least:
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
            squared_length = np.sqrt(
                squared_cosines(eigenpairs, axis, axis, eigenpairs, axis, axis)[0]
            )
            trace += gains[component] * squared_length
        summaries[at, LEVEL] = log_ridge + trace / channels
        summaries[at, MEAN_GAIN] = trace / channels
        summaries[at, SQUARED_NORM] = _inner(
            eigenpairs, row, gains, eigenpairs, row, gains, -np.inf
        )
    return read_only(summaries)  # type: ignore[no-any-return]


@helper
def _distance(left: Factored, i: int, right: Factored, j: int, gains: Array, limit: float) -> float:
    """The distance, or infinity once it is sure to pass `limit`."""
    one, other, n = left.eigenpairs, right.eigenpairs, left.eigenpairs.channels
    x, y, g, h = left.rows[i], right.rows[j], gains[0], gains[1]
    fill_gains(one, x, g)
    fill_gains(other, y, h)
    a, b, rows, columns = one.offsets[x], other.offsets[y], rank_of(one, x), rank_of(other, y)
    order = compare_runs(one.vectors, a * n, rows * n, other.vectors, b * n, columns * n)
    if order == 0:
        order = compare_runs(one.values, a, rows, other.values, b, columns)
    ours, theirs = left.summaries[i], right.summaries[j]
    norms = (
        ours[SQUARED_NORM] + theirs[SQUARED_NORM] - n * (ours[MEAN_GAIN] - theirs[MEAN_GAIN]) ** 2
    )
    levels = n * (ours[LEVEL] - theirs[LEVEL]) ** 2
    least = (norms + levels - limit * limit * _SKEW) / 2
    if order < 0:
        inner = _inner(one, x, g, other, y, h, least)
    else:
        inner = _inner(other, y, h, one, x, g, least)
    return np.sqrt(max(norms - 2 * inner, 0.0) + levels)  # type: ignore[no-any-return]


@kernel
def factored_pairs(left: Factored, i: Array, right: Factored, j: Array) -> Array:
    distances, gains = np.empty(len(i)), np.empty((2, left.eigenpairs.channels))
    for at in range(len(i)):
        distances[at] = _distance(left, i[at], right, j[at], gains, np.inf)
    return distances


@kernel
def search_factored(
    search: SketchSearch, items: Factored, queries: Factored, topk: Array, k: int, counts: Array
) -> Array:
    found, used, walk = np.empty(256, CANDIDATE), 0, new_walk()
    gains = np.empty((2, items.eigenpairs.channels))
    for query in range(len(topk)):
        first, slack = used, start(search, query, walk)
        slack += _CANCELLATION * (1 + np.sqrt(queries.summaries[query, SQUARED_NORM]))
        while True:
            reach = topk[query, THRESHOLD] + slack
            row = next_candidate(search, query, walk, reach, counts[query])
            if row < 0:
                break
            if used == len(found):
                found = with_room(found, used, 1)
            distance = _distance(queries, query, items, row, gains, reach)
            used = keep_if_within(found, used, topk, k, query, row, distance)
        used = drop_past_thresholds(found, first, used, topk)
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
