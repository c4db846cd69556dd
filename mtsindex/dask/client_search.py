"""The client's part of a search on a cluster: plan, hand out segments, merge."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from mtsindex.dask.assignment import Line, Share
from mtsindex.dask.jobs import Jobs
from mtsindex.dask.worker_search import WorkerSegments, statistics_of, trimmed
from mtsindex.database.columns import snapshot_layout
from mtsindex.database.handle import Database
from mtsindex.database.planning import plan_parts
from mtsindex.database.searching import Where
from mtsindex.measures.base import BoundMeasure, Measure, SearchState, Summary, preparation_of
from mtsindex.measures.registry import measure_or_default
from mtsindex.measures.segment_data import mean_length
from mtsindex.measures.topk import CANDIDATE, THRESHOLD
from mtsindex.runtime import parallel
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.memoize import memoize
from mtsindex.search import driver
from mtsindex.search.driver import Request
from mtsindex.search.hits import Hits, hits_of
from mtsindex.search.merge import Found
from mtsindex.search.plan import Plan
from mtsindex.search.queries import as_queries, in_either_layout, nearest_request
from mtsindex.series.inputs import Layout
from mtsindex.series.packed import Packed, pack
from mtsstore import Part, SegmentRef, Snapshot, Store, live_count, ref_of

_WAVE_QUERIES = 1024
_WAVE_VALUES = 1 << 19  # keeps a task's message to a few megabytes


def search_many(
    jobs: Jobs,
    store: Store,
    queries: Any,
    k: int,
    measure: Measure | None,
    where: Where,
    max_distance: float | None,
    method: str,
) -> list[Hits]:
    request = nearest_request(k, max_distance, method)
    with store.pinned_snapshot() as (snapshot, names):
        layout = snapshot_layout(snapshot)
        if layout is None:  # nothing was ever added, so only the arguments are left to check
            return Database(store).search_many(
                queries, k, measure=measure, where=where, max_distance=max_distance, method=method
            )
        packed, _ = in_either_layout(as_queries, queries, layout, measure)
        measure = measure_or_default(measure, layout.channels)
        search = _Search(jobs, snapshot, names, layout, measure, where, request)
        costs = np.maximum(packed.lengths() * packed.channels, _WAVE_VALUES // _WAVE_QUERIES)
        split = parallel.split_by_cost(np.arange(packed.items), costs, _WAVE_VALUES)
        # All waves are under way at once, so a worker that waits in one has work in the next.
        waves = [_Wave(search, _some(packed, rows)) for rows in split if len(rows)]
        for wave in waves:
            wave.start_second_round()
        return [hits for wave in waves for hits in wave.finish()]


def _some(queries: Packed, rows: Array) -> Packed:
    return pack([queries.series(row) for row in rows], queries.channels)


@dataclass(frozen=True, eq=False)
class _MergingPlan(Plan):
    """Has no members, since opening those would read every segment's index."""

    items: int = field()  # given, where a `Plan` counts its members


