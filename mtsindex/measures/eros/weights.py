"""Eros's weights for measure.py, from the live items' eigenvalues (Algorithms 1 and 2).

Sums are exact, as big integers in 32-bit limbs, so the order of the items cannot change them.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mtsindex.measures.base import cache_key
from mtsindex.measures.eigen_base import eigenpairs_of
from mtsindex.measures.segment_data import LiveRows
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import in_place, inlined
from mtsindex.runtime.instructions import float_bits
from mtsindex.runtime.memoize import memoize
from mtsindex.series.eigenpairs import Eigenpairs
from mtsindex.series.prepare import Preparation

_LIMB_BITS = 32
_LIMB_MASK = 2**_LIMB_BITS - 1
_LIMBS = 2048 // _LIMB_BITS + 2  # every finite float64, in units of the smallest one
_EXTREMES = {"min": 0, "max": 1}


def segment_totals(
    live_rows: LiveRows, preparation: Preparation, ratio: bool, how: str, threads: int
) -> list[Any]:
    """Exact sums or extremes. Those of all rows are memoized, and dead rows are taken out."""
    data, live = live_rows

    def totals_of(rows: Array) -> Totals:
        return aggregate(eigenpairs_of(data, preparation, threads), rows, ratio)

    def of_live() -> list[Any]:
        whole = memoize(data.memo, key, lambda: totals_of(LiveRows(data).rows()))
        dead = totals_of(np.empty(0, np.int64) if live is None else np.flatnonzero(~live))
        if how == "mean":
            return [a - b for a, b in zip(whole.sums, dead.sums, strict=True)]
        side = _EXTREMES[how]
        lost = (dead.extremes == whole.extremes) & (dead.holders == whole.holders)
        totals = totals_of(live_rows.rows()) if lost[side].any() else whole
        return list(totals.extremes[side].tolist())

    key = cache_key("totals", preparation), ratio
    return memoize(data.memo, (key, how), of_live, live)


def weights_from(parts: Sequence[list[Any]], how: str, channels: int) -> tuple[float, ...]:
    """From each segment's `segment_totals`. With no item of rank above 0, all weights are equal."""
    combine: Any = {"mean": sum, "min": min, "max": max}[how]
    totals = [combine(component) for component in zip(*parts, strict=True)]
    if not totals or totals[0] in (0, math.inf):
        return scaled_to_one([1.0] * channels)
    if how != "mean":
        return scaled_to_one(totals)
    whole = sum(totals)
    return tuple(component / whole for component in totals)  # Python rounds this quotient once


def scaled_to_one(weights: Sequence[float]) -> tuple[float, ...]:
    """Weights that already sum to 1 are kept bit for bit, so a fixed measure stays the same."""
    shift = -math.frexp(max(weights))[1]
    scaled = [math.ldexp(weight, shift) for weight in weights]  # their sum cannot overflow
    if max(weights) <= 1 and abs(math.fsum(weights) - 1) < 1e-14:
        return tuple(weights)
    whole = math.fsum(scaled)
    return tuple(weight / whole for weight in scaled)


class Totals(NamedTuple):
    """Each component's aggregates over some items."""

    sums: list[int]  # in units of 2**-1074
    extremes: Array  # a row of minima, and one of maxima
    holders: Array  # how many items have each extreme


@inlined
def _track(extremes: Array, holders: Array, component: int, share: float) -> None:
    if share < extremes[0, component]:
        extremes[0, component], holders[0, component] = share, 0
    if share > extremes[1, component]:
        extremes[1, component], holders[1, component] = share, 0
    holders[0, component] += share == extremes[0, component]
    holders[1, component] += share == extremes[1, component]


@in_place
def _add_shares(
    eigenpairs: Eigenpairs, rows: Array, ratio: bool, limbs: Array, extremes: Array, holders: Array
) -> None:
    for row in rows:
        values = eigenpairs.values[eigenpairs.offsets[row] : eigenpairs.offsets[row + 1]]
        if not len(values):
            continue
        variance = 0.0
        for value in values:
            variance += value
        for component in range(len(values)):
            share = values[component] / variance if ratio else values[component]
            _track(extremes, holders, component, share)
            pattern = float_bits(abs(share))
            exponent = max((pattern >> 52) - 1, 0)
            mantissa = pattern - (exponent << 52)
            limb, shift = exponent // _LIMB_BITS, exponent % _LIMB_BITS
            upper = mantissa >> (_LIMB_BITS - shift)
            limbs[component, limb] += (mantissa << shift) & _LIMB_MASK
            limbs[component, limb + 1] += upper & _LIMB_MASK
            limbs[component, limb + 2] += upper >> _LIMB_BITS
        for component in range(len(values), eigenpairs.channels):
            _track(extremes, holders, component, 0.0)


def aggregate(eigenpairs: Eigenpairs, rows: Array, ratio: bool) -> Totals:
    """Rank-0 items are left out. With `ratio`, each item's eigenvalues are divided by their sum."""
    limbs = np.zeros((eigenpairs.channels, _LIMBS), np.int64)
    extremes = np.full((2, eigenpairs.channels), [[np.inf], [0.0]])
    holders = np.zeros(extremes.shape, np.int64)
    _add_shares(eigenpairs, rows, ratio, limbs, extremes, holders)
    sums = [0] * eigenpairs.channels
    components, places = np.nonzero(limbs)
    entries = components.tolist(), places.tolist(), limbs[components, places].tolist()
    for component, place, limb in zip(*entries, strict=True):
        sums[component] += limb << (place * _LIMB_BITS)
    return Totals(sums, extremes, holders)
