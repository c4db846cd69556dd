"""Searches and distances in which a stored item is the query, and its group is left out.

Every other file of this folder builds on them, except labelled.py.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from mtsindex.learn.evaluation.labelled import LabelledItems
from mtsindex.measures.base import BoundMeasure, Measure
from mtsindex.measures.segment_data import LiveRows
from mtsindex.runtime import parallel
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.memoize import memoize
from mtsindex.search import driver
from mtsindex.search.merge import merged
from mtsindex.search.plan import Plan

Result = TypeVar("Result")

_SMALL_GROUP = 32  # up to here, asking for more neighbours is cheaper than masking the group
_TASK_SECONDS = 0.5  # if nothing is pruned; Ctrl-C lands between tasks
_MOST_IN_A_TASK = 64  # queries
_MOST_VALUES = 2**23  # that `PairDistances` keeps prepared at once


class Neighbours(NamedTuple):
    positions: Array
    distances: Array


class Holdout:
    """One measure, ready to search the labelled items. Raises if the measure does not apply."""

    def __init__(self, items: LabelledItems, measure: Measure) -> None:
        self.items, self.measure = items, measure
        self._scaled = items.corpus.scaled(measure)
        self._summary = items.corpus.summary(self._scaled)
        self.bound_measure = bound_measure = self._scaled.bind(self._summary)
        self.threads = bound_measure.threads
        self.plan = plan = self.plan_over(items.eligible_rows, bound_measure)
        plan.check_lengths(plan.length_range)
        steps = sum(part.lengths().steps for part in plan.live_rows) // plan.items
        self.unpruned_seconds = plan.items * bound_measure.pair_seconds(steps, steps)  # per query
        # A measure that takes statistics from the items is bound again without each query's group.
        self.rebinds = any(each is not None for each in self._summary.statistics)
        shortest, longest = plan.length_range
        steps = max(longest, bound_measure.preparation.length)
        self.item_values = steps * bound_measure.layout.channels  # at most, once prepared
        self.fits_in_memory = plan.items * self.item_values <= _MOST_VALUES
        self.sorts_by_length = bound_measure.prefers_similar_lengths and shortest < longest
        self._memo: dict[Any, Any] = {}

    def plan_over(self, parts: Sequence[LiveRows], bound_measure: BoundMeasure[Any]) -> Plan:
        """A plan that searches only `parts`, of which there is one for each segment."""
        kept = [at for at, part in enumerate(parts) if part.live is None or part.live.any()]
        segments = tuple(self.items.segments[at] for at in kept)
        return Plan(bound_measure, segments, tuple(parts[at] for at in kept), self.threads)

    def measure_without(self, group: int) -> BoundMeasure[Any]:
        """The measure for the queries of one group. The mean length stays that of all items."""

        def bind() -> BoundMeasure[Any]:
            items, layout = self.items, self._summary.layout
            parts = items.without(items.corpus.parts, items.by_group[group])
            statistics = [self._scaled.statistics(part, layout, 1) for part in parts]
            return self._scaled.bind(self._summary._replace(threads=1, statistics=statistics))

        return memoize(self._memo, group, bind) if self.rebinds else self.bound_measure

    def run(self, ask: Callable[["QueryBatch"], list[Result]], positions: Array) -> list[Result]:
        """Each query's result, from `ask` on batches of them and on all threads."""
        _ = self.plan.scanners  # caches are built once, here, and not by each thread
        items, groups = self.items, self.items.groups[positions]
        masked = np.where(items.by_group.sizes[groups] > _SMALL_GROUP, groups, -1)
        keys = list(zip(masked.tolist(), items.labels[positions].tolist(), strict=True))
        size = max(min(int(_TASK_SECONDS / self.unpruned_seconds), _MOST_IN_A_TASK), 1)
        order = sorted(range(len(keys)), key=keys.__getitem__)
        runs = (list(run) for _, run in itertools.groupby(order, keys.__getitem__))
        tasks = [run[first : first + size] for run in runs for first in range(0, len(run), size)]
        results: list[Any] = [None] * len(keys)

        def work(task: list[int]) -> None:
            batch = QueryBatch(self, positions[task], *keys[task[0]])
            for at, result in zip(task, ask(batch), strict=True):
                results[at] = result

        parallel.run(work, tasks, self.threads)
        return results


