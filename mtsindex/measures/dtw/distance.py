"""DTW and Euclidean distance in float64. Every distance that is returned comes from here."""

from typing import Any

import numpy as np

from mtsindex.measures.dtw import recurrence
from mtsindex.measures.dtw.cells import BandCells, diagonals
from mtsindex.measures.dtw.recurrence import Lanes, new_lanes
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import helper, inlined, kernel
from mtsindex.runtime.instructions import load_first
from mtsindex.runtime.simd import WIDTH, convert, load, multiply_add, total, zeros
from mtsindex.series.packed import Packed
from mtsindex.series.prepare import Preparation, Prepared, length_of, prepare_into, steps_of

_MOST_KEPT = 2**12  # values of each series that stay in lanes: 512 kB, which fits the L2 cache


@inlined
def _take_batch(lanes: Lanes, i: Array, right: Prepared, j: Array, pair: int) -> int:
    """Give lanes to the pairs from `pair` on, and return how many."""
    count = 0
    while count < WIDTH and pair + count < len(i) and i[pair + count] == i[pair]:
        other = j[pair + count]
        lanes.starts[count], lanes.lengths[count] = right.offsets[other], length_of(right, other)
        if 2 * abs(lanes.lengths[count] - lanes.lengths[0]) > lanes.lengths[0] + 64:
            break
        count += 1
    return count


@helper
def _warp_pairs(
    left: Prepared, i: Array, right: Prepared, j: Array, band: BandCells, lanes: Lanes, out: Array
) -> None:
    channels = left.channels
    pair = count = top = stop = 0  # the tile holds the steps `top:stop`
    while pair < len(i):
        before, count = count, _take_batch(lanes, i, right, j, pair)
        for at in range(pair, pair + count):
            if count != before or j[at] != j[at - before]:
                stop = 0
        columns, start = length_of(left, i[pair]), left.offsets[i[pair]]
        query = left.values[start : start + columns * channels].reshape(columns, channels)
        lengths = recurrence.start_batch(lanes, count, band, columns)
        for step in range(lengths[1]):
            if not top <= step < stop:
                stop = recurrence.fill_tile(lanes, right.values, step, lengths[1], channels)
                top = step
            recurrence.next_row(lanes, step, (step - top) * channels * WIDTH, query, lengths)
        for lane in range(count):
            out[pair + lane] = np.sqrt(lanes.squares[lane])
        pair += count


@kernel
def dtw_pairs(left: Prepared, i: Array, right: Prepared, j: Array, band: BandCells) -> Array:
    """The distance of each pair (i[n], j[n]).

    Consecutive pairs with one left series and right series of similar lengths share a batch.
    Consecutive batches with the same right series move them into lanes only once.
    """
    distances, channels = np.empty(len(i)), left.channels
    most_rows = widest = 0
    for pair in range(len(i)):
        rows, columns = length_of(right, j[pair]), length_of(left, i[pair])
        below, above = diagonals(band, rows, columns)
        most_rows = max(most_rows, rows)
        widest = max(widest, min(2 * max(below, above) + 1, columns))
    is_repeated = len(j) > WIDTH and j[0] == j[WIDTH] and most_rows * channels <= _MOST_KEPT
    tiled = most_rows * channels if is_repeated else channels
    lanes = new_lanes(right.values, tiled, most_rows, widest)
    _warp_pairs(left, i, right, j, band, lanes, distances)
    return distances


@inlined
def squared_gap(left: Array, first: int, right: Array, start: int, size: int) -> float:
    """Σ (leftᵢ − rightᵢ)² over two runs, in float64. `right` may be float32."""
    rest, squares = size % WIDTH, zeros(left, WIDTH)
    for at in range(0, size - rest, WIDTH):
        gap = load(left, first + at, WIDTH) - convert(load(right, start + at, WIDTH), np.float64)
        squares = multiply_add(gap, gap, squares)
    if rest:
        gap = load_first(left, first + size - rest, rest, WIDTH)
        gap -= convert(load_first(right, start + size - rest, rest, WIDTH), np.float64)
        squares = multiply_add(gap, gap, squares)
    return total(squares)  # type: ignore[no-any-return]


@inlined
def _euclidean(left: Prepared, i: int, right: Array, start: int) -> float:
    first, size = left.offsets[i], left.offsets[i + 1] - left.offsets[i]
    return np.sqrt(squared_gap(left.values, first, right, start, size))  # type: ignore[no-any-return]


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
def refine_euclidean(prepared: Any, packed: Any, options: Any, found: Array) -> None:
    """Give each CANDIDATE entry its distance. One item at a time stays in the L1 cache."""
    queries, items, preparation = Prepared(*prepared), Packed(*packed), Preparation(*options)
    longest = 0
    for entry in found:
        longest = max(longest, steps_of(items, entry.row))
    scratch = np.empty(longest * queries.channels)
    one = np.empty(preparation.length * queries.channels)
    _refine(queries, items, preparation, found, scratch, one)
