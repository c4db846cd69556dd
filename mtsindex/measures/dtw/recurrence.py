"""The DTW recurrence, with one item in each vector lane. batch.py and all_pairs.py run it.

A cell needs its neighbour, so a row cannot be vectorised; separate items can. Rows are the items'
steps and columns the query's. The same code runs in float32 to filter, and in float64 for the
distances that are returned. No lane's result depends on another lane.
"""

from typing import Any, NamedTuple

import numpy as np

from mtsindex.measures.dtw.cells import BandCells, diagonals, fill_intervals
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import allocating, inlined
from mtsindex.runtime.simd import (
    WIDTH,
    has_wide_registers,
    load,
    maximum,
    minimum,
    multiply_add,
    paired_width,
    peek,
    select,
    splat,
    store,
    width_of,
    zeros,
)

LANES = 2 * WIDTH  # the items in a batch of float32
TILE_VALUES = 96  # of each item, moved into lanes at a time; more would crowd the L1 cache
CHECK_EVERY = 4  # rows between two tests of the threshold
_STEPS, _BELOW, _ABOVE = range(3)


class Lanes(NamedTuple):
    """Working memory for one batch. Fill `starts` and `lengths`, and `bounds` to abandon early."""

    starts: Array  # where each lane's item begins in the array of values
    lengths: Array
    bounds: Array  # each lane's squared LB_Keogh
    squares: Array  # the results
    table: Array  # (_STEPS | _BELOW | _ABOVE, lane)
    tile: Array  # a few rows of the items, as (step, channel, lane)
    row: Array  # the current row as (cell, lane), after one cell that stands for the border
    first: Array  # each row's first column in the band
    last: Array  # and its last


