"""Piecewise bounds and float32 DTW between the items of one collection, for nearest.py.

A *summary* has three sums over each piece of steps: of the item, and of its envelope's two sides.
Each is divided by the root of the piece's steps, so squared gaps add up to at most LB_Keogh.
"""

from typing import Any, NamedTuple

import numpy as np

from mtsindex.measures.dtw.batch import warp
from mtsindex.measures.dtw.bounds import envelope_gap, lb_keogh
from mtsindex.measures.dtw.cells import BandCells, fill_envelope, fill_intervals
from mtsindex.measures.dtw.recurrence import LANES, Lanes, new_lanes
from mtsindex.measures.topk import THRESHOLD, push_distance
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import helper, inlined, kernel
from mtsindex.runtime.simd import bits, load, maximum, multiply_add, peek, store, zeros

_ITEM, _LOWER, _UPPER = range(3)
_DEFER_UP_TO = LANES // 2  # lanes that join the next batch; 6 and 24 were a tenth slower


class Items(NamedTuple):
    """The items in float32, and their thresholds. See `Rounded` for the margins and the factor."""

    values: Array  # (item, step, direction), with zeros after each item and after the last
    lengths: Array
    topk: Array  # of float32 distances
    k: int  # 0 leaves the thresholds as they are
    margins: Array
    factor: float
    met: Array  # int32 (item, a multiple of LANES): partners whose pairs have been compared


class Group(NamedTuple):
    """Items of similar lengths."""

    members: Array
    shortest: int
    longest: int


class _Queue(NamedTuple):
    """The pairs that wait for a batch, and the envelope of the item that they share."""

    lanes: Lanes
    places: Array  # among the item's pairs
    bounds: Array  # squared LB_Keogh
    lower: Array
    upper: Array


def limit_of(items: Items, item: Any) -> Any:
    """The largest float32 square that may belong to an answer, for one item or an array of them."""
    margin = items.margins[item]
    return np.float32(((items.topk[item, THRESHOLD] + margin) * items.factor**2 + margin) ** 2)


_limit_of = inlined(limit_of)


@helper
def _sum_pieces(values: Array, steps: int, out: Array) -> None:
    pieces, directions = out.shape
    for piece in range(pieces):
        start, stop = piece * steps // pieces, (piece + 1) * steps // pieces
        for direction in range(directions):
            whole = 0.0
            for step in range(start, stop):
                whole += peek(values, step * directions + direction)
            out[piece, direction] = whole / np.sqrt(max(stop - start, 1))


@kernel
def summarize(
    values: Array, lengths: Array, own: Group, other: Group, band: BandCells, out: Array
) -> None:
    """Fill `out`, which is (member of `own`, sum, piece, direction), for partners in `other`."""
    size = other.longest * values.shape[2]
    first, last = np.empty(other.longest, np.int64), np.empty(other.longest, np.int64)
    lower, upper = np.empty(size, np.float32), np.empty(size, np.float32)
    for at in range(len(own.members)):
        series = values[own.members[at]][: lengths[own.members[at]]]
        fill_intervals(band, other.shortest, other.longest, len(series), first, last)
        fill_envelope(series, first, last, lower, upper)
        _sum_pieces(series.reshape(series.size), own.shortest, out[at, _ITEM])
        _sum_pieces(lower, other.shortest, out[at, _LOWER])
        _sum_pieces(upper, other.shortest, out[at, _UPPER])


@kernel
def piecewise_bounds(rows: Array, columns: Array) -> Array:
    """Squared bounds between summaries, the larger of both ways round.

    `rows` is (item, sum, value), and `columns` is (block, sum, value, item in a block of LANES).
    """
    size, bounds = rows.shape[2], np.empty((len(rows), len(columns) * LANES), np.float32)
    for block in range(len(columns)):
        for row in range(len(rows)):
            one = other = zeros(columns, LANES)
            for at in range(size):
                own, lanes = 3 * row * size + at, (3 * block * size + at) * LANES
                low, high = peek(rows, own + _LOWER * size), peek(rows, own + _UPPER * size)
                gap = envelope_gap(load(columns, lanes, LANES), low, high)
                one = multiply_add(gap, gap, one)
                lows = load(columns, lanes + _LOWER * size * LANES, LANES)
                highs = load(columns, lanes + _UPPER * size * LANES, LANES)
                gap = envelope_gap(peek(rows, own), lows, highs)
                other = multiply_add(gap, gap, other)
            store(bounds, (row * len(columns) + block) * LANES, maximum(one, other))
    return bounds


