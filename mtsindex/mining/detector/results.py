"""What a `Detector` returns: `Detection`, and the `Interval`s in it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mtsindex.extras import optional
from mtsindex.runtime.arrays import Array
from mtsindex.series.inputs.times import pandas_time


class Stretch(NamedTuple):
    """Steps `start` to before `stop` of a stored item, with the times of the first and the last."""

    id: int | str
    start: int
    stop: int
    start_time: Any = None
    end_time: Any = None
    zoned: bool = False


class Interval(NamedTuple):
    """Flagged steps `start` to before `stop`. The times are those of the first and the last.

    `zoned` says whether they came with a time zone, and so are UTC.
    `score` is the highest of their scores. The rest describes the oddest window at that step,
    which begins at step `window`. `nearest` is the normal stretch most like it: an
    (id, start, stop, start_time, end_time, zoned). `shares` has each channel's share of their
    distance, largest first, and `channels` those to blame, whose share is at least half of the
    largest.

    >>> fault = mts.Detector(db).score(series[0] + [0, 50, 0]).intervals[0]
    >>> fault.start, fault.stop, fault.channels
    (0, 32, (1,))
    """

    start: int
    stop: int
    start_time: Any
    end_time: Any
    score: float
    channels: tuple[int | str, ...]
    shares: dict[int | str, float]
    window: int
    nearest: Stretch
    zoned: bool = False


COLUMNS = (*Interval._fields[:6], *(f"normal_{name}" for name in Stretch._fields[:5]))


def _row(interval: Interval) -> tuple[Any, ...]:
    own, normal = (
        each._replace(
            start_time=pandas_time(each.start_time, each.zoned),
            end_time=pandas_time(each.end_time, each.zoned),
        )
        for each in (interval, interval.nearest)
    )
    return *own[:6], *normal[:5]


@dataclass(frozen=True, eq=False, repr=False)
class Detection:
    """A recording's `scores`, one for each step, and the `intervals` that are above `threshold`.

    `values` and `times` are the steps as they were scored: the chosen `channels`, filled in and
    resampled. A step scores NaN if all its windows are left out for gaps.

    >>> result = mts.Detector(db).score(series[0])
    >>> result.scores.shape, result.intervals
    ((32,), [])
    """

    scores: Array
    threshold: float
    intervals: list[Interval]
    values: Array
    times: Array | None
    zoned: bool | None  # whether the times had a time zone, and so are now UTC
    channels: tuple[int | str, ...]

    @property
    def flags(self) -> Array:
        """Whether each step's score is above the threshold."""
        return self.scores > self.threshold

    @property
    def in_gaps(self) -> int:
        """How many steps have no score."""
        return int(np.isnan(self.scores).sum())

    def to_pandas(self) -> Any:
        """A frame with a row for each interval."""
        return optional("pandas", "io").DataFrame([*map(_row, self.intervals)], columns=COLUMNS)

    def __repr__(self) -> str:
        flagged = f"{self.flags.sum():,} of {len(self.scores):,} steps flagged"
        in_gaps = f", {self.in_gaps:,} steps in gaps" if self.in_gaps else ""
        return f"Detection({flagged}, {len(self.intervals)} intervals{in_gaps})"
