"""The search loop of a Euclidean distance between vectors, for LogEuclidean and Embedding."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mtsindex.index.sketch_search import SketchSearch, new_walk, next_candidate, start_query
from mtsindex.measures.topk import (
    CANDIDATE,
    THRESHOLD,
    drop_past_thresholds,
    has_too_many,
    keep_if_within,
    with_room,
)
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import allocating

_ROUNDING = 1e-9  # of a sketch before it is centred


@allocating
def search_vectors(
    distance_of: Callable[[Array, int, Any, int], float],
    search: SketchSearch,
    items: Any,
    queries: Array,
    topk: Array,
    k: int,
    counts: Array,
) -> Array:
    """The candidates, by `distance_of(queries, query, items, row)`, which is a compiled helper."""
    found, used, walk = np.empty(256, CANDIDATE), 0, new_walk()
    for query in range(len(topk)):
        first, slack = used, start_query(search, query, walk) + _ROUNDING
        while True:
            row = next_candidate(search, query, walk, topk[query, THRESHOLD] + slack, counts[query])
            if row < 0:
                break
            if used == len(found):
                found = with_room(found, used, 1)
            distance = distance_of(queries, query, items, row)
            used = keep_if_within(found, used, topk, k, query, row, distance)
        used = drop_past_thresholds(found, first, used, topk)
        if has_too_many(used, topk, k):
            break
    return found[:used]
