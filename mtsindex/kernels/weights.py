"""Aggregates of eigenvalues over many items. Sums are exact, so no order of items can show."""

from typing import NamedTuple

import numpy as np

from mtsindex.kernels.instructions import float_bits
from mtsindex.kernels.jit import inlined, kernel
from mtsindex.kernels.packed import Array
from mtsindex.kernels.spectra import Spectra

_LIMB_BITS = 32
_LIMB_MASK = 2**_LIMB_BITS - 1
_LIMBS = 2048 // _LIMB_BITS + 2  # every finite float64, in units of the smallest one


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


@kernel
def _aggregate(spectra: Spectra, rows: Array, ratio: bool) -> tuple[Array, Array, Array]:
    limbs = np.zeros((spectra.channels, _LIMBS), np.int64)
    extremes = np.zeros((2, spectra.channels))
    extremes[0] = np.inf
    holders = np.zeros((2, spectra.channels), np.int64)
    for row in rows:
        values = spectra.values[spectra.offsets[row] : spectra.offsets[row + 1]]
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
        for component in range(len(values), spectra.channels):
            _track(extremes, holders, component, 0.0)
    return limbs, extremes, holders


def aggregate(spectra: Spectra, rows: Array, ratio: bool) -> Totals:
    """Rank-0 items are left out. With `ratio`, each item's eigenvalues are divided by their sum."""
    limbs, extremes, holders = _aggregate(spectra, rows, ratio)
    sums = [0] * spectra.channels
    components, places = np.nonzero(limbs)
    for component, place, limb in zip(
        components.tolist(), places.tolist(), limbs[components, places].tolist(), strict=True
    ):
        sums[component] += limb << (place * _LIMB_BITS)
    return Totals(sums, extremes, holders)
