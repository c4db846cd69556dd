"""Runs a batch of queries over the segments of a plan: scan each, then refine the candidates.

Every whole-item query comes through `search_features`: those of database/searching.py, `pairs`,
evaluation and Dask workers. merge.py then orders what it found.

A query's threshold passes from segment to segment, and threads that share a query share it too.
Work is cut into kernel calls that are short enough for Ctrl-C to land between them.

A scan keeps every item that ties with the k-th. Once ties prove common, copies are left out of the
scan, and a batch that still has too many candidates is repeated in halves.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from mtsindex.measures.base import PREPARED_VALUES, Scanner, SearchState
from mtsindex.measures.segment_data import SegmentData
from mtsindex.measures.topk import (
    CANDIDATE,
    THRESHOLD,
    keep_within_thresholds,
    most_candidates,
    new_topk,
)
from mtsindex.runtime import parallel
from mtsindex.runtime.arrays import Array
from mtsindex.search.merge import Found
from mtsindex.search.plan import Plan
from mtsindex.series.packed import ONLY_ROW, Packed

Result = TypeVar("Result")
Wanted: TypeAlias = Callable[[int, Array], Array]  # flags among one segment's CANDIDATE entries

_WORTH_A_THREAD_SECONDS = 0.002  # less work than this is not handed to another thread
_MOST_ENTRIES = 2**20  # of the top-k heaps of one batch of queries
_FEW_TIES = 256  # candidates of one scan, beyond a few for each answer, that are not counted


class TooManyCandidates(Exception):
    """A batch of queries must be repeated in smaller ones; see `in_halves`."""


class Request(NamedTuple):
    k: int | None  # None for every item within `limit`
    limit: float  # the largest distance to return, and so the first threshold
    method: str


def search(
    plan: Plan,
    queries: Packed,
    request: Request,
    finish: Callable[[Plan, Found], Result],
    limits: Array | None = None,
) -> list[Result]:
    """Search for batches of consecutive queries on all threads, and `finish` each batch there.

    `limits` gives each query a lower threshold to start from than the request's.
    """
    count = queries.items
    if not plan.live_rows or not count:
        return [finish(plan, Found([], _new_state(plan, count, request)))]
    lengths = queries.lengths()
    costs = plan.costs(int(lengths.min()), int(lengths.max()))
    batches = parallel.in_batches(np.arange(count), batch_size(plan, count, request, costs))
    threads = plan.threads // len(batches) or 1

    def search_batch(rows: Array) -> Result:
        features = plan.bound_measure.features(queries, rows)
        starts = None if limits is None else limits[rows]
        found = search_features(plan, features, len(rows), request, costs, threads, starts)
        return finish(plan, found)

    parts = parallel.run(partial(in_halves, search_batch), batches, plan.threads)
    return [result for part in parts for result in part]


def search_one(plan: Plan, query: Packed, request: Request) -> Found:
    """`search` for the one query of a `pack_one`, where a few microseconds count."""
    if not plan.live_rows:
        return Found([], _new_state(plan, 1, request))
    steps = (len(query.values32) + len(query.values64)) // query.channels
    costs, features = plan.costs(steps, steps), plan.bound_measure.features(query, ONLY_ROW)
    return search_features(plan, features, 1, request, costs, plan.threads)


def in_halves(search_batch: Callable[[Array], Result], rows: Array) -> list[Result]:
    """The result of one batch, or of consecutive parts of it if it has too many candidates."""
    with suppress(TooManyCandidates):
        return [search_batch(rows)]
    return [each for half in np.array_split(rows, 2) for each in in_halves(search_batch, half)]


def search_stored(
    plan: Plan,
    data: SegmentData,
    rows: Array,
    request: Request,
    wanted: Wanted | None = None,
    limits: Array | None = None,
) -> Found:
    """Search, on one thread, with a segment's `rows` as the queries."""
    features, costs = plan.bound_measure.stored_queries(data, rows), plan.costs(*plan.length_range)
    return search_features(plan, features, len(rows), request, costs, 1, limits, wanted)


