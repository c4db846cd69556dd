"""Candidates for the nearest neighbours under DTW in one segment, for `DtwScanner` in measure.py.

Every item gets the piecewise bounds. Then, in rising order of those, come LB_Keogh and float32 DTW
on batches of lanes, abandoned early. DTW runs in two passes. If the cache has leading directions,
the first reads only those, which can only shrink each cell's cost. Otherwise it reads all of them,
and defers a batch's last few lanes. The second finishes whatever the first did not settle.

A float32 distance gives two bounds on the true one. The upper tightens the threshold, and items
whose lower bound is within the threshold are returned, to be refined in float64.
"""

from typing import Any, NamedTuple

import numpy as np

from mtsindex.measures.dtw import bounds
from mtsindex.measures.dtw.batch import warp
from mtsindex.measures.dtw.bounds import BUCKET_SHIFT, lb_keogh
from mtsindex.measures.dtw.cache import CLAMP, DtwCache, copy_leading, float32_error, to_float32
from mtsindex.measures.dtw.cells import BandCells, fill_envelope, fill_intervals
from mtsindex.measures.dtw.recurrence import LANES, Lanes, new_lanes
from mtsindex.measures.topk import (
    CANDIDATE,
    THRESHOLD,
    drop_past_thresholds,
    has_too_many,
    push_distance,
    set_candidate,
    with_room,
)
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import allocating, helper, inlined, kernel
from mtsindex.runtime.instructions import float_bits, prefetch
from mtsindex.runtime.simd import WIDTH, peek
from mtsindex.series.prepare import Prepared

_DEFER_UP_TO = LANES // 4  # lanes; a first pass with no more left hands them to the second
_MOST_A_ROUND = 4 * LANES  # entries that one round can add to those found
_USELESS = 0.1  # an LB_Keogh under this share of the limit is useless
_MOST_USELESS = 4 * LANES  # useless bounds in a row, after which only one in a batch is computed
_UNDERFLOW = 2.0**-500  # gaps much smaller than this vanish when squared, even in float64
_POSITION = 0xFFFFFFFF  # the low bits of an entry from `take_sorted`


class QueryState(NamedTuple):
    """One query's state in one group. See `float32_error` for the margin and the factor."""

    query: int
    topk: Array
    k: int
    counts: Array
    margin: float
    factor: float
    scale: float
    unclamped: bool  # whether the query is far from CLAMP, so that upper bounds hold


class Pass(NamedTuple):
    """The query as one pass sees it, and the items queued for that pass."""

    query: Array
    lower: Array
    upper: Array
    origin: int  # an item's values start at origin + position · stride
    stride: int
    queued: Array  # one count
    useless: Array  # one count: the items in a row whose LB_Keogh was useless
    positions: Array
    bounds: Array  # each queued item's squared LB_Keogh


class Passes(NamedTuple):
    """Both passes of one query over one group, and what they share."""

    first: Pass
    second: Pass
    lanes: Lanes
    band: BandCells
    lockstep: bool


@inlined
def _limit(state: QueryState) -> Any:
    """The largest float32 square that may belong to an answer."""
    reach = state.topk[THRESHOLD] * state.scale * state.factor + state.margin
    return np.float32(reach * reach)


@helper
def _record(found: Array, used: int, row: int, square: float, state: QueryState) -> int:
    distance = np.sqrt(np.float64(square))
    low = max(distance - state.margin, 0) / state.factor / state.scale
    set_candidate(found, used, state.query, row, low)
    if state.unclamped and distance < CLAMP / 10:
        push_distance(state.topk, state.k, (distance + state.margin) * state.factor / state.scale)
    return used + 1


@helper
def _enqueue(cache: DtwCache, pass_: Pass, position: int, limit: float, lockstep: bool) -> bool:
    """Queue the item unless LB_Keogh rules it out. LB_Keogh is skipped while it proves useless."""
    start = pass_.origin + position * pass_.stride
    size = cache.lengths[position] * pass_.query.shape[1]
    bound, pass_.useless[0] = np.float32(0), pass_.useless[0] + 1
    if lockstep or pass_.useless[0] < _MOST_USELESS or pass_.useless[0] % LANES == 0:
        bound = lb_keogh(cache.values, start, size, pass_.lower, pass_.upper, limit)
        pass_.useless[0] *= bound < _USELESS * limit and limit < np.inf
    pass_.positions[pass_.queued[0]], pass_.bounds[pass_.queued[0]] = position, bound
    pass_.queued[0] += bound <= limit
    return bool(bound <= limit)


