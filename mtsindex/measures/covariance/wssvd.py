"""WSSVD, the weighted-sum SVD with which Yang and Shahabi (2004) compare Eros."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from mtsindex.index import sketch_search
from mtsindex.index.sketch import write_index
from mtsindex.index.sketch_search import SketchSearch, Walk, next_candidate
from mtsindex.measures.base import Measure, Summary, cache_key
from mtsindex.measures.contributions import Contributions
from mtsindex.measures.eigen_base import BoundAxesMeasure, squared_gaps
from mtsindex.measures.segment_data import LiveRows
from mtsindex.measures.sketch_scan import BoundSketchMeasure, SketchScanner, sketch_kind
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
from mtsindex.runtime.instructions import prefetch
from mtsindex.runtime.simd import DOUBLES, WIDTH, multiply_add, total, zeros
from mtsindex.series.axes import entries, rank_of, trace_of
from mtsindex.series.eigenpairs import Eigenpairs
from mtsindex.series.inputs.options import true_or_false

_AHEAD = 4  # candidates between the one that is prefetched and the one that is compared
_FETCHED_ENTRIES = 128  # of a candidate's axes, at most


@dataclass(frozen=True, repr=False)
class WSSVD(Measure):
    """1 − min(θ_A, θ_B), from 0 to 2, where θ_A = Σ λᵢ·⟨aᵢ, bᵢ⟩ / Σ λᵢ with A's eigenvalues.

    The eigenpairs are those of AᵀA, or of the covariance if `centered` (the paper's WSSVD_COV). An
    axis's first entry of about the largest magnitude is positive. This is our definition, from the
    paper's summary of the measure. It ignores time order and needs two or more channels.

    >>> db.search(series[7], k=1, measure=mts.WSSVD(centered=True))[0].id
    7
    """

    centered: bool = False

    least_channels = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("centered", true_or_false("centered", self.centered))

    def bind(self, summary: Summary) -> "BoundWSSVD":
        return BoundWSSVD(self, summary, self.centered)

    @classmethod
    def usual_forms(cls, channels: int, lengths_differ: bool) -> list[Self]:
        return [cls(centered=True), cls()]


def _first_axes(eigenpairs: Eigenpairs, rows: Array) -> Array:
    """Each series' first principal axis, or zeros if its rank is 0."""
    firsts, axes = eigenpairs.offsets[rows], np.zeros((len(rows), eigenpairs.channels))
    has_one = eigenpairs.offsets[rows + 1] > firsts
    axes[has_one] = eigenpairs.vectors.reshape(-1, eigenpairs.channels)[firsts[has_one]]
    return axes


class BoundWSSVD(BoundSketchMeasure[Eigenpairs], BoundAxesMeasure):
    def distances(self, left: Eigenpairs, i: Array, right: Eigenpairs, j: Array) -> Array:
        return wssvd_pairs(left, i, right, j)

    def contributions(self, query: Array, item: Array) -> Contributions:
        """A channel's term is Σ λᵢ·(aᵢ − bᵢ)² / Σ λᵢ in its entry, for the larger side."""
        eigenpairs = self.pair_eigenpairs(query, item)
        gaps = squared_gaps(eigenpairs.axes(0), eigenpairs.axes(1))
        spectra = np.split(eigenpairs.values, eigenpairs.offsets[1:])[:2]
        sides = [(each / each.sum()) @ gaps[: len(each)] for each in spectra]
        return Contributions(max(sides, key=lambda side: side.sum()))

    def scanner(self, live_rows: LiveRows) -> SketchScanner[Eigenpairs]:
        data, items = live_rows.data, live_rows.data.items
        eigenpairs = self.eigenpairs(data)
        kind = sketch_kind("first-axis" if self._centered else "first-moment")
        key = cache_key(kind, self.preparation)
        build = partial(write_index, partial(_first_axes, eigenpairs), items, self.threads)
        return SketchScanner(
            live_rows,
            key,
            data.derived(key, build),
            lambda queries: _first_axes(queries, np.arange(len(queries.offsets) - 1)),
            lambda search, *args: search_wssvd(search, eigenpairs, *args),
            2e-9 + 2e-10 * self.channels,
        )


@helper
def _wssvd(left: Eigenpairs, i: int, right: Eigenpairs, j: int, limit: float) -> float:
    """1 − min(θ_A, θ_B), or infinity once that is sure to exceed `limit`.

    1 − ⟨a, b⟩ is taken as ‖a − b‖² / 2, which is exactly 0 for equal axes and never negative.
    """
    left_rank, right_rank = rank_of(left, i), rank_of(right, j)
    shared = min(left_rank, right_rank)
    if not shared:
        return 0.0 if left_rank == right_rank else 1.0
    a, b = left.offsets[i], right.offsets[j]
    left_share, right_share = 0.5 / trace_of(left, i), 0.5 / trace_of(right, j)
    left_sums = right_sums = zeros(left.values, DOUBLES)
    for component in range(shared):
        squares = zeros(left.values, DOUBLES)
        for channel in range(0, left.channels, DOUBLES):
            gap = entries(left, a + component, channel) - entries(right, b + component, channel)
            squares = multiply_add(gap, gap, squares)
        left_sums = multiply_add(squares, left.values[a + component] * left_share, left_sums)
        right_sums = multiply_add(squares, right.values[b + component] * right_share, right_sums)
        if limit < np.inf and max(total(left_sums), total(right_sums)) > limit:
            return np.inf
    left_loss, right_loss = total(left_sums), total(right_sums)
    for component in range(shared, left_rank):  # null in the other series
        left_loss += 2 * left.values[a + component] * left_share
    for component in range(shared, right_rank):
        right_loss += 2 * right.values[b + component] * right_share
    return max(left_loss, right_loss)  # type: ignore[no-any-return]


@kernel
def wssvd_pairs(left: Eigenpairs, i: Array, right: Eigenpairs, j: Array) -> Array:
    distances = np.empty(len(i))
    for at in range(len(i)):
        distances[at] = _wssvd(left, i[at], right, j[at], np.inf)
    return distances


@inlined
def _fetch_ahead(search: SketchSearch, walk: Walk, items: Eigenpairs) -> None:
    """Prefetch the first axes of later candidates, which lie scattered in memory."""
    prefetch(items.offsets, sketch_search.row_ahead(search, walk, 2 * _AHEAD))
    first = items.offsets[sketch_search.row_ahead(search, walk, _AHEAD)]
    for at in range(0, min(items.channels + DOUBLES, 4 * DOUBLES), DOUBLES):
        prefetch(items.values, first + at)
    for at in range(0, min(items.channels**2 + WIDTH, _FETCHED_ENTRIES), WIDTH):
        prefetch(items.vectors, first * items.channels + at)


@kernel
def search_wssvd(
    search: SketchSearch, items: Eigenpairs, queries: Eigenpairs, topk: Array, k: int, counts: Array
) -> Array:
    """Sketches are first axes: the distance is at least the query's λ₀ / Σλ · ‖a₀ − b₀‖² / 2."""
    found, used, walk = np.empty(256, CANDIDATE), 0, sketch_search.new_walk()
    for query in range(len(topk)):
        first, slack, stretch = used, sketch_search.start_query(search, query, walk), 2.0
        if rank_of(queries, query):
            stretch *= trace_of(queries, query) / queries.values[queries.offsets[query]]
        while True:
            limit = topk[query, THRESHOLD]
            reach = np.sqrt(stretch * limit) + slack
            row = next_candidate(search, query, walk, reach, counts[query])
            if row < 0:
                break
            if used == len(found):
                found = with_room(found, used, 1)
            _fetch_ahead(search, walk, items)
            distance = _wssvd(queries, query, items, row, limit)
            used = keep_if_within(found, used, topk, k, query, row, distance)
        used = drop_past_thresholds(found, first, used, topk)
        if has_too_many(used, topk, k):
            break
    return found[:used]
