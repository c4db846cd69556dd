"""Finds, for precision.py, the rank of each query's first ten relevant answers.

Answers are ordered by (distance, position). Four routes give the same ranks, and
benchmarks/bench_evaluation.py times each on data where it is the fastest.

1. *Query searches*, for large classes, whose relevant answers are among a query's first neighbours.

In a small class they may lie anywhere. `_RankCounter` then computes all distances within the
class, takes that of the last wanted answer as the query's threshold, and counts the irrelevant
answers within it by one of these:

2. *Float32 bounds* on all pairs: for a few thousand items of unequal lengths, nearly all of them
   queries, if the measure has `bound_near_pairs`.
3. A *scan* of all pairs: if the measure has no lower bounds, or thresholds take in many items.
4. An *index search* within the thresholds: otherwise.
"""

import math
import threading
from functools import partial
from typing import NamedTuple

import numpy as np

from mtsindex.learn.evaluation.holdout import Holdout, PairDistances, QueryBatch, equal_runs
from mtsindex.runtime import parallel
from mtsindex.runtime.arrays import Array, offsets_of
from mtsindex.runtime.compiler import kernel
from mtsindex.runtime.simd import WIDTH
from mtsindex.search import driver
from mtsindex.search.plan import Plan

LEVELS = 10  # of recall

_FIRST_K = 32  # neighbours, which for most queries hold all ten relevant answers
_MOST_CLASSMATES = 400  # in a small class
_MOST_UNPREPARED_CLASSMATES = 50  # the same, where each must be prepared again for each query
_SMALL_CLASS = 1 / 8  # of the items
_SEARCH_SECONDS = 2e-4  # what one query search costs, whatever it finds
_MOST_ITEMS_FOR_BOUNDS = 3_000  # with more, an index search is faster than float32 bounds
_MOST_SHARE_FOR_INDEX = 1 / 4  # of the items within the thresholds; with more, a scan is faster
_SAMPLED = 16  # queries, and as many items, from which that share is estimated
_LEAST_PAIRS_TO_SAMPLE = 2**14  # a round with fewer just uses the index
_MOST_PAIRS = 2**18  # of one batch
_TILE_VALUES = 2**16  # a tile's items should stay in the processor's cache
_ROUND_SECONDS = 0.05  # less work than this does not repay a round's masks
_MOST_ROUNDS = 16


def relevant_ranks(holdout: Holdout, queries: Array) -> tuple[Array, Array]:
    """The rank of each query's r-th relevant answer (infinite if none), and its nearest item."""
    if not _has_small_classes(holdout, queries):
        return _by_query_searches(holdout, queries)
    counter = _RankCounter(holdout, queries)
    counter.find_relevant()
    counter.count_irrelevant()
    table = counter.table
    ranks = np.cumsum(table.between[:-1, :LEVELS] + 1, axis=1)
    return np.where(np.isfinite(table.relevant[:-1]), ranks, np.inf), table.nearest[:-1]


def _has_small_classes(holdout: Holdout, queries: Array) -> bool:
    items, bound_measure = holdout.items, holdout.bound_measure
    if holdout.rebinds and not bound_measure.covering_measure([bound_measure]):
        return False  # each query may then have features of its own, which only a search computes
    classmates = items.by_label.sizes[items.labels[queries]].mean()
    most = _MOST_CLASSMATES if holdout.fits_in_memory else _MOST_UNPREPARED_CLASSMATES
    share = max(_SMALL_CLASS, _SEARCH_SECONDS / holdout.unpruned_seconds)
    return bool(classmates <= min(most, share * holdout.plan.items))


