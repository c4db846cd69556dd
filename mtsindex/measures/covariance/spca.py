"""S_PCA, the similarity factor of Krzanowski (1979), as Yang and Shahabi (2004) use it."""

from dataclasses import dataclass
from numbers import Real
from typing import Self

import numpy as np

from mtsindex.errors import InputError, InputTypeError, option
from mtsindex.measures.base import Measure, Scanner, SearchState, Summary, cache_key, share_of
from mtsindex.measures.contributions import Contributions
from mtsindex.measures.eigen_base import BoundAxesMeasure
from mtsindex.measures.segment_data import LiveRows
from mtsindex.measures.topk import (
    CANDIDATE,
    THRESHOLD,
    drop_past_thresholds,
    has_too_many,
    keep_if_within,
    with_room,
)
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import helper, inlined, kernel
from mtsindex.runtime.instructions import load_first, prefetch
from mtsindex.runtime.memoize import memoize
from mtsindex.runtime.simd import WIDTH, load, multiply_add, peek, total, zeros
from mtsindex.series.axes import compare_ranges, rank_of, squared_cosines, trace_of
from mtsindex.series.eigenpairs import Eigenpairs

_REACHED = 1 - 1e-13  # a share that equals `variance` reaches it, however it is rounded
_ROUNDING = 2e-7  # of a float32 squared cosine, for each channel
_AHEAD = 8  # items between the one that is prefetched and the one that is tested
_FETCHED_AXES = 2  # of each item
_MOST_FETCHED = 128  # entries of those axes
_ONES = np.ones(WIDTH, np.float32)


@dataclass(frozen=True, repr=False)
class SPCA(Measure):
    """Compares the subspaces of two series' first p principal axes: 1 − ‖LMᵀ‖² / p, from 0 to 1.

    L and M hold those axes as rows, and p is the fewest that hold the share `variance` of each
    series' variance. It ignores time order, shift and overall scale, and needs 2 or more channels.

    >>> db.search(series[7], k=1, measure=mts.SPCA(variance=0.9))[0].distance == 0
    True
    """

    variance: float = 0.95

    least_channels = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        name, share = option("variance"), self.variance
        if not isinstance(share, Real) or isinstance(share, bool):
            raise InputTypeError(name + f" must be a number such as 0.95, not {share!r}.")
        if not 0 < share <= 1:
            advice = "For 95%, give 0.95."
            raise InputError(name + f" must be above 0 and at most 1, not {share}. {advice}")
        self._set("variance", float(share))

    def bind(self, summary: Summary) -> "BoundSPCA":
        return BoundSPCA(self, summary)

    @classmethod
    def usual_forms(cls, channels: int, lengths_differ: bool) -> list[Self]:
        return [cls()]


class BoundSPCA(BoundAxesMeasure):
    stages = ("axes",)
    measure: SPCA

    def distances(self, left: Eigenpairs, i: Array, right: Eigenpairs, j: Array) -> Array:
        return spca_pairs(left, i, right, j, self.measure.variance)

    def contributions(self, query: Array, item: Array) -> Contributions:
        """The distance is ‖LᵀL − MᵀM‖² / 2p, and a channel's term is its row of that matrix.

        An axis that is null in the other series counts once more.
        """
        eigenpairs = self.pair_eigenpairs(query, item)
        size = component_counts(eigenpairs, self.measure.variance).max()
        a, b = (eigenpairs.axes(row)[:size].astype(np.float64) for row in range(2))
        rows = (a[:, channel] @ a - b[:, channel] @ b for channel in range(self.channels))
        unmatched = np.concatenate([a[len(b) :], b[len(a) :]])
        return Contributions(np.array([row @ row for row in rows]) + (unmatched**2).sum(axis=0))

    def pair_seconds(self, left_steps: int, right_steps: int) -> float:
        count = min(self.channels, left_steps, right_steps) * self.measure.variance**16 / 2 + 1
        return 2e-8 + (2e-9 + 1e-10 * self.channels) * count**2

    def scanner(self, live_rows: LiveRows) -> "SpcaScanner":
        eigenpairs, variance = self.eigenpairs(live_rows.data), self.measure.variance
        key = cache_key("spca", self.preparation), variance
        sizes = memoize(live_rows.data.memo, key, lambda: component_counts(eigenpairs, variance))
        rows, size = live_rows.rows(), float(sizes.mean())
        seconds = 2e-5 + len(rows) * (1e-8 + 2e-11 * eigenpairs.channels * size * (size + 16))
        return SpcaScanner(eigenpairs, sizes, rows, variance, seconds)