@helper
def _run_batch(
    cache: DtwCache, pass_: Pass, lanes: Lanes, band: BandCells, limit: float, defer_up_to: int
) -> tuple[int, int]:
    """Take a batch off the end of the queue. Returns its size, and a mask of the deferred lanes."""
    count = min(pass_.queued[0], LANES)
    pass_.queued[0] -= count
    for lane in range(count):
        position = pass_.positions[pass_.queued[0] + lane]
        lanes.starts[lane] = pass_.origin + position * pass_.stride
        lanes.lengths[lane] = cache.lengths[position]
        lanes.bounds[lane] = pass_.bounds[pass_.queued[0] + lane]
    query, lower, upper = pass_.query, pass_.lower, pass_.upper
    return count, warp(cache.values, lanes, count, query, band, lower, upper, limit, defer_up_to)


@helper
def _round(
    cache: DtwCache, both: Passes, todo: Array, at: int, state: QueryState, found: Array, used: int
) -> tuple[int, int]:
    """Fill a batch from `todo[at:]` and run the full batches. Returns `at` and `used`."""
    (first, second, lanes, band, lockstep), limit = both, _limit(state)
    ceiling, same = float_bits(limit), first.query.shape[1] == second.query.shape[1]
    while at < len(todo) and first.queued[0] < (WIDTH // 4 if lockstep else LANES):
        entry, at = todo[at], at + 1
        if entry >> (32 + BUCKET_SHIFT) > ceiling >> BUCKET_SHIFT:
            at = len(todo)
        elif entry >> 32 <= ceiling:
            ahead = first.origin + (todo[min(at + 1, len(todo) - 1)] & _POSITION) * first.stride
            for line in range(0, min(len(first.lower), 16 * WIDTH), WIDTH):
                prefetch(cache.values, ahead + line)
            state.counts[0] += 1
            passed = _enqueue(cache, first, entry & _POSITION, limit, lockstep)
            state.counts[1] += passed or lockstep  # in lockstep, LB_Keogh starts the distance
    for number in range(2):
        pass_, is_first, finished = (first, second)[number], number == 0, at == len(todo)
        while pass_.queued[0] >= (1 if finished or lockstep else LANES):
            limit = _limit(state)
            if lockstep:  # the envelope is the query itself, so LB_Keogh is the distance
                pass_.queued[0] -= 1
                count, deferred, lanes.squares[0] = 1, 0, pass_.bounds[pass_.queued[0]]
            else:
                defer_up_to = _DEFER_UP_TO if is_first and same and not finished else 0
                count, deferred = _run_batch(cache, pass_, lanes, band, limit, defer_up_to)
            for lane in range(count):
                position = pass_.positions[pass_.queued[0] + lane]
                within = lanes.squares[lane] <= limit
                if deferred >> lane & 1 or (within and is_first and not same):
                    _enqueue(cache, second, position, limit, lockstep)
                elif within:
                    used = _record(found, used, cache.order[position], lanes.squares[lane], state)
    return at, used


@allocating
def _envelope(query: Array, first: Array, last: Array, lockstep: bool) -> Array:
    """The lower side first and the upper last. In lockstep, both are the query."""
    envelope = np.zeros((1 if lockstep else 2, len(first) * query.shape[1] + WIDTH), np.float32)
    if lockstep:
        for at in range(query.size):
            envelope[0, at] = peek(query, at)
    else:
        fill_envelope(query, first, last, envelope[0], envelope[1])
    return envelope


@allocating
def _new_pass(query: Array, envelope: Array, group: Any, offset: int) -> Pass:
    origin = group.values + offset - group.first_block * WIDTH * group.stride
    queue, keoghs = np.zeros(2 * LANES + 3, np.int64), np.empty(2 * LANES + 1, np.float32)
    lower, upper, queued, useless = envelope[0], envelope[-1], queue[:1], queue[1:2]
    return Pass(query, lower, upper, origin, group.stride, queued, useless, queue[2:], keoghs)


@inlined
def _peak(query: Array) -> Any:
    """At least the largest magnitude, and under twice that. Integers' maxima vectorise."""
    exponent = 0
    for at in range(query.size):
        exponent = max(exponent, float_bits(abs(peek(query, at))) >> 23)
    return 2.0 ** (exponent - 126)


@inlined
def _nearest_first(groups: Array, steps: int, visit: int) -> int:
    """Groups near the query's length tend to hold its neighbours, so go outwards from there."""
    nearest = 0
    while nearest + 1 < len(groups) and groups[nearest].longest < steps:
        nearest += 1
    both_sides = min(nearest, len(groups) - 1 - nearest)
    if visit <= 2 * both_sides:
        return nearest + (visit + 1) // 2 * (1 if visit % 2 else -1)
    return visit if nearest == both_sides else len(groups) - 1 - visit


@kernel
def search_dtw(
    cache: DtwCache,
    alive: Array,
    band: BandCells,
    lockstep: bool,
    share: tuple[int, int],
    queries: Prepared,
    topk: Array,
    k: int,
    counts: Array,
) -> Array:
    """Return CANDIDATE entries with lower bounds, from share `share[0]` of `share[1]`.

    `alive` has a 16-bit mask for each block. `lockstep` says that the band is the diagonal.
    Adds to each query's `counts` the items that pass the piecewise bounds, and then LB_Keogh.
    """
    found, used, channels = np.empty(2 * _MOST_A_ROUND, CANDIDATE), 0, queries.channels
    transform = cache.transform
    for at in range(len(topk)):
        values = queries.values[queries.offsets[at] : queries.offsets[at + 1]]
        steps, first_found = len(values) // channels, used
        query = np.empty((steps, channels), np.float32)
        leading = np.empty((steps, transform.leading), np.float32)
        to_float32(values.reshape(steps, channels), transform, query.reshape(-1))
        copy_leading(query.reshape(-1), steps, channels, transform.leading, leading.reshape(-1))
        peak, scale = _peak(query), transform.scale
        unclamped = bool(peak < CLAMP / 10)
        for visit in range(len(cache.groups)):
            group, wanted = cache.groups[_nearest_first(cache.groups, steps, visit)], 0
            for block in range(group.first_block, group.first_block + group.blocks):
                wanted |= alive[block]
            if not wanted:
                continue
            spread, factor = float32_error(steps + group.longest, channels)
            margin = spread * (peak + 1e-12 + _UNDERFLOW * scale)
            state = QueryState(at, topk[at], k, counts[at], margin, factor, scale, unclamped)
            first, last = np.empty(group.longest, np.int64), np.empty(group.longest, np.int64)
            widest = fill_intervals(band, group.shortest, group.longest, steps, first, last)
            envelope = _envelope(query, first, last, lockstep)
            full = _new_pass(query, envelope, group, group.full_start)
            if transform.leading:
                envelope = _envelope(leading, first, last, lockstep)
            opening = _new_pass(leading if transform.leading else query, envelope, group, 0)
            lower, upper, directions = full.lower, full.upper, cache.units.shape[1]
            reduced = bounds.query_pieces(query, first, last, lower, upper, group, directions)
            squares = np.empty(group.blocks * WIDTH, np.float32)
            waiting = bounds.GroupBounds(group, reduced, np.empty(group.blocks, np.int64), squares)
            bounds.bound_group(cache, alive, share, waiting)
            lanes = new_lanes(cache.values, channels, group.longest, widest)
            both = Passes(opening, full, lanes, band, lockstep)
            cut = bounds.first_cutoff(waiting, k) if k and topk[at, THRESHOLD] == np.inf else np.inf
            while True:
                todo = bounds.take_sorted(cache, waiting, not lockstep, cut, _limit(state))
                taken = 0
                while taken < len(todo):
                    found = with_room(found, used, _MOST_A_ROUND)
                    taken, used = _round(cache, both, todo, taken, state, found, used)
                if cut == np.inf:
                    break
                cut = np.inf
        used = drop_past_thresholds(found, first_found, used, topk)
        if has_too_many(used, topk, k):
            break
    return found[:used]
