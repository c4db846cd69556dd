"""Candidates for the nearest neighbours in one segment, for `DtwScanner` in ../measure.py.

Every item gets the piecewise bounds. Then, in rising order of those, come LB_Keogh and approximate
DTW on batches of lanes, abandoned early. DTW runs in two passes. The first reads only the
leading directions, which can only shrink each cell's cost. If those are all the directions, it
defers a batch's last few lanes. The second finishes whatever the first did not settle.

An approximate distance gives two bounds on the true one. The upper tightens the threshold, and
items whose lower bound is within the threshold are returned, to be refined in float64.
"""

from typing import Any, NamedTuple

import numpy as np

from mtsindex.measures.dtw.cells import BandCells, fill_envelope, fill_intervals
from mtsindex.measures.dtw.recurrence import LANES
from mtsindex.measures.dtw.search import piecewise
from mtsindex.measures.dtw.search.cache import DtwCache
from mtsindex.measures.dtw.search.codes import (
    FETCHED,
    PLACE,
    TAKEN,
    Batch,
    Comparison,
    Todo,
    by_direction,
    codes_at,
    lb_keogh,
    load_scales,
    new_batch,
    prefetch_next,
    warp_codes,
)
from mtsindex.measures.dtw.search.piecewise import BUCKET_SHIFT, Pieces
from mtsindex.measures.dtw.search.transform import CLAMP, Query, coding_error, transform_query
from mtsindex.measures.topk import (
    CANDIDATE,
    THRESHOLD,
    drop_past_thresholds,
    has_too_many,
    push_distance,
    set_candidate,
    with_room,
)
from mtsindex.runtime.alignment import aligned
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import helper, inlined, kernel
from mtsindex.runtime.instructions import float_bits
from mtsindex.runtime.simd import WIDTH, peek
from mtsindex.series.prepare import Prepared

_FIRST, _SECOND, _STREAK, _IN_DOUBT = range(4)
_USELESS = 0.1  # an LB_Keogh under this share of the limit is useless
_MOST_USELESS = 4 * LANES  # useless bounds in a row, after which only one in a batch is computed
_WARPS_A_DOUBT = 16  # integers must warp this many items to pay for refining one more
_AHEAD = 6  # entries between the one that is prefetched and the one that is read
_MOST_FETCHED = 1536  # codes of an item; the processor follows a longer run by itself
_MOST_FETCHED_IN_LOCKSTEP = 256  # few items are read further


class QueryState(NamedTuple):
    """One query's state in one group. See `coding_error` for the margin and the factor."""

    query: int
    topk: Array
    k: int
    counts: Array
    margin: float
    factor: float
    scale: float
    unclamped: bool


class Queues(NamedTuple):
    """The items that wait for each pass. The second's start at LANES.

    Two more counts are kept for each query: its _STREAK of useless LB_Keoghs, and the items
    _IN_DOUBT, which were too near the threshold for integers to tell on which side they lie.
    """

    sizes: Array  # of the _FIRST and _SECOND queues, and then those two counts
    progress: Array  # for `Todo.counts`
    places: Array
    bounds: Array  # each item's squared LB_Keogh


@inlined
def _limit(state: QueryState) -> Any:
    """The largest float32 square that may belong to an answer."""
    reach = peek(state.topk, THRESHOLD) * state.scale * state.factor + state.margin
    return np.float32(reach * reach)


@helper
def _record(
    found: Array, used: int, row: int, square: Any, error: float, state: QueryState
) -> None:
    distance, margin = np.sqrt(np.float64(square)), state.margin + error * state.factor
    low = max(distance - margin, 0.0) / state.factor / state.scale
    set_candidate(found, used, state.query, row, low)
    if state.unclamped and distance < CLAMP / 10:
        push_distance(state.topk, state.k, (distance + margin) * state.factor / state.scale)


@inlined
def _enqueue(queues: Queues, number: int, place: int, bound: Any) -> None:
    at = np.uint64(number * LANES + peek(queues.sizes, number))
    queues.places[at], queues.bounds[at] = place, bound
    queues.sizes[number] += 1


