"""Aggregates of eigenvalues over many items. Sums are exact, so no order of items can show."""

import numpy as np

from mtsindex.kernels.instructions import float_bits
from mtsindex.kernels.jit import kernel
from mtsindex.kernels.packed import Array
from mtsindex.kernels.spectra import Spectra

_LIMB_BITS = 32
_LIMB_MASK = 2**_LIMB_BITS - 1
_LIMBS = 2048 // _LIMB_BITS + 2  # every finite float64, in units of the smallest one


@kernel
def _aggregate(spectra: Spectra, rows: Array, ratio: bool) -> tuple[Array, Array]:
    limbs = np.zeros((spectra.channels, _LIMBS), np.int64)
    extremes = np.zeros((2, spectra.channels))
    extremes[0] = np.inf
    for row in rows:
        values = spectra.values[spectra.offsets[row] : spectra.offsets[row + 1]]
        if not len(values):
            continue
        variance = 0.0
        for value in values:
            variance += value
        for component in range(len(values)):
            share = values[component] / variance if ratio else values[component]
            extremes[0, component] = min(extremes[0, component], share)
            extremes[1, component] = max(extremes[1, component], share)
            pattern = float_bits(abs(share))
            exponent = max((pattern >> 52) - 1, 0)
            mantissa = pattern - (exponent << 52)
            limb, shift = exponent // _LIMB_BITS, exponent % _LIMB_BITS
            upper = mantissa >> (_LIMB_BITS - shift)
            limbs[component, limb] += (mantissa << shift) & _LIMB_MASK
            limbs[component, limb + 1] += upper & _LIMB_MASK
            limbs[component, limb + 2] += upper >> _LIMB_BITS
        for component in range(len(values), spectra.channels):
            extremes[0, component] = 0
    return limbs, extremes


def aggregate(spectra: Spectra, rows: Array, ratio: bool) -> tuple[list[int], Array, Array]:
    """Each component's sum (in units of 2**-1074), minimum and maximum over `rows`.

    Rank-0 items are left out. With `ratio`, an item's eigenvalues are first divided by their sum.
    """
    limbs, (lowest, highest) = _aggregate(spectra, rows, ratio)
    sums = [0] * spectra.channels
    components, places = np.nonzero(limbs)
    for component, place, limb in zip(
        components.tolist(), places.tolist(), limbs[components, places].tolist(), strict=True
    ):
        sums[component] += limb << (place * _LIMB_BITS)
    return sums, lowest, highest
