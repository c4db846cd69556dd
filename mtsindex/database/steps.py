"""Reads any range of one stored item's steps, and defines the columns that go with the values.

Appending only ever adds to the end of a column, so each means the same however it was cut:

- `times` has the 8 bytes of each step's time, and `time_type` says once what those are: a NumPy
  type, then "zoned" or "naive" if that is known, then "ordered" if they never go backwards.
- `filled` has a bit for each channel, in whole bytes for each step. It covers the item's last
  steps, so it can begin with any append. Nothing before those was filled in.
- `trimmed` has a count for each `trim`. Their sum is how many leading steps are no longer there.
"""

from bisect import bisect_left
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from mtsindex.database.columns import VALUES, columns_of
from mtsindex.errors import InputError
from mtsindex.measures.base import UNPREPARED
from mtsindex.runtime.arrays import Array, offsets_of
from mtsindex.runtime.memoize import cached_property
from mtsindex.series.eigenpairs import decompose
from mtsindex.series.inputs.time_range import TimeRange
from mtsindex.series.inputs.times import Timeline, ticks
from mtsindex.series.packed import ONLY_ROW, pack_one
from mtsstore import Ragged, Segment

Cells = dict[str, Array]  # one row's columns

_NEAR = 2048


def channels_of(segment: Segment) -> int:
    if "channels" not in segment.memo:
        segment.memo["channels"] = int(segment.index["channels"][0])
    return segment.memo["channels"]  # type: ignore[no-any-return]


class TimeType(NamedTuple):
    dtype: np.dtype[Any] | None  # None for an item without times
    zoned: bool | None
    ordered: bool  # if not, the times may still be in order: format 1 did not record it


@lru_cache(64)
def parse_time_type(text: bytes) -> TimeType:
    if not text:
        return TimeType(None, None, False)
    name, *words = text.decode().split()
    zoned = True if "zoned" in words else False if "naive" in words else None
    return TimeType(np.dtype(name), zoned, "ordered" in words)


@lru_cache(64)
def _time_type_text(dtype: np.dtype[Any] | None, zoned: bool | None, ordered: bool) -> bytes:
    zone = {True: " zoned", False: " naive", None: ""}[zoned]
    return b"" if dtype is None else (dtype.str + zone + " ordered" * ordered).encode()


def filled_bits(filled: Array) -> Array:
    return np.packbits(filled, axis=1).reshape(-1)


def timeline_columns(timelines: list[Timeline] | None) -> dict[str, Ragged]:
    if not timelines:
        return {}
    times = _ragged([b"" if x.times is None else x.times.tobytes() for x in timelines], np.int64)
    types = [None if each.times is None else each.times.dtype for each in timelines]
    are_floats = [each is not None and each.kind == "f" for each in types]
    ordered = np.where(are_floats, _never_fall(times, np.float64), _never_fall(times, np.int64))
    texts = map(_time_type_text, types, [each.zoned for each in timelines], ordered.tolist())
    bits = [
        b"" if flags is None else filled_bits(flags[flags.any(axis=1).argmax() :]).tobytes()
        for _, _, flags in timelines
    ]
    time_type, filled = _ragged(list(texts), np.uint8), _ragged(bits, np.uint8)
    return {"times": times, "time_type": time_type, "filled": filled}


def timeline_cells(timeline: Timeline) -> Cells:
    return {name: column.data for name, column in timeline_columns([timeline]).items()}


