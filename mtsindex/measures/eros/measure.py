"""Eros, the extended Frobenius norm of Yang and Shahabi (2004)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from mtsindex.errors import InputError, option
from mtsindex.measures.base import Measure, Summary, cache_key, preparation_of
from mtsindex.measures.contributions import Contributions
from mtsindex.measures.eigen_base import BoundAxesMeasure, squared_gaps, without_centering
from mtsindex.measures.eros import index as eros_index
from mtsindex.measures.eros.distance import eros_pairs
from mtsindex.measures.eros.scanner import ErosScanner
from mtsindex.measures.eros.weights import scaled_to_one, segment_totals, weights_from
from mtsindex.measures.eros.windows import ErosWindowFilter
from mtsindex.measures.segment_data import Append, LiveRows
from mtsindex.runtime.arrays import Array
from mtsindex.series.eigenpairs import Eigenpairs
from mtsindex.series.inputs import Layout
from mtsindex.series.inputs.options import finite_numbers, one_of
from mtsindex.series.packed import Packed


@dataclass(frozen=True, repr=False)
class Eros(Measure):
    """Compares the principal axes of two series: D_Eros = √(2 − 2·Σ wᵢ·|⟨aᵢ, bᵢ⟩|).

    It ignores time order, shift and overall scale, and needs two or more channels. `weights` is
    "raw" (aggregate the items' eigenvalues), "ratio" (first divide each item's by their sum), or
    one number for each component. `aggregate` is "mean", "min" or "max".

    >>> db.search(series[7], k=1, measure=mts.Eros(weights="raw"))[0].id
    7
    """

    weights: str | Sequence[float] | Array = "ratio"
    aggregate: str = "mean"

    least_channels, searches_windows = 2, True

    def __post_init__(self) -> None:
        super().__post_init__()
        one_of("aggregate", self.aggregate, ["mean", "min", "max"])
        if isinstance(self.weights, str):
            one_of(option("weights") + ", unless they are numbers,", self.weights, ["ratio", "raw"])
            return
        weights = finite_numbers("weights", self.weights)
        if min(weights) < 0 or not max(weights):
            problem = f" must be 0 or more, and not all 0, but are {weights}."
            raise InputError(option("weights") + problem)
        self._set("weights", scaled_to_one(weights))

    def statistics(self, rows: LiveRows, layout: Layout, threads: int) -> list[Any] | None:
        if not isinstance(self.weights, str):
            return None
        preparation = preparation_of(without_centering(self), layout)
        return segment_totals(rows, preparation, self.weights == "ratio", self.aggregate, threads)

    def bind(self, summary: Summary) -> "BoundEros":
        return BoundEros(self, summary)


class BoundEros(BoundAxesMeasure):
    stages = ("tree", "d_min")
    has_tree = True
    measure: Eros

    def __init__(self, measure: Eros, summary: Summary) -> None:
        super().__init__(measure, summary)
        if isinstance(measure.weights, str):
            weights = weights_from(summary.statistics, measure.aggregate, self.channels)
            self.measure = replace(self.measure, weights=weights)
        elif len(measure.weights) != self.channels:
            raise InputError(
                f"There are {len(measure.weights)} weights, but {self.channels} channels. "
                "Give one weight for each component, largest component first."
            )
        self.weights = np.array(self.measure.weights, np.float64)

    def distances(self, left: Eigenpairs, i: Array, right: Eigenpairs, j: Array) -> Array:
        return eros_pairs(left, i, right, j, self.weights)

    def contributions(self, query: Array, item: Array) -> Contributions:
        """A channel's term is Σ wᵢ·(aᵢ − bᵢ)² in its entry, with each bᵢ turned towards aᵢ."""
        a, b = map(self.pair_eigenpairs(query, item).axes, range(2))
        gaps, opposed = squared_gaps(a, b), squared_gaps(a, -b)
        turned = opposed.sum(axis=1) < gaps.sum(axis=1)
        gaps[turned] = opposed[turned]
        return Contributions(self.weights[: len(gaps)] @ gaps)

    def window_filter(self, pattern: Packed) -> ErosWindowFilter:
        return ErosWindowFilter(self, pattern, float(self.weights[0]))

    def covering_measure(self, variants: Sequence[Self]) -> tuple[Self, float]:
        """Each component's least weight gives a lower bound. The factor undoes scaling to sum 1."""
        least = np.min([each.weights for each in variants], axis=0)
        bound = type(self)(replace(self.measure, weights=least), Summary(self.layout, self.threads))
        return bound, (1 + 1e-9) / math.sqrt(least.sum())

    def scanner(self, rows: LiveRows) -> ErosScanner:
        data = rows.data
        eigenpairs, index = self.eigenpairs(data), data.index
        key = cache_key("eros", self.preparation)

        def build(append: Append) -> None:
            whole = eros_index.build_eros_index(eigenpairs, np.arange(data.items))
            for name, array in eros_index.to_arrays(whole).items():
                append(name, array)

        if index is None or eigenpairs is not data.eigenpairs:
            index = eros_index.from_arrays(data.derived(key, build))
        return ErosScanner(self.weights, eigenpairs, index, rows, key)
