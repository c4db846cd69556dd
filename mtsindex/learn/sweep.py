"""The ranks of many queries at once, for classes small enough to measure pair by pair.

Distances within each class give a query's right answers. The last of them is its radius, and
batched searches count the wrong answers inside. Queries go by falling radius and search only the
later items, since an earlier one has already met them: so one distance serves two queries.
That last saving is lost under Eros, where each query has weights of its own.
"""

import dataclasses
import math
import threading
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from mtsindex.kernels import workers
from mtsindex.kernels.best import THRESHOLD
from mtsindex.kernels.packed import Array, offsets_of
from mtsindex.learn.brackets import each_near_pair
from mtsindex.learn.holdout import Pool, Trial
from mtsindex.measures.base import Matcher
from mtsindex.measures.dtw import WarpMatcher
from mtsindex.search import driver
from mtsindex.search.join import stored_queries
from mtsindex.search.plan import Plan

_MOST_VALUES = 2**23  # all series are prepared at once
_MOST_CLASSMATES = 400
_MOST_UNSEARCHED = 3_000  # items, up to which brackets.py is quicker where it applies
_SMALL_CLASS = 1 / 8  # of the items
_SEARCH_SECONDS = 2e-4  # what asking one query at a time costs, whatever it finds
_MOST_PAIRS = 2**18  # of one batch
_BATCH_SECONDS = 0.25
_ROUND_SECONDS = 0.05  # less work than this does not repay a round's masks
_MOST_ROUNDS = 16
_EVERYTHING = driver.Request(None, math.inf, "auto")


def is_quicker(trial: Trial, positions: Array) -> bool:
    items, count = trial.items, trial.plan.items
    steps = max(trial.plan.length_range[1], trial.matcher.preparation.length)
    classmates = items.by_label.sizes[items.labels[positions]].mean()
    return bool(
        count * steps * items.corpus.layout.channels <= _MOST_VALUES
        and classmates <= _MOST_CLASSMATES
        and classmates / count <= max(_SMALL_CLASS, _SEARCH_SECONDS / trial.unpruned_seconds)
    )


def ranks(trial: Trial, positions: Array, levels: int) -> tuple[Array, Array]:
    """The rank of each query's r-th right answer (infinite if none), and its nearest neighbour."""
    sweep = _Sweep(trial, positions, levels)
    sweep.find_right_answers()
    sweep.count_wrong_answers()
    ahead = np.cumsum(sweep.between[positions, :levels], axis=1)
    exists = np.isfinite(sweep.right[positions])
    return np.where(exists, ahead + np.arange(1, levels + 1), np.inf), sweep.nearest[positions]


def _warps_own_lengths(matcher: Matcher[Any]) -> bool:
    return isinstance(matcher, WarpMatcher) and not matcher.length


def _runs(keys: Array) -> Iterator[tuple[int, slice]]:
    """Each run of equal keys, which are 0 or more."""
    starts = np.flatnonzero(np.diff(keys, prepend=-1)).tolist()
    return zip(keys[starts].tolist(), map(slice, starts, [*starts[1:], None]), strict=False)


