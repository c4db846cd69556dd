"""Nearest neighbours under Eros in one segment.

Ever tighter bounds, all at most D_Eros: the tree's shells and each block's box (both bound D_min),
an item's D_min, and its D_Eros on the 8-bit codes. What is left gets the float64 distance.

A search waits mostly for memory. So leaves are taken in growing waves, and each step runs over a
whole wave while the data of the next step is fetched. TREE walks the tree to its end. AUTO leaves
it once it has given a good threshold, and tests the boxes of the other leaves, a group of 16 at
a time. In a batch, all queries sweep some leaves while those are in the cache, and then move on.
"""

import numpy as np

from mtsindex.kernels.best import FOUND, THRESHOLD, drop_beaten, with_room
from mtsindex.kernels.eros_bounds import (
    Blocks,
    CodedQuery,
    box_bounds,
    coded_limit,
    encode,
)
from mtsindex.kernels.eros_codes import ErosIndex, fill_point
from mtsindex.kernels.eros_wave import Wave, list_blocks, list_candidates, refine
from mtsindex.kernels.instructions import lowest_bit
from mtsindex.kernels.jit import helper, inlined, kernel
from mtsindex.kernels.packed import Array
from mtsindex.kernels.simd import WIDTH, bits
from mtsindex.kernels.spectra import Spectra
from mtsindex.kernels.vptree import MOST_DEPTH, next_leaf, start_walk

AUTO, TREE, SCAN = range(3)

_MOST_LEAVES = 2 * WIDTH  # in a wave
_WALKED = 8  # the largest wave that AUTO takes from the tree
_MOST_ITEMS = _MOST_LEAVES * WIDTH * WIDTH
_FEWEST_LEAVES = 4  # that a batch sweeps together
_CACHE_BYTES = 600_000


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
    stop: int,
    out: Array,
    boxed: bool,
) -> tuple[int, int]:
    """List leaves from `group` up to the leaf `stop`; return how many, and where to go on."""
    count = 0
    while group * WIDTH < stop and count < len(out):
        leaves, due = unlisted[group], (1 << min(stop - group * WIDTH, WIDTH)) - 1
        if boxed and leaves & due:
            leaves &= bits(box_bounds(index.leaf_boxes[group], query, limit) <= limit)
        while leaves & due and count < len(out):
            out[count], leaves = group * WIDTH + lowest_bit(leaves), leaves & (leaves - 1)
            count += 1
        unlisted[group] = leaves
        group += leaves & due == 0
    return count, group


@inlined
def _leaves_in_cache(index: ErosIndex, rest: Array) -> int:
    """How many leaves a core's cache holds, counting the codes that get read."""
    components = 1
    while components < len(index.codes) and rest[components - 1] > 0.01:
        components += 1
    return max(
        _CACHE_BYTES * len(index.boxes) // (components * index.codes[0].size), _FEWEST_LEAVES
    )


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
    all_leaves = len(index.boxes)
    span = all_leaves if method == TREE or len(best) == 1 else _leaves_in_cache(index, coded.rest)
    for turn in range(-(-all_leaves // span) * len(best)):
        at, start = turn % len(best), turn // len(best) * span
        heap, unlisted, group, stop = (
            best[at],
            waiting[at],
            start // WIDTH,
            min(start + span, all_leaves),
        )
        query = CodedQuery(coded.entries[at], coded.norms[at], coded.weights, coded.rest)
        depth, size, walking = 0, _MOST_LEAVES, start == 0 and method != SCAN
        if start == 0:
            for each in range(groups):
                unlisted[each] = (1 << min(all_leaves - each * WIDTH, WIDTH)) - 1
            fill_point(queries, at, index.roots, point)
            depth, size = start_walk(tree, stack), 1
        done = 0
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
                    index, query, limit, unlisted, group, stop, wave.leaves[:size], method == AUTO
                )
            if not leaves:
                break
            count = list_blocks(index, alive, query, limit, wave, leaves, method != SCAN)
            while count:
                # Without a threshold, the nearest block goes first, and gives the others one.
                singly = limit == np.inf or (method != AUTO and not done)
                taken = 1 if singly and 0 < k <= WIDTH else count
                candidates = list_candidates(
                    index, query, limit, wave, taken, method != AUTO, counts[at]
                )
                if used + candidates > len(found):
                    used = drop_beaten(found, 0, used, best)
                    found = with_room(found, used, used + candidates)
                used = refine(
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
            # A wave shares one threshold. TREE and SCAN grow slowly, so that they refine less.
            done += leaves
            size = min(2 * size if method == AUTO else max(size, done // 4), _MOST_LEAVES)
    return found[: drop_beaten(found, 0, used, best)]
