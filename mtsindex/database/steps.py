"""Reads any range of one stored item's steps, and defines the columns that go with the values.

Appending only ever adds to the end of a column, so each means the same however it was cut:

- `times` has the 8 bytes of each step's time, and `time_type` says once what those are.
- `trimmed` has a count for each `trim`. Their sum is how many leading steps are no longer there.
"""

from bisect import bisect_left
from collections.abc import Mapping
from typing import Any

import numpy as np

from mtsindex.database.columns import VALUES, columns_of
from mtsindex.measures.base import UNPREPARED
from mtsindex.runtime.arrays import Array, offsets_of
from mtsindex.series.eigenpairs import decompose
from mtsindex.series.packed import ONLY_ROW, pack_one
from mtsstore import Ragged, Segment

Cells = dict[str, Array]  # one row's columns


def channels_of(segment: Segment) -> int:
    if "channels" not in segment.memo:
        segment.memo["channels"] = int(segment.index["channels"][0])
    return segment.memo["channels"]  # type: ignore[no-any-return]


def time_cells(times: Array | None) -> Cells:
    if times is None:
        return {"times": np.empty(0, np.int64), "time_type": np.empty(0, np.uint8)}
    time_type = np.frombuffer(times.dtype.str.encode(), np.uint8)
    return {"times": times.view(np.int64), "time_type": time_type}


def time_columns(times: list[Array | None] | None) -> dict[str, Ragged]:
    rows = [time_cells(each) for each in times or ()]
    columns = {name: [row[name] for row in rows] for name in (rows[0] if rows else ())}
    return {x: Ragged(np.concatenate(y), offsets_of([*map(len, y)])) for x, y in columns.items()}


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

    @property
    def time_type(self) -> np.dtype[Any] | None:
        name = self._segment.read("time_type", self._row).tobytes()
        return np.dtype(name.decode()) if name else None

    def values(self, start: int = 0, stop: int | None = None) -> Array:
        """(time, channel). The range must not be empty."""
        return self._read(self._column, start, stop, self.channels).reshape(-1, self.channels)

    def times(self, start: int = 0, stop: int | None = None) -> Array | None:
        time_type = self.time_type
        return None if time_type is None else self._read("times", start, stop, 1).view(time_type)

    def steps_before(self, time: Any) -> int:
        """How many steps are earlier than `time`, given times that never go backwards."""
        time_type = self.time_type

        def is_later(step: int) -> bool:
            return bool(self._read("times", step, step + 1, 1).view(time_type)[0] >= time)

        return bisect_left(range(self.count), True, key=is_later)

    def _read(self, column: str, start: int, stop: int | None, width: int) -> Array:
        start, stop = self._first + start, self._first + (self.count if stop is None else stop)
        return self._segment.read(column, self._row, start * width, stop * width)


def rewrite_item(segment: Segment, row: int, properties: Mapping[str, Any]) -> Cells:
    """The store's rewriter: the item's columns as if it had just been added whole."""
    steps = StoredSteps(segment, row)
    series = pack_one(steps.values())
    columns = columns_of(series, decompose(series, ONLY_ROW, UNPREPARED))
    return {name: column.data for name, column in columns.items()} | time_cells(steps.times())
