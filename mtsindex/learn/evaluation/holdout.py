"""Searches in which a stored item is the query, and its group is left out."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from mtsindex.learn.evaluation.labelled import Labelled
from mtsindex.measures.base import BoundMeasure, Measure
from mtsindex.measures.segment_data import LiveRows
from mtsindex.runtime import parallel
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.memoize import cached_property, memoize
from mtsindex.search import driver
from mtsindex.search.merge import merged
from mtsindex.search.plan import Plan

Result = TypeVar("Result")

_SMALL_GROUP = 32  # up to here, asking for more neighbours is cheaper than masking the group
_TASK_SECONDS = 0.5  # if nothing is pruned; Ctrl-C lands between tasks
_MOST_IN_A_TASK = 64


class Neighbours(NamedTuple):
    positions: Array
    distances: Array


class Pool:
    """Some items to search among."""

    def __init__(self, items: Labelled, parts: Sequence[LiveRows]) -> None:
        kept = [at for at, part in enumerate(parts) if part.live is None or part.live.any()]
        self.owners, self._segments = kept, tuple(items.segments[at] for at in kept)
        self._live_rows = tuple(parts[at] for at in kept)

    def plan(self, bound_measure: BoundMeasure[Any], threads: int = 1) -> Plan:
        return Plan(bound_measure, self._segments, self._live_rows, threads)


class Trial:
    """A measure on labelled items. Making one refuses a measure that does not apply."""

    def __init__(self, items: Labelled, measure: Measure) -> None:
        self.items, self.measure = items, measure
        self._summary = items.corpus.summary(measure)
        self.bound_measure = bound_measure = measure.bind(self._summary)
        self.pool, self.threads = Pool(items, items.answers), bound_measure.threads
        self.plan = plan = self.pool.plan(bound_measure, self.threads)
        bound_measure.check_lengths(plan.length_range, plan.length_range)
        steps = sum(part.lengths().steps for part in plan.live_rows) // plan.items
        self.unpruned_seconds = plan.items * bound_measure.pair_seconds(steps, steps)
        # A measure that takes statistics from the items is bound again without each query's group.
        self.rebinds = any(each is not None for each in self._summary.statistics)
        shortest, longest = plan.length_range
        steps = max(longest, bound_measure.preparation.length)
        self.item_values = steps * bound_measure.layout.channels  # at most, once prepared
        self.sorts_by_length = bound_measure.prefers_similar_lengths and shortest < longest
        self._memo: dict[Any, Any] = {}

    def bound_without(self, group: int) -> BoundMeasure[Any]:
        """The measure for the queries of one group. The mean length stays that of all items."""

        def bind() -> BoundMeasure[Any]:
            items, layout = self.items, self._summary.layout
            parts = items.without(items.corpus.parts, items.by_group[group])
            statistics = [self.measure.statistics(part, layout, 1) for part in parts]
            return self.measure.bind(self._summary._replace(threads=1, statistics=statistics))

        return memoize(self._memo, group, bind) if self.rebinds else self.bound_measure

    def run(self, ask: Callable[["Queries"], list[Result]], positions: Array) -> list[Result]:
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
            queries = Queries(self, Pools(self, *keys[task[0]]), positions[task])
            for at, result in zip(task, ask(queries), strict=True):
                results[at] = result

        parallel.run(work, tasks, self.threads)
        return results


class Pools:
    """What queries of one label search among. `group` is masked out of all, unless it is -1."""

    def __init__(self, trial: Trial, group: int, label: int) -> None:
        self._items = items = trial.items
        self._classmates, self._parts = items.by_label[label], items.answers
        self.everything, self.is_masked = trial.pool, group >= 0
        if self.is_masked:
            self._classmates = self._classmates[items.groups[self._classmates] != group]
            self._parts = items.without(self._parts, items.by_group[group])
            self.everything = Pool(items, self._parts)

    @cached_property
    def same_label(self) -> Pool:
        return Pool(self._items, self._items.only(self._classmates))

    @cached_property
    def other_labels(self) -> Pool:
        return Pool(self._items, self._items.without(self._parts, self._classmates))


class Queries:
    """Some items of one label as queries. No answer comes from a query's group."""

    def __init__(self, trial: Trial, pools: Pools, positions: Array) -> None:
        self._trial, self.pools, self.positions = trial, pools, positions
        self.label = trial.items.labels[positions[0]]
        self.relevant = trial.items.relevant[positions]

    def search(
        self, pool: Pool, k: int | None, only: list[int] | None = None, limit: float = math.inf
    ) -> list[Neighbours]:
        """The answers of each query, or of those at the places `only`."""
        trial, items = self._trial, self._trial.items
        positions = self.positions if only is None else self.positions[only]
        answers = []
        for batch in parallel.in_batches(positions, 1 if trial.rebinds else _MOST_IN_A_TASK):
            groups = items.groups[batch].tolist()
            spare = 0 if self.pools.is_masked else int(items.by_group.sizes[groups].max())
            plan = pool.plan(trial.bound_without(groups[0]))
            request, own = driver.Request(k and k + spare, limit, "auto"), iter(groups)
            for edges, ids, distances, _ in driver.search(
                plan, items.packed(batch), request, merged
            ):
                found = items.ids.searchsorted(ids)
                for start, stop in itertools.pairwise(edges):
                    kept = start + np.flatnonzero(items.groups[found[start:stop]] != next(own))[:k]
                    answers.append(Neighbours(found[kept], distances[kept]))
        return answers
