"""The cells of a cheapest warping path, for `warping_path` and learn/feedback/averaging.py."""

import numpy as np

from mtsindex.measures.dtw.cells import BandCells, fill_intervals
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import helper, kernel
from mtsindex.runtime.simd import peek

_BOTH, _ROW_ALONE, _COLUMN_ALONE = range(3)


@helper
def _fill_moves(a: Array, b: Array, first: Array, last: Array, totals: Array, moves: Array) -> None:
    """`totals[j + 1]` is the cheapest way to column j. Each row overwrites the one before."""
    channels, cell = a.shape[1], 0
    for row in range(len(a)):
        diagonal, left = totals[first[row]], np.inf
        totals[first[row]] = np.inf
        for column in range(first[row], last[row] + 1):
            cost = 0.0
            for channel in range(channels):
                gap = peek(a, row * channels + channel) - peek(b, column * channels + channel)
                cost += gap * gap
            above = peek(totals, column + 1)
            earlier = min(diagonal, above)
            move = _ROW_ALONE if above < diagonal else _BOTH
            moves[np.uint64(cell)] = _COLUMN_ALONE if left < earlier else move
            diagonal, left = above, cost + min(earlier, left)
            totals[np.uint64(column + 1)] = left
            cell += 1


@kernel
def cheapest_path(a: Array, b: Array, band: BandCells) -> Array:
    """The (n, 2) steps of two contiguous float64 (time, channel) arrays that DTW aligns.

    It needs a byte for each cell of the band. Ties go to the diagonal.
    """
    first, last = np.empty(len(a), np.int64), np.empty(len(a), np.int64)
    fill_intervals(band, len(a), len(a), len(b), first, last)
    cells, totals = 0, np.empty(len(b) + 1)
    for row in range(len(a)):
        cells += last[row] - first[row] + 1
    totals[:] = np.inf
    totals[0] = 0
    moves = np.empty(cells, np.uint8)
    _fill_moves(a, b, first, last, totals, moves)

    path = np.empty((len(a) + len(b) - 1, 2), np.int64)
    row, column, at = len(a) - 1, len(b) - 1, len(path) - 1
    while row or column:  # `cells` counts those up to the end of this row
        path[at, 0], path[at, 1] = row, column
        move = moves[cells - 1 - (last[row] - column)]
        if move != _COLUMN_ALONE:
            cells -= last[row] - first[row] + 1
            row -= 1
        if move != _ROW_ALONE:
            column -= 1
        at -= 1
    path[at, 0] = path[at, 1] = 0
    return path[at:]
