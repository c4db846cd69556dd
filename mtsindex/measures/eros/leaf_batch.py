"""Searches one batch of leaves for search.py: first block boxes, then 8-bit codes, then float64.

Late components weigh little but make up most of an item, so a candidate is first compared on its
leading ones. That is a lower bound. Each later component adds at most twice its weight, which gives
an upper bound. Only candidates still within the threshold at the end are read in full.
"""

from typing import NamedTuple

import numpy as np

from mtsindex.measures.eros import bounds
from mtsindex.measures.eros.bounds import AHEAD, Blocks, CodedQuery, box_bounds
from mtsindex.measures.eros.distance import d_eros, leading_squares
from mtsindex.measures.eros.index import ErosIndex
from mtsindex.measures.eros.search_inputs import (
    AUTO,
    SCAN,
    ErosSegment,
    QueryBatch,
    coded_query,
    limit_of,
)
from mtsindex.measures.topk import THRESHOLD, push_distance, set_candidate
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import allocating, helper, inlined
from mtsindex.runtime.instructions import count_bits, float_bits, lowest_bit, prefetch
from mtsindex.runtime.simd import WIDTH, bits, convert, load, peek, store, zeros
from mtsindex.series.eigenpairs import Eigenpairs

_MOST_LEAVES = 32  # in a batch
_LEAVES_AHEAD = 2  # whose boxes are prefetched
_FETCHED_BYTES = 1536  # of a leaf's boxes
_FETCHED_TOGETHER = 8  # candidates that are prefetched before any is compared
_FETCHED_VALUES = 32 * WIDTH  # of each
_NEGLIGIBLE = 0.01  # of the squared threshold: the most that unread components may add
_MOST_SQUARE = 0.1  # a larger squared threshold, such as infinity, counts as this
_ROUNDING = 1e-5  # of `tail_weights`, and of the norms of float32 eigenvectors
_UNDERFLOW = 1e-37  # of `tail_weights`


class LeafBatch(NamedTuple):
    leaves: Array
    blocks: Blocks
    candidates: Array  # a min-heap of int64: a float32 bound's bits << 32 | the item's position


@allocating
def new_leaf_batch(all_leaves: int) -> LeafBatch:
    leaves = min(all_leaves, _MOST_LEAVES)
    lists = np.empty((3, (leaves + 1) * WIDTH), np.int64)
    blocks = Blocks(lists[0], lists[1], np.empty((lists.shape[1], WIDTH), np.float32))
    return LeafBatch(lists[2, :leaves], blocks, np.empty(leaves * WIDTH * WIDTH + 1, np.int64))


@inlined
def _put_nearest_first(blocks: Blocks, count: int) -> None:
    numbers, lanes, squares = blocks
    nearest = 0
    for place in range(count):
        nearest = place if squares[place, 0] < squares[nearest, 0] else nearest
    numbers[0], numbers[nearest] = numbers[nearest], numbers[0]
    lanes[0], lanes[nearest] = lanes[nearest], lanes[0]


@inlined
def _list_blocks(
    segment: ErosSegment, query: CodedQuery, limit: float, work: LeafBatch, leaves: int, boxed: bool
) -> int:
    """List the leaves' live blocks whose boxes are within `limit`.

    While there is no limit, the nearest box comes first.
    """
    index, alive = segment.eros_index, segment.alive
    (numbers, lanes, squares), edges, count = work.blocks, index.tree.leaves, 0
    box_size = index.boxes.strides[0]
    for place in range(-_LEAVES_AHEAD, leaves):
        if boxed and place + _LEAVES_AHEAD < leaves:
            start = peek(work.leaves, place + _LEAVES_AHEAD) * box_size
            for line in range(start, start + min(box_size, _FETCHED_BYTES), 64):
                prefetch(index.boxes, line)
        if place < 0:
            continue
        leaf = peek(work.leaves, place)
        first = np.int64(peek(edges, leaf))
        wanted = bits(convert(load(alive, first, WIDTH), np.int32) > 0)
        wanted &= (1 << (peek(edges, leaf + 1) - first)) - 1
        lows = box_bounds(index.boxes, leaf, query, limit) if boxed else zeros(squares, WIDTH)
        wanted &= bits(lows <= limit)
        store(squares, squares.size - WIDTH, lows)  # the last row is spare
        while wanted:
            slot, wanted, at = lowest_bit(wanted), wanted & (wanted - 1), np.uint64(count)
            numbers[at], lanes[at] = first + slot, peek(alive, first + slot)
            if limit == np.inf:
                squares[count, 0] = squares[-1, slot]
            if count < AHEAD:
                bounds.fetch_block(index.codes, first + slot)
            count += 1
    if limit == np.inf:
        _put_nearest_first(work.blocks, count)
    return count


@inlined
def _items_in(blocks: Blocks, count: int) -> int:
    items = 0
    for place in range(count):
        items += count_bits(peek(blocks.lanes, place))
    return items


@helper
def _filter_by_d_min(
    codes: Array, query: CodedQuery, limit: float, blocks: Blocks, count: int
) -> int:
    return bounds.filter_blocks(codes, query, limit, blocks, count, True)


