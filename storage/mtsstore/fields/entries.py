"""Turns labels and metadata into entries for segments/rows.py, checking each value once."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date
from itertools import chain, count, repeat
from typing import Any

import numpy as np

from mtsstore.arrays import Array, Ragged, offsets_of
from mtsstore.errors import InputError, InputTypeError
from mtsstore.fields.table import CodedFields
from mtsstore.fields.values import encode, is_missing, plain
from mtsstore.limits import MAX_FIELD_TEXT, MAX_FIELDS

# Two equal values of one of these types are the same value. Not so 0.0 and -0.0, or zoned times.
_SAME_IF_EQUAL = {str, int, bool, type(None), date, np.str_, np.bool_, np.int32, np.int64}
_FLOATS = {float, np.float32, np.float64}


def encode_fields(rows: int, labels: Any, metadata: Any, position: int) -> CodedFields:
    """`position` is that of the first item in the whole write."""
    entries: list[str] = []
    codes = Ragged(np.empty(0, np.int32), np.zeros(rows + 1, np.int64))
    if metadata is not None:
        codes = _metadata_codes(metadata, position, entries)
    if labels is not None:
        items = np.arange(rows) + position
        first = _codes(repeat("label", rows), list(labels), items, _label_entry, entries)
        present = np.array(list(map(bool, entries)))[first]
        data = np.insert(codes.data, codes.offsets[:-1][present], first[present])
        codes = Ragged(data, codes.offsets + offsets_of(present))
    if entries:
        _check_lengths(codes, entries, position)
    return CodedFields(codes, entries.__getitem__)


def _metadata_codes(metadata: Iterable[Any], position: int, entries: list[str]) -> Ragged:
    dicts = [
        each if type(each) is dict else _as_dict(each, item)
        for item, each in enumerate(metadata, position)
    ]
    sizes = list(map(len, dicts))
    if (most := max(sizes)) > MAX_FIELDS:
        raise InputError(
            f"Item {position + sizes.index(most)} has {most:,} metadata fields; "
            f"the limit is {MAX_FIELDS:,}."
        )
    values = list(chain.from_iterable(map(dict.values, dicts)))
    items = np.arange(len(dicts)).repeat(sizes) + position
    codes = _codes(chain.from_iterable(dicts), values, items, _metadata_entry, entries)
    return Ragged(codes, offsets_of(sizes))


def _as_dict(metadata: object, item: int) -> dict[Any, Any]:
    if metadata is not None and not isinstance(metadata, Mapping):
        raise InputTypeError(
            f"The metadata of item {item} has type {type(metadata).__name__}. Use a dict, or None."
        )
    return dict(metadata or {})


def _codes(
    fields: Iterable[Any],
    values: Sequence[Any],
    items: Array,
    entry: Callable[[Any, Any, str], str],
    entries: list[str],
) -> Array:
    """Append an entry to `entries` for each distinct value, and return each value's code."""
    types = list(map(type, values))
    keys = values
    if not _SAME_IF_EQUAL.issuperset(types):
        keys = [
            value if type_ in _SAME_IF_EQUAL else (type_ in _FLOATS and value) or (id(value),)
            for type_, value in zip(types, values, strict=True)
        ]
    firsts: dict[tuple[Any, type, Any], int] = {}
    cells = zip(fields, types, keys, strict=True)
    seen_at = np.fromiter(map(firsts.setdefault, cells, count()), np.int64, len(values))
    distinct = list(firsts.values())
    code_at = np.empty(len(values), np.int32)
    code_at[distinct] = np.arange(len(distinct)) + len(entries)
    entries += [
        entry(field, values[at], f"item {item}")
        for (field, _, _), at, item in zip(firsts, distinct, items[distinct].tolist(), strict=True)
    ]
    return code_at[seen_at]


def _check_lengths(codes: Ragged, entries: list[str], position: int) -> None:
    lengths = np.array(list(map(len, entries)))[codes.data]
    totals = np.diff(offsets_of(lengths)[codes.offsets])
    if totals[row := int(totals.argmax())] > MAX_FIELD_TEXT:
        raise InputError(
            f"The label and metadata of item {position + row} take {totals[row]:,} characters; "
            f"the limit is {MAX_FIELD_TEXT:,}. "
            "Keep large values elsewhere, and store a reference to them."
        )


def _label_entry(field: str, label: object, whose: str) -> str:
    """Empty for a missing label."""
    try:
        value = plain(label)
        if isinstance(value, date):
            raise InputTypeError
    except InputTypeError:
        raise InputTypeError(
            f"The label of {whose} has type {type(label).__name__}. "
            "Use a string, a number or None, and put anything else in the metadata."
        ) from None
    except InputError as error:
        raise InputError(f"The label of {whose} " + error.message) from None
    return "" if is_missing(value) else encode(field, value)


def _metadata_entry(field: object, value: object, whose: str) -> str:
    if not isinstance(field, str):
        raise InputTypeError(
            f"{whose.capitalize()} has the metadata key {field!r:.60}. Use strings as keys."
        )
    if field in ("id", "label") or field.startswith("$") or "\0" in field:
        raise InputError(
            f"{whose.capitalize()} has the metadata key {field!r:.60}. Rename it: filters reserve "
            "'id', 'label' and names that start with '$', and a name cannot hold NUL."
        )
    try:
        return encode(str.__str__(field), plain(value))
    except InputError as error:
        raise type(error)(f"Metadata {field!r:.60} of {whose} " + error.message) from None


def changed_entries(label: Sequence[Any], metadata: Mapping[Any, Any]) -> dict[str, str]:
    """The new entry of each field that an update changes; empty where None removes the field."""
    entries = {"label": _label_entry("label", label[0], "the update")} if label else {}
    for field, value in metadata.items():
        entries[field] = _metadata_entry(field, value, "the update") * (value is not None)
    return entries


def check_updated(id: object, fields: int, characters: int) -> None:
    """`fields` does not count the label."""
    if fields > MAX_FIELDS or characters > MAX_FIELD_TEXT:
        raise InputError(
            f"The update would give item {id!r} {fields:,} metadata fields and {characters:,} "
            f"characters; the limits are {MAX_FIELDS:,} and {MAX_FIELD_TEXT:,}."
        )
