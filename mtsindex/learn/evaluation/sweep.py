"""The ranks of many queries at once, for classes small enough to measure pair by pair.

Distances within each class give a query's right answers. The last of them is its radius, and the
wrong answers inside are counted. Queries go by falling radius and meet only the later items, since
an earlier one has already met them: so one distance serves two queries. That last saving is lost
under Eros, where each query has weights of its own.

Where wrong answers fall among each query's right ones. The order is (distance, position).
"""

import math
import threading
from functools import partial
from typing import NamedTuple

import numpy as np

from mtsindex.learn.evaluation.distances import Distances, fits_in_memory, runs
from mtsindex.learn.evaluation.holdout import Pool, Trial
from mtsindex.runtime import parallel
from mtsindex.runtime.arrays import Array, offsets_of
from mtsindex.runtime.compiler import kernel
from mtsindex.runtime.simd import WIDTH
from mtsindex.search import driver
from mtsindex.search.plan import Plan

_MOST_CLASSMATES = 400
_MOST_UNPREPARED_CLASSMATES = 50  # where each must be prepared for its query
_MOST_UNSEARCHED = 3_000  # items, up to which brackets.py is quicker where it applies
_SMALL_CLASS = 1 / 8  # of the items
_SEARCH_SECONDS = 2e-4  # what asking one query at a time costs, whatever it finds
_MOST_SEARCHED = 1 / 4  # of the items inside the radii; past it, measuring all is quicker
_MOST_PAIRS = 2**18  # of one batch
_TILE_VALUES = 2**16  # a tile's items should stay in the processor's cache
_ROUND_SECONDS = 0.05  # less work than this does not repay a round's masks
_MOST_ROUNDS = 16
_PROBED = 16  # queries, and as many items, that show how much of a round is inside the radii
_LEAST_PROBED_PAIRS = 2**14


_EVERYTHING = driver.Request(None, math.inf, "auto")


def is_quicker(trial: Trial, positions: Array) -> bool:
    items, bound_measure = trial.items, trial.bound_measure
    if trial.rebinds and not bound_measure.common_bound([bound_measure]):
        return False  # each query may then have features of its own, which only a search computes
    classmates = items.by_label.sizes[items.labels[positions]].mean()
    most = _MOST_CLASSMATES if fits_in_memory(trial) else _MOST_UNPREPARED_CLASSMATES
    share = max(_SMALL_CLASS, _SEARCH_SECONDS / trial.unpruned_seconds)
    return bool(classmates <= min(most, share * trial.plan.items))


def ranks(trial: Trial, positions: Array, levels: int) -> tuple[Array, Array]:
    """The rank of each query's r-th right answer (infinite if none), and its nearest neighbour."""
    sweep = _Sweep(trial, positions, levels)
    sweep.find_right_answers()
    sweep.count_wrong_answers()
    table = sweep.table
    ranks = np.cumsum(table.between[:-1, :levels] + 1, axis=1)
    return np.where(np.isfinite(table.right[:-1]), ranks, np.inf), table.nearest[:-1]


