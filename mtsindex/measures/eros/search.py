"""Nearest neighbours under Eros in one segment, for scanner.py.

`method="auto"` discards by the boxes of leaves, then of blocks, then by D_Eros on the 8-bit codes.
paper.py has the other methods. What is left goes to candidates.py.

A search waits mostly for memory, so each step runs over a whole batch of leaves while the data of
the next is prefetched. Leaves are taken in *rings*: each ring is the leaves left whose bound is
under a cutoff, and the cutoff rises from ring to ring. That is nearly as good as sorting them.
"""

from typing import Any

import numpy as np

from mtsindex.measures.eros.arrays import MOST_WAITING, Items, Leaves
from mtsindex.measures.eros.bounds import (
    Blocks,
    CodedQuery,
    box_bounds,
    coded_limit,
    encode,
    filter_blocks,
)
from mtsindex.measures.eros.candidates import bound_candidates, make_exact
from mtsindex.measures.eros.distance import span_of
from mtsindex.measures.eros.leaf_batch import items_in, list_blocks, list_candidates
from mtsindex.measures.eros.paper import start_query, take_leaves
from mtsindex.measures.topk import THRESHOLD
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import in_place, inlined
from mtsindex.runtime.instructions import lowest_bit
from mtsindex.runtime.simd import WIDTH, bits, load, minimum, peek, smallest, splat, store, zeros

_TAKEN = np.nan  # in place of a leaf's bound; it is within no limit
_FIRST_RING = 1 / 81  # of the way from the least bound to the limit
_WIDENING = 3  # of each ring against the one before
_GROWTH = 3  # of a batch of leaves, against all those before it
_HITS_A_LEAF = 10  # a threshold is judged once a leaf has been taken for this many of the k
_LITTLE_WEIGHT = 0.01
_FARTHEST = 2.0  # the largest squared D_Eros


@inlined
def _bound_leaves(
    leaf_boxes: Array, leaves: int, query: CodedQuery, limit: float, out: Array
) -> float:
    """Put each leaf's bound in `out`, and return the least."""
    for group in range(len(leaf_boxes)):
        store(out, group * WIDTH, box_bounds(leaf_boxes, group, query, limit))
    least = splat(np.inf, zeros(out, WIDTH))
    store(out, leaves, splat(_TAKEN, least))
    for first in range(0, leaves, WIDTH):
        least = minimum(load(out, first, WIDTH), least)
    return smallest(least)  # type: ignore[no-any-return]


@inlined
def _take_rings(
    bounds: Array, least: float, limit: float, ring: float, first: int, out: Array
) -> tuple[int, float, int]:
    """Fill `out` with leaves, going on from the leaf `first` in `ring`.

    A ring's cutoff goes from `least` at 0 to `limit` at 1. Returns the count, and where to go on.
    """
    count = 0
    while True:
        cutoff = min(least + ring * (min(limit, _FARTHEST) - least), limit) if ring < 1 else limit
        while first < len(bounds) - WIDTH:
            due = bits(load(bounds, first, WIDTH) <= cutoff)
            while due:
                leaf, due = first + lowest_bit(due), due & (due - 1)
                out[np.uint64(count)], bounds[np.uint64(leaf)] = leaf, _TAKEN
                count += 1
                if count == len(out):
                    return count, ring, first
            first += WIDTH
        if ring >= 1:
            return count, ring, first
        ring, first = max(_WIDENING * ring, _FIRST_RING), 0


@in_place
def search_eros(
    segment: Any, work: Any, batch: Any, paper: Any, far: float, turns: Array, turn: int
) -> tuple[int, int, bool]:
    """Put CANDIDATE entries with exact distances in the workspace, for the queries `turns[turn:]`.

    `batch` has the queries' vectors and offsets, then the top-k, k and counts of a `SearchState`.
    `paper` is None under "auto", which spares compiling the other methods.

    It stops at a query for which `found` may lack room, and gives up on one whose squared threshold
    stays above `far`. Returns that query's turn, the entries used, and whether it gave up.
    """
    leaf_boxes, leaves, items = segment[0], Leaves(*segment[1]), Items(*segment[2])
    coded, blocks, (listed, bounds, heap, found) = CodedQuery(*work[0]), Blocks(*work[1]), work[2:]
    (vectors, offsets, topks, k, counts), (numbers, lanes, _) = batch, blocks
    channels, order, all_leaves, used = items.channels, items.order, len(leaves.boxes), 0
    while turn < len(turns) and used + len(order) <= len(found):
        at = peek(turns, turn)
        query, topk, start = vectors[span_of(offsets, channels, at)], topks[at], used
        encode(query, channels, coded.entries, coded.norms)
        limit = coded_limit(topk[THRESHOLD], channels)
        rank = len(query) // channels  # dense.py has no bound for the components that it lacks
        may_give_up = rank > 0 and peek(items.tail_weights, rank - 1) < _LITTLE_WEIGHT
        ring, boxed, is_last = 0.0, True, False
        place = taken = size = visited = past_d_min = 0  # `place` is in a ring, or in the stack
        if paper is None:
            least = _bound_leaves(leaf_boxes, all_leaves, coded, limit, bounds)
        else:
            place, boxed = start_query(paper, at)
        while not is_last:
            if paper is None:
                out = listed[: 1 + _GROWTH * taken]
                count, ring, place = _take_rings(bounds, least, limit, ring, place, out)
            else:
                count, place = take_leaves(paper, place, taken, topk[THRESHOLD], k, listed)
            is_first, is_last, taken = not taken, not count, taken + count
            count = list_blocks(leaves, listed[:count], coded, limit, blocks, boxed)
            visited += items_in(lanes, count)
            while count or (is_last and size):
                # Without a threshold, the nearest block goes first, and gives the others one.
                singly = limit == np.inf or (paper is not None and is_first)
                now = left = 1 if singly and 0 < k <= WIDTH else count
                if paper is not None:
                    left = filter_blocks(leaves.codes, coded, limit, blocks, left, True)
                past_d_min += items_in(lanes, left)
                left = filter_blocks(leaves.codes, coded, limit, blocks, left, False)
                size = list_candidates(blocks, left, order, heap, size)
                may_wait = not is_last and size <= MOST_WAITING
                size, used = bound_candidates(
                    items, query, at, topk, k, heap, size, may_wait, found, used
                )
                count, limit = count - now, coded_limit(topk[THRESHOLD], channels)
                numbers[0], lanes[0] = peek(numbers, count), peek(lanes, count)
            is_early = not is_last and k <= _HITS_A_LEAF * taken <= all_leaves
            if may_give_up and is_early and limit > far:
                return turn, start, True
        used = make_exact(items, vectors, offsets, topks, found, start, used)
        counts[at, 0] += visited
        counts[at, 1] += past_d_min
        turn += 1
    return turn, used, False
