"""A worker's part of a search on a cluster. client_search.py sends it segments and queries."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from mtsindex.database.columns import live_rows_of
from mtsindex.database.planning import plan_parts
from mtsindex.measures.base import Measure, Summary
from mtsindex.measures.segment_data import Lengths
from mtsindex.measures.topk import THRESHOLD
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.memoize import memoize
from mtsindex.search import driver
from mtsindex.search.driver import Request
from mtsindex.search.merge import Found
from mtsindex.search.plan import Plan
from mtsindex.series.inputs import Layout
from mtsindex.series.packed import Packed
from mtsstore import Part, SegmentPool, SegmentRef

_SEGMENT_POOL = SegmentPool()  # one for the process, so that segments stay open between tasks


class WorkerSegments(NamedTuple):
    """Segments and a measure, as they travel to a worker."""

    refs: Sequence[SegmentRef]
    database_bytes: int
    measure: Measure
    layout: Layout
    threads: int

    def statistics(self) -> list[tuple[Lengths, Any]]:
        parts = _SEGMENT_POOL.parts(self.refs, self.database_bytes)
        return statistics_of(parts, self.measure, self.layout, self.threads)

    def search(self, queries: Packed, limits: Array, request: Request) -> list[Found]:
        """The measure's weights and length must already be fixed."""
        parts = _SEGMENT_POOL.parts(self.refs, self.database_bytes)

        def make() -> Plan:
            return plan_parts(self.measure.bind(Summary(self.layout, self.threads)), parts)

        key = tuple(self.refs), self.measure, self.layout, self.threads
        plan = memoize(_SEGMENT_POOL.memo, key, make)
        return driver.search(plan, queries, request, trimmed, limits)


def statistics_of(
    parts: Sequence[Part], measure: Measure, layout: Layout, threads: int
) -> list[tuple[Lengths, Any]]:
    """What the client needs of each segment to bind the measure."""
    segments = map(live_rows_of, parts)
    return [(rows.lengths(), measure.statistics(rows, layout, threads)) for rows in segments]


def trimmed(_: Plan, found: Found) -> Found:
    """Only what the client needs: the final thresholds, and the candidates within them."""
    topk = found.state.topk[:, : THRESHOLD + 1].copy()
    kept = [each[each["distance"] <= topk[each["query"], THRESHOLD]] for each in found.candidates]
    return Found(kept, found.state._replace(topk=topk))
