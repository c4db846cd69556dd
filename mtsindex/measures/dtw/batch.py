"""DTW of one query against a batch of items, with early abandoning. It drives recurrence.py."""

from typing import Any

import numpy as np

from mtsindex.measures.dtw import recurrence
from mtsindex.measures.dtw.bounds import envelope_gap
from mtsindex.measures.dtw.cells import BandCells
from mtsindex.measures.dtw.recurrence import CHECK_EVERY, TILE_VALUES, Lanes
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import helper, inlined
from mtsindex.runtime.instructions import count_bits, prefetch
from mtsindex.runtime.simd import WIDTH, bits, load, multiply_add, paired_width, peek, zeros


@inlined
def _lb_keogh_term(
    lanes: Lanes, step: int, point: int, channels: int, lower: Array, upper: Array
) -> Any:
    """One row's term of LB_Keogh. The other terms are a lower bound on the later rows' cost."""
    width = paired_width(lanes.row)
    squares = zeros(lanes.row, width)
    for channel in range(channels):
        value = load(lanes.tile, point + channel * width, width)
        at = step * channels + channel
        gap = envelope_gap(value, peek(lower, at), peek(upper, at))
        squares = multiply_add(gap, gap, squares)
    return squares


@inlined
def _prefetch(values: Array, starts: Array, first: int, size: int) -> None:
    for at in range(first + -first % WIDTH, first + size, WIDTH):
        for start in starts:
            prefetch(values, start + at)


@helper
def warp(
    values: Array,
    lanes: Lanes,
    count: int,
    query: Array,
    band: BandCells,
    lower: Array,
    upper: Array,
    limit: float,
    defer_up_to: int,
) -> int:
    """Fill `lanes.squares` for the first `count` lanes; any past `limit` may get infinity.

    `lower` and `upper` are the envelope behind `lanes.bounds`, unused if `limit` is infinite.
    `values` must be readable for WIDTH values past the longest item's size, from any start.
    If only `defer_up_to` lanes are left early on, it stops and returns them as a mask, for the
    caller to try again in a fuller batch.
    """
    width, (columns, channels) = paired_width(lanes.row), query.shape
    shortest, longest = recurrence.start_batch(lanes, count, band, columns)
    remaining, running = load(lanes.bounds, 0, width), (1 << count) - 1
    # Items with no LB_Keogh have no remaining terms, and have not been read yet.
    unread = limit < np.inf and count_bits(bits(remaining > 0) & running) <= 1
    if unread:
        remaining = zeros(lanes.row, width)
    point = tiled = 0
    for step in range(longest):
        point += channels * width
        if step == tiled:
            point, tiled = 0, recurrence.fill_tile(lanes, values, step, longest, channels)
        if unread:
            _prefetch(values, lanes.starts[:count], step * channels + 2 * TILE_VALUES, channels)
        recurrence.next_row(lanes, step, point, query, (shortest, longest))
        if limit < np.inf:
            if not unread:
                remaining -= _lb_keogh_term(lanes, step, point, channels, lower, upper)
            if step % CHECK_EVERY == 0:
                running &= bits(recurrence.row_minimum(lanes, step) + remaining <= limit)
                if not running or (count_bits(running) <= defer_up_to and 2 * step < shortest):
                    return int(running)
    return 0
