"""`search_many` and `find` on a cluster. The client plans in `_Search`, and merges the answers.

segments.py has what the workers run.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, cast
from weakref import WeakKeyDictionary

import numpy as np

from mtsindex.dask.assignment import Assignment, Share
from mtsindex.dask.jobs import Jobs, shared_store
from mtsindex.dask.segments import WorkerSegments, find_in, statistics_of, trimmed
from mtsindex.database.columns import snapshot_layout
from mtsindex.database.default_measure import resolved
from mtsindex.database.handle import Database
from mtsindex.database.item_queries import with_items
from mtsindex.database.planning import plan_parts
from mtsindex.database.searching import (
    PatternSearch,
    Where,
    checked_pattern,
    matches_at,
    pattern_search,
)
from mtsindex.database.stored import live_rows_of
from mtsindex.database.stretches import select
from mtsindex.measures.base import BoundMeasure, Measure, SearchState, Summary, preparation_of
from mtsindex.measures.registry import window_measure
from mtsindex.measures.scaling import auto_divisors, moment_sums
from mtsindex.measures.segment_data import LiveRows, mean_length
from mtsindex.measures.topk import CANDIDATE, THRESHOLD
from mtsindex.runtime import parallel
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.files import FilePath
from mtsindex.runtime.memoize import memoize
from mtsindex.search import driver
from mtsindex.search.driver import Request
from mtsindex.search.hits import Hits, hits_of
from mtsindex.search.merge import Found
from mtsindex.search.plan import Plan
from mtsindex.search.queries import as_queries, in_either_layout, nearest_request
from mtsindex.search.subsequences.find import TopMatches
from mtsindex.search.subsequences.matches import Matches, stats_of
from mtsindex.series.inputs import Layout
from mtsindex.series.inputs.time_range import TimeRange, time_range
from mtsindex.series.packed import Packed, pack
from mtsstore import Part, SegmentRef, Snapshot, Store, live_count, ref_of

_BATCH_QUERIES = 1024
_BATCH_VALUES = 1 << 19  # keeps a task's message to a few megabytes

# The database that each client searched last stays open, with its masks and weights.
_LAST_STORE: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()


def search_many(
    client: Any,
    path: FilePath,
    queries: Any,
    k: int = 10,
    *,
    measure: Measure | None = None,
    where: Where = None,
    max_distance: float | None = None,
    method: str = "auto",
    since: Any = None,
    until: Any = None,
    missing: str = "error",
) -> list[Hits]:
    """`Database.search_many` on the folder `path`, with its segments spread over the workers.

    The answers are those of one snapshot, whatever is written or compacted meanwhile.

    >>> from mtsindex.dask import search_many
    >>> ids = mts.open("walks.mts").add(series)
    >>> search_many(client, "walks.mts", series[:2], k=1)[1].ids.tolist()
    [1]
    """
    jobs = Jobs(client)
    store = _kept_open(client, path)
    request, during = nearest_request(k, max_distance, method), time_range(since, until)
    with jobs, store.pinned_snapshot() as (snapshot, names):
        layout = snapshot_layout(snapshot)
        if layout is None:  # nothing was ever added, so only the arguments are left to check
            return Database(store).search_many(
                queries,
                k,
                measure=measure,
                where=where,
                max_distance=max_distance,
                method=method,
                missing=missing,
            )
        queries, own = with_items(snapshot, queries)
        measure = resolved(measure, store, snapshot)
        packed, _ = in_either_layout(partial(as_queries, missing=missing), queries, layout, measure)
        request = own.widened(request)
        search = _Search(jobs, snapshot, names, measure, where, during)
        costs = np.maximum(packed.lengths() * packed.channels, _BATCH_VALUES // _BATCH_QUERIES)
        split = parallel.split_by_cost(np.arange(packed.items), costs, _BATCH_VALUES)
        # All batches run at once, so a worker that waits in one has work in the next.
        batches = [_QueryBatch(search, _subset(packed, at), request) for at in split if len(at)]
        for batch in batches:
            batch.start_second_round()
        return own.left_out([hits for batch in batches for hits in batch.finish()], k)


def find(
    client: Any,
    path: FilePath,
    pattern: Any,
    k: int | None = 10,
    *,
    measure: Measure | None = None,
    where: Where = None,
    max_distance: float | None = None,
    since: Any = None,
    until: Any = None,
    max_gap: Any = "auto",
    missing: str = "error",
    exclude: Any = None,
) -> Matches:
    """`Database.find` on the folder `path`, with its segments spread over the workers.

    >>> from mtsindex.dask import find
    >>> ids = mts.open("logs.mts").add(series)
    >>> find(client, "logs.mts", series[7, 5:20], k=1)[0][:3]
    (7, 5, 20)
    """
    jobs, measure = Jobs(client), window_measure(measure)
    store = _kept_open(client, path)
    options = pattern_search(k, max_distance, time_range(since, until), max_gap, exclude)
    with jobs, store.pinned_snapshot() as (snapshot, names):
        if snapshot_layout(snapshot) is None:  # nothing was ever added
            given: dict[str, Any] = {"where": where, "max_gap": max_gap, "missing": missing}
            return Database(store).find(pattern, measure=measure, **given)
        values, _ = checked_pattern(pattern, snapshot, measure, missing)
        search = _Search(jobs, snapshot, names, measure, where, None, len(values))
        plan, packed = search.plan, pack([values], values.shape[1])
        window_filter = plan.bound_measure.window_filter(packed)
        started = search.start_find(packed, options)
        found = [find_in(search.local, window_filter, options, 1)]
        found += jobs.collect([future for _, future in started])
        top = TopMatches(options.k, options.limit)
        owned = [
            range(len(plan.segments) - len(search.local), len(plan.segments)),
            *(own for own, _ in started),
        ]
        for own, (places, _, _) in zip(owned, found, strict=True):
            top.add(places._replace(segments=np.array(own, np.int64)[places.segments]))
        stats = stats_of(window_filter.stages, np.add.reduce([each.counts for each in found]))
        stats = replace(stats, in_gaps=sum(each.in_gaps for each in found))
        return matches_at(plan, top.best(), len(values), stats)


def _kept_open(client: Any, path: FilePath) -> Store:
    store = _LAST_STORE[client] = shared_store(path, readonly=True, last=_LAST_STORE.get(client))
    return store


def _subset(queries: Packed, rows: Array) -> Packed:
    return pack([queries.series(row) for row in rows], queries.channels)


@dataclass(frozen=True, eq=False)
class _MergingPlan(Plan):
    """A plan without live rows, since opening those would read every segment's index."""

    items: int = field()  # given, where a `Plan` counts its live rows