def _spread(positions: Array, count: int) -> Array:
    return positions[:: -(-len(positions) // count)]


class _Sweep:
    def __init__(self, trial: Trial, queries: Array, levels: int) -> None:
        self._trial, self._items, self._queries = trial, trial.items, queries
        self._distances, self._lock = Distances(trial, queries), threading.Lock()
        self._is_mutual = trial.measure.symmetric and not trial.rebinds
        self._pair_seconds = trial.unpruned_seconds / trial.plan.items
        count, size = len(trial.items.ids), len(queries) + 1
        self._turns, rows = np.full(count, count), np.full(count, len(queries))
        rows[queries] = np.arange(len(queries))
        self.table = RankCounts(
            rows,
            trial.items.labels,
            trial.items.groups,
            right=np.full((size, levels), np.inf),
            answers=np.zeros((size, levels), np.int64),
            radii=np.full(size, -np.inf),
            between=np.zeros((size, levels + 1), np.int64),
            nearest=np.zeros(size, np.int64),
            least=np.full(size, np.inf),
        )

    def _radii(self, positions: Array) -> Array:
        return np.asarray(self.table.radii[self.table.rows[positions]])

    def _batches(self, queries: Array, partners: int) -> list[Array]:
        """Each of one segment, and bounded in time and memory even if nothing is pruned."""
        size = max(int(min(parallel.CALL_SECONDS / self._pair_seconds, _MOST_PAIRS) / partners), 1)
        if not fits_in_memory(self._trial):
            size = min(size, max(16 * _TILE_VALUES // self._trial.item_values, 1))
        owned = self._items.by_owner(queries)
        return [batch for _, each in owned for batch in parallel.in_batches(each, size)]

    def find_right_answers(self) -> None:
        items = self._items
        queries = self._queries[np.argsort(items.labels[self._queries], kind="stable")]
        batches = self._batches(queries, int(items.by_label.sizes.max()))
        parallel.run(self._measure_classmates, batches, self._trial.threads)
        self.table.nearest[:] = self.table.answers[:, 0]
        self.table.least[:] = self.table.right[:, 0]

    def _measure_classmates(self, batch: Array) -> None:
        items, table = self._items, self.table
        mates = np.concatenate([items.by_label[label] for label in items.labels[batch].tolist()])
        queries = np.repeat(batch, items.by_label.sizes[items.labels[batch]])
        outside = items.groups[queries] != items.groups[mates]
        queries, mates, counts = queries[outside], mates[outside], items.relevant[batch]
        distances, starts = self._distances.of_pairs(queries, mates), offsets_of(counts)
        for count, run in runs(counts):
            rows = table.rows[batch[run]]
            pairs = starts[run.start] + np.arange(len(rows) * count).reshape(-1, count)
            order = np.argsort(distances[pairs], axis=1, kind="stable")[:, : table.right.shape[1]]
            pairs = np.take_along_axis(pairs, order, axis=1)
            table.right[rows, : order.shape[1]] = distances[pairs]
            table.answers[rows, : order.shape[1]] = mates[pairs]
            table.radii[rows] = distances[pairs[:, -1]]

    def count_wrong_answers(self) -> None:
        trial, items = self._trial, self._items
        is_few = trial.plan.items <= min(_MOST_UNSEARCHED, 1.25 * len(self._queries))
        if is_few and trial.sorts_by_length and self._is_mutual and self._bracket():
            return
        queries = self._queries[np.argsort(-self._radii(self._queries), kind="stable")]
        self._turns[queries] = np.arange(len(queries))
        worthwhile = math.ceil(trial.unpruned_seconds * len(queries) / _ROUND_SECONDS)
        rounds = np.array_split(queries, min(worthwhile, _MOST_ROUNDS, len(queries)))
        while rounds and self._index_is_useless(rounds[0]):
            self._scan(rounds.pop(0))
        if rounds and not self._is_mutual:
            rounds = [np.concatenate(rounds)]
        bound_measure, stretch = self._distances.common_bound()
        for asking in rounds:
            met = queries[: self._turns[asking[0]] if self._is_mutual else 0]
            pool = Pool(items, items.without(items.answers, met))
            plan = pool.plan(bound_measure, self._trial.threads)
            _ = plan.scanners  # caches are built once, here, and not by each thread
            positions = list(map(items.positions_in, pool.owners))
            search = partial(self._search, plan, positions, stretch)
            parallel.run(search, self._batches(asking, plan.items), self._trial.threads)

    def _index_is_useless(self, asking: Array) -> bool:
        """Under a measure that suits the labels badly, a small class's radius spans most items."""
        if not self._trial.bound_measure.stages:  # it has no lower bounds
            return True
        if len(asking) * self._trial.plan.items < _LEAST_PROBED_PAIRS:
            return False
        tiles = self._tiles(_spread(asking, _PROBED), _spread(self._items.judged, _PROBED))
        inside = [self._distances.of_tile(*tile) <= self._radii(tile[0])[:, None] for tile in tiles]
        return bool(np.concatenate(inside, axis=None).mean() > _MOST_SEARCHED)

    def _tiles(self, queries: Array, others: Array) -> list[tuple[Array, Array]]:
        size = min(max(_TILE_VALUES // self._trial.item_values // WIDTH, 1) * WIDTH, len(others))
        batches, owned = self._batches(queries, size), self._items.by_owner(others)
        columns = [some for _, each in owned for some in parallel.in_batches(each, size)]
        return [(batch, some) for some in columns for batch in batches]

    def _scan(self, asking: Array) -> None:
        items, others = self._items, self._items.judged
        if self._is_mutual:
            others = others[self._turns[others] > self._turns[asking[0]]]
        if self._trial.sorts_by_length:
            others = others[np.argsort(items.lengths()[others], kind="stable")]

        def measure(tile: tuple[Array, Array]) -> None:
            (batch, some), distances = tile, self._distances.of_tile(*tile)
            inside = distances <= self._radii(batch)[:, None]
            if self._is_mutual:
                inside &= self._turns[batch, None] < self._turns[some]
            queries = batch.repeat(np.count_nonzero(inside, axis=1))
            pairs = np.flatnonzero(inside)
            self._count(queries, np.tile(some, len(batch))[pairs], distances.ravel()[pairs])

        if len(others):
            parallel.run(measure, self._tiles(asking, others), self._trial.threads)

    def _search(self, plan: Plan, positions: list[Array], stretch: float, batch: Array) -> None:
        items = self._items
        data = items.corpus.parts[items.owners[batch[0]]].data

        def wanted(at: int, found: Array) -> Array:
            queries, others = batch[found["query"]], positions[at][found["row"]]
            is_due = self._turns[queries] < self._turns[others] if self._is_mutual else True
            return self._is_wrong(queries, others) & is_due

        radii = self._radii(batch) * stretch
        found = driver.search_stored(plan, data, items.rows[batch], _EVERYTHING, wanted, radii)
        for each, position in zip(found.candidates, positions, strict=True):
            queries, others = batch[each["query"]], position[each["row"]]
            if self._trial.rebinds:  # the search was under the common bound
                each["distance"] = self._distances.of_pairs(queries, others)
            self._count(queries, others, each["distance"].copy())

    def _bracket(self) -> bool:
        trial, items = self._trial, self._items
        order = items.judged[np.argsort(items.lengths()[items.judged], kind="stable")]

        def take(first: Array, second: Array, low: Array, high: Array) -> None:
            """Only a pair that may be nearest, or is close to a right answer, is measured."""
            wrong = self._is_wrong(order[first], order[second])
            queries, others = order[first[wrong]], order[second[wrong]]
            low, high, in_doubt = low[wrong], high[wrong], np.zeros(len(queries), bool)
            for side in (queries, others):
                at = np.flatnonzero(low <= self._radii(side))
                right = self.table.right[self.table.rows[side[at]]]
                passed = np.count_nonzero(right < low[at, None], axis=1)
                in_doubt[at] |= (passed == 0) | (right[np.arange(len(at)), passed] <= high[at])
            owners = items.owners[queries]
            for owner in np.unique(owners[in_doubt]):
                at = np.flatnonzero(in_doubt & (owners == owner))
                low[at] = self._distances.of_pairs(queries[at], others[at])
            self._count(queries, others, low)

        return trial.bound_measure.bound_near_pairs(items.packed(order), self._radii(order), take)

    def _is_wrong(self, queries: Array, others: Array) -> Array:
        labels, groups = self._items.labels, self._items.groups
        return np.asarray((labels[queries] != labels[others]) & (groups[queries] != groups[others]))

    def _count(self, queries: Array, others: Array, distances: Array) -> None:
        with self._lock:
            count_wrong(self.table, queries, others, distances)
            if self._is_mutual:
                count_wrong(self.table, others, queries, distances)


class RankCounts(NamedTuple):
    """The first three are by position. The rest have a row for each query, and then a spare one
    with a radius of −∞, which all other items share."""

    rows: Array
    labels: Array
    groups: Array
    right: Array  # (row, level): the distances of the right answers, infinite if there are no more
    answers: Array  # their positions
    radii: Array  # the distance of the last
    between: Array  # (row, r): the wrong answers that follow r right ones
    nearest: Array  # the first answer so far, right or wrong
    least: Array  # its distance


@kernel
def count_wrong(table: RankCounts, queries: Array, others: Array, distances: Array) -> None:
    """Enter each pair as an answer to its query, unless they share a label or a group."""
    rows, labels, groups, right, answers, radii, between, nearest, least = table
    for pair in range(len(queries)):
        query, other, distance = queries[pair], others[pair], distances[pair]
        row = rows[query]
        if distance > radii[row] or labels[query] == labels[other]:
            continue
        if groups[query] == groups[other]:
            continue
        passed = 0
        for level in range(right.shape[1]):
            passed += right[row, level] < distance
        while passed < right.shape[1] and right[row, passed] == distance:
            if answers[row, passed] > other:
                break
            passed += 1
        between[row, passed] += 1
        if distance < least[row] or (distance == least[row] and other < nearest[row]):
            least[row], nearest[row] = distance, other
