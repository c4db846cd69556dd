"""Ranks unrated items by their nearness to the positives, for loop.py's strategy "explore"."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from mtsindex.database import Database
from mtsindex.database.searching import Where, plan_query
from mtsindex.measures.base import Measure
from mtsindex.measures.segment_data import SegmentData
from mtsindex.runtime import parallel
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.simd import WIDTH
from mtsindex.search.hits import Hits, Work, fields_at
from mtsindex.search.merge import by_id
from mtsindex.search.plan import Plan
from mtsindex.series.packed import pack

RANKED_WHOLE = 1000  # up to this many unrated items, all of them are ranked
_NEIGHBOURS_PER_HIT = 2  # with more items, each seed adds this many times k to a pool
_KEPT_PER_HIT = 5  # and this many times k of the pool are kept for the next round
_TASK_SECONDS = 0.002  # less work than this is not worth a thread


def with_id_filter(where: Where, operator: str, ids: Iterable[int | str]) -> Where:
    """The filter with a condition on ids added, and its own clauses nested no deeper."""
    where = where or {}
    return {**where, "$and": [*where.get("$and", ()), {"id": {operator: list(ids)}}]}


def rank_unrated(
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
    plan = plan_query(db, positives[0], measure, where)[0]
    unrated = plan.items
    if unrated > RANKED_WHOLE:
        found = db.search_many(seeds, _NEIGHBOURS_PER_HIT * k, measure=measure, where=where)
        pool = {*kept, *(each for hits in found for each in hits.ids.tolist())}
        plan = plan_query(db, positives[0], measure, with_id_filter(where, "$in", pool))[0]
    if not plan.items:
        return db.search(positives[0], k, measure=measure, where=where)[:0]
    segments, rows, ids = by_id(plan.segments, [live_rows.rows() for live_rows in plan.live_rows])
    distances = _distances(plan, positives + negatives, segments, rows)
    scores = distances[: len(positives)].min(axis=0)
    if negatives:
        both = scores + distances[len(positives) :].min(axis=0)
        scores = np.divide(scores, both, out=np.full(len(ids), 0.5), where=both > 0)
    order = np.argsort(scores, kind="stable")[: _KEPT_PER_HIT * k]
    fields = fields_at(plan, segments[order], rows[order])
    work = Work(unrated, "pool", ("pool",), [len(ids)])
    return Hits(ids[order], scores[order], fields, measure, work)


def _distances(plan: Plan, examples: list[Array], segments: Array, rows: Array) -> Array:
    """From each example to the items at `rows` of the plan's `segments`."""
    bound_measure, count = plan.bound_measure, len(examples)
    packed, lengths = pack(examples, bound_measure.layout.channels), sorted(map(len, examples))
    plan.check_lengths((lengths[0], lengths[-1]))
    features = bound_measure.features(packed, np.arange(count))
    seconds = count * bound_measure.pair_seconds(lengths[-1], plan.length_range[1])
    size, tasks = math.ceil(_TASK_SECONDS / seconds / WIDTH) * WIDTH, []
    for segment, (data, _) in enumerate(plan.live_rows):
        own = np.flatnonzero(segments == segment)  # similar lengths can share a batch of lanes
        own = own[np.argsort(data.lengths()[rows[own]], kind="stable")]
        tasks += [(data, batch) for batch in parallel.in_batches(own, size)]
    distances = np.empty((count, len(rows)))

    def measure(task: tuple[SegmentData, Array]) -> None:
        data, batch = task
        items, places = bound_measure.stored_features(data, rows[batch])
        pairs = features, np.arange(count).repeat(len(batch)), items, np.tile(places, count)
        distances[:, batch] = bound_measure.distances(*pairs).reshape(count, -1)

    parallel.run(measure, tasks, plan.threads)
    return distances
