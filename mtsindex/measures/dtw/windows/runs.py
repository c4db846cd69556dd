"""Cuts a block's windows into runs along which running sums stay precise, for diagonals.py.

Within a run, each channel's values are taken relative to the run's first. If A is the largest of
those so far, every running sum errs by a known multiple of A². A run ends before a window whose own
spread is small beside A, as after a spike or a jump, so that error is small beside the spread too.
"""

from typing import NamedTuple

import numpy as np

from mtsindex.measures.joins import Block
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import kernel
from mtsindex.series.prepare import STANDARDIZED

# A window's terms in one channel. DF and DG are those of the recurrence in diagonals.py. A value x
# is prepared as (x - mean) · GAIN, and the mean is FIRST + OFFSET, where FIRST is its first value.
DF, DG, GAIN, FIRST, OFFSET = range(5)
TERMS = 5

_MOST_RATIO = 16.0  # of A² to a window's sum of squares; it is at most 2 for a run's first window
_LEAST_SQUARES, _MOST_SQUARES = 1e-270, 1e280  # beyond these, float64 may underflow or overflow


class Runs(NamedTuple):
    extents: Array  # (run, first start | windows); a run may pass over windows that are not wanted
    terms: Array  # (channel, start, term)
    halves: Array  # half of each prepared window's sum of squares; infinite if it is not wanted
    tolerance: float  # the error of a product of two windows, as a share of both their halves


def runs_of(block: Block, steps: int, normalize: int, longest: int) -> Runs:
    """No run has more than `longest` windows."""
    standardize = normalize == STANDARDIZED
    extents, terms, halves, ratio = _cut(block.values, block.starts, steps, standardize, longest)
    # A sum has up to steps + longest terms, and so has each mean in it. 2⁻⁴⁸ is 32 roundings.
    rounding = 2.0**-48 * ((steps + longest) ** 2 + steps * block.values.shape[1])
    return Runs(extents, terms, halves, rounding * ratio)


@kernel
def _cut(
    values: Array, starts: Array, steps: int, standardize: bool, longest: int
) -> tuple[Array, Array, Array, float]:
    """Also returns the largest ratio of A² to a window's sum of squares, or infinity."""
    channels, size = values.shape[1], starts[-1] + 4  # diagonals.py reads four rows at a time
    terms, halves = np.zeros((channels, size, TERMS)), np.full(size, np.inf)
    extents, state = np.zeros((len(starts), 2), np.int64), np.zeros((channels, 4))
    count, at, worst = 0, 0, 1 / steps
    while at < len(starts):
        first = start = starts[at]
        while True:
            half = ratio = 0.0
            for channel in range(channels):
                anchor, share = values[first, channel], 1 / steps
                mean, squares = state[channel, 0], state[channel, 1]
                peak, changed = state[channel, 2], state[channel, 3]  # A, and the last change
                df = dg = 0.0
                if start == first:
                    mean = squares = peak = changed = 0.0
                    for step in range(first + 1, first + steps):
                        value = values[step, channel] - anchor
                        mean, squares = mean + value, squares + value * value
                        peak = max(peak, abs(value))
                        if values[step, channel] != values[step - 1, channel]:
                            changed = float(step)
                    mean, squares = mean * share, squares - mean * mean * share
                else:
                    last = start + steps - 1
                    new, old = values[last, channel] - anchor, values[start - 1, channel] - anchor
                    df, before, mean = (new - old) / 2, mean, mean + (new - old) * share
                    dg = (new - mean) + (old - before)
                    squares, peak = squares + 2 * df * dg, max(peak, abs(new))
                    if values[last, channel] != values[last - 1, channel]:
                        changed = float(last)
                state[channel, 0], state[channel, 1] = mean, squares
                state[channel, 2], state[channel, 3] = peak, changed
                gain = offset = 0.0  # a flat channel takes nothing from the running sums
                if changed > start:
                    known = _LEAST_SQUARES < squares < _MOST_SQUARES
                    ratio = max(ratio, peak * peak / squares if known else np.inf)
                    gain = np.sqrt(steps / squares) if standardize else 1.0
                    offset = mean - (values[start, channel] - anchor)
                    half += (steps if standardize else squares) / 2
                terms[channel, start, DF], terms[channel, start, DG] = df, dg
                terms[channel, start, GAIN], terms[channel, start, OFFSET] = gain, offset
                terms[channel, start, FIRST] = values[start, channel]
            if start == starts[at]:
                if start > first and ratio > _MOST_RATIO:
                    break
                halves[start], worst, at = half, max(worst, ratio), at + 1
                extents[count, 0], extents[count, 1] = first, start + 1 - first
                # To begin a run costs about as much as to pass over a quarter of a window.
                if at == len(starts) or starts[at] > min(
                    start + steps // 4 + 1, first + longest - 1
                ):
                    break
            start += 1
        count += 1
    return extents[:count], terms, halves, worst
