"""Nearest neighbours under Eros in one segment, for `ErosScanner` in measure.py.

AUTO discards by the boxes of leaves, then of blocks, then by D_Eros on the 8-bit codes. TREE uses
the tree's shells, the boxes of blocks, D_min and the codes. SCAN uses D_min and the codes. What is
left gets the exact distance.

A search waits mostly for memory. So each step runs over a whole batch of leaves while the data of
the next step is prefetched. With several queries, each first takes its nearest leaves. Then come
*sweeps*, in which all the queries read the same few leaves while the CPU's cache holds them.
"""

from typing import Any

import numpy as np

from mtsindex.index.vptree import Tree
from mtsindex.measures.eros import leaves
from mtsindex.measures.eros.bounds import encode
from mtsindex.measures.eros.index import ErosIndex
from mtsindex.measures.eros.leaf_batch import LeafBatch, make_exact, new_leaf_batch, search_leaves
from mtsindex.measures.eros.leaves import Frontier, new_frontier
from mtsindex.measures.eros.search_inputs import TREE, ErosSegment, QueryBatch
from mtsindex.measures.topk import CANDIDATE, drop_past_thresholds, has_too_many, with_room
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import helper, inlined, kernel
from mtsindex.series.eigenpairs import Eigenpairs

_NEAREST_LEAVES = 16  # that each query takes before the sweeps
_FEWEST_LEAVES = 4  # in a sweep
_CACHE_BYTES = 600_000  # of codes in a sweep, which should fit in one core's cache
_SPARE_ENTRIES = 256  # in `found`, beyond what one leaf batch can add


@inlined
def _leaves_in_cache(index: ErosIndex, tail_weights: Array) -> int:
    """How many leaves a core's cache holds, counting the codes that get read."""
    stages = 1
    while stages < len(index.codes) and tail_weights[stages * index.codes.shape[2] - 1] > 0.01:
        stages += 1
    return max(_CACHE_BYTES * len(index.boxes) // (stages * index.codes.strides[0]), _FEWEST_LEAVES)


@helper
def _run_tasks(
    segment: ErosSegment,
    batch: QueryBatch,
    frontier: Frontier,
    work: LeafBatch,
    task: int,
    found: Array,
    used: int,
) -> tuple[int, int]:
    """Run from `task` until all are done (task -1) or `found` lacks room. Returns task and used.

    In task n, query `n % queries` does sweep `n // queries`, where sweep 0 is its nearest leaves.
    """
    index, cursor, count = segment.eros_index, frontier.cursor[0], len(batch.topk)
    span, total = _leaves_in_cache(index, batch.coded.tail_weights), len(index.boxes)
    sweeps = 0 if batch.method == TREE or count == 1 or span >= total else -(-total // span)
    while task < (1 + sweeps) * count:
        sweep, at = divmod(task, count)
        if cursor.task != task and sweep:
            leaves.restrict_to(frontier, (sweep - 1) * span, min(sweep * span, total))
        elif cursor.task != task:
            leaves.start_query(frontier, index, batch, at)
        cursor.task = task
        while sweep or not sweeps or (batch.k and cursor.taken < _NEAREST_LEAVES):
            if used + len(work.candidates) > len(found):
                return task, used
            is_first = not cursor.taken
            taken = leaves.take_next(frontier, index, batch, at, work.leaves)
            if not taken:
                break
            used = search_leaves(segment, batch, at, work, taken, is_first, found, used)
        task += 1
    return -1, used


@kernel
def search_eros(
    plain: Any, method: int, plain_queries: Any, topk: Array, k: int, counts: Array
) -> Array:
    """Return CANDIDATE entries with exact distances, and add to each query's `counts`.

    `plain` is from `ErosSegment.plain`, and `plain_queries` has eigenpairs as a plain tuple.
    """
    index, queries = ErosIndex(*((Tree(*plain[0]),) + plain[1])), Eigenpairs(*plain_queries)
    segment = ErosSegment(index, Eigenpairs(*plain[2]), plain[3], plain[4])
    coded = encode(queries, segment.weights, index.codes)
    batch = QueryBatch(queries, coded, method, topk, k, counts)
    frontier = new_frontier(index, segment.weights, len(topk))
    work = new_leaf_batch(len(index.boxes))
    room = len(work.candidates) + _SPARE_ENTRIES
    found, task, used = np.empty(room, CANDIDATE), 0, 0
    while task >= 0:
        task, used = _run_tasks(segment, batch, frontier, work, task, found, used)
        used = drop_past_thresholds(found, 0, used, topk)
        if has_too_many(used, topk, k):
            return found[:used]
        if task >= 0:
            found = with_room(found, used, used + room)
    make_exact(segment, batch, found[:used])
    used = drop_past_thresholds(found, 0, used, topk)
    answers = np.empty(used, CANDIDATE)  # a view would hold on to all that room
    for at in range(used):
        answers[at] = found[at]
    return answers
