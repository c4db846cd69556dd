"""Reads the ids, labels, metadata and times of a collection in step with its series."""

import reprlib
from collections.abc import Iterable, Iterator, Mapping, Set, Sized
from itertools import chain, islice
from typing import Any

import numpy as np

from mtsindex.errors import InputError, InputTypeError
from mtsindex.series.inputs.frames import is_frame, iter_records

_VALUES_AT_ONCE = 4096


class PerItem:
    """Hands out one value for each series, and checks that the counts agree."""

    def __init__(self, values: Iterator[Any] | None, name: str) -> None:
        self._values, self._name, self._taken = values, name, 0

    def take(self, count: int) -> list[Any] | None:
        """The next `count` values, or None if none were given."""
        if self._values is None:
            return None
        taken = list(islice(self._values, count))
        self._taken += len(taken)
        if len(taken) < count:
            raise InputError(
                f"{self._name} has too few entries: {self._taken}, and there are more series "
                "than that. Give exactly one for each series."
            )
        return taken

    def finish(self) -> None:
        """Call after the last series, to refuse values that are left over."""
        if self._values is not None and list(islice(self._values, 1)):
            raise InputError(
                f"{self._name} has too many entries: more than the {self._taken} series. "
                "Give exactly one for each series."
            )


def per_item(values: Any, name: str) -> PerItem:
    """Draw from a sequence, array, column, iterator or None; for metadata also from a frame.

    The entries of a 1-D array come as plain Python values.
    """
    return PerItem(None if values is None else _iterate(values, name), name)


def _iterate(values: Any, name: str) -> Iterator[Any]:
    if is_frame(values):
        if name != "metadata":
            raise InputTypeError(f"{name} is a frame. Pass one of its columns.")
        return iter_records(values)
    if isinstance(values, Set) and not isinstance(values, type({}.keys())):
        raise InputTypeError(f"{name} is a set, which has no order. Pass a list.")
    is_lone = isinstance(values, str | bytes | Mapping) or getattr(values, "ndim", None) == 0
    if is_lone or not isinstance(values, Iterable):
        raise InputTypeError(
            f"{name} needs one entry for each series, but is a lone {type(values).__name__}. "
            f"Pass a list, such as {name}=[{reprlib.repr(values)}] for one series."
        )
    # Times are left out, because tolist would turn them into integers.
    if isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype.kind not in "Mm":
        starts = range(0, len(values), _VALUES_AT_ONCE)
        return chain.from_iterable(values[at : at + _VALUES_AT_ONCE].tolist() for at in starts)
    if isinstance(values, Sized):
        return iter(values)
    # A generator may fill the same dict for every item.
    return (dict(value) if isinstance(value, dict) else value for value in values)
