"""Checks on plain options: counts, distances, flags and choices."""

import math
import os
from collections.abc import Iterable
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np

from mtsindex.errors import InputError, InputTypeError, Message, option
from mtsindex.runtime.parallel import available_cores


def must_be(name: str, expected: str, value: Any) -> Message:
    """The usual refusal of an option. `name` may be a `Message` that already names it."""
    subject = name if isinstance(name, Message) else option(name)
    return subject + f" must be {expected}, not {value!r}."


def is_whole(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def whole_number(name: str, value: Any, least: int) -> int:
    if not is_whole(value):
        raise InputTypeError(must_be(name, "a whole number", value))
    if value < least:
        raise InputError(must_be(name, f"at least {least}", int(value)))
    return int(value)


def checked_threads(threads: Any) -> int:
    return available_cores() if threads is None else whole_number("threads", threads, 1)


def checked_folder(name: str, folder: Any) -> Path | None:
    if folder is None:
        return None
    if not (isinstance(folder, str | os.PathLike) and os.fspath(folder)):
        raise InputTypeError(f"{name} must be a folder's path or None, not {folder!r}.")
    return Path(os.path.realpath(os.path.expanduser(folder)))  # noqa: PTH111 - Path's would raise


def true_or_false(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputTypeError(must_be(name, "True or False", value))
    return bool(value)


def one_of(name: str, value: Any, choices: Iterable[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise InputError(must_be(name, f"one of {', '.join(map(repr, choices))}", value))
    return str(value)


def finite_numbers(name: str, values: Any) -> tuple[float, ...]:
    try:
        array = np.asarray(values)
    except ValueError:
        array = np.empty(0)
    if array.ndim != 1 or not len(array) or array.dtype.kind not in "fiu":
        raise InputTypeError(must_be(name, "a list of numbers", values))
    if not np.isfinite(array).all():
        at = np.flatnonzero(~np.isfinite(array))[0]
        raise InputError(option(name) + f" has {array[at]} at position {at}. Give finite numbers.")
    return tuple(array.astype(np.float64).tolist())


def checked_distance(name: str, distance: Any) -> float:
    if not isinstance(distance, Real) or isinstance(distance, bool):
        raise InputTypeError(must_be(name, "a number", distance))
    if distance < 0 or distance != distance:
        raise InputError(option(name) + f" must be 0 or more, not {distance}.")
    try:
        return float(distance)
    except OverflowError:
        return math.inf
