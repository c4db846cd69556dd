"""Lower bounds on squared DTW in float32, for search.py: two on piece means, and LB_Keogh.

A path pairs every step of one series with some step of the other inside the band, so a step costs
at least its gap to the other's envelope. That gap is convex, so a piece of w steps costs at least w
times the gap of its mean. This holds both ways round, and the larger bound is used.
"""

from typing import Any, NamedTuple

import numpy as np

from mtsindex.measures.dtw.cache import DtwCache
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import allocating, helper, inlined
from mtsindex.runtime.instructions import float_bits, load_first, lowest_bit
from mtsindex.runtime.simd import (
    WIDTH,
    absolute,
    bits,
    convert,
    largest,
    load,
    maximum,
    minimum,
    multiply_add,
    peek,
    splat,
    store,
    total,
    zeros,
)

BUCKET_SHIFT = 20  # buckets of bounds an eighth of an octave wide
_BUCKETS = 2**31 >> BUCKET_SHIFT
_STRIPES = 32  # of a share; shares interleave, so that each gets some promising blocks
_FEWEST_BLOCKS = 64  # for each vector of minima; with fewer, `first_cutoff` saves nothing
_KEOGH_RUN = 16 * WIDTH  # values between two tests of the threshold


class QueryPieces(NamedTuple):
    """A query, reduced to the pieces of one group."""

    envelope: Array  # (direction, item piece, middle | half width) of the envelope's means
    means: Array  # (direction, query piece)
    reach: Array  # (query piece, first | last item piece that it can meet | its steps)
    piece: int  # the steps in an item's piece


class GroupBounds(NamedTuple):
    """One query's bounds on the items of one group."""

    group: Any  # a GROUP record
    reduced: QueryPieces
    lanes: Array  # for each block, a mask of the items that have not been taken yet
    squares: Array  # by position in the group: the bound from the item's piece means


