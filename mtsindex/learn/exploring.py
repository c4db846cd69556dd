"""The pages of the "explore" strategy: unrated items, by their nearness to what was liked."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from mtsindex.database import Database
from mtsindex.database.searching import Where
from mtsindex.functions import pairwise
from mtsindex.kernels.packed import Array
from mtsindex.measures.base import Measure
from mtsindex.search.hits import Hits, Work

RANKED_WHOLE = 1000  # up to this many unrated items, the pool is all of them
NEIGHBOURS_PER_HIT = 2
KEPT_PER_HIT = 5  # of one round's pool for the next


def narrowed(where: Where, operator: str, ids: Iterable[int | str]) -> Where:
    """The filter with a condition on ids added, and its own clauses nested no deeper."""
    where = where or {}
    return {**where, "$and": [*where.get("$and", ()), {"id": {operator: list(ids)}}]}


def ranked_pool(
    db: Database,
    positives: list[Array],
    negatives: list[Array],
    seeds: list[Array],
    kept: Sequence[int | str],
    k: int,
    measure: Measure,
    where: Where,
) -> Hits:
    """The best of a pool by d⁺ / (d⁺ + d⁻), or by d⁺ while there is no negative.

    The pool holds the neighbours of `seeds` and the ids `kept` from the round before. So each
    positive needs searching for only once, and rounds do not slow down as positives pile up.
    """
    found = db.search_many(seeds, NEIGHBOURS_PER_HIT * k, measure=measure, where=where)
    unrated = found[0].stats.items
    if unrated > RANKED_WHOLE:
        ids = {*kept, *(each for hits in found for each in hits.ids.tolist())}
        where = narrowed(where, "$in", ids)
    pool = list(db.items(where))
    if not pool:
        return found[0][:0]
    values = [item.values for item in pool]
    distances = pairwise(positives + negatives, values, measure=measure, threads=db._threads)
    scores = distances[: len(positives)].min(axis=0)
    if negatives:
        both = scores + distances[len(positives) :].min(axis=0)
        scores = np.divide(scores, both, out=np.full(len(pool), 0.5), where=both > 0)
    order = np.argsort(scores, kind="stable")[: KEPT_PER_HIT * k]  # the pool is in order of id
    best = [pool[at] for at in order]
    fields: list[tuple[Any, dict[str, Any]]] = [(item.label, item.metadata) for item in best]
    work = Work(unrated, "pool", ("pool",), [len(pool)])
    return Hits(np.array([item.id for item in best]), scores[order], fields, measure, work)
