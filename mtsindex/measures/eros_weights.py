"""Eros's weight vector, from the eigenvalues of the live items (Algorithms 1 and 2)."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from mtsindex.kernels.packed import Array
from mtsindex.kernels.prepare import Preparation
from mtsindex.kernels.weights import Totals, aggregate
from mtsindex.measures.base import cache_key
from mtsindex.measures.recent import recall
from mtsindex.measures.source import Corpus, Members
from mtsindex.measures.spectral import spectra_of

_EXTREMES = {"min": 0, "max": 1}


def _aggregate(
    members: Members, preparation: Preparation, ratio: bool, how: str, threads: int
) -> list[Any]:
    """Exact sums or extremes. Leaving a few rows out seldom costs more than reading those rows."""
    source, live = members

    def over(rows: Array) -> Totals:
        return aggregate(spectra_of(source, preparation, threads), rows, ratio)

    def of_live() -> list[Any]:
        whole = recall(source.memo, key, lambda: over(Members(source).rows()))
        gone = over(np.empty(0, np.int64) if live is None else np.flatnonzero(~live))
        if how == "mean":
            return [a - b for a, b in zip(whole.sums, gone.sums, strict=True)]
        side = _EXTREMES[how]
        lost = (gone.extremes == whole.extremes) & (gone.holders == whole.holders)
        return list((over(members.rows()) if lost[side].any() else whole).extremes[side].tolist())

    key = cache_key("totals", preparation), ratio
    return recall(source.memo, (key, how), of_live, live)


def corpus_weights(
    corpus: Corpus, preparation: Preparation, ratio: bool, how: str
) -> tuple[float, ...]:
    """Aggregate by `how`: "mean", "min" or "max". With no item of rank above 0, all are equal."""
    parts = [_aggregate(part, preparation, ratio, how, corpus.threads) for part in corpus.parts]
    combine: Any = {"mean": sum, "min": min, "max": max}[how]
    totals = [combine(component) for component in zip(*parts, strict=True)]
    if not totals or totals[0] in (0, math.inf):
        return scaled_to_one([1.0] * (len(preparation.channels) or corpus.layout.channels))
    if how != "mean":
        return scaled_to_one(totals)
    whole = sum(totals)
    return tuple(component / whole for component in totals)  # Python rounds this quotient once


def scaled_to_one(weights: Sequence[float]) -> tuple[float, ...]:
    """Weights that already sum to 1 are kept bit for bit, so a fixed measure stays the same."""
    shift = -math.frexp(max(weights))[1]
    tamed = [math.ldexp(weight, shift) for weight in weights]  # their sum cannot overflow
    if max(weights) <= 1 and abs(math.fsum(weights) - 1) < 1e-14:
        return tuple(weights)
    whole = math.fsum(tamed)
    return tuple(weight / whole for weight in tamed)
