"""Candidates for the nearest neighbours under DTW in one segment.

Piecewise bounds on every item; then, in rising order of those, LB_Keogh; then float32 DTW on a
batch of lanes, abandoned early. A float32 distance brackets the true one: its upper end tightens
the threshold, and items whose lower end is within it are returned for the float64 kernel.
"""

from typing import Any, NamedTuple

import numpy as np

from mtsindex.kernels.best import FOUND, THRESHOLD, drop_beaten, note, offer, with_room
from mtsindex.kernels.dtw_bounds import (
    Outline,
    item_means_bound,
    lb_keogh,
    outline,
    query_means_bound,
)
from mtsindex.kernels.dtw_view import CLAMP, DtwView, narrow
from mtsindex.kernels.instructions import float_bits, lowest_bit, prefetch
from mtsindex.kernels.jit import allocating, helper, inlined, kernel
from mtsindex.kernels.packed import Array
from mtsindex.kernels.prepare import Prepared
from mtsindex.kernels.simd import WIDTH, bits, maximum, store
from mtsindex.kernels.warp import new_lanes, warp
from mtsindex.kernels.window import Window, fill_envelope, fill_intervals

_LANES = 2 * WIDTH
_STRAGGLERS = _LANES // 4
_STRIPE = 4  # blocks; shares interleave, so each gets its part of the promising ones
_BUCKET_SHIFT = 20  # buckets of bounds an eighth of an octave wide
_BUCKETS = 2**31 >> _BUCKET_SHIFT


class Slack(NamedTuple):
    """A float32 distance d stands for a true one within `(d ± margin) · factor**±1 / scale`.

    Narrowing moves a step by 2**-24 of its norm. Along a path an item's steps are no larger than
    the query's plus the distance, so the query's size gives the margin, and the factor covers the
    rest along with the rounding of sums.
    """

    margin: float
    factor: float
    scale: float
    unclamped: bool


@helper
def _slack(query: Array, longest: int, scale: float) -> Slack:
    (steps, channels), peak = query.shape, np.float32(0)
    for value in query.flat:
        peak = max(peak, abs(value))
    terms = (steps + longest) * channels
    spread = np.sqrt(terms) * 2.0**-20
    rounding = (steps + longest + terms / WIDTH + channels + 64) * 2.0**-23
    return Slack(spread * (peak + 1e-12), np.exp(spread + rounding), scale, peak < CLAMP / 10)


@inlined
def _limit(heap: Array, slack: Slack) -> Any:
    """The largest float32 square that may belong to an answer."""
    reach = heap[THRESHOLD] * slack.scale * slack.factor + slack.margin
    return np.float32(reach * reach)


@inlined
def _record(
    found: Array, used: int, query: int, row: int, square: float, slack: Slack, heap: Array, k: int
) -> int:
    distance = np.sqrt(np.float64(square))
    note(found, used, query, row, max(distance - slack.margin, 0) / slack.factor / slack.scale)
    if slack.unclamped and distance < CLAMP / 10:
        offer(heap, k, (distance + slack.margin) * slack.factor / slack.scale)
    return used + 1


