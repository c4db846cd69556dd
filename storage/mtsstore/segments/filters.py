"""`where` filters for snapshots and deletions: parsed once, then run on each segment's arrays.

An item without a value in a field (absent, None or NaN) matches only `$ne` and `$nin`, as in
MongoDB. But a field in which no live item has a value matches nothing at all, so a misspelt one
cannot make `delete` take everything. filter_warnings.py tells the caller of such mistakes.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from mtsstore.arrays import Array
from mtsstore.errors import InputError, InputTypeError
from mtsstore.fields.ids import possible_ids
from mtsstore.fields.values import Kind, Value, is_missing, keys_by_kind, places_of, plain
from mtsstore.limits import MAX_FILTER_DEPTH
from mtsstore.segments.filter_warnings import KIND_NAMES, holds, warn_caller, warnings_for
from mtsstore.segments.segment import Part, Segment

Filter = Callable[[Segment], Array]
_Compared = defaultdict[str, set[Kind]]  # the kinds of value that each field is compared with

_LOGICAL = {"$and": np.logical_and, "$or": np.logical_or}
_OPERATORS = ("$eq", "$ne", "$gt", "$gte", "$lt", "$lte", "$in", "$nin")
_EXAMPLE = '{"label": "dog", "subject": {"$gte": 3}}'


def parse_filter(
    where: object, parts: Sequence[Part], warn: Callable[[Warning], None] = warn_caller
) -> Filter:
    """Check a filter, and return a function that marks the matching rows of any of `parts`."""
    compared: _Compared = defaultdict(set)
    matches = _filter(where, parts, compared, 1)
    for warning in warnings_for(compared, parts):
        warn(warning)
    return matches


def _filter(where: object, parts: Sequence[Part], compared: _Compared, depth: int) -> Filter:
    if not isinstance(where, Mapping):
        raise InputTypeError(f"A filter is a dict such as {_EXAMPLE}, not {type(where).__name__}.")
    if not where:
        raise InputError(f"The filter has an empty dict. Give a condition, such as {_EXAMPLE}.")
    if depth > MAX_FILTER_DEPTH:
        raise InputError(f"The filter is nested over {MAX_FILTER_DEPTH} levels deep. Flatten it.")
    clauses = [_clause(key, value, parts, compared, depth) for key, value in where.items()]
    return _combine("$and", clauses)


def _combine(name: str, filters: list[Filter]) -> Filter:
    return lambda segment: reduce(_LOGICAL[name], (matches(segment) for matches in filters))


def _clause(
    key: object, value: object, parts: Sequence[Part], compared: _Compared, depth: int
) -> Filter:
    if not isinstance(key, str):
        raise InputTypeError(f"The filter has the key {key!r:.60}. Field names are strings.")
    if key in _LOGICAL:
        if not isinstance(value, list | tuple) or not value:
            raise InputError(f"{key} needs a list of one or more filters.")
        return _combine(key, [_filter(inner, parts, compared, depth + 1) for inner in value])
    if key.startswith("$"):
        raise InputError(
            f"The filter has {key!r} where a field, $and or $or belongs. Write it like {_EXAMPLE}."
        )
    conditions = value if isinstance(value, Mapping) else {"$eq": value}
    if not conditions:
        raise InputError(f"The filter on {key!r} is empty. Give a value, or an operator.")
    filters = [
        _condition(key, name, operand, parts, compared) for name, operand in conditions.items()
    ]
    return _combine("$and", filters)


def _condition(
    field: str, operator: object, operand: object, parts: Sequence[Part], compared: _Compared
) -> Filter:
    if not isinstance(operator, str) or operator not in _OPERATORS:
        raise InputError(
            f"The filter on {field!r} has the unknown operator {operator!r:.60}. "
            f"Use one of {', '.join(_OPERATORS)}."
        )
    many = isinstance(operand, Collection) and not isinstance(operand, str | bytes | Mapping)
    many = many and getattr(operand, "ndim", 1) > 0
    if operator in ("$in", "$nin"):
        if not many or not isinstance(operand, Collection):
            raise InputTypeError(f"{operator} on {field!r} needs a list of values.")
        values = [_value(field, value) for value in operand]
    elif many:
        raise InputTypeError(
            f"The filter on {field!r} has several values where one belongs. "
            'To match any of them, write {"$in": [...]}.'
        )
    else:
        values = [_value(field, operand)]
    if field == "id" and operator in ("$in", "$nin"):
        matches = _id_filter(values)
        keys = keys_by_kind(list(dict(zip(map(type, values), values, strict=True)).values()))
    else:
        keys = keys_by_kind(values)
        matches = partial(_compare, field, operator, keys)
    compared[field].update(keys or KIND_NAMES)  # an empty list suits every kind
    if operator not in ("$ne", "$nin"):
        return matches
    if holds(parts, field, KIND_NAMES.keys()):
        return lambda segment: ~matches(segment)
    return lambda segment: np.zeros(segment.rows, bool)


def _value(field: str, operand: object) -> Value:
    try:
        value = plain(operand)
    except InputError as error:
        raise type(error)(f"The filter's value for {field!r} " + error.message) from None
    if is_missing(value):
        raise InputError(
            f"The filter compares {field!r} with {operand!r}. Give a value. "
            "Items without one match only $ne and $nin."
        )
    return value


def _compare(field: str, operator: str, keys: dict[Kind, set[Any]], segment: Segment) -> Array:
    """Mark the rows that pass a range operator, or else that equal one of the keys."""
    table = segment.id_table if field == "id" else segment.field_table
    chosen, everywhere = np.zeros(len(table), bool), range(len(table))
    for kind, own in keys.items():
        if len(own) > 1:
            places = places_of(table, field, kind)
            if len(own) * len(table).bit_length() > len(places):  # one pass beats bisecting
                chosen[places.start : places.stop] = [table.sort_key(at)[2] in own for at in places]
                continue
        for key in ((field, kind, each) for each in own):
            start = stop = bisect_left(everywhere, key, key=table.sort_key)
            while stop < len(table) and table.sort_key(stop) == key:  # such as 1 and 1.0
                stop += 1
            if operator in ("$gt", "$gte"):
                start = stop if operator == "$gt" else start
                stop = places_of(table, field, kind).stop
            elif operator in ("$lt", "$lte"):
                stop = start if operator == "$lt" else stop
                start = places_of(table, field, kind).start
            chosen[start:stop] = True
    return table.rows_with(chosen)


def _id_filter(values: list[Value]) -> Filter:
    """Lists of ids can be very long, so they are looked up all at once."""
    values = [int(each) if type(each) is float and each.is_integer() else each for each in values]
    ids = {are_text: possible_ids(values, are_text) for are_text in (False, True)}

    def matches(segment: Segment) -> Array:
        rows = segment.id_table.find(ids[segment.id_table.are_text])
        mask = np.zeros(segment.rows, bool)
        mask[rows[rows >= 0]] = True
        return mask

    return matches
