"""Bounds standardised Euclidean distance for filter.py, with no statistics of single windows.

The excerpt is cut into pieces of w steps. The w windows that start in one piece all hold the next P
pieces. Let V be the series that sum to 0 and are 0 outside those. Take a window z and the pattern
q, each of norm 1. Let t be q's length along z's part in V, and r the norm of q outside V. Then

    ⟨z, q⟩ ≤ t · f + r · √(1 - f²), where f is the norm of z's part in V.

t needs neither z's mean nor its deviation: it comes from the product of the piece means, plus at
most the product of the two norms within pieces. The pieces that cover z give a lower bound on f.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from mtsindex.measures.dtw.recurrence import LANES
from mtsindex.measures.dtw.windows import rolling
from mtsindex.measures.dtw.windows.pieces import new_results, results
from mtsindex.measures.dtw.windows.rolling import ScaledPattern
from mtsindex.measures.windows import DISTINCT
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import helper, inlined, kernel
from mtsindex.runtime.instructions import lowest_bit, prefetch, transpose
from mtsindex.runtime.simd import (
    DOUBLES,
    WIDTH,
    bits,
    convert,
    has_wide_registers,
    largest,
    load,
    maximum,
    multiply_add,
    peek,
    root,
    select,
    store,
    zeros,
)

FEWEST_STEPS = 32  # of a pattern; a shorter one would lose too much outside the pieces
_MOST_PIECES = 64  # about, in a window
_MOST_SPREAD = 0.25  # the share of the pattern's squares within pieces; tuned on walks and gaits
_RUN = 32 * LANES  # pieces that are filled at a time, so that they stay in the cache
_AHEAD = 1024  # values that are fetched early
_SHIFTS = 4  # that share each load; w is a multiple of it
_FIRST, _OFFSET, _SPREAD = range(3)  # a piece's first value, its mean less that, its own squares
_ROUNDING = 2.0**-20  # the margin for each piece: 16 float32 roundings; P pieces need 4 · (P + 3)


class ShiftedPieces(NamedTuple):
    """The pattern, as the windows at each of the w shifts meet the pieces, in float32."""

    sums: Array  # (channel, piece, shift), less their mean
    spreads: Array  # (channel, shift): the norm within pieces
    rests: Array  # (channel, shift): r
    wholes: Array  # (channel,): ‖z‖² + ‖q‖², since a flat channel of q is 0
    covering: int  # how many pieces hold all the steps of the w windows


def _piece_size(running: Array) -> int:
    """Longer pieces are quicker, but pass more windows, each of which then costs its length."""
    steps = running.shape[1] - 1
    least = -(-steps // (_MOST_PIECES * _SHIFTS)) * _SHIFTS
    size = max(math.isqrt(steps) // _SHIFTS * _SHIFTS, least)
    while size > least:
        sums = np.diff(running[:, ::size])
        if (sums * sums).mean() * steps / size**2 > 1 - _MOST_SPREAD:
            break
        size = max(size // 2 // _SHIFTS * _SHIFTS, least)
    return size


def shifted_pieces(prepared: Array) -> ShiftedPieces:
    steps, channels = prepared.shape
    running = np.zeros((2, channels, steps + 1))
    np.cumsum([prepared.T / np.sqrt(steps), prepared.T**2 / steps], axis=2, out=running[..., 1:])
    size = _piece_size(running[0])
    edges = running[..., 1 : steps // size * size + 1].reshape(2, channels, -1, size)[..., ::-1]
    (sums, squares), whole = np.diff(edges, axis=2), running[1, :, -1]
    spreads = (squares - sums * sums / size).sum(axis=1).clip(0)
    sums -= sums.mean(axis=1, keepdims=True)
    rests = (whole[:, None] - spreads - (sums * sums).sum(axis=1) / size).clip(0)
    parts = sums, np.sqrt(spreads), np.sqrt(rests), 1 + whole
    covering = -(-(steps + size - 1) // size)
    return ShiftedPieces._make([*(each.astype(np.float32, "C") for each in parts), covering])


@helper
def _fill_pieces(values: Array, size: int, span: Any, work: Any, pieces: Array) -> None:
    """Fill `pieces`, as (channel, _FIRST | _OFFSET | _SPREAD, piece), and each channel's `units`.

    `span` is the first piece, how many to fill, and the excerpt's last whole piece.
    """
    (channels, _, count), (begin, filled, last) = pieces.shape, span
    origins, moved, peaks, units = work
    for channel in range(channels):
        store(peaks, channel * WIDTH, zeros(peaks, WIDTH))
    for piece in range(0, filled, WIDTH):
        for lane in range(WIDTH):
            origins[lane] = min(begin + piece + lane, last) * size * channels
        for at in range(0, size * channels, WIDTH):
            transpose(values, origins, 0, at, moved, at)
            for line in range(0, WIDTH * WIDTH, DOUBLES):
                prefetch(values, origins[0] + at * WIDTH + line + _AHEAD)
        for channel in range(channels):
            first = load(moved, channel * WIDTH, WIDTH)
            whole = squares = zeros(moved, WIDTH)
            for step in range(1, size):
                value = load(moved, (step * channels + channel) * WIDTH, WIDTH) - first
                whole, squares = whole + value, multiply_add(value, value, squares)
            at, offset = 3 * channel * count + piece, whole * (1 / size)
            store(pieces, at + _FIRST * count, first)
            store(pieces, at + _OFFSET * count, offset)
            store(pieces, at + _SPREAD * count, squares - whole * offset)
            first -= peek(pieces, 3 * channel * count)
            squares = multiply_add(first, first, squares)
            store(peaks, channel * WIDTH, maximum(load(peaks, channel * WIDTH, WIDTH), squares))
    for channel in range(channels):
        peak = largest(load(peaks, channel * WIDTH, WIDTH))
        units[channel] = 1 / np.sqrt(peak) if 1e-240 < peak < 1e280 else np.nan
        for piece in range(last + 1 - begin, filled):
            pieces[channel, _SPREAD, piece] = np.nan  # past the excerpt: unknown, so f may be 0


@inlined
def _add_channel(
    pieces: Array,
    first: int,
    unit: float,
    pattern: ShiftedPieces,
    channel: int,
    work: Any,
    limit: float,
) -> int:
    """Add a channel to the `squares` of LANES pieces' windows. Returns those within `limit`."""
    (means, spreads, squares), (_, count, size), stride = work, pattern.sums.shape, pieces.shape[2]
    first, covering = first + 3 * channel * stride, pattern.covering
    anchor = peek(pieces, first + (LANES + count) // 2)
    for at in range(0, len(means), WIDTH):
        mean = load(pieces, first + at, WIDTH) - anchor
        mean += load(pieces, first + at + _OFFSET * stride, WIDTH)
        spread = load(pieces, first + at + _SPREAD * stride, WIDTH)
        store(means, at, convert(mean * unit, np.float32))
        store(spreads, at, convert(spread * (unit * unit), np.float32))
    whole = outer = inner = zeros(means, LANES)
    for piece in range(1, count + 1):
        own = load(means, piece, LANES)
        whole, outer = whole + own, multiply_add(own, own, outer)
        inner += load(spreads, piece, LANES)
    outer = multiply_add(outer, size, inner)
    norm = outer - whole * whole * (size / count)  # squared, of the part in V
    inverse, inner = select(norm < 1e-30, np.nan, 1 / norm), root(inner)
    # The channel adds ‖z‖² + ‖q‖² - 2⟨z, q⟩, and `most` is the first two less the margin. Rounding
    # errors are relative to `outer`, so the margin grows as `norm` cancels. With NaN it adds 0.
    most = (1 - outer * inverse * (_ROUNDING * count)) * peek(pattern.wholes, channel)
    for end in range(covering - count):
        own = load(means, count + end if end else 0, LANES)
        outer += multiply_add(own * size, own, load(spreads, count + end if end else 0, LANES))
        whole += own
    least_norm = maximum(norm - outer * (_ROUNDING * covering), 0)
    share = maximum(least_norm / (outer - whole * whole * (size / covering)), 0)  # f² at least
    inside, outside, inverse = root(share), root(1 - share), root(inverse)
    alive, together = 0, _SHIFTS if has_wide_registers() else _SHIFTS // 2
    for shift in range(0, size, together):
        a = b = c = d = zeros(means, LANES)
        for piece in range(count):
            own, at = load(means, piece + 1, LANES), (channel * count + piece) * size + shift
            a = multiply_add(own, peek(pattern.sums, at), a)
            b = multiply_add(own, peek(pattern.sums, at + 1), b)
            c = multiply_add(own, peek(pattern.sums, at + 2), c)
            d = multiply_add(own, peek(pattern.sums, at + 3), d)
        for each in range(together):
            at, place = channel * size + shift + each, (shift + each) * LANES
            along = multiply_add(inner, peek(pattern.spreads, at), a) * inverse
            rest = peek(pattern.rests, at)
            best = root(multiply_add(along, along, rest * rest))  # over all f, if t is positive
            least = multiply_add(along, inside, outside * rest)  # at the least f
            product = select(along * outside > inside * rest, best, least)
            square = maximum(multiply_add(product, -2, most), 0)
            square += load(squares, place, LANES) if channel else zeros(means, LANES)
            store(squares, place, square)
            alive, a, b, c = alive | bits(square <= limit), b, c, d
    return alive


@helper
def _bound(
    values: Array, kinds: Array, pattern: ShiftedPieces, limit: float, pieces: Array, work: Any
) -> int:
    last, filling, tile, (starts, lows) = work
    size, units, squares, kept = pattern.sums.shape[2], filling[3], tile[2], 0
    stop = -(-len(kinds) // size)
    for first in range(0, stop, LANES):
        if first % _RUN == 0:
            filled = min(stop - 1 - first, _RUN - 1) // LANES * LANES + len(tile[0])
            _fill_pieces(values, size, (first, filled, last), filling, pieces)
        alive = 0
        for channel in range(len(units)):
            unit = units[channel]
            alive = _add_channel(pieces, first % _RUN, unit, pattern, channel, tile, limit)
            if not alive:
                break
        while alive:
            lane, alive = lowest_bit(alive), alive & (alive - 1)
            start = (first + lane) * size
            for shift in range(min(size, len(kinds) - start)):
                square = peek(squares, shift * LANES + lane)
                starts[np.uint64(kept)], lows[np.uint64(kept)] = start + shift, square
                kept += (square <= limit) & (peek(kinds, start + shift) == DISTINCT)
    return kept


@kernel
def bound_correlations(
    values: Array, kinds: Array, scaled: Any, shifted: Any, limit: float
) -> tuple[Array, Array]:
    """The windows that may be within `limit`, and a lower bound on the distance of each.

    `values` are an excerpt's, `scaled` is a `ScaledPattern` and `shifted` its `ShiftedPieces`.
    """
    target, pattern = ScaledPattern(*scaled), ShiftedPieces(*shifted)
    steps, (channels, _, size) = len(target.query), pattern.sums.shape
    held = (LANES + pattern.covering) // WIDTH * WIDTH + WIDTH
    pieces, origins = np.empty((channels, 3, _RUN + held)), np.empty(WIDTH, np.int64)
    moved, peaks = np.empty((size * channels + WIDTH) * WIDTH), np.empty(channels * WIDTH)
    means, spreads = np.empty(held, np.float32), np.empty(held, np.float32)
    tile, (starts, lows) = (means, spreads, np.empty(size * LANES, np.float32)), new_results(kinds)
    last = (len(kinds) + steps - 1) // size - 1
    work = last, (origins, moved, peaks, np.empty(channels)), tile, (starts, lows)
    energy = steps * target.unit * target.unit  # of one channel of a window, in the target's units
    square = rolling.largest_square(target, limit) / energy
    kept = _bound(values, kinds, pattern, square, pieces, work)
    return results(target, starts[:kept], lows, energy)