class _Search:
    """Segments are numbered oldest first. The unsealed rows come last, and are searched here."""

    def __init__(
        self,
        jobs: Jobs,
        snapshot: Snapshot,
        names: list[str],
        layout: Layout,
        measure: Measure,
        where: Where,
        request: Request,
    ) -> None:
        self.jobs, self.request, self._layout = jobs, request, layout
        selected, live = snapshot.select(where), snapshot.parts
        files, self.unsealed = _in_order(selected, names)
        self._bytes = sum(len(part.segment.file.buffer) for part in files)
        # By all their rows, so that no filter or deletion moves a segment to another worker.
        self.line = Line([part.segment.rows for part in files], jobs.threads)
        self.wanted = [at for at, part in enumerate(files) if live_count(part)]
        self._refs = memoize(snapshot.memo, SegmentRef, lambda: [*map(ref_of, files)], selected)
        bound_measure = memoize(
            snapshot.memo, (measure, layout), lambda: self._bind(measure, *_in_order(live, names))
        )
        segments = tuple(part.segment for part in (*files, *self.unsealed))
        self.plan = _MergingPlan(bound_measure, segments, (), 1, sum(map(live_count, selected)))

    def start(self, share: Share, queries: Packed, limits: Array) -> Any:
        refs, rows = [self._refs[at] for at in share.segments], share.queries
        segments = self._on(share.worker, refs, self.plan.bound_measure.measure)
        job = partial(segments.search, _some(queries, rows), limits[rows], self.request)
        return self.jobs.start(job, share.worker)

    def _on(self, worker: int, refs: list[SegmentRef], measure: Measure) -> WorkerSegments:
        return WorkerSegments(refs, self._bytes, measure, self._layout, self.jobs.threads[worker])

    def _bind(self, measure: Measure, files: list[Part], unsealed: list[Part]) -> BoundMeasure[Any]:
        """Weights and the mean length come from all live items, whatever the filter."""
        preparation_of(measure, self._layout)  # refuses bad channels before any worker starts
        by_worker: dict[int, list[SegmentRef]] = {}
        for part, worker in zip(files, self.line.homes(), strict=True):
            by_worker.setdefault(worker, []).append(ref_of(part))
        pending = [
            self.jobs.start(self._on(worker, refs, measure).statistics, worker)
            for worker, refs in by_worker.items()
        ]
        parts = statistics_of(unsealed, measure, self._layout, 1)
        parts += [each for some in self.jobs.collect(pending) for each in some]
        mean = mean_length(lengths for lengths, _ in parts)
        return measure.bind(Summary(self._layout, 1, mean, [each for _, each in parts]))


def _in_order(parts: tuple[Part, ...], names: list[str]) -> tuple[list[Part], list[Part]]:
    by_name = {part.segment.name: part for part in parts}
    return [by_name.pop(name) for name in names], list(by_name.values())


class _Wave:
    """Some queries on their way through the two rounds. Making one starts the first."""

    def __init__(self, search: _Search, queries: Packed) -> None:
        self._search, self._queries = search, queries
        count, plan = queries.items, search.plan
        self._limits = np.full(count, search.request.limit)
        self._counts = np.zeros((count, len(plan.bound_measure.stages)), np.int64)
        self._candidates = [[np.empty(0, CANDIDATE)] for _ in plan.segments]
        first, self._second = search.line.rounds(count, search.wanted)
        self._start(first)

    def start_second_round(self) -> None:
        self._collect()
        self._start(self._second)

    def finish(self) -> list[Hits]:
        plan, request, count = self._search.plan, self._search.request, self._queries.items
        here = plan_parts(plan.bound_measure, tuple(self._search.unsealed))
        if here.live_rows:
            batches = driver.search(here, self._queries, request, trimmed, self._limits)
            self._take([len(plan.segments) - 1], np.arange(count), batches)
        self._collect()
        candidates = [np.concatenate(each) for each in self._candidates] if plan.items else []
        k = min(request.k or 0, plan.items)
        state = SearchState(self._limits, k, self._counts, request.method)
        return hits_of(plan, Found(candidates, state))

    def _start(self, shares: list[Share]) -> None:
        self._shares = shares
        self._pending = [self._search.start(share, self._queries, self._limits) for share in shares]

    def _collect(self) -> None:
        results = self._search.jobs.collect(self._pending)
        for share, batches in zip(self._shares, results, strict=True):
            self._take(share.segments, share.queries, batches)

    def _take(self, segments: list[int], queries: Array, batches: list[Found]) -> None:
        """Add what some segments hold for `queries`. The batches are consecutive runs of those."""
        for candidates, (topk, _, counts, _) in batches:
            rows, queries = queries[: len(topk)], queries[len(topk) :]
            self._limits[rows] = np.minimum(self._limits[rows], topk[:, THRESHOLD])
            self._counts[rows] += counts
            for at, found in zip(segments, candidates, strict=True):
                renumbered = np.array(found, CANDIDATE)
                renumbered["query"] = rows[found["query"]]
                self._candidates[at].append(renumbered)
