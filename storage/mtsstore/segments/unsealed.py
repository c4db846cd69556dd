"""The rows of small writes, which the catalog keeps until there are enough for a segment."""

import json
import zlib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from mtsstore.arrays import Array, Ragged, offsets_of
from mtsstore.fields.ids import Id
from mtsstore.fields.table import CodedFields
from mtsstore.segments.rows import Rows


@dataclass(slots=True)
class UnsealedRow:
    """Snapshots share these, so none is ever changed."""

    id: Id
    entries: Sequence[str]  # the label and metadata; see fields/values.py
    columns: dict[str, bytes]
    is_tail: bool = False  # whether it is appended to the item with this id; see extended.py
    is_damaged: bool = False  # then the columns hold zeros
    nbytes: int = field(init=False)  # each write sums it over all the unsealed rows

    def __post_init__(self) -> None:
        self.nbytes = sum(map(len, self.columns.values()))

    def pack(self) -> tuple[bytes, bytes]:
        """A CRC, a line of JSON and the columns' bytes; and a spare without those bytes."""
        sizes = {name: len(data) for name, data in self.columns.items()}
        header = json.dumps([self.id, self.entries, sizes, self.is_tail]).encode() + b"\n"
        body = b"".join([header, *self.columns.values()])
        return _crc(body) + body, _crc(header) + header

    @classmethod
    def unpack(cls, record: bytes, spare: bytes | None = None) -> "UnsealedRow":
        """The spare tells which item a damaged record held. Format 1 has none."""
        is_damaged = _crc(record[4:]) != record[:4]
        if is_damaged:
            if spare is None or _crc(spare[4:]) != spare[:4]:
                raise ValueError("an unsealed row fails its checksum")
            record = spare
        start = record.index(b"\n", 4) + 1
        id, entries, sizes, *is_tail = json.loads(record[4:start])
        columns = {}
        for name, size in sizes.items():
            columns[name] = bytes(size) if is_damaged else record[start : start + size]
            start += size
        return cls(id, entries, columns, any(is_tail), is_damaged)


def _crc(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(4, "little")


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
