"""Candidates for the nearest neighbours under DTW in one segment.

Piecewise bounds on every item; then, in rising order of those, LB_Keogh and float32 DTW on
batches of lanes, abandoned early. DTW runs in two passes. The first reads only the leading
directions where the view has them, which can only shrink each cell's cost, and it gives up on a
batch's last few lanes. The second finishes whatever the first did not settle.

A float32 distance brackets the true one: its upper end tightens the threshold, and items whose
lower end is within the threshold are returned for the float64 kernel.
"""

from typing import Any, NamedTuple

import numpy as np

from mtsindex.measures.dtw.batch import warp
from mtsindex.measures.dtw.bounds import (
    BUCKET_SHIFT,
    bound_group,
    lb_keogh,
    pilot_cut,
    query_pieces,
    take_rising,
)
from mtsindex.measures.dtw.cache import CLAMP, DtwCache, copy_leading, narrow, narrowing_error
from mtsindex.measures.dtw.cells import BandCells, fill_envelope, fill_intervals
from mtsindex.measures.dtw.recurrence import LANES, Lanes, new_lanes
from mtsindex.measures.topk import (
    CANDIDATE,
    THRESHOLD,
    drop_past_thresholds,
    push_distance,
    set_candidate,
    with_room,
)
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import allocating, helper, inlined, kernel
from mtsindex.runtime.instructions import float_bits, prefetch
from mtsindex.runtime.simd import WIDTH, peek
from mtsindex.series.prepare import Prepared

_STRAGGLERS = LANES // 4
_MOST_A_ROUND = 4 * LANES  # entries that one round can add to those found
_USELESS = 0.1  # of the limit
_PATIENCE = 4 * LANES  # useless bounds in a row, after which only one in a batch is computed
_UNDERFLOW = 2.0**-500  # gaps much smaller than this vanish when squared, even in float64
_POSITION = 0xFFFFFFFF


class QueryState(NamedTuple):
    """One query's state in one group. See `narrowing_error` for the margin and the factor."""

    query: int
    heap: Array
    k: int
    counts: Array
    margin: float
    factor: float
    scale: float
    unclamped: bool


class Pass(NamedTuple):
    """The query as one pass sees it, and the items queued for that pass."""

    query: Array
    lower: Array
    upper: Array
    origin: int  # an item's values start at origin + position · stride
    stride: int
    queued: Array  # one count
    idle: Array  # one count: the items in a row for which LB_Keogh was far too small to matter
    positions: Array
    bounds: Array


@inlined
def _limit(state: QueryState) -> Any:
    """The largest float32 square that may belong to an answer."""
    reach = state.heap[THRESHOLD] * state.scale * state.factor + state.margin
    return np.float32(reach * reach)


@helper
def _record(found: Array, used: int, row: int, square: float, state: QueryState) -> int:
    distance = np.sqrt(np.float64(square))
    set_candidate(
        found, used, state.query, row, max(distance - state.margin, 0) / state.factor / state.scale
    )
    if state.unclamped and distance < CLAMP / 10:
        push_distance(state.heap, state.k, (distance + state.margin) * state.factor / state.scale)
    return used + 1


@helper
def _admit(cache: DtwCache, stage: Pass, position: int, limit: float, lockstep: bool) -> bool:
    """Queue the item if its LB_Keogh is within `limit`, or is not worth a pass over it."""
    start, size = (
        stage.origin + position * stage.stride,
        cache.lengths[position] * stage.query.shape[1],
    )
    bound, stage.idle[0] = np.float32(0), stage.idle[0] + 1
    if lockstep or stage.idle[0] < _PATIENCE or stage.idle[0] % LANES == 0:
        bound = lb_keogh(cache.values, start, size, stage.lower, stage.upper, limit)
        stage.idle[0] *= bound < _USELESS * limit and limit < np.inf
    stage.positions[stage.queued[0]], stage.bounds[stage.queued[0]] = position, bound
    stage.queued[0] += bound <= limit
    return bool(bound <= limit)


@helper
def _run(
    cache: DtwCache, stage: Pass, lanes: Lanes, band_cells: BandCells, limit: float, stragglers: int
) -> tuple[int, int]:
    """Take a batch off the end of the queue. Returns its size, and the lanes given up on."""
    count = min(stage.queued[0], LANES)
    stage.queued[0] -= count
    for lane in range(count):
        position = stage.positions[stage.queued[0] + lane]
        lanes.starts[lane], lanes.lengths[lane] = (
            stage.origin + position * stage.stride,
            cache.lengths[position],
        )
        lanes.bounds[lane] = stage.bounds[stage.queued[0] + lane]
    return count, warp(
        cache.values,
        lanes,
        count,
        stage.query,
        band_cells,
        stage.lower,
        stage.upper,
        limit,
        stragglers,
    )


