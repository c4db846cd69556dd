"""Nearest neighbours under Eros in one segment.

Ever tighter bounds, all at most D_Eros: the tree's shells (on D_min), the boxes round leaves and
blocks, an item's D_min, and its D_Eros on the 8-bit codes. What is left gets the float64 distance.

A search waits mostly for memory. So leaves are taken in growing waves, and each step runs over a
whole wave while the data of the next step is fetched. In a batch, each query first takes its
nearest leaves. Then all sweep some leaves while those are in the cache, and move on.
"""

from typing import Any

import numpy as np

from mtsindex.index.vptree import Tree
from mtsindex.measures.eros.bounds import encode
from mtsindex.measures.eros.distance import settle
from mtsindex.measures.eros.index import ErosIndex
from mtsindex.measures.eros.leaf_batch import LeafBatch, new_leaf_batch, search_leaves
from mtsindex.measures.eros.leaves import Frontier, begin, confine, new_frontier, take
from mtsindex.measures.eros.search_inputs import TREE, QueryBatch, SegmentInputs
from mtsindex.measures.topk import CANDIDATE, drop_past_thresholds, with_room
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import helper, inlined, kernel
from mtsindex.series.eigenpairs import Eigenpairs

_NEAREST_LEAVES = 16  # that a query takes before a batch sweeps together
_FEWEST_LEAVES = 4  # that a batch sweeps together
_CACHE_BYTES = 600_000
_SPARE_ENTRIES = 256


@inlined
def _leaves_in_cache(index: ErosIndex, rest: Array) -> int:
    """How many leaves a core's cache holds, counting the codes that get read."""
    stages = 1
    while stages < len(index.codes) and rest[stages * index.codes.shape[2] - 1] > 0.01:
        stages += 1
    return max(_CACHE_BYTES * len(index.boxes) // (stages * index.codes.strides[0]), _FEWEST_LEAVES)


@helper
def _run(
    segment: SegmentInputs,
    batch: QueryBatch,
    frontier: Frontier,
    leaf_batch: LeafBatch,
    turn: int,
    found: Array,
    used: int,
) -> tuple[int, int]:
    """Go on from `turn` to the end, which is turn -1, or until `found` lacks room.

    In turn n, the query `n % queries` takes the sweep `n // queries`. Returns turn and used.
    """
    index, cursor, count = segment.structure, frontier.cursor[0], len(batch.topk)
    span, leaves = _leaves_in_cache(index, batch.coded.rest), len(index.boxes)
    sweeps = 0 if batch.method == TREE or count == 1 or span >= leaves else -(-leaves // span)
    while turn < (1 + sweeps) * count:
        sweep, at = divmod(turn, count)
        if cursor.turn != turn and sweep:
            confine(frontier, (sweep - 1) * span, min(sweep * span, leaves))
        elif cursor.turn != turn:
            begin(frontier, index, batch, at)
        cursor.turn = turn
        while sweep or not sweeps or (batch.k and cursor.taken < _NEAREST_LEAVES):
            if used + len(leaf_batch.candidates) > len(found):
                return turn, used
            is_first, taken = not cursor.taken, take(frontier, index, batch, at, leaf_batch.leaves)
            if not taken:
                break
            used = search_leaves(segment, batch, at, leaf_batch, taken, is_first, found, used)
        turn += 1
    return -1, used


@kernel
def search_eros(plain: Any, method: int, asked: Any, topk: Array, k: int, counts: Array) -> Array:
    """Return the CANDIDATE items, with exact distances.

    `plain` is from `SegmentInputs`, and `asked` is the queries' eigenpairs as a tuple. Adds to each
    query's `counts` the items visited, and those refined.
    """
    index, queries = ErosIndex(*((Tree(*plain[0]),) + plain[1])), Eigenpairs(*asked)
    segment = SegmentInputs(index, Eigenpairs(*plain[2]), plain[3], plain[4])
    batch = QueryBatch(
        queries, encode(queries, segment.weights, index.codes), method, topk, k, counts
    )
    frontier, leaf_batch = (
        new_frontier(index, segment.weights, len(topk)),
        new_leaf_batch(len(index.boxes)),
    )
    room = len(leaf_batch.candidates) + _SPARE_ENTRIES
    found, turn, used = np.empty(room, CANDIDATE), 0, 0
    while turn >= 0:
        turn, used = _run(segment, batch, frontier, leaf_batch, turn, found, used)
        used = drop_past_thresholds(found, 0, used, topk)
        if turn >= 0:
            found = with_room(found, used, used + room)
    settle(segment, batch, found[:used])
    used = drop_past_thresholds(found, 0, used, topk)
    answers = np.empty(used, CANDIDATE)  # a view would hold on to all that room
    for at in range(used):
        answers[at] = found[at]
    return answers
