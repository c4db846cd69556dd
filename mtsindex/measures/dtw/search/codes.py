"""LB_Keogh and approximate DTW on the cache's 16-bit codes, for scan.py.

Items are named by their *place*: their position, less that of their group's first item.
"""

from typing import Any, NamedTuple

import numpy as np

from mtsindex.measures.dtw import recurrence
from mtsindex.measures.dtw.cells import BandCells
from mtsindex.measures.dtw.recurrence import CHECK_EVERY, LANES, Lanes, new_lanes
from mtsindex.measures.dtw.search import integers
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
    width_of,
    zeros,
)

PLACE = 0xFFFFFFFF  # the low bits of an entry, whose high bits are those of a float32 bound
TAKEN, FETCHED, _PART = range(3)
_STAGED = 32  # steps that are moved into lanes at a time: a cache line of each direction
_PITCH = _STAGED + 1  # between directions there; a power of two would crowd the cache's sets
_PREFETCH_RUN = 768  # codes at a time; more would stall the processor
_KEOGH_RUN = 8  # vectors between two tests of the threshold
_DEFER_UP_TO = LANES // 2  # lanes at the first row, falling to none at the last
_MOST_ERROR = 0.01  # share of the threshold; past it, integers would leave too many candidates


class Comparison(NamedTuple):
    """One query against one group."""

    group: Any  # a GROUP record
    middles: Array  # the query's
    radius: float  # likewise
    lower: Array  # its envelope, as (direction, step); infinite from the shortest item's end on
    upper: Array
    stride: int  # between directions in those


class Batch(NamedTuple):
    """Working memory for LANES items."""

    lanes: Lanes
    places: Array
    codes: Array  # (code, lane)
    scales: Array  # (direction, middle | unit, lane), with the query's middles subtracted
    grid: integers.Grid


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
def new_batch(query: Comparison, like_codes: Array, columns: int, widest: int) -> Batch:
    """A direction's ranges take less room than _PITCH."""
    like, directions = query.middles, len(query.middles)
    lanes = new_lanes(like, directions, query.group.longest, widest + integers.SPARE_COLUMNS)
    codes = aligned(directions * _PITCH * LANES, like_codes)
    scales = aligned((2 * directions + WIDTH) * LANES, like)
    grid = integers.new_grid(like_codes, columns, directions, query.stride)
    return Batch(lanes, np.empty(len(lanes.starts), np.int64), codes, scales, grid)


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


@inlined
def _add_gaps(
    squares: Any, codes: Array, start: int, unit: Any, middle: Any, query: Comparison, at: int
) -> Any:
    """Add a vector of LB_Keogh's terms, from `codes[start]` and the envelope's place `at`."""
    width = width_of(squares)
    value = multiply_add(convert(load(codes, start, width), np.float32), unit, middle)
    gap = outside(value, load(query.lower, at, width), load(query.upper, at, width))
    return multiply_add(gap, gap, squares)


@helper
def lb_keogh(
    cache: DtwCache, query: Comparison, place: int, first: int, stop: int, limit: float
) -> Any:
    """Squared LB_Keogh on the directions `first:stop`, stopping once it is past `limit`."""
    scales, vectors = scales_at(query, place), 0
    wide, narrow = zeros(query.lower, LANES), zeros(query.lower, WIDTH)
    for direction in range(first, stop):
        middle = peek(cache.scales, scales + 2 * direction) - peek(query.middles, direction)
        unit, row = peek(cache.scales, scales + 2 * direction + 1), direction * query.stride
        start, step = codes_at(query, place) + direction * query.group.longest, 0
        while step < query.group.shortest:
            if step + WIDTH < query.group.shortest:
                wide = _add_gaps(wide, cache.codes, start + step, unit, middle, query, row + step)
            else:
                narrow = _add_gaps(
                    narrow, cache.codes, start + step, unit, middle, query, row + step
                )
            step, vectors = step + LANES, vectors + 1
            if vectors & (_KEOGH_RUN - 1) == 0 and total(wide) + total(narrow) > limit:
                return total(wide) + total(narrow)
    return total(wide) + total(narrow)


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


@inlined
def _fill_tile(
    query: Comparison, batch: Batch, row: int, step: int, directions: int, has_terms: bool
) -> Any:
    """Decode a staged `row`. Returns its terms of LB_Keogh, or else zeros."""
    terms = zeros(batch.scales, LANES)
    for direction in range(directions):
        codes = load(batch.codes, (direction * _PITCH + row) * LANES, LANES)
        value, at = decoded(batch, direction, codes), direction * query.stride + step
        store(batch.lanes.tile, direction * LANES, value)
        if has_terms:
            gap = outside(value, peek(query.lower, at), peek(query.upper, at))
            terms = multiply_add(gap, gap, terms)
    return terms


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
    may_round: bool,
    todo: Todo,
) -> tuple[int, float]:
    """DTW on the directions that the query's `values` have. See ../batch.py for the method.

    It works in integers if it `may_round` and they are precise enough, and otherwise in float32.
    If it `may_defer`, it stops when few lanes are left. Returns the mask of those, and how far
    integers may have moved a distance. Meanwhile it prefetches for the next batch, so that reading
    and computing overlap.
    """
    lanes, grid, group, (columns, directions) = batch.lanes, batch.grid, query.group, values.shape
    shortest, longest = recurrence.start_batch(lanes, count, band, columns)
    unit = integers.choose_unit(grid, batch.scales, directions, query.radius)
    error = integers.rounding_error(unit, longest + columns, directions)
    in_integers = may_round and directions > 1 and error < _MOST_ERROR * np.sqrt(limit) < np.inf
    if in_integers:
        integers.fill_grid(grid, unit, values, query.lower, query.upper, query.stride, batch.scales)
    else:
        unit, error = 1.0, 0.0
    # Both the path so far and the terms may err.
    ceiling, running = np.float32(((np.sqrt(limit) + 2 * error) / unit) ** 2), (1 << count) - 1
    # `remaining` is LB_Keogh less the terms of the rows done, so a bound on the later rows' cost.
    # While scan.py skips LB_Keogh, at most one lane has one, and it is left out.
    remaining = load(lanes.bounds, 0, LANES)
    has_terms = count_bits(bits(remaining > 0)) > 1
    remaining *= has_terms / unit**2
    for step in range(longest):
        row = step & (_STAGED - 1)
        for direction in range(0 if row else directions):
            offset, size = direction * group.longest + step, min(longest - step, _STAGED)
            to_lanes(cache.codes, lanes.starts, offset, size, batch.codes, direction * _PITCH)
        prefetch_next(cache, query, todo, 2 * LANES)
        if in_integers:
            norms, terms = integers.fill_tile(
                grid, batch.codes, row, _PITCH, step, query.stride, directions
            )
            integers.next_row(lanes, step, grid, norms, directions, (shortest, longest))
        else:
            terms = _fill_tile(query, batch, row, step, directions, has_terms)
            recurrence.next_row(lanes, step, 0, values, (shortest, longest))
        remaining = maximum(remaining - terms, 0)
        if step % CHECK_EVERY == 0:
            running &= bits(recurrence.row_minimum(lanes, step) + remaining <= ceiling)
            if count_bits(running) * longest <= may_defer * _DEFER_UP_TO * (longest - step):
                break
    else:
        running = 0
    store(lanes.squares, 0, load(lanes.squares, 0, LANES) * unit**2)
    return running, error
