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

_SELECTIVE_SHARE = 1 / 8  # a filter that passes at most this share of a segment is selective
_USES_BEFORE_OWN_INDEX = 3  # queries under a selective filter; fewer may not repay the build


class _IndexSearch:
    """Searches the `alive` items of one index."""

    def __init__(
        self, index: ErosIndex, eigenpairs: Eigenpairs, alive: Array, weights: Array
    ) -> None:
        self._index, self._alive, self._weights = index, alive, weights
        _, vectors, offsets, channels = eigenpairs
        items = Items(vectors, offsets, index.tree.order, weights, tail_sums(weights), channels)
        leaves = Leaves(index.boxes, index.tree.leaves, alive)
        self._segment = index.codes, index.leaf_boxes, leaves[:], items[:]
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
        at, total, parts, given_up = 0, 0, [], []
        while at < len(topk) and (not total or total <= most_candidates(len(topk), k)):
            at, used, gave_up = search_eros(self._segment, work, batch, paper, far, at)
            parts.append(work[-1][:used].copy())
            total += used
            if gave_up:
                given_up.append(at)
                at += 1
        if given_up and at == len(topk):
            chosen = np.array(given_up)
            # Its items are about to be counted again, so a top-k keeps only its threshold.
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
