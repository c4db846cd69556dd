"""A band as one interval of columns in each row, and its envelopes, for every DTW kernel."""

from typing import NamedTuple

import numpy as np

from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import allocating, helper, inlined, kernel
from mtsindex.runtime.instructions import load_first, store_first
from mtsindex.runtime.simd import WIDTH, load, minimum, splat, store, zeros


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


@helper
def _fill_side(
    series: Array, first: Array, last: Array, sign: float, suffixes: Array, out: Array
) -> None:
    """Write the minima of `sign · series`, times `sign`."""
    channels = series.shape[1]
    for channel in range(0, channels, WIDTH):
        count, pivot, reached = channels - channel, 0, 0
        prefix = infinity = splat(np.inf, zeros(out, WIDTH))
        for row in range(len(first)):
            if first[row] >= pivot:
                step = pivot = reached = last[row] + 1
                suffix = prefix = infinity
                while step > first[row]:
                    step -= 1
                    value = load_first(series, step * channels + channel, count, WIDTH)
                    suffix = minimum(value * sign, suffix)
                    store(suffixes, (pivot - 1 - step) * WIDTH, suffix)
            while reached <= last[row]:
                value = load_first(series, reached * channels + channel, count, WIDTH)
                prefix, reached = minimum(value * sign, prefix), reached + 1
            least = minimum(load(suffixes, (pivot - 1 - first[row]) * WIDTH, WIDTH), prefix)
            store_first(out, row * channels + channel, count, least * sign)


@allocating
def fill_envelope(series: Array, first: Array, last: Array, lower: Array, upper: Array) -> None:
    """Write the least and greatest of `series` in each row's interval, as flat (row, channel).

    An interval is a suffix that ends before a pivot, plus a prefix that starts at it. The pivot
    moves only when the suffixes run out, so the work is linear for any band.
    """
    suffixes = np.empty(len(series) * WIDTH, lower.dtype)
    _fill_side(series, first, last, 1.0, suffixes, lower)
    _fill_side(series, first, last, -1.0, suffixes, upper)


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
