"""A stored segment as measures see it: each array is checked when a measure first needs it.

Kernels check no bounds, so sizes are checked here too. Damaged eigenpairs or a damaged index count
as absent, and the measure then derives them from the values, as it does for a loose collection.
"""

import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np

from mtsindex.database.columns import EIGENPAIRS, VALUES, eigenpairs_in, empty_column
from mtsindex.database.steps import StoredSteps, channels_of
from mtsindex.errors import CorruptionError
from mtsindex.measures.eros import index as eros_index
from mtsindex.measures.segment_data import Append, LiveRows, SegmentData
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.memoize import cached_property
from mtsindex.series.eigenpairs import Eigenpairs
from mtsindex.series.packed import Packed, pack, pack_one
from mtsstore import ExtendedGroup, Part, Ragged, Segment

T = TypeVar("T")


def live_rows_of(part: Part) -> LiveRows:
    data = _ExtendedData(part) if isinstance(part.segment, ExtendedGroup) else _StoredData(part)
    return LiveRows(data, part.live)


class _StoredData(SegmentData):
    """Damaged values are an error only in the part's live rows. Parts of a segment share a memo."""

    def __init__(self, part: Part) -> None:
        segment, self._live = part
        self._segment = segment
        self.items, self.channels = segment.rows, channels_of(segment)
        self.memo = segment.memo.setdefault(SegmentData, {})

    @cached_property
    def series(self) -> Packed:
        self.lengths()
        narrow, wide = (self._column(name, self._live) for name in VALUES)
        return Packed(*narrow, *wide, self.channels)

    @cached_property
    def eigenpairs(self) -> Eigenpairs | None:
        with suppress(CorruptionError):
            values, vectors = (self._column(name, None) for name in EIGENPAIRS)
            eigenpairs = eigenpairs_in(values, vectors, self.channels)
            if self._once("eigenpairs fit", lambda: _are_consistent(eigenpairs)):
                return eigenpairs
        return None

    @cached_property
    def index(self) -> Any:
        if (eigenpairs := self.eigenpairs) is not None:
            with suppress(CorruptionError, LookupError, ValueError):
                index = eros_index.from_arrays(self._segment.index)
                if self._once("index fits", lambda: eros_index.is_searchable(index, eigenpairs)):
                    return index
        return None

    def derived(self, key: str, build: Callable[[Append], None]) -> Mapping[str, Array]:
        def if_intact(append: Append) -> None:
            if len(damaged := self._segment.damaged_rows(*VALUES)):
                raise self._segment.damage_to(damaged)
            build(append)

        with suppress(CorruptionError):
            return self._segment.derived(key, if_intact)
        _ = self.series  # raises unless only dead rows are damaged, and then it has zeros for those
        zeroed = zlib.crc32(self._segment.damaged_rows(*VALUES).tobytes())
        return self._segment.derived(f"{key}-zeroed-{zeroed}", build)

    def lengths(self) -> Array:
        return self._once("lengths", self._checked_lengths)

    def _checked_lengths(self) -> Array:
        columns = (self._segment.unchecked.get(x) or empty_column(x, self.items) for x in VALUES)
        narrow, wide = (np.diff(column.offsets) for column in columns)
        lengths: Array = (narrow + wide) // self.channels
        if ((narrow > 0) == (wide > 0)).any() or (lengths * self.channels != narrow + wide).any():
            raise self._segment.file.damage("its arrays do not fit together")
        return lengths

    def _column(self, name: str, live: Array | None) -> Ragged:
        if name not in self._segment.unchecked:
            return self._once(name, lambda: empty_column(name, self.items))
        return self._segment.column(name, live)

    def _once(self, key: str, make: Callable[[], T]) -> T:
        value: T = self.memo[key] if key in self.memo else self.memo.setdefault(key, make())
        return value


class _ExtendedData(SegmentData):
    """The items' values are joined in memory when they are first needed.

    As in `_StoredData`, a damaged item is an error if it is live, and else reads as zeros.
    """

    def __init__(self, part: Part) -> None:
        self._group, self._live = part
        self.items, self.channels = self._group.rows, channels_of(self._group)

    @cached_property
    def memo(self) -> dict[Any, Any]:
        """What is derived from zeros is kept apart, where a search of that item cannot find it."""
        has_zeros = self._live is not None and self._joined()[1] and not self._damaged_live_rows()
        return self._group.memo.setdefault((SegmentData, bool(has_zeros)), {})  # type: ignore[no-any-return]

    @cached_property
    def series(self) -> Packed:
        if rows := self._damaged_live_rows():
            raise self._group.damage_to(np.array(rows))
        return self._joined()[0]

    def lengths(self) -> Array:
        memo: dict[Any, Array] = self._group.memo
        if "lengths" not in memo:
            memo["lengths"] = np.array([each.count for each in self._steps()])
        return memo["lengths"]

    def _joined(self) -> tuple[Packed, list[int]]:
        """The values, and the rows that are damaged."""
        memo: dict[Any, tuple[Packed, list[int]]] = self._group.memo
        if Packed not in memo:
            series, damaged = [], []
            for row, steps in enumerate(self._steps()):
                try:
                    series.append(steps.values())
                except CorruptionError:
                    series.append(np.zeros((steps.count, self.channels)))
                    damaged.append(row)
            packed = pack(series, self.channels) if len(series) > 1 else pack_one(series[0])
            memo[Packed] = packed, damaged
        return memo[Packed]

    def _damaged_live_rows(self) -> list[int]:
        return [row for row in self._joined()[1] if self._live is None or self._live[row]]

    def _steps(self) -> list[StoredSteps]:
        return [StoredSteps(self._group, row) for row in range(self.items)]


def _are_consistent(eigenpairs: Eigenpairs) -> bool:
    values, vectors, offsets, channels = eigenpairs
    return bool(
        np.diff(offsets).max() <= channels
        and len(vectors) == len(values) * channels
        and 0 < values.min(initial=1) <= values.max(initial=1) < np.inf
    )


def broken_invariants(segment: Segment) -> list[str]:
    """For a segment whose checksums hold."""
    try:
        data = _StoredData(Part(segment, None))
        data.lengths()
    except CorruptionError:
        return ["its arrays do not fit together"]
    if data.eigenpairs is None or (data.index is None and "codes" in list(segment.index)):
        return ["its arrays do not fit together"]
    return [] if data.index is None else eros_index.broken_invariants(data.index, data.eigenpairs)
