"""Nearest neighbours under Eros in one segment.

Ever tighter bounds, all at most D_Eros: the tree's shells and each block's box (both bound D_min),
an item's D_min, and its D_Eros on the 8-bit codes. What is left gets the float64 distance.

A search waits mostly for memory. So leaves are taken in growing waves, and each step runs over a
whole wave while the data of the next step is fetched. TREE walks the tree to its end. AUTO leaves
it once it has given a good threshold, and tests the boxes of the other leaves, a group of 16 at
a time. In a batch, all queries sweep a few groups while those are in the cache, and then move on.
"""

from typing import NamedTuple

import numpy as np

from mtsindex.kernels.best import FOUND, THRESHOLD, drop_beaten, note, offer, with_room
from mtsindex.kernels.eros_bounds import (
    PAIRS,
    Blocks,
    CodedQuery,
    box_bounds,
    coded_limit,
    encode,
    sift,
)
from mtsindex.kernels.eros_codes import ErosIndex, fill_point
from mtsindex.kernels.eros_distance import d_eros
from mtsindex.kernels.instructions import count_bits, float_bits, lowest_bit, prefetch
from mtsindex.kernels.jit import helper, inlined, kernel
from mtsindex.kernels.packed import Array
from mtsindex.kernels.simd import WIDTH, bits, convert, load, peek, store, zeros
from mtsindex.kernels.spectra import Spectra
from mtsindex.kernels.vptree import MOST_DEPTH, next_leaf, start_walk

AUTO, TREE, SCAN = range(3)

_MOST_LEAVES = 2 * WIDTH  # in a wave
_WALKED = 8  # the largest wave that AUTO takes from the tree
_MOST_ITEMS = _MOST_LEAVES * WIDTH * WIDTH
_CACHE_BYTES = 600_000
_FETCHED_TOGETHER = 6  # candidates


class Wave(NamedTuple):
    leaves: Array
    blocks: Blocks
    candidates: Array  # a min-heap of the coded bound's bits above the position