class QueryBatch:
    """Queries of one label, with plans to search `all_items`, `same_label` or `other_labels`.

    A large `group` is masked out of the plans. If it is -1, `search` filters the answers instead.
    """

    def __init__(self, holdout: Holdout, positions: Array, group: int, label: int) -> None:
        self._holdout, self.positions, self.label = holdout, positions, label
        self._items = items = holdout.items
        self._classmates, self._parts = items.by_label[label], items.eligible_rows
        self.all_items, self._is_masked = holdout.plan, group >= 0
        if self._is_masked:
            self._classmates = self._classmates[items.groups[self._classmates] != group]
            self._parts = items.without(self._parts, items.by_group[group])
            self.all_items = holdout.plan_over(self._parts, holdout.bound_measure)

    def same_label(self) -> Plan:
        parts = self._items.only(self._classmates)
        return self._holdout.plan_over(parts, self._holdout.bound_measure)

    def other_labels(self) -> Plan:
        parts = self._items.without(self._parts, self._classmates)
        return self._holdout.plan_over(parts, self._holdout.bound_measure)

    def search(
        self, among: Plan, k: int | None, only: list[int] | None = None, limit: float = math.inf
    ) -> list[Neighbours]:
        """The answers of each query, or of those at the indices `only`."""
        holdout, items, answers = self._holdout, self._items, []
        positions = self.positions if only is None else self.positions[only]
        for batch in parallel.in_batches(positions, 1 if holdout.rebinds else _MOST_IN_A_TASK):
            groups, queries = items.groups[batch].tolist(), items.packed(batch)
            spare = 0 if self._is_masked else int(items.by_group.sizes[groups].max())
            plan = Plan(holdout.measure_without(groups[0]), among.segments, among.live_rows, 1)
            request, own = driver.Request(k and k + spare, limit, "auto"), iter(groups)
            for offsets, ids, distances, _ in driver.search(plan, queries, request, merged):
                found = items.ids.searchsorted(ids)
                for start, stop in itertools.pairwise(offsets):
                    kept = start + np.flatnonzero(items.groups[found[start:stop]] != next(own))[:k]
                    answers.append(Neighbours(found[kept], distances[kept]))
        return answers


def equal_runs(keys: Array) -> Iterator[tuple[int, slice]]:
    """Each run of equal keys, which are 0 or more."""
    starts = np.flatnonzero(np.diff(keys, prepend=-1)).tolist()
    return zip(keys[starts].tolist(), map(slice, starts, [*starts[1:], None]), strict=False)


class PairDistances:
    """Exact distances by position, each under the bound measure of its query's group."""

    def __init__(self, holdout: Holdout, queries: Array) -> None:
        items = holdout.items
        self._holdout, self._items = holdout, items
        self._prepared, self._places = {}, np.zeros(len(items.ids), np.int64)
        if holdout.fits_in_memory:  # otherwise items are prepared as they are needed
            for segment, some in items.by_segment(items.eligible):
                self._prepared[segment], self._places[some] = self._computed(some)
        groups = np.unique(items.groups[queries]).tolist() if holdout.rebinds else []
        self._measure_by_group = {group: holdout.measure_without(group) for group in groups}
        self._lengths = items.lengths() if holdout.sorts_by_length else None

    def covering_measure(self) -> tuple[BoundMeasure[Any], float]:
        """One measure to search with for all queries, and a factor for their thresholds."""
        bound_measure, variants = self._holdout.bound_measure, list(self._measure_by_group.values())
        return (variants and bound_measure.covering_measure(variants)) or (bound_measure, 1.0)

    def of_pairs(self, queries: Array, others: Array) -> Array:
        """One for each pair. `queries` are of one segment, and equal ones are adjacent."""
        segments, distances = self._items.segment_of[others], np.empty(len(queries))
        most = _MOST_VALUES // self._holdout.item_values // 8
        size = len(queries) if self._prepared else max(most, 1)
        for segment in np.flatnonzero(np.bincount(segments)).tolist():
            pairs = np.flatnonzero(segments == segment)
            if self._lengths is not None:
                pairs = pairs[np.lexsort((self._lengths[others[pairs]], queries[pairs]))]
            for some in parallel.in_batches(pairs, size):
                (left, i), (right, j) = self._features(queries[some]), self._features(others[some])
                for bound_measure, run in self._by_measure(queries[some]):
                    distances[some[run]] = bound_measure.distances(left, i[run], right, j[run])
        return distances

    def of_tile(self, queries: Array, others: Array) -> Array:
        """A row for each query. Each side is of one segment."""
        (left, i), (right, j) = self._features(queries), self._features(others)
        distances = np.empty((len(i), len(j)))
        for bound_measure, run in self._by_measure(queries):
            pairs = left, i[run].repeat(len(j)), right, np.tile(j, len(i[run]))
            distances[run] = bound_measure.distances(*pairs).reshape(-1, len(j))
        return distances

    def _by_measure(self, queries: Array) -> list[tuple[BoundMeasure[Any], slice]]:
        if not self._measure_by_group:
            return [(self._holdout.bound_measure, slice(None))]
        groups = self._items.groups[queries]
        return [(self._measure_by_group[group], run) for group, run in equal_runs(groups)]

    def _features(self, positions: Array) -> tuple[Any, Array]:
        if self._prepared:
            return self._prepared[self._items.segment_of[positions[0]]], self._places[positions]
        distinct, which = np.unique(positions, return_inverse=True)
        features, places = self._computed(distinct)
        return features, places[which]

    def _computed(self, positions: Array) -> tuple[Any, Array]:
        data = self._items.corpus.parts[self._items.segment_of[positions[0]]].data
        return self._holdout.bound_measure.stored_features(data, self._items.rows[positions])
