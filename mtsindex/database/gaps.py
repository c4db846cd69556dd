"""`max_gap`: which windows were never wholly recorded, and so may not match. For stretches.py.

A set of windows is one rising array of edges: the starts from `edges[0]` to before `edges[1]`, from
`edges[2]` to before `edges[3]`, and so on.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from mtsindex.database.steps import StoredSteps
from mtsindex.errors import InputError, option
from mtsindex.runtime.arrays import Array, offsets_of
from mtsindex.series.inputs.durations import Duration, checked_duration, in_units_of, one_tick
from mtsindex.series.inputs.times import ticks, usual_interval

_NONE = np.empty(0, np.int64)


class GapRule(NamedTuple):
    """`max_gap` is "auto", a length, or None to bar nothing. See docs/guide/time.md."""

    steps: int  # in a window
    max_gap: Duration | None
    channels: tuple[int, ...] | None  # those that are compared; None for all

    def barred(self, stored: StoredSteps, start: int, stop: int) -> Array:
        """The barred windows of steps `start:stop`, counted from `start`."""
        times, _, filled = stored.timeline(start, stop)
        if filled is not None and self.channels is not None:
            filled = filled[:, self.channels]
        found = [self._across_holes(times, stored.name)]
        if self.max_gap == "auto":
            found.append(self._mostly_filled(filled))
        elif filled is not None:
            gappy = filled.T[filled.any(axis=0)]
            found += [self._in_long_gaps(times, flags, stored.name) for flags in gappy]
        firsts, stops = (np.concatenate(each) for each in zip(*found, strict=True))
        return merged_intervals(firsts.clip(0), stops.clip(max=stop - start - self.steps + 1))

    def longest_interval(self, times: np.dtype[Any], usual: Any, what: str) -> Any:
        """In ticks: the longest that a window may span, where steps are `usual` apart."""
        assert self.max_gap is not None
        if self.max_gap == "auto":
            return usual * self.steps
        longest = in_units_of(times, "max_gap", self.max_gap, what)
        return longest / one_tick(times) if times.kind in "Mm" else longest

    def _across_holes(self, times: Array | None, what: str) -> tuple[Array, Array]:
        if times is None or self.steps < 2:
            return _NONE, _NONE
        intervals = np.diff(ticks(times))
        if intervals.max() <= self.longest_interval(times.dtype, intervals.min().item(), what):
            return _NONE, _NONE  # which saves finding the median
        longest = self.longest_interval(times.dtype, usual_interval(intervals), what)
        after = np.flatnonzero(intervals > longest) + 1
        return after - self.steps + 1, after

    def _mostly_filled(self, filled: Array | None) -> tuple[Array, Array]:
        if filled is None:
            return _NONE, _NONE
        running = offsets_of(np.count_nonzero(filled, axis=1))
        counts = running[self.steps :] - running[: -self.steps]
        return _runs(2 * counts > self.steps * filled.shape[1])

    def _in_long_gaps(self, times: Array | None, filled: Array, what: str) -> tuple[Array, Array]:
        """A gap lasts from the measured step before it to the one after. With no times, it is
        as long as its number of steps.
        """
        firsts, stops = _runs(filled)
        if times is not None:
            around = ticks(times)[[np.maximum(firsts - 1, 0), np.minimum(stops, len(times) - 1)]]
            too_long = around[1] - around[0] > self.longest_interval(times.dtype, None, what)
        elif isinstance(self.max_gap, str):
            given = option("max_gap", self.max_gap)
            raise InputError(given + f" needs times, but {what} has none. Give a number of steps.")
        else:
            too_long = stops - firsts > self.max_gap
        return firsts[too_long] - self.steps + 1, stops[too_long]


def gap_rule(steps: int, max_gap: Any, channels: Any) -> GapRule:
    """`channels` are those of a bound measure, by position."""
    if max_gap is not None and not (isinstance(max_gap, str) and max_gap == "auto"):
        max_gap = checked_duration("max_gap", max_gap, allow_zero=True)
    return GapRule(steps, None if max_gap == math.inf else max_gap, channels and tuple(channels))


def merged_intervals(firsts: Array, stops: Array) -> Array:
    """The edges of the union of some intervals, which may be empty or overlap."""
    order = np.flatnonzero(firsts < stops)
    if not len(order):
        return _NONE
    order = order[firsts[order].argsort()]
    firsts, reached = firsts[order], np.maximum.accumulate(stops[order])
    apart = firsts[1:] > reached[:-1]
    return np.column_stack(
        [firsts[np.append(True, apart)], reached[np.append(apart, True)]]
    ).ravel()


def _runs(flags: Array) -> tuple[Array, Array]:
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return edges[::2], edges[1::2]
