"""One wave of an Eros search: from leaves to blocks, to candidates, to exact distances."""

from typing import NamedTuple

import numpy as np

from mtsindex.kernels.best import THRESHOLD, note, offer
from mtsindex.kernels.eros_bounds import (
    PAIRS,
    Blocks,
    CodedQuery,
    box_bounds,
    coded_limit,
    sift,
)
from mtsindex.kernels.eros_codes import ErosIndex
from mtsindex.kernels.eros_distance import d_eros
from mtsindex.kernels.instructions import count_bits, float_bits, lowest_bit, prefetch
from mtsindex.kernels.jit import helper, inlined
from mtsindex.kernels.packed import Array
from mtsindex.kernels.simd import WIDTH, bits, convert, load, peek, store, zeros
from mtsindex.kernels.spectra import Spectra

_FETCHED_TOGETHER = 6  # candidates


class Wave(NamedTuple):
    leaves: Array
    blocks: Blocks
    candidates: Array  # a min-heap of the coded bound's bits above the position


@helper
def list_blocks(
    index: ErosIndex,
    alive: Array,
    query: CodedQuery,
    limit: float,
    wave: Wave,
    leaves: int,
    boxed: bool,
) -> int:
    """List the leaves' live blocks whose boxes are within `limit`. The nearest box comes first."""
    (numbers, lanes, squares), size = wave.blocks, index.codes.shape[2] * PAIRS
    count = nearest = 0
    box_size = index.boxes.size // len(index.boxes)
    for place in range(-2, leaves):
        if boxed and place + 2 < leaves:
            for line in range(0, min(box_size, 1536), 64):
                prefetch(index.boxes, wave.leaves[place + 2] * box_size + line)
        if place < 0:
            continue
        leaf = wave.leaves[place]
        first = np.int64(index.tree.leaves[leaf])
        wanted = bits(convert(load(alive, first, WIDTH), np.int32) > 0)
        wanted &= (1 << (index.tree.leaves[leaf + 1] - first)) - 1
        bounds = box_bounds(index.boxes[leaf], query, limit) if boxed else zeros(squares, WIDTH)
        wanted &= bits(bounds <= limit)
        if limit == np.inf and wanted:
            store(squares, 0, bounds)
            nearest = lowest_bit(wanted)
            for slot in range(WIDTH):
                nearest = (
                    slot
                    if wanted >> slot & 1 and squares[0, slot] < squares[0, nearest]
                    else nearest
                )
            nearest = count + count_bits(wanted & (1 << nearest) - 1)
        while wanted:
            number, wanted = first + lowest_bit(wanted), wanted & (wanted - 1)
            numbers[np.uint64(count)], lanes[np.uint64(count)] = number, peek(alive, number)
            count += 1
    numbers[0], numbers[nearest] = numbers[nearest], numbers[0]
    lanes[0], lanes[nearest] = lanes[nearest], lanes[0]
    for place in range(min(count, 6)):
        for line in range(0, size, 64):
            prefetch(index.codes, numbers[place] * size + line)
    return count


@inlined
def _items_in(blocks: Blocks, count: int) -> int:
    items = 0
    for place in range(count):
        items += count_bits(peek(blocks.lanes, place))
    return items


@helper
def list_candidates(
    index: ErosIndex,
    query: CodedQuery,
    limit: float,
    wave: Wave,
    count: int,
    d_min: bool,
    counts: Array,
) -> int:
    """Turn the first `count` listed blocks into a heap of their items that the codes let pass."""
    blocks, candidates, size = wave.blocks, wave.candidates, 0
    counts[0] += _items_in(blocks, count)
    if d_min:
        count = sift(index.codes, query, limit, blocks, count, True)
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
        _sink(candidates, size, place, candidates[place])
    return size


@inlined
def _sink(heap: Array, size: int, hole: int, key: int) -> None:
    while 2 * hole + 1 < size:
        child = 2 * hole + 1
        child += (child + 1 < size) & (peek(heap, child + 1) < peek(heap, child))
        if key <= peek(heap, child):
            break
        heap[hole] = peek(heap, child)
        hole = child
    heap[hole] = key


@helper
def refine(
    order: Array,
    items: Spectra,
    weights: Array,
    queries: Spectra,
    at: int,
    heap: Array,
    k: int,
    candidates: Array,
    size: int,
    found: Array,
    used: int,
) -> int:
    """Give exact distances to the candidates in rising order, while they can still be answers."""
    channels = items.channels
    while True:
        ceiling, stop = float_bits(coded_limit(heap[THRESHOLD], channels)), size
        while size and stop - size < _FETCHED_TOGETHER and candidates[0] >> 32 <= ceiling:
            least, size = candidates[0], size - 1
            _sink(candidates, size, 0, candidates[size])
            candidates[size] = order[least & 0xFFFFFFFF]  # the freed slot holds the row
            prefetch(items.offsets, candidates[size])
        if size == stop:
            return used
        for row in candidates[size:stop]:
            start = items.offsets[row] * channels
            for ahead in range(0, min(channels * channels, 16 * WIDTH), WIDTH):
                prefetch(items.vectors, start + ahead)
        for place in range(stop - 1, size - 1, -1):
            distance = d_eros(queries, at, items, candidates[place], weights, heap[THRESHOLD])
            if distance <= heap[THRESHOLD]:
                note(found, used, at, candidates[place], distance)
                offer(heap, k, distance)
                used += 1
