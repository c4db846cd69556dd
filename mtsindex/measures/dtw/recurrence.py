"""The DTW recurrence, for one query against many items at once, one item a vector lane.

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
    minimum,
    multiply_add,
    paired_width,
    peek,
    select,
    splat,
    store,
    zeros,
)

LANES = 2 * WIDTH  # the items in a batch of float32
TILE_VALUES = 96  # of each item, moved into lanes at a time; more would crowd the nearest cache
CHECK_EVERY = 4  # rows between two looks at the threshold
_STEPS, _BELOW, _ABOVE = range(3)


class Lanes(NamedTuple):
    """Working memory for one batch. Fill `starts` and `lengths`, and `bounds` to abandon early."""

    starts: Array  # where each lane's item begins in the source
    lengths: Array
    bounds: Array  # each lane's squared LB_Keogh
    squares: Array  # the results
    table: Array  # (_STEPS | _BELOW | _ABOVE, lane)
    tile: Array  # a few rows of the items, as (step, channel, lane)
    row: Array  # the current row as (cell, lane), after one cell that stands for the border
    first: Array
    last: Array


@allocating
def aligned(size: int, like: Array) -> Array:
    memory = np.empty(size + WIDTH, like.dtype)
    return memory[-np.int64(memory.ctypes.data) % 64 // memory.itemsize :][:size]


@allocating
def new_lanes(source: Array, channels: int, rows: int, widest: int) -> Lanes:
    """Memory for items of up to `rows` steps, and rows of up to `widest` cells."""
    width = paired_width(source)
    return Lanes(
        np.zeros(width, np.int64),
        np.zeros(width, np.int64),
        np.zeros(width, source.dtype),
        np.zeros(width, source.dtype),
        np.zeros((3, width), source.dtype),
        aligned((max(TILE_VALUES, channels) + WIDTH) * width, source),
        aligned((2 * widest + 2) * width, source),
        np.empty(rows, np.int64),
        np.empty(rows, np.int64),
    )


@inlined
def _cell(row: Array, read: int, write: int, cost: Any, diagonal: Any, left: Any) -> Any:
    above = load(row, read, paired_width(row))
    value = cost + minimum(minimum(above, diagonal), left)
    store(row, write, value)
    return above, value


@inlined
def _within(table: Array, offset: int, cost: Any, ragged: bool) -> Any:
    """Lanes of unequal lengths run on the union of their windows: shut each out of the rest."""
    if not ragged:
        return cost
    width = paired_width(table)
    cost = select(load(table, _ABOVE * width, width) < offset, np.inf, cost)
    return select(load(table, _BELOW * width, width) < -offset, np.inf, cost)


@inlined
def _sweep(lanes: Lanes, step: int, point: int, shift: int, query: Array, ragged: bool) -> None:
    """Turn the previous row into row `step`, whose interval starts `shift` columns later.

    The items' values for this row start at `point` in the tile.
    """
    row, tile, table, width = lanes.row, lanes.tile, lanes.table, paired_width(lanes.row)
    channels, column, stop = query.shape[1], lanes.first[step], lanes.last[step] + 1
    diagonal = load(row, shift * width, width)
    left, at, ahead = splat(np.inf, diagonal), width, shift * width
    if channels == 1:
        value = load(tile, point, width)
        for j in range(column, stop):
            gap = value - peek(query, j)
            cost = _within(table, j - step, gap * gap, ragged)
            diagonal, left = _cell(row, at + ahead, at, cost, diagonal, left)
            at += width
        return
    # Columns share each load. With two, `c` and `d` go unused, and LLVM drops them.
    together = 4 if has_wide_registers() else 2
    while column + together <= stop:
        a = b = c = d = zeros(row, width)
        for channel in range(channels):
            value, place = load(tile, point + channel * width, width), column * channels + channel
            gap = value - peek(query, place)
            a = multiply_add(gap, gap, a)
            gap = value - peek(query, place + channels)
            b = multiply_add(gap, gap, b)
            gap = value - peek(query, place + 2 * channels)
            c = multiply_add(gap, gap, c)
            gap = value - peek(query, place + 3 * channels)
            d = multiply_add(gap, gap, d)
        for _ in range(together):
            cost = _within(table, column - step, a, ragged)
            diagonal, left = _cell(row, at + ahead, at, cost, diagonal, left)
            a, b, c, at, column = b, c, d, at + width, column + 1
    for j in range(column, stop):
        cost = zeros(row, width)
        for channel in range(channels):
            gap = load(tile, point + channel * width, width) - peek(query, j * channels + channel)
            cost = multiply_add(gap, gap, cost)
        cost = _within(table, j - step, cost, ragged)
        diagonal, left = _cell(row, at + ahead, at, cost, diagonal, left)
        at += width


@inlined
def begin(lanes: Lanes, count: int, band_cells: BandCells, columns: int) -> tuple[int, int]:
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
            below, above = diagonals(band_cells, lanes.lengths[lane], columns)
            table[_BELOW, lane], table[_ABOVE, lane] = below, above
    fill_intervals(band_cells, shortest, longest, columns, lanes.first, lanes.last)
    store(lanes.row, 0, zeros(lanes.row, width))
    return shortest, longest


@inlined
def advance(lanes: Lanes, step: int, point: int, query: Array, lengths: tuple[int, int]) -> None:
    """Compute row `step`, and put in `squares` the result of each lane that ends there."""
    (shortest, longest), row, width = lengths, lanes.row, paired_width(lanes.row)
    start, end = (lanes.first[step - 1], lanes.last[step - 1]) if step else (0, -1)
    infinity = splat(np.inf, zeros(row, width))
    for cell in range(end - start + 2, lanes.last[step] - start + 2):
        store(row, cell * width, infinity)
    _sweep(lanes, step, point, lanes.first[step] - start, query, shortest < longest)
    store(row, 0, infinity)
    if step + 1 >= shortest:
        steps, cells = (
            load(lanes.table, _STEPS * width, width),
            lanes.last[step] - lanes.first[step] + 1,
        )
        ending = select(steps > step + 1, np.inf, load(row, cells * width, width))
        store(lanes.squares, 0, select(steps > step, ending, load(lanes.squares, 0, width)))


@inlined
def row_minimum(lanes: Lanes, step: int) -> Any:
    """The least that each lane's path has cost by this row; infinite if the lane has ended."""
    row, width = lanes.row, paired_width(lanes.row)
    least = load(row, width, width)
    for cell in range(2, lanes.last[step] - lanes.first[step] + 2):
        least = minimum(load(row, cell * width, width), least)
    return select(load(lanes.table, _STEPS * width, width) > step + 1, least, splat(np.inf, least))
