"""Chooses leaves for search.py under the paper's two methods, which also test each item's D_min.

"tree" walks the vantage-point tree, and "scan" takes the leaves in stored order, without boxes.
"""

from typing import Any, NamedTuple

import numpy as np

from mtsindex.index.vptree import MOST_DEPTH, Tree, next_leaf, start_walk
from mtsindex.measures.eros.index import ErosIndex, fill_point
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import helper
from mtsindex.series.eigenpairs import Eigenpairs


class Walk(NamedTuple):
    uses_tree: bool
    tree: Any  # a `Tree`, and `Eigenpairs`, as plain tuples
    queries: Any
    roots: Array
    shrink: float  # a true distance is at least this times the tree's, so it serves any weights
    point: Array  # the query as a point of the tree
    stack: Array  # see `start_walk`


def shrink_of(index: ErosIndex, weights: Array) -> float:
    return float((np.sqrt(weights[: len(index.roots)]) / index.roots).min(initial=np.inf))


def new_walk(index: ErosIndex, shrink: float, queries: Eigenpairs, method: str) -> tuple[Any, ...]:
    point, stack = np.empty(index.tree.vantages.shape[1], np.float32), np.empty((MOST_DEPTH, 2))
    return Walk(method == "tree", index.tree[:], queries[:], index.roots, shrink, point, stack)[:]


@helper
def start_query(plain: Any, at: int) -> tuple[int, bool]:
    """Returns the depth of the stack, and whether boxes are to be used."""
    walk = Walk(*plain)
    fill_point(Eigenpairs(*walk.queries), at, walk.roots, walk.point)
    for place in range(len(walk.point)):
        walk.point[place] = abs(walk.point[place])
    return start_walk(Tree(*walk.tree), walk.stack), walk.uses_tree


@helper
def take_leaves(
    plain: Any, depth: int, taken: int, threshold: float, k: int, out: Array
) -> tuple[int, int]:
    """Put the next batch of leaves in `out`. Returns their number, and the depth of the stack.

    A batch shares one threshold. Batches grow slowly, so that little is refined.
    """
    walk = Walk(*plain)
    tree, size = Tree(*walk.tree), min(max(taken // 4, 1), len(out)) if k else len(out)
    reach = threshold / walk.shrink + 1e-6
    for count in range(size):
        if walk.uses_tree:
            out[count], depth = next_leaf(tree, walk.point, walk.stack, depth, reach)
        else:
            out[count] = taken + count
        if not 0 <= out[count] < len(tree.leaves) - 1:
            return count, depth
    return size, depth
