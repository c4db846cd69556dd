"""The part of a search that runs on a worker, over segments that the client has lent it.

Binding a measure to segments that other processes hold.

All that a measure takes from a segment, such as its sums of eigenvalues, it keeps in the source's
memo. So a copy of those few values can stand in for the segment, under any measure.
"""

import dataclasses
from collections.abc import Hashable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np

from mtsindex.database.columns import live_rows_of
from mtsindex.database.planning import plan_parts
from mtsindex.measures.base import BoundMeasure, Measure
from mtsindex.measures.segment_data import Corpus, LiveRows, SegmentData
from mtsindex.measures.topk import CANDIDATE, THRESHOLD
from mtsindex.runtime import parallel
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.memoize import memoize, recalled
from mtsindex.search import driver
from mtsindex.search.driver import Request
from mtsindex.search.plan import Plan
from mtsindex.series.inputs import Layout
from mtsindex.series.packed import Packed
from mtsstore import SegmentPool, SegmentRef

Summary: TypeAlias = dict[Hashable, Any]

_NO_SERIES = cast(Packed, None)  # a measure that looks past the summary must fail, not see nothing


_SEGMENT_POOL = SegmentPool()  # one for the process, so that segments stay open between tasks


class Found(NamedTuple):
    """What some segments hold for some queries."""

    candidates: list[Array]  # for each segment, CANDIDATE entries with exact distances
    limits: Array  # for each query, a distance that no answer exceeds
    counts: Array  # as in `SearchState`


class WorkerSegments(NamedTuple):
    """Segments and a measure, as they travel to a worker."""

    refs: Sequence[SegmentRef]
    database_bytes: int
    measure: Measure
    layout: Layout
    threads: int

    def summaries(self) -> list[Summary]:
        return [
            summary_of(live_rows_of(part), self.measure, self.layout, self.threads)
            for part in _SEGMENT_POOL.parts(self.refs, self.database_bytes)
        ]

    def search(self, queries: Packed, limits: Array, request: Request) -> Found:
        """The measure must leave nothing open."""
        parts = _SEGMENT_POOL.parts(self.refs, self.database_bytes)

        def make() -> Plan:
            bound_measure = self.measure.bind(Corpus([], self.layout, self.threads))
            return plan_parts(bound_measure, parts, self.threads)

        key = tuple(self.refs), self.measure, self.layout, self.threads
        return search_under(memoize(_SEGMENT_POOL.memo, key, make), queries, limits, request)


def search_under(plan: Plan, queries: Packed, limits: Array, request: Request) -> Found:
    """The driver's steps before its merge, with each query starting from its own limit."""
    lengths = queries.lengths()
    costs = plan.costs(int(lengths.min()), int(lengths.max()))
    size = driver.batch_size(plan, queries.items, request, costs)
    batches = parallel.in_batches(np.arange(queries.items), size)
    spare = max(plan.threads // len(batches), 1)

    def search(rows: Array) -> Found:
        state = driver.new_state(plan, len(rows), request)
        state.topk[:, THRESHOLD:] = limits[rows, None]
        features = plan.bound_measure.features(queries, rows)
        found = driver.scanned(plan, features, state, costs, spare)
        found = driver.refined(plan, features, found, state, request.limit, spare)
        tightened = state.topk[:, THRESHOLD]
        kept = [each[each["distance"] <= tightened[each["query"]]] for each in found]
        return Found([renumbered(each, rows) for each in kept], tightened, state.counts)

    candidates, tightened, counts = zip(*parallel.run(search, batches, plan.threads), strict=True)
    by_segment = [np.concatenate(each) for each in zip(*candidates, strict=True)]
    return Found(by_segment, np.concatenate(tightened), np.concatenate(counts))


def renumbered(found: Array, queries: Array) -> Array:
    """The same entries, with query n as `queries[n]`."""
    copy = np.array(found, CANDIDATE)
    copy["query"] = queries[found["query"]]
    return copy


def summary_of(live_rows: LiveRows, measure: Measure, layout: Layout, threads: int) -> Summary:
    data, live = live_rows

    def make() -> Summary:
        blank = dataclasses.replace(data, memo={})
        measure.bind(Corpus([LiveRows(blank, live)], layout, threads))
        kept = recalled(blank.memo, live).items()
        # Arrays have an entry a row, and serve only to make the other values.
        return {key: value for key, value in kept if not isinstance(value, np.ndarray)}

    return memoize(data.memo, ("summary", measure, layout), make, live)


def bound_to(summaries: Iterable[Summary], measure: Measure, layout: Layout) -> BoundMeasure[Any]:
    """Just what `measure.bind` gives on the segments themselves."""
    return measure.bind(Corpus([_stand_in(summary) for summary in summaries], layout))


def _stand_in(summary: Summary) -> LiveRows:
    data = SegmentData(_NO_SERIES)
    for key in summary:
        memoize(data.memo, key, partial(summary.get, key))
    return LiveRows(data)
