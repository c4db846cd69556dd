"""The cells' costs in integers, for codes.py. That is quicker than float32, and less precise.

The query and a batch's items are rounded to one *grid*, on which no step is longer than _LONGEST.
A cost is then ‖x‖² + ‖q‖² − 2 x·q, exactly, and one instruction takes two directions of x·q.
"""

from typing import Any, NamedTuple

import numpy as np

from mtsindex.measures.dtw.recurrence import LANES, Lanes, end_row, next_cell, start_row
from mtsindex.measures.dtw.search.transform import LARGEST_CODE
from mtsindex.runtime.alignment import aligned
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import allocating, helper, inlined
from mtsindex.runtime.instructions import (
    high_product,
    interleave,
    load_first,
    load_pair,
    low_halves,
    pair_products,
)
from mtsindex.runtime.simd import (
    WIDTH,
    absolute,
    convert,
    has_wide_registers,
    largest,
    load,
    maximum,
    minimum,
    multiply_add,
    peek,
    splat,
    store,
    zeros,
)

SPARE_COLUMNS = 3  # that `next_row` may compute past a row's last
_LONGEST = 16_000  # grid units; twice that fits in 16 bits, and any cost in 31
# Grid units by which a gap can err in one direction: 0.5 each from rounding the query, the item's
# offset and its `high_product`, 0.25 from its factor, and the rest from float32.
_ROUNDING = 1.8
_PAIRS = 2 * LANES
_UNIT, _DIRECTIONS = range(2)


class Grid(NamedTuple):
    """A query and a batch in grid units. An odd number of directions gets one more, of zeros."""

    setting: Array  # the _UNIT and the _DIRECTIONS for which the query was last rounded
    query: Array  # (step, direction), negated
    norms: Array  # each step's squared norm
    envelope: Array  # (lower | upper, direction, step)
    scales: Array  # (direction, offset | 2**16 times the factor, lane), from codes to the grid
    tile: Array  # the items' current row, doubled, as (pair of directions, lane, direction)


@allocating
def new_grid(like_codes: Array, columns: int, directions: int, stride: int) -> Grid:
    columns, directions = columns + SPARE_COLUMNS, directions + 1
    return Grid(
        np.zeros(2, np.float32),
        aligned(columns * directions + WIDTH, like_codes),
        np.empty(columns, np.int32),
        aligned(2 * directions * stride, like_codes),
        aligned(2 * directions * LANES, like_codes),
        aligned(directions * LANES, like_codes),
    )


@helper
def choose_unit(grid: Grid, scales: Array, directions: int, radius: float) -> float:
    """For a `Batch.scales` and a query's radius. It keeps the last unit if that is near enough."""
    squares = zeros(scales, LANES)
    for direction in range(directions):
        middle = absolute(load(scales, 2 * direction * LANES, LANES))
        extent = multiply_add(
            load(scales, (2 * direction + 1) * LANES, LANES), LARGEST_CODE, middle
        )
        squares = multiply_add(extent, extent, squares)
    least, last = max(np.sqrt(largest(squares)), radius, 1e-12) / _LONGEST, grid.setting[_UNIT]
    return float(last if least <= last <= 2 * least else np.float32(1.25 * least))


@inlined
def rounding_error(unit: float, cells: int, directions: int) -> float:
    """How far the grid can move the length of a path of so many cells."""
    return _ROUNDING * unit * np.sqrt(cells * directions)  # type: ignore[no-any-return]


@inlined
def _rounded(values: Any) -> Any:
    """The nearest int16, which a float32 has in its low bits once 1.5 · 2**23 is added."""
    return low_halves(minimum(maximum(values, -32767), 32767) + 1.5 * 2**23)


@helper
def _round(values: Array, size: int, factor: float, out: Array, start: int) -> None:
    for at in range(0, size, WIDTH):
        store(out, start + at, _rounded(load_first(values, at, size - at, WIDTH) * factor))


