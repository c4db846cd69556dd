"""Chooses the next batch of a segment's leaves for search.py.

TREE walks the vantage-point tree, and SCAN takes the leaves in stored order. AUTO gives every leaf
a lower bound from its box, then takes them in *rings*: each ring is the leaves left whose bound is
under a cutoff, and the cutoff rises from ring to ring. That is nearly as good as sorting them.
"""

from typing import Any, NamedTuple

import numpy as np

from mtsindex.index.vptree import MOST_DEPTH, Tree, next_leaf, start_walk
from mtsindex.measures.eros.bounds import box_bounds
from mtsindex.measures.eros.index import ErosIndex, fill_point
from mtsindex.measures.eros.search_inputs import AUTO, TREE, QueryBatch, coded_query, limit_of
from mtsindex.measures.topk import THRESHOLD
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import allocating, helper, inlined
from mtsindex.runtime.instructions import lowest_bit
from mtsindex.runtime.simd import WIDTH, bits, load, minimum, smallest, splat, store, zeros

_TAKEN = np.nan  # in place of a leaf's bound; it is within no limit
_FIRST_RING = 1 / 81  # of the way from the least bound to the limit
_WIDENING = 3  # of each ring against the one before
_GROWTH = 3  # of a leaf batch under AUTO, against all those before it
_FARTHEST = 2.0  # the largest squared D_Eros

_CURSOR = np.dtype(
    [
        ("task", np.int64),  # see `_run_tasks` in search.py
        ("first", np.int64),  # the leaves from this one to `stop` are due
        ("stop", np.int64),
        ("leaf", np.int64),  # the next one to look at in this ring
        ("ring", np.float64),  # the cutoff, from 0 at `least` to 1 at the limit
        ("least", np.float64),  # of the leaves' bounds
        ("taken", np.int64),  # leaves so far
        ("depth", np.int64),  # of `stack`
        ("shrink", np.float64),  # see `new_frontier`
    ]
)


class Frontier(NamedTuple):
    """The current query's progress, and the leaves that each query has left."""

    cursor: Array  # one record
    bounds: Array  # (query, leaf) float32, padded by WIDTH
    point: Array  # the query as a point of the tree
    stack: Array  # see `start_walk`


@allocating
def new_frontier(index: ErosIndex, weights: Array, queries: int) -> Frontier:
    cursor, shrink = np.empty(1, _CURSOR), np.inf
    # A true distance is at least `shrink` times the tree's, so the tree serves any weights.
    for component in range(len(index.roots)):
        shrink = min(shrink, np.sqrt(weights[component]) / index.roots[component])
    cursor[0].shrink, cursor[0].task = shrink, -1
    bounds = np.empty((queries, (len(index.leaf_boxes) + 1) * WIDTH), np.float32)
    point = np.empty(index.tree.vantages.shape[1], np.float32)
    return Frontier(cursor, bounds, point, np.empty((MOST_DEPTH, 2)))


@helper
def start_query(frontier: Frontier, index: ErosIndex, batch: QueryBatch, at: int) -> None:
    """Make all leaves due for the query `at`."""
    cursor, bounds, leaves = frontier.cursor[0], frontier.bounds[at], len(index.boxes)
    cursor.first, cursor.stop, cursor.leaf, cursor.ring = 0, leaves, 0, batch.method != AUTO
    cursor.taken = 0
    if batch.method == TREE:
        fill_point(batch.queries, at, index.roots, frontier.point)
        for place in range(len(frontier.point)):
            frontier.point[place] = abs(frontier.point[place])
        cursor.depth = start_walk(index.tree, frontier.stack)
        return
    query, limit, squares = coded_query(batch, at), limit_of(batch, at), zeros(bounds, WIDTH)
    for group in range(len(index.leaf_boxes)):
        if batch.method == AUTO:
            squares = box_bounds(index.leaf_boxes, group, query, limit)
        store(bounds, group * WIDTH, squares)
    least = splat(np.inf, squares)
    store(bounds, leaves, splat(_TAKEN, squares))
    for first in range(0, leaves, WIDTH):
        least = minimum(load(bounds, first, WIDTH), least)
    cursor.least = smallest(least)


@inlined
def restrict_to(frontier: Frontier, first: int, stop: int) -> None:
    """From now on, take those leaves from `first` to `stop` that are left, as they come."""
    cursor = frontier.cursor[0]
    cursor.first, cursor.stop, cursor.leaf, cursor.ring = first, stop, first, 1
    cursor.taken = stop  # as if late in a search, so that its leaf batches are full


@inlined
def _take_ring(bounds: Array, cutoff: float, leaf: int, stop: int, out: Array) -> tuple[int, int]:
    """List leaves within `cutoff` until `out` is full; return how many, and where to go on."""
    count = 0
    for first in range(leaf, stop, WIDTH):
        due = bits(load(bounds, first, WIDTH) <= cutoff) & (1 << min(stop - first, WIDTH)) - 1
        while due:
            leaf, due = first + lowest_bit(due), due & (due - 1)
            out[np.uint64(count)], bounds[np.uint64(leaf)] = leaf, _TAKEN
            count += 1
            if count == len(out):
                return count, leaf + 1
    return count, stop


@inlined
def _take_rings(bounds: Array, cursor: Any, limit: float, out: Array) -> int:
    count = 0
    while True:
        cutoff = cursor.least + cursor.ring * (min(limit, _FARTHEST) - cursor.least)
        cutoff = min(cutoff, limit) if cursor.ring < 1 else limit
        more, cursor.leaf = _take_ring(bounds, cutoff, cursor.leaf, cursor.stop, out[count:])
        count += more
        if count == len(out) or cursor.ring >= 1:
            return count
        cursor.ring, cursor.leaf = max(_WIDENING * cursor.ring, _FIRST_RING), cursor.first


@helper
def _take_from_tree(frontier: Frontier, tree: Tree, threshold: float, out: Array) -> int:
    cursor, point, stack = frontier.cursor[0], frontier.point, frontier.stack
    reach = threshold / cursor.shrink + 1e-6
    for count in range(len(out)):
        out[count], cursor.depth = next_leaf(tree, point, stack, cursor.depth, reach)
        if out[count] < 0:
            return count
    return len(out)


@inlined
def take_next(frontier: Frontier, index: ErosIndex, batch: QueryBatch, at: int, out: Array) -> int:
    """Put in `out` the next batch of leaves that may hold an answer; return how many there are.

    A batch shares one threshold. Under TREE and SCAN batches grow slowly, so that less is refined.
    """
    cursor = frontier.cursor[0]
    size = 1 + _GROWTH * cursor.taken if batch.method == AUTO else max(cursor.taken // 4, 1)
    out = out[: size if batch.k else len(out)]
    if batch.method == TREE:
        count = _take_from_tree(frontier, index.tree, batch.topk[at, THRESHOLD], out)
    else:
        count = _take_rings(frontier.bounds[at], cursor, limit_of(batch, at), out)
    cursor.taken += count
    return count