def _ragged(rows: list[bytes], dtype: type) -> Ragged:
    data: Array = np.frombuffer(b"".join(rows), dtype)
    return Ragged(data, offsets_of([*map(len, rows)]) // data.itemsize)


def _never_fall(times: Ragged, dtype: type) -> Array:
    """For each row, with the times read as `dtype`."""
    data: Array = times.data.view(dtype)
    offsets, falls = times.offsets, np.flatnonzero(data[1:] < data[:-1]) + 1
    in_order: Array = falls.searchsorted(offsets[:-1], "right") >= falls.searchsorted(offsets[1:])
    return in_order


class StoredSteps:
    """The arrays that it returns may be views of the database's files."""

    def __init__(self, segment: Segment, row: int) -> None:
        self._segment, self._row, self.channels = segment, row, channels_of(segment)
        narrow = segment.size(VALUES[0], row)
        self._column = VALUES[not narrow]
        self._first = sum(segment.read("trimmed", row).tolist())
        self.count = (narrow or segment.size(VALUES[1], row)) // self.channels - self._first

    @property
    def value_type(self) -> np.dtype[Any]:
        return np.dtype(np.float32 if self._column == VALUES[0] else np.float64)

    @cached_property
    def time_type(self) -> TimeType:
        return parse_time_type(self._segment.read("time_type", self._row).tobytes())

    @cached_property
    def name(self) -> str:
        return f"item {self._segment.id_table.id_at(self._row)!r}"

    @property
    def has_filled(self) -> bool:
        return self._segment.size("filled", self._row) > 0

    def values(self, start: int = 0, stop: int | None = None) -> Array:
        """(time, channel). The range must not be empty."""
        return self._read(self._column, start, stop, self.channels).reshape(-1, self.channels)

    def times(self, start: int = 0, stop: int | None = None) -> Array | None:
        dtype = self.time_type.dtype
        return None if dtype is None else self._read("times", start, stop, 1).view(dtype)

    def filled(self, start: int = 0, stop: int | None = None) -> Array | None:
        """(time, channel) flags, or None if no value of these steps was filled in."""
        stop, width = self.count if stop is None else stop, -(-self.channels // 8)
        first = self.count - self._segment.size("filled", self._row) // width
        if stop <= first:
            return None
        span = max(start - first, 0) * width, (stop - first) * width
        bits = self._segment.read("filled", self._row, *span).reshape(-1, width)
        if not bits.any():
            return None
        flags = np.zeros((stop - start, self.channels), bool)
        flags[-len(bits) :] = np.unpackbits(bits, axis=1, count=self.channels)
        return flags

    def timeline(self, start: int = 0, stop: int | None = None) -> Timeline:
        return Timeline(self.times(start, stop), self.time_type.zoned, self.filled(start, stop))

    def _is_ordered(self) -> bool:
        if self.time_type.ordered:
            return True
        known = self._segment.memo.setdefault("ordered rows", {})
        if self._row not in known:
            times = self._read("times", 0, None, 1).view(self.time_type.dtype)
            known[self._row] = not (times[1:] < times[:-1]).any()
        return known[self._row]  # type: ignore[no-any-return]

    def steps_in(self, during: TimeRange, count_only: bool = False) -> tuple[int, int]:
        """The start and stop of the steps in a range of time, by bisection.

        Times that go backwards are an error, unless only `stop - start` is wanted.
        """
        dtype, zoned, _ = self.time_type
        since, until = during.in_ticks(dtype, zoned, self.name)
        if count_only and not self._is_ordered():
            times = self._ticks()
            start = 0 if since is None else int(np.sum(times < since))
            return start, self.count if until is None else int(np.sum(times < until))
        if not self._is_ordered():
            raise InputError(
                f"The times of {self.name} go backwards, so a range of time is not one stretch of "
                "it. Sort its rows by time, and store it again."
            )
        start = 0 if since is None else self._steps_before(since)
        return start, self.count if until is None else self._steps_before(until)

    def start_of_last_time(self) -> int:
        """The first of the steps that share the last step's time. The item must have times."""
        last = self._ticks(self.count - 1)
        return min(self._steps_before(last.item()), self.count - 1)

    def _steps_before(self, tick: float) -> int:
        """The last `_NEAR` candidates are read at once, as each read costs microseconds."""
        firsts = range(0, self.count, _NEAR)
        after = bisect_left(firsts, tick, 1, key=lambda step: self._ticks(step, step + 1).item())
        start = firsts[after - 1]
        return start + int(self._ticks(start, min(start + _NEAR, self.count)).searchsorted(tick))

    def _ticks(self, start: int = 0, stop: int | None = None) -> Array:
        return ticks(self._read("times", start, stop, 1).view(self.time_type.dtype))

    def _read(self, column: str, start: int, stop: int | None, width: int) -> Array:
        start, stop = self._first + start, self._first + (self.count if stop is None else stop)
        return self._segment.read(column, self._row, start * width, stop * width)


def rewrite_item(segment: Segment, row: int) -> Cells:
    """The store's rewriter: the item's columns as if it had just been added whole."""
    steps = StoredSteps(segment, row)
    series = pack_one(steps.values())
    columns = columns_of(series, decompose(series, ONLY_ROW, UNPREPARED))
    return {name: column.data for name, column in columns.items()} | timeline_cells(
        steps.timeline()
    )
