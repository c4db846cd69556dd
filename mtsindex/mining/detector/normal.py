"""The detector's own copy of the normal data, read from a database for detector.py."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from mtsindex.database.gaps import GapRule, merged_intervals
from mtsindex.database.steps import StoredSteps
from mtsindex.database.stretches import Recordings
from mtsindex.errors import InputError, option
from mtsindex.mining.detector.gaps import GapLimits, intervals_of
from mtsindex.mining.detector.results import Stretch
from mtsindex.runtime.arrays import Array, offsets_of
from mtsindex.series.inputs.durations import kind_of_times
from mtsindex.series.inputs.times import usual_interval

MOST_VALUES = 2**25
_USUAL_SHARE = 0.95  # of the intervals between a channel's readings
_SHORT_GAPS_A_WINDOW = 8  # a gap within one of the eight pieces of a shape changes it little

_Run: TypeAlias = tuple[Any, int, int, StoredSteps]  # id, first step, number of steps, item


class Normal(NamedTuple):
    """Runs of steps end to end, by id. Every window inside one run is a normal window."""

    values: Array  # (position, channel) float64
    times: Array  # the 8 bytes of each position's time
    edges: Array  # run i has positions `edges[i]:edges[i + 1]`
    firsts: Array  # the step of its item at which each run begins
    ids: list[Any]
    time_types: list[str | None]
    zoned: list[bool]
    longest_fills: list[int]  # each channel's most filled steps in a row that a window may hold

    @property
    def runs(self) -> Array:
        """A (start, stop) for each."""
        return np.column_stack([self.edges[:-1], self.edges[1:]])

    def stretch(self, start: int, stop: int) -> Stretch:
        """Where in the database these positions came from."""
        run = int(self.edges.searchsorted(start, "right")) - 1
        shift, time_type = int(self.firsts[run] - self.edges[run]), self.time_types[run]
        times = self.times[[start, stop - 1]].view(time_type) if time_type else (None, None)
        return Stretch._make([self.ids[run], start + shift, stop + shift, *times, self.zoned[run]])

    def gap_limits(self, rule: GapRule) -> GapLimits:
        """New data may have the same holes and filled gaps as this data."""
        if rule.max_gap is None:
            return GapLimits({}, [])
        found: dict[str, list[Array]] = {}
        for (start, stop), time_type in zip(self.runs, self.time_types, strict=True):
            if time_type:
                times = self.times[start:stop].view(time_type)
                found.setdefault(kind_of_times(times.dtype), []).append(intervals_of(times))
        longest = {}
        for kind, intervals in found.items():
            if usual := usual_interval(np.concatenate(intervals)):
                unit = np.dtype(np.float64 if kind == "numbers" else "m8[s]")
                longest[kind] = float(rule.longest_interval(unit, usual, "the normal data"))
        return GapLimits(longest, self.longest_fills)


def read_normal(chosen: list[Recordings], rule: GapRule, channels: list[int]) -> Normal:
    """The runs that hold the windows which `chosen` does not bar, less their long filled gaps."""
    length = rule.steps
    runs: list[_Run] = []
    for segment, joined, _ in chosen:
        allowed = np.column_stack([joined.edges[:-1], joined.edges[1:] - length + 1])
        cuts = np.sort(np.append(allowed, joined.barred)).reshape(-1, 2)
        starts, stops = cuts[cuts[:, 0] < cuts[:, 1]].T
        columns = *joined.locate(starts), stops - starts + length - 1
        for row, first, steps in np.column_stack(columns).tolist():
            runs.append((segment.id_table.id_at(row), first, steps, StoredSteps(segment, row)))
    runs.sort(key=lambda run: run[:2])
    if (size := sum(run[2] for run in runs) * len(channels)) > MOST_VALUES:
        raise InputError(
            f"The normal data has {size:,} values, and a detector holds at most {MOST_VALUES:,}. "
            "Choose fewer with " + option("where") + " or " + option("since") + "."
        )
    fills: list[int] = []
    if rule.max_gap is not None:
        runs, fills = _without_long_gaps(runs, length, channels)
    edges = offsets_of([run[2] for run in runs])
    values, times = np.empty((edges[-1], len(channels))), np.zeros(edges[-1], np.int64)
    time_types = []
    for at, (_, first, steps, stored) in zip(edges, runs, strict=False):
        values[at : at + steps] = stored.values(first, first + steps)[:, channels]
        own = stored.times(first, first + steps)
        time_types.append(None if own is None else own.dtype.str)
        if own is not None:
            times[at : at + steps] = own.view(np.int64)
    firsts = np.array([run[1] for run in runs], np.int64)
    ids, zoned = [run[0] for run in runs], [bool(run[3].time_type.zoned) for run in runs]
    return Normal(values, times, edges, firsts, ids, time_types, zoned, fills)


def _without_long_gaps(
    runs: list[_Run], length: int, channels: list[int]
) -> tuple[list[_Run], list[int]]:
    """The pieces between the long gaps, and each channel's longest gap that is not long.

    Even the edge of a long gap is unlike all else, and so would raise the threshold. But a channel
    that is seldom measured, or often drops a reading, may have gaps of twice its usual interval.
    """
    measured = []  # for each run, None or each channel's measured steps and one past either end
    intervals: list[list[Array]] = [[np.ones(1)] for _ in channels]
    for _, first, steps, stored in runs:
        filled, own = stored.filled(first, first + steps), None
        if filled is not None:
            own = [np.r_[-1, np.flatnonzero(~filled[:, each]), steps] for each in channels]
            for pooled, at in zip(intervals, own, strict=True):
                pooled.append(np.diff(at))
        measured.append(own)
    usual = (int(np.quantile(np.concatenate(each), _USUAL_SHARE)) for each in intervals)
    fills = [max(2 * each - 1, length // _SHORT_GAPS_A_WINDOW) for each in usual]
    pieces = []
    for (id, first, steps, stored), own in zip(runs, measured, strict=True):
        edges = [0, steps]
        if own:
            longs = (
                (at, np.flatnonzero(np.diff(at) > most + 1))
                for at, most in zip(own, fills, strict=True)
            )
            gaps = np.hstack([[at[long] + 1, at[long + 1]] for at, long in longs])
            edges[1:1] = merged_intervals(*gaps).tolist()
        between = zip(edges[::2], edges[1::2], strict=True)
        pieces += [(id, first + a, b - a, stored) for a, b in between if b - a >= length]
    return pieces, fills
