"""The allowed label and metadata values, their text and their order; for entries and filters.

A field and its value are written as one *entry*: the name, NUL, a type letter, the value as text.
"""

import math
import numbers
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import date, datetime, time
from enum import IntEnum
from typing import Any, Protocol

import numpy as np

from mtsstore.errors import InputError, InputTypeError
from mtsstore.limits import MAX_INTEGER_BITS

Value = str | int | float | bool | date | None
SortKey = tuple[Any, ...]


class Kind(IntEnum):
    """Values compare only within a kind."""

    MISSING = 0
    BOOLEAN = 1
    NUMBER = 2
    STRING = 3
    NAIVE_TIME = 4
    AWARE_TIME = 5


_LETTERS = {str: "s", int: "i", float: "f", bool: "b", datetime: "t", date: "d", type(None): "n"}
_PARSERS: dict[str, Callable[[str], Value]] = {
    "s": str,
    "i": int,
    "f": float,
    "b": "True".__eq__,
    "t": datetime.fromisoformat,
    "d": date.fromisoformat,
    "n": lambda _: None,
}


def plain(value: Any) -> Value:
    """The built-in value equal to a NumPy, pandas or Python scalar.

    An error's message is the end of a sentence; the caller says whose value it was.
    """
    if type(value) is int and value.bit_length() > MAX_INTEGER_BITS:
        raise InputError(f"is an integer of over {MAX_INTEGER_BITS} bits. Use a string.")
    if type(value) in _LETTERS:
        return value  # type: ignore[no-any-return]
    if type(value).__name__ in ("NAType", "NaTType"):  # pandas, which we do not import
        return None
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, np.bool_):
        return bool(value)
    if isinstance(value, np.datetime64):
        moment = (value if value.dtype == "M8[D]" else value.astype("M8[us]")).item()
        if isinstance(moment, int):
            raise InputError(f"is {value}, outside the years 1 to 9999. Use a number.")
        if moment is not None and np.datetime64(moment) != value:
            raise _too_fine(value)
        return plain(moment)
    if isinstance(value, datetime):
        if getattr(value, "nanosecond", 0):  # pandas
            raise _too_fine(value)
        return datetime.combine(value.date(), value.timetz())
    if isinstance(value, date):
        return date.fromordinal(value.toordinal())
    if isinstance(value, numbers.Real) and not isinstance(value, np.timedelta64):
        return plain(int(value)) if isinstance(value, numbers.Integral) else float(value)
    raise InputTypeError(
        f"has type {type(value).__name__}. Use a string, number, boolean or datetime."
    )


def _too_fine(moment: object) -> InputError:
    return InputError(
        f"is {moment}, but datetimes here hold whole microseconds. Round it, with "
        '.floor("us") or .astype("datetime64[us]"), or give the nanoseconds as an integer.'
    )


def encode(field: str, value: Value) -> str:
    return f"{field}\0{_LETTERS[type(value)]}{value}"


def decode(entry: str) -> tuple[str, Value]:
    field, _, text = entry.partition("\0")
    return field, _PARSERS[text[0]](text[1:])


def is_missing(value: Value) -> bool:
    return value is None or value != value


def sort_key(field: str, value: Value) -> SortKey:
    """(field, kind, value). Python compares integers with floats exactly, so filters do too."""
    if isinstance(value, str):
        return field, Kind.STRING, value
    if is_missing(value):
        return field, Kind.MISSING, 0
    if isinstance(value, datetime):
        offset = value.utcoffset()
        since = value.replace(tzinfo=None) - datetime.min
        if offset is None:
            return field, Kind.NAIVE_TIME, since
        return field, Kind.AWARE_TIME, since - offset
    if isinstance(value, date):
        return sort_key(field, datetime.combine(value, time()))
    return field, Kind.BOOLEAN if isinstance(value, bool) else Kind.NUMBER, value


def keys_by_kind(values: Sequence[Value]) -> dict[Kind, set[Any]]:
    """The last part of each value's `sort_key`, by kind. None of the values may be missing."""
    keys: defaultdict[Kind, set[Any]] = defaultdict(set)
    for one_type in set(map(type, values)):
        own = [value for value in values if type(value) is one_type]
        if issubclass(one_type, date):
            for _, kind, key in (sort_key("", value) for value in own):
                keys[kind].add(key)
        else:  # these values are their own keys
            keys[sort_key("", own[0])[1]].update(own)
    return keys


class SortedTable(Protocol):
    """Ids or entries, in the order of their sort keys."""

    def __len__(self) -> int: ...

    def sort_key(self, place: int) -> SortKey: ...


def places_of(table: SortedTable, field: str, kind: Kind) -> range:
    """Where the table has the field's values of one kind."""
    places = range(len(table))
    start = bisect_left(places, (field, kind), key=table.sort_key)
    return range(start, bisect_left(places, (field, kind + 1), start, key=table.sort_key))


def sort_entries(entries: Iterable[str]) -> list[str]:
    """Sort entries by `sort_key`, with faster paths for a field of only strings or numbers."""
    fields: defaultdict[str, list[str]] = defaultdict(list)
    for entry in entries:
        fields[entry[: entry.index("\0")]].append(entry)
    ordered = []
    for field in sorted(fields):
        own, letter = fields[field], len(field) + 1
        letters = {entry[letter] for entry in own}
        if letters == {"s"}:
            ordered += sorted(own)
        elif letters <= {"i", "f"} and encode(field, math.nan) not in own:
            values: list[Any] = [_PARSERS[entry[letter]](entry[letter + 1 :]) for entry in own]
            ordered += [own[at] for at in sorted(range(len(own)), key=values.__getitem__)]
        else:
            ordered += sorted(own, key=lambda entry: sort_key(*decode(entry)))
    return ordered
