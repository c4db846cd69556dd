"""Nearest neighbours under Eros in one segment.

Ever tighter bounds, all at most D_Eros: the tree's shells and each block's box (both bound D_min),
an item's D_min, and its D_Eros on the 8-bit codes. What is left gets the float64 distance.

Rounding moves a coded eigenvector by at most √channels / 254. Both distances obey the triangle
inequality and the weights sum to 1, so that is also the most by which a coded distance errs.
"""

from typing import Any

import numpy as np

from mtsindex.kernels.best import FOUND, THRESHOLD, drop_beaten, note, offer, with_room
from mtsindex.kernels.eros_codes import CODE_UNIT, ErosIndex, fill_point
from mtsindex.kernels.eros_distance import d_eros
from mtsindex.kernels.instructions import (
    count_bits,
    load_pair,
    lowest_bit,
    pair_products,
    prefetch,
)
from mtsindex.kernels.jit import helper, inlined, kernel
from mtsindex.kernels.packed import Array
from mtsindex.kernels.simd import (
    WIDTH,
    absolute,
    bits,
    convert,
    load,
    maximum,
    multiply_add,
    select,
    splat,
    store,
    zeros,
)
from mtsindex.kernels.spectra import Spectra
from mtsindex.kernels.vptree import MOST_DEPTH, next_leaf, start_walk

AUTO, TREE, SCAN = range(3)

_PAIRS = 2 * WIDTH
_FINER = 128  # the query has this many steps to each of a code's
_QUERY_UNIT = CODE_UNIT * _FINER
_NEGLIGIBLE_REST = 0.01  # of the threshold's square: later components will hardly discard more


@inlined
def _box_bounds(boxes: Array, query: Array, rank: int, weights: Array, limit: float) -> Any:
    """For each block of a leaf, a bound on the squared D_min of its coded items."""
    pairs, squares = boxes.shape[1], zeros(weights, WIDTH)
    for component in range(min(rank, len(boxes))):
        gaps = convert(zeros(query, WIDTH), np.int32)
        for at in range(component * pairs, (component + 1) * pairs):
            entry = absolute(load_pair(query, 2 * at))
            low = convert(load(boxes, 2 * at * _PAIRS, _PAIRS), np.int16) * _FINER
            high = convert(load(boxes, (2 * at + 1) * _PAIRS, _PAIRS), np.int16) * _FINER
            gap = maximum(maximum(low - entry, entry - high), 0)
            gaps += pair_products(gap, gap)
        share = weights[component] * (1 / _QUERY_UNIT**2)
        squares = multiply_add(convert(gaps, np.float32), share, squares)
        if not bits(squares <= limit):
            break
    return squares


@inlined
def _coded_bounds(
    block: Array, query: Array, rank: int, weights: Array, limit: float, lanes: int, d_min: bool
) -> Any:
    """Sum squared D_min or D_Eros a component at a time, until none of `lanes` is within `limit`.

    `weights` has three rows: the weights, the sum of those that follow, and the query's ‖aₖ‖².
    """
    pairs, squares = block.shape[1], zeros(weights, WIDTH)
    for component in range(len(block)):
        products = norms = convert(zeros(query, WIDTH), np.int32)
        for at in range(component * pairs, (component + 1) * pairs):
            entry = load_pair(query, 2 * at)
            code = convert(load(block, at * _PAIRS, _PAIRS), np.int16)
            if d_min:
                entry, code = absolute(entry), absolute(code)
            products += pair_products(entry, code)
            norms += pair_products(code, code)
        if component < rank:
            cross = convert(absolute(products), np.float32) * (-2 / (CODE_UNIT * _QUERY_UNIT))
            own = multiply_add(convert(norms, np.float32), 1 / CODE_UNIT**2, weights[2, component])
            apart = select(norms < 1, 2, own + cross)
        else:
            apart = select(norms < 1, 0, splat(2, squares))
        squares = multiply_add(apart, weights[0, component], squares)
        if not bits(squares <= limit) & lanes:
            break
        if 2 * weights[1, component] < _NEGLIGIBLE_REST * min(limit, 2):
            break
    return squares


@helper
def _encode(queries: Spectra, at: int, query: Array, norms: Array) -> int:
    """Write a query's leading eigenvectors in 16 bits, with their squared norms; return its rank."""
    first, channels = queries.offsets[at], queries.channels
    rank = queries.offsets[at + 1] - first
    for component in range(min(rank, len(query))):
        vector, squares = queries.vectors[(first + component) * channels :], 0
        for channel in range(channels):
            entry = np.int32(np.rint(vector[channel] * _QUERY_UNIT))
            query[component, channel] = entry
            squares += entry * entry
        norms[component] = squares / _QUERY_UNIT**2
    return rank  # type: ignore[no-any-return]


