"""Lists the items whose sketches are near a query's, for the measures' search kernels.

The Euclidean distance of two sketches gives a lower bound on the measure, and `reach` is the
largest that an answer can have. The tree, then a bounding box for each block, prune on the leading
coordinates. Each block left sums its other coordinates until no lane is within reach.
"""

from typing import NamedTuple

import numpy as np

from mtsindex.index.vptree import MOST_DEPTH, Tree, next_leaf, start_walk
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import allocating, helper, inlined
from mtsindex.runtime.instructions import count_bits, lowest_bit, prefetch
from mtsindex.runtime.simd import WIDTH, bits, convert, load, maximum, multiply_add, store, zeros

TREE_STAGE, SKETCH_STAGE = range(2)

_DEPTH, _LEAF, _WAITING, _PICKED = range(4)  # the entries of `Walk.state`
_PICKED_IN_ORDER = 16  # a leaf's nearest few tighten the threshold; sorting the rest would not pay
_STRIDE = 8  # coordinates between two tests of a block
_SUM_ROUNDING = 1e-4  # relative error of a float32 distance, with room to spare
_POINT_ROUNDING = 1e-6  # and of a float32 point, against its length


class SketchIndex(NamedTuple):
    tree: Tree
    boxes: Array  # (leaf, leading coordinate, least or greatest, block of the leaf) float32
    lanes: Array  # (block, coordinate, lane) float32, in multiples of WIDTH coordinates


class SketchSearch(NamedTuple):
    """What a search of one index is given."""

    sketches: SketchIndex
    alive: Array  # for each block, a mask of the lanes that may be answers
    points: Array  # (query, coordinate) float32
    use_tree: bool


class Walk(NamedTuple):
    """Where one query's search stands."""

    state: Array  # the stack's depth, the next leaf of a scan, and this leaf's items left and taken
    stack: Array  # see `start_walk`
    squares: Array  # the squared sketch distances of the items that wait in the current leaf
    positions: Array  # and their places in the tree's order
    sums: Array  # one block's lanes


@allocating
def new_walk() -> Walk:
    return Walk(
        np.zeros(4, np.int64),
        np.empty((MOST_DEPTH, 2)),
        np.empty(WIDTH * WIDTH, np.float32),
        np.empty(WIDTH * WIDTH, np.int64),
        np.empty(WIDTH, np.float32),
    )


@helper
def start_query(search: SketchSearch, query: int, walk: Walk) -> float:
    """Begin a query's walk, and return what to add to its reach for the rounding of sketches.

    A sketch in reach has a norm within reach of the query's, so only the query's norm matters.
    """
    walk.state[_DEPTH] = start_walk(search.sketches.tree, walk.stack)
    walk.state[_LEAF] = walk.state[_WAITING] = 0
    squares = 0.0
    for coordinate in search.points[query]:
        squares += coordinate * coordinate
    return _POINT_ROUNDING * np.sqrt(squares) + 1e-15  # type: ignore[no-any-return]


@inlined
def _blocks_in_reach(boxes: Array, leaf: int, point: Array, limit: float) -> int:
    squares, size = zeros(boxes, WIDTH), boxes.shape[1]
    for coordinate in range(size):
        at, value = (leaf * size + coordinate) * 2 * WIDTH, point[coordinate]
        gap = maximum(load(boxes, at, WIDTH) - value, value - load(boxes, at + WIDTH, WIDTH))
        gap = maximum(gap, 0)
        squares = multiply_add(gap, gap, squares)
    return bits(squares <= limit)  # type: ignore[no-any-return]


@inlined
def _lanes_in_reach(
    lanes: Array, block: int, ahead: int, wanted: int, point: Array, limit: float, sums: Array
) -> int:
    """The `wanted` lanes within `limit`. Prefetches as much of block `ahead` as it reads here."""
    size = lanes.shape[1]
    even = odd = zeros(lanes, WIDTH)
    for first in range(0, size, _STRIDE):
        for coordinate in range(first, first + _STRIDE, 2):
            at = (block * size + coordinate) * WIDTH
            prefetch(lanes, (ahead * size + coordinate) * WIDTH)
            prefetch(lanes, (ahead * size + coordinate + 1) * WIDTH)
            gap = load(lanes, at, WIDTH) - point[coordinate]
            next_gap = load(lanes, at + WIDTH, WIDTH) - point[coordinate + 1]
            even, odd = multiply_add(gap, gap, even), multiply_add(next_gap, next_gap, odd)
        wanted &= bits(even + odd <= limit)
        if not wanted:
            return 0
    store(sums, 0, even + odd)
    return wanted


@helper
def _queue_leaf(
    search: SketchSearch, point: Array, leaf: int, limit: float, walk: Walk, counts: Array
) -> int:
    """Put a leaf's items that are in reach on the waiting list, and return how many."""
    index, first = search.sketches, search.sketches.tree.leaves[leaf]
    blocks = bits(convert(load(search.alive, first, WIDTH), np.int32) > 0)
    blocks &= (1 << (index.tree.leaves[leaf + 1] - first)) - 1
    if blocks and search.use_tree:
        blocks &= _blocks_in_reach(index.boxes, leaf, point, limit)
    waiting = 0
    while blocks:
        block = first + lowest_bit(blocks)
        blocks &= blocks - 1
        ahead = first + lowest_bit(blocks) if blocks else block + 1
        alive = np.int64(search.alive[block])
        counts[TREE_STAGE] += count_bits(alive)
        wanted = _lanes_in_reach(index.lanes, block, ahead, int(alive), point, limit, walk.sums)
        while wanted:
            lane = lowest_bit(wanted)
            wanted &= wanted - 1
            walk.squares[waiting], walk.positions[waiting] = walk.sums[lane], block * WIDTH + lane
            waiting += 1
    return waiting


@inlined
def row_ahead(search: SketchSearch, walk: Walk, later: int) -> int:
    """A row that is likely to be a candidate `later` calls from now, and so worth fetching."""
    position = walk.positions[max(walk.state[_WAITING] - later, 0)]
    return np.int64(search.sketches.tree.order[position])  # type: ignore[return-value]


@helper
def next_candidate(
    search: SketchSearch, query: int, walk: Walk, reach: float, counts: Array
) -> int:
    """The row of another item that may be within `reach`, or -1. `reach` must never grow."""
    tree, state, point = search.sketches.tree, walk.state, search.points[query]
    reach *= 1 + _SUM_ROUNDING
    limit = reach * reach
    while True:
        while state[_WAITING]:
            last = pick = state[_WAITING] - 1
            if state[_PICKED] < _PICKED_IN_ORDER:
                for other in range(last):
                    if walk.squares[other] < walk.squares[pick]:
                        pick = other
                if walk.squares[pick] > limit:
                    break
            square, position = walk.squares[pick], walk.positions[pick]
            walk.squares[pick], walk.positions[pick] = walk.squares[last], walk.positions[last]
            state[_WAITING] = last
            state[_PICKED] += 1
            if square <= limit:
                counts[SKETCH_STAGE] += 1
                return np.int64(tree.order[position])  # type: ignore[return-value]
        if search.use_tree:
            leaf, state[_DEPTH] = next_leaf(tree, point, walk.stack, state[_DEPTH], reach)
        else:
            leaf = state[_LEAF] if state[_LEAF] < len(tree.leaves) - 1 else -1
            state[_LEAF] += 1
        if leaf < 0:
            return -1
        state[_WAITING], state[_PICKED] = _queue_leaf(search, point, leaf, limit, walk, counts), 0
