"""What a caller hands to `add`, and the checks that turn it into rows."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np

from mtsstore.arrayfile import check_storable
from mtsstore.arrays import Array, Ragged, is_well_formed, offsets_of
from mtsstore.errors import InputError, InputTypeError
from mtsstore.fields import Coded
from mtsstore.ids import check_alike, check_ids
from mtsstore.limits import MAX_FIELD_TEXT, MAX_FIELDS
from mtsstore.rows import Rows
from mtsstore.values import encode, is_missing, plain


@dataclass
class Batch:
    """Some items of a write. Its arrays must not change until the write returns.

    A column has one dtype in the whole database; one that is absent is empty for these rows.
    """

    rows: int
    columns: dict[str, Ragged]
    ids: Sequence[Any] | Array | None = None
    labels: Sequence[Any] | Array | None = None
    metadata: Sequence[Mapping[str, Any] | None] | None = None


def checked(batches: Iterable[Batch]) -> Iterator[Rows]:
    """Rows whose ids are all automatic, all integers or all strings."""
    position, first_ids = 0, None
    for batch in batches:
        rows = _check(batch, position)
        if rows is None:
            continue
        if position == 0:
            first_ids = rows.ids
        check_alike(first_ids, rows.ids, position)
        position += rows.size
        yield rows


def _check(batch: Batch, position: int) -> Rows | None:
    for name in ("ids", "labels", "metadata"):
        _check_one_each(name, getattr(batch, name), batch.rows)
    if batch.rows == 0:
        return None
    for name, column in batch.columns.items():
        check_storable(name, column.data)
        if not is_well_formed(column, batch.rows):
            raise InputError(
                f"Column {name!r} needs 1-D data and {batch.rows + 1} int64 offsets "
                "that rise from 0 to its length."
            )
    ids = None if batch.ids is None else check_ids(batch.ids, position)
    return Rows(ids, _fields(batch, position), batch.columns)


def _check_one_each(name: str, given: object, rows: int) -> None:
    if given is None:
        return
    if (
        isinstance(given, str | bytes | Mapping | set)
        or not isinstance(given, Sized)
        or getattr(given, "ndim", 1) != 1
    ):
        raise InputTypeError(f"`{name}` must be a flat sequence with one value for each item.")
    if len(given) != rows:
        raise InputError(f"`{name}` has {len(given)} values for {rows} items. Give one for each.")


def _fields(batch: Batch, position: int) -> Coded:
    labels, metadata = batch.labels, batch.metadata
    if metadata is None:
        if labels is None:
            return Coded(Ragged(np.empty(0, np.int32), np.zeros(batch.rows + 1, np.int64)), str)
        if isinstance(labels, np.ndarray) and labels.dtype.kind in "biufU" and labels.itemsize:
            return _array_of_labels(labels, position)
    absent = [None] * batch.rows
    pairs = zip(
        absent if labels is None else labels, absent if metadata is None else metadata, strict=True
    )
    return Coded.of([_entries(*pair, item) for item, pair in enumerate(pairs, position)])


def _array_of_labels(labels: Array, position: int) -> Coded:
    """Python runs once for each distinct label, not for each row."""
    # As bits, because 0.0 and -0.0 are equal and both must come back.
    by_bits = labels.dtype.kind == "f" and labels.itemsize <= 8
    keys = labels.view(f"u{labels.itemsize}") if by_bits else labels
    _, firsts, codes = np.unique(keys, return_index=True, return_inverse=True)
    distinct = zip(labels[firsts].tolist(), (firsts + position).tolist(), strict=True)
    entries = [_entries(label, None, item) for label, item in distinct]
    present = np.array([bool(entry) for entry in entries])[codes]
    return Coded(Ragged(codes[present], offsets_of(present)), lambda code: entries[code][0])


def _entries(label: object, metadata: object, item: int) -> list[str]:
    entries = [] if label is None else _label_entries(label, item)
    if metadata is not None:
        if not isinstance(metadata, dict | Mapping):
            raise InputTypeError(
                f"The metadata of item {item} has type {type(metadata).__name__}. "
                "Use a dict, or None."
            )
        if len(metadata) > MAX_FIELDS:
            raise InputError(
                f"Item {item} has {len(metadata):,} metadata fields; the limit is {MAX_FIELDS:,}."
            )
        entries += [_metadata_entry(field, value, item) for field, value in metadata.items()]
    if (length := sum(map(len, entries))) > MAX_FIELD_TEXT:
        raise InputError(
            f"The label and metadata of item {item} take {length:,} characters; the limit is "
            f"{MAX_FIELD_TEXT:,}. Keep large values elsewhere, and store a reference to them."
        )
    return entries


def _label_entries(label: object, item: int) -> list[str]:
    try:
        value = plain(label)
        if isinstance(value, date):
            raise InputTypeError
    except InputTypeError:
        raise InputTypeError(
            f"The label of item {item} has type {type(label).__name__}. "
            "Use a string, a number or None, and put anything else in the metadata."
        ) from None
    except InputError as error:
        raise InputError(f"The label of item {item} {error}") from None
    return [] if is_missing(value) else [encode("label", value)]


def _metadata_entry(field: object, value: object, item: int) -> str:
    if not isinstance(field, str):
        raise InputTypeError(
            f"Item {item} has the metadata key {field!r:.60}. Use strings as keys."
        )
    if field in ("id", "label") or field.startswith("$") or "\0" in field:
        raise InputError(
            f"Item {item} has the metadata key {field!r:.60}. Rename it: filters reserve 'id', "
            "'label' and names that start with '$', and a name cannot hold NUL."
        )
    try:
        return encode(str.__str__(field), plain(value))
    except InputError as error:
        raise type(error)(f"Metadata {field!r:.60} of item {item} {error}") from None
