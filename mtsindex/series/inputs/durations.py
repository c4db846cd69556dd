"""Lengths of time, as `every=` and `max_gap=` take them: "20ms", a timedelta, or a number."""

import math
import re
from datetime import timedelta
from decimal import Decimal
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from mtsindex.errors import InputError, option
from mtsindex.series.inputs.options import must_be

Duration: TypeAlias = str | int | float  # text is a whole number of the largest unit that allows it

_UNITS = {"w": "W", "d": "D", "h": "h", "min": "m", "s": "s", "ms": "ms", "us": "us", "ns": "ns"}
_NANOSECONDS = {x: np.ones((), f"m8[{y}]").astype("m8[ns]").item() for x, y in _UNITS.items()}
_TEXT = re.compile(rf"(\d+(?:\.\d+)?) ?({'|'.join(_UNITS)})")


def as_timedelta(given: Any) -> np.timedelta64 | None:
    """None unless it is a timedelta of any library, or text such as "7d", within 292 years."""
    if isinstance(given, str) and (found := _TEXT.fullmatch(given.strip())):
        nanoseconds = int(Decimal(found[1]) * _NANOSECONDS[found[2]])
    elif isinstance(given, timedelta):
        nanoseconds = given // timedelta(microseconds=1) * 1000 + getattr(given, "nanoseconds", 0)
    elif isinstance(given, np.timedelta64) and np.datetime_data(given.dtype)[0] in _UNITS.values():
        unit = one_tick(given.dtype).astype("m8[ns]")
        nanoseconds = int(given.astype(np.int64)) * int(unit.astype(np.int64))
    else:
        return None
    if abs(nanoseconds) >= 2**63:
        return None
    name = next(name for name, size in _NANOSECONDS.items() if not nanoseconds % size)
    return np.timedelta64(nanoseconds // _NANOSECONDS[name], _UNITS[name])  # type: ignore[call-overload,no-any-return]


def checked_duration(name: str, given: Any, *, allow_zero: bool = False) -> Duration:
    """One spelling for each length, which can be compared and saved as JSON."""
    length = as_timedelta(given)
    size: Any
    if length is not None:
        size, unit = int(length.astype(np.int64)), np.datetime_data(length.dtype)[0]
        spelled: Duration = f"{size}{next(x for x in _UNITS if _UNITS[x] == unit)}"
    elif isinstance(given, Real) and not isinstance(given, bool | np.timedelta64):
        size = spelled = int(given) if given % 1 == 0 else float(given)  # type: ignore[call-overload]
    else:
        size = spelled = -1
    if not (0 < size < 2**63 or (allow_zero and size in (0, math.inf))):
        wanted = f'a length of time such as "20ms" (in {", ".join(_UNITS)}), or a positive number'
        raise InputError(must_be(name, wanted, given))
    return spelled


def checked_every(every: Any) -> Duration | None:
    return None if every is None else checked_duration("every", every)


def in_units_of(times: np.dtype[Any], name: str, duration: Duration, what: str) -> Any:
    """The duration as something that can be added to these times."""
    if (times.kind in "Mm") != isinstance(duration, str):
        fix = 'a unit, as in "2s"' if times.kind in "Mm" else "a plain number, in their unit"
        raise InputError(
            option(name, duration)
            + f" does not fit the times of {what}, which are {kind_of_times(times)}. Give {fix}."
        )
    return as_timedelta(duration) if isinstance(duration, str) else duration


def one_tick(times: np.dtype[Any]) -> Any:
    """The unit of NumPy datetimes or durations, as a duration. Months and years are average."""
    tick = np.ones((), times.str.replace("M8", "m8"))
    return (tick.astype("m8[s]") if np.datetime_data(times)[0] in "YM" else tick)[()]


def kind_of_times(times: np.dtype[Any]) -> str:
    return {"M": "datetimes", "m": "durations"}.get(times.kind, "numbers")
