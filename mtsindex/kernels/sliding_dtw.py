"""The windows of a block that may be within a limit of a pattern, under DTW or Euclidean distance.

A bound on piece means, for consecutive windows at once; then LB_Keogh and DTW in float32.

Windows of m steps are taken m at a time, so that one step, the pivot, lies in all of them. Sums
run outward from the pivot, and under normalisation are relative to its value. A window's sums
therefore hold its own values alone: no offset, jump or outlier elsewhere can cost it a digit.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import types

from mtsindex.kernels.dtw_bounds import lb_keogh
from mtsindex.kernels.instructions import lowest_bit
from mtsindex.kernels.jit import allocating, helper, inlined, kernel
from mtsindex.kernels.packed import Array
from mtsindex.kernels.prepare import AS_GIVEN, STANDARDIZED, Prepared
from mtsindex.kernels.simd import (
    WIDTH,
    Vector,
    absolute,
    bits,
    instruction,
    load,
    maximum,
    multiply_add,
    peek,
    store,
    zeros,
)
from mtsindex.kernels.sliding import FRESH
from mtsindex.kernels.warp import Lanes, new_lanes, warp
from mtsindex.kernels.window import Window

_LANES = 2 * WIDTH
_CHECK_EVERY = 4  # pieces between two looks at the limit
_TRACE = 1e-300  # added for a value whose square may vanish, so only flat channels sum to 0


class Target(NamedTuple):
    """A prepared pattern, less `origin` and times `unit`, so that it and the limit are within 1."""

    query: Array  # float32 (step, channel)
    lower: Array  # the envelope: flat float32, padded with NaN to whole vectors
    upper: Array
    pieces: Array  # (piece, channel | first step | stop), the most telling first
    corridor: Array  # (piece, middle | half width) of the envelope's means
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
    cycle: Array  # one window's (anchor | shift | gain), repeated to fill whole vectors


@instruction
def _narrowed(vector: Any) -> Any:
    result = Vector(types.float32, vector.width)
    return result, lambda code, value: code.builder.fptrunc(
        value, code.context.get_value_type(result)
    )


@inlined
def _limit(target: Target) -> Any:
    return np.float32(target.limit)


@helper
def _fill_tile(values: Array, first: int, count: int, target: Target, tile: Tile) -> None:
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
def _piecewise(target: Target, tile: Tile, window: int, lanes: int) -> int:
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


@inlined
def _narrow(values: Array, at: int, size: int, tile: Tile, window: int, out: Array) -> bool:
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


@helper
def _warp_batch(
    batch: Array, lanes: Lanes, queue: Array, target: Target, band: Window, kept: Array
) -> None:
    for lane in range(len(queue)):
        lanes.starts[lane], lanes.lengths[lane] = lane * len(target.lower), len(target.query)
    limit = _limit(target)
    warp(batch, lanes, len(queue), target.query, band, target.lower, target.upper, limit, 0)
    for lane in range(len(queue)):
        kept[queue[lane]] = lanes.squares[lane] <= limit


@helper
def _sift(
    values: Array,
    kinds: Array,
    target: Target,
    band: Window,
    tile: Tile,
    batch: Array,
    lanes: Lanes,
    queue: Array,
    kept: Array,
) -> tuple[int, int]:
    (steps, channels), size, limit = target.query.shape, target.query.size, _limit(target)
    first = queued = past_pieces = past_keogh = 0
    while first < len(kinds):
        if kinds[first] != FRESH:
            first += 1
            continue
        count = min(steps, len(kinds) - first)
        while kinds[first + count - 1] != FRESH:
            count -= 1
        _fill_tile(values, first, count, target, tile)
        for group in range(0, count, WIDTH):
            alive = _piecewise(target, tile, group, (1 << min(WIDTH, count - group)) - 1)
            while alive:
                window, alive = group + lowest_bit(alive), alive & (alive - 1)
                start, slot = first + window, batch[queued * len(target.lower) :]
                if kinds[start] != FRESH:
                    continue
                past_pieces += 1
                known = _narrow(values, start * channels, size, tile, window, slot)
                bound = lb_keogh(slot, 0, size, target.lower, target.upper, limit)
                if known and bound > limit:
                    continue
                past_keogh += 1
                if not known or target.widest == 1:  # with no warping, the bound is the distance
                    kept[start] = True
                    continue
                queue[queued], lanes.bounds[queued] = start, bound
                queued = (queued + 1) % _LANES
                if not queued:
                    _warp_batch(batch, lanes, queue, target, band, kept)
        first += count
    if queued:
        _warp_batch(batch, lanes, queue[:queued], target, band, kept)
    return past_pieces, past_keogh


@allocating
def _new_tile(steps: int, channels: int) -> Tile:
    period = channels
    while period % WIDTH:
        period += channels
    return Tile(
        np.zeros((channels, 2 * steps + WIDTH)),
        np.zeros(2 * steps),
        np.zeros(channels),
        np.zeros((channels, steps + WIDTH)),
        np.zeros((channels, steps + WIDTH)),
        np.zeros((3, period)),
    )


@kernel
def sift_dtw(block: Prepared, kinds: Array, target: Target, band: Window) -> tuple[Array, int, int]:
    """A flag for each FRESH window that may be within the limit, and how many passed each bound."""
    steps, channels = target.query.shape
    batch = np.empty(len(target.lower) * (_LANES if target.widest > 1 else 1), np.float32)
    lanes = new_lanes(batch, channels, steps, target.widest)
    queue, kept = np.empty(_LANES, np.int64), np.zeros(len(kinds), np.bool_)
    tile = _new_tile(steps, channels)
    past_pieces, past_keogh = _sift(
        block.values, kinds, target, band, tile, batch, lanes, queue, kept
    )
    return kept, past_pieces, past_keogh
