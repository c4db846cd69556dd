"""A Euclidean vantage-point tree in flat arrays, for sketch.py and measures/eros/index.py.

`order` lists the points so that every subtree is one run of it. Runs are cut at multiples of WIDTH,
a *block*, and a leaf holds at most WIDTH blocks, so one vector covers a block's points or a leaf's
blocks. Splitting goes on below the leaves, which keeps each block's points alike. A *shell* is the
range of distances from a node's vantage point to the points on one of its sides.

A *folded* tree holds the points' absolute values, and its queries must be absolute values too. Its
small nodes are split on the signed points, so that their points are alike in sign as well. The two
shells of such a node may overlap.
"""

from typing import Any, NamedTuple

import numpy as np

from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import helper, in_place, inlined
from mtsindex.runtime.instructions import prefetch
from mtsindex.runtime.simd import WIDTH, absolute, load, multiply_add, peek, store, total, zeros

MOST_DEPTH = 256  # a split leaves at most 7/8 on one side
_SAMPLE = 128  # points that place a vantage point; more are slower to build from
_POWER_STEPS = 5  # of power iteration, for a node's main axis
_SMALL_NODE_DIVISOR = 16  # a node is small if it holds at most 1/16 of all points
_ALIGNED_SHARE = 0.4  # a coordinate with this share of the main axis's variance replaces it
_STANDOFF = 8  # from the sample's mean to the vantage point, in radii of the sample
_ROUNDING = 1e-5  # relative error of a float32 distance, with room to spare
_LEAF = WIDTH * WIDTH  # points, at most
_FILL_UP_TO = 8 * _LEAF  # a small node with at most this many points is cut into full leaves


class Tree(NamedTuple):
    vantages: Array  # (node, coordinate) float32, in multiples of WIDTH coordinates
    children: Array  # (node, side) int32: a later node, or ~leaf; side 0 is the nearer
    shells: Array  # (node, side, 2) float32: that side's least and greatest distance
    leaves: Array  # int32: each leaf's first block, then the number of blocks
    order: Array  # int32: position -> point


@inlined
def _load_folded(points: Array, at: int, folded: bool) -> Any:
    run = load(points, at, WIDTH)
    return absolute(run) if folded else run


@inlined
def _distance(left: Array, i: int, right: Array, j: int, folded: bool) -> float:
    size, squares = left.shape[-1], zeros(left, WIDTH)
    for at in range(0, size, WIDTH):
        gap = _load_folded(left, i * size + at, folded) - _load_folded(right, j * size + at, folded)
        squares = multiply_add(gap, gap, squares)
    return np.sqrt(total(squares))  # type: ignore[no-any-return]


@inlined
def _dot(rows: Array, row: int, other: Array) -> float:
    products = zeros(rows, WIDTH)
    for at in range(0, len(other), WIDTH):
        run = load(rows, row * len(other) + at, WIDTH)
        products = multiply_add(run, load(other, at, WIDTH), products)
    return total(products)  # type: ignore[no-any-return]


class _Scratch(NamedTuple):
    """What a build works in. A kernel that allocates nothing is far quicker to compile."""

    sample: Array  # (_SAMPLE, coordinate) float32
    vectors: Array  # three more points
    shares: Array  # float32, for each point of the sample
    distances: Array  # (2, point) float32
    moved: Array  # int32, for each point
    starts: Array  # int64, for the radix sort
    pending: Array  # a stack of runs of `order`, each with its slot in `children`


