"""Eros, the extended Frobenius norm of Yang and Shahabi (2004)."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from mtsindex.errors import InputError
from mtsindex.index.vptree import live_masks
from mtsindex.measures.base import Measure, Scanner, SearchState, cache_key
from mtsindex.measures.eigen_base import BoundAxesMeasure
from mtsindex.measures.eros import index as eros_index
from mtsindex.measures.eros.distance import eros_pairs
from mtsindex.measures.eros.index import ErosIndex
from mtsindex.measures.eros.search import search_eros
from mtsindex.measures.eros.search_inputs import AUTO, SCAN, TREE, SegmentInputs
from mtsindex.measures.eros.weights import corpus_weights, scaled_to_one
from mtsindex.measures.segment_data import Append, Corpus, LiveRows
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.memoize import memoize
from mtsindex.series.eigenpairs import Eigenpairs
from mtsindex.series.inputs.options import finite_numbers, one_of

_KERNEL_METHODS = {"auto": AUTO, "tree": TREE, "scan": SCAN}
_SELECTIVE_SHARE = 1 / 8
_USES_BEFORE_OWN_INDEX = 3


@dataclass(frozen=True, repr=False)
class Eros(Measure):
    """Compares the principal axes of two series: D_Eros = √(2 − 2·Σ wᵢ·|⟨aᵢ, bᵢ⟩|).

    It ignores time order, shift and overall scale, and needs two or more channels. `weights` is
    "raw" (aggregate the items' eigenvalues), "ratio" (first divide each item's by their sum), or
    one number for each component. `aggregate` is "mean", "min" or "max".
    """

    weights: str | Sequence[float] | Array = "ratio"
    aggregate: str = "mean"

    least_channels, searches_windows = 2, True

    def __post_init__(self) -> None:
        super().__post_init__()
        one_of("aggregate", self.aggregate, ["mean", "min", "max"])
        if isinstance(self.weights, str):
            one_of("weights, unless they are numbers,", self.weights, ["ratio", "raw"])
            return
        weights = finite_numbers("weights", self.weights)
        if min(weights) < 0 or not max(weights):
            raise InputError(f"weights must be 0 or more, and not all 0, but are {weights}.")
        self._set("weights", scaled_to_one(weights))

    def bind(self, corpus: Corpus) -> "BoundEros":
        return BoundEros(self, corpus)


class BoundEros(BoundAxesMeasure):
    stages = ("tree", "d_min")

    def __init__(self, measure: Eros, corpus: Corpus) -> None:
        super().__init__(measure, corpus)
        self.refuse_one_channel()
        weights = measure.weights
        if isinstance(weights, str):
            ratio = weights == "ratio"
            weights = corpus_weights(corpus, self.preparation, ratio, measure.aggregate)
            self.measure = dataclasses.replace(cast(Eros, self.measure), weights=weights)
        elif len(weights) != self.channels:
            raise InputError(
                f"There are {len(weights)} weights, but {self.channels} channels. "
                "Give one weight for each component, largest component first."
            )
        self.weights = np.array(weights, np.float64)

    def route(self, method: str) -> str:
        return method

    def distances(self, left: Eigenpairs, i: Array, right: Eigenpairs, j: Array) -> Array:
        return eros_pairs(left, i, right, j, self.weights)

    def pair_seconds(self, left_steps: int, right_steps: int) -> float:
        return 2e-8 + 2e-10 * self.channels * min(self.channels, left_steps, right_steps)

    def open(self, live_rows: LiveRows, threads: int) -> "ErosScanner":
        data = live_rows.data
        eigenpairs, index = self.eigenpairs(data, threads), data.eros_index
        key = cache_key("eros", self.preparation)

        def build(append: Append) -> None:
            whole = eros_index.build_eros_index(eigenpairs, np.arange(data.series.items))
            for name, array in eros_index.to_arrays(whole).items():
                append(name, array)

        if index is None or eigenpairs is not data.eigenpairs:
            index = eros_index.from_arrays(data.derived(key, build))
        return ErosScanner(self.weights, eigenpairs, index, live_rows, key)


class ErosScanner(Scanner[Eigenpairs]):
    """A tree prunes badly when a filter leaves its leaves nearly empty. So if such a filter is
    used again and again, the items that pass it get an index of their own."""

    def __init__(
        self,
        weights: Array,
        eigenpairs: Eigenpairs,
        index: ErosIndex,
        live_rows: LiveRows,
        key: str,
    ) -> None:
        self._weights, self._eigenpairs, self._live_rows = weights, eigenpairs, live_rows
        data, live = live_rows
        alive = memoize(data.memo, key, lambda: live_masks(index.tree, live), live)
        self._segment = SegmentInputs(index, eigenpairs, alive, weights).plain()
        items = live_rows.lengths().items
        self._seconds = 2e-5 + items * (2e-9 + 6e-11 * index.codes[:, 0].size / 16)
        selective = len(index.tree.children) and items <= _SELECTIVE_SHARE * data.series.items
        self._uses_left = _USES_BEFORE_OWN_INDEX if selective else None

    def seconds(self, longest_query: int) -> float:
        return self._seconds

    def scan(self, queries: Eigenpairs, state: SearchState, share: tuple[int, int]) -> Array:
        topk, k, counts, method = state
        if self._uses_left is not None:
            self._count_uses(len(topk))
        return search_eros(self._segment, _KERNEL_METHODS[method], queries[:], topk, k, counts)

    def _count_uses(self, uses: int) -> None:
        left = (self._uses_left or 0) - uses
        self._uses_left = left if left > 0 else None
        if left <= 0:
            own = eros_index.build_eros_index(self._eigenpairs, self._live_rows.rows())
            self._segment = SegmentInputs(
                own, self._eigenpairs, live_masks(own.tree, None), self._weights
            ).plain()
