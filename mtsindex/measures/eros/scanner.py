"""`ErosScanner`, which measure.py opens on each segment. It chooses a search kernel and runs it."""

import math
from typing import Any

import numpy as np

from mtsindex.index.vptree import live_masks
from mtsindex.measures.base import Scanner, SearchState
from mtsindex.measures.eros.arrays import Items, Leaves, new_workspace
from mtsindex.measures.eros.bounds import tail_sums
from mtsindex.measures.eros.dense import TOGETHER, far_limit, scan_densely
from mtsindex.measures.eros.index import ErosIndex, build_eros_index
from mtsindex.measures.eros.paper import new_walk, shrink_of
from mtsindex.measures.eros.search import search_eros
from mtsindex.measures.segment_data import LiveRows
from mtsindex.measures.topk import THRESHOLD, most_candidates
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.memoize import cached_property, memoize
from mtsindex.series.eigenpairs import Eigenpairs
from mtsindex.series.packed import ONLY_ROW

_SELECTIVE_SHARE = 1 / 8  # a filter that passes at most this share of a segment is selective
_USES_BEFORE_OWN_INDEX = 3  # queries under a selective filter; fewer may not repay the build
_FEWEST_SORTED = 32  # queries, and leaves; with fewer of either, sorting the queries gains nothing
_SORTING_COMPONENTS = 3


def _alike_together(queries: Eigenpairs, index: ErosIndex) -> Array:
    """An order for the queries in which each finds much of its data in the CPU's cache.

    They are sorted by the largest channel of each leading axis.
    """
    axes, firsts = queries.vectors.reshape(-1, queries.channels), queries.offsets[:-1]
    if min(len(firsts), len(axes), len(index.boxes)) < _FEWEST_SORTED:
        return np.arange(len(firsts))
    leading = axes.take(np.arange(_SORTING_COMPONENTS)[::-1, None] + firsts, axis=0, mode="clip")
    return np.lexsort(np.abs(leading).argmax(axis=2))  # type: ignore[no-any-return]


class _IndexSearch:
    """Searches the `alive` items of one index."""

    def __init__(
        self, index: ErosIndex, eigenpairs: Eigenpairs, alive: Array, weights: Array
    ) -> None:
        self._index, self._alive, self._weights = index, alive, weights
        _, vectors, offsets, channels = eigenpairs
        items = Items(vectors, offsets, index.tree.order, weights, tail_sums(weights), channels)
        leaves = Leaves(index.boxes, index.codes, index.tree.leaves, alive)
        self._segment = index.leaf_boxes, leaves[:], items[:]
        self._idle: list[Any] = []  # workspaces that no thread is using

    def run(self, queries: Eigenpairs, state: SearchState) -> Array:
        try:
            work = self._idle.pop()
        except IndexError:
            work = new_workspace(self._index, self._weights)
        topk, k, counts, method = state
        batch = queries.vectors, queries.offsets, topk, k, counts
        paper = None if method == "auto" else new_walk(self._index, self._shrink, queries, method)
        far = far_limit(self._weights) if len(topk) >= TOGETHER and not paper else math.inf
        turns = ONLY_ROW if len(topk) == 1 else _alike_together(queries, self._index)
        turn, total, parts, given_up = 0, 0, [], []
        while turn < len(turns) and (not total or total <= most_candidates(len(turns), k)):
            turn, used, gave_up = search_eros(self._segment, work, batch, paper, far, turns, turn)
            parts.append(work[-1][:used].copy())
            total += used
            if gave_up:
                given_up.append(turns[turn])
                turn += 1
        if given_up and turn == len(turns):
            chosen = np.array(given_up)
            # The scan meets again the items that these queries have met. So that none counts twice
            # among the k nearest, each top-k forgets its distances and keeps only its threshold.
            topk[chosen, THRESHOLD:] = topk[chosen, THRESHOLD, None]
            counts[chosen] += np.count_nonzero(np.unpackbits(self._alive.view(np.uint8)))
            parts.append(scan_densely(self._segment, work[0], batch, chosen))
        self._idle.append(work)
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    @cached_property
    def _shrink(self) -> float:
        return shrink_of(self._index, self._weights)


class ErosScanner(Scanner[Eigenpairs]):
    """Searches a segment's index, or one of its own if a selective filter is used repeatedly.

    A tree prunes badly when a filter removes nearly all the items of each leaf.
    """

    divisible = False

    def __init__(
        self, weights: Array, eigenpairs: Eigenpairs, index: ErosIndex, rows: LiveRows, key: str
    ) -> None:
        self._weights, self._eigenpairs, self._live_rows = weights, eigenpairs, rows
        data, live = rows
        alive = memoize(data.memo, key, lambda: live_masks(index.tree, live), live)
        self._search = _IndexSearch(index, eigenpairs, alive, weights)
        items = rows.lengths().items
        self._seconds = 2e-5 + items * (2e-9 + 6e-11 * index.codes[:, 0].size / 16)
        selective = len(index.tree.children) and items <= _SELECTIVE_SHARE * data.items
        self._uses_left = _USES_BEFORE_OWN_INDEX if selective else None

    def seconds(self, longest_query: int) -> float:
        return self._seconds

    def scan(self, queries: Eigenpairs, state: SearchState, share: tuple[int, int]) -> Array:
        if self._uses_left is not None:
            self._count_uses(len(state.topk))
        return self._search.run(queries, state)

    def _count_uses(self, uses: int) -> None:
        left = (self._uses_left or 0) - uses
        self._uses_left = left if left > 0 else None
        if left <= 0:
            own = build_eros_index(self._eigenpairs, self._live_rows.rows())
            alive = live_masks(own.tree, None)
            self._search = _IndexSearch(own, self._eigenpairs, alive, self._weights)
