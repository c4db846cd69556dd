"""What a worker runs on its segments, for searching.py."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from mtsindex.database.planning import plan_parts
from mtsindex.database.searching import PatternSearch
from mtsindex.database.stored import live_rows_of
from mtsindex.measures.base import Measure, Summary
from mtsindex.measures.segment_data import Lengths, LiveRows
from mtsindex.measures.topk import THRESHOLD
from mtsindex.measures.windows import WindowFilter
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.memoize import memoize
from mtsindex.search import driver
from mtsindex.search.driver import Request
from mtsindex.search.merge import Found, merged
from mtsindex.search.plan import Plan
from mtsindex.search.subsequences.find import Places
from mtsindex.series.inputs import Layout
from mtsindex.series.packed import Packed
from mtsstore import Part, SegmentPool, SegmentRef

_SEGMENT_POOL = SegmentPool()  # one for each worker, so that segments stay open between tasks


class WorkerSegments(NamedTuple):
    """Segments and a measure, as they travel to a worker."""

    refs: Sequence[SegmentRef]
    database_bytes: int
    measure: Measure
    layout: Layout
    threads: int

    def each(self, read: Callable[[LiveRows, int], Any]) -> list[Any]:
        """`read(live rows, threads)` for each segment."""
        parts = _SEGMENT_POOL.parts(self.refs, self.database_bytes)
        return [read(live_rows_of(part), self.threads) for part in parts]

    def search(
        self, queries: Packed, limits: Array, request: Request, mean: int | None
    ) -> list[Found]:
        """Search these segments. The measure's weights and length must already be fixed."""
        parts = _SEGMENT_POOL.parts(self.refs, self.database_bytes)

        def make() -> Plan:
            return plan_parts(self.measure.bind(Summary(self.layout, self.threads, mean)), parts)

        key = tuple(self.refs), self.measure, self.layout, self.threads, mean
        plan = memoize(_SEGMENT_POOL.memo, key, make)
        return driver.search(plan, queries, request, trimmed, limits)

    def find(self, pattern: Packed, options: PatternSearch) -> "PlacesFound":
        parts = _SEGMENT_POOL.parts(self.refs, self.database_bytes)
        summary = Summary(self.layout, self.threads, int(pattern.lengths()[0]))
        window_filter = self.measure.bind(summary).window_filter(pattern)
        return find_in(parts, window_filter, options, self.threads)


class PlacesFound(NamedTuple):
    places: Places  # its segments are positions among the parts that were searched
    counts: Array
    in_gaps: int


def find_in(
    parts: Sequence[Part], pattern: WindowFilter, options: PatternSearch, threads: int
) -> PlacesFound:
    planned, places, counts, in_gaps = options.run(tuple(parts), pattern, threads)
    numbers = {id(part.segment): at for at, part in enumerate(parts)}
    segments = np.array([numbers[id(each)] for each in planned.segments], np.int64)
    return PlacesFound(places._replace(segments=segments[places.segments]), counts, in_gaps)


def statistics_of(
    measure: Measure, layout: Layout, rows: LiveRows, threads: int
) -> tuple[Lengths, Any]:
    """What the client needs of a segment to bind the measure."""
    return rows.lengths(), measure.statistics(rows, layout, threads)


def trimmed(plan: Plan, found: Found) -> Found:
    """Only what the client needs: the final thresholds, and each query's first k candidates."""
    is_answer = np.zeros(sum(map(len, found.candidates)), bool)
    is_answer[merged(plan, found).order] = True
    flags = np.split(is_answer, np.cumsum([len(each) for each in found.candidates]))
    kept = [each[flag] for each, flag in zip(found.candidates, flags, strict=False)]
    return Found(kept, found.state._replace(topk=found.state.topk[:, : THRESHOLD + 1].copy()))