@inlined
def _coded_limit(best: Array, channels: int) -> float:
    """The square of the largest coded distance that may belong to an answer."""
    reach = best[THRESHOLD] + np.sqrt(channels) * (0.5 / CODE_UNIT + 0.5 / _QUERY_UNIT)
    return np.float32(reach * reach * (1 + 1e-3) + 1e-5)  # type: ignore[return-value]


@inlined
def _take_least(values: Array, lanes: int) -> tuple[int, int]:
    """The lane of `lanes` with the least value, and the other lanes."""
    least, others = lowest_bit(lanes), lanes & (lanes - 1)
    while others:
        lane, others = lowest_bit(others), others & (others - 1)
        least = lane if values[lane] < values[least] else least
    return least, lanes & ~(1 << least)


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
    tree, channels = index.tree, items.channels
    _, components, pairs, _, _ = index.codes.shape
    query = np.zeros((components, 2 * pairs), np.int16)
    point, stack = np.empty(tree.vantages.shape[1], np.float32), np.empty((MOST_DEPTH, 2))
    block_bounds, item_bounds = np.empty(WIDTH, np.float32), np.empty(WIDTH, np.float32)
    narrow, rest = np.zeros((3, channels), np.float32), 0.0
    for component in range(channels - 1, -1, -1):
        narrow[0, component], narrow[1, component] = weights[component], rest
        rest += weights[component]
    # Distances under other weights are at least the tree's own times this, so it needs no rebuild.
    shrink = np.inf
    for component in range(len(index.roots)):
        shrink = min(shrink, np.sqrt(weights[component]) / index.roots[component])

    found, used = np.empty(2 * WIDTH * WIDTH, FOUND), 0
    for at in range(len(best)):
        heap, rank = best[at], _encode(queries, at, query, narrow[2])
        fill_point(queries, at, index.roots, point)
        first_found, depth, leaf, visited, refined = used, start_walk(tree, stack), -1, 0, 0
        while True:
            if method == SCAN:
                leaf = leaf + 1 if leaf + 2 < len(tree.leaves) else -1
            else:
                leaf, depth = next_leaf(tree, point, stack, depth, heap[THRESHOLD] / shrink + 1e-6)
            if leaf < 0:
                break
            first_block, limit = tree.leaves[leaf], _coded_limit(heap, channels)
            blocks = bits(convert(load(alive, first_block, WIDTH), np.int32) > 0)
            blocks &= (1 << (tree.leaves[leaf + 1] - first_block)) - 1
            if not blocks:
                continue
            bounds = _box_bounds(
                index.boxes[leaf], query, rank * (method != SCAN), narrow[0], limit
            )
            store(block_bounds, 0, bounds)
            blocks &= bits(bounds <= limit)
            ahead = blocks
            while ahead:
                start, ahead = (first_block + lowest_bit(ahead)) * components, ahead & (ahead - 1)
                for line in range(0, min(2 * pairs * _PAIRS, 768), 64):
                    prefetch(index.codes, start * pairs * _PAIRS + line)
            if used + WIDTH * WIDTH > len(found):
                used = drop_beaten(found, first_found, used, heap[THRESHOLD])
                found = with_room(found, used, used - first_found + WIDTH * WIDTH)
            while blocks:
                slot, blocks = _take_least(block_bounds, blocks)
                if block_bounds[slot] > limit:
                    break
                block = first_block + slot
                codes, lanes = index.codes[block], np.int64(alive[block])
                visited += count_bits(lanes)
                if method != AUTO:
                    lanes &= bits(
                        _coded_bounds(codes, query, rank, narrow, limit, lanes, True) <= limit
                    )
                    if not lanes:
                        continue
                refined += count_bits(lanes)
                bounds = _coded_bounds(codes, query, rank, narrow, limit, lanes, False)
                store(item_bounds, 0, bounds)
                lanes &= bits(bounds <= limit)
                while lanes:
                    lane, lanes = _take_least(item_bounds, lanes)
                    if item_bounds[lane] > limit:
                        break
                    row = np.int64(tree.order[block * WIDTH + lane])
                    distance = d_eros(queries, at, items, row, weights, heap[THRESHOLD])
                    if distance <= heap[THRESHOLD]:
                        note(found, used, at, row, distance)
                        used += 1
                        offer(heap, k, distance)
                        limit = _coded_limit(heap, channels)
        used = drop_beaten(found, first_found, used, heap[THRESHOLD])
        counts[at, 0] += visited
        counts[at, 1] += refined
    return found[:used]
