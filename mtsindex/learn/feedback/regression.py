"""Ranks items by kernel ridge regression on the ratings, for loop.py's strategy "explore" under a
measure that `has_vectors`. Every item is scored, so a page depends on nothing but the ratings.

The recipe was chosen by the protocol of reproduce/feedback.py, on eight sets that it does not
report, under embeddings fitted with and without labels. Other kernels, a negative target for the
rating 0, a bonus for uncertainty and a graph of neighbours did no better there.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mtsindex.database import Database
from mtsindex.database.planning import plan_parts
from mtsindex.database.searching import Where, plan_query, read_corpus
from mtsindex.errors import InputError
from mtsindex.learn.feedback.state import TOP_RATING, Id
from mtsindex.measures.base import BoundMeasure, Measure
from mtsindex.runtime import parallel
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import inlined, kernel
from mtsindex.runtime.simd import WIDTH, load, multiply_add, peek, root, total, zeros
from mtsindex.search.hits import Hits, Work, fields_at
from mtsindex.search.plan import Plan
from mtsindex.series.packed import ONLY_ROW, Packed

MAX_RATINGS = 5000  # the fit holds a number for each pair of them

_PENALTY = 0.1  # 0.02 and 0.3 did about as well
_TASK_PAIRS = 2**18  # of an item and an example, which take about a millisecond
_TOGETHER = 4  # items scored at once, so that no addition waits for the one before


def rank_by_regression(
    db: Database, query: Array, ratings: Mapping[Id, int], k: int, measure: Measure, where: Where
) -> Hits:
    """The k best by 1 - the predicted relevance, then by id. The query has the top rating."""
    if len(ratings) > MAX_RATINGS:
        raise InputError(
            f"That makes {len(ratings):,} ratings, and the limit under {measure!r} is "
            f"{MAX_RATINGS:,}. Store so many as labels, and fit a measure with learn_measure."
        )
    plan, packed, _ = plan_query(db, query, measure, where)
    if not plan.items:
        return db.search(query, k, measure=measure, where=where)[:0]
    examples, targets = _examples(db, plan.bound_measure, packed, ratings)
    # The kernel's width follows the vectors' norm, which a fit with labels more than doubles.
    width = float(np.linalg.norm(examples.astype(float))) / len(examples) ** 0.5 or 1.0
    lanes, weights = _in_lanes(examples, _fit(plan.bound_measure, examples, targets, width))

    def score(task: tuple[Array, Array]) -> Array:
        return _scores(*task, lanes, weights, width)

    kept_rows, kept_scores = [], []
    for live_rows in plan.live_rows:
        rows = live_rows.rows()
        vectors, places = plan.bound_measure.stored_features(live_rows.data, rows)
        batches = parallel.in_batches(places, _TASK_PAIRS // len(weights))
        scores = np.concatenate(parallel.run(score, [(vectors, x) for x in batches], plan.threads))
        last = min(k, len(rows)) - 1
        best = scores <= np.partition(scores, last)[last]
        kept_rows.append(rows[best])
        kept_scores.append(scores[best])
    segments = np.repeat(np.arange(len(kept_rows)), [len(each) for each in kept_rows])
    ids, scores = _ids(plan, kept_rows), np.concatenate(kept_scores)
    order = np.lexsort((ids, scores))[:k]
    fields = fields_at(plan, segments[order], np.concatenate(kept_rows)[order])
    return Hits(ids[order], scores[order], fields, measure, Work(plan.items, "scan", (), []))


def _ids(plan: Plan, rows: list[Array]) -> Array:
    return np.concatenate([one.ids_at(own) for one, own in zip(plan.segments, rows, strict=True)])


def _examples(
    db: Database, bound_measure: BoundMeasure[Array], query: Packed, ratings: Mapping[Id, int]
) -> tuple[Array, Array]:
    """The vectors and targets of the query, then of the rated items that still exist, by id."""
    plan = plan_parts(bound_measure, read_corpus(db)[0].select({"id": {"$in": list(ratings)}}))
    vectors, given = [bound_measure.features(query, ONLY_ROW)], [TOP_RATING]
    if plan.items:
        rated = [bound_measure.stored_queries(x.data, x.rows()) for x in plan.live_rows]
        ids = _ids(plan, [each.rows() for each in plan.live_rows])
        vectors.append(np.concatenate(rated)[ids.argsort()])
        given += [ratings[each] for each in sorted(ids.tolist())]
    return np.concatenate(vectors), np.array(given) / TOP_RATING


def _fit(
    bound_measure: BoundMeasure[Array], examples: Array, targets: Array, width: float
) -> Array:
    """Each example's weight."""
    count = len(examples)
    gram, everyone = _PENALTY * np.eye(count), np.arange(count)
    for at in range(count):
        distances = bound_measure.distances(examples, np.full(count, at), examples, everyone)
        gram[at] += 1 / (1 + distances / width) ** 2  # as in `_weighted_kernel`
    return np.linalg.solve(gram, targets)


def _in_lanes(examples: Array, weights: Array) -> tuple[Array, Array]:
    """The examples as (block, dimension, lane), and their weights. Padding weighs nothing."""
    padding = 0, -len(weights) % WIDTH
    blocks = np.pad(examples, (padding, (0, 0))).reshape(-1, WIDTH, examples.shape[1])
    return blocks.transpose(0, 2, 1).copy(), np.pad(weights, padding).astype(np.float32)


@inlined
def _add_square(gap: Any, squares: Any) -> Any:
    return multiply_add(gap, gap, squares)


@inlined
def _weighted_kernel(squares: Any, weights: Any, width: float) -> float:
    """The kernel is 1 / (1 + distance / width)²: positive definite, and with no exponential."""
    shifted = root(squares) / width + 1
    return total(weights / (shifted * shifted))  # type: ignore[no-any-return]


@kernel
def _scores(vectors: Array, places: Array, lanes: Array, weights: Array, width: float) -> Array:
    """Lanes hold examples, not items, so an item's score has the same bits in any batch."""
    size, last, scores = vectors.shape[1], len(places) - 1, np.ones(len(places) + _TOGETHER)
    for at in range(0, len(places), _TOGETHER):
        first, second = places[at] * size, places[min(at + 1, last)] * size
        third, fourth = places[min(at + 2, last)] * size, places[min(at + 3, last)] * size
        for block in range(len(lanes)):
            a = b = c = d = zeros(lanes, WIDTH)
            for dimension in range(size):
                examples = load(lanes, (block * size + dimension) * WIDTH, WIDTH)
                a = _add_square(examples - peek(vectors, first + dimension), a)
                b = _add_square(examples - peek(vectors, second + dimension), b)
                c = _add_square(examples - peek(vectors, third + dimension), c)
                d = _add_square(examples - peek(vectors, fourth + dimension), d)
            item, own = at, load(weights, block * WIDTH, WIDTH)
            for squares in (a, b, c, d):
                scores[item] -= _weighted_kernel(squares, own, width)
                item += 1
    return scores[: len(places)]
