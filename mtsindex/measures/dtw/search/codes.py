"""LB_Keogh and float32 DTW on the cache's 16-bit codes, for scan.py.

Items are named by their *place*: their position, less that of their group's first item.
"""

from typing import Any, NamedTuple

import numpy as np

from mtsindex.measures.dtw import recurrence
from mtsindex.measures.dtw.cells import BandCells
from mtsindex.measures.dtw.recurrence import CHECK_EVERY, LANES, Lanes, new_lanes
from mtsindex.measures.dtw.search.cache import DtwCache
from mtsindex.runtime.alignment import aligned
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import allocating, helper, inlined
from mtsindex.runtime.instructions import count_bits, prefetch, transpose
from mtsindex.runtime.simd import (
    WIDTH,
    bits,
    convert,
    load,
    maximum,
    minimum,
    multiply_add,
    paired_width,
    peek,
    store,
    total,
    zeros,
)

PLACE = 0xFFFFFFFF  # the low bits of an entry, whose high bits are those of a float32 bound
TAKEN, FETCHED, _PART = range(3)
_STAGED = 32  # steps that are moved into lanes at a time: a cache line of each direction
_PITCH = _STAGED + 1  # between directions there; a power of two would crowd the cache's sets
_PREFETCH_RUN = 768  # codes at a time; more would stall the processor
_KEOGH_RUN = 16  # vectors between two tests of the threshold
_DEFER_UP_TO = LANES // 4  # lanes


class Comparison(NamedTuple):
    """One query against one group."""

    group: Any  # a GROUP record
    middles: Array  # the query's
    lower: Array  # its envelope, as (direction, step); infinite from the shortest item's end on
    upper: Array
    stride: int  # between directions in those


class Batch(NamedTuple):
    """Working memory for LANES items."""

    lanes: Lanes
    places: Array
    codes: Array  # (code, lane)
    scales: Array  # (direction, middle | unit, lane), with the query's middles subtracted


class Todo(NamedTuple):
    """The items that are to get LB_Keogh, in order."""

    entries: Array
    counts: Array  # the entries TAKEN, those FETCHED, and the codes fetched of the next
    prefetched: int  # codes of each item


@helper
def by_direction(side: Array, steps: int, padding: float, stride: int, out: Array) -> None:
    """Write one side of a (step, direction) envelope in the form that `Comparison` has it."""
    for direction in range(side.shape[1]):
        step = 0
        while step < stride:
            value = peek(side, step * side.shape[1] + direction) if step < steps else padding
            out[np.uint64(direction * stride + step)] = value
            step += 1


@allocating
def new_batch(like: Array, like_codes: Array, rows: int, widest: int) -> Batch:
    """`like` has a float32 for each direction. A direction's ranges take less room than _PITCH."""
    lanes, directions = new_lanes(like, len(like), rows, widest), len(like)
    codes = aligned(directions * _PITCH * LANES, like_codes)
    scales = aligned((2 * directions + WIDTH) * LANES, like)
    return Batch(lanes, np.empty(len(lanes.starts), np.int64), codes, scales)


@inlined
def outside(value: Any, low: Any, high: Any) -> Any:
    """How far each lane lies outside an interval; negative if it is below."""
    return value - minimum(maximum(value, low), high)


@inlined
def prefetch_run(array: Array, start: int, size: int) -> None:
    at = start
    while at < start + size:
        prefetch(array, at)
        at += paired_width(array) // 2  # a cache line
    prefetch(array, start + size - 1)


@inlined
def scales_at(query: Comparison, place: int) -> int:
    return (query.group.first_block * WIDTH + place) * 2 * len(query.middles)  # type: ignore[no-any-return]


@inlined
def codes_at(query: Comparison, place: int) -> int:
    return query.group.codes + place * len(query.middles) * query.group.longest  # type: ignore[no-any-return]


@inlined
def prefetch_next(cache: DtwCache, query: Comparison, todo: Todo, most: int) -> bool:
    """Start to fetch some more codes, unless `most` items are fetched and not yet taken."""
    counts = todo.counts
    if counts[FETCHED] >= min(counts[TAKEN] + most, len(todo.entries)):
        return False
    place, first = peek(todo.entries, counts[FETCHED]) & PLACE, counts[_PART]
    counts[_PART] = min(first + _PREFETCH_RUN, todo.prefetched)
    prefetch_run(cache.codes, codes_at(query, place) + first, counts[_PART] - first)
    if counts[_PART] == todo.prefetched:
        prefetch_run(cache.scales, scales_at(query, place), 2 * cache.transform.leading)
        counts[FETCHED], counts[_PART] = counts[FETCHED] + 1, 0
    return True