def search_features(
    plan: Plan,
    features: Any,
    count: int,
    request: Request,
    costs: list[float],
    threads: int,
    limits: Array | None = None,
    wanted: Wanted | None = None,
) -> Found:
    """Scan and refine for `count` queries. Candidates that are not `wanted` are never refined."""
    state, candidates = _new_state(plan, count, request), []
    if limits is not None:
        state.topk[:, THRESHOLD:] = limits[:, None]
    scanned = plan.without_copies(state.k) if plan.skips_copies and state.k else plan
    for at, scanner in enumerate(scanners := scanned.scanners):
        found = _scan(scanner, features, state, costs[at], threads)
        if len(found) > _FEW_TIES and state.k and len(found) > _FEW_TIES + 4 * state.k * count:
            plan.count_ties(len(found))
            if len(found) > most_candidates(count, state.k):
                raise TooManyCandidates
        candidates.append(found if wanted is None else found[wanted(at, found)])
    if not plan.bound_measure.scans_exactly:  # last, when the thresholds are at their tightest
        for at, found in enumerate(candidates):
            if not scanners[at].is_exact:
                found = _refine(plan, at, features, found, state.topk, request.limit, threads)
                candidates[at] = found
    return Found(candidates, state)


def batch_size(plan: Plan, count: int, request: Request, costs: list[float]) -> int:
    """How many of `count` queries to answer at a time, given each scanner's seconds for one."""
    seconds, threads = sum(costs), plan.threads
    fitting = _MOST_ENTRIES // min(request.k or 1, plan.items)
    size = min(int(parallel.CALL_SECONDS / seconds), fitting)
    if threads > 1:  # small batches even out the threads' loads
        size = min(size, max(count // (4 * threads), math.ceil(_WORTH_A_THREAD_SECONDS / seconds)))
    return max(size, 1)


def _new_state(plan: Plan, count: int, request: Request) -> SearchState:
    k = request.k if request.k is not None and request.k < plan.items else 0
    counts = np.zeros((count, len(plan.bound_measure.stages)), np.int64)
    return SearchState(new_topk(count, k, request.limit), k, counts, request.method)


def _scan(
    scanner: Scanner[Any], features: Any, state: SearchState, cost: float, threads: int
) -> Array:
    """Scan one segment. A long scan is cut into shares of its items."""
    seconds = cost * len(state.topk)
    short = seconds < (_WORTH_A_THREAD_SECONDS if threads > 1 else parallel.CALL_SECONDS)
    if short or not scanner.divisible:
        return scanner.scan(features, state, (0, 1))
    threads = min(threads, math.ceil(seconds / _WORTH_A_THREAD_SECONDS))
    shares = threads * math.ceil(seconds / parallel.CALL_SECONDS / threads)
    counts = np.zeros((shares, *state.counts.shape), np.int64)

    def scan_share(share: int) -> Array:
        return scanner.scan(features, state._replace(counts=counts[share]), (share, shares))

    parts = parallel.run(scan_share, range(shares), threads)
    found: Array = np.concatenate([part.view(np.int64) for part in parts]).view(CANDIDATE)
    state.counts[:] += counts.sum(axis=0)
    return found if len(state.topk) == 1 else found[np.argsort(found["query"], kind="stable")]


def _refine(
    plan: Plan, at: int, features: Any, found: Array, topk: Array, limit: float, threads: int
) -> Array:
    """Give exact distances to the candidates of segment `at` that can still be answers."""
    found = found[: keep_within_thresholds(found, topk)]
    if not len(found):
        return found
    bound_measure, live_rows = plan.bound_measure, plan.live_rows[at]
    (shortest, longest), resampled = plan.length_range, bound_measure.preparation.length
    if shortest < longest and bound_measure.prefers_similar_lengths:
        found = found[np.lexsort((live_rows.data.lengths()[found["row"]], found["query"]))]

    def refine(chunk: Array) -> None:
        bound_measure.refine(features, live_rows.data, chunk)

    most_steps = PREPARED_VALUES // bound_measure.channels + 1
    if len(found) * max(longest, resampled) <= most_steps:
        refine(found)
    else:
        steps = np.maximum(live_rows.data.lengths()[found["row"]], resampled)
        parallel.run(refine, parallel.split_by_cost(found, steps, most_steps), threads)
    return found if limit == math.inf else found[found["distance"] <= limit]
