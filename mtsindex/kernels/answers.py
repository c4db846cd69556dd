"""The list of answers of a search that computes exact distances as it goes."""

from mtsindex.kernels.best import THRESHOLD, note, offer
from mtsindex.kernels.jit import inlined
from mtsindex.kernels.packed import Array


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
