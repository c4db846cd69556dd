"""Lower bounds on squared DTW from the cache's piece summaries, and sorting by them, for scan.py.

A path pairs every step of one series with some step of the other inside the band, so a step costs
at least its gap to the other's envelope. That gap is convex, so any w steps cost at least w times
the gap of their mean. This gives three bounds:

- *forward*, from the item's piece means to the query's envelope;
- *reverse*, from means of the query's steps to the item's piece ranges;
- *extra*, which is the reverse bound for the item once it is moved into the query's envelope. It
  counts none of the cost of that move, so it adds to the forward bound or to LB_Keogh (Lemire,
  "Faster retrieval with a two-pass dynamic-time-warping lower bound", 2009).
"""

from typing import Any, NamedTuple

import numpy as np

from mtsindex.measures.dtw.recurrence import LANES
from mtsindex.measures.dtw.search.cache import DtwCache
from mtsindex.measures.dtw.search.codes import (
    PLACE,
    Batch,
    Comparison,
    decoded,
    load_scales,
    outside,
    prefetch_run,
    scales_at,
    to_lanes,
)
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
    select,
    splat,
    store,
    zeros,
)

BUCKET_SHIFT = 20  # buckets of bounds an eighth of an octave wide
_BUCKETS = 2**31 >> BUCKET_SHIFT
_STRIPES = 32  # of a share; shares interleave, so that each gets some promising blocks
_FEWEST_BLOCKS = 16  # for each vector of minima; with fewer, `first_cutoff` saves nothing
_PAYING = 2  # items that the reverse bound must discard from a batch, on average, to earn its time
_TRIAL = 8  # batches that get it before that counts
_RETRY_EVERY = 32  # batches, while it does not pay
_FLOOR, _CEILING, _MEAN, _STEPS, _FIELDS = 0, 1, 2, 4, 6


class Pieces(NamedTuple):
    """A query reduced to one group's pieces, and its bounds on that group's items.

    A *run* is consecutive steps of the query that can meet the same pieces. In each direction, it
    has the _MEAN and the number of _STEPS of two halves: those above its mean, and the others. An
    item that was moved into the envelope lies, in the rows that meet the run, no higher than its
    own range or _FLOOR, which is the highest of the lower side there. Likewise for _CEILING.
    """

    envelope: Array  # (piece, middle | half width, direction) of the envelope's means
    runs: Array  # (run, field, direction)
    reach: Array  # (run, first | last piece that it can meet)
    lanes: Array  # for each block, a mask of the items that have not been taken yet
    squares: Array  # by place: the forward bound, and the extra one once the item is taken
    entries: Array  # room for all the items, twice over, and for a count for each bucket


@inlined
def _step(values: Array, step: int) -> Any:
    """The first WIDTH directions of one step. Summaries have no more."""
    return load_first(values, step * values.shape[1], values.shape[1], WIDTH)


@inlined
def _mean(values: Array, start: int, stop: int) -> Any:
    whole = convert(zeros(values, WIDTH), np.float64)
    for step in range(start, stop):
        whole += convert(_step(values, step), np.float64)
    return convert(whole * (1 / (stop - start)), np.float32)


@helper
def _reduce_envelope(lower: Array, upper: Array, group: Any, out: Array) -> None:
    """Fill `Pieces.envelope` from a (step, direction) envelope."""
    for piece in range(group.pieces):
        start, stop = piece * group.piece, (piece + 1) * group.piece
        low, high = _mean(lower, start, stop), _mean(upper, start, stop)
        store(out, 2 * piece * WIDTH, (low + high) * 0.5)
        store(out, (2 * piece + 1) * WIDTH, (high - low) * 0.5)


