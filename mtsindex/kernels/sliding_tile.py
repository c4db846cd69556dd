"""Rolling statistics of windows, and both bounds on piece means for consecutive windows at once.

Windows of m steps are taken m at a time, so that one step, the pivot, lies in all of them. Sums
run outward from the pivot, and under normalisation are relative to its value. A window's sums
therefore hold its own values alone: no offset, jump or outlier elsewhere can cost it a digit.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import types

from mtsindex.kernels.jit import allocating, helper, inlined
from mtsindex.kernels.packed import Array
from mtsindex.kernels.prepare import AS_GIVEN, STANDARDIZED
from mtsindex.kernels.simd import (
    WIDTH,
    Vector,
    absolute,
    bits,
    instruction,
    load,
    maximum,
    minimum,
    multiply_add,
    peek,
    store,
    zeros,
)

_CHECK_EVERY = 4  # pieces between two looks at the limit
_TRACE = 1e-300  # added for a value whose square may vanish, so only flat channels sum to 0


class Target(NamedTuple):
    """A prepared pattern, less `origin` and times `unit`, so that it and the limit are within 1."""

    query: Array  # float32 (step, channel)
    lower: Array  # the envelope: flat float32, padded with NaN to whole vectors
    upper: Array
    pieces: Array  # (piece, channel | first step | stop), the most telling first
    corridor: Array  # (piece, middle | half width) of the envelope's means
    means: Array  # (piece,) of the pattern itself
    reach: Array  # (piece, first | last) step of a window that the piece can meet
    run: int  # a power of two, no longer than any reach
    origin: Array
    unit: float
    limit: float  # the largest square, as computed here, of a window that may be within the limit
    normalize: int
    widest: int  # the most cells in a row of the band


class Tile(NamedTuple):
    """The windows around one pivot. A value x is prepared as (x - anchor - shift) · gain."""

    sums: Array  # (channel, step): signed sums of x - anchor, from the pivot to before that step
    squares: Array  # the unsigned sums of their squares, for one channel
    anchors: Array
    shifts: Array  # (channel, window)
    gains: Array  # NaN where float64 cannot hold the variance
    lows: Array  # (channel, step): the least x - anchor in the run from that step on
    highs: Array
    cycle: Array  # one window's (anchor | shift | gain), repeated to fill whole vectors


@instruction
def _narrowed(vector: Any) -> Any:
    result = Vector(types.float32, vector.width)
    return result, lambda code, value: code.builder.fptrunc(
        value, code.context.get_value_type(result)
    )


@helper
def fill_tile(values: Array, first: int, count: int, target: Target, tile: Tile) -> None:
    (steps, channels), pivot, squares = target.query.shape, count - 1, tile.squares
    for channel in range(channels):
        at, sums = (first + pivot) * channels + channel, tile.sums[channel]
        anchor = target.origin[channel] if target.normalize == AS_GIVEN else peek(values, at)
        tile.anchors[channel] = anchor
        ahead = behind = ahead_squares = behind_squares = sums[pivot] = squares[pivot] = 0.0
        for step in range(steps):
            value, place = peek(values, at + step * channels) - anchor, np.uint64(pivot + step + 1)
            ahead += value
            ahead_squares += value * value + min(abs(value), _TRACE)
            sums[place], squares[place] = ahead, ahead_squares
            if step < pivot:
                value = peek(values, at - (step + 1) * channels) - anchor
                place = np.uint64(pivot - step - 1)
                behind -= value
                behind_squares += value * value + min(abs(value), _TRACE)
                sums[place], squares[place] = behind, behind_squares
        shifts, gains, unit = tile.shifts[channel], tile.gains[channel], target.unit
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


@inlined
def near_envelope(target: Target, tile: Tile, window: int, lanes: int) -> int:
    """Which of `lanes`, from `window` on, have piece means near enough to the envelope's."""
    squares = zeros(tile.sums, WIDTH)
    for piece in range(len(target.pieces)):
        channel = peek(target.pieces, 3 * piece)
        first, stop = peek(target.pieces, 3 * piece + 1), peek(target.pieces, 3 * piece + 2)
        at, own = channel * tile.sums.shape[1] + window, channel * tile.gains.shape[1] + window
        whole = load(tile.sums, at + stop, WIDTH) - load(tile.sums, at + first, WIDTH)
        mean = whole * (1 / (stop - first)) - load(tile.shifts, own, WIDTH)
        offset = multiply_add(mean, load(tile.gains, own, WIDTH), -peek(target.corridor, 2 * piece))
        gap = maximum(absolute(offset) - peek(target.corridor, 2 * piece + 1), 0)  # NaN costs 0
        squares = multiply_add(gap * (stop - first), gap, squares)
        if piece % _CHECK_EVERY == _CHECK_EVERY - 1 and not lanes & bits(squares <= target.limit):
            return 0
    return lanes & bits(squares <= target.limit)  # type: ignore[no-any-return]


