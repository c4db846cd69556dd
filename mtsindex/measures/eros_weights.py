"""Eros's weight vector, from the eigenvalues of the live items (Algorithms 1 and 2)."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mtsindex.kernels.packed import Array
from mtsindex.kernels.prepare import Preparation
from mtsindex.kernels.weights import aggregate
from mtsindex.measures.base import cache_key
from mtsindex.measures.recent import recall
from mtsindex.measures.source import Corpus, Members
from mtsindex.measures.spectral import spectra_of


class Totals(NamedTuple):
    """Each component's exact sum, minimum and maximum over some items."""

    sums: list[int]
    lowest: Array
    highest: Array


def _totals(
    members: Members, preparation: Preparation, ratio: bool, how: str, threads: int
) -> Totals:
    source, live = members

    def over(rows: Array) -> Totals:
        return Totals(*aggregate(spectra_of(source, preparation, threads), rows, ratio))

    def compute() -> Totals:
        if live is None or how != "mean":
            return over(members.rows())
        whole, dead = (
            _totals(Members(source), preparation, ratio, how, threads),
            over(np.flatnonzero(~live)),
        )
        return whole._replace(sums=[a - b for a, b in zip(whole.sums, dead.sums, strict=True)])

    return recall(source.memo, (cache_key("totals", preparation), ratio, how), compute, live)


def corpus_weights(
    corpus: Corpus, preparation: Preparation, ratio: bool, how: str
) -> tuple[float, ...]:
    """Aggregate by `how`: "mean", "min" or "max". With no item of rank above 0, all are equal."""
    parts = [_totals(part, preparation, ratio, how, corpus.threads) for part in corpus.parts]
    sums = [sum(component) for component in zip(*(part.sums for part in parts), strict=True)]
    if not any(sums):
        return scaled_to_one([1.0] * (len(preparation.channels) or corpus.layout.channels))
    if how == "min":
        return scaled_to_one(np.min([part.lowest for part in parts], axis=0).tolist())
    if how == "max":
        return scaled_to_one(np.max([part.highest for part in parts], axis=0).tolist())
    whole = sum(sums)
    return tuple(component / whole for component in sums)  # Python rounds this quotient once


def scaled_to_one(weights: Sequence[float]) -> tuple[float, ...]:
    """Weights that already sum to 1 are kept bit for bit, so a fixed measure stays the same."""
    shift = -math.frexp(max(weights))[1]
    tamed = [math.ldexp(weight, shift) for weight in weights]  # their sum cannot overflow
    if max(weights) <= 1 and abs(math.fsum(weights) - 1) < 1e-14:
        return tuple(weights)
    whole = math.fsum(tamed)
    return tuple(weight / whole for weight in tamed)