@helper
def _place_vantage(
    points: Array,
    rows: Array,
    folded: bool,
    sample: Array,
    vectors: Array,
    shares: Array,
    vantage: Array,
) -> None:
    """Put the vantage point far out along the main axis of `rows`, where they spread the most.

    The shells are then nearly flat, which gives tighter blocks than using one of the points would.
    Above the leaves, a single coordinate that spreads them nearly as much gives tighter boxes.
    """
    count, size = min(_SAMPLE, len(rows)), points.shape[1]
    mean, spreads, axis, zero = vectors[0], vectors[1], vectors[2], zeros(vectors, WIDTH)
    for place in range(0, vectors.size, WIDTH):
        store(vectors, place, zero)
    for at in range(count):
        row = rows[at * len(rows) // count]
        for place in range(0, size, WIDTH):
            run = _load_folded(points, row * size + place, folded)
            store(sample, at * size + place, run)
            store(mean, place, multiply_add(run, 1 / count, load(mean, place, WIDTH)))
    farthest, radius = 0, 0.0
    for at in range(count):
        distance, shares[at] = _distance(sample, at, vectors, 0, False), 0
        if distance > radius:
            farthest, radius = at, distance
        for place in range(0, size, WIDTH):
            run = load(sample, at * size + place, WIDTH) - load(mean, place, WIDTH)
            store(sample, at * size + place, run)
            store(spreads, place, load(spreads, place, WIDTH) + run * run)
    shares[farthest] = 1
    for _ in range(_POWER_STEPS):
        for place in range(0, size, WIDTH):
            run = zero
            for at in range(count):
                run = multiply_add(load(sample, at * size + place, WIDTH), peek(shares, at), run)
            store(axis, place, run)
        norm = np.sqrt(_dot(vectors, 2, axis)) + 1e-18
        for at in range(count):
            shares[at] = _dot(sample, at, axis) / norm
    widest = 0
    for place in range(size):
        widest = place if spreads[place] > spreads[widest] else widest
    if len(rows) > _LEAF and spreads[widest] > _ALIGNED_SHARE * norm:
        for place in range(0, size, WIDTH):
            store(axis, place, zero)
        axis[widest] = norm
    # Away from 0, so that folding the vantage keeps it on the same side of the points.
    standoff = np.copysign(radius * _STANDOFF / norm, _dot(vectors, 2, mean))
    for place in range(0, size, WIDTH):
        store(
            vantage,
            place,
            multiply_add(load(axis, place, WIDTH), standoff, load(mean, place, WIDTH)),
        )


@helper
def _sort_by(distances: Array, rows: Array, keys: Array, moved: Array, starts: Array) -> None:
    """Sort both arrays by distance, to 16 bits of the range: a radix sort in two passes.

    `keys` and `moved` are scratch arrays like those two.
    """
    low, high = np.inf, 0.0
    for distance in distances:
        low, high = min(low, distance), max(high, distance)
    scale = 65535 / (high - low) if high > low else 0.0
    for shift in range(0, 16, 8):
        for digit in range(len(starts)):
            starts[digit] = 0
        for distance in distances:
            starts[1 + (int((distance - low) * scale) >> shift & 255)] += 1
        for digit in range(256):
            starts[digit + 1] += starts[digit]
        for at in range(len(rows)):
            digit = int((distances[at] - low) * scale) >> shift & 255
            keys[starts[digit]], moved[starts[digit]] = distances[at], rows[at]
            starts[digit] += 1
        keys, moved, distances, rows = distances, rows, keys, moved


@helper
def _choose_cut(distances: Array, fill_leaves: bool) -> int:
    """The block boundary that best separates the sorted distances, so clusters stay whole.

    With `fill_leaves`, only cuts that need no more leaves in total are considered.
    """
    count, whole = len(distances), 0.0
    for distance in distances:
        whole += distance
    cut, best, near = max(count // (2 * WIDTH), 1) * WIDTH, 0.0, 0.0
    for at in range(1, count):
        near += distances[at - 1]
        adds_leaf = fill_leaves and -at % _LEAF + (at - count) % _LEAF >= _LEAF
        if at % WIDTH == 0 and count <= 8 * at <= 7 * count and not adds_leaf:
            gap = near / at - (whole - near) / (count - at)
            separation = gap * gap * at * (count - at)
            if separation > best:
                cut, best = at, separation
    return cut


@in_place
def _build(points: Array, folded: bool, tree: Tree, scratch: _Scratch) -> int:
    """Fill `tree`, starting from the one run on the stack. Returns the number of nodes."""
    vantages, children, shells, leaves, order = tree
    sample, vectors, shares, distances, moved, starts, pending = scratch
    nodes, leaf_count, depth, below_leaf = 0, 0, 1, -2
    while depth:
        depth -= 1
        first, stop, slot = pending[depth, 0], pending[depth, 1], pending[depth, 2]
        is_node = stop - first > _LEAF
        if slot >= 0:
            children[slot // 2, slot % 2] = nodes if is_node else ~leaf_count
        if slot != below_leaf and not is_node:
            leaves[leaf_count] = first // WIDTH
            leaf_count += 1
        if stop - first <= WIDTH:
            continue
        rows, radii = order[first:stop], distances[0, first:stop]
        unsigned = folded and is_node and len(rows) * _SMALL_NODE_DIVISOR > len(points)
        _place_vantage(points, rows, unsigned, sample, vectors, shares, vantages[nodes])
        for at in range(len(rows)):
            for ahead in range(0, points.shape[1], WIDTH):
                prefetch(points, rows[min(at + 8, len(rows) - 1)] * points.shape[1] + ahead)
            radii[at] = _distance(vantages, nodes, points, rows[at], unsigned)
        _sort_by(radii, rows, distances[1, first:stop], moved[first:stop], starts)
        cut = _choose_cut(radii, folded and not unsigned and _LEAF < len(rows) <= _FILL_UP_TO)
        for side in range(2):  # the near side goes on top
            run, depth = pending[depth], depth + 1
            run[0], run[1] = (first, first + cut) if side else (first + cut, stop)
            run[2] = 2 * nodes + 1 - side if is_node else below_leaf
        if is_node:
            for side in range(2):
                shells[nodes, side, 0], shells[nodes, side, 1] = np.inf, 0
            for at in range(len(rows)):
                if folded and not unsigned:
                    radii[at] = _distance(vantages, nodes, points, rows[at], True)
                shell = shells[nodes, int(at >= cut)]
                shell[0], shell[1] = min(shell[0], radii[at]), max(shell[1], radii[at])
            for at in range(0, points.shape[1], WIDTH):
                store(vantages[nodes], at, _load_folded(vantages[nodes], at, folded))
            nodes += 1
    return nodes


@inlined
def start_walk(tree: Tree, stack: Array) -> int:
    """Push the root on `stack`, whose rows are (node, bound). Return the stack's size."""
    stack[0, 0], stack[0, 1] = 0 if len(tree.children) else ~0, 0
    return 1


@inlined
def next_leaf(tree: Tree, point: Array, stack: Array, depth: int, reach: float) -> tuple[int, int]:
    """The next leaf that may hold a point within `reach`, or -1; and the stack's new size.

    By the triangle inequality, no point of a shell is nearer than the query is to the shell.
    """
    while depth:
        depth -= 1
        node, bound = int(stack[depth, 0]), stack[depth, 1]
        if bound > reach:
            continue
        if node < 0:
            return ~node, depth
        distance, shells = _distance(tree.vantages, node, point, 0, False), tree.shells[node]
        nearer = int(2 * distance > shells[0, 1] + shells[1, 0])
        for side in (1 - nearer, nearer):
            gap = max(shells[side, 0] - distance, distance - shells[side, 1])
            stack[depth, 0] = tree.children[node, side]
            stack[depth, 1] = max(bound, gap - _ROUNDING * (distance + shells[side, 1]))
            depth += 1
    return -1, 0


def blocks_for(items: int) -> int:
    return -(-items // WIDTH)


def build_tree(points: Array, folded: bool = False) -> Tree:
    """Index float32 points that have a multiple of WIDTH coordinates."""
    (count, size), blocks = points.shape, blocks_for(len(points))
    tree = Tree(
        np.empty((blocks, size), np.float32),
        np.empty((blocks, 2), np.int32),
        np.empty((blocks, 2, 2), np.float32),
        np.full(blocks + 1, blocks, np.int32),
        np.arange(count, dtype=np.int32),
    )
    scratch = _Scratch(
        np.empty((_SAMPLE, size), np.float32),
        np.empty((3, size), np.float32),
        np.empty(_SAMPLE, np.float32),
        np.empty((2, count), np.float32),
        np.empty(count, np.int32),
        np.empty(257, np.int64),
        np.empty((MOST_DEPTH, 3), np.int64),
    )
    scratch.pending[0] = 0, count, -1  # the root has no slot
    nodes = _build(points, folded, tree, scratch)
    used = *(each[:nodes] for each in tree[:3]), tree.leaves[: nodes + 2], tree.order
    return Tree(*(array.copy() for array in used))


def block_masks(wanted: Array) -> Array:
    """Pack a flag for each position into a 16-bit mask for each block, then WIDTH empty masks."""
    masks = np.zeros(blocks_for(len(wanted)) + WIDTH, "<u2")
    packed = np.packbits(wanted, bitorder="little")
    masks.view(np.uint8)[: len(packed)] = packed
    return masks


def live_masks(tree: Tree, live: Array | None) -> Array:
    """The block masks for a flag on each row, or for all rows."""
    return block_masks(np.ones(len(tree.order), bool) if live is None else live[tree.order])


def is_walkable(tree: Tree, items: int) -> bool:
    """Whether a kernel can walk the tree without leaving its arrays. Takes linear time."""
    nodes, leaves = len(tree.children), tree.leaves
    if not (
        tree.vantages.shape[0] == nodes == len(leaves) - 2
        and tree.vantages.shape[1] % WIDTH == 0
        and (tree.children.shape, tree.shells.shape) == ((nodes, 2), (nodes, 2, 2))
        and (leaves[0], leaves[-1]) == (0, blocks_for(len(tree.order)))
        and 1 <= np.diff(leaves).min() <= np.diff(leaves).max() <= WIDTH
        and 0 <= tree.order.min() <= tree.order.max() < items
    ):
        return False
    if not nodes:
        return True
    everything_but_the_root = np.delete(np.arange(~nodes, nodes), nodes + 1)
    if not np.array_equal(np.sort(tree.children, axis=None), everything_but_the_root):
        return False
    level = np.zeros(1, np.int32)
    for _ in range(MOST_DEPTH - 2):
        level = tree.children[level].ravel()
        if not len(level := level[level >= 0]):
            return True
    return False
