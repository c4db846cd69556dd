"""The arrays that the search kernels share: a segment, and one thread's scratch space.

scanner.py makes them all, so a kernel allocates nothing. It passes them as plain tuples, which
Numba recognises faster.
"""

from typing import Any, NamedTuple

import numpy as np

from mtsindex.measures.eros.bounds import Blocks, new_coded_query
from mtsindex.measures.eros.index import ErosIndex
from mtsindex.measures.topk import CANDIDATE
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.simd import WIDTH

_MOST_LEAVES = 32  # in a batch
MOST_WAITING = 1024  # candidates that stay in the heap from one batch to the next
_SPARE_ENTRIES = 4096  # in `found`, beyond what one query can add


class Leaves(NamedTuple):
    """What lists the blocks of a leaf. See `ErosIndex`."""

    boxes: Array
    codes: Array
    edges: Array  # each leaf's first block, then the number of blocks
    alive: Array  # for each block, a 16-bit mask of its live rows


class Items(NamedTuple):
    """What compares a query with an item's own eigenvectors."""

    vectors: Array  # see `Eigenpairs`
    offsets: Array
    order: Array  # position -> row
    weights: Array  # float64
    tail_weights: Array  # the total weight of the components after each one
    channels: int


class Workspace(NamedTuple):
    coded: Any  # a `CodedQuery`
    blocks: Any  # `Blocks`
    leaves: Array  # the batch
    leaf_bounds: Array  # float32, padded by WIDTH
    heap: Array  # see candidates.py
    found: Array  # CANDIDATE entries. Memory that is never written costs nothing.


def new_workspace(index: ErosIndex, weights: Array) -> tuple[Any, ...]:
    leaves = min(len(index.boxes), _MOST_LEAVES)
    rows = (leaves + 1) * WIDTH
    numbers, lanes = np.empty((2, rows), np.int64)
    return Workspace(
        new_coded_query(index.codes, weights)[:],
        Blocks(numbers, lanes, np.empty((rows, WIDTH), np.float32))[:],
        np.empty(leaves, np.int64),
        np.empty((len(index.leaf_boxes) + 1) * WIDTH, np.float32),
        np.empty(rows * WIDTH + MOST_WAITING, np.int64),
        np.empty(len(index.tree.order) + _SPARE_ENTRIES, CANDIDATE),
    )[:]
