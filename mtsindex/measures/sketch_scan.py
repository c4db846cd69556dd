"""The scanner of LogEuclidean, WSSVD and Embedding. Its lower bounds come from index/sketch.py."""

from collections.abc import Callable, Mapping
from typing import TypeAlias

import numpy as np

from mtsindex.index import sketch
from mtsindex.index.sketch_search import SketchSearch
from mtsindex.index.vptree import block_masks, live_masks
from mtsindex.measures.base import Features, Scanner, SearchState
from mtsindex.measures.eigen_base import BoundEigenMeasure
from mtsindex.measures.segment_data import LiveRows
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.memoize import memoize

STAGES = ("tree", "sketch")
_SLOW_ITEM_SECONDS = 1e-6  # slower items are shared among threads one by one, not by block

Search: TypeAlias = Callable[[SketchSearch, Features, Array, int, Array], Array]


def sketch_kind(name: str) -> str:
    return f"{name}-sketch{sketch.LAYOUT_VERSION}"


class BoundSketchMeasure(BoundEigenMeasure[Features]):
    """The method "scan" tests every item's sketch; the others walk the tree first."""

    stages = STAGES
    has_tree = True


class SketchScanner(Scanner[Features]):
    """`vectors` gives the queries' vectors, and `search` is the measure's kernel."""

    def __init__(
        self,
        live_rows: LiveRows,
        key: str,
        arrays: Mapping[str, Array],
        vectors: Callable[[Features], Array],
        search: Search[Features],
        item_seconds: float,
    ) -> None:
        self._basis, self._index = sketch.from_arrays(arrays)
        self._vectors, self._search = vectors, search
        self._shared_by_item = item_seconds > _SLOW_ITEM_SECONDS
        self._seconds = 3e-5 + live_rows.lengths().items * item_seconds
        (data, live), tree = live_rows, self._index.tree
        self._alive = memoize(data.memo, (key, "alive"), lambda: live_masks(tree, live), live)

    def seconds(self, longest_query: int) -> float:
        return self._seconds

    def scan(self, queries: Features, state: SearchState, share: tuple[int, int]) -> Array:
        topk, k, counts, method = state
        alive = self._alive if share[1] == 1 else self._alive & self._masks(*share)
        points = self._basis.sketches(self._vectors(queries))
        inputs = SketchSearch(self._index, alive, points, method != "scan")
        return self._search(inputs, queries, topk, k, counts)

    def _masks(self, share: int, shares: int) -> Array:
        """The masks of one share. Shares interleave, so each has some items near the query."""
        if self._shared_by_item:
            return block_masks(np.arange(len(self._index.tree.order)) % shares == share)
        masks = np.zeros_like(self._alive)
        masks[share::shares] = np.iinfo(masks.dtype).max
        return masks
