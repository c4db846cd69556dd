"""Lists the blocks of a batch of leaves, and then the items left in them, for search.py."""

import numpy as np

from mtsindex.measures.eros.arrays import Leaves
from mtsindex.measures.eros.bounds import AHEAD, Blocks, CodedQuery, box_bounds
from mtsindex.measures.eros.candidates import add_candidates
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import inlined
from mtsindex.runtime.instructions import count_bits, lowest_bit, prefetch
from mtsindex.runtime.simd import WIDTH, bits, convert, load, peek, store, zeros

_LEAVES_AHEAD = 2  # whose boxes are prefetched
_FETCHED_BYTES = 1536  # of a leaf's boxes


@inlined
def list_blocks(
    leaves: Leaves, batch: Array, query: CodedQuery, limit: float, blocks: Blocks, boxed: bool
) -> int:
    """List the live blocks of the leaves in `batch`, if their boxes are within `limit`.

    While there is no limit, the nearest box comes first.
    """
    (boxes, codes, edges, alive), (numbers, lanes, squares) = leaves, blocks
    box_size, block_size, count, nearest, least = boxes.strides[0], codes.strides[1], 0, 0, np.inf
    for place in range(-_LEAVES_AHEAD, len(batch)):
        if boxed and place + _LEAVES_AHEAD < len(batch):
            start = peek(batch, place + _LEAVES_AHEAD) * box_size
            for line in range(start, start + min(box_size, _FETCHED_BYTES), 64):
                prefetch(boxes, line)
        if place < 0:
            continue
        leaf = peek(batch, place)
        first = np.int64(peek(edges, leaf))
        wanted = bits(convert(load(alive, first, WIDTH), np.int32) > 0)
        wanted &= (1 << (peek(edges, leaf + 1) - first)) - 1
        lows = box_bounds(boxes, leaf, query, limit) if boxed else zeros(squares, WIDTH)
        wanted &= bits(lows <= limit)
        store(squares, 0, lows)
        while wanted:
            slot, wanted, at = lowest_bit(wanted), wanted & (wanted - 1), np.uint64(count)
            numbers[at], lanes[at] = first + slot, peek(alive, first + slot)
            if limit == np.inf and peek(squares, slot) < least:
                nearest, least = count, peek(squares, slot)
            start = (first + slot) * block_size
            for line in range(start, start + block_size * (count < AHEAD), 64):
                prefetch(codes, line)
            count += 1
    numbers[0], numbers[nearest] = peek(numbers, nearest), peek(numbers, 0)
    lanes[0], lanes[nearest] = peek(lanes, nearest), peek(lanes, 0)
    return count


@inlined
def items_in(lanes: Array, count: int) -> int:
    items = 0
    for place in range(count):
        items += count_bits(peek(lanes, place))
    return items


@inlined
def list_candidates(blocks: Blocks, count: int, order: Array, heap: Array, size: int) -> int:
    """Append the items of the first `count` blocks to `heap`, and return its new size."""
    numbers, lanes, squares = blocks
    for place in range(count):
        number = peek(numbers, place)
        prefetch(order, number * WIDTH)
        size = add_candidates(heap, size, squares, place * WIDTH, number, peek(lanes, place))
    return size