@helper
def _fill_queue(
    cache: DtwCache,
    query: Comparison,
    extras: Array,
    todo: Todo,
    lockstep: bool,
    queues: Queues,
    state: QueryState,
    found: Array,
    used: int,
) -> int:
    """Take entries until LANES have passed LB_Keogh. Returns `used`.

    In lockstep the envelope is the query itself, so LB_Keogh is the distance, and none is queued.
    """
    group, sizes = query.group, queues.sizes
    directions = len(query.middles) if lockstep else cache.transform.leading
    limit = _limit(state)
    while todo.counts[TAKEN] < len(todo.entries) and sizes[_FIRST] < LANES:
        while prefetch_next(cache, query, todo, _AHEAD):
            pass
        entry, ceiling = peek(todo.entries, todo.counts[TAKEN]), float_bits(limit)
        todo.counts[TAKEN] += 1
        # Entries are sorted only by bucket, so it takes a bucket past the limit to end them.
        if entry >> (32 + BUCKET_SHIFT) > ceiling >> BUCKET_SHIFT:
            todo.counts[TAKEN] = todo.counts[FETCHED] = len(todo.entries)
        if entry >> 32 > ceiling:
            continue
        place, bound = entry & PLACE, np.float32(0)
        extra = np.float32(0) if lockstep else peek(extras, place)
        sizes[_STREAK] += 1
        if lockstep or sizes[_STREAK] < _MOST_USELESS or sizes[_STREAK] % LANES == 0:
            bound = lb_keogh(cache, query, place, 0, directions, limit - extra)
            sizes[_STREAK] *= bound < _USELESS * limit and limit < np.inf
        state.counts[0] += 1
        state.counts[1] += lockstep or bound + extra <= limit
        if bound + extra > limit:
            continue
        if lockstep:
            row = peek(cache.order, group.first_block * WIDTH + place)
            _record(found, used, row, bound, 0.0, state)
            used, limit = used + 1, _limit(state)
        else:
            _enqueue(queues, _FIRST, place, bound)
    return used


@helper
def _run_batch(
    cache: DtwCache,
    query: Comparison,
    values: Array,
    band: BandCells,
    batch: Batch,
    queues: Queues,
    number: int,
    todo: Todo,
    state: QueryState,
    found: Array,
    used: int,
) -> int:
    """Take a batch off the end of queue `number`, and warp it with `values`. Returns `used`."""
    group, lanes, limit = query.group, batch.lanes, _limit(state)
    directions, channels, origin = values.shape[1], len(query.middles), group.first_block * WIDTH
    count = min(queues.sizes[number], LANES)
    queues.sizes[number] -= count
    first, is_whole = number * LANES + queues.sizes[number], directions == channels
    deferred, error = 0, 0.0
    for lane in range(len(batch.places)):
        at = first + (lane if lane < count else 0)
        batch.places[lane], lanes.bounds[lane] = peek(queues.places, at), peek(queues.bounds, at)
    load_scales(cache, query, batch, directions)
    for lane in range(count):
        lanes.starts[lane] = codes_at(query, batch.places[lane])
        lanes.lengths[lane], lanes.squares[lane] = group.longest, 0
        if group.shortest < group.longest:
            lanes.lengths[lane] = peek(cache.lengths, origin + batch.places[lane])
    if is_whole or limit < np.inf:
        may_defer = is_whole and number == _FIRST and todo.counts[TAKEN] < len(todo.entries)
        may_round = (queues.sizes[_IN_DOUBT] - LANES) * _WARPS_A_DOUBT < state.counts[1]
        deferred, error = warp_codes(
            cache, query, values, band, batch, count, limit, may_defer, may_round, todo
        )
    reach = np.sqrt(np.float64(limit))
    surely_within, limit = np.float32((reach - error) ** 2), np.float32((reach + error) ** 2)
    for lane in range(count):
        place, square = batch.places[lane], lanes.squares[lane]
        if deferred >> lane & 1:
            _enqueue(queues, _SECOND, place, lanes.bounds[lane])
        elif square <= limit and is_whole:
            _record(found, used, peek(cache.order, origin + place), square, error, state)
            queues.sizes[_IN_DOUBT] += square > surely_within
            used += 1
        elif square <= limit:  # the other directions' LB_Keogh adds to it
            rest = lb_keogh(cache, query, place, directions, channels, limit - square)
            if square + rest <= limit:
                _enqueue(queues, _SECOND, place, lanes.bounds[lane] + rest)
    return used


