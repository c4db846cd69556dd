"""Checks the optional times of a series' steps, for series.py and collection.py."""

from datetime import UTC, date, datetime, timedelta
from typing import Any

import numpy as np

from mtsindex.errors import InputError, InputTypeError
from mtsindex.runtime.arrays import Array


def time_array(times: Any) -> Array:
    """A column, index or list as an array, with aware times as UTC."""
    dtype: Any = getattr(times, "dtype", None)
    if getattr(dtype, "tz", None) is not None:  # pandas would hand out objects
        return np.asarray(times.to_numpy(dtype=dtype.base))
    array = np.asarray(times)
    if array.dtype.kind == "O" and array.ndim == 1:
        if all(isinstance(time, date) for time in array):
            return np.array([_naive_utc(time) for time in array], "datetime64[us]")
        if all(isinstance(time, timedelta) for time in array):
            return array.astype("timedelta64[us]")
    return array


def checked_times(times: Any, given_steps: int, kept_steps: int, what: str) -> Array:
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


def _naive_utc(time: date) -> date | None:
    if time != time:  # pandas' NaT is a datetime too
        return None
    if isinstance(time, datetime) and time.tzinfo is not None:
        return time.astimezone(UTC).replace(tzinfo=None)
    return time
