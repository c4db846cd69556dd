"""The first step of a search: fix the measure, and the items that it may return."""

from dataclasses import dataclass, field
from typing import Any

from mtsindex.measures.base import Matcher, Scanner
from mtsindex.measures.segment_data import Members
from mtsindex.runtime.memoize import cached_property, recall
from mtsstore import Segment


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
