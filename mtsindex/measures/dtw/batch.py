"""DTW of one query against a batch of items, abandoned once LB_Keogh rules all of them out."""

from typing import Any

import numpy as np

from mtsindex.measures.dtw.bounds import envelope_gap
from mtsindex.measures.dtw.cells import BandCells
from mtsindex.measures.dtw.recurrence import (
    CHECK_EVERY,
    TILE_VALUES,
    Lanes,
    advance,
    begin,
    row_minimum,
)
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import helper, inlined
from mtsindex.runtime.instructions import count_bits, prefetch, transpose
from mtsindex.runtime.simd import (
    WIDTH,
    bits,
    load,
    multiply_add,
    paired_width,
    peek,
    zeros,
)


@inlined
def _spent(lanes: Lanes, step: int, point: int, channels: int, lower: Array, upper: Array) -> Any:
    """One row's share of LB_Keogh. The later rows must still pay the rest."""
    width = paired_width(lanes.row)
    spent = zeros(lanes.row, width)
    for channel in range(channels):
        value = load(lanes.tile, point + channel * width, width)
        at = step * channels + channel
        gap = envelope_gap(value, peek(lower, at), peek(upper, at))
        spent = multiply_add(gap, gap, spent)
    return spent


@inlined
def _fetch(source: Array, starts: Array, first: int, size: int) -> None:
    for at in range(first + -first % WIDTH, first + size, WIDTH):
        for start in starts:
            prefetch(source, start + at)


@helper
def warp(
    source: Array,
    lanes: Lanes,
    count: int,
    query: Array,
    band_cells: BandCells,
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
    width, (columns, channels) = paired_width(lanes.row), query.shape
    shortest, longest = begin(lanes, count, band_cells, columns)
    unspent, running = load(lanes.bounds, 0, width), (1 << count) - 1
    # Items with no LB_Keogh have nothing to spend, and have not been read yet.
    unread = limit < np.inf and count_bits(bits(unspent > 0) & running) <= 1
    if unread:
        unspent = zeros(lanes.row, width)
    point = tiled = 0
    for step in range(longest):
        point += channels * width
        if step == tiled:
            point, tiled = 0, min(step + max(TILE_VALUES // channels, 1), longest)
            for at in range(0, (tiled - step) * channels, WIDTH):
                for lane in range(0, width, WIDTH):
                    transpose(source, lanes.starts, lane, step * channels + at, lanes.tile, at)
        if unread:
            _fetch(source, lanes.starts[:count], step * channels + 2 * TILE_VALUES, channels)
        advance(lanes, step, point, query, (shortest, longest))
        if limit < np.inf:
            if not unread:
                unspent -= _spent(lanes, step, point, channels, lower, upper)
            if step % CHECK_EVERY == 0:
                running &= bits(row_minimum(lanes, step) + unspent <= limit)
                if not running or (count_bits(running) <= stragglers and 2 * step < shortest):
                    return int(running)
    return 0
