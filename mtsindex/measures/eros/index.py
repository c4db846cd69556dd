"""The Eros index of one segment, which database/columns.py stores and search.py reads.

It has a vantage-point tree on D_min, the eigenvectors as 8-bit *codes*, and a bounding *box* of the
codes for each block of 16 items and for each leaf.

An entry x is coded as round(127·x), and a null component as zeros. Channels go in pairs, because
processors multiply and add neighbouring 16-bit lanes in one instruction. A *stage* is the
components that are read together: one, or several if the channels are few.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from mtsindex.index.vptree import Tree, blocks_for, build_tree, is_walkable
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import in_place, inlined
from mtsindex.runtime.instructions import prefetch
from mtsindex.runtime.simd import WIDTH, peek
from mtsindex.series.eigenpairs import Eigenpairs

CODE_UNIT = 127
_LEADING_WEIGHT = 0.95  # the tree and the boxes cover the components with this much weight
_MOST_COORDINATES = 128  # of a point in the tree
_MOST_BOXED_COMPONENTS = 6  # more give tighter boxes that take longer to read
_PAIRS_A_STAGE = 9  # of channels, read between two tests of a block
_WEIGHT_SAMPLE = 512  # items that give the tree's weights
_CODE_BYTES_A_CALL = 2**25  # short calls let Ctrl-C through


class ErosIndex(NamedTuple):
    tree: Tree  # on D_min over the leading components, under the weights `roots ** 2`
    roots: Array  # float64: the square roots of the tree's weights
    codes: Array  # (stage, block, component, pair, item, 2) int8
    boxes: Array  # each block's range of codes: (leaf, component, pair, low | high, block, 2) int8
    leaf_boxes: Array  # each leaf's range, likewise, with WIDTH leaves in place of a leaf's blocks


@inlined
def fill_point(eigenpairs: Eigenpairs, row: int, roots: Array, point: Array) -> None:
    """Write √wₖ·aₖ side by side. The absolute values of two such points lie at most D_min apart."""
    channels, first = eigenpairs.channels, eigenpairs.offsets[row]
    point[:] = 0
    for component in range(min(len(roots), eigenpairs.offsets[row + 1] - first)):
        part = point[component * channels :]
        for channel in range(min(channels, len(part))):
            entry = peek(eigenpairs.vectors, (first + component) * channels + channel)
            part[channel] = roots[component] * entry


@in_place
def fill_points(eigenpairs: Eigenpairs, rows: Array, roots: Array, points: Array) -> None:
    for at in range(len(rows)):
        fill_point(eigenpairs, rows[at], roots, points[at])


@in_place
def fill_codes(
    eigenpairs: Eigenpairs, order: Array, first_block: int, stop: int, codes: Array
) -> None:
    """Encode some blocks of `order` into zeroed `codes`. Spare lanes repeat the last item."""
    channels, last, staged = eigenpairs.channels, len(order) - 1, codes.shape[2]
    for position in range(first_block * WIDTH, stop * WIDTH):
        row, later = order[min(position, last)], order[min(position + 2, last)]
        first, lane = eigenpairs.offsets[row], position % WIDTH
        for component in range(min(len(codes) * staged, eigenpairs.offsets[row + 1] - first)):
            ahead = (eigenpairs.offsets[later] + component) * channels
            for at in range(0, channels, WIDTH):
                prefetch(eigenpairs.vectors, ahead + at)
            block = codes[component // staged, position // WIDTH, component % staged]
            for channel in range(channels):
                entry = peek(eigenpairs.vectors, (first + component) * channels + channel)
                block[channel >> 1, lane, channel & 1] = np.rint(entry * CODE_UNIT)


@in_place
def fill_boxes(codes: Array, leaves: Array, boxes: Array, leaf_boxes: Array) -> None:
    for leaf in range(len(boxes)):
        for component in range(boxes.shape[1]):
            stage, within = divmod(component, codes.shape[2])
            for channel in range(2 * codes.shape[3]):
                pair, half, leaf_low, leaf_high = channel >> 1, channel & 1, CODE_UNIT, -CODE_UNIT
                box = boxes[leaf, component, pair]
                for slot in range(leaves[leaf + 1] - leaves[leaf]):
                    entries = codes[stage, leaves[leaf] + slot, within, pair]
                    low, high = CODE_UNIT, -CODE_UNIT
                    for lane in range(WIDTH):
                        low, high = min(low, entries[lane, half]), max(high, entries[lane, half])
                    box[0, slot, half], box[1, slot, half] = low, high
                    leaf_low, leaf_high = min(leaf_low, low), max(leaf_high, high)
                box = leaf_boxes[leaf // WIDTH, component, pair]
                box[0, leaf % WIDTH, half], box[1, leaf % WIDTH, half] = leaf_low, leaf_high


def _leading_weights(eigenpairs: Eigenpairs, rows: Array) -> Array:
    """Typical weights of the leading components. Any would do; close ones prune best."""
    sample = rows[:: -(-len(rows) // _WEIGHT_SAMPLE)]
    components = np.arange(eigenpairs.channels)
    places = eigenpairs.offsets[sample, None] + components
    present = places < eigenpairs.offsets[sample + 1, None]
    shares = np.zeros(places.shape)
    shares[present] = eigenpairs.values[places[present]]
    weights = (shares / np.maximum(shares.sum(axis=1, keepdims=True), 1e-300)).sum(axis=0)
    if not weights[0]:
        return np.ones(1)
    weights /= weights.sum()
    return np.asarray(weights[: np.searchsorted(np.cumsum(weights), _LEADING_WEIGHT) + 1])


def _tree(eigenpairs: Eigenpairs, rows: Array, roots: Array) -> Tree:
    coordinates = min(blocks_for(len(roots) * eigenpairs.channels) * WIDTH, _MOST_COORDINATES)
    points = np.empty((len(rows), coordinates), np.float32)
    fill_points(eigenpairs, rows, roots, points)
    tree = build_tree(points, folded=True)
    return tree._replace(order=rows[tree.order].astype(np.int32))


def _code_shape(channels: int, items: int, components: int) -> tuple[int, ...]:
    pairs = -(-channels // 2)
    stages = -(-components // max(_PAIRS_A_STAGE // pairs, 1))
    return stages, blocks_for(items), -(-components // stages), pairs, WIDTH, 2


def _codes(eigenpairs: Eigenpairs, order: Array, shape: tuple[int, ...]) -> Array:
    codes, blocks = np.zeros(shape, np.int8), shape[1]
    step = max(_CODE_BYTES_A_CALL // codes[:, 0].size, 1)
    for first in range(0, blocks, step):
        fill_codes(eigenpairs, order, first, min(first + step, blocks), codes)
    return codes


def _box_shapes(codes: Array, leaves: Array, components: int) -> list[tuple[int, ...]]:
    vector = (components, codes.shape[3], 2, WIDTH, 2)
    return [(len(leaves) - 1, *vector), (blocks_for(len(leaves) - 1), *vector)]


def _boxes(codes: Array, leaves: Array, components: int) -> tuple[Array, Array]:
    boxes, leaf_boxes = (np.zeros(each, np.int8) for each in _box_shapes(codes, leaves, components))
    fill_boxes(codes, leaves, boxes, leaf_boxes)
    return boxes, leaf_boxes


def build_eros_index(eigenpairs: Eigenpairs, rows: Array) -> ErosIndex:
    """Index the items at `rows`, of which there is at least one."""
    weights = _leading_weights(eigenpairs, rows)
    roots = np.sqrt(weights[: max(_MOST_COORDINATES // eigenpairs.channels, 1)])
    tree = _tree(eigenpairs, rows, roots)
    ranks = eigenpairs.offsets[rows + 1] - eigenpairs.offsets[rows]
    # Uncoded components only loosen a bound, so a few high ranks need not enlarge every block.
    components = max(min(int(ranks.max()), math.ceil(1.25 * ranks.mean())), 1)
    codes = _codes(eigenpairs, tree.order, _code_shape(eigenpairs.channels, len(rows), components))
    boxed = min(max(len(weights), 2), _MOST_BOXED_COMPONENTS, components)
    return ErosIndex(tree, roots, codes, *_boxes(codes, tree.leaves, boxed))


def to_arrays(index: ErosIndex) -> dict[str, Array]:
    return index.tree._asdict() | dict(zip(ErosIndex._fields[1:], index[1:], strict=True))


def from_arrays(arrays: Mapping[str, Array]) -> ErosIndex:
    tree = Tree(*(arrays[name] for name in Tree._fields))
    return ErosIndex(tree, *(arrays[name] for name in ErosIndex._fields[1:]))


def is_searchable(index: ErosIndex, eigenpairs: Eigenpairs) -> bool:
    """Whether a kernel can search the index without leaving its arrays."""
    stages, blocks, staged, *block = index.codes.shape
    return (
        is_walkable(index.tree, len(eigenpairs.offsets) - 1)
        and len(index.roots) <= eigenpairs.channels
        and blocks == blocks_for(len(index.tree.order))
        and block == [-(-eigenpairs.channels // 2), WIDTH, 2]
        and 0 < index.boxes.shape[1] <= stages * staged <= 2 * eigenpairs.channels
        and [index.boxes.shape, index.leaf_boxes.shape]
        == _box_shapes(index.codes, index.tree.leaves, index.boxes.shape[1])
    )


def broken_invariants(index: ErosIndex, eigenpairs: Eigenpairs) -> list[str]:
    """Which of the facts that make pruning safe do not hold, for an index of a whole segment."""
    tree = index.tree
    if not np.array_equal(np.sort(tree.order), np.arange(len(eigenpairs.offsets) - 1)):
        return ["the tree does not hold each item once"]
    problems = []
    if not np.array_equal(index.codes, _codes(eigenpairs, tree.order, index.codes.shape)):
        problems.append("the 8-bit codes differ from the eigenvectors")
    boxes = _boxes(index.codes, tree.leaves, index.boxes.shape[1])
    if not all(map(np.array_equal, (index.boxes, index.leaf_boxes), boxes)):
        problems.append("the boxes differ from the codes")
    points = np.empty((len(tree.order), tree.vantages.shape[1]), np.float32)
    fill_points(eigenpairs, tree.order.astype(np.int64), index.roots, points)
    runs = {~leaf: tree.leaves[leaf : leaf + 2] * WIDTH for leaf in range(len(tree.leaves) - 1)}
    for node in reversed(range(len(tree.children))):
        near, far = (runs[child] for child in tree.children[node].tolist())
        runs[node] = np.array([near[0], far[1]])
        for (first, stop), (low, high) in zip((near, far), tree.shells[node], strict=True):
            gaps = np.abs(points[first:stop]) - tree.vantages[node]
            distances = np.sqrt(np.einsum("ij,ij->i", gaps, gaps))
            if not low - 1e-4 <= distances.min() <= distances.max() <= high + 1e-4:
                return [*problems, f"items lie outside their shell at tree node {node}"]
    return problems