@helper
def _list_blocks(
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
def _list_candidates(
    index: ErosIndex,
    query: CodedQuery,
    limit: float,
    wave: Wave,
    count: int,
    method: int,
    counts: Array,
) -> int:
    """Turn the first `count` listed blocks into a heap of their items that the codes let pass."""
    blocks, candidates, size = wave.blocks, wave.candidates, 0
    counts[0] += _items_in(blocks, count)
    if method != AUTO:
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
def _refine(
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


@helper
def _walk(
    index: ErosIndex,
    point: Array,
    stack: Array,
    depth: int,
    reach: float,
    unlisted: Array,
    out: Array,
) -> tuple[int, int]:
    """List the tree's next leaves in `out`; return how many, and the stack's depth.

    `unlisted` has a mask for each group, of the leaves that may still need a visit.
    """
    for count in range(len(out)):
        leaf, depth = next_leaf(index.tree, point, stack, depth, reach)
        if leaf < 0:
            unlisted[:] = 0
            return count, depth
        out[count] = leaf
        unlisted[leaf // WIDTH] &= ~(1 << leaf % WIDTH)
    return len(out), depth


@helper
def _sweep(
    index: ErosIndex,
    query: CodedQuery,
    limit: float,
    unlisted: Array,
    group: int,
    out: Array,
    boxed: bool,
) -> tuple[int, int]:
    """List leaves in stored order from `group` on; return how many, and where to go on."""
    count = 0
    while group < len(unlisted) and count < len(out):
        leaves = unlisted[group]
        if boxed and leaves:
            leaves &= bits(box_bounds(index.leaf_boxes[group], query, limit) <= limit)
        while leaves and count < len(out):
            out[count], leaves = group * WIDTH + lowest_bit(leaves), leaves & (leaves - 1)
            count += 1
        unlisted[group] = leaves
        group += leaves == 0
    return count, group


@inlined
def _groups_in_cache(index: ErosIndex, rest: Array) -> int:
    """How many groups of WIDTH leaves a core's cache holds, counting the codes that get read."""
    components = 1
    while components < len(index.codes) and rest[components - 1] > 0.01:
        components += 1
    return max(_CACHE_BYTES * len(index.leaf_boxes) // (components * index.codes[0].size), 1)


@kernel
def search_eros(
    index: ErosIndex,
    items: Spectra,
    alive: Array,
    weights: Array,
    method: int,
    queries: Spectra,
    best: Array,
    k: int,
    counts: Array,
) -> Array:
    """Return the FOUND items, with exact distances. `alive` has a 16-bit mask for each block.

    Adds to each query's `counts` the items visited, and those refined.
    """
    tree, channels, listed = index.tree, items.channels, (_MOST_LEAVES + 1) * WIDTH
    coded, groups = encode(queries, weights, index.codes), len(index.leaf_boxes)
    point, stack = np.empty(tree.vantages.shape[1], np.float32), np.empty((MOST_DEPTH, 2))
    lists, waiting = np.zeros((3, listed), np.int64), np.empty((len(best), groups), np.int64)
    blocks = Blocks(lists[0], lists[1], np.empty((listed, WIDTH), np.float32))
    wave = Wave(lists[2], blocks, np.empty(_MOST_ITEMS + 1, np.int64))
    # Distances under other weights are at least the tree's own times this, so it needs no rebuild.
    shrink = np.inf
    for component in range(len(index.roots)):
        shrink = min(shrink, np.sqrt(weights[component]) / index.roots[component])

    found, used = np.empty(WIDTH * WIDTH, FOUND), 0
    span = groups if method == TREE or len(best) == 1 else _groups_in_cache(index, coded.rest)
    for turn in range(-(-groups // span) * len(best)):
        at, group = turn % len(best), turn // len(best) * span
        heap, unlisted, stop = best[at], waiting[at], min(group + span, groups)
        query = CodedQuery(coded.entries[at], coded.norms[at], coded.weights, coded.rest)
        depth, size, walking = 0, _MOST_LEAVES, group == 0 and method != SCAN
        if group == 0:
            for each in range(groups):
                unlisted[each] = (1 << min(len(index.boxes) - each * WIDTH, WIDTH)) - 1
            fill_point(queries, at, index.roots, point)
            depth, size = start_walk(tree, stack), 1
        while True:
            limit = coded_limit(heap[THRESHOLD], channels)
            walking &= method == TREE or size <= _WALKED or (limit == np.inf and k > 0)
            if walking:
                reach = heap[THRESHOLD] / shrink + 1e-6
                leaves, depth = _walk(
                    index, point, stack, depth, reach, unlisted, wave.leaves[:size]
                )
            else:
                leaves, group = _sweep(
                    index, query, limit, unlisted[:stop], group, wave.leaves[:size], method == AUTO
                )
            if not leaves:
                break
            count = _list_blocks(index, alive, query, limit, wave, leaves, method != SCAN)
            while count:
                # Without a threshold, the nearest block goes first, and gives the others one.
                taken = 1 if limit == np.inf and 0 < k <= WIDTH else count
                candidates = _list_candidates(index, query, limit, wave, taken, method, counts[at])
                if used + candidates > len(found):
                    used = drop_beaten(found, 0, used, best)
                    found = with_room(found, used, used + candidates)
                used = _refine(
                    tree.order,
                    items,
                    weights,
                    queries,
                    at,
                    heap,
                    k,
                    wave.candidates,
                    candidates,
                    found,
                    used,
                )
                count, limit = count - taken, coded_limit(heap[THRESHOLD], channels)
                blocks.numbers[0], blocks.lanes[0] = blocks.numbers[count], blocks.lanes[count]
            size = min(2 * size, _MOST_LEAVES)
    return found[: drop_beaten(found, 0, used, best)]
