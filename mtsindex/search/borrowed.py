"""The part of a search that runs on a worker, over segments that the client has lent it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mtsindex.inputs import Layout
from mtsindex.kernels import workers
from mtsindex.kernels.best import FOUND, THRESHOLD
from mtsindex.kernels.packed import Array, Packed
from mtsindex.measures.base import Measure
from mtsindex.measures.recent import recall
from mtsindex.measures.source import Corpus
from mtsindex.search import driver
from mtsindex.search.driver import Request
from mtsindex.search.plan import Plan, plan_parts
from mtsindex.search.segments import members_of
from mtsindex.search.summaries import Summary, summary_of
from mtsstore import Borrower, Loan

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
    batches = workers.in_batches(np.arange(queries.items), size)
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

    candidates, tightened, counts = zip(*workers.run(search, batches, plan.threads), strict=True)
    by_segment = [np.concatenate(each) for each in zip(*candidates, strict=True)]
    return Found(by_segment, np.concatenate(tightened), np.concatenate(counts))


def renumbered(found: Array, queries: Array) -> Array:
    """The same entries, with query n as `queries[n]`."""
    copy = np.array(found, FOUND)
    copy["query"] = queries[found["query"]]
    return copy