@helper
def _search_entries(
    cache: DtwCache,
    query: Query,
    compared: Comparison,
    band: BandCells,
    lockstep: bool,
    pieces: Pieces,
    count: int,
    batch: Batch,
    queues: Queues,
    state: QueryState,
    found: Array,
    used: int,
) -> int:
    """Add to `found` those of the first `count` entries that may be answers. Returns `used`."""
    sizes, longest = queues.sizes, compared.group.longest
    prefetched = min(cache.transform.leading * longest, _MOST_FETCHED)
    if lockstep:
        prefetched = min(len(query.middles) * longest, _MOST_FETCHED_IN_LOCKSTEP)
    todo = Todo(pieces.entries[:count], queues.progress, prefetched)
    for at in range(len(todo.counts)):
        todo.counts[at] = 0
    while todo.counts[TAKEN] < count or sizes[_FIRST] or sizes[_SECOND]:
        used = _fill_queue(
            cache, compared, pieces.squares, todo, lockstep, queues, state, found, used
        )
        number = _SECOND if sizes[_SECOND] >= LANES or not sizes[_FIRST] else _FIRST
        if sizes[number]:
            values = query.values if number == _SECOND else query.leading
            used = _run_batch(
                cache, compared, values, band, batch, queues, number, todo, state, found, used
            )
    return used


@inlined
def _any_alive(alive: Array, group: Any) -> bool:
    for block in range(group.first_block, group.first_block + group.blocks):
        if peek(alive, block):
            return True
    return False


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
    found, used, scale = np.empty(8 * LANES, CANDIDATE), 0, cache.transform.scale
    sizes, progress, slots = np.zeros(4, np.int64), np.zeros(3, np.int64), 3 * LANES
    queues = Queues(sizes, progress, np.empty(slots, np.int64), np.empty(slots, np.float32))
    for at in range(len(topk)):
        query, first_found = transform_query(queries, at, cache.transform), used
        sizes[_STREAK] = sizes[_IN_DOUBT] = 0
        (steps, channels), values, middles = query.values.shape, query.values, query.middles
        for visit in range(len(cache.groups)):
            group = cache.groups[_nearest_first(cache.groups, steps, visit)]
            if not _any_alive(alive, group):
                continue
            rows = group.longest
            margin, factor = coding_error(query, rows if lockstep else rows + steps, scale)
            state = QueryState(at, topk[at], k, counts[at], margin, factor, scale, query.unclamped)
            first, last = np.empty(rows, np.int64), np.empty(rows, np.int64)
            widest = fill_intervals(band, group.shortest, rows, steps, first, last)
            lower = upper = values
            if not lockstep:
                lower = np.empty((rows, channels), np.float32)
                upper = np.empty((rows, channels), np.float32)
                fill_envelope(values, first, last, lower, upper)
            stride = -(-rows // WIDTH) * WIDTH
            lows, highs = aligned(channels * stride, middles), aligned(channels * stride, middles)
            by_direction(lower, group.shortest, -np.inf, stride, lows)
            by_direction(upper, group.shortest, np.inf, stride, highs)
            compared = Comparison(group, middles, query.radius, lows, highs, stride)
            pieces = piecewise.new_pieces(values, first, last, lower, upper, group, lockstep)
            batch = new_batch(compared, cache.codes, steps, widest)
            piecewise.bound_forward(cache, compared, alive, share, pieces)
            cut = piecewise.first_cutoff(pieces, k) if k and _limit(state) == np.inf else np.inf
            while True:
                count = piecewise.take_sorted(cache, compared, pieces, batch, cut, k, _limit(state))
                found = with_room(found, used, count)
                used = _search_entries(
                    cache,
                    query,
                    compared,
                    band,
                    lockstep,
                    pieces,
                    count,
                    batch,
                    queues,
                    state,
                    found,
                    used,
                )
                if cut == np.inf:
                    break
                cut = np.inf
        used = drop_past_thresholds(found, first_found, used, topk)
        if has_too_many(used, topk, k):
            break
    return found[:used]