class _Distances:
    """Between judged items, whose features are prepared once."""

    def __init__(self, trial: Trial, queries: Array) -> None:
        self._trial, items = trial, trial.items
        self._features, self._places = {}, np.zeros(len(items.ids), np.int64)
        for owner, owned in items.by_owner(items.judged):
            self._features[owner], self._places[owned] = trial.matcher.describe_stored(
                items.corpus.parts[owner].source, items.rows[owned]
            )
        groups = np.unique(items.groups[queries]).tolist() if trial.has_weights else []
        self._matchers: dict[int, Any] = {group: trial.matcher_without(group) for group in groups}
        self._lengths = items.lengths() if _warps_own_lengths(trial.matcher) else None

    def searcher(self) -> tuple[Matcher[Any], float]:
        """A matcher for all queries, and the most that it can stretch a query's own distances.

        Each component's least weight shrinks every distance, until those are scaled to sum to 1.
        """
        if not self._matchers:
            return self._trial.matcher, 1.0
        least = np.min([matcher.weights for matcher in self._matchers.values()], axis=0)
        measure: Any = self._trial.matcher.measure
        matcher = dataclasses.replace(measure, weights=least).bind(self._trial.items.corpus)
        return matcher, (1 + 1e-9) / math.sqrt(least.sum())

    def __call__(self, queries: Array, others: Array) -> Array:
        """`queries` are of one segment, and equal ones are together."""
        items, distances = self._trial.items, np.empty(len(queries))
        for owner, right in self._features.items():
            if not len(pairs := np.flatnonzero(items.owners[others] == owner)):
                continue
            if self._lengths is not None:  # similar lengths can share a batch of lanes
                pairs = pairs[np.lexsort((self._lengths[others[pairs]], queries[pairs]))]
            left = self._features[items.owners[queries[0]]]
            i, j = self._places[queries[pairs]], self._places[others[pairs]]
            if not self._matchers:
                distances[pairs] = self._trial.matcher.distances(left, i, right, j)
                continue
            for group, run in _runs(items.groups[queries[pairs]]):
                distances[pairs[run]] = self._matchers[group].distances(left, i[run], right, j[run])
        return distances