@inlined
def _lists(met: Array, item: int, partner: int) -> bool:
    for at in range(item * met.shape[1], (item + 1) * met.shape[1], LANES):
        partners = load(met, at, LANES)
        if bits(partners <= partner) & ~bits(partners < partner):
            return True
    return False


@inlined
def _fill_lanes(items: Items, own: int, others: Array, queue: _Queue, count: int) -> float:
    """Give the queued pairs their lanes, and return the largest of their limits.

    `warp` takes one limit for all lanes. A pair with a lower limit has the difference added to its
    bound instead, so it is abandoned just as early.
    """
    lanes, least = queue.lanes, _limit_of(items, own)
    most = least
    for lane in range(count):
        most = max(most, _limit_of(items, others[queue.places[lane]]))
    for lane in range(count):
        other = others[queue.places[lane]]
        lanes.starts[lane], lanes.lengths[lane] = other * items.values[0].size, items.lengths[other]
        spare = most - max(least, _limit_of(items, other))
        lanes.bounds[lane] = queue.bounds[lane] + spare / items.factor**2  # errs on the low side
    return most  # type: ignore[no-any-return]


@helper
def _compare_one(
    items: Items, own: int, others: Array, band: BandCells, queue: _Queue, squares: Array
) -> None:
    (lanes, places, bounds, lower, upper), count = queue, 0
    query, values = items.values[own][: items.lengths[own]], items.values.reshape(items.values.size)
    for at in range(len(others)):
        other, squares[at], is_last = others[at], np.inf, at == len(others) - 1
        limit = max(_limit_of(items, own), _limit_of(items, other))
        size = items.lengths[other] * query.shape[1]
        bounds[count] = lb_keogh(values, other * items.values[0].size, size, lower, upper, limit)
        places[count] = at
        if bounds[count] <= limit:
            count += not (_lists(items.met, own, other) or _lists(items.met, other, own))
        if count == LANES or (count and is_last):
            limit = _fill_lanes(items, own, others, queue, count)
            defer_up_to = 0 if is_last else _DEFER_UP_TO
            deferred = warp(values, lanes, count, query, band, lower, upper, limit, defer_up_to)
            filled, count = count, 0
            for lane in range(filled):
                square = squares[places[lane]] = lanes.squares[lane]
                for item in (own, others[places[lane]]):
                    push_distance(items.topk[item], items.k, np.sqrt(np.float64(square)))
                places[count], bounds[count] = places[lane], bounds[lane]
                count += deferred >> lane & 1


@kernel
def compare(items: Items, i: Array, j: Array, group: Group, band: BandCells) -> Array:
    """The square of each pair (i[n], j[n]); infinite if `met`, and perhaps if past both limits.

    `j` are in `group`. Each distance enters both items' `topk`, so a pair must come only once.
    """
    (_, steps, channels), rows = items.values.shape, group.longest
    first, last = np.empty(rows, np.int64), np.empty(rows, np.int64)
    lower, upper = np.empty(rows * channels, np.float32), np.empty(rows * channels, np.float32)
    lanes, places = new_lanes(lower, channels, rows, steps), np.empty(LANES, np.int64)
    queue = _Queue(lanes, places, np.empty(LANES, np.float32), lower, upper)
    squares, stop = np.empty(len(i), np.float32), 0
    while stop < len(i):
        own, start = i[stop], stop
        while stop < len(i) and i[stop] == own:
            stop += 1
        fill_intervals(band, group.shortest, rows, items.lengths[own], first, last)
        fill_envelope(items.values[own][: items.lengths[own]], first, last, lower, upper)
        _compare_one(items, own, j[start:stop], band, queue, squares[start:stop])
    return squares
