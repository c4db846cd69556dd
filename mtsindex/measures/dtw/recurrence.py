"""The DTW recurrence, with one item in each vector lane. Its callers drive it row by row.

A cell needs its neighbour, so a row cannot be vectorised; separate items can. Rows are the items'
steps and columns the query's. The same code runs in float32 to filter, and in float64 for the
distances that are returned. No lane's result depends on another lane.
"""

from typing import Any, NamedTuple

import numpy as np

from mtsindex.measures.dtw.cells import BandCells, diagonals, fill_intervals
from mtsindex.runtime.alignment import aligned
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import allocating, inlined
from mtsindex.runtime.instructions import transpose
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
    penalties: Array  # (diagonal, lane): see `_add_diagonals`
    tile: Array  # some rows of the items, as (step, channel, lane)
    row: Array  # the current row as (cell, lane), after one cell that stands for the border
    first: Array  # each row's first column in the band
    last: Array  # and its last


@allocating
def new_lanes(values: Array, tiled: int, rows: int, widest: int) -> Lanes:
    """Memory for items of up to `rows` steps, and rows of up to `widest` cells.

    The tile takes TILE_VALUES of each item, or `tiled` if that is more. It must hold a whole step.
    """
    width, ring = paired_width(values), 1
    while ring < widest:
        ring *= 2
    return Lanes(
        np.zeros(width, np.int64),
        np.zeros(width, np.int64),
        np.zeros(width, values.dtype),
        np.zeros(width, values.dtype),
        aligned(3 * width, values),
        aligned(2 * ring * width, values),
        aligned((max(TILE_VALUES, tiled) + WIDTH) * width, values),
        aligned((2 * widest + 2) * width, values),
        np.empty(rows, np.int64),
        np.empty(rows, np.int64),
    )


