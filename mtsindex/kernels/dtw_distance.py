"""DTW in float64: the source of every DTW distance that is returned."""

import numpy as np

from mtsindex.kernels.jit import kernel
from mtsindex.kernels.packed import Array
from mtsindex.kernels.prepare import Prepared, length_of
from mtsindex.kernels.recurrence import new_lanes
from mtsindex.kernels.warp import warp
from mtsindex.kernels.window import Window, diagonals


@kernel
def dtw_pairs(left: Prepared, i: Array, right: Prepared, j: Array, window: Window) -> Array:
    """The distance of each pair (i[n], j[n]).

    Consecutive pairs with one left series and right series of similar lengths share a batch.
    """
    distances, channels = np.empty(len(i)), left.channels
    most_rows = widest = 0
    for pair in range(len(i)):
        rows, columns = length_of(right, j[pair]), length_of(left, i[pair])
        below, above = diagonals(window, rows, columns)
        most_rows, widest = (
            max(most_rows, rows),
            max(widest, min(2 * max(below, above) + 1, columns)),
        )
    lanes, pair = new_lanes(right.values, channels, most_rows, widest), 0
    while pair < len(i):
        columns, start = length_of(left, i[pair]), left.offsets[i[pair]]
        query = left.values[start : start + columns * channels].reshape(columns, channels)
        count, leader = 0, length_of(right, j[pair])
        while count < len(lanes.starts) and pair + count < len(i) and i[pair + count] == i[pair]:
            rows = length_of(right, j[pair + count])
            if 2 * abs(rows - leader) > leader + 64:
                break
            lanes.starts[count], lanes.lengths[count] = right.offsets[j[pair + count]], rows
            count += 1
        no_envelope = distances  # any array will do, since nothing is abandoned
        warp(right.values, lanes, count, query, window, no_envelope, no_envelope, np.inf, 0)
        for lane in range(count):
            distances[pair + lane] = np.sqrt(lanes.squares[lane])
        pair += count
    return distances
