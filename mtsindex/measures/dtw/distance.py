"""DTW and Euclidean distance in float64. Every distance that is returned comes from here."""

import numpy as np

from mtsindex.measures.dtw.batch import warp
from mtsindex.measures.dtw.cells import BandCells, diagonals
from mtsindex.measures.dtw.recurrence import new_lanes
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import helper, inlined, kernel
from mtsindex.runtime.instructions import load_first
from mtsindex.runtime.simd import WIDTH, load, multiply_add, total, zeros
from mtsindex.series.packed import Packed
from mtsindex.series.prepare import Preparation, Prepared, length_of, prepare_into, steps_of


@kernel
def dtw_pairs(left: Prepared, i: Array, right: Prepared, j: Array, band: BandCells) -> Array:
    """The distance of each pair (i[n], j[n]).

    Consecutive pairs with one left series and right series of similar lengths share a batch.
    """
    distances, channels = np.empty(len(i)), left.channels
    most_rows = widest = 0
    for pair in range(len(i)):
        rows, columns = length_of(right, j[pair]), length_of(left, i[pair])
        below, above = diagonals(band, rows, columns)
        most_rows = max(most_rows, rows)
        widest = max(widest, min(2 * max(below, above) + 1, columns))
    lanes, pair = new_lanes(right.values, channels, most_rows, widest), 0
    while pair < len(i):
        columns, start = length_of(left, i[pair]), left.offsets[i[pair]]
        query = left.values[start : start + columns * channels].reshape(columns, channels)
        count, first_rows = 0, length_of(right, j[pair])
        while count < len(lanes.starts) and pair + count < len(i) and i[pair + count] == i[pair]:
            rows = length_of(right, j[pair + count])
            if 2 * abs(rows - first_rows) > first_rows + 64:
                break
            lanes.starts[count], lanes.lengths[count] = right.offsets[j[pair + count]], rows
            count += 1
        no_envelope = distances  # any array will do, since nothing is abandoned
        warp(right.values, lanes, count, query, band, no_envelope, no_envelope, np.inf, 0)
        for lane in range(count):
            distances[pair + lane] = np.sqrt(lanes.squares[lane])
        pair += count
    return distances


@inlined
def _euclidean(left: Prepared, i: int, right: Array, start: int) -> float:
    first, size = left.offsets[i], left.offsets[i + 1] - left.offsets[i]
    rest, squares = size % WIDTH, zeros(right, WIDTH)
    for at in range(0, size - rest, WIDTH):
        gap = load(left.values, first + at, WIDTH) - load(right, start + at, WIDTH)
        squares = multiply_add(gap, gap, squares)
    gap = load_first(left.values, first + size - rest, rest, WIDTH)
    gap -= load_first(right, start + size - rest, rest, WIDTH)
    return np.sqrt(total(multiply_add(gap, gap, squares)))  # type: ignore[no-any-return]


@kernel
def euclidean_pairs(left: Prepared, i: Array, right: Prepared, j: Array) -> Array:
    """The distance of each pair (i[n], j[n]), whose two series have one size."""
    distances = np.empty(len(i))
    for pair in range(len(i)):
        distances[pair] = _euclidean(left, i[pair], right.values, right.offsets[j[pair]])
    return distances


@helper
def _refine(
    queries: Prepared, items: Packed, how: Preparation, found: Array, scratch: Array, one: Array
) -> None:
    for at in range(len(found)):
        prepare_into(items, found[at].row, how, scratch, one)
        found[at].distance = _euclidean(queries, found[at].query, one, 0)


@kernel
def refine_euclidean(
    queries: Prepared, items: Packed, preparation: Preparation, found: Array
) -> None:
    """Give each CANDIDATE entry its distance. One item at a time stays in the L1 cache."""
    longest = 0
    for entry in found:
        longest = max(longest, steps_of(items, entry.row))
    scratch = np.empty(longest * queries.channels)
    one = np.empty(preparation.length * queries.channels)
    _refine(queries, items, preparation, found, scratch, one)