@inlined
def fill_tile(lanes: Lanes, values: Array, step: int, longest: int, channels: int) -> int:
    """Move as many steps from `step` on as fit into the tile. Returns the step after them.

    `values` must be readable for WIDTH values past the longest item's size, from any start.
    """
    width = paired_width(values)
    stop = min(step + (len(lanes.tile) // width - WIDTH) // channels, longest)
    for at in range(0, (stop - step) * channels, WIDTH):
        for lane in range(0, width, WIDTH):
            transpose(values, lanes.starts, lane, step * channels + at, lanes.tile, at)
    return stop


@inlined
def next_cell(row: Array, read: int, write: int, cost: Any, diagonal: Any, left: Any) -> Any:
    """Compute one cell. Returns the next cell's diagonal and left neighbours."""
    above = load(row, read, width_of(cost))
    value = cost + minimum(minimum(above, diagonal), left)
    store(row, write, value)
    return above, value


@inlined
def _add_square(cost: Any, low: Any, high: Any, value: float, is_interval: bool) -> Any:
    nearest = minimum(high, maximum(low, value)) if is_interval else low  # a NaN end costs 0
    gap = nearest - value
    return multiply_add(gap, gap, cost)


@inlined
def _penalty(penalties: Array, first: int, cell: int, like: Any) -> Any:
    if first < 0:
        return splat(0, like)
    return load(penalties, (first + cell) * paired_width(penalties), width_of(like))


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
    penalties: Array,
    penalty: int,
) -> None:
    """Compute the cells from `column` to `last` of one row, in place over the row before.

    The first cell goes to `row[write]`, and the one above it is at `row[read]`. The items' values
    for this row start at `tile[point]`, as (channel, lane). Unless `high` is 0, each is the low
    end of an interval, and the high ends follow `high` places later: see windows/groups.py.
    The cells' costs start from `penalties[penalty:]`, as (cell, lane), or from 0 if that is -1.
    """
    width, stride, channels = width_of(diagonal), paired_width(row), query.shape[1]
    left, ahead, is_interval, first = splat(np.inf, diagonal), read - write, high > 0, column
    if channels == 1:
        low, top = load(tile, point, width), load(tile, point + high, width)
        for j in range(column, last + 1):
            cost = _penalty(penalties, penalty, j - first, left)
            cost = _add_square(cost, low, top, peek(query, j), is_interval)
            diagonal, left = next_cell(row, write + ahead, write, cost, diagonal, left)
            write += stride
        return
    # Columns share each load. With two, `c` and `d` go unused, and LLVM drops them.
    together = 4 if has_wide_registers() else 2
    while column + together <= last + 1:
        a = _penalty(penalties, penalty, column - first, left)
        b = _penalty(penalties, penalty, column - first + 1, left)
        c = _penalty(penalties, penalty, column - first + 2, left)
        d = _penalty(penalties, penalty, column - first + 3, left)
        for channel in range(channels):
            at, place = point + channel * (stride + high), column * channels + channel
            low, top = load(tile, at, width), load(tile, at + high, width)
            a = _add_square(a, low, top, peek(query, place), is_interval)
            b = _add_square(b, low, top, peek(query, place + channels), is_interval)
            c = _add_square(c, low, top, peek(query, place + 2 * channels), is_interval)
            d = _add_square(d, low, top, peek(query, place + 3 * channels), is_interval)
        for _ in range(together):
            diagonal, left = next_cell(row, write + ahead, write, a, diagonal, left)
            a, b, c, write, column = b, c, d, write + stride, column + 1
    for j in range(column, last + 1):
        cost = _penalty(penalties, penalty, j - first, left)
        for channel in range(channels):
            at = point + channel * (stride + high)
            low, top = load(tile, at, width), load(tile, at + high, width)
            cost = _add_square(cost, low, top, peek(query, j * channels + channel), is_interval)
        diagonal, left = next_cell(row, write + ahead, write, cost, diagonal, left)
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
        table[_STEPS * width + lane], lanes.squares[lane] = steps, np.inf
    if shortest < longest:
        for lane in range(width):
            below, above = diagonals(band, lanes.lengths[lane], columns)
            table[_BELOW * width + lane], table[_ABOVE * width + lane] = below, above
    fill_intervals(band, shortest, longest, columns, lanes.first, lanes.last)
    store(lanes.row, 0, zeros(lanes.row, width))
    return shortest, longest


@inlined
def _add_diagonals(lanes: Lanes, lowest: int, stop: int) -> int:
    """Write the penalties of the diagonals (column − row) `lowest:stop`; return the first's place.

    Items of unequal lengths run on the union of their bands. Outside its own, a lane pays ∞.
    `penalties` is a ring buffer that is stored twice over, so that a row's part is contiguous.
    """
    penalties, width = lanes.penalties, paired_width(lanes.row)
    ring = len(penalties) // (2 * width)  # a power of two
    below = load(lanes.table, _BELOW * width, width)
    above = load(lanes.table, _ABOVE * width, width)
    for diagonal in range(lowest, stop):
        penalty = select(below < -diagonal, np.inf, zeros(penalties, width))
        penalty, at = select(above < diagonal, np.inf, penalty), diagonal & (ring - 1)
        store(penalties, at * width, penalty)
        store(penalties, (at + ring) * width, penalty)
    return int(lowest & (ring - 1))


@inlined
def start_row(lanes: Lanes, step: int, is_ragged: bool) -> tuple[int, int]:
    """Returns the `read` and the `penalty` for `fill_row`."""
    row, width = lanes.row, paired_width(lanes.row)
    start, end = (lanes.first[step - 1], lanes.last[step - 1]) if step else (0, -1)
    first, last, penalty = lanes.first[step], lanes.last[step], -1
    for cell in range(end - start + 2, last - start + 2):
        store(row, cell * width, splat(np.inf, zeros(row, width)))
    if is_ragged:
        penalty = _add_diagonals(lanes, first - step, start - step + 1 if step else last + 1)
    return (first - start + 1) * width, penalty


@inlined
def end_row(lanes: Lanes, step: int, shortest: int) -> None:
    """Put in `squares` the result of each lane that ends at this row."""
    row, width = lanes.row, paired_width(lanes.row)
    store(row, 0, splat(np.inf, zeros(row, width)))
    if step + 1 >= shortest:
        steps = load(lanes.table, _STEPS * width, width)
        cells = lanes.last[step] - lanes.first[step] + 1
        ending = select(steps > step + 1, np.inf, load(row, cells * width, width))
        store(lanes.squares, 0, select(steps > step, ending, load(lanes.squares, 0, width)))


@inlined
def next_row(lanes: Lanes, step: int, point: int, query: Array, lengths: tuple[int, int]) -> None:
    """Compute row `step`, from the items' values at `tile[point]`."""
    (shortest, longest), row, width = lengths, lanes.row, paired_width(lanes.row)
    read, penalty = start_row(lanes, step, shortest < longest)
    first, last = lanes.first[step], lanes.last[step]
    diagonal, tile, penalties = load(row, read - width, width), lanes.tile, lanes.penalties
    fill_row(row, width, read, diagonal, tile, point, 0, query, first, last, penalties, penalty)
    end_row(lanes, step, shortest)


@inlined
def row_minimum(lanes: Lanes, step: int) -> Any:
    """The least that each lane's path has cost by this row; infinite if the lane has ended."""
    row, width = lanes.row, paired_width(lanes.row)
    least = least_cell(row, 2, lanes.last[step] - lanes.first[step] + 1, load(row, width, width))
    return select(load(lanes.table, _STEPS * width, width) > step + 1, least, splat(np.inf, least))
