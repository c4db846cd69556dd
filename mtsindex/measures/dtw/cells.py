"""Warping windows as one interval of columns a row, and the envelopes that follow from them."""

from typing import NamedTuple

import numpy as np

from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import allocating, helper, inlined, kernel
from mtsindex.runtime.simd import DOUBLES, load, minimum, peek, store


class BandCells(NamedTuple):
    """The cells that a warping path may use, for series of any two lengths.

    The radius is `radius + ceil(longer length · numerator / denominator)`. If `first` and `last`
    are not empty they give each row's interval instead, and both lengths equal theirs.
    """

    radius: int
    numerator: int
    denominator: int
    first: Array
    last: Array


@inlined
def diagonals(band_cells: BandCells, rows: int, columns: int) -> tuple[int, int]:
    """How far a path may stray below and above the diagonal; unequal lengths widen one side."""
    radius = band_cells.radius - (
        -max(rows, columns) * band_cells.numerator // band_cells.denominator
    )
    return radius + max(0, rows - columns), radius + max(0, columns - rows)


@helper
def fill_intervals(
    band_cells: BandCells, fewest_rows: int, rows: int, columns: int, first: Array, last: Array
) -> int:
    """Write intervals that cover the windows of all series of `fewest_rows` to `rows` steps.

    Both ends never fall from one row to the next. Returns the most cells in a row.
    """
    below, above = diagonals(band_cells, rows, columns)
    above = max(above, diagonals(band_cells, fewest_rows, columns)[1])
    widest = 0
    for row in range(rows):
        if len(band_cells.first):
            first[row], last[row] = band_cells.first[row], band_cells.last[row]
        else:
            first[row], last[row] = max(row - below, 0), min(row + above, columns - 1)
        widest = max(widest, last[row] - first[row] + 1)
    return widest


@inlined
def _span(spans: Array, one: int, other: int, at: int, channels: int) -> None:
    """Join two rows of (lows, negated highs) into one."""
    for channel in range(0, 2 * channels, DOUBLES):
        left, right = load(spans, one + channel, DOUBLES), load(spans, other + channel, DOUBLES)
        store(spans, at + channel, minimum(left, right))


@allocating
def fill_envelope(series: Array, first: Array, last: Array, lower: Array, upper: Array) -> None:
    """Write the least and greatest of `series` in each row's interval, as flat (row, channel).

    An interval is a suffix that ends before a pivot, plus a prefix that starts at it. The pivot
    moves only when the suffixes run out, so the work is linear for any window.
    """
    steps, channels = series.shape
    stride = -(-2 * channels // DOUBLES) * DOUBLES
    spans = np.zeros((steps + 2) * stride, lower.dtype)
    for step in range(steps):
        lows, highs = spans[step * stride :], spans[step * stride + channels :]
        for channel in range(channels):
            lows[channel] = peek(series, step * channels + channel)
            highs[channel] = -lows[channel]
    prefix, joined, pivot, reached = steps * stride, (steps + 1) * stride, 0, 0
    for row in range(len(first)):
        if first[row] >= pivot:
            pivot = reached = last[row] + 1
            _span(spans, last[row] * stride, last[row] * stride, prefix, channels)
            for step in range(last[row] - 1, first[row] - 1, -1):
                _span(spans, step * stride, (step + 1) * stride, step * stride, channels)
        while reached <= last[row]:
            _span(spans, reached * stride, prefix, prefix, channels)
            reached += 1
        _span(spans, first[row] * stride, prefix, joined, channels)
        lows, highs = lower[row * channels :], upper[row * channels :]
        for channel in range(channels):
            lows[channel] = peek(spans, joined + channel)
            highs[channel] = -peek(spans, joined + channels + channel)


@kernel
def intervals(band_cells: BandCells, rows: int, columns: int) -> tuple[Array, Array]:
    """Each row's first and last allowed column."""
    first, last = np.empty(rows, np.int64), np.empty(rows, np.int64)
    fill_intervals(band_cells, rows, rows, columns, first, last)
    return first, last


@kernel
def envelope(series: Array, first: Array, last: Array) -> tuple[Array, Array]:
    lower, upper = np.empty(len(first) * series.shape[1]), np.empty(len(first) * series.shape[1])
    fill_envelope(series, first, last, lower, upper)
    return lower, upper