@allocating
def query_pieces(
    query: Array, first: Array, last: Array, lower: Array, upper: Array, group: Any, directions: int
) -> QueryPieces:
    columns, channels = query.shape
    whole_pieces = group.shortest // group.piece  # every item of the group has these in full
    envelope = np.empty((directions, whole_pieces, 2), np.float32)
    for direction in range(directions):
        for piece in range(whole_pieces):
            low = high = 0.0
            for step in range(piece * group.piece, (piece + 1) * group.piece):
                low += peek(lower, step * channels + direction) / group.piece
                high += peek(upper, step * channels + direction) / group.piece
            envelope[direction, piece, 0] = (low + high) / 2
            envelope[direction, piece, 1] = (high - low) / 2

    size = -(-columns // group.pieces)
    pieces = -(-columns // size)
    means, reach = np.empty((directions, pieces), np.float32), np.empty((pieces, 3), np.int64)
    top = bottom = 0
    for piece in range(pieces):
        start, stop = piece * size, min((piece + 1) * size, columns)
        while last[top] < start:
            top += 1
        while bottom + 1 < len(first) and first[bottom + 1] < stop:
            bottom += 1
        reach[piece, 0], reach[piece, 1] = top // group.piece, bottom // group.piece
        reach[piece, 2] = stop - start
        for direction in range(directions):
            whole = 0.0
            for column in range(start, stop):
                whole += peek(query, column * channels + direction)
            means[direction, piece] = whole / (stop - start)
    return QueryPieces(envelope, means, reach, group.piece)


@inlined
def _item_means_bound(codes: Array, at: int, pieces: int, units: Array, query: QueryPieces) -> Any:
    """For the block whose means start `at`: its piece means against the query's envelope."""
    squares, envelope = zeros(units, WIDTH), query.envelope
    for direction in range(len(units)):
        middle = load(units, 2 * direction * WIDTH, WIDTH)
        unit = load(units, (2 * direction + 1) * WIDTH, WIDTH)
        start, rounding = at + direction * pieces * WIDTH, unit * 0.5
        part = zeros(units, WIDTH)
        for piece in range(envelope.shape[1]):
            code = convert(load(codes, start + piece * WIDTH, WIDTH), np.float32)
            place = 2 * (direction * envelope.shape[1] + piece)
            offset = absolute(multiply_add(code, unit, middle) - peek(envelope, place))
            gap = maximum(offset - rounding - peek(envelope, place + 1), 0)
            part = multiply_add(gap, gap, part)
        squares += part
    return squares * query.piece


@inlined
def _query_means_bound(codes: Array, at: int, pieces: int, units: Array, query: QueryPieces) -> Any:
    """For the same block: the query's piece means against the ranges that they can meet."""
    squares, reach = zeros(units, WIDTH), query.reach
    for direction in range(len(units)):
        middle = load(units, 2 * direction * WIDTH, WIDTH)
        unit = load(units, (2 * direction + 1) * WIDTH, WIDTH)
        lows = 2 * (at + direction * pieces * WIDTH)
        highs = lows + pieces * WIDTH
        for piece in range(len(reach)):
            first, last = peek(reach, 3 * piece) * WIDTH, peek(reach, 3 * piece + 1) * WIDTH
            low, high = load(codes, lows + last, WIDTH), load(codes, highs + last, WIDTH)
            for other in range(first, last, WIDTH):
                low = minimum(low, load(codes, lows + other, WIDTH))
                high = maximum(high, load(codes, highs + other, WIDTH))
            mean = middle - peek(query.means, direction * len(reach) + piece)
            under = multiply_add(convert(low, np.float32), unit, mean)
            over = multiply_add(convert(high, np.float32), unit, mean)
            gap = maximum(under, minimum(over, 0))
            squares = multiply_add(gap * peek(reach, 3 * piece + 2), gap, squares)
    return squares


@helper
def bound_group(cache: DtwCache, alive: Array, share: tuple[int, int], out: GroupBounds) -> None:
    """Fill `out` for the live items of the group's share `share[0]` of `share[1]`."""
    group, reduced = out.group, out.reduced
    block_size = cache.units.shape[1] * group.pieces * WIDTH
    stripe = 2 * max(group.blocks // (2 * _STRIPES * share[1]), 1)  # whole batches of lanes
    for place in range(group.blocks):
        block = group.first_block + place
        mine = share[1] == 1 or block // stripe % share[1] == share[0]
        out.lanes[place] = alive[block] if mine else 0
        if out.lanes[place]:
            at, units = group.means + place * block_size, cache.units[block]
            squares = _item_means_bound(cache.means, at, group.pieces, units, reduced)
            store(out.squares, place * WIDTH, squares)


@helper
def first_cutoff(waiting: GroupBounds, k: int) -> float:
    """A bound that several times k items are within, or infinity if there are not many more.

    Those few give a threshold, and most of the others then need no second bound and no sorting.
    It is the largest among the minima of interleaved parts.
    """
    parts, cuts = k // 8 + 2, zeros(waiting.squares, WIDTH)
    if len(waiting.lanes) < parts * _FEWEST_BLOCKS:
        return np.inf
    for part in range(parts):
        least = splat(np.inf, cuts)
        for place in range(part, len(waiting.lanes), parts):
            if peek(waiting.lanes, place):
                least = minimum(load(waiting.squares, place * WIDTH, WIDTH), least)
        cuts = maximum(least, cuts)
    return largest(cuts)  # type: ignore[no-any-return]


@helper
def _take_within(
    cache: DtwCache, waiting: GroupBounds, both_ways: bool, cut: float, limit: float, out: Any
) -> int:
    group, reduced, (bounds, kept) = waiting.group, waiting.reduced, out
    block_size, count = cache.units.shape[1] * group.pieces * WIDTH, 0
    for place in range(group.blocks):
        squares, block = load(waiting.squares, place * WIDTH, WIDTH), group.first_block + place
        lanes = peek(waiting.lanes, place) & bits(squares <= min(cut, limit))
        if not lanes:
            continue
        waiting.lanes[place] ^= lanes
        if both_ways:
            at, units = group.means + place * block_size, cache.units[block]
            other_way = _query_means_bound(cache.ranges, at, group.pieces, units, reduced)
            squares = maximum(squares, other_way)
            lanes &= bits(squares <= limit)
        store(bounds, 0, squares)
        while lanes:
            lane, lanes = lowest_bit(lanes), lanes & (lanes - 1)
            kept[np.uint64(count)] = float_bits(peek(bounds, lane)) << 32 | (block * WIDTH + lane)
            count += 1
    return count


@allocating
def take_sorted(
    cache: DtwCache, waiting: GroupBounds, both_ways: bool, cut: float, limit: float
) -> Array:
    """Take the items within `cut`, and return those within `limit`, bucket-sorted by bound.

    An entry is an int64: the float32 bound's bits << 32 | the item's position.
    """
    bounds, kept = np.empty(WIDTH, np.float32), np.empty(waiting.group.blocks * WIDTH, np.int64)
    kept = kept[: _take_within(cache, waiting, both_ways, cut, limit, (bounds, kept))]
    lowest, highest = _BUCKETS, 0
    for entry in kept:
        bucket = entry >> (32 + BUCKET_SHIFT)
        lowest, highest = min(lowest, bucket if bucket else _BUCKETS), max(highest, bucket)
    lowest = min(lowest, highest + 1) - 1  # bounds of 0 go just below the others
    starts, ordered = np.zeros(highest - lowest + 2, np.uint32), np.empty(len(kept), np.int64)
    for entry in kept:
        starts[np.uint64(1 + max((entry >> (32 + BUCKET_SHIFT)) - lowest, 0))] += 1
    for bucket in range(len(starts) - 1):
        starts[bucket + 1] += starts[bucket]
    for entry in kept:
        place = np.uint64(max((entry >> (32 + BUCKET_SHIFT)) - lowest, 0))
        ordered[starts[place]] = entry
        starts[place] += 1
    return ordered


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
