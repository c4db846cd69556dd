"""The first step of a search: fix the measure, and the items that it may return."""

from dataclasses import dataclass, field
from typing import Any

from mtsindex.inputs import Layout
from mtsindex.kernels.forks import cached_property
from mtsindex.measures.base import Matcher, Measure, Scanner
from mtsindex.measures.recent import recall
from mtsindex.measures.source import Corpus, Members
from mtsindex.search.segments import members_of
from mtsstore import Part, Segment, Snapshot


@dataclass(frozen=True, eq=False)
class Plan:
    """A bound measure, and the segments that have items which pass the filter, largest first."""

    matcher: Matcher[Any]
    segments: tuple[Segment, ...]
    members: tuple[Members, ...]
    threads: int
    _memo: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def items(self) -> int:
        return sum(each.lengths().items for each in self.members)

    @cached_property
    def has_fields(self) -> bool:
        """Whether any of the segments has labels or metadata."""
        return any(len(segment.field_table) for segment in self.segments)

    @cached_property
    def length_range(self) -> tuple[int, int]:
        lengths = [each.lengths() for each in self.members]
        return min(each.shortest for each in lengths), max(each.longest for each in lengths)

    @cached_property
    def scanners(self) -> list[Scanner[Any]]:
        """Opened on first use, so that a query past a limit is refused before caches are built."""
        return [self.matcher.open(each, self.threads) for each in self.members]

    def costs(self, shortest: int, longest: int) -> list[float]:
        """Each scanner's rough seconds for one query. Queries past a limit are refused."""

        def estimate() -> list[float]:
            self.matcher.check_lengths((shortest, longest), self.length_range)
            return [scanner.seconds(longest) for scanner in self.scanners]

        return recall(self._memo, (shortest, longest), estimate)


def corpus_of(snapshot: Snapshot, layout: Layout, threads: int) -> Corpus:
    return Corpus([members_of(part) for part in snapshot.parts], layout, threads)


def plan_parts(matcher: Matcher[Any], parts: tuple[Part, ...], threads: int) -> Plan:
    wanted = [part for part in parts if part.live is None or part.live.any()]
    members = tuple(members_of(part) for part in wanted)
    return Plan(matcher, tuple(part.segment for part in wanted), members, threads)


def plan(snapshot: Snapshot, layout: Layout, measure: Measure, where: Any, threads: int) -> Plan:
    """Weights and the mean length come from all live items, whatever the filter."""
    parts, latest = snapshot.select(where), snapshot.memo.get(Plan)
    # A loop of searches passes the same objects, and they are slow to hash. No key needs `threads`,
    # because a snapshot belongs to one database.
    if latest and latest[0] is measure and latest[1] is layout and latest[2] is parts:
        return latest[3]  # type: ignore[no-any-return]

    def bind() -> Matcher[Any]:
        return measure.bind(corpus_of(snapshot, layout, threads))

    def make() -> Plan:
        return plan_parts(recall(snapshot.memo, (measure, layout), bind), parts, threads)

    planned = recall(snapshot.memo, (measure, layout), make, parts)
    snapshot.memo[Plan] = measure, layout, parts, planned
    return planned
