"""Prepares a pattern once for filter.py, in the form that each of the bounds takes."""

import math
from typing import NamedTuple

import numpy as np

from mtsindex.measures.dtw.cells import BandCells, envelope, intervals
from mtsindex.measures.dtw.windows.groups import SharedBand
from mtsindex.measures.dtw.windows.pieces import PatternPieces
from mtsindex.measures.dtw.windows.rolling import ScaledPattern
from mtsindex.measures.dtw.windows.single import Envelope
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import kernel
from mtsindex.runtime.simd import WIDTH
from mtsindex.series.prepare import AS_GIVEN

_PIECES, _FEWEST_PIECES, _SHORT_PIECE = 32, 8, 4


class Pattern(NamedTuple):
    values: Array  # the target's, in float64
    target: ScaledPattern
    piece_means: PatternPieces
    envelope: Envelope
    firsts: Array  # the first and the last of its steps that each step of a window can meet
    lasts: Array


def pattern_of(prepared: Array, normalize: int, band: BandCells) -> Pattern:
    steps, channels = prepared.shape
    origin = prepared[0] * (normalize == AS_GIVEN)
    values = prepared - origin
    largest = float(np.abs(values).max())
    unit = 1 / largest if largest > 1e-140 else 1.0
    values *= unit
    target = ScaledPattern(
        values.astype(np.float32), origin, unit, normalize, *rounding_errors(steps, channels)
    )

    firsts, lasts = intervals(band, steps, steps)
    lower, upper = envelope(values, firsts, lasts)
    padded = np.full((2, -(-values.size // WIDTH) * WIDTH), np.nan, np.float32)
    padded[0, : values.size], padded[1, : values.size] = lower, upper
    widest = int((lasts - firsts).max()) + 1
    piece_means = _piece_means(values, lower, upper, firsts, lasts, widest)
    sides = Envelope(padded[0], padded[1], widest, band)
    return Pattern(values, target, piece_means, sides, firsts, lasts)


def shared_band(pattern: Pattern, size: int) -> SharedBand:
    firsts = np.concatenate([np.zeros(size - 1, np.int64), pattern.firsts])
    lasts = np.concatenate([pattern.lasts, np.full(size - 1, pattern.lasts[-1])])
    return SharedBand(size, firsts, lasts)


def rounding_errors(steps: int, channels: int) -> tuple[float, float]:
    """The margin and the stretch of a `ScaledPattern`.

    A value errs by its rounding to float32, and by that of its variance. The variance is summed
    about one of the window's own steps, which inflates the sum by at most steps + 1. Both errors
    are relative, and along a path the window's norm exceeds the pattern's by at most the distance.
    """
    rounding, norm = 2.0**-21 + 2.0**-48 * steps**2, math.sqrt(2 * steps * channels)
    centering = 2.0**-48 * steps * norm
    if rounding + centering > 0.25:  # millions of steps: nothing can be promised
        return math.inf, 1.0
    summing = 2.0**-23 * (2 * steps + steps * channels / WIDTH + channels + WIDTH)
    return rounding * norm, math.exp(2 * (rounding + centering) + summing)


def _piece_means(
    values: Array, lower: Array, upper: Array, firsts: Array, lasts: Array, widest: int
) -> PatternPieces:
    steps = len(values)
    # A wide band smooths the envelope, so that short pieces tell little more than long ones.
    size = max(steps // _PIECES, min(max(widest // 4, _SHORT_PIECE), steps // _FEWEST_PIECES), 1)
    *arrays, depths, narrowest = _pieces(values, lower, upper, firsts, lasts, size)
    order = depths.argsort()  # a piece far from its channel's mean prunes the most
    run = 1 << narrowest.bit_length() - 1 if widest > 1 else 0
    pieces, envelope_means, means, reach = (each.take(order, 0) for each in arrays)
    return PatternPieces(pieces, envelope_means, means, reach, run)


@kernel
def _pieces(
    values: Array, lower: Array, upper: Array, firsts: Array, lasts: Array, size: int
) -> tuple[Array, Array, Array, Array, Array, int]:
    """`PatternPieces` arrays; how deep each channel mean lies in the envelope; the least reach."""
    steps, channels = values.shape
    count, narrowest, at = -(-steps // size) * channels, steps, 0
    pieces, reach = np.zeros((count, 3), np.int64), np.zeros((count, 2), np.int64)
    envelope_means, means, depths = np.zeros((count, 2)), np.empty(count), np.empty(count)
    for channel in range(channels):
        typical = 0.0
        for step in range(steps):
            typical += values[step, channel] / steps
        for first in range(0, steps, size):
            stop, low, high, whole = min(first + size, steps), 0.0, 0.0, 0.0
            for step in range(first, stop):
                low += lower[step * channels + channel]
                high += upper[step * channels + channel]
                whole += values[step, channel]
            low, high = low / (stop - first), high / (stop - first)
            means[at] = whole / (stop - first)
            pieces[at, 0], pieces[at, 1], pieces[at, 2] = channel, first, stop
            envelope_means[at, 0], envelope_means[at, 1] = (high + low) / 2, (high - low) / 2
            reach[at, 0], reach[at, 1] = firsts[first], lasts[stop - 1]
            narrowest = min(narrowest, lasts[stop - 1] - firsts[first] + 1)
            depths[at], at = min(typical - low, high - typical), at + 1
    return pieces, envelope_means, means, reach, depths, narrowest
