"""`since=` and `until=`: checks them, and converts them to the type of an item's times."""

import math
from contextlib import suppress
from datetime import UTC, date, datetime
from fractions import Fraction
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from mtsindex.errors import InputError, option
from mtsindex.series.inputs.durations import as_timedelta, kind_of_times, one_tick
from mtsindex.series.inputs.options import must_be

_EXAMPLES = {
    "M": 'a datetime, text such as "2024-03-01 12:00", or a time ago such as "7d"',
    "m": 'a timedelta, or text such as "90s"',
}


class Bound(NamedTuple):
    """One end of a range. `time` is a number, or a NumPy datetime (UTC if zoned) or timedelta."""

    name: str
    time: Any
    zoned: bool | None = None  # None fits times with a zone and without
    ago: datetime | None = None  # for text such as "7d": that long before the call

    def in_ticks(self, times: np.dtype[Any], zoned: bool | None, what: str) -> int | float:
        """The least tick (see `ticks`) of these times that is not before it."""
        time = self.time
        if self.ago and times.kind == "M":
            ago = self.ago.astimezone() if zoned is False else self.ago
            time = np.datetime64(ago.replace(tzinfo=None))
        if kind_of_times(np.asarray(time).dtype) != kind_of_times(times):
            raise InputError(
                f"The times of {what} are {kind_of_times(times)}, so "
                + option(self.name)
                + f" must be {_EXAMPLES.get(times.kind, 'a number')}."
            )
        if None not in (zoned, self.zoned) and zoned != self.zoned:
            example = f"{time.astype('M8[s]')}Z"
            problem = (
                f" has no time zone, but the times of {what} have one. Add it, as in {example}."
                if zoned
                else f" has a time zone, but the times of {what} have none. Leave it out."
            )
            raise InputError(option(self.name) + problem)
        if times.kind == "f":
            return float(time)
        if times.kind in "Mm":
            time = _count_of(time, times)
        return math.ceil(min(max(time, -(2**63)), 2**63 - 1))


class TimeRange(NamedTuple):
    """since <= time < until. At least one of them is given."""

    since: Bound | None
    until: Bound | None

    def in_ticks(self, times: np.dtype[Any] | None, zoned: bool | None, what: str) -> list[Any]:
        if times is None:
            name = next(bound.name for bound in self if bound)
            raise InputError(
                option(name) + f" needs times, but {what} has none. Store it with times, or "
                "leave it out."
            )
        since, until = (bound and bound.in_ticks(times, zoned, what) for bound in self)
        if since is not None and until is not None and since > until:
            raise InputError(option("since") + " is after " + option("until") + ". Swap them.")
        return [since, until]


def time_range(since: Any, until: Any) -> TimeRange | None:
    if since is None and until is None:
        return None
    return TimeRange(_bound("since", since), _bound("until", until))


def _bound(name: str, given: Any) -> Bound | None:
    if given is None:
        return None
    if (length := as_timedelta(given)) is not None:
        ago = datetime.now(UTC) - length.astype("m8[us]").item()
        return Bound(name, length, None, ago if isinstance(given, str) else None)
    time = given
    if isinstance(given, str):
        with suppress(ValueError):
            time = datetime.fromisoformat(given.strip())
    if isinstance(time, date | np.datetime64 | Real) and time == time:  # not NaT or NaN
        if isinstance(time, date):
            zoned = getattr(time, "tzinfo", None) is not None
            exact = getattr(time, "asm8", None)  # pandas has nanoseconds
            return Bound(name, _in_utc(time) if exact is None else exact, zoned)
        if isinstance(time, np.datetime64):
            return Bound(name, time)
        if not isinstance(time, bool | np.timedelta64):
            return Bound(name, int(time) if isinstance(time, Integral) else float(time))
    raise InputError(must_be(name, f"a number, {_EXAMPLES['M']}", given))


def _in_utc(time: date) -> np.datetime64:
    """NumPy does the shift, since it could take `datetime.min` or `max` out of Python's range."""
    if isinstance(time, datetime) and (offset := time.utcoffset()) is not None:
        return np.datetime64(time.replace(tzinfo=None)) - np.timedelta64(offset)
    return np.datetime64(time)


def _count_of(time: Any, times: np.dtype[Any]) -> Fraction:
    """A time in the unit of `times`. Casting it would round down, and could overflow."""
    if np.datetime_data(time.dtype)[0] in "YM":
        time = time.astype("M8[D]")
    if np.datetime_data(times)[0] in "YM":  # these have no fixed length
        whole = time.astype(times)
        return Fraction(int(whole.astype(np.int64)) + bool(whole < time))
    own, other = one_tick(time.dtype), one_tick(times)
    ratio = Fraction(int(own // other)) if own >= other else Fraction(1, int(other // own))
    return int(time.astype(np.int64)) * ratio