@dataclass(frozen=True)
class SpcaScanner(Scanner[Eigenpairs]):
    """Each pair has its own k, so S_PCA is no metric and has no tree."""

    eigenpairs: Eigenpairs
    sizes: Array  # each item's `component_counts`
    rows: Array
    variance: float
    query_seconds: float

    def seconds(self, longest_query: int) -> float:
        return self.query_seconds

    def scan(self, queries: Eigenpairs, state: SearchState, share: tuple[int, int]) -> Array:
        segment = self.eigenpairs, self.sizes, share_of(self.rows, share), self.variance
        return search_spca(*segment, queries, state.topk, state.k, state.counts)


@inlined
def _subspace_size(eigenpairs: Eigenpairs, row: int, variance: float) -> int:
    """The fewest components that hold this share of the variance."""
    if variance < 1:
        missing = variance * _REACHED * trace_of(eigenpairs, row)
        for component in range(rank_of(eigenpairs, row)):
            missing -= eigenpairs.values[eigenpairs.offsets[row] + component]
            if missing <= 0:
                return component + 1
    return rank_of(eigenpairs, row)


@inlined
def _overlap(left: Eigenpairs, a: int, rows: int, right: Eigenpairs, b: int, columns: int) -> float:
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
def _spca(left: Eigenpairs, i: int, right: Eigenpairs, j: int, count: int) -> float:
    """1 − ‖LMᵀ‖² / count, over each series' first `count` axes."""
    channels, a, b = left.channels, left.offsets[i], right.offsets[j]
    rows, columns = min(count, rank_of(left, i)), min(count, rank_of(right, j))
    if count == channels:  # one series spans everything
        return 1 - min(rows, columns) / count
    order = compare_ranges(
        left.vectors, a * channels, rows * channels, right.vectors, b * channels, columns * channels
    )
    if order == 0:
        return 0.0
    if order < 0:
        return max(1 - _overlap(left, a, rows, right, b, columns) / count, 0.0)
    return max(1 - _overlap(right, b, columns, left, a, rows) / count, 0.0)


@kernel
def spca_pairs(left: Eigenpairs, i: Array, right: Eigenpairs, j: Array, variance: float) -> Array:
    distances = np.empty(len(i))
    for at in range(len(i)):
        count = max(_subspace_size(left, i[at], variance), _subspace_size(right, j[at], variance))
        distances[at] = _spca(left, i[at], right, j[at], count)
    return distances


@kernel
def component_counts(eigenpairs: Eigenpairs, variance: float) -> Array:
    sizes = np.empty(len(eigenpairs.offsets) - 1, np.int32)
    for row in range(len(sizes)):
        sizes[row] = _subspace_size(eigenpairs, row, variance)
    return sizes


@helper
def _exceeds(columns: Array, count: int, items: Eigenpairs, row: int, limit: float) -> bool:
    """Whether the distance is sure to exceed `limit`. Reads only as many axes as it takes to tell.

    count − ‖LMᵀ‖² sums how much of each of the item's axes lies outside the query's subspace. No
    term is negative, so a partial sum is a lower bound. `columns` has the query's axes as (channel,
    axis) float32, so one vector covers WIDTH of them.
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
    columns: Array, own: int, items: Eigenpairs, sizes: Array, rows: Array, first: int, limit: float
) -> int:
    """The first position from `first` on whose row may be within `limit`, or len(rows)."""
    if limit >= 1:
        return first
    for at in range(first, len(rows)):
        ahead = items.offsets[rows[min(at + _AHEAD, len(rows) - 1)]] * items.channels
        for entry in range(0, min(_FETCHED_AXES * items.channels, _MOST_FETCHED) + WIDTH, WIDTH):
            prefetch(items.vectors, ahead + entry)
        if not _exceeds(columns, max(own, sizes[rows[at]]), items, rows[at], limit):
            return at
    return len(rows)


@kernel
def search_spca(
    items: Eigenpairs,
    sizes: Array,
    rows: Array,
    variance: float,
    queries: Eigenpairs,
    topk: Array,
    k: int,
    counts: Array,
) -> Array:
    """Scan `rows`, and return the CANDIDATE entries with their exact distances."""
    found, used, channels = np.empty(256, CANDIDATE), 0, items.channels
    for query in range(len(topk)):
        columns = np.zeros((channels, -(-channels // WIDTH) * WIDTH), np.float32)
        for axis in range(rank_of(queries, query)):
            start = (queries.offsets[query] + axis) * channels
            for channel in range(channels):
                columns[channel, axis] = queries.vectors[start + channel]
        first, own, at = used, _subspace_size(queries, query, variance), -1
        while True:
            at = _next_candidate(columns, own, items, sizes, rows, at + 1, topk[query, THRESHOLD])
            if at == len(rows):
                break
            counts[query, 0] += 1
            if used == len(found):
                found = with_room(found, used, 1)
            distance = _spca(queries, query, items, rows[at], max(own, sizes[rows[at]]))
            used = keep_if_within(found, used, topk, k, query, rows[at], distance)
        used = drop_past_thresholds(found, first, used, topk)
        if has_too_many(used, topk, k):
            break
    return found[:used]
