"""What each measure's scan keeps: the k smallest distances so far, and the candidates.

A query's `topk` is one float64 array: a lock, then a max-heap of k distances. Threads that search
different rows for the same query share it, so each prunes with what all have found.
"""

import numpy as np

from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import allocating, helper, in_place, inlined
from mtsindex.runtime.instructions import exchange
from mtsindex.runtime.simd import peek

LOCK = 0
_HELD = -1  # the lock's bits when held; it starts as the limit, which never has them
THRESHOLD = 1  # the heap's root: no item farther than this is an answer

# An item that may be an answer. `distance` is exact, or a lower bound where the measure says so.
CANDIDATE = np.dtype([("query", np.int64), ("row", np.int64), ("distance", np.float64)])

_MOST_SURPLUS = 2**19  # candidates of one scan, beyond a few for each answer; 12 MB


def new_topk(queries: int, k: int, limit: float) -> Array:
    """One row a query. With k = 0 the threshold stays at `limit`."""
    topk = np.empty((queries, THRESHOLD + (k or 1)))
    topk.fill(limit)
    return topk


@helper
def push_distance(topk: Array, k: int, distance: float) -> None:
    """Record one item's distance, or an upper bound on it."""
    if k == 0 or not distance < topk[THRESHOLD]:
        return
    while exchange(topk, LOCK, _HELD) == _HELD:
        pass
    if distance < topk[THRESHOLD]:
        hole = THRESHOLD
        while 2 * hole <= k:
            child = 2 * hole
            child += peek(topk, min(child + 1, k)) > peek(topk, child)
            if peek(topk, child) <= distance:
                break
            topk[np.uint64(hole)] = peek(topk, child)
            hole = child
        topk[hole] = distance
    exchange(topk, LOCK, 0)


@inlined
def set_candidate(found: Array, at: int, query: int, row: int, distance: float) -> None:
    entry = found[at]
    entry.query, entry.row, entry.distance = query, row, distance


@allocating
def with_room(found: Array, used: int, more: int) -> Array:
    """`found`, or a longer copy if `more` entries would not fit."""
    if used + more <= len(found):
        return found
    longer = np.empty(2 * (used + more), CANDIDATE)
    for at in range(used):
        longer[at] = found[at]
    return longer


@helper
def drop_past_thresholds(found: Array, first: int, used: int, topk: Array) -> int:
    """Remove the entries from `first` on that are past their thresholds; return the new count."""
    kept = first
    for at in range(first, used):
        if found[at].distance <= topk[found[at].query, THRESHOLD]:
            found[kept] = found[at]
            kept += 1
    return kept


def most_candidates(queries: int, k: int) -> int:
    """A scan may stop early once it has more. Its queries are then repeated in smaller batches.

    Only ties give so many, since all items at the k-th distance are kept until their ids are known.
    """
    return 4 * k * queries + _MOST_SURPLUS if k and queries > 1 else 2**62


_most_candidates = inlined(most_candidates)


@inlined
def has_too_many(used: int, topk: Array, k: int) -> bool:
    return used > _most_candidates(len(topk), k)


@in_place
def keep_within_thresholds(found: Array, topk: Array) -> int:
    return drop_past_thresholds(found, 0, len(found), topk)


@inlined
def keep_if_within(
    found: Array, used: int, topk: Array, k: int, query: int, row: int, distance: float
) -> int:
    """Keep an item if it is within its query's threshold. Return the entries now used."""
    if distance > topk[query, THRESHOLD]:
        return used
    push_distance(topk[query], k, distance)
    set_candidate(found, used, query, row, distance)
    return used + 1


@in_place
def keep_nearest(found: Array, topk: Array, k: int) -> int:
    """Enter candidates with exact distances in `topk`. Then as `keep_within_thresholds`."""
    for entry in found:
        push_distance(topk[entry.query], k, entry.distance)
    return drop_past_thresholds(found, 0, len(found), topk)
