"""Both bounds on piece means (see ../bounds.py), for 16 windows at once. filter.py calls it."""

from typing import Any, NamedTuple

import numpy as np

from mtsindex.measures.dtw.windows import rolling
from mtsindex.measures.dtw.windows.rolling import Moments, ScaledPattern
from mtsindex.measures.windows import DISTINCT
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import allocating, helper, inlined, kernel
from mtsindex.runtime.instructions import lowest_bit
from mtsindex.runtime.simd import (
    WIDTH,
    absolute,
    bits,
    load,
    maximum,
    minimum,
    multiply_add,
    peek,
    store,
    zeros,
)
from mtsindex.series.prepare import Prepared

_CHECK_EVERY = 4  # pieces between two tests of the limit


class PatternPieces(NamedTuple):
    """A target, reduced to pieces."""

    pieces: Array  # (piece, channel | first step | stop), those that prune most first
    envelope: Array  # (piece, middle | half width) of the envelope's means
    means: Array  # (piece,) of the pattern itself
    reach: Array  # (piece, first | last) step of a window that the piece can meet
    run: int  # a power of two, no longer than any reach; 0 if nothing warps


@inlined
def _to_envelope(
    reduced: PatternPieces, stats: Moments, window: int, lanes: int, limit: float
) -> Any:
    """From `window` on: the piece means against the envelope's, until `lanes` are past `limit`."""
    squares = zeros(stats.sums, WIDTH)
    for piece in range(len(reduced.pieces)):
        channel = peek(reduced.pieces, 3 * piece)
        first = peek(reduced.pieces, 3 * piece + 1)
        stop = peek(reduced.pieces, 3 * piece + 2)
        at, own = channel * stats.sums.shape[1] + window, channel * stats.gains.shape[1] + window
        whole = load(stats.sums, at + stop, WIDTH) - load(stats.sums, at + first, WIDTH)
        mean = whole * (1 / (stop - first)) - load(stats.shifts, own, WIDTH)
        gain = load(stats.gains, own, WIDTH)
        offset = multiply_add(mean, gain, -peek(reduced.envelope, 2 * piece))
        gap = maximum(absolute(offset) - peek(reduced.envelope, 2 * piece + 1), 0)  # NaN costs 0
        squares = multiply_add(gap * (stop - first), gap, squares)
        if piece % _CHECK_EVERY == _CHECK_EVERY - 1 and not lanes & bits(squares <= limit):
            break
    return squares


@helper
def _fill_ranges(
    values: Array, first: int, steps: int, run: int, stats: Moments, ranges: Array
) -> None:
    """For each channel and step, the least and the greatest x - anchor in the run from there."""
    channels = len(stats.anchors)
    for channel in range(channels):
        lows, highs, anchor = ranges[0, channel], ranges[1, channel], stats.anchors[channel]
        for step in range(steps):
            value = peek(values, (first + step) * channels + channel) - anchor
            lows[np.uint64(step)] = highs[np.uint64(step)] = value
        half = 1
        while half < run:
            for at in range(0, steps - half, WIDTH):
                store(lows, at, minimum(load(lows, at, WIDTH), load(lows, at + half, WIDTH)))
                store(highs, at, maximum(load(highs, at, WIDTH), load(highs, at + half, WIDTH)))
            half *= 2


@inlined
def _to_ranges(
    reduced: PatternPieces, stats: Moments, ranges: Array, window: int, lanes: int, limit: float
) -> Any:
    """The means of the pattern's pieces against the ranges that they can meet."""
    squares, lows, highs = zeros(stats.sums, WIDTH), ranges[0], ranges[1]
    for piece in range(len(reduced.pieces)):
        channel = peek(reduced.pieces, 3 * piece)
        size = peek(reduced.pieces, 3 * piece + 2) - peek(reduced.pieces, 3 * piece + 1)
        at, own = channel * lows.shape[1] + window, channel * stats.gains.shape[1] + window
        last = at + peek(reduced.reach, 2 * piece + 1) - reduced.run + 1
        low, high = load(lows, last, WIDTH), load(highs, last, WIDTH)
        at += peek(reduced.reach, 2 * piece)
        while at < last:
            low = minimum(low, load(lows, at, WIDTH))
            high = maximum(high, load(highs, at, WIDTH))
            at += reduced.run
        shift, gain = load(stats.shifts, own, WIDTH), load(stats.gains, own, WIDTH)
        under = multiply_add(low - shift, gain, -peek(reduced.means, piece))
        over = multiply_add(shift - high, gain, peek(reduced.means, piece))
        gap = maximum(maximum(under, over), 0)
        squares = multiply_add(gap * size, gap, squares)
        if piece % _CHECK_EVERY == _CHECK_EVERY - 1 and not lanes & bits(squares <= limit):
            break
    return squares


@helper
def _bound(
    values: Array,
    kinds: Array,
    target: ScaledPattern,
    reduced: PatternPieces,
    limit: float,
    work: Any,
) -> int:
    stats, ranges, starts, lows = work
    steps, first, kept = len(target.query), 0, 0
    while first < len(kinds):
        if kinds[first] != DISTINCT:
            first += 1
            continue
        count = min(steps, len(kinds) - first)
        while kinds[first + count - 1] != DISTINCT:
            count -= 1
        rolling.fill_stats(values, first, count, target, stats)
        has_ranges = False
        for block in range(0, count, WIDTH):
            alive = (1 << min(WIDTH, count - block)) - 1
            squares = _to_envelope(reduced, stats, block, alive, limit)
            alive &= bits(squares <= limit)
            if alive and reduced.run:
                if not has_ranges:
                    _fill_ranges(values, first, count + steps - 1, reduced.run, stats, ranges)
                other = _to_ranges(reduced, stats, ranges, block, alive, limit)
                squares, has_ranges = maximum(other, squares), True
                alive &= bits(squares <= limit)
            spare = kept  # all lanes are stored here, then those alive move to the front
            store(lows, spare, squares)
            while alive:
                lane, alive = lowest_bit(alive), alive & (alive - 1)
                starts[kept], lows[kept] = first + block + lane, lows[spare + lane]
                kept += kinds[first + block + lane] == DISTINCT
        first += count
    return kept


@allocating
def new_results(kinds: Array) -> tuple[Array, Array]:
    """Room for each window's start and square.

    They are one allocation. If several large ones were freed together, the C library would give the
    memory back, and every excerpt would fault its pages in again.
    """
    memory = np.empty((2, len(kinds) + WIDTH))
    return memory[0].view(np.int64), memory[1]


@allocating
def results(target: ScaledPattern, kept: Array, squares: Array, unit: float) -> tuple[Array, Array]:
    """A copy of the starts that were `kept`, and their lower bounds. Each square is of `unit`."""
    starts, lows = np.empty(len(kept), np.int64), np.empty(len(kept))
    for at in range(len(kept)):
        starts[at], lows[at] = kept[at], rolling.least_distance(target, squares[at] * unit)
    return starts, lows


@kernel
def bound_pieces(
    excerpt: Prepared, kinds: Array, target: ScaledPattern, reduced: PatternPieces, limit: float
) -> tuple[Array, Array]:
    """The windows that may be within `limit`, and a lower bound on the distance of each."""
    steps, channels = target.query.shape
    stats, ranges = rolling.new_stats(steps, channels), np.zeros((2, channels, 2 * steps + WIDTH))
    starts, lows = new_results(kinds)
    square = rolling.largest_square(target, limit)
    kept = _bound(excerpt.values, kinds, target, reduced, square, (stats, ranges, starts, lows))
    return results(target, starts[:kept], lows, 1.0)