def _by_query_searches(holdout: Holdout, queries: Array) -> tuple[Array, Array]:
    labels = holdout.items.labels

    def rank(batch: QueryBatch) -> list[tuple[int, Array]]:
        wanted = np.minimum(holdout.items.relevant[batch.positions], LEVELS).tolist()
        found = [each.positions for each in batch.search(batch.all_items, _FIRST_K)]
        ranks = [1 + np.flatnonzero(labels[each] == batch.label)[:LEVELS] for each in found]
        if short := [at for at, each in enumerate(ranks) if len(each) < wanted[at]]:
            # Nothing past the last wanted item matters, so the index can prune at its distance.
            for at, own in zip(short, batch.search(batch.same_label(), LEVELS, short), strict=True):
                (within,) = batch.search(batch.all_items, None, [at], float(own.distances[-1]))
                ranks[at] = 1 + np.flatnonzero(labels[within.positions] == batch.label)[:LEVELS]
        return [(each[0], rank) for each, rank in zip(found, ranks, strict=True)]

    answers = holdout.run(rank, queries)
    ranks = np.full((len(answers), LEVELS), np.inf)
    for row, (_, found) in zip(ranks, answers, strict=True):
        row[: len(found)] = found
    return ranks, np.array([nearest for nearest, _ in answers])