@helper
def fill_grid(
    grid: Grid, unit: float, query: Array, lower: Array, upper: Array, stride: int, scales: Array
) -> None:
    """Round the (step, direction) `query`, its (direction, step) envelope and a `Batch.scales`."""
    (columns, directions), factor = query.shape, 1 / unit
    if grid.setting[_UNIT] != unit or grid.setting[_DIRECTIONS] != directions:
        grid.setting[_UNIT], grid.setting[_DIRECTIONS] = unit, directions
        _round(query, columns * directions, -factor, grid.query, 0)
        _round(lower, directions * stride, factor, grid.envelope, 0)
        _round(upper, directions * stride, factor, grid.envelope, len(grid.envelope) // 2)
        for column in range(columns):
            at, norm = column * directions, 0
            while at < (column + 1) * directions:
                norm, at = norm + peek(grid.query, at) * peek(grid.query, at), at + 1
            grid.norms[column] = norm
    for at in range(0, 2 * directions * LANES, 2 * LANES):
        # `high_product` rounds down, so the offset is half a unit higher.
        store(grid.scales, at, _rounded(load(scales, at, LANES) * factor + 0.5))
        store(grid.scales, at + LANES, _rounded(load(scales, at + LANES, LANES) * (factor * 2**16)))


@inlined
def _placed(grid: Grid, codes: Array, at: int, direction: int, envelope_at: int) -> Any:
    """One direction of a row on the grid, and how far it lies outside the envelope."""
    offset = load(grid.scales, 2 * direction * LANES, LANES)
    factor = load(grid.scales, (2 * direction + 1) * LANES, LANES)
    value = high_product(load(codes, at, LANES), factor) + offset
    low = peek(grid.envelope, envelope_at)
    high = peek(grid.envelope, envelope_at + len(grid.envelope) // 2)
    return value, value - minimum(maximum(value, low), high)


@inlined
def fill_tile(
    grid: Grid, codes: Array, row: int, pitch: int, step: int, stride: int, directions: int
) -> Any:
    """From (direction, row, lane) `codes`. Returns the row's squared norms and LB_Keogh terms."""
    norms = terms = zeros(grid.norms, LANES)
    for first in range(0, directions, 2):
        at, envelope_at = (first * pitch + row) * LANES, first * stride + step
        one, one_gap = _placed(grid, codes, at, first, envelope_at)
        two = two_gap = splat(0, one)
        if first + 1 < directions:
            two, two_gap = _placed(grid, codes, at + pitch * LANES, first + 1, envelope_at + stride)
        pair, gaps = interleave(one, two), interleave(one_gap, two_gap)
        norms, terms = norms + pair_products(pair, pair), terms + pair_products(gaps, gaps)
        store(grid.tile, first * LANES, pair + pair)
    return norms, convert(terms, np.float32)


@inlined
def next_row(
    lanes: Lanes, step: int, grid: Grid, norms: Any, directions: int, lengths: tuple[int, int]
) -> None:
    """As `recurrence.next_row`, for the row in the grid's tile."""
    read, penalty = start_row(lanes, step, lengths[0] < lengths[1])
    row, first, together = lanes.row, peek(lanes.first, step), 4 if has_wide_registers() else 2
    diagonal = load(row, read - LANES, LANES)
    left, cell = splat(np.inf, diagonal), 0
    while first + cell <= peek(lanes.last, step):
        column = first + cell
        a, b = norms + peek(grid.norms, column), norms + peek(grid.norms, column + 1)
        c, d = norms + peek(grid.norms, column + 2), norms + peek(grid.norms, column + 3)
        for direction in range(0, directions, 2):
            pair, at = load(grid.tile, direction * LANES, _PAIRS), column * directions + direction
            a += pair_products(pair, load_pair(grid.query, at, LANES))
            b += pair_products(pair, load_pair(grid.query, at + directions, LANES))
            c += pair_products(pair, load_pair(grid.query, at + 2 * directions, LANES))
            d += pair_products(pair, load_pair(grid.query, at + 3 * directions, LANES))
        for _ in range(together):
            cost, at = convert(a, np.float32), cell * LANES
            if penalty >= 0:
                cost += load(lanes.penalties, penalty * LANES + at, LANES)
            diagonal, left = next_cell(row, read + at, LANES + at, cost, diagonal, left)
            a, b, c, cell = b, c, d, cell + 1
    end_row(lanes, step, lengths[0])