@helper
def lb_keogh(
    cache: DtwCache, query: Comparison, place: int, first: int, stop: int, limit: float
) -> Any:
    """Squared LB_Keogh on the directions `first:stop`, stopping once it is past `limit`."""
    scales, vectors = scales_at(query, place), 0
    even = odd = zeros(query.lower, WIDTH)
    for direction in range(first, stop):
        middle = peek(cache.scales, scales + 2 * direction) - peek(query.middles, direction)
        unit, row = peek(cache.scales, scales + 2 * direction + 1), direction * query.stride
        start, step = codes_at(query, place) + direction * query.group.longest, 0
        while step < query.group.shortest:
            code = convert(load(cache.codes, start + step, WIDTH), np.float32)
            low, high = load(query.lower, row + step, WIDTH), load(query.upper, row + step, WIDTH)
            gap = outside(multiply_add(code, unit, middle), low, high)
            even, odd = odd, multiply_add(gap, gap, even)
            step, vectors = step + WIDTH, vectors + 1
            if vectors & (_KEOGH_RUN - 1) == 0 and total(even + odd) > limit:
                return total(even + odd)
    return total(even + odd)


@helper
def to_lanes(source: Array, starts: Array, offset: int, size: int, out: Array, row: int) -> None:
    """Move `size` values, from `offset` after each start, to the lanes of `out` from `row` on."""
    for lane in range(0, len(starts), WIDTH):
        for at in range(0, size, WIDTH):
            transpose(source, starts, lane, offset + at, out, row + at)


@helper
def load_scales(cache: DtwCache, query: Comparison, batch: Batch, directions: int) -> None:
    """Fill `batch.scales` for `batch.places`."""
    starts, scales = batch.lanes.starts, batch.scales
    for lane in range(len(starts)):
        starts[lane] = scales_at(query, batch.places[lane])
    to_lanes(cache.scales, starts, 0, 2 * directions, scales, 0)
    for direction in range(directions):
        at = 2 * direction * LANES
        store(scales, at, load(scales, at, LANES) - peek(query.middles, direction))


@inlined
def decoded(batch: Batch, direction: int, codes: Any) -> Any:
    middle = load(batch.scales, 2 * direction * LANES, LANES)
    unit = load(batch.scales, (2 * direction + 1) * LANES, LANES)
    return multiply_add(convert(codes, np.float32), unit, middle)


@helper
def warp_codes(
    cache: DtwCache,
    query: Comparison,
    values: Array,
    band: BandCells,
    batch: Batch,
    count: int,
    limit: float,
    may_defer: bool,
    todo: Todo,
) -> int:
    """DTW on the directions that the query's `values` have. See ../batch.py for the method.

    If it `may_defer` and few lanes are left early on, it stops and returns their mask. Meanwhile
    it prefetches for the next batch, so that reading and computing overlap.
    """
    lanes, group, (columns, directions) = batch.lanes, query.group, values.shape
    shortest, longest = recurrence.start_batch(lanes, count, band, columns)
    remaining, running = load(lanes.bounds, 0, LANES), (1 << count) - 1
    # `remaining` is LB_Keogh less the terms of the rows done, so a bound on the later rows' cost.
    # While scan.py skips LB_Keogh, at most one lane has one, and the terms are not computed.
    has_terms = count_bits(bits(remaining > 0)) > 1
    for step in range(longest):
        row = step & (_STAGED - 1)
        for direction in range(0 if row else directions):
            offset, size = direction * group.longest + step, min(longest - step, _STAGED)
            to_lanes(cache.codes, lanes.starts, offset, size, batch.codes, direction * _PITCH)
        prefetch_next(cache, query, todo, 2 * LANES)
        term = zeros(lanes.row, LANES)
        for direction in range(directions):
            codes = load(batch.codes, (direction * _PITCH + row) * LANES, LANES)
            value, at = decoded(batch, direction, codes), direction * query.stride + step
            store(lanes.tile, direction * LANES, value)
            if has_terms:
                gap = outside(value, peek(query.lower, at), peek(query.upper, at))
                term = multiply_add(gap, gap, term)
        remaining = maximum(remaining - term, 0) if has_terms else term
        recurrence.next_row(lanes, step, 0, values, (shortest, longest))
        if step % CHECK_EVERY == 0:
            running &= bits(recurrence.row_minimum(lanes, step) + remaining <= limit)
            if count_bits(running) <= (_DEFER_UP_TO if may_defer and 2 * step < shortest else 0):
                return int(running)
    return 0
