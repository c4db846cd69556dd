"""The DTW recurrence, for one query against many items at once, one item a vector lane.

A cell needs its neighbour, so a row cannot be vectorised; separate items can. Rows are the items'
steps and columns the query's. The same code runs in float32 to filter, and in float64 for the
distances that are returned. No lane's result depends on another lane.
"""

from typing import Any, NamedTuple

import numpy as np

from mtsindex.kernels.instructions import count_bits, transpose
from mtsindex.kernels.jit import allocating, helper, inlined
from mtsindex.kernels.packed import Array
from mtsindex.kernels.simd import (
    WIDTH,
    bits,
    load,
    maximum,
    minimum,
    multiply_add,
    paired_width,
    peek,
    select,
    splat,
    store,
    zeros,
)
from mtsindex.kernels.window import Window, diagonals, fill_intervals

_TILE_VALUES = 96  # of each item, moved into lanes at a time; more would crowd the nearest cache
_CHECK_EVERY = 4  # rows between two looks at the threshold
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
def _aligned(size: int, like: Array) -> Array:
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
        _aligned((max(_TILE_VALUES, channels) + WIDTH) * width, source),
        _aligned((2 * widest + 2) * width, source),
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
    while column + 4 <= stop:  # four columns share each load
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
        for _ in range(4):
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
def _spent(lanes: Lanes, step: int, point: int, channels: int, lower: Array, upper: Array) -> Any:
    """One row's share of LB_Keogh. The later rows must still pay the rest."""
    width = paired_width(lanes.row)
    spent = zeros(lanes.row, width)
    for channel in range(channels):
        value = load(lanes.tile, point + channel * width, width)
        at = step * channels + channel
        gap = maximum(maximum(peek(lower, at) - value, value - peek(upper, at)), 0)
        spent = multiply_add(gap, gap, spent)
    return spent


@helper
def warp(
    source: Array,
    lanes: Lanes,
    count: int,
    query: Array,
    window: Window,
    lower: Array,
    upper: Array,
    limit: float,
    stragglers: int,
) -> int:
    """Fill `lanes.squares` for the first `count` lanes; any past `limit` may get infinity.

    `lower` and `upper` are the envelope behind `lanes.bounds`, unused if `limit` is infinite.
    `source` must be readable for WIDTH values past the longest item's size, from any start.
    If only `stragglers` lanes are left early on, they are given up too, and returned as a mask
    for the caller to try again in a fuller batch.
    """
    row, table, first, last = lanes.row, lanes.table, lanes.first, lanes.last
    width, (columns, channels) = paired_width(row), query.shape
    shortest = longest = lanes.lengths[0]
    for lane in range(width):
        if lane >= count:
            lanes.starts[lane], lanes.lengths[lane] = lanes.starts[0], lanes.lengths[0]
        steps = lanes.lengths[lane]
        shortest, longest = min(shortest, steps), max(longest, steps)
        table[_STEPS, lane], lanes.squares[lane] = steps, np.inf
    if shortest < longest:
        for lane in range(width):
            table[_BELOW, lane], table[_ABOVE, lane] = diagonals(
                window, lanes.lengths[lane], columns
            )
    fill_intervals(window, shortest, longest, columns, first, last)

    unspent, lengths = load(lanes.bounds, 0, width), load(table, _STEPS * width, width)
    infinity, running, start, cells = splat(np.inf, unspent), (1 << count) - 1, 0, 0
    store(row, 0, zeros(row, width))
    point = tiled = 0
    for step in range(longest):
        point += channels * width
        if step == tiled:
            point, tiled = 0, min(step + max(_TILE_VALUES // channels, 1), longest)
            for at in range(0, (tiled - step) * channels, WIDTH):
                for lane in range(0, width, WIDTH):
                    transpose(source, lanes.starts, lane, step * channels + at, lanes.tile, at)
        for cell in range(cells + 1, last[step] - start + 2):
            store(row, cell * width, infinity)
        _sweep(lanes, step, point, first[step] - start, query, shortest < longest)
        store(row, 0, infinity)
        start, cells = first[step], last[step] - first[step] + 1
        if step + 1 >= shortest:
            ending = select(lengths > step + 1, np.inf, load(row, cells * width, width))
            store(lanes.squares, 0, select(lengths > step, ending, load(lanes.squares, 0, width)))
        if limit < np.inf:
            unspent -= _spent(lanes, step, point, channels, lower, upper)
            if step % _CHECK_EVERY == 0:
                least = infinity
                for cell in range(1, cells + 1):
                    least = minimum(load(row, cell * width, width), least)
                running &= bits(least + unspent <= limit) & bits(lengths > step + 1)
                if not running or (count_bits(running) <= stragglers and 2 * step < shortest):
                    return int(running)
    return 0
