"""Checks on plain options: counts, distances, flags and choices."""

import math
from collections.abc import Iterable
from numbers import Integral, Real
from sys import float_info
from typing import Any

import numpy as np

from mtsindex.errors import InputError, InputTypeError
from mtsindex.runtime.parallel import available_cores


def is_whole(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def whole_number(name: str, value: Any, least: int) -> int:
    if not is_whole(value):
        raise InputTypeError(f"{name} must be a whole number, not {value!r}.")
    if value < least:
        raise InputError(f"{name} must be at least {least}, not {value}.")
    return int(value)


def checked_threads(threads: Any) -> int:
    return available_cores() if threads is None else whole_number("threads", threads, 1)


def true_or_false(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputTypeError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def one_of(name: str, value: Any, choices: Iterable[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def finite_numbers(name: str, values: Any) -> tuple[float, ...]:
    try:
        array = np.asarray(values)
    except ValueError:
        array = np.empty(0)
    if array.ndim != 1 or not len(array) or array.dtype.kind not in "fiu":
        raise InputTypeError(f"{name} must be a list of numbers, not {values!r}.")
    if not np.isfinite(array).all():
        at = np.flatnonzero(~np.isfinite(array))[0]
        raise InputError(f"{name} has {array[at]} at position {at}. Give finite numbers.")
    return tuple(array.astype(np.float64).tolist())


def checked_distance(name: str, distance: Any) -> float:
    if not isinstance(distance, Real) or isinstance(distance, bool):
        raise InputTypeError(f"{name} must be a number, not {distance!r}.")
    if distance < 0 or distance != distance:
        raise InputError(f"{name} must be 0 or more, not {distance}.")
    return math.inf if not distance <= float_info.max else float(distance)
