"""Makes and memoizes the `Plan` for a snapshot, a measure and a filter, for every search."""

from typing import Any

from mtsindex.database.stored import live_rows_of
from mtsindex.database.stretches import select
from mtsindex.measures.base import BoundMeasure, Corpus, Measure
from mtsindex.runtime.memoize import memoize
from mtsindex.search.plan import Plan
from mtsindex.series.inputs import Layout
from mtsindex.series.inputs.time_range import TimeRange
from mtsstore import Part, Snapshot


def corpus_of(snapshot: Snapshot, layout: Layout, threads: int) -> Corpus:
    return Corpus([live_rows_of(part) for part in snapshot.parts], layout, threads)


def plan_parts(bound_measure: BoundMeasure[Any], parts: tuple[Part, ...]) -> Plan:
    wanted = [part for part in parts if part.live is None or part.live.any()]
    live_rows = tuple(live_rows_of(part) for part in wanted)
    segments = tuple(part.segment for part in wanted)
    return Plan(bound_measure, segments, live_rows, bound_measure.threads)


def plan(
    snapshot: Snapshot,
    layout: Layout,
    measure: Measure,
    where: Any,
    threads: int,
    during: TimeRange | None = None,
) -> Plan:
    """Weights and the mean length come from all live items, whatever the filter and range."""
    parts, latest = select(snapshot, where, during), snapshot.memo.get(Plan)
    # A loop of searches passes the same objects, and they are slow to hash. No key needs `threads`,
    # because a snapshot belongs to one database.
    if latest and latest[0] is measure and latest[1] is layout and latest[2] is parts:
        return latest[3]  # type: ignore[no-any-return]

    def bind() -> BoundMeasure[Any]:
        return corpus_of(snapshot, layout, threads).bind(measure)

    def make() -> Plan:
        return plan_parts(memoize(snapshot.memo, (measure, layout), bind), parts)

    planned = memoize(snapshot.memo, (measure, layout), make, parts)
    snapshot.memo[Plan] = measure, layout, parts, planned
    return planned
