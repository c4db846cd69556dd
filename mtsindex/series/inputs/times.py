"""Checks the optional times of a series' steps, for series.py and collection.py."""

from datetime import UTC, date, datetime, timedelta
from typing import Any, NamedTuple

import numpy as np

from mtsindex.errors import InputError, InputTypeError
from mtsindex.extras import optional
from mtsindex.runtime.arrays import Array


class Timeline(NamedTuple):
    """What is known of a series' steps beside their values. It may be given in place of times."""

    times: Array | None = None
    zoned: bool | None = None  # whether the times had a zone, and so are UTC; None if unknown
    filled: Array | None = None  # (time, channel): True where a value was not measured

    def at(self, steps: slice) -> "Timeline":
        times, filled = (x if x is None else x[steps] for x in (self.times, self.filled))
        return Timeline(times, self.zoned, filled if filled is not None and filled.any() else None)


NO_TIMELINE = Timeline()


def timeline_of(times: Any, given_steps: int, kept_steps: int, what: str) -> Timeline:
    """A checked copy, cut where the padding was cut."""
    times, zoned, filled = times if isinstance(times, Timeline) else (times, is_zoned(times), None)
    if times is not None:
        times = _checked_times(times, given_steps, kept_steps, what)
        zoned = zoned if times.dtype.kind == "M" else None
    timeline = Timeline(times, zoned, filled)
    return timeline if filled is None else timeline.at(slice(kept_steps))


def joined(first: Timeline, second: Timeline, steps: int) -> Timeline:
    """One after the other. `steps` counts both."""
    times = None if first.times is None else np.concatenate([first.times, second.times])
    filled = None
    for flags, is_first in ((first.filled, True), (second.filled, False)):
        if flags is not None:
            filled = np.zeros((steps, flags.shape[1]), bool) if filled is None else filled
            filled[slice(len(flags)) if is_first else slice(steps - len(flags), None)] = flags
    return Timeline(times, first.zoned, filled)


def is_zoned(times: Any) -> bool | None:
    """None for NumPy's datetimes: they cannot say, and they are how zoned times come back."""
    dtype: Any = getattr(times, "dtype", None)
    if dtype is not None and getattr(dtype, "kind", None) != "O":
        if isinstance(times, np.ndarray):
            return None
        dtype = getattr(dtype, "pyarrow_dtype", dtype)
        zone = getattr(dtype, "tz", None) or getattr(dtype, "time_zone", None)  # pandas, Polars
        return zone is not None
    first = next(iter(times), None) if np.iterable(times) and hasattr(times, "__len__") else None
    return getattr(first, "tzinfo", None) is not None if isinstance(first, date) else None


def ticks(times: Array) -> Array:
    """Times as plain numbers, in their own unit."""
    return times.view(np.int64) if times.dtype.kind in "Mm" else times


def usual_interval(intervals: Array) -> Any:
    """The lower median of those that are positive, or 0."""
    positive = intervals[intervals > 0]
    if not len(positive):
        return 0
    positive.partition(middle := (len(positive) - 1) // 2)
    return positive[middle].item()


def check_order(timeline: Timeline, what: str) -> None:
    times = timeline.times
    if times is not None and (backwards := times[1:] < times[:-1]).any():
        row = int(backwards.argmax()) + 1
        before, after = (shown_time(each, timeline.zoned) for each in times[row - 1 : row + 1])
        raise InputError(
            f"The times of {what} go backwards at row {row}, from {before} to {after}. "
            "Sort the rows by time."
        )


def stream_zone(so_far: bool | None, chunk: bool | None) -> bool | None:
    """A stream's `zoned` after one more chunk."""
    if None not in (so_far, chunk) and so_far != chunk:
        has = "a" if so_far else "no"
        raise InputError(f"The stream's times have {has} time zone, unlike this chunk's.")
    return so_far if chunk is None else chunk


def shown_time(time: Any, zoned: bool | None) -> Any:
    """A zoned time as text that says it is UTC, since it was given in another zone. Others pass."""
    return f"{time}+00:00" if zoned else time


def pandas_time(time: Any, zoned: bool | None) -> Any:
    """A zoned time as a timestamp in UTC. Others pass."""
    return optional("pandas", "io").Timestamp(time, tz="UTC") if zoned else time


def time_array(times: Any) -> Array:
    """A column, index or list as an array, with aware times as UTC."""
    dtype: Any = getattr(times, "dtype", None)
    if getattr(dtype, "tz", None) is not None:  # pandas would hand out objects
        return np.asarray(times.to_numpy(dtype=dtype.base))
    array = np.asarray(times)
    if array.dtype.kind == "O" and array.ndim == 1:
        if all(isinstance(time, date) for time in array):
            return np.array([naive_utc(time) for time in array], "datetime64[us]")
        if all(isinstance(time, timedelta) for time in array):
            return array.astype("timedelta64[us]")
    return array


def _checked_times(times: Any, given_steps: int, kept_steps: int, what: str) -> Array:
    """A copy as datetime64, timedelta64, int64 or float64, cut where the padding was cut."""
    try:
        array = time_array(times)
    except ValueError as error:
        raise InputError(f"the times of {what} are nested. Give one time a step.") from error
    if array.shape not in ((given_steps,), (kept_steps,)):
        raise InputError(
            f"the times of {what} have shape {array.shape}, but it has {given_steps} steps. "
            "Give times= one 1-D array (or None) for each series, with one time a step."
        )
    kind = array.dtype.kind
    if kind not in "Mmiuf":
        raise InputTypeError(
            f"the times of {what} have type {array.dtype}. "
            "Convert them to datetimes, durations or numbers."
        )
    array = array[:kept_steps]
    unusable = array > np.iinfo(np.int64).max if kind == "u" else ~np.isfinite(array)
    if unusable.any():
        row = int(unusable.argmax())
        raise InputError(
            f"the times of {what} have {array[row]} at row {row}. Give that step a valid time."
        )
    if kind in "Mm":
        return array.astype(array.dtype.newbyteorder("="))
    return array.astype(np.float64 if kind == "f" else np.int64)


def naive_utc(time: date) -> date | None:
    if time != time:  # pandas' NaT is a datetime too
        return None
    if isinstance(time, datetime) and time.tzinfo is not None:
        return time.astimezone(UTC).replace(tzinfo=None)
    return time
