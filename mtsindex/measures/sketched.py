"""The scanner of the measures that a Euclidean distance between vectors bounds from below."""

from collections.abc import Callable, Mapping
from typing import TypeAlias

import numpy as np

from mtsindex.index import sketch
from mtsindex.index.tree import block_masks
from mtsindex.kernels.packed import Array, frozen
from mtsindex.kernels.sketch import Probe
from mtsindex.measures.base import Features, Progress, Scanner
from mtsindex.measures.recent import recall
from mtsindex.measures.source import Members

STAGES = ("tree", "sketch")

Search: TypeAlias = Callable[[Probe, Features, Array, int, Array], Array]


def sketch_kind(name: str) -> str:
    return f"{name}-sketch{sketch.LAYOUT_VERSION}"


class SketchScanner(Scanner[Features]):
    """`vectors` gives the queries' vectors, and `search` is the measure's kernel."""

    divisible = True

    def __init__(
        self,
        members: Members,
        key: str,
        arrays: Mapping[str, Array],
        vectors: Callable[[Features], Array],
        search: Search[Features],
        item_seconds: float,
    ) -> None:
        self._basis, self._index = sketch.from_arrays(arrays)
        self._vectors, self._search = vectors, search
        self._seconds = 3e-5 + members.lengths().items * item_seconds
        (source, live), order = members, self._index.tree.order

        def masks() -> Array:
            return block_masks(np.ones(len(order), bool) if live is None else live[order])

        self._alive = recall(source.memo, (key, "alive"), masks, live)

    def seconds(self, longest_query: int) -> float:
        return self._seconds

    def scan(self, queries: Features, progress: Progress, share: tuple[int, int]) -> Array:
        best, k, counts, method = progress
        alive, (turn, turns) = self._alive, share
        if turns > 1:  # blocks are dealt in turn, so that every share has some near the query
            alive = np.zeros_like(alive)
            alive[turn::turns] = self._alive[turn::turns]
            alive = frozen(alive)
        points = self._basis.sketches(self._vectors(queries))
        probe = Probe(self._index, alive, points, method != "scan")
        return self._search(probe, queries, best, k, counts)