class _Sweep:
    """Arrays have a row for each position. Answers are ordered by (distance, position)."""

    def __init__(self, trial: Trial, queries: Array, levels: int) -> None:
        self._trial, self._items, self._queries = trial, trial.items, queries
        self._distances, self._lock = _Distances(trial, queries), threading.Lock()
        count = len(trial.items.ids)
        self.right = np.full((count, levels), np.inf)  # the distances of the right answers
        self._answers = np.zeros((count, levels), np.int64)
        self._radii = np.full(count, -np.inf)  # the last of them
        self._turns = np.full(count, count)
        self.between = np.zeros((count, levels + 1), np.int64)  # wrong ones after r right ones
        self.nearest, self._least = np.zeros(count, np.int64), np.full(count, np.inf)

    def _batches(self, queries: Array, partners: int) -> list[Array]:
        """Each of one segment, and bounded in time and memory even if nothing is pruned."""
        pairs = _BATCH_SECONDS * self._trial.plan.items / self._trial.unpruned_seconds
        size = max(int(min(pairs, _MOST_PAIRS) / partners), 1)
        owned = self._items.by_owner(queries)
        return [batch for _, each in owned for batch in driver.in_batches(each, size)]

    def find_right_answers(self) -> None:
        items = self._items
        queries = self._queries[np.argsort(items.labels[self._queries], kind="stable")]
        batches = self._batches(queries, int(items.by_label.sizes.max()))
        workers.run(self._measure_classmates, batches, items.threads)

    def _measure_classmates(self, batch: Array) -> None:
        items, levels = self._items, self.right.shape[1]
        mates = np.concatenate([items.by_label[label] for label in items.labels[batch].tolist()])
        queries = np.repeat(batch, items.by_label.sizes[items.labels[batch]])
        outside = items.groups[queries] != items.groups[mates]
        queries, mates = queries[outside], mates[outside]
        distances, starts = self._distances(queries, mates), offsets_of(items.relevant[batch])
        for _, run in _runs(items.relevant[batch]):
            rows, first = batch[run], starts[run.start]
            pairs = first + np.arange(items.relevant[rows].sum()).reshape(len(rows), -1)
            order = np.argsort(distances[pairs], axis=1, kind="stable")[:, :levels]
            pairs = np.take_along_axis(pairs, order, axis=1)
            self.right[rows, : order.shape[1]] = distances[pairs]
            self._answers[rows, : order.shape[1]] = mates[pairs]
            self._radii[rows] = distances[pairs[:, -1]]
        self.nearest[batch], self._least[batch] = self._answers[batch, 0], self.right[batch, 0]

    def count_wrong_answers(self) -> None:
        trial, items, left = self._trial, self._items, self._items.answers
        shortest, longest = trial.plan.length_range
        is_few = trial.plan.items <= min(_MOST_UNSEARCHED, 1.25 * len(self._queries))
        if is_few and shortest < longest and _warps_own_lengths(trial.matcher):
            each_near_pair(trial, self._radii, self._count_bracketed)
            return
        matcher, stretch = self._distances.searcher()
        queries = self._queries[np.argsort(-self._radii[self._queries], kind="stable")]
        self._turns[queries] = np.arange(len(queries))
        worthwhile = math.ceil(trial.unpruned_seconds * len(queries) / _ROUND_SECONDS)
        rounds = 1 if trial.has_weights else min(worthwhile, _MOST_ROUNDS, len(queries))
        for asking in np.array_split(queries, rounds):
            pool = Pool(items, left)
            plan = pool.plan(matcher, items.threads)
            _ = plan.scanners  # caches are built once, here, and not by each thread
            search = partial(
                self._search, plan, list(map(items.positions_in, pool.owners)), stretch
            )
            workers.run(search, self._batches(asking, plan.items), items.threads)
            left = items.without(left, asking)

    def _search(self, plan: Plan, positions: list[Array], stretch: float, batch: Array) -> None:
        items, is_mutual = self._items, not self._trial.has_weights
        source = items.corpus.parts[items.owners[batch[0]]].source
        features = stored_queries(plan.matcher, source, items.rows[batch])
        progress = driver.new_progress(plan, len(batch), _EVERYTHING)
        progress.best[:, THRESHOLD] = self._radii[batch] * stretch
        costs = [scanner.seconds(plan.length_range[1]) for scanner in plan.scanners]
        scanned = driver.scanned(plan, features, progress, costs, 1)
        for found, position in zip(scanned, positions, strict=True):
            queries, others = batch[found["query"]], position[found["row"]]
            wanted = self._is_wrong(queries, others)
            if is_mutual:
                wanted &= self._turns[queries] < self._turns[others]
            queries, others = queries[wanted], others[wanted]
            is_exact = is_mutual and plan.matcher.scans_exactly
            distances = found["distance"][wanted] if is_exact else self._distances(queries, others)
            self._count(queries, others, distances)
            if is_mutual:
                self._count(others, queries, distances)

    def _is_wrong(self, queries: Array, others: Array) -> Array:
        labels, groups = self._items.labels, self._items.groups
        return np.asarray((labels[queries] != labels[others]) & (groups[queries] != groups[others]))

    def _count_bracketed(self, *pairs: Array) -> None:
        """Only a pair that may be nearest, or is close to a right answer, needs its distance."""
        wrong = self._is_wrong(*pairs[:2])
        queries, others, low, high = (column[wrong] for column in pairs)
        in_doubt = np.zeros(len(low), bool)
        for side in (queries, others):
            at = np.flatnonzero(low <= self._radii[side])
            right = self.right[side[at]]
            passed = np.count_nonzero(right < low[at, None], axis=1)
            in_doubt[at] |= (passed == 0) | (right[np.arange(len(at)), passed] <= high[at])
        owners = self._items.owners[queries]
        for owner in np.unique(owners[in_doubt]):
            at = np.flatnonzero(in_doubt & (owners == owner))
            low[at] = self._distances(queries[at], others[at])
        self._count(queries, others, low)
        self._count(others, queries, low)

    def _count(self, queries: Array, others: Array, distances: Array) -> None:
        inside = distances <= self._radii[queries]
        queries, others, distances = queries[inside], others[inside], distances[inside]
        right = self.right[queries]
        after = np.count_nonzero(right < distances[:, None], axis=1)
        tied, level = np.nonzero(right == distances[:, None])
        np.add.at(after, tied[self._answers[queries[tied], level] < others[tied]], 1)
        with self._lock:
            np.add.at(self.between.reshape(-1), queries * self.between.shape[1] + after, 1)
            queries, others, distances = (each[after == 0] for each in (queries, others, distances))
            before = self._least[queries]
            np.minimum.at(self._least, queries, distances)
            self.nearest[queries[self._least[queries] < before]] = len(self.nearest)
            is_least = distances == self._least[queries]
            np.minimum.at(self.nearest, queries[is_least], others[is_least])
