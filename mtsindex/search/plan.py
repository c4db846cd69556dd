"""`Plan`: what a search runs on. database/planning.py makes it, and driver.py runs it."""

from dataclasses import dataclass, field
from typing import Any

from mtsindex.measures.base import BoundMeasure, Scanner
from mtsindex.measures.segment_data import LiveRows
from mtsindex.runtime.memoize import cached_property, memoize
from mtsstore import Segment


@dataclass(frozen=True, eq=False)
class Plan:
    """A bound measure, and the segments that have items which pass the filter, largest first."""

    bound_measure: BoundMeasure[Any]
    segments: tuple[Segment, ...]
    live_rows: tuple[LiveRows, ...]
    threads: int
    _memo: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def items(self) -> int:
        return sum(each.lengths().items for each in self.live_rows)

    @cached_property
    def has_fields(self) -> bool:
        """Whether any of the segments has labels or metadata."""
        return any(len(segment.field_table) for segment in self.segments)

    @cached_property
    def length_range(self) -> tuple[int, int]:
        lengths = [each.lengths() for each in self.live_rows]
        return min(each.shortest for each in lengths), max(each.longest for each in lengths)

    @cached_property
    def scanners(self) -> list[Scanner[Any]]:
        """Opened on first use, so that a query past a limit is refused before caches are built."""
        return [self.bound_measure.scanner(each) for each in self.live_rows]

    def costs(self, shortest: int, longest: int) -> list[float]:
        """Each scanner's rough seconds for one query. Queries past a limit are refused."""

        def estimate() -> list[float]:
            self.bound_measure.check_lengths((shortest, longest), self.length_range)
            return [scanner.seconds(longest) for scanner in self.scanners]

        return memoize(self._memo, (shortest, longest), estimate)