@allocating
def aligned(size: int, like: Array) -> Array:
    """An empty array that starts on a 64-byte boundary."""
    memory = np.empty(size + WIDTH, like.dtype)
    return memory[-np.int64(memory.ctypes.data) % 64 // memory.itemsize :][:size]


@allocating
def new_lanes(values: Array, channels: int, rows: int, widest: int) -> Lanes:
    """Memory for items of up to `rows` steps, and rows of up to `widest` cells."""
    width = paired_width(values)
    return Lanes(
        np.zeros(width, np.int64),
        np.zeros(width, np.int64),
        np.zeros(width, values.dtype),
        np.zeros(width, values.dtype),
        np.zeros((3, width), values.dtype),
        aligned((max(TILE_VALUES, channels) + WIDTH) * width, values),
        aligned((2 * widest + 2) * width, values),
        np.empty(rows, np.int64),
        np.empty(rows, np.int64),
    )


@inlined
def _cell(row: Array, read: int, write: int, cost: Any, diagonal: Any, left: Any) -> Any:
    """Compute one cell. Returns the next cell's diagonal and left neighbours."""
    above = load(row, read, width_of(cost))
    value = cost + minimum(minimum(above, diagonal), left)
    store(row, write, value)
    return above, value


@inlined
def _gap(low: Any, high: Any, value: float, is_interval: bool) -> Any:
    nearest = minimum(high, maximum(low, value)) if is_interval else low  # a NaN end costs 0
    return nearest - value


@inlined
def _within_band(cost: Any, table: Array, step: int, column: int) -> Any:
    """Items of unequal lengths run on the union of their bands. Outside its own, a lane pays ∞."""
    if step < 0:
        return cost
    width, stride, offset = width_of(cost), paired_width(table), column - step
    cost = select(load(table, _ABOVE * stride, width) < offset, np.inf, cost)
    return select(load(table, _BELOW * stride, width) < -offset, np.inf, cost)


@inlined
def fill_row(
    row: Array,
    write: int,
    read: int,
    diagonal: Any,
    tile: Array,
    point: int,
    high: int,
    query: Array,
    column: int,
    last: int,
    table: Array,
    step: int,
) -> None:
    """Compute the cells from `column` to `last` of one row, in place over the row before.

    The first cell goes to `row[write]`, and the one above it is at `row[read]`. The items' values
    for this row start at `tile[point]`, as (channel, lane). Unless `high` is 0, each is the low
    end of an interval, and the high ends follow `high` places later: see windows/groups.py.
    `step` is the row's number if lanes have their own bands in `table`, and else -1.
    """
    width, stride, channels = width_of(diagonal), paired_width(row), query.shape[1]
    left, ahead, is_interval = splat(np.inf, diagonal), read - write, high > 0
    if channels == 1:
        low, top = load(tile, point, width), load(tile, point + high, width)
        for j in range(column, last + 1):
            gap = _gap(low, top, peek(query, j), is_interval)
            cost = _within_band(gap * gap, table, step, j)
            diagonal, left = _cell(row, write + ahead, write, cost, diagonal, left)
            write += stride
        return
    # Columns share each load. With two, `c` and `d` go unused, and LLVM drops them.
    together = 4 if has_wide_registers() else 2
    while column + together <= last + 1:
        a = b = c = d = zeros(row, width)
        for channel in range(channels):
            at, place = point + channel * (stride + high), column * channels + channel
            low, top = load(tile, at, width), load(tile, at + high, width)
            gap = _gap(low, top, peek(query, place), is_interval)
            a = multiply_add(gap, gap, a)
            gap = _gap(low, top, peek(query, place + channels), is_interval)
            b = multiply_add(gap, gap, b)
            gap = _gap(low, top, peek(query, place + 2 * channels), is_interval)
            c = multiply_add(gap, gap, c)
            gap = _gap(low, top, peek(query, place + 3 * channels), is_interval)
            d = multiply_add(gap, gap, d)
        for _ in range(together):
            cost = _within_band(a, table, step, column)
            diagonal, left = _cell(row, write + ahead, write, cost, diagonal, left)
            a, b, c, write, column = b, c, d, write + stride, column + 1
    for j in range(column, last + 1):
        cost = zeros(row, width)
        for channel in range(channels):
            at = point + channel * (stride + high)
            low, top = load(tile, at, width), load(tile, at + high, width)
            gap = _gap(low, top, peek(query, j * channels + channel), is_interval)
            cost = multiply_add(gap, gap, cost)
        cost = _within_band(cost, table, step, j)
        diagonal, left = _cell(row, write + ahead, write, cost, diagonal, left)
        write += stride


@inlined
def least_cell(row: Array, first: int, last: int, least: Any) -> Any:
    """The lane-wise minimum of `least` and the cells from `first` to `last`."""
    for cell in range(first, last + 1):
        least = minimum(load(row, cell * paired_width(row), width_of(least)), least)
    return least


@inlined
def start_batch(lanes: Lanes, count: int, band: BandCells, columns: int) -> tuple[int, int]:
    """Set up for the items in the first `count` lanes; return the shortest and longest length."""
    table, width = lanes.table, paired_width(lanes.row)
    shortest = longest = lanes.lengths[0]
    for lane in range(width):
        if lane >= count:
            lanes.starts[lane], lanes.lengths[lane] = lanes.starts[0], lanes.lengths[0]
        steps = lanes.lengths[lane]
        shortest, longest = min(shortest, steps), max(longest, steps)
        table[_STEPS, lane], lanes.squares[lane] = steps, np.inf
    if shortest < longest:
        for lane in range(width):
            below, above = diagonals(band, lanes.lengths[lane], columns)
            table[_BELOW, lane], table[_ABOVE, lane] = below, above
    fill_intervals(band, shortest, longest, columns, lanes.first, lanes.last)
    store(lanes.row, 0, zeros(lanes.row, width))
    return shortest, longest


@inlined
def next_row(lanes: Lanes, step: int, point: int, query: Array, lengths: tuple[int, int]) -> None:
    """Compute row `step`, and put in `squares` the result of each lane that ends there."""
    (shortest, longest), row, width = lengths, lanes.row, paired_width(lanes.row)
    start, end = (lanes.first[step - 1], lanes.last[step - 1]) if step else (0, -1)
    infinity = splat(np.inf, zeros(row, width))
    for cell in range(end - start + 2, lanes.last[step] - start + 2):
        store(row, cell * width, infinity)
    first, last = lanes.first[step], lanes.last[step]
    read, own_bands = (first - start + 1) * width, step if shortest < longest else -1
    diagonal, tile, table = load(row, read - width, width), lanes.tile, lanes.table
    fill_row(row, width, read, diagonal, tile, point, 0, query, first, last, table, own_bands)
    store(row, 0, infinity)
    if step + 1 >= shortest:
        steps, cells = load(table, _STEPS * width, width), last - first + 1
        ending = select(steps > step + 1, np.inf, load(row, cells * width, width))
        store(lanes.squares, 0, select(steps > step, ending, load(lanes.squares, 0, width)))


@inlined
def row_minimum(lanes: Lanes, step: int) -> Any:
    """The least that each lane's path has cost by this row; infinite if the lane has ended."""
    row, width = lanes.row, paired_width(lanes.row)
    least = least_cell(row, 2, lanes.last[step] - lanes.first[step] + 1, load(row, width, width))
    return select(load(lanes.table, _STEPS * width, width) > step + 1, least, splat(np.inf, least))
