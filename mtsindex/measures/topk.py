"""What a search keeps as it goes: the k smallest distances so far, and the items found.

A query's `best` is one float64 array: a lock, then a max-heap of k distances. Threads that search
different rows for the same query share it, so each prunes with what all have found.

The list of answers of a search that computes exact distances as it goes.
"""

import numpy as np

from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import allocating, helper, inlined, kernel
from mtsindex.runtime.instructions import exchange
from mtsindex.runtime.simd import peek

LOCK = 0
_HELD = -1  # in the lock; no limit has these bits
THRESHOLD = 1  # the heap's root: no item farther than this is an answer


# An item that may be an answer. `distance` is exact, or a lower bound where the measure says so.
FOUND = np.dtype([("query", np.int64), ("row", np.int64), ("distance", np.float64)])


def new_best(queries: int, k: int, limit: float) -> Array:
    """One row a query. With k = 0 the threshold stays at `limit`."""
    best = np.empty((queries, THRESHOLD + (k or 1)))
    best.fill(limit)
    return best


@helper
def offer(best: Array, k: int, distance: float) -> None:
    """Record one item's distance, or an upper bound on it."""
    if k == 0 or not distance < best[THRESHOLD]:
        return
    while exchange(best, LOCK, _HELD) == _HELD:
        pass
    if distance < best[THRESHOLD]:
        hole = THRESHOLD
        while 2 * hole <= k:
            child = 2 * hole
            child += peek(best, min(child + 1, k)) > peek(best, child)
            if peek(best, child) <= distance:
                break
            best[np.uint64(hole)] = peek(best, child)
            hole = child
        best[hole] = distance
    exchange(best, LOCK, 0)


@inlined
def note(found: Array, at: int, query: int, row: int, distance: float) -> None:
    entry = found[at]
    entry.query, entry.row, entry.distance = query, row, distance


@allocating
def with_room(found: Array, used: int, more: int) -> Array:
    """`found`, or a longer copy if `more` entries would not fit."""
    if used + more <= len(found):
        return found
    longer = np.empty(2 * (used + more), FOUND)
    for at in range(used):
        longer[at] = found[at]
    return longer


@helper
def drop_beaten(found: Array, first: int, used: int, best: Array) -> int:
    """Remove the entries from `first` on that are past their thresholds; return the new count."""
    kept = first
    for at in range(first, used):
        if found[at].distance <= best[found[at].query, THRESHOLD]:
            found[kept] = found[at]
            kept += 1
    return kept


@kernel
def drop_beaten_entries(found: Array, best: Array) -> int:
    return drop_beaten(found, 0, len(found), best)


@inlined
def record(
    found: Array, used: int, best: Array, k: int, query: int, row: int, distance: float
) -> int:
    """Keep an item if it is within its query's threshold. Return the entries now used."""
    if distance > best[query, THRESHOLD]:
        return used
    offer(best[query], k, distance)
    note(found, used, query, row, distance)
    return used + 1
