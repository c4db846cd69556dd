"""The detector's own copy of the normal data, read from a database for detector.py."""

from typing import Any, NamedTuple

import numpy as np

from mtsindex.database.gaps import GapRule
from mtsindex.database.steps import StoredSteps
from mtsindex.database.stretches import Recordings
from mtsindex.errors import InputError, option
from mtsindex.mining.detector.gaps import GapLimits, intervals_of
from mtsindex.mining.detector.results import Stretch
from mtsindex.runtime.arrays import Array, offsets_of
from mtsindex.series.inputs.durations import kind_of_times
from mtsindex.series.inputs.times import usual_interval

MOST_VALUES = 2**25
_SHORT_GAPS_A_WINDOW = 8  # a gap within one of the eight pieces of a shape changes it little


class Normal(NamedTuple):
    """Runs of steps end to end, by id. Every window inside one run is a normal window."""

    values: Array  # (position, channel) float64
    times: Array  # the 8 bytes of each position's time
    edges: Array  # run i has positions `edges[i]:edges[i + 1]`
    firsts: Array  # the step of its item at which each run begins
    ids: list[Any]
    time_types: list[str | None]
    longest_fills: list[int]  # each channel's most filled steps in a row

    @property
    def runs(self) -> Array:
        """A (start, stop) for each."""
        return np.column_stack([self.edges[:-1], self.edges[1:]])

    def stretch(self, start: int, stop: int) -> Stretch:
        """Where in the database these positions came from."""
        run = int(self.edges.searchsorted(start, "right")) - 1
        shift, time_type = int(self.firsts[run] - self.edges[run]), self.time_types[run]
        times = self.times[[start, stop - 1]].view(time_type) if time_type else ()
        return Stretch(self.ids[run], start + shift, stop + shift, *times)

    def gap_limits(self, rule: GapRule) -> GapLimits:
        """New data may have the holes that `rule` allows, and the gaps that this data has."""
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
        short = max(rule.steps // _SHORT_GAPS_A_WINDOW, 1)
        return GapLimits(longest, [max(each, short) for each in self.longest_fills])


def read_normal(chosen: list[Recordings], length: int, channels: list[int]) -> Normal:
    """The runs that hold the windows which `chosen` does not bar."""
    runs = []
    for segment, joined, _ in chosen:
        allowed = np.column_stack([joined.edges[:-1], joined.edges[1:] - length + 1])
        cuts = np.sort(np.append(allowed, joined.barred)).reshape(-1, 2)
        starts, stops = cuts[cuts[:, 0] < cuts[:, 1]].T
        columns = *joined.locate(starts), stops - starts + length - 1
        for row, first, steps in np.column_stack(columns).tolist():
            runs.append((segment.id_table.id_at(row), first, steps, StoredSteps(segment, row)))
    runs.sort(key=lambda run: run[:2])
    edges = offsets_of([run[2] for run in runs])
    if (size := edges[-1] * len(channels)) > MOST_VALUES:
        raise InputError(
            f"The normal data has {size:,} values, and a detector holds at most {MOST_VALUES:,}. "
            "Choose fewer with " + option("where") + " or " + option("since") + "."
        )
    values, times = np.empty((edges[-1], len(channels))), np.zeros(edges[-1], np.int64)
    time_types, fills = [], np.zeros(len(channels), np.int64)
    for at, (_, first, steps, stored) in zip(edges, runs, strict=False):
        values[at : at + steps] = stored.values(first, first + steps)[:, channels]
        own, _, filled = stored.timeline(first, first + steps)
        if filled is not None:
            fills = np.maximum(fills, _longest_runs(filled[:, channels]))
        time_types.append(None if own is None else own.dtype.str)
        if own is not None:
            times[at : at + steps] = own.view(np.int64)
    firsts = np.array([run[1] for run in runs], np.int64)
    return Normal(
        values, times, edges, firsts, [run[0] for run in runs], time_types, fills.tolist()
    )


def _longest_runs(flags: Array) -> list[int]:
    """Of True, in each column."""
    others = (np.flatnonzero(~each) for each in flags.T)
    return [int(np.diff(at, prepend=-1, append=len(flags)).max()) - 1 for at in others]