@helper
def fill_ranges(values: Array, first: int, count: int, target: Target, tile: Tile) -> None:
    steps, channels = count + len(target.query) - 1, len(tile.anchors)
    for channel in range(channels):
        lows, highs, anchor = tile.lows[channel], tile.highs[channel], tile.anchors[channel]
        for step in range(steps):
            lows[step] = highs[step] = peek(values, (first + step) * channels + channel) - anchor
        half = 1
        while half < target.run:
            for at in range(0, steps - half, WIDTH):
                store(lows, at, minimum(load(lows, at, WIDTH), load(lows, at + half, WIDTH)))
                store(highs, at, maximum(load(highs, at, WIDTH), load(highs, at + half, WIDTH)))
            half *= 2


@inlined
def near_means(target: Target, tile: Tile, window: int, lanes: int) -> int:
    """Which of `lanes` have ranges near enough to the means of the pattern's pieces."""
    squares = zeros(tile.sums, WIDTH)
    for piece in range(len(target.pieces)):
        channel = peek(target.pieces, 3 * piece)
        size = peek(target.pieces, 3 * piece + 2) - peek(target.pieces, 3 * piece + 1)
        at, own = channel * tile.lows.shape[1] + window, channel * tile.gains.shape[1] + window
        last = at + peek(target.reach, 2 * piece + 1) - target.run + 1
        low, high = load(tile.lows, last, WIDTH), load(tile.highs, last, WIDTH)
        at += peek(target.reach, 2 * piece)
        while at < last:
            low = minimum(low, load(tile.lows, at, WIDTH))
            high = maximum(high, load(tile.highs, at, WIDTH))
            at += target.run
        shift, gain = load(tile.shifts, own, WIDTH), load(tile.gains, own, WIDTH)
        under = multiply_add(low - shift, gain, -peek(target.means, piece))
        over = multiply_add(shift - high, gain, peek(target.means, piece))
        gap = maximum(maximum(under, over), 0)
        squares = multiply_add(gap * size, gap, squares)
    return lanes & bits(squares <= target.limit)  # type: ignore[no-any-return]


@inlined
def narrow_window(values: Array, at: int, size: int, tile: Tile, window: int, out: Array) -> bool:
    """Write one window, prepared, as float32. False if its statistics are not known."""
    channels, cycle, period = len(tile.anchors), tile.cycle, tile.cycle.shape[1]
    for channel in range(channels):
        anchor, shift = tile.anchors[channel], tile.shifts[channel, window]
        gain = tile.gains[channel, window]
        if np.isnan(gain):
            return False
        if channels == 1:
            for place in range(0, size, WIDTH):
                store(
                    out, place, _narrowed((load(values, at + place, WIDTH) - anchor - shift) * gain)
                )
            return True
        for place in range(channel, period, channels):
            cycle[0, place], cycle[1, place], cycle[2, place] = anchor, shift, gain
    phase = 0
    for place in range(0, size, WIDTH):
        value = load(values, at + place, WIDTH) - load(cycle, phase, WIDTH)
        value = (value - load(cycle, period + phase, WIDTH)) * load(
            cycle, 2 * period + phase, WIDTH
        )
        store(out, place, _narrowed(value))
        phase = phase + WIDTH if phase + WIDTH < period else 0
    return True


@allocating
def new_tile(steps: int, channels: int) -> Tile:
    period = channels
    while period % WIDTH:
        period += channels
    return Tile(
        np.zeros((channels, 2 * steps + WIDTH)),
        np.zeros(2 * steps),
        np.zeros(channels),
        np.zeros((channels, steps + WIDTH)),
        np.zeros((channels, steps + WIDTH)),
        np.zeros((channels, 2 * steps + WIDTH)),
        np.zeros((channels, 2 * steps + WIDTH)),
        np.zeros((3, period)),
    )
