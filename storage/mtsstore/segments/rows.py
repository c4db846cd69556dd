"""`Batch`, what a caller adds, and `Rows`, the checked form that build.py writes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mtsstore.arrays import Array, Ragged, is_well_formed, take_rows
from mtsstore.errors import InputError, InputTypeError
from mtsstore.fields.entries import encode_fields
from mtsstore.fields.ids import check_alike, check_ids
from mtsstore.fields.table import CodedFields
from mtsstore.files.arraywriter import check_storable
from mtsstore.limits import CHUNK_BYTES

_ENTRY_BYTES = 256  # counted for each label or metadata entry when rows are cut into chunks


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


class Rows(NamedTuple):
    ids: Array | None  # None: automatic
    fields: CodedFields
    columns: Mapping[str, Ragged]

    @property
    def size(self) -> int:
        return len(self.fields.codes.offsets) - 1

    @property
    def nbytes(self) -> int:
        return sum(column.data.nbytes for column in self.columns.values())

    def take(self, start: int, stop: int, keep: Array | None = None) -> "Rows":
        """Rows `start` to `stop`; of those, only the ones that `keep` marks."""
        ids = None if self.ids is None else self.ids[start:stop]
        return Rows(
            ids if ids is None or keep is None else ids[keep],
            CodedFields(take_rows(self.fields.codes, start, stop, keep), self.fields.entry),
            {name: take_rows(column, start, stop, keep) for name, column in self.columns.items()},
        )

    def chunks(self, live: Array | None = None, nbytes: int = CHUNK_BYTES) -> Iterator["Rows"]:
        """The live rows, about `nbytes` at a time."""
        ends = self.fields.codes.offsets * _ENTRY_BYTES
        for data, offsets in self.columns.values():
            ends += offsets * data.itemsize
        start = 0
        while start < self.size:
            stop = max(start + 1, int(np.searchsorted(ends, ends[start] + nbytes, "right")) - 1)
            keep = None if live is None else live[start:stop]
            if keep is None or keep.all():
                yield self.take(start, stop)
            elif keep.any():
                yield self.take(start, stop, keep)
            start = stop


def check_batches(batches: Iterable[Batch]) -> Iterator[Rows]:
    """Rows whose ids are all automatic, all integers or all strings."""
    position, first_ids = 0, None
    for batch in batches:
        for name in ("ids", "labels", "metadata"):
            _check_one_each(name, getattr(batch, name), batch.rows)
        if batch.rows == 0:
            continue
        for name, column in batch.columns.items():
            check_storable(name, column.data)
            if not is_well_formed(column, batch.rows):
                raise InputError(
                    f"Column {name!r} needs 1-D data and {batch.rows + 1} int64 offsets "
                    "that rise from 0 to its length."
                )
        ids = None if batch.ids is None else check_ids(batch.ids, position)
        fields = encode_fields(batch.rows, batch.labels, batch.metadata, position)
        if position == 0:
            first_ids = ids
        check_alike(first_ids, ids, position)
        position += batch.rows
        yield Rows(ids, fields, batch.columns)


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
