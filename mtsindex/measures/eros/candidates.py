"""Compares a query with the items that passed the 8-bit codes, for search.py and dense.py.

Late components weigh little but make up most of an item, so a candidate is first compared on its
leading ones, in float32. That is a lower bound. Each later component adds at most twice its weight,
which gives an upper bound. Only candidates still within the threshold at the end are read in full.

Candidates wait in a min-heap of int64: a float32 coded bound's bits << 32 | the item's position.
"""

import numpy as np

from mtsindex.measures.eros.arrays import Items
from mtsindex.measures.eros.bounds import coded_limit
from mtsindex.measures.eros.distance import d_eros, span_of
from mtsindex.measures.topk import THRESHOLD, drop_past_thresholds, push_distance, set_candidate
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import helper, inlined
from mtsindex.runtime.instructions import float_bits, load_first, lowest_bit, prefetch
from mtsindex.runtime.simd import WIDTH, multiply_add, peek, total, zeros

_FETCHED_TOGETHER = 8  # candidates that are prefetched before any is compared
_FETCHED_VALUES = 32 * WIDTH  # of each
_NEGLIGIBLE = 0.01  # of the squared threshold: the most that unread components may add
_PROMISING = 0.9  # of the squared threshold: a larger coded bound may wait
_MOST_SQUARE = 0.1  # a larger squared threshold, such as infinity, counts as this
_ROUNDING = 2.0**-23  # a float32 sum of squares errs by less than this for each addition
_ADDITIONS = 32  # allowed for beyond one for each WIDTH channels, which also covers the norms
_UNDERFLOW = 1e-30  # more than the float32 squares of a component can lose that way


@inlined
def add_candidates(heap: Array, size: int, squares: Array, at: int, block: int, lanes: int) -> int:
    """Append a block's `lanes`, whose bounds start at `squares[at]`. Returns the new size."""
    while lanes:
        lane = lowest_bit(lanes)
        bound = max(peek(squares, at + lane), np.float32(0))
        heap[np.uint64(size)] = float_bits(bound) << 32 | block * WIDTH + lane
        size, lanes = size + 1, lanes & (lanes - 1)
    return size


@inlined
def _sift_down(heap: Array, size: int, hole: int, key: int) -> None:
    while 2 * hole + 1 < size:
        child = 2 * hole + 1
        child += (child + 1 < size) & (peek(heap, child + 1) < peek(heap, child))
        if key <= peek(heap, child):
            break
        heap[np.uint64(hole)] = peek(heap, child)
        hole = child
    heap[np.uint64(hole)] = key


@inlined
def _fetch_axes(vectors: Array, start: int, values: int) -> None:
    for at in range(start, start + min(values + WIDTH, _FETCHED_VALUES), WIDTH):
        prefetch(vectors, at)


@inlined
def _leading_squares(
    query: Array, item: Array, channels: int, weights: Array, count: int, limit: float
) -> float:
    """About the squared D_Eros on `count` components. It may stop early once past `limit`."""
    squares = 0.0
    for component in range(count):
        first, stop = component * channels, (component + 1) * channels
        if first < min(len(query), len(item)):
            apart = opposed = zeros(query, WIDTH)
            for at in range(first, stop, WIDTH):
                a, b = (
                    load_first(query, at, stop - at, WIDTH),
                    load_first(item, at, stop - at, WIDTH),
                )
                apart = multiply_add(a - b, a - b, apart)
                opposed = multiply_add(a + b, a + b, opposed)
            squares += peek(weights, component) * min(total(apart), total(opposed))
        elif first < max(len(query), len(item)):
            squares += peek(weights, component) * 2
        if squares > limit:
            break
    return squares


@helper
def bound_candidates(
    items: Items,
    query: Array,
    at: int,
    topk: Array,
    k: int,
    heap: Array,
    size: int,
    may_wait: bool,
    found: Array,
    used: int,
) -> tuple[int, int]:
    """Compare the first `size` of `heap` with the query `at`, least first.

    Upper bounds go to the query's `topk`, and lower bounds to `found`. With `may_wait`, those that
    are unlikely to lower the threshold stay in `heap`, since a later one may rule them out.
    Returns how many stay, and the entries now `used`.
    """
    vectors, offsets, order, weights, tail_weights, channels = items
    leading, negligible = 1, _NEGLIGIBLE * min(topk[THRESHOLD] * topk[THRESHOLD], _MOST_SQUARE)
    while 2 * peek(tail_weights, leading - 1) > negligible:
        leading += 1
    unread = 2 * peek(tail_weights, leading - 1)
    factor = 1 + (channels // WIDTH + _ADDITIONS) * _ROUNDING
    # If all items have one rank, a row's vectors start at row · stride, and can be prefetched
    # before its offset is read. A wrong guess at that costs only time.
    stride = len(vectors) // (len(offsets) - 1)
    stride *= stride * (len(offsets) - 1) == len(vectors) and not stride % channels
    for place in range(size // 2 - 1, -1, -1):
        _sift_down(heap, size, place, peek(heap, place))
    while True:
        most, stop = float_bits(coded_limit(topk[THRESHOLD], channels)), size
        ceiling = float_bits(np.float32(_PROMISING * topk[THRESHOLD] ** 2)) if may_wait else most
        while size and stop - size < _FETCHED_TOGETHER and peek(heap, 0) >> 32 <= ceiling:
            row, size = peek(order, peek(heap, 0) & 0xFFFFFFFF), size - 1
            _sift_down(heap, size, 0, peek(heap, size))
            heap[np.uint64(size)] = row  # in the freed slot
            prefetch(offsets, row)
            _fetch_axes(
                vectors, row * stride if stride else offsets[row] * channels, leading * channels
            )
        if size == stop:
            break
        for place in range(stop - 1, size - 1, -1):
            row, limit = peek(heap, place), topk[THRESHOLD] * topk[THRESHOLD] * factor + _UNDERFLOW
            item = vectors[span_of(offsets, channels, row)]
            squares = _leading_squares(query, item, channels, weights, leading, limit)
            if squares <= limit:
                set_candidate(found, used, at, row, np.sqrt(max(squares - _UNDERFLOW, 0) / factor))
                push_distance(topk, k, np.sqrt((squares + unread) * factor + _UNDERFLOW))
                used += 1
    kept = 0
    for place in range(size):
        key = heap[np.uint64(kept)] = peek(heap, place)
        kept += key >> 32 <= most
    return kept, used


@helper
def make_exact(
    items: Items, queries: Array, starts: Array, topks: Array, found: Array, first: int, used: int
) -> int:
    """Keep the entries from `first` on that are within their thresholds, with exact distances.

    `queries` and `starts` are the queries' vectors and offsets. Returns the entries now used.
    """
    vectors, offsets, _, weights, _, channels = items
    used = drop_past_thresholds(found, first, used, topks)
    for place in range(first, used):
        later = peek(offsets, found[min(place + 1, used - 1)].row)
        _fetch_axes(vectors, later * channels, channels * channels)
        query = queries[span_of(starts, channels, found[place].query)]
        item = vectors[span_of(offsets, channels, found[place].row)]
        found[place].distance = d_eros(query, item, channels, weights)
    return drop_past_thresholds(found, first, used, topks)
