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

from mtsindex.database.columns import members_of
from mtsindex.database.planning import plan_parts
from mtsindex.measures.base import Matcher, Measure
from mtsindex.measures.segment_data import Corpus, Members, Source
from mtsindex.measures.topk import FOUND, THRESHOLD
from mtsindex.runtime import parallel
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.memoize import recall, recalled
from mtsindex.search import driver
from mtsindex.search.driver import Request
from mtsindex.search.plan import Plan
from mtsindex.series.inputs import Layout
from mtsindex.series.packed import Packed
from mtsstore import Borrower, Loan

Summary: TypeAlias = dict[Hashable, Any]

_NO_SERIES = cast(Packed, None)  # a measure that looks past the summary must fail, not see nothing


_BORROWER = Borrower()  # one for the process, so that segments stay open between tasks


class Found(NamedTuple):
    """What some segments hold for some queries."""

    candidates: list[Array]  # for each segment, FOUND entries with exact distances
    limits: Array  # for each query, a distance that no answer exceeds
    counts: Array  # as in `Progress`


class Lent(NamedTuple):
    """Segments and a measure, as they travel to a worker."""

    loans: Sequence[Loan]
    database_bytes: int
    measure: Measure
    layout: Layout
    threads: int

    def summaries(self) -> list[Summary]:
        return [
            summary_of(members_of(part), self.measure, self.layout, self.threads)
            for part in _BORROWER.parts(self.loans, self.database_bytes)
        ]

    def search(self, queries: Packed, limits: Array, request: Request) -> Found:
        """The measure must leave nothing open."""
        parts = _BORROWER.parts(self.loans, self.database_bytes)

        def make() -> Plan:
            matcher = self.measure.bind(Corpus([], self.layout, self.threads))
            return plan_parts(matcher, parts, self.threads)

        key = tuple(self.loans), self.measure, self.layout, self.threads
        return search_under(recall(_BORROWER.memo, key, make), queries, limits, request)


def search_under(plan: Plan, queries: Packed, limits: Array, request: Request) -> Found:
    """The driver's steps before its merge, with each query starting from its own limit."""
    lengths = queries.lengths()
    costs = plan.costs(int(lengths.min()), int(lengths.max()))
    size = driver.batch_size(plan, queries.items, request, costs)
    batches = parallel.in_batches(np.arange(queries.items), size)
    spare = max(plan.threads // len(batches), 1)

    def search(rows: Array) -> Found:
        progress = driver.new_progress(plan, len(rows), request)
        progress.best[:, THRESHOLD:] = limits[rows, None]
        features = plan.matcher.describe(queries, rows)
        found = driver.scanned(plan, features, progress, costs, spare)
        found = driver.refined(plan, features, found, progress, request.limit, spare)
        tightened = progress.best[:, THRESHOLD]
        kept = [each[each["distance"] <= tightened[each["query"]]] for each in found]
        return Found([renumbered(each, rows) for each in kept], tightened, progress.counts)

    candidates, tightened, counts = zip(*parallel.run(search, batches, plan.threads), strict=True)
    by_segment = [np.concatenate(each) for each in zip(*candidates, strict=True)]
    return Found(by_segment, np.concatenate(tightened), np.concatenate(counts))


def renumbered(found: Array, queries: Array) -> Array:
    """The same entries, with query n as `queries[n]`."""
    copy = np.array(found, FOUND)
    copy["query"] = queries[found["query"]]
    return copy


def summary_of(members: Members, measure: Measure, layout: Layout, threads: int) -> Summary:
    source, live = members

    def make() -> Summary:
        blank = dataclasses.replace(source, memo={})
        measure.bind(Corpus([Members(blank, live)], layout, threads))
        kept = recalled(blank.memo, live).items()
        # Arrays have an entry a row, and serve only to make the other values.
        return {key: value for key, value in kept if not isinstance(value, np.ndarray)}

    return recall(source.memo, ("summary", measure, layout), make, live)


def bound_to(summaries: Iterable[Summary], measure: Measure, layout: Layout) -> Matcher[Any]:
    """Just what `measure.bind` gives on the segments themselves."""
    return measure.bind(Corpus([_stand_in(summary) for summary in summaries], layout))


def _stand_in(summary: Summary) -> Members:
    source = Source(_NO_SERIES)
    for key in summary:
        recall(source.memo, key, partial(summary.get, key))
    return Members(source)
