"""One wave of an Eros search: from leaves to blocks, to candidates, to brackets."""

from typing import NamedTuple

import numpy as np

from mtsindex.measures.eros.bounds import AHEAD, Blocks, CodedQuery, box_bounds, fetch_block, sift
from mtsindex.measures.eros.distance import bracket, sink
from mtsindex.measures.eros.index import ErosIndex
from mtsindex.measures.eros.search_inputs import (
    AUTO,
    SCAN,
    QueryBatch,
    SegmentInputs,
    coded_query,
    limit_of,
)
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import allocating, helper, inlined
from mtsindex.runtime.instructions import count_bits, float_bits, lowest_bit, prefetch
from mtsindex.runtime.simd import WIDTH, bits, convert, load, peek, store, zeros

_MOST_LEAVES = 32
_LEAVES_AHEAD = 2
_FETCHED_BYTES = 1536  # of a leaf's boxes


class LeafBatch(NamedTuple):
    leaves: Array
    blocks: Blocks
    candidates: Array  # a min-heap of the coded bound's bits above the position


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
    index: ErosIndex,
    alive: Array,
    query: CodedQuery,
    limit: float,
    leaf_batch: LeafBatch,
    leaves: int,
    boxed: bool,
) -> int:
    """List the leaves' live blocks whose boxes are within `limit`.

    While there is no limit, the nearest box comes first.
    """
    (numbers, lanes, squares), edges, count = leaf_batch.blocks, index.tree.leaves, 0
    box_size = index.boxes.strides[0]
    for place in range(-_LEAVES_AHEAD, leaves):
        if boxed and place + _LEAVES_AHEAD < leaves:
            start = peek(leaf_batch.leaves, place + _LEAVES_AHEAD) * box_size
            for line in range(start, start + min(box_size, _FETCHED_BYTES), 64):
                prefetch(index.boxes, line)
        if place < 0:
            continue
        leaf = peek(leaf_batch.leaves, place)
        first = np.int64(peek(edges, leaf))
        wanted = bits(convert(load(alive, first, WIDTH), np.int32) > 0)
        wanted &= (1 << (peek(edges, leaf + 1) - first)) - 1
        bounds = box_bounds(index.boxes, leaf, query, limit) if boxed else zeros(squares, WIDTH)
        wanted &= bits(bounds <= limit)
        store(squares, squares.size - WIDTH, bounds)  # the last row is spare
        while wanted:
            slot, wanted, at = lowest_bit(wanted), wanted & (wanted - 1), np.uint64(count)
            numbers[at], lanes[at] = first + slot, peek(alive, first + slot)
            if limit == np.inf:
                squares[count, 0] = squares[-1, slot]
            if count < AHEAD:
                fetch_block(index.codes, first + slot)
            count += 1
    if limit == np.inf:
        _put_nearest_first(leaf_batch.blocks, count)
    return count


@inlined
def _items_in(blocks: Blocks, count: int) -> int:
    items = 0
    for place in range(count):
        items += count_bits(peek(blocks.lanes, place))
    return items


@helper
def _sift_by_d_min(
    codes: Array, query: CodedQuery, limit: float, blocks: Blocks, count: int
) -> int:
    return sift(codes, query, limit, blocks, count, True)


@inlined
def _list_candidates(
    index: ErosIndex,
    query: CodedQuery,
    limit: float,
    leaf_batch: LeafBatch,
    count: int,
    d_min: bool,
    counts: Array,
) -> int:
    """Turn the first `count` listed blocks into a heap of their items that the codes let pass."""
    blocks, candidates, size = leaf_batch.blocks, leaf_batch.candidates, 0
    counts[0] += _items_in(blocks, count)
    if d_min:
        count = _sift_by_d_min(index.codes, query, limit, blocks, count)
    counts[1] += _items_in(blocks, count)
    for place in range(sift(index.codes, query, limit, blocks, count, False)):
        lanes, first = blocks.lanes[place], blocks.numbers[place] * WIDTH
        prefetch(index.tree.order, first)
        while lanes:
            lane, lanes = lowest_bit(lanes), lanes & (lanes - 1)
            bound = max(blocks.squares[place, lane], np.float32(1e-30))
            candidates[size] = float_bits(bound) << 32 | first + lane
            size += 1
    for place in range(size // 2 - 1, -1, -1):
        sink(candidates, size, place, candidates[place])
    return size


@inlined
def search_leaves(
    segment: SegmentInputs,
    batch: QueryBatch,
    at: int,
    leaf_batch: LeafBatch,
    leaves: int,
    is_first: bool,
    found: Array,
    used: int,
) -> int:
    """Search the wave's first `leaves` for the query `at`. Returns the entries now `used`."""
    index, query, limit = segment.structure, coded_query(batch, at), limit_of(batch, at)
    count = _list_blocks(
        index, segment.alive, query, limit, leaf_batch, leaves, batch.method != SCAN
    )
    by_paper, (numbers, lanes, _) = batch.method != AUTO, leaf_batch.blocks
    while count:
        # Without a threshold, the nearest block goes first, and gives the others one.
        singly = limit == np.inf or (by_paper and is_first)
        taken = 1 if singly and 0 < batch.k <= WIDTH else count
        size = _list_candidates(index, query, limit, leaf_batch, taken, by_paper, batch.counts[at])
        used = bracket(segment, batch, at, leaf_batch.candidates, size, found, used)
        count, limit = count - taken, limit_of(batch, at)
        numbers[0], lanes[0] = numbers[count], lanes[count]
    return used
