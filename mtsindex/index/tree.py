"""Build and check vantage-point trees. Their layout is explained in kernels/vptree.py."""

import numpy as np

from mtsindex.kernels import vptree
from mtsindex.kernels.packed import Array, frozen
from mtsindex.kernels.simd import WIDTH
from mtsindex.kernels.vptree import MOST_DEPTH, Tree


def blocks_for(items: int) -> int:
    return -(-items // WIDTH)


def build_tree(points: Array, folded: bool = False) -> Tree:
    """Index float32 points that have a multiple of WIDTH coordinates."""
    return Tree(*(frozen(array.copy()) for array in vptree.build(points, folded)))


def block_masks(wanted: Array) -> Array:
    """Pack a flag for each position into a 16-bit mask for each block, then WIDTH empty masks."""
    masks = np.zeros(blocks_for(len(wanted)) + WIDTH, "<u2")
    packed = np.packbits(wanted, bitorder="little")
    masks.view(np.uint8)[: len(packed)] = packed
    return frozen(masks)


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