@inlined
def _split_run(values: Array, start: int, stop: int, out: Array, at: int) -> None:
    mean = convert(_mean(values, start, stop), np.float64)
    above = below = count = zero = splat(0, mean)
    for step in range(start, stop):
        value = convert(_step(values, step), np.float64)
        above, count = (
            above + select(value > mean, value, zero),
            count + select(value > mean, 1, zero),
        )
        below += select(value > mean, 0, value)
    for half in range(2):
        store(out, at + (_MEAN + half) * WIDTH, convert(above / maximum(count, 1), np.float32))
        store(out, at + (_STEPS + half) * WIDTH, convert(count, np.float32))
        above, count = below, (stop - start) - count


@helper
def _reduce_query(
    values: Array,
    first: Array,
    last: Array,
    lower: Array,
    upper: Array,
    group: Any,
    runs: Array,
    reach: Array,
) -> int:
    """Fill `runs` and `reach`, given the band's intervals. Returns the number of runs."""
    columns, piece, final = len(values), group.piece, group.pieces - 1
    start = top = bottom = run = 0  # the rows `top` to `bottom` meet the run
    while start < columns:
        while peek(last, top) < start:
            top += 1
        while bottom + 1 < len(first) and peek(first, bottom + 1) <= start:
            bottom += 1
        first_piece, last_piece = min(top // piece, final), min(bottom // piece, final)
        stop = min(start + columns // group.pieces + 1, columns)
        if first_piece < final:
            stop = min(stop, peek(last, (first_piece + 1) * piece - 1) + 1)
        if last_piece < final:
            stop = min(stop, peek(first, (last_piece + 1) * piece))
        floor = splat(-np.inf, zeros(runs, WIDTH))
        ceiling, row, at = splat(np.inf, floor), top, run * _FIELDS * WIDTH
        while row < len(first) and peek(first, row) < stop:
            floor = maximum(_step(lower, row), floor)
            ceiling = minimum(_step(upper, row), ceiling)
            row += 1
        store(runs, at + _FLOOR * WIDTH, floor)
        store(runs, at + _CEILING * WIDTH, ceiling)
        _split_run(values, start, stop, runs, at)
        reach[2 * run], reach[2 * run + 1] = first_piece, last_piece
        start, run = stop, run + 1
    return run


@allocating
def new_pieces(
    values: Array, first: Array, last: Array, lower: Array, upper: Array, group: Any, lockstep: bool
) -> Pieces:
    """From a query's (step, direction) values, its band's intervals, and its envelope."""
    # A run ends where its first piece changes, where its last does, or at its greatest length.
    most_runs, size = 3 * group.pieces, group.blocks * WIDTH
    envelope = np.empty(2 * group.pieces * WIDTH, np.float32)
    runs, reach = (
        np.empty(most_runs * _FIELDS * WIDTH, np.float32),
        np.empty(2 * most_runs, np.int64),
    )
    _reduce_envelope(lower, upper, group, envelope)
    count = 0 if lockstep else _reduce_query(values, first, last, lower, upper, group, runs, reach)
    lanes, entries = np.empty(group.blocks, np.int64), np.empty(2 * size + _BUCKETS + 1, np.int64)
    return Pieces(envelope, runs, reach[: 2 * count], lanes, np.empty(size, np.float32), entries)


@helper
def bound_forward(
    cache: DtwCache, query: Comparison, alive: Array, share: tuple[int, int], out: Pieces
) -> None:
    """Fill `lanes` and `squares` for the live items of share `share[0]` of `share[1]`."""
    group, directions = query.group, cache.block_scales.shape[1]
    stripe = 2 * max(group.blocks // (2 * _STRIPES * share[1]), 1)  # whole batches of lanes
    for number in range(group.blocks):
        block = group.first_block + number
        mine = share[1] == 1 or block // stripe % share[1] == share[0]
        out.lanes[number] = alive[block] if mine else 0
        if not peek(out.lanes, number):
            continue
        squares = zeros(out.squares, WIDTH)
        for direction in range(directions):
            at = 2 * (block * directions + direction) * WIDTH
            middle = load(cache.block_scales, at, WIDTH) - peek(query.middles, direction)
            unit, part = load(cache.block_scales, at + WIDTH, WIDTH), splat(0, squares)
            start = group.means + (number * directions + direction) * group.pieces * WIDTH
            for piece in range(group.pieces):
                code = convert(load(cache.means, start + piece * WIDTH, WIDTH), np.float32)
                at = 2 * piece * WIDTH + direction
                offset = absolute(multiply_add(code, unit, middle - peek(out.envelope, at)))
                # Half a unit widens the envelope, for the rounding of the mean to 8 bits.
                gap = maximum(offset - multiply_add(unit, 0.5, peek(out.envelope, at + WIDTH)), 0)
                part = multiply_add(gap, gap, part)
            squares += part
        store(out.squares, number * WIDTH, squares * group.piece)


@inlined
def _reverse_and_extra(batch: Batch, directions: int, count: int, pieces: Pieces) -> Any:
    """Both bounds for a batch that holds the ranges of `count` pieces in each direction."""
    runs, reach = pieces.runs, pieces.reach
    reverse = extra = zeros(runs, LANES)
    for direction in range(directions):
        for run in range(len(reach) // 2):
            at = 2 * (direction * count + peek(reach, 2 * run)) * LANES
            last = 2 * (direction * count + peek(reach, 2 * run + 1)) * LANES
            lows, highs = load(batch.codes, at, LANES), load(batch.codes, at + LANES, LANES)
            while at < last:
                at += 2 * LANES
                lows = minimum(lows, load(batch.codes, at, LANES))
                highs = maximum(highs, load(batch.codes, at + LANES, LANES))
            low, high = decoded(batch, direction, lows), decoded(batch, direction, highs)
            at = run * _FIELDS * WIDTH + direction
            moved_low = minimum(low, peek(runs, at + _CEILING * WIDTH))
            moved_high = maximum(high, peek(runs, at + _FLOOR * WIDTH))
            for half in range(2):
                mean = peek(runs, at + (_MEAN + half) * WIDTH)
                steps = peek(runs, at + (_STEPS + half) * WIDTH)
                gap = outside(splat(mean, low), low, high)
                reverse = multiply_add(gap * steps, gap, reverse)
                gap = outside(splat(mean, low), moved_low, moved_high)
                extra = multiply_add(gap * steps, gap, extra)
    return reverse, extra


@helper
def first_cutoff(pieces: Pieces, k: int) -> float:
    """A bound that several times k items are within, or infinity if there are not many more.

    Those few give a threshold, and most of the others then need no more bounds and no sorting.
    It is the largest among the minima of interleaved parts.
    """
    parts, cuts = k // 8 + 2, zeros(pieces.squares, WIDTH)
    if len(pieces.lanes) < parts * _FEWEST_BLOCKS:
        return np.inf
    for part in range(parts):
        least = splat(np.inf, cuts)
        for number in range(part, len(pieces.lanes), parts):
            if peek(pieces.lanes, number):
                least = minimum(load(pieces.squares, number * WIDTH, WIDTH), least)
        cuts = maximum(least, cuts)
    return largest(cuts)  # type: ignore[no-any-return]


@inlined
def _take_within(pieces: Pieces, limit: float, most: int, out: Array) -> int:
    count = 0
    for number in range(len(pieces.lanes)):
        if count >= most:
            break
        squares = load(pieces.squares, number * WIDTH, WIDTH)
        lanes = peek(pieces.lanes, number) & bits(squares <= limit)
        pieces.lanes[number] ^= lanes
        while lanes:
            place, lanes = number * WIDTH + lowest_bit(lanes), lanes & (lanes - 1)
            out[np.uint64(count)] = float_bits(peek(pieces.squares, place)) << 32 | place
            count += 1
    return count


@helper
def _tighten(
    cache: DtwCache,
    query: Comparison,
    pieces: Pieces,
    batch: Batch,
    limit: float,
    entries: Array,
    total: int,
) -> int:
    """Raise the entries' bounds, and keep those within `limit` at the front. Returns how many."""
    group, lanes = query.group, batch.lanes
    directions = min(cache.block_scales.shape[1], cache.transform.leading)
    size, kept, last = 2 * directions * group.pieces, 0, total - 1
    credit = _TRIAL * _PAYING  # rises by each item discarded, and falls by _PAYING for each batch
    for first in range(0, total, LANES):
        count, before = min(total - first, LANES), kept
        reverse = extra = zeros(lanes.bounds, LANES)
        if credit > 0 or first % (_RETRY_EVERY * LANES) == 0:
            credit = max(credit, 0) - _PAYING * (limit < np.inf)
            for lane in range(len(batch.places)):
                batch.places[lane] = peek(entries, min(first + lane, last)) & PLACE
            load_scales(cache, query, batch, directions)
            for lane in range(len(batch.places)):
                lanes.starts[lane] = group.ranges + batch.places[lane] * size
            to_lanes(cache.ranges, lanes.starts, 0, size, batch.codes, 0)
            for at in range(first + LANES, min(first + 2 * LANES, total) if credit > 0 else 0):
                place = peek(entries, at) & PLACE
                prefetch_run(cache.ranges, group.ranges + place * size, size)
                prefetch_run(cache.scales, scales_at(query, place), 2 * directions)
            reverse, extra = _reverse_and_extra(batch, directions, group.pieces, pieces)
        store(lanes.bounds, 0, reverse)
        store(lanes.squares, 0, extra)
        for lane in range(count):
            place = peek(entries, first + lane) & PLACE
            both = peek(pieces.squares, place) + peek(lanes.squares, lane)
            bound = max(both, peek(lanes.bounds, lane))
            pieces.squares[np.uint64(place)] = peek(lanes.squares, lane)
            entries[np.uint64(kept)] = float_bits(bound) << 32 | place
            kept += bound <= limit
        credit += count - (kept - before)
    return kept


@helper
def _sort(entries: Array, count: int, starts: Array, out: Array) -> None:
    lowest, highest = _BUCKETS, 0
    for at in range(count):
        bucket = peek(entries, at) >> (32 + BUCKET_SHIFT)
        lowest, highest = min(lowest, bucket if bucket else _BUCKETS), max(highest, bucket)
    lowest = min(lowest, highest + 1) - 1  # bounds of 0 go just below the others
    for bucket in range(highest - lowest + 2):
        starts[bucket] = 0
    for at in range(count):
        starts[np.uint64(1 + max((peek(entries, at) >> (32 + BUCKET_SHIFT)) - lowest, 0))] += 1
    for bucket in range(highest - lowest):
        starts[bucket + 1] += starts[bucket]
    for at in range(count):
        slot = np.uint64(max((peek(entries, at) >> (32 + BUCKET_SHIFT)) - lowest, 0))
        out[np.uint64(starts[slot])] = peek(entries, at)
        starts[slot] += 1


@helper
def take_sorted(
    cache: DtwCache,
    query: Comparison,
    pieces: Pieces,
    batch: Batch,
    cut: float,
    k: int,
    limit: float,
) -> int:
    """Take the items whose forward bounds are within `cut`. Bounds of 0 can be common, so a finite
    `cut` takes only so many.

    Those whose other bounds are within `limit` go to the front of `pieces.entries` (see PLACE),
    bucket-sorted by bound. Returns how many.
    """
    size = len(pieces.squares)
    taken, most = pieces.entries[size:], size if cut == np.inf else (k + LANES) * LANES
    count = _take_within(pieces, min(cut, limit), most, taken)
    if len(pieces.reach):
        count = _tighten(cache, query, pieces, batch, limit, taken, count)
    _sort(taken, count, taken[size:], pieces.entries)
    return count
