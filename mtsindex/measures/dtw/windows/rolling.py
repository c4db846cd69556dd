"""Rolling statistics of windows, and the float32 error model, for all the bounds of this folder.

Windows of m steps are taken m at a time, so that one step, the pivot, lies in all of them. Sums
run outward from the pivot, and under normalisation are relative to its value. A window's sums
therefore hold its own values alone: an offset, jump or outlier elsewhere adds no rounding error.
"""

from typing import NamedTuple

import numpy as np

from mtsindex.measures.windows import nonzero_square
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import allocating, helper, inlined
from mtsindex.runtime.simd import WIDTH, convert, load, peek, store
from mtsindex.series.prepare import AS_GIVEN, STANDARDIZED

_LARGEST = 1e15  # a distance whose square is far from the end of float32


class ScaledPattern(NamedTuple):
    """A prepared pattern, less `origin` and times `unit`, so that its values are within 1.

    In these units, a distance d comes out between d / stretch - margin and (d + margin) · stretch.
    """

    query: Array  # float32 (step, channel)
    origin: Array
    unit: float
    normalize: int
    margin: float
    stretch: float


class Moments(NamedTuple):
    """The statistics around one pivot. A value x is prepared as (x - anchor - shift) · gain."""

    sums: Array  # (channel, step): signed sums of x - anchor, from the pivot to before that step
    squares: Array  # the unsigned sums of their squares
    shifts: Array  # (channel, window)
    gains: Array  # NaN where float64 cannot hold the variance
    anchors: Array
    cycle: Array  # one window's (anchor | shift | gain), repeated to fill a vector from any channel


@inlined
def largest_square(target: ScaledPattern, distance: float) -> float:
    """The largest square that can be computed for a window within `distance`."""
    root = (distance * target.unit + target.margin) * target.stretch
    return root * root if root < _LARGEST else np.inf


@inlined
def least_distance(target: ScaledPattern, square: float) -> float:
    """The least true distance of a window for which `square` was computed."""
    root = min(np.sqrt(np.float64(square)), 2 * _LARGEST)  # an overflow proves no more than this
    return (root / target.stretch - target.margin) / target.unit


@inlined
def greatest_distance(target: ScaledPattern, square: float) -> float:
    root = np.sqrt(np.float64(square))
    return (root + target.margin) * target.stretch / target.unit  # type: ignore[no-any-return]


@helper
def fill_stats(
    values: Array, first: int, count: int, target: ScaledPattern, stats: Moments
) -> None:
    (steps, channels), pivot = target.query.shape, count - 1
    for channel in range(channels):
        at = (first + pivot) * channels + channel
        sums, squares = stats.sums[channel], stats.squares[channel]
        anchor = target.origin[channel] if target.normalize == AS_GIVEN else peek(values, at)
        stats.anchors[channel] = anchor
        ahead = behind = ahead_squares = behind_squares = sums[pivot] = squares[pivot] = 0.0
        for step in range(steps):
            value, place = peek(values, at + step * channels) - anchor, np.uint64(pivot + step + 1)
            ahead += value
            ahead_squares += nonzero_square(value)
            sums[place], squares[place] = ahead, ahead_squares
            if step < pivot:
                value = peek(values, at - (step + 1) * channels) - anchor
                place = np.uint64(pivot - step - 1)
                behind -= value
                behind_squares += nonzero_square(value)
                sums[place], squares[place] = behind, behind_squares
        shifts, gains, unit = stats.shifts[channel], stats.gains[channel], target.unit
        share = 0.0 if target.normalize == AS_GIVEN else 1 / steps
        for window in range(count):
            shifts[window] = (peek(sums, window + steps) - peek(sums, window)) * share
            gains[window] = unit
        if target.normalize == STANDARDIZED:
            for window in range(count):
                whole = peek(squares, window + steps) + peek(squares, window)
                variance = whole * share - shifts[window] * shifts[window]
                gain = unit / np.sqrt(variance)
                gain = gain if (variance > 1e-270) & (variance < 1e300) else np.nan
                gains[window] = gain if whole else 0.0


@helper
def fill_from(values: Array, starts: Array, at: int, target: ScaledPattern, stats: Moments) -> int:
    """Cover the windows from `starts[at]` on that share a pivot. Returns where they end."""
    stop = at + 1
    while stop < len(starts) and starts[stop] - starts[at] < len(target.query):
        stop += 1
    fill_stats(values, starts[at], starts[stop - 1] - starts[at] + 1, target, stats)
    return stop


@inlined
def write_window(
    values: Array, at: int, size: int, stats: Moments, window: int, out: Array
) -> bool:
    """Write one window, prepared, as float32. False if its statistics are not known."""
    channels, cycle, period = len(stats.anchors), stats.cycle, stats.cycle.shape[1]
    for channel in range(channels):
        anchor, shift = stats.anchors[channel], stats.shifts[channel, window]
        gain = stats.gains[channel, window]
        if np.isnan(gain):
            return False
        if channels == 1:
            for place in range(0, size, WIDTH):
                value = load(values, at + place, WIDTH) - anchor
                store(out, place, convert((value - shift) * gain, np.float32))
            return True
        place = channel
        while place < period:
            cycle[0, place], cycle[1, place], cycle[2, place] = anchor, shift, gain
            place += channels
    phase, shift_by = 0, WIDTH % channels
    for place in range(0, size, WIDTH):
        value = load(values, at + place, WIDTH) - load(cycle, phase, WIDTH)
        value -= load(cycle, period + phase, WIDTH)
        store(out, place, convert(value * load(cycle, 2 * period + phase, WIDTH), np.float32))
        phase += shift_by if phase + shift_by < channels else shift_by - channels
    return True


@allocating
def new_stats(steps: int, channels: int) -> Moments:
    return Moments(
        np.zeros((channels, 2 * steps + WIDTH)),
        np.zeros((channels, 2 * steps + WIDTH)),
        np.zeros((channels, steps + WIDTH)),
        np.zeros((channels, steps + WIDTH)),
        np.zeros(channels),
        np.zeros((3, channels + WIDTH)),
    )