@helper
def _round(
    cache: DtwCache,
    passes: tuple[Pass, Pass],
    lanes: Lanes,
    band_cells: BandCells,
    lockstep: bool,
    rising: Array,
    taken: int,
    state: QueryState,
    found: Array,
    used: int,
) -> tuple[int, int]:
    """Fill a batch from `rising[taken:]` and run what is due. Returns `taken` and `used`."""
    (first, second), limit = passes, _limit(state)
    ceiling, whole = float_bits(limit), first.query.shape[1] == second.query.shape[1]
    while taken < len(rising) and first.queued[0] < (WIDTH // 4 if lockstep else LANES):
        entry, taken = rising[taken], taken + 1
        if entry >> (32 + BUCKET_SHIFT) > ceiling >> BUCKET_SHIFT:
            taken = len(rising)
        elif entry >> 32 <= ceiling:
            ahead = (
                first.origin + (rising[min(taken + 1, len(rising) - 1)] & _POSITION) * first.stride
            )
            for line in range(0, min(len(first.lower), 16 * WIDTH), WIDTH):
                prefetch(cache.values, ahead + line)
            state.counts[0] += 1
            admitted = _admit(cache, first, entry & _POSITION, limit, lockstep)
            state.counts[1] += admitted or lockstep  # in lockstep, LB_Keogh starts the distance
    for number in range(2):
        stage, opening, finished = passes[number], number == 0, taken == len(rising)
        while stage.queued[0] >= (1 if finished or lockstep else LANES):
            limit = _limit(state)
            if lockstep:  # the envelope is the query itself, so LB_Keogh is the distance
                stage.queued[0] -= 1
                count, again, lanes.squares[0] = 1, 0, stage.bounds[stage.queued[0]]
            else:
                stragglers = _STRAGGLERS if opening and whole and not finished else 0
                count, again = _run(cache, stage, lanes, band_cells, limit, stragglers)
            for lane in range(count):
                position, within = (
                    stage.positions[stage.queued[0] + lane],
                    lanes.squares[lane] <= limit,
                )
                if again >> lane & 1 or (within and opening and not whole):
                    _admit(cache, second, position, limit, lockstep)
                elif within:
                    used = _record(found, used, cache.order[position], lanes.squares[lane], state)
    return taken, used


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
    queue, bounds = np.zeros(2 * LANES + 3, np.int64), np.empty(2 * LANES + 1, np.float32)
    return Pass(
        query,
        envelope[0],
        envelope[-1],
        origin,
        group.stride,
        queue[:1],
        queue[1:2],
        queue[2:],
        bounds,
    )


@allocating
def _new_state(
    at: int,
    heap: Array,
    k: int,
    counts: Array,
    query: Array,
    peak: float,
    longest: int,
    scale: float,
) -> QueryState:
    spread, factor = narrowing_error(len(query) + longest, query.shape[1])
    margin = spread * (peak + 1e-12 + _UNDERFLOW * scale)
    return QueryState(at, heap, k, counts, margin, factor, scale, bool(peak < CLAMP / 10))


@inlined
def _peak(query: Array) -> Any:
    """At least the largest magnitude, and under twice that. Integers' maxima vectorise."""
    exponent = 0
    for at in range(query.size):
        exponent = max(exponent, float_bits(abs(peek(query, at))) >> 23)
    return 2.0 ** (exponent - 126)


@inlined
def _nearest_first(groups: Array, steps: int, turn: int) -> int:
    """Groups near the query's length tend to hold its neighbours, so go outwards from there."""
    home = 0
    while home + 1 < len(groups) and groups[home].longest < steps:
        home += 1
    both_sides = min(home, len(groups) - 1 - home)
    if turn <= 2 * both_sides:
        return home + (turn + 1) // 2 * (1 if turn % 2 else -1)
    return turn if home == both_sides else len(groups) - 1 - turn


@kernel
def search_dtw(
    cache: DtwCache,
    alive: Array,
    band_cells: BandCells,
    lockstep: bool,
    share: tuple[int, int],
    queries: Prepared,
    topk: Array,
    k: int,
    counts: Array,
) -> Array:
    """Return CANDIDATE candidates with lower bounds, from share `share[0]` of `share[1]`.

    `alive` has a 16-bit mask for each block. `lockstep` says that the window is the diagonal.
    Adds to each query's `counts` the items that pass the piecewise bounds, and those refined.
    """
    found, used, channels = np.empty(2 * _MOST_A_ROUND, CANDIDATE), 0, queries.channels
    for at in range(len(topk)):
        values = queries.values[queries.offsets[at] : queries.offsets[at + 1]]
        steps, first_found = len(values) // channels, used
        query = np.empty((steps, channels), np.float32)
        leading = np.empty((steps, cache.frame.leading), np.float32)
        narrow(values.reshape(steps, channels), cache.frame, query.reshape(-1))
        copy_leading(query.reshape(-1), steps, channels, cache.frame.leading, leading.reshape(-1))
        peak = _peak(query)
        for turn in range(len(cache.groups)):
            group, wanted = cache.groups[_nearest_first(cache.groups, steps, turn)], 0
            for block in range(group.first_block, group.first_block + group.blocks):
                wanted |= alive[block]
            if not wanted:
                continue
            state = _new_state(
                at, topk[at], k, counts[at], query, peak, group.longest, cache.frame.scale
            )
            first, last = np.empty(group.longest, np.int64), np.empty(group.longest, np.int64)
            widest = fill_intervals(band_cells, group.shortest, group.longest, steps, first, last)
            envelope = _envelope(query, first, last, lockstep)
            whole = _new_pass(query, envelope, group, group.whole)
            if cache.frame.leading:
                envelope = _envelope(leading, first, last, lockstep)
            opening = _new_pass(leading if cache.frame.leading else query, envelope, group, 0)
            shape = query_pieces(
                query, first, last, whole.lower, whole.upper, group, cache.units.shape[1]
            )
            waiting = bound_group(cache, group, alive, shape, share)
            lanes = new_lanes(cache.values, channels, group.longest, widest)
            cut = pilot_cut(waiting, k) if k and topk[at, THRESHOLD] == np.inf else np.inf
            while True:
                rising = take_rising(cache, group, waiting, shape, not lockstep, cut, _limit(state))
                taken = 0
                while taken < len(rising):
                    found = with_room(found, used, _MOST_A_ROUND)
                    taken, used = _round(
                        cache,
                        (opening, whole),
                        lanes,
                        band_cells,
                        lockstep,
                        rising,
                        taken,
                        state,
                        found,
                        used,
                    )
                if cut == np.inf:
                    break
                cut = np.inf
        used = drop_past_thresholds(found, first_found, used, topk)
    return found[:used]
