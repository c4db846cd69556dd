"""Search a plan's items for each other.

An item is known by its rank among the sorted ids, so nothing depends on the segments. As a query
it needs no new decomposition, and similar items are asked in turn, which keeps the same part of
the index in the processor's cache.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mtsindex.measures.base import Measure
from mtsindex.measures.segment_data import LiveRows, SegmentData
from mtsindex.runtime import parallel
from mtsindex.runtime.arrays import Array, frozen, offsets_of
from mtsindex.search import driver
from mtsindex.search.driver import Request
from mtsindex.search.merge import by_id, nearest_first
from mtsindex.search.pairs import Pairs
from mtsindex.search.plan import Plan

_MOST_TIES = 2**22  # the candidates of one batch, should all items be equal
_FEWEST_QUERIES = 8
_MOST_ROUNDS = 6
_ROUND_SECONDS = 0.01  # less work than this does not repay a round's masks


class Edges(NamedTuple):
    """Pairs of ranks. Those of one `first` are together, ordered by (distance, second)."""

    first: Array
    second: Array
    distances: Array


_NO_EDGES = Edges(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))


def no_pairs(measure: Measure, request: Request) -> Pairs:
    return Pairs(np.empty(0, np.int64), *_NO_EDGES, measure, request.k is not None)


def self_join(plan: Plan, request: Request) -> Pairs:
    if not plan.live_rows:
        return no_pairs(plan.bound_measure.measure, request)
    plan.costs(*plan.length_range)  # refuses items past a limit
    ids, ranks = _ranked(plan)
    batches = [_NO_EDGES]
    for start, stop in _rounds(plan, request):
        batches += _Round(plan, ranks, start, request).run(stop)
    edges = Edges(*map(np.concatenate, zip(*batches, strict=True)))
    del batches
    order = np.argsort(edges.first, kind="stable")
    first, second, distances = (column[order] for column in edges)
    return Pairs(ids, first, second, distances, plan.bound_measure.measure, request.k is not None)


def _ranked(plan: Plan) -> tuple[Array, list[Array]]:
    """The sorted ids, and for each segment each row's place among them, or -1 if it has none."""
    owners, rows, ids = by_id(plan.segments, [live_rows.rows() for live_rows in plan.live_rows])
    starts = offsets_of([segment.rows for segment in plan.segments])
    ranks = np.full(starts[-1], -1)
    ranks[starts[owners] + rows] = np.arange(len(ids))
    return ids, np.split(ranks, starts[1:-1])


def _rounds(plan: Plan, request: Request) -> Iterator[tuple[int, int]]:
    """Runs of ranks. Without k, a run need not search the runs before it: that saves up to half."""
    rounds = 1
    if request.k is None:
        worthwhile = int(plan.items * sum(plan.costs(*plan.length_range)) / _ROUND_SECONDS)
        rounds = max(min(worthwhile, _MOST_ROUNDS, plan.items), 1)
    for turn in range(rounds):
        yield plan.items * turn // rounds, plan.items * (turn + 1) // rounds


class _Round:
    """Searches among the items from the rank `start` on."""

    def __init__(self, plan: Plan, ranks: list[Array], start: int, request: Request) -> None:
        if start:
            left = [at for at, rank in enumerate(ranks) if rank.max() >= start]
            live_rows = (
                LiveRows(plan.live_rows[at].data, frozen(ranks[at] >= start)) for at in left
            )
            segments = tuple(plan.segments[at] for at in left)
            plan = replace(plan, segments=segments, live_rows=tuple(live_rows))
            ranks = [ranks[at] for at in left]
        self._plan, self._ranks, self._start, self._k = plan, ranks, start, request.k
        self._request = request._replace(k=request.k and request.k + 1)  # an item finds itself
        self._costs = plan.costs(*plan.length_range)

    def run(self, stop: int) -> list[Edges]:
        """The pairs of this round's items before the rank `stop`."""
        plan, tasks = self._plan, []
        size = driver.batch_size(plan, stop - self._start, self._request, self._costs)
        size = min(size, max(_MOST_TIES // plan.items, _FEWEST_QUERIES))
        for (data, _), rank in zip(plan.live_rows, self._ranks, strict=True):
            rows = _similar_together(data)
            rows = rows[(self._start <= rank[rows]) & (rank[rows] < stop)]
            tasks += [(data, batch, rank[batch]) for batch in parallel.in_batches(rows, size)]
        return parallel.run(lambda task: self._search(*task), tasks, plan.threads)

    def _search(self, data: SegmentData, rows: Array, own: Array) -> Edges:
        is_wanted, ranks = np.less if self._k is None else np.not_equal, self._ranks

        def wanted(at: int, found: Array) -> Array:
            return np.asarray(is_wanted(own[found["query"]], ranks[at][found["row"]]))

        found = driver.search_stored(self._plan, data, rows, self._request, wanted)
        others = [rank[each["row"]] for each, rank in zip(found.candidates, ranks, strict=True)]
        k = min(self._k or 0, self._plan.items)
        edges, second, distances, _ = nearest_first(found, np.concatenate(others), k)
        return Edges(own.repeat(np.diff(edges)), second, distances)


def _similar_together(data: SegmentData) -> Array:
    if data.index is None:
        return np.argsort(data.lengths(), kind="stable")
    return np.array(data.index.tree.order, np.int64)
