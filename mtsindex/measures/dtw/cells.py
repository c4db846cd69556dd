"""A band as one interval of columns in each row, and its envelopes, for every DTW kernel."""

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


def radius_for(band: BandCells, longer: int) -> int:
    return band.radius - (-longer * band.numerator // band.denominator)


def count_cells(band: BandCells, one: int, other: int) -> int:
    """About how many cells the band has for series of these lengths; never too few."""
    longer, shorter = max(one, other), min(one, other)
    return shorter * min(longer, 2 * radius_for(band, longer) + 1 + longer - shorter)


@inlined
def diagonals(band: BandCells, rows: int, columns: int) -> tuple[int, int]:
    """How far a path may stray below and above the diagonal; unequal lengths widen one side."""
    radius = band.radius - (-max(rows, columns) * band.numerator // band.denominator)
    return radius + max(0, rows - columns), radius + max(0, columns - rows)


@helper
def fill_intervals(
    band: BandCells, fewest_rows: int, rows: int, columns: int, first: Array, last: Array
) -> int:
    """Write intervals that cover the bands of all series of `fewest_rows` to `rows` steps.

    Neither end falls from one row to the next. Returns the most cells in a row.
    """
    below, above = diagonals(band, rows, columns)
    above = max(above, diagonals(band, fewest_rows, columns)[1])
    widest = 0
    for row in range(rows):
        if len(band.first):
            first[row], last[row] = band.first[row], band.last[row]
        else:
            first[row], last[row] = max(row - below, 0), min(row + above, columns - 1)
        widest = max(widest, last[row] - first[row] + 1)
    return widest


@inlined
def _join_spans(spans: Array, one: int, other: int, at: int, channels: int) -> None:
    """Join two rows of (lows, negated highs) into one."""
    for channel in range(0, 2 * channels, DOUBLES):
        left, right = load(spans, one + channel, DOUBLES), load(spans, other + channel, DOUBLES)
        store(spans, at + channel, minimum(left, right))


@allocating
def fill_envelope(series: Array, first: Array, last: Array, lower: Array, upper: Array) -> None:
    """Write the least and greatest of `series` in each row's interval, as flat (row, channel).

    An interval is a suffix that ends before a pivot, plus a prefix that starts at it. The pivot
    moves only when the suffixes run out, so the work is linear for any band.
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
            _join_spans(spans, last[row] * stride, last[row] * stride, prefix, channels)
            for step in range(last[row] - 1, first[row] - 1, -1):
                _join_spans(spans, step * stride, (step + 1) * stride, step * stride, channels)
        while reached <= last[row]:
            _join_spans(spans, reached * stride, prefix, prefix, channels)
            reached += 1
        _join_spans(spans, first[row] * stride, prefix, joined, channels)
        lows, highs = lower[row * channels :], upper[row * channels :]
        for channel in range(channels):
            lows[channel] = peek(spans, joined + channel)
            highs[channel] = -peek(spans, joined + channels + channel)


@kernel
def intervals(band: BandCells, rows: int, columns: int) -> tuple[Array, Array]:
    """Each row's first and last allowed column."""
    first, last = np.empty(rows, np.int64), np.empty(rows, np.int64)
    fill_intervals(band, rows, rows, columns, first, last)
    return first, last


@kernel
def envelope(series: Array, first: Array, last: Array) -> tuple[Array, Array]:
    lower, upper = np.empty(len(first) * series.shape[1]), np.empty(len(first) * series.shape[1])
    fill_envelope(series, first, last, lower, upper)
    return lower, upper
