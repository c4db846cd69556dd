"""Both bounds on piece means (see dtw_bounds.py), for consecutive windows at once."""

from typing import Any, NamedTuple

import numpy as np

from mtsindex.measures.dtw.windows.rolling import (
    Target,
    Tile,
    fill_tile,
    largest_square,
    least_distance,
    new_tile,
)
from mtsindex.measures.windows import LAST_OF_RUN
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import helper, inlined, kernel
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

_CHECK_EVERY = 4  # pieces between two looks at the limit


class PatternPieces(NamedTuple):
    """A target, reduced to pieces."""

    pieces: Array  # (piece, channel | first step | stop), the most telling first
    corridor: Array  # (piece, middle | half width) of the envelope's means
    means: Array  # (piece,) of the pattern itself
    reach: Array  # (piece, first | last) step of a window that the piece can meet
    run: int  # a power of two, no longer than any reach; 0 if nothing warps


@inlined
def _to_envelope(
    piece_means: PatternPieces, tile: Tile, window: int, lanes: int, limit: float
) -> Any:
    """From `window` on: the piece means against the envelope's, until `lanes` are past `limit`."""
    squares = zeros(tile.sums, WIDTH)
    for piece in range(len(piece_means.pieces)):
        channel = peek(piece_means.pieces, 3 * piece)
        first, stop = (
            peek(piece_means.pieces, 3 * piece + 1),
            peek(piece_means.pieces, 3 * piece + 2),
        )
        at, own = channel * tile.sums.shape[1] + window, channel * tile.gains.shape[1] + window
        whole = load(tile.sums, at + stop, WIDTH) - load(tile.sums, at + first, WIDTH)
        mean = whole * (1 / (stop - first)) - load(tile.shifts, own, WIDTH)
        offset = multiply_add(
            mean, load(tile.gains, own, WIDTH), -peek(piece_means.corridor, 2 * piece)
        )
        gap = maximum(
            absolute(offset) - peek(piece_means.corridor, 2 * piece + 1), 0
        )  # NaN costs 0
        squares = multiply_add(gap * (stop - first), gap, squares)
        if piece % _CHECK_EVERY == _CHECK_EVERY - 1 and not lanes & bits(squares <= limit):
            break
    return squares


@helper
def _fill_ranges(
    values: Array, first: int, steps: int, run: int, tile: Tile, ranges: Array
) -> None:
    """For each channel and step, the least and the greatest x - anchor in the run from there."""
    channels = len(tile.anchors)
    for channel in range(channels):
        lows, highs, anchor = ranges[0, channel], ranges[1, channel], tile.anchors[channel]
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
    piece_means: PatternPieces, tile: Tile, ranges: Array, window: int, lanes: int, limit: float
) -> Any:
    """The means of the pattern's pieces against the ranges that they can meet."""
    squares, lows, highs = zeros(tile.sums, WIDTH), ranges[0], ranges[1]
    for piece in range(len(piece_means.pieces)):
        channel = peek(piece_means.pieces, 3 * piece)
        size = peek(piece_means.pieces, 3 * piece + 2) - peek(piece_means.pieces, 3 * piece + 1)
        at, own = channel * lows.shape[1] + window, channel * tile.gains.shape[1] + window
        last = at + peek(piece_means.reach, 2 * piece + 1) - piece_means.run + 1
        low, high = load(lows, last, WIDTH), load(highs, last, WIDTH)
        at += peek(piece_means.reach, 2 * piece)
        while at < last:
            low = minimum(low, load(lows, at, WIDTH))
            high = maximum(high, load(highs, at, WIDTH))
            at += piece_means.run
        shift, gain = load(tile.shifts, own, WIDTH), load(tile.gains, own, WIDTH)
        under = multiply_add(low - shift, gain, -peek(piece_means.means, piece))
        over = multiply_add(shift - high, gain, peek(piece_means.means, piece))
        gap = maximum(maximum(under, over), 0)
        squares = multiply_add(gap * size, gap, squares)
        if piece % _CHECK_EVERY == _CHECK_EVERY - 1 and not lanes & bits(squares <= limit):
            break
    return squares


@helper
def _sift(
    values: Array,
    kinds: Array,
    target: Target,
    piece_means: PatternPieces,
    limit: float,
    tile: Tile,
    ranges: Array,
    starts: Array,
    lows: Array,
) -> int:
    steps, first, kept = len(target.query), 0, 0
    while first < len(kinds):
        if kinds[first] < LAST_OF_RUN:
            first += 1
            continue
        count = min(steps, len(kinds) - first)
        while kinds[first + count - 1] < LAST_OF_RUN:
            count -= 1
        fill_tile(values, first, count, target, tile)
        has_ranges = False
        for group in range(0, count, WIDTH):
            alive = (1 << min(WIDTH, count - group)) - 1
            squares = _to_envelope(piece_means, tile, group, alive, limit)
            alive &= bits(squares <= limit)
            if alive and piece_means.run:
                if not has_ranges:
                    _fill_ranges(values, first, count + steps - 1, piece_means.run, tile, ranges)
                other = _to_ranges(piece_means, tile, ranges, group, alive, limit)
                squares, has_ranges = maximum(other, squares), True
                alive &= bits(squares <= limit)
            spare = kept  # the lanes are parked here, and those alive move up
            store(lows, spare, squares)
            while alive:
                lane, alive = lowest_bit(alive), alive & (alive - 1)
                starts[kept], lows[kept] = first + group + lane, lows[spare + lane]
                kept += kinds[first + group + lane] >= LAST_OF_RUN
        first += count
    for at in range(kept):
        lows[at] = least_distance(target, lows[at])
    return kept


@kernel
def sift_pieces(
    excerpt: Prepared, kinds: Array, target: Target, piece_means: PatternPieces, limit: float
) -> tuple[Array, Array]:
    """The windows that may be within `limit`, and a lower bound on the distance of each."""
    steps, channels = target.query.shape
    tile, ranges = new_tile(steps, channels), np.zeros((2, channels, 2 * steps + WIDTH))
    starts, lows = np.empty(len(kinds) + 1, np.int64), np.empty(len(kinds) + WIDTH)
    square = largest_square(target, limit)
    kept = _sift(excerpt.values, kinds, target, piece_means, square, tile, ranges, starts, lows)
    return starts[:kept], lows[:kept]