class _Search:
    """Segments are numbered oldest first. Unsealed and extended items follow, and stay here."""

    def __init__(
        self,
        jobs: Jobs,
        snapshot: Snapshot,
        names: list[str],
        measure: Measure,
        where: Where,
        during: TimeRange | None,
        steps: int | None = None,
    ) -> None:
        """`steps` is the length of the windows, if those are compared and not whole items."""
        self.jobs, self._layout = jobs, cast(Layout, snapshot_layout(snapshot))
        selected, live = select(snapshot, where, during), snapshot.parts
        sealed, local = _split_parts(selected, names)
        self.local = tuple(filter(live_count, local))
        self._bytes = sum(len(part.segment.file.buffer) for part in sealed)
        # By all their rows, so that no filter or deletion moves a segment to another worker.
        self.assignment = Assignment([part.segment.rows for part in sealed], jobs.threads)
        self.wanted = [at for at, part in enumerate(sealed) if live_count(part)]
        self._refs = memoize(snapshot.memo, SegmentRef, lambda: [*map(ref_of, sealed)], selected)
        bind = partial(self._bind, measure, live, names, steps)
        bound_measure, self._mean_length = memoize(snapshot.memo, (_Search, measure, steps), bind)
        segments = tuple(part.segment for part in (*sealed, *self.local))
        self.plan = _MergingPlan(bound_measure, segments, (), 1, sum(map(live_count, selected)))

    def start(self, share: Share, queries: Packed, limits: Array, request: Request) -> Any:
        refs, rows = [self._refs[at] for at in share.segments], share.queries
        segments = self._for_worker(share.worker, refs, self.plan.bound_measure.measure)
        job = partial(
            segments.search, _subset(queries, rows), limits[rows], request, self._mean_length
        )
        return self.jobs.start(job, share.worker)

    def start_find(self, pattern: Packed, options: PatternSearch) -> list[tuple[list[int], Any]]:
        """For each worker, its segments and the future of `WorkerSegments.find`."""
        workers, started = self.assignment.default_workers(), []
        for worker in set(workers[self.wanted].tolist()):
            own = [at for at in self.wanted if workers[at] == worker]
            refs, measure = [self._refs[at] for at in own], self.plan.bound_measure.measure
            job = partial(self._for_worker(worker, refs, measure).find, pattern, options)
            started.append((own, self.jobs.start(job, worker)))
        return started

    def _for_worker(self, worker: int, refs: list[SegmentRef], measure: Measure) -> WorkerSegments:
        return WorkerSegments(refs, self._bytes, measure, self._layout, self.jobs.threads[worker])

    def _bind(
        self, measure: Measure, live: Sequence[Part], names: list[str], steps: int | None
    ) -> tuple[BoundMeasure[Any], int | None]:
        """Weights and the mean length come from all live items, whatever the filter."""
        automatic = measure.scale == "auto"
        # This refuses bad channels before any worker starts.
        preparation_of(replace(measure, scale=None) if automatic else measure, self._layout)
        sealed, local = _split_parts(live, names)
        by_worker: dict[int, list[SegmentRef]] = {}
        for part, worker in zip(sealed, self.assignment.default_workers().tolist(), strict=True):
            by_worker.setdefault(worker, []).append(ref_of(part))

        def of_each_segment(read: Callable[[LiveRows, int], Any]) -> list[Any]:
            pending = [
                self.jobs.start(partial(self._for_worker(worker, refs, measure).each, read), worker)
                for worker, refs in by_worker.items()
            ]
            here = [read(live_rows_of(part), 1) for part in local]
            return here + [each for some in self.jobs.collect(pending) for each in some]

        if automatic:
            divisors = auto_divisors(of_each_segment(moment_sums), self._layout.channels)
            measure = replace(measure, scale=divisors)
        parts = of_each_segment(partial(statistics_of, measure, self._layout))
        mean = steps or mean_length(lengths for lengths, _ in parts)
        return measure.bind(Summary(self._layout, 1, mean, [each for _, each in parts])), mean


