"""LB_Keogh on plain values, and the error of DTW in float32, for the searches that discard by them.

A path pairs every step of one series with some step of the other inside the band, so a step costs
at least its gap to the other's envelope.
"""

from typing import Any

import numpy as np

from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import inlined, kernel
from mtsindex.runtime.instructions import load_first
from mtsindex.runtime.simd import WIDTH, load, maximum, multiply_add, total, zeros

_KEOGH_RUN = 16 * WIDTH  # values between two tests of the threshold


@kernel
def float32_error(steps: int, channels: int) -> tuple[float, float]:
    """How far float32 DTW may err, for two series whose lengths add up to `steps`.

    A float32 distance d stands for a true one within `(d ± spread · peak) · factor**±1`, where
    `peak` is either series' largest magnitude. Rounding moves a step by 2**-24 of its norm, and
    along a path the other series is no larger than this one plus the distance. `factor` covers
    that last part, and the rounding of sums.
    """
    spread = np.sqrt(steps * channels) * 2.0**-20
    return spread, np.exp(spread + (steps + steps * channels / WIDTH + channels + 64) * 2.0**-23)


@inlined
def envelope_gap(value: Any, lower: Any, upper: Any) -> Any:
    """How far each lane lies outside the envelope. NaN gives 0."""
    return maximum(maximum(lower - value, value - upper), 0)


@inlined
def lb_keogh(values: Array, start: int, size: int, lower: Array, upper: Array, limit: float) -> Any:
    """Squared LB_Keogh of the `size` values from `start`, stopping once it is past `limit`."""
    even = odd = zeros(values, WIDTH)
    rest, whole = size % WIDTH, size - size % WIDTH
    for run in range(0, whole, _KEOGH_RUN):
        for at in range(run, min(run + _KEOGH_RUN, whole), WIDTH):
            value = load(values, start + at, WIDTH)
            gap = envelope_gap(value, load(lower, at, WIDTH), load(upper, at, WIDTH))
            even, odd = odd, multiply_add(gap, gap, even)
        if total(even + odd) > limit:
            break
    if rest:
        low, high = load_first(lower, whole, rest, WIDTH), load_first(upper, whole, rest, WIDTH)
        gap = envelope_gap(load_first(values, start + whole, rest, WIDTH), low, high)
        even = multiply_add(gap, gap, even)
    return total(even + odd)