@allocating
def _by_piecewise_bound(
    view: DtwView,
    group: Any,
    alive: Array,
    shape: Outline,
    both_ways: bool,
    share: tuple[int, int],
    limit: float,
) -> Array:
    """The group's items within `limit`, roughly rising, as the bound's bits above the position."""
    bounds, count = np.empty(WIDTH, np.float32), 0
    kept, starts = np.empty(group.blocks * WIDTH, np.int64), np.zeros(_BUCKETS + 1, np.int32)
    block_size = 3 * view.units.shape[1] * group.pieces * WIDTH
    for block in range(group.first_block, group.first_block + group.blocks):
        lanes = np.int64(alive[block])
        if not lanes or (share[1] > 1 and block // _STRIPE % share[1] != share[0]):
            continue
        at, units = group.codes + (block - group.first_block) * block_size, view.units[block]
        squares = item_means_bound(view.codes, at, group.pieces, units, shape)
        if both_ways and bits(squares <= limit) & lanes:
            squares = maximum(
                squares, query_means_bound(view.codes, at, group.pieces, units, shape)
            )
        store(bounds, 0, squares)
        lanes &= bits(squares <= limit)
        while lanes:
            lane, lanes = lowest_bit(lanes), lanes & (lanes - 1)
            pattern = float_bits(bounds[lane])
            kept[count] = pattern << 32 | (block * WIDTH + lane)
            starts[1 + (pattern >> _BUCKET_SHIFT)] += 1
            count += 1
    for bucket in range(_BUCKETS):
        starts[bucket + 1] += starts[bucket]
    rising = np.empty(count, np.int64)
    for entry in kept[:count]:
        bucket = entry >> 32 + _BUCKET_SHIFT
        rising[starts[bucket]] = entry
        starts[bucket] += 1
    return rising


@inlined
def _start_of(group: Any, position: int) -> int:
    return group.values + (position - group.first_block * WIDTH) * group.stride  # type: ignore[no-any-return]


@allocating
def _search_group(
    view: DtwView,
    group: Any,
    alive: Array,
    window: Window,
    lockstep: bool,
    share: tuple[int, int],
    query: Array,
    at: int,
    heap: Array,
    k: int,
    counts: Array,
    found: Array,
    used: int,
) -> tuple[Array, int]:
    (columns, channels), slack = query.shape, _slack(query, group.longest, view.frame.scale)
    first, last = np.empty(group.longest, np.int64), np.empty(group.longest, np.int64)
    widest = fill_intervals(window, group.shortest, group.longest, columns, first, last)
    lower, upper = np.zeros(group.stride, np.float32), np.zeros(group.stride, np.float32)
    fill_envelope(query, first, last, lower, upper)
    shape = outline(query, first, last, lower, upper, group, view.units.shape[1])
    rising = _by_piecewise_bound(
        view, group, alive, shape, not lockstep, share, _limit(heap, slack)
    )
    lanes = new_lanes(view.values, channels, group.longest, widest)

    # Row 0 queues items for DTW. Row 1 queues those that outlasted their batch, for a second go.
    positions, keogh = np.empty((2, 2 * _LANES), np.int64), np.empty((2, 2 * _LANES), np.float32)
    queued, taken = np.zeros(2, np.int64), 0
    while taken < len(rising) or queued[1]:
        found, limit = with_room(found, used, 2 * _LANES), _limit(heap, slack)
        while taken < len(rising) and queued[0] < _LANES and used < len(found) - _LANES:
            entry, ceiling = rising[taken], float_bits(limit)
            taken = (
                len(rising) if entry >> 32 + _BUCKET_SHIFT > ceiling >> _BUCKET_SHIFT else taken + 1
            )
            if entry >> 32 > ceiling:
                continue
            ahead = _start_of(group, rising[min(taken + 2, len(rising) - 1)] & 0xFFFFFFFF)
            for line in range(0, min(group.stride, 16 * WIDTH), WIDTH):
                prefetch(view.values, ahead + line)
            position = entry & 0xFFFFFFFF
            size = view.lengths[position] * channels
            bound = lb_keogh(view.values, _start_of(group, position), size, lower, upper, limit)
            counts[0] += 1
            counts[1] += lockstep or bound <= limit
            if bound <= limit and lockstep:  # the envelope is the query, so this is the distance
                used = _record(
                    found, used, at, np.int64(view.order[position]), bound, slack, heap, k
                )
                limit = _limit(heap, slack)
            elif bound <= limit:
                positions[0, queued[0]], keogh[0, queued[0]] = position, bound
                queued[0] += 1
        for queue in range(2):
            count = min(queued[queue], _LANES)
            if not count or (count < _LANES and taken < len(rising)):
                continue
            queued[queue] -= count
            batch, limit = positions[queue, queued[queue] :], _limit(heap, slack)
            for lane in range(count):
                lanes.starts[lane], lanes.lengths[lane] = (
                    _start_of(group, batch[lane]),
                    view.lengths[batch[lane]],
                )
                lanes.bounds[lane] = keogh[queue, queued[queue] + lane]
            stragglers = _STRAGGLERS if queue == 0 and taken < len(rising) else 0
            again = warp(view.values, lanes, count, query, window, lower, upper, limit, stragglers)
            for lane in range(count):
                if again >> lane & 1:
                    positions[1, queued[1]], keogh[1, queued[1]] = batch[lane], lanes.bounds[lane]
                    queued[1] += 1
                elif lanes.squares[lane] <= limit:
                    row = np.int64(view.order[batch[lane]])
                    used = _record(found, used, at, row, lanes.squares[lane], slack, heap, k)
    return found, used


@kernel
def search_dtw(
    view: DtwView,
    alive: Array,
    window: Window,
    lockstep: bool,
    share: tuple[int, int],
    queries: Prepared,
    best: Array,
    k: int,
    counts: Array,
) -> Array:
    """Return FOUND candidates with lower bounds, from share `share[0]` of `share[1]`.

    `alive` has a 16-bit mask for each block. `lockstep` says that the window is the diagonal.
    Adds to each query's `counts` the items that pass the piecewise bounds, and those refined.
    """
    found, used, channels = np.empty(8 * _LANES, FOUND), 0, queries.channels
    groups = view.groups
    for at in range(len(best)):
        values = queries.values[queries.offsets[at] : queries.offsets[at + 1]]
        columns, first_found = len(values) // channels, used
        narrowed = np.empty(len(values), np.float32)
        narrow(values.reshape(columns, channels), view.frame, narrowed)
        query = narrowed.reshape(columns, channels)
        shorter = 0  # groups near the query's length tend to hold its neighbours, so go outwards
        while shorter + 1 < len(groups) and groups[shorter].longest < columns:
            shorter += 1
        longer = shorter + 1
        for turn in range(len(groups)):
            if longer == len(groups) or (shorter >= 0 and turn % 2 == 0):
                group, shorter = groups[shorter], shorter - 1
            else:
                group, longer = groups[longer], longer + 1
            wanted = 0
            for block in range(group.first_block, group.first_block + group.blocks):
                wanted |= alive[block]
            if wanted:
                found, used = _search_group(
                    view,
                    group,
                    alive,
                    window,
                    lockstep,
                    share,
                    query,
                    at,
                    best[at],
                    k,
                    counts[at],
                    found,
                    used,
                )
        used = drop_beaten(found, first_found, used, best[at, THRESHOLD])
    return found[:used]
