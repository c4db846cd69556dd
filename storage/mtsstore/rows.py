"""Checked rows on their way into a segment: from a user, the catalog or another segment."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from mtsstore.arrays import Array, Ragged, take_rows
from mtsstore.fields import Coded
from mtsstore.limits import CHUNK_BYTES

_ENTRY_BYTES = 256  # what an entry weighs when rows are cut into pieces


class Rows(NamedTuple):
    ids: Array | None  # None: automatic
    fields: Coded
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
            Coded(take_rows(self.fields.codes, start, stop, keep), self.fields.entry),
            {name: take_rows(column, start, stop, keep) for name, column in self.columns.items()},
        )

    def pieces(self, live: Array | None = None, nbytes: int = CHUNK_BYTES) -> Iterator["Rows"]:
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