def _split_parts(parts: Sequence[Part], names: list[str]) -> tuple[list[Part], list[Part]]:
    """The sealed parts in the order of `names`, and the others."""
    by_name = {part.segment.name: part for part in parts}
    return [by_name.pop(name) for name in names if name in by_name], list(by_name.values())


class _QueryBatch:
    """Some queries on their way through the two rounds. Making one starts the first."""

    def __init__(self, search: _Search, queries: Packed, request: Request) -> None:
        self._search, self._queries, self._request = search, queries, request
        count, plan = queries.items, search.plan
        self._limits = np.full(count, request.limit)
        self._counts = np.zeros((count, len(plan.bound_measure.stages)), np.int64)
        self._candidates = [[np.empty(0, CANDIDATE)] for _ in plan.segments]
        first, self._second = search.assignment.rounds(count, search.wanted)
        self._start(first)

    def start_second_round(self) -> None:
        self._collect()
        self._start(self._second)

    def finish(self) -> list[Hits]:
        plan, request, count = self._search.plan, self._request, self._queries.items
        local = plan_parts(plan.bound_measure, self._search.local)
        if local.live_rows:
            batches = driver.search(local, self._queries, request, trimmed, self._limits)
            last = range(len(plan.segments))[-len(local.segments) :]
            self._merge(last, np.arange(count), batches)
        self._collect()
        candidates = [np.concatenate(each) for each in self._candidates] if plan.items else []
        k = min(request.k or 0, plan.items)
        state = SearchState(self._limits, k, self._counts, request.method)
        return hits_of(plan, Found(candidates, state))

    def _start(self, shares: list[Share]) -> None:
        self._shares, start = shares, self._search.start
        self._pending = [start(each, self._queries, self._limits, self._request) for each in shares]

    def _collect(self) -> None:
        results = self._search.jobs.collect(self._pending)
        for share, batches in zip(self._shares, results, strict=True):
            self._merge(share.segments, share.queries, batches)

    def _merge(self, segments: Sequence[int], queries: Array, batches: list[Found]) -> None:
        """Add what some segments hold for `queries`. The batches are consecutive runs of those."""
        for candidates, (topk, _, counts, _) in batches:
            rows, queries = queries[: len(topk)], queries[len(topk) :]
            self._limits[rows] = np.minimum(self._limits[rows], topk[:, THRESHOLD])
            self._counts[rows] += counts
            for at, found in zip(segments, candidates, strict=True):
                renumbered = np.array(found, CANDIDATE)
                renumbered["query"] = rows[found["query"]]
                self._candidates[at].append(renumbered)