class _RankCounter:
    """Ranks the relevant answers by counting the irrelevant ones before them: routes 2 to 4.

    Routes 3 and 4 take the queries in rounds, by falling threshold. If distances are symmetric,
    a query meets only the items after it in that order, and each distance serves both of its items.
    They are not symmetric under Eros, where each query has weights of its own.
    """

    def __init__(self, holdout: Holdout, queries: Array) -> None:
        self._holdout, self._items, self._queries = holdout, holdout.items, queries
        self._distances, self._lock = PairDistances(holdout, queries), threading.Lock()
        self._is_symmetric = holdout.measure.symmetric and not holdout.rebinds
        self._pair_seconds = holdout.unpruned_seconds / holdout.plan.items
        count, size = len(holdout.items.ids), len(queries) + 1
        self._order, rows = np.full(count, count), np.full(count, len(queries))
        rows[queries] = np.arange(len(queries))
        self.table = RankCounts(
            rows,
            holdout.items.labels,
            holdout.items.groups,
            relevant=np.full((size, LEVELS), np.inf),
            answers=np.zeros((size, LEVELS), np.int64),
            thresholds=np.full(size, -np.inf),
            between=np.zeros((size, LEVELS + 1), np.int64),
            nearest=np.zeros(size, np.int64),
            least=np.full(size, np.inf),
        )

    def _thresholds(self, positions: Array) -> Array:
        return np.asarray(self.table.thresholds[self.table.rows[positions]])

    def _batches(self, queries: Array, partners: int) -> list[Array]:
        """Each batch is of one segment, and bounded in time and memory if nothing is pruned."""
        size = max(int(min(parallel.CALL_SECONDS / self._pair_seconds, _MOST_PAIRS) / partners), 1)
        if not self._holdout.fits_in_memory:
            size = min(size, max(16 * _TILE_VALUES // self._holdout.item_values, 1))
        return [batch for _, batch in self._items.batches(queries, size)]

    def find_relevant(self) -> None:
        items = self._items
        queries = self._queries[np.argsort(items.labels[self._queries], kind="stable")]
        batches = self._batches(queries, int(items.by_label.sizes.max()))
        parallel.run(self._rank_classmates, batches, self._holdout.threads)
        self.table.nearest[:] = self.table.answers[:, 0]
        self.table.least[:] = self.table.relevant[:, 0]

    def _rank_classmates(self, batch: Array) -> None:
        items, table = self._items, self.table
        others = np.concatenate([items.by_label[label] for label in items.labels[batch].tolist()])
        queries = np.repeat(batch, items.by_label.sizes[items.labels[batch]])
        outside = items.groups[queries] != items.groups[others]
        queries, others, counts = queries[outside], others[outside], items.relevant[batch]
        distances, starts = self._distances.of_pairs(queries, others), offsets_of(counts)
        for count, run in equal_runs(counts):
            rows = table.rows[batch[run]]
            pairs = starts[run.start] + np.arange(len(rows) * count).reshape(-1, count)
            order = np.argsort(distances[pairs], axis=1, kind="stable")[:, :LEVELS]
            pairs = np.take_along_axis(pairs, order, axis=1)
            table.relevant[rows, : order.shape[1]] = distances[pairs]
            table.answers[rows, : order.shape[1]] = others[pairs]
            table.thresholds[rows] = distances[pairs[:, -1]]

    def count_irrelevant(self) -> None:
        holdout, items = self._holdout, self._items
        is_few = holdout.plan.items <= min(_MOST_ITEMS_FOR_BOUNDS, 1.25 * len(self._queries))
        if is_few and holdout.sorts_by_length and self._is_symmetric and self._bound_pairs():
            return
        ordered = self._queries[np.argsort(-self._thresholds(self._queries), kind="stable")]
        self._order[ordered] = np.arange(len(ordered))
        worthwhile = math.ceil(holdout.unpruned_seconds * len(ordered) / _ROUND_SECONDS)
        rounds = np.array_split(ordered, min(worthwhile, _MOST_ROUNDS, len(ordered)))
        while rounds and self._prefers_scan(rounds[0]):
            self._scan_pairs(rounds.pop(0))
        if rounds and not self._is_symmetric:
            rounds = [np.concatenate(rounds)]
        bound_measure, scale = self._distances.covering_measure()
        for queries in rounds:
            done = ordered[: self._order[queries[0]] if self._is_symmetric else 0]
            plan = holdout.plan_over(items.without(items.eligible_rows, done), bound_measure)
            _ = plan.scanners  # caches are built once, here, and not by each thread
            positions = [items.positions_in(items.segments.index(each)) for each in plan.segments]
            search = partial(self._search_index, plan, positions, scale)
            parallel.run(search, self._batches(queries, plan.items), holdout.threads)

    def _prefers_scan(self, queries: Array) -> bool:
        """Under a measure that suits the labels badly, thresholds take in most items."""
        if not self._holdout.bound_measure.stages:  # it has no lower bounds
            return True
        if len(queries) * self._holdout.plan.items < _LEAST_PAIRS_TO_SAMPLE:
            return False
        samples = (each[:: -(-len(each) // _SAMPLED)] for each in (queries, self._items.eligible))
        tiles, of_tile = self._tiles(*samples), self._distances.of_tile
        inside = [of_tile(batch, some) <= self._thresholds(batch)[:, None] for batch, some in tiles]
        return bool(np.concatenate(inside, axis=None).mean() > _MOST_SHARE_FOR_INDEX)

    def _tiles(self, queries: Array, others: Array) -> list[tuple[Array, Array]]:
        """Cut the matrix of all pairs into tiles, each with one segment on each side."""
        size = min(max(_TILE_VALUES // self._holdout.item_values // WIDTH, 1) * WIDTH, len(others))
        batches = self._batches(queries, size)
        return [(batch, some) for _, some in self._items.batches(others, size) for batch in batches]

    def _scan_pairs(self, queries: Array) -> None:
        items, others = self._items, self._items.eligible
        if self._is_symmetric:
            others = others[self._order[others] > self._order[queries[0]]]
        if self._holdout.sorts_by_length:
            others = others[np.argsort(items.lengths()[others], kind="stable")]

        def measure(tile: tuple[Array, Array]) -> None:
            (batch, some), distances = tile, self._distances.of_tile(*tile)
            inside = distances <= self._thresholds(batch)[:, None]
            if self._is_symmetric:
                inside &= self._order[batch, None] < self._order[some]
            repeated = batch.repeat(np.count_nonzero(inside, axis=1))
            pairs = np.flatnonzero(inside)
            self._count(repeated, np.tile(some, len(batch))[pairs], distances.ravel()[pairs])

        if len(others):
            parallel.run(measure, self._tiles(queries, others), self._holdout.threads)

    def _search_index(self, plan: Plan, positions: list[Array], scale: float, batch: Array) -> None:
        items, request = self._items, driver.Request(None, math.inf, "auto")
        data = items.corpus.parts[items.segment_of[batch[0]]].data

        def wanted(at: int, found: Array) -> Array:
            queries, others = batch[found["query"]], positions[at][found["row"]]
            is_later = self._order[queries] < self._order[others] if self._is_symmetric else True
            return self._is_irrelevant(queries, others) & is_later

        thresholds = self._thresholds(batch) * scale
        found = driver.search_stored(plan, data, items.rows[batch], request, wanted, thresholds)
        for each, position in zip(found.candidates, positions, strict=True):
            queries, others = batch[each["query"]], position[each["row"]]
            if self._holdout.rebinds:  # the search was under the covering measure
                each["distance"] = self._distances.of_pairs(queries, others)
            self._count(queries, others, each["distance"].copy())

    def _bound_pairs(self) -> bool:
        """Count by float32 bounds. False if the measure has none."""
        bound_measure, items = self._holdout.bound_measure, self._items
        order = items.eligible[np.argsort(items.lengths()[items.eligible], kind="stable")]

        def take(first: Array, second: Array, low: Array, high: Array) -> None:
            """Exact distances are needed only where the bounds leave a pair's place open."""
            irrelevant = self._is_irrelevant(order[first], order[second])
            queries, others = order[first[irrelevant]], order[second[irrelevant]]
            low, high, in_doubt = low[irrelevant], high[irrelevant], np.zeros(len(queries), bool)
            for side in (queries, others):
                at = np.flatnonzero(low <= self._thresholds(side))
                relevant = self.table.relevant[self.table.rows[side[at]]]
                passed = np.count_nonzero(relevant < low[at, None], axis=1)
                in_doubt[at] |= (passed == 0) | (relevant[np.arange(len(at)), passed] <= high[at])
            segments = items.segment_of[queries]
            for segment in np.unique(segments[in_doubt]):
                at = np.flatnonzero(in_doubt & (segments == segment))
                low[at] = self._distances.of_pairs(queries[at], others[at])
            self._count(queries, others, low)

        return bound_measure.bound_near_pairs(items.packed(order), self._thresholds(order), take)

    def _is_irrelevant(self, queries: Array, others: Array) -> Array:
        labels, groups = self._items.labels, self._items.groups
        return np.asarray((labels[queries] != labels[others]) & (groups[queries] != groups[others]))

    def _count(self, queries: Array, others: Array, distances: Array) -> None:
        with self._lock:
            _add_answers(self.table, queries, others, distances)
            if self._is_symmetric:
                _add_answers(self.table, others, queries, distances)


class RankCounts(NamedTuple):
    """The first three are by position. The others have a row for each query, and then a spare
    one with a threshold of −∞, which all other items share."""

    rows: Array  # each item's row in this table
    labels: Array
    groups: Array
    relevant: Array  # (row, level): the relevant answers' distances, infinite past the last
    answers: Array  # their positions
    thresholds: Array  # the distance of the last
    between: Array  # (row, r): the irrelevant answers that follow r relevant ones
    nearest: Array  # the first answer so far, relevant or not
    least: Array  # its distance


@kernel
def _add_answers(table: RankCounts, queries: Array, others: Array, distances: Array) -> None:
    """Count each pair as an answer to its query, unless they share a label or a group."""
    rows, labels, groups, relevant, answers, thresholds, between, nearest, least = table
    for pair in range(len(queries)):
        query, other, distance = queries[pair], others[pair], distances[pair]
        row = rows[query]
        if distance > thresholds[row] or labels[query] == labels[other]:
            continue
        if groups[query] == groups[other]:
            continue
        passed = 0
        for level in range(relevant.shape[1]):
            passed += relevant[row, level] < distance
        while passed < relevant.shape[1] and relevant[row, passed] == distance:
            if answers[row, passed] > other:
                break
            passed += 1
        between[row, passed] += 1
        if distance < least[row] or (distance == least[row] and other < nearest[row]):
            least[row], nearest[row] = distance, other
