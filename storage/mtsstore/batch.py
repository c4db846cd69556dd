"""What a caller hands to `add`, and the checks that turn it into rows."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass
from typing import Any

from mtsstore.arrayfile import check_storable
from mtsstore.arrays import Array, Ragged, is_well_formed
from mtsstore.entries import coded
from mtsstore.errors import InputError, InputTypeError
from mtsstore.ids import check_alike, check_ids
from mtsstore.rows import Rows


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
    return Rows(ids, coded(batch.rows, batch.labels, batch.metadata, position), batch.columns)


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
