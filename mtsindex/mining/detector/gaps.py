"""Fills the gaps of new data, and finds the windows that are not scored because of them.

For detector.py and scoring.py. Each rule looks only inside a window, so chunks do not matter.
"""

from typing import Any, NamedTuple

import numpy as np

from mtsindex.errors import InputError, option
from mtsindex.runtime.arrays import Array, offsets_of
from mtsindex.search.subsequences.incoming import Held, completed
from mtsindex.series.inputs import Layout
from mtsindex.series.inputs.durations import kind_of_times


class Steps(NamedTuple):
    values: Array
    times: Array | None = None
    filled: Array | None = None  # (time, channel): True where a value was not measured

    def followed_by(self, later: "Steps") -> "Steps":
        """A copy. What either of them lacks is taken from the other alone."""
        pairs = ([x for x in pair if x is not None] for pair in zip(self, later, strict=True))
        return Steps._make(np.concatenate(pair) if pair else None for pair in pairs)

    def last(self, count: int) -> "Steps":
        return Steps._make(x if x is None else x[-count:].copy() for x in self)


class GapLimits(NamedTuple):
    """The longest gaps that a scored window may hold. Both are empty if `max_gap` is None."""

    intervals: dict[str, float]  # the longest of `intervals_of`, for each kind of times
    fills: list[int]  # the most filled steps in a row, for each channel

    def allow(self, steps: Steps, starts: Array, length: int) -> Array:
        """Those of the windows at `starts` that hold no longer gap."""
        if steps.times is not None and self.intervals:
            starts = _holding_none(self.holes(steps.times), starts, length - 1)
        if steps.filled is not None and self.fills:
            for channel in np.flatnonzero(steps.filled.any(axis=0)):
                if (run := self.fills[channel] + 1) <= length:
                    counts = offsets_of(steps.filled[:, channel])
                    begins_run = counts[run:] - counts[:-run] == run
                    starts = _holding_none(begins_run, starts, length - run + 1)
        return starts

    def holes(self, times: Array) -> Array:
        """Whether the interval after each step but the last is too long."""
        return intervals_of(times) > self.intervals.get(kind_of_times(times.dtype), np.inf)


def intervals_of(times: Array) -> Array:
    """From each step to the next: in seconds, or else in the unit of numeric times."""
    if times.dtype.str.endswith(("[M]", "[Y]")):  # NumPy will not divide these by seconds
        times = times.astype(f"{times.dtype.kind}8[s]")
    return np.diff(times) / (np.timedelta64(1, "s") if times.dtype.kind in "Mm" else 1.0)


def filled_in(
    held: Held, new: Steps, names: tuple[Any, ...], every: Any, limits: GapLimits, ending: bool
) -> tuple[Held, Steps]:
    """As `completed`, with the values that it filled in, or resampled across a hole."""
    rows = Steps(*held[:2]).followed_by(new)
    gaps = np.isnan(rows.values)
    if ending and (dead := gaps.all(axis=0)).any():
        raise InputError(
            f"Channel {names[dead.argmax()]!r} has only NaN, so there is nothing to fill it from. "
            "Leave it out of the detector's " + option("channels") + "."
        )
    layout, done = Layout(len(names), None, every), held.done
    held, values, times = completed(held, new.values.astype(np.float64), new.times, layout, ending)
    if not every or times is None or rows.times is None:
        return held, Steps(values, times, gaps[done : done + len(values)])
    before = (rows.times.searchsorted(times, "right") - 1).clip(0)
    after = (before + (rows.times[before] < times)).clip(max=len(gaps) - 1)
    holes = offsets_of(limits.holes(rows.times))
    in_hole = holes[after] > holes[before]
    return held, Steps(values, times, gaps[before] | gaps[after] | in_hole[:, None])


def _holding_none(flags: Array, starts: Array, span: int) -> Array:
    counts = offsets_of(flags)
    return starts.compress(counts[starts] == counts[starts + span])
