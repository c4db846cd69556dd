"""The lowest and highest values over any range of a recording, in a time that has a limit."""

from typing import Any, NamedTuple

import numpy as np
from werkzeug.exceptions import Conflict

import mtsindex as mts
from mtsindex.runtime.arrays import Array

# At ten million steps, a range then takes at most this many blocks, or about 150,000 steps.
_MOST_BLOCKS = 2**16
_VALUES_AT_ONCE = 2**21


class Extremes(NamedTuple):
    """A row for each run of steps: its first step and time, and each channel's extremes."""

    steps: Array
    times: Array | None
    low: Array
    high: Array

    @classmethod
    def of(cls, item: mts.Item, start: int) -> "Extremes":
        return cls(start + np.arange(len(item.values)), item.times, item.values, item.values)

    def merged(self, rows: int) -> "Extremes":
        """Each `rows` rows as one."""
        firsts = np.arange(0, len(self.steps), rows)
        low, high = np.minimum.reduceat(self.low, firsts), np.maximum.reduceat(self.high, firsts)
        return Extremes(self.steps[firsts], _rows(self.times, firsts), low, high)


class Summary:
    """The extremes of each block of a recording, as it was when this read it."""

    def __init__(self, db: mts.Database, id: int | str) -> None:
        self._db = db
        self.steps = steps_of(db, id)
        self._last = db.get(id, self.steps - 1, self.steps)
        self._block = -(-self.steps // _MOST_BLOCKS)
        size = self._block * max(_VALUES_AT_ONCE // (self._block * self._last.values.size), 1)
        parts = [
            self._read(start, min(start + size, self.steps)).merged(self._block)
            for start in range(0, self.steps, size)
        ]
        self._blocks = Extremes._make(
            None if each[0] is None else np.concatenate(each) for each in zip(*parts, strict=True)
        )

    @property
    def nbytes(self) -> int:
        return sum(each.nbytes for each in self._blocks if each is not None)

    def check_unchanged(self) -> None:
        """A trim gives the steps new numbers, so the page's would mean other steps."""
        then, now = self._last, self._db.get(self._last.id, self.steps - 1, self.steps)
        same_time = then.times is None or now.times is None or np.array_equal(now.times, then.times)
        if not (same_time and np.array_equal(now.values, then.values)):
            raise Conflict("This recording has been trimmed or replaced. Reload the page.")

    def between(self, start: int, stop: int, points: int) -> Extremes:
        """At most `points` + 1 runs that cover the range. They may begin and end outside it."""
        self.check_unchanged()
        run = -(-(stop - start) // points)
        if run < self._block:
            # Runs begin at multiples of their length, so that panning does not change their shape.
            return self._read(start - start % run, stop).merged(run)
        blocks = -(-run // self._block)
        rows = slice(start // (blocks * self._block) * blocks, -(-stop // self._block))
        return Extremes._make(_rows(each, rows) for each in self._blocks).merged(blocks)

    def _read(self, start: int, stop: int) -> Extremes:
        return Extremes.of(self._db.get(self._last.id, start, stop), start)


def _rows(column: Array | None, rows: Any) -> Array | None:
    return None if column is None else column[rows]


def steps_of(db: mts.Database, id: int | str) -> int:
    db.get(id, 0, 0)  # refuses an unknown id
    return next(db.listing({"id": id})).steps
