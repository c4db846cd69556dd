"""D_Eros in float64: the source of every Eros distance that is returned.

From the candidates that the codes let pass to exact distances.

Late components weigh little but make up most of an item. So a candidate is first *bracketed* by
its leading ones, and only those still within the threshold at the end are read in full.
"""

import numpy as np

from mtsindex.measures.eros.search_inputs import QueryBatch, SegmentInputs, limit_of
from mtsindex.measures.topk import THRESHOLD, push_distance, set_candidate
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import helper, inlined, kernel
from mtsindex.runtime.instructions import float_bits, prefetch
from mtsindex.runtime.simd import DOUBLES, WIDTH, multiply_add, peek, total, zeros
from mtsindex.series.axes import entries, rank_of
from mtsindex.series.eigenpairs import Eigenpairs

_FETCHED_TOGETHER = 8  # candidates
_FETCHED_VALUES = 32 * WIDTH  # of each
_NEGLIGIBLE_REST = 0.01  # of the squared threshold
_LOOSE = 0.1  # a larger one, such as infinity, counts as this
_ROUNDING = 1e-5  # of `rest`, and of the norms of float32 eigenvectors
_UNDERFLOW = 1e-37  # of `rest`


@inlined
def leading_squares(
    left: Eigenpairs,
    i: int,
    right: Eigenpairs,
    j: int,
    weights: Array,
    components: int,
    limit: float,
) -> float:
    """Σ wₖ·min(‖aₖ − bₖ‖, ‖aₖ + bₖ‖)² over the leading components; infinity if past `limit`²."""
    left_rank, right_rank = rank_of(left, i), rank_of(right, j)
    left_first, right_first = left.offsets[i], right.offsets[j]
    hopeless, squares = limit * limit * (1 + 1e-12) + 1e-300, 0.0
    for component in range(min(left_rank, right_rank, components)):
        apart = opposed = zeros(weights, DOUBLES)
        for at in range(0, left.channels, DOUBLES):
            a, b = (
                entries(left, left_first + component, at),
                entries(right, right_first + component, at),
            )
            apart = multiply_add(a - b, a - b, apart)
            opposed = multiply_add(a + b, a + b, opposed)
        squares += weights[component] * min(total(apart), total(opposed))
        if squares > hopeless:
            return np.inf
    for component in range(min(left_rank, right_rank), min(max(left_rank, right_rank), components)):
        squares += 2 * weights[component]  # null in one item only
    return squares


@inlined
def d_eros(left: Eigenpairs, i: int, right: Eigenpairs, j: int, weights: Array) -> float:
    return np.sqrt(leading_squares(left, i, right, j, weights, left.channels, np.inf))  # type: ignore[no-any-return]


@kernel
def eros_pairs(left: Eigenpairs, i: Array, right: Eigenpairs, j: Array, weights: Array) -> Array:
    distances = np.empty(len(i))
    for at in range(len(i)):
        distances[at] = d_eros(left, i[at], right, j[at], weights)
    return distances


@inlined
def sink(heap: Array, size: int, hole: int, key: int) -> None:
    while 2 * hole + 1 < size:
        child = 2 * hole + 1
        child += (child + 1 < size) & (peek(heap, child + 1) < peek(heap, child))
        if key <= peek(heap, child):
            break
        heap[np.uint64(hole)] = peek(heap, child)
        hole = child
    heap[np.uint64(hole)] = key


@inlined
def _fetch(items: Eigenpairs, first: int, components: int) -> None:
    for ahead in range(0, min(components * items.channels + WIDTH, _FETCHED_VALUES), WIDTH):
        prefetch(items.vectors, first * items.channels + ahead)


@inlined
def _leading(rest: Array, threshold: float) -> int:
    """How many components make a bracket that is narrow beside the threshold."""
    leading = 1
    while 2 * peek(rest, leading - 1) > _NEGLIGIBLE_REST * min(threshold * threshold, _LOOSE):
        leading += 1
    return leading


@inlined
def bracket(
    segment: SegmentInputs,
    batch: QueryBatch,
    at: int,
    candidates: Array,
    size: int,
    found: Array,
    used: int,
) -> int:
    """Take the candidates in rising order, while they can still be answers.

    The upper end of a bracket tightens the threshold, and `found` gets the lower.
    """
    items, order, heap = segment.items, segment.structure.tree.order, batch.topk[at]
    rest, leading = batch.coded.rest, _leading(batch.coded.rest, heap[THRESHOLD])
    # Most often all items have one rank, and then a row says where its vectors are.
    rank, ragged = divmod(len(items.values), len(items.offsets) - 1)
    rank = 0 if ragged else rank
    while True:
        ceiling, stop = float_bits(limit_of(batch, at)), size
        while size and stop - size < _FETCHED_TOGETHER and candidates[0] >> 32 <= ceiling:
            least, size = candidates[0], size - 1
            sink(candidates, size, 0, candidates[size])
            candidates[size] = order[least & 0xFFFFFFFF]  # the freed slot holds the row
            prefetch(items.offsets, candidates[size])
            if rank:
                _fetch(items, candidates[size] * rank, leading)
        if size == stop:
            return used
        for row in candidates[size : size if rank else stop]:
            _fetch(items, items.offsets[row], leading)
        for place in range(stop - 1, size - 1, -1):
            row = candidates[place]
            squares = leading_squares(
                batch.queries, at, items, row, segment.weights, leading, heap[THRESHOLD]
            )
            if np.sqrt(squares) <= heap[THRESHOLD]:
                set_candidate(found, used, at, row, np.sqrt(squares))
                most = squares * (1 + 1e-12) + 2 * (1 + _ROUNDING) * rest[leading - 1] + _UNDERFLOW
                push_distance(heap, batch.k, np.sqrt(most))
                used += 1


@helper
def settle(segment: SegmentInputs, batch: QueryBatch, found: Array) -> None:
    """Replace the lower ends by exact distances."""
    items, weights, queries = segment.items, segment.weights, batch.queries
    if _leading(batch.coded.rest, np.inf) == items.channels:  # they are exact already
        return
    for at in range(len(found)):
        if at + 1 < len(found):
            _fetch(items, items.offsets[found[at + 1].row], items.channels)
        found[at].distance = d_eros(queries, found[at].query, items, found[at].row, weights)
