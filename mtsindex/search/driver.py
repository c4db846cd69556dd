"""The one driver behind every measure and kind of query: scan, refine, merge.

It owns the thresholds. They pass from segment to segment, and threads that share a query share
its threshold. Work is cut into calls short enough for Ctrl-C to land between them.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from mtsindex.measures.base import Scanner, SearchState
from mtsindex.measures.topk import CANDIDATE, keep_within_thresholds, new_topk
from mtsindex.runtime import parallel
from mtsindex.runtime.arrays import Array
from mtsindex.search.merge import Answers, merged, no_answers
from mtsindex.search.plan import Plan
from mtsindex.series.packed import ONLY_ROW, Packed

Result = TypeVar("Result")

_WORTH_A_THREAD_SECONDS = 0.002
_REFINED_VALUES = 2**20  # prepared at a time
_MOST_ENTRIES = 2**20  # of the heaps of one batch of queries


class Request(NamedTuple):
    k: int | None  # None for every item within `limit`
    limit: float
    method: str


def search(plan: Plan, queries: Packed, request: Request) -> list[Answers]:
    """Answer all queries, in batches of consecutive ones."""
    return search_then(lambda answers: answers, plan, queries, request)


def search_one(plan: Plan, query: Packed, request: Request) -> Answers:
    steps = (len(query.values32) + len(query.values64)) // query.channels
    costs = plan.costs(steps, steps) if plan.live_rows else []
    return _search_batch(plan, query, ONLY_ROW, request, costs, plan.threads)


def search_then(
    finish: Callable[[Answers], Result], plan: Plan, queries: Packed, request: Request
) -> list[Result]:
    """`finish` each batch on its own thread, while the other threads are in their kernels."""
    count, threads = queries.items, plan.threads
    if count == 1:
        return [finish(search_one(plan, queries, request))]
    if not plan.live_rows or not count:
        return [finish(_search_batch(plan, queries, np.arange(count), request, [], 1))]
    lengths = queries.lengths()
    costs = plan.costs(int(lengths.min()), int(lengths.max()))
    batches = parallel.in_batches(np.arange(count), batch_size(plan, count, request, costs))
    spare = max(threads // len(batches), 1)
    return parallel.run(
        lambda rows: finish(_search_batch(plan, queries, rows, request, costs, spare)),
        batches,
        threads,
    )


def batch_size(plan: Plan, count: int, request: Request, costs: list[float]) -> int:
    """How many of `count` queries to answer at a time, given each scanner's seconds for one."""
    seconds, threads = sum(costs), plan.threads
    size = min(
        int(parallel.CALL_SECONDS / seconds), _MOST_ENTRIES // min(request.k or 1, plan.items)
    )
    if threads > 1:  # small batches even out the threads' loads
        size = min(size, max(count // (4 * threads), math.ceil(_WORTH_A_THREAD_SECONDS / seconds)))
    return max(size, 1)


def _search_batch(
    plan: Plan, queries: Packed, rows: Array, request: Request, costs: list[float], threads: int
) -> Answers:
    count = len(rows)
    state = new_state(plan, count, request)
    if not costs:
        return no_answers(state.counts)
    features = plan.bound_measure.features(queries, rows)
    candidates = scanned(plan, features, state, costs, threads)
    candidates = refined(plan, features, candidates, state, request.limit, threads)
    return merged(plan, candidates, state.k, state.counts)


def new_state(plan: Plan, count: int, request: Request) -> SearchState:
    k = request.k if request.k is not None and request.k < plan.items else 0
    counts = np.zeros((count, len(plan.bound_measure.stages)), np.int64)
    return SearchState(new_topk(count, k, request.limit), k, counts, request.method)


def scanned(
    plan: Plan, features: Any, state: SearchState, costs: list[float], threads: int
) -> list[Array]:
    """Each segment's CANDIDATE candidates for a batch of queries."""
    candidates = []
    for at, scanner in enumerate(plan.scanners):
        if scanner.divisible:
            candidates.append(_scan_in_shares(scanner, features, state, costs[at], threads))
        else:
            candidates.append(scanner.scan(features, state, (0, 1)))
    return candidates


def refined(
    plan: Plan,
    features: Any,
    candidates: list[Array],
    state: SearchState,
    limit: float,
    threads: int,
) -> list[Array]:
    """The candidates that can be answers, with exact distances."""
    if plan.bound_measure.scans_exactly:
        return candidates
    return [
        _refine(plan, at, features, found, state, limit, threads)
        for at, found in enumerate(candidates)
    ]


def _scan_in_shares(
    scanner: Scanner[Any], features: Any, state: SearchState, cost: float, threads: int
) -> Array:
    seconds = cost * len(state.topk)
    if seconds < (_WORTH_A_THREAD_SECONDS if threads > 1 else parallel.CALL_SECONDS):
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
    plan: Plan,
    at: int,
    features: Any,
    bounded: Array,
    state: SearchState,
    limit: float,
    threads: int,
) -> Array:
    """Replace lower bounds by exact distances, for the candidates that can still be answers."""
    found = bounded[: keep_within_thresholds(bounded, state.topk)]
    if not len(found):
        return found
    bound_measure, live_rows = plan.bound_measure, plan.live_rows[at]
    (shortest, longest), resampled = plan.length_range, bound_measure.preparation.length
    if shortest < longest and not resampled:  # similar lengths can share a batch of lanes
        found = found[np.lexsort((live_rows.data.lengths()[found["row"]], found["query"]))]

    def refine(chunk: Array) -> None:
        bound_measure.refine(features, live_rows.data, chunk)

    most_steps = _REFINED_VALUES // bound_measure.channels + 1
    if len(found) * max(longest, resampled) <= most_steps:
        refine(found)
    else:
        steps = np.maximum(live_rows.data.lengths()[found["row"]], resampled)
        parallel.run(refine, parallel.split_by_cost(found, steps, most_steps), threads)
    return found if limit == math.inf else found[found["distance"] <= limit]
