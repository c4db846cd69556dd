"""The rows of small writes, which contents.py keeps until there are enough for a segment."""

import json
import zlib
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mtsstore.arrays import Array, Ragged, offsets_of
from mtsstore.fields.ids import Id
from mtsstore.fields.table import CodedFields
from mtsstore.segments.rows import Rows


class UnsealedRow(NamedTuple):
    id: Id
    entries: Sequence[str]  # the label and metadata; see fields/values.py
    columns: dict[str, bytes]

    @property
    def nbytes(self) -> int:
        return sum(map(len, self.columns.values()))

    def pack(self) -> bytes:
        """A CRC, a line of JSON, and the columns' bytes."""
        sizes = {name: len(data) for name, data in self.columns.items()}
        header = json.dumps([self.id, self.entries, sizes]).encode()
        body = b"".join([header, b"\n", *self.columns.values()])
        return zlib.crc32(body).to_bytes(4, "little") + body

    @classmethod
    def unpack(cls, packed: bytes) -> "UnsealedRow":
        if zlib.crc32(packed[4:]).to_bytes(4, "little") != packed[:4]:
            raise ValueError("an unsealed row fails its checksum")
        start = packed.index(b"\n", 4) + 1
        id, entries, sizes = json.loads(packed[4:start])
        columns = {}
        for name, size in sizes.items():
            columns[name] = packed[start : start + size]
            start += size
        return cls(id, entries, columns)


def to_unsealed(rows: Rows, ids: Array) -> Iterator[UnsealedRow]:
    def cell(column: Ragged, row: int) -> Array:
        return column.data[column.offsets[row] : column.offsets[row + 1]]

    for row, id in enumerate(ids.tolist()):
        entries = [rows.fields.entry(code) for code in cell(rows.fields.codes, row).tolist()]
        columns = {name: cell(column, row).tobytes() for name, column in rows.columns.items()}
        yield UnsealedRow(id, entries, columns)


def to_rows(unsealed: Collection[UnsealedRow], dtypes: dict[str, str]) -> Rows:
    columns = {}
    for name, dtype in dtypes.items():
        if any(name in row.columns for row in unsealed):
            cells = [row.columns.get(name, b"") for row in unsealed]
            data = np.frombuffer(b"".join(cells), dtype)
            columns[name] = Ragged(data, offsets_of(list(map(len, cells))) // data.itemsize)
    ids = [row.id for row in unsealed]
    known: dict[str, int] = {}
    codes = [known.setdefault(entry, len(known)) for row in unsealed for entry in row.entries]
    offsets = offsets_of([len(row.entries) for row in unsealed])
    fields = CodedFields(Ragged(np.array(codes, np.int32), offsets), list(known).__getitem__)
    return Rows(np.array(ids, str if isinstance(ids[0], str) else np.int64), fields, columns)