@inlined
def _list_candidates(
    index: ErosIndex, batch: QueryBatch, at: int, limit: float, work: LeafBatch, count: int
) -> int:
    """Turn the first `count` listed blocks into a heap of the items coded within `limit`."""
    blocks, candidates, size = work.blocks, work.candidates, 0
    query, counts = coded_query(batch, at), batch.counts[at]
    counts[0] += _items_in(blocks, count)
    if batch.method != AUTO:  # the paper's filter, which AUTO skips
        count = _filter_by_d_min(index.codes, query, limit, blocks, count)
    counts[1] += _items_in(blocks, count)
    for place in range(bounds.filter_blocks(index.codes, query, limit, blocks, count, False)):
        lanes, first = blocks.lanes[place], blocks.numbers[place] * WIDTH
        prefetch(index.tree.order, first)
        while lanes:
            lane, lanes = lowest_bit(lanes), lanes & (lanes - 1)
            bound = max(blocks.squares[place, lane], np.float32(1e-30))
            candidates[size] = float_bits(bound) << 32 | first + lane
            size += 1
    for place in range(size // 2 - 1, -1, -1):
        _sift_down(candidates, size, place, candidates[place])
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
def _fetch_axes(items: Eigenpairs, first: int, components: int) -> None:
    for ahead in range(0, min(components * items.channels + WIDTH, _FETCHED_VALUES), WIDTH):
        prefetch(items.vectors, first * items.channels + ahead)


@inlined
def _leading_count(tail_weights: Array, threshold: float) -> int:
    """How many components to read so that the others are negligible beside the threshold."""
    leading, negligible = 1, _NEGLIGIBLE * min(threshold * threshold, _MOST_SQUARE)
    while 2 * peek(tail_weights, leading - 1) > negligible:
        leading += 1
    return leading


@inlined
def _bound_candidates(
    segment: ErosSegment, batch: QueryBatch, at: int, heap: Array, size: int, out: Array, used: int
) -> int:
    """Pop candidates within the limit. Upper bounds go to the top-k, lower bounds to `out`."""
    items, order, topk = segment.items, segment.eros_index.tree.order, batch.topk[at]
    leading = _leading_count(batch.coded.tail_weights, topk[THRESHOLD])
    unread = batch.coded.tail_weights[leading - 1]
    # Most often all items have one rank, and then a row says where its vectors are.
    rank, ragged = divmod(len(items.values), len(items.offsets) - 1)
    rank = 0 if ragged else rank
    while True:
        ceiling, stop = float_bits(limit_of(batch, at)), size
        while size and stop - size < _FETCHED_TOGETHER and heap[0] >> 32 <= ceiling:
            least, size = heap[0], size - 1
            _sift_down(heap, size, 0, heap[size])
            heap[size] = order[least & 0xFFFFFFFF]  # the freed slot holds the row
            prefetch(items.offsets, heap[size])
            if rank:
                _fetch_axes(items, heap[size] * rank, leading)
        if size == stop:
            return used
        for row in heap[size : size if rank else stop]:
            _fetch_axes(items, items.offsets[row], leading)
        for place in range(stop - 1, size - 1, -1):
            row = heap[place]
            squares = leading_squares(
                batch.queries, at, items, row, segment.weights, leading, topk[THRESHOLD]
            )
            if np.sqrt(squares) <= topk[THRESHOLD]:
                set_candidate(out, used, at, row, np.sqrt(squares))
                most = squares * (1 + 1e-12) + 2 * (1 + _ROUNDING) * unread + _UNDERFLOW
                push_distance(topk, batch.k, np.sqrt(most))
                used += 1


@inlined
def search_leaves(
    segment: ErosSegment,
    batch: QueryBatch,
    at: int,
    work: LeafBatch,
    leaves: int,
    is_first: bool,
    found: Array,
    used: int,
) -> int:
    """Search the first `leaves` of `work` for the query `at`. Returns the entries now `used`."""
    index, query, limit = segment.eros_index, coded_query(batch, at), limit_of(batch, at)
    count = _list_blocks(segment, query, limit, work, leaves, batch.method != SCAN)
    numbers, lanes, _ = work.blocks
    while count:
        # Without a threshold, the nearest block goes first, and gives the others one.
        singly = limit == np.inf or (batch.method != AUTO and is_first)
        taken = 1 if singly and 0 < batch.k <= WIDTH else count
        size = _list_candidates(index, batch, at, limit, work, taken)
        used = _bound_candidates(segment, batch, at, work.candidates, size, found, used)
        count, limit = count - taken, limit_of(batch, at)
        numbers[0], lanes[0] = numbers[count], lanes[count]
    return used


@helper
def make_exact(segment: ErosSegment, batch: QueryBatch, found: Array) -> None:
    """Replace the lower bounds in `found` by exact distances."""
    items, weights, queries = segment.items, segment.weights, batch.queries
    if _leading_count(batch.coded.tail_weights, np.inf) == items.channels:  # already exact
        return
    for at in range(len(found)):
        if at + 1 < len(found):
            _fetch_axes(items, items.offsets[found[at + 1].row], items.channels)
        found[at].distance = d_eros(queries, found[at].query, items, found[at].row, weights)
