"""`Plan`: what a search runs on. database/planning.py makes it, and driver.py runs it."""

from dataclasses import dataclass, field, replace
from typing import Any

from mtsindex.errors import InputError, option
from mtsindex.measures.base import BoundMeasure, Scanner
from mtsindex.measures.copies import first_of_each
from mtsindex.measures.segment_data import LiveRows
from mtsindex.runtime.arrays import frozen
from mtsindex.runtime.memoize import cached_property, memoize
from mtsindex.search.deferred import scanner_of
from mtsstore import Segment


@dataclass(frozen=True, eq=False)
class Plan:
    """A bound measure, and the segments that have items which pass the filter, largest first."""

    bound_measure: BoundMeasure[Any]
    segments: tuple[Segment, ...]
    live_rows: tuple[LiveRows, ...]
    threads: int
    _memo: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    skips_copies = False  # whether searches should use `without_copies`; see `count_ties`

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
        self._check_cache_size()
        scanners = [
            scanner_of(self.bound_measure, rows) if at else self.bound_measure.scanner(rows)
            for at, rows in enumerate(self.live_rows)
        ]
        for cache in {segment.cache for segment in self.segments}:
            cache.add_holder(self)
        return scanners

    def release_caches(self) -> None:
        """Close the scanners, which hold cached arrays. The next search opens them again."""
        vars(self).pop("scanners", None)

    def costs(self, shortest: int, longest: int) -> list[float]:
        """Each scanner's rough seconds for one query. Queries past a limit are refused."""

        def estimate() -> list[float]:
            self.check_lengths((shortest, longest))
            return [scanner.seconds(longest) for scanner in self.scanners]

        return memoize(self._memo, (shortest, longest), estimate)

    def check_lengths(self, queries: tuple[int, int]) -> None:
        """Refuse queries of this range of lengths if past a limit, naming any item at fault."""
        try:
            self.bound_measure.check_lengths(queries, self.length_range)
        except InputError as error:
            if self.bound_measure.preparation.length or queries[1] > self.length_range[1]:
                raise
            advice = "Delete it, or leave it out with " + option("where=") + ". "
            longest = f"Item {self._longest_id()!r} has {self.length_range[1]:,} steps. "
            raise InputError(longest + advice + error.message) from None

    def count_ties(self, candidates: int) -> None:
        """Finding copies reads every item, so it waits until ties have cost about as much."""
        total = self._memo["ties"] = self._memo.get("ties", 0) + candidates
        vars(self)["skips_copies"] = total > self.items

    def without_copies(self, k: int) -> "Plan":
        """A plan with the same k nearest, which keeps the k lowest ids of each group of copies."""

        def narrowed(segment: Segment, live_rows: LiveRows) -> LiveRows:
            data, rows = live_rows.data, live_rows.rows()
            by_id = rows[segment.ids_at(rows).argsort()]
            kept = first_of_each(self.bound_measure.copy_groups(data), by_id, k)
            return live_rows if kept.sum() == len(rows) else LiveRows(data, frozen(kept))

        def make() -> Plan:
            return replace(self, live_rows=tuple(map(narrowed, self.segments, self.live_rows)))

        return memoize(self._memo, ("without copies", k), make)

    def _longest_id(self) -> Any:
        ids = []
        for segment, live_rows in zip(self.segments, self.live_rows, strict=True):
            rows = live_rows.rows()
            longest = rows[live_rows.data.lengths()[rows] == self.length_range[1]]
            ids += segment.ids_at(longest).tolist()
        return min(ids)

    def _check_cache_size(self) -> None:
        """A cache holds all of a segment's rows, whatever the filter."""
        items = sum(segment.rows for segment in self.segments)
        needed, length = (
            self.bound_measure.cache_bytes(items),
            self.bound_measure.preparation.length,
        )
        if needed and items and needed > (limit := self.segments[0].cache.limit()):
            raise InputError(
                f"Resampling {items:,} items to {length:,} steps needs a search cache of "
                f"{needed / 1e9:,.1f} GB, and this database's limit is {limit / 1e9:,.1f} GB. Use "
                + option("length", length * limit // needed)
                + " or less."
            )
