"""The layout of segment and cache files, for arrayfile.py and arraywriter.py.

A file is a sequence of `.npy` records whose data is 64-byte aligned: the arrays, a parity block,
the checksums, the directory twice, and a trailer that points to both copies. Format 1 has only the
arrays, one directory with a CRC for each whole array, and the trailer.
"""

import json
import math
import struct
import zlib
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from mtsstore.arrays import ALIGNMENT, Array
from mtsstore.files.checksums import BlockHasher, parity_with

PARITY, CHECKSUMS = "file/parity", "file/checksums"

_POINTER = struct.Struct("<QQQ")  # to a directory: its start, length and CRC
_HEADER_BYTES = 192  # at least; room for any shape, since that is not known until the end


class ArrayRecord(NamedTuple):
    dtype: str
    shape: tuple[int, ...]
    start: int  # of the header
    crc: int | None = None  # in format 1

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * np.dtype(self.dtype).itemsize

    @property
    def stop(self) -> int:
        return data_start(self.start) + self.nbytes

    def header(self) -> bytes:
        text = f"{{'descr': '{self.dtype}', 'fortran_order': False, 'shape': {self.shape}}}"
        length = data_start(self.start) - self.start - 10
        return b"\x93NUMPY\1\0" + struct.pack("<H", length) + f"{text:<{length - 1}}\n".encode()

    def array(self, buffer: Array) -> Array:
        return np.ndarray(self.shape, self.dtype, buffer, data_start(self.start))


def data_start(start: int) -> int:
    return start + _HEADER_BYTES + -start % ALIGNMENT


class Directory(NamedTuple):
    records: dict[str, ArrayRecord]
    repairable: list[str]  # the arrays that the parity block covers
    text: bytes

    def footer(self) -> bytes:
        """The bytes that follow the last record."""
        start, parts, pointers = max(each.stop for each in self.records.values()), [], b""
        for _ in range(2 if CHECKSUMS in self.records else 1):
            copy = ArrayRecord("|u1", (len(self.text),), start)
            parts += [copy.header(), self.text]
            pointers += _POINTER.pack(start, len(self.text), zlib.crc32(self.text))
            start = copy.stop
        return b"".join(
            [*parts, ArrayRecord("<u8", (len(pointers) // 8,), start).header(), pointers]
        )


def read_directory(buffer: Array) -> Directory | None:
    """The first copy that is intact, if any."""
    for stop in (len(buffer), len(buffer) - _POINTER.size):
        with suppress(struct.error, ValueError, TypeError, AttributeError):
            start, length, crc = _POINTER.unpack(buffer[stop - _POINTER.size : stop].tobytes())
            text = buffer[data_start(start) : data_start(start) + length].tobytes()
            if zlib.crc32(text) == crc:
                found = json.loads(text)
                listed, repairable = (found, []) if isinstance(found, dict) else found
                records = {
                    name: ArrayRecord(dtype, tuple(shape), *rest)
                    for name, (dtype, shape, *rest) in listed.items()
                }
                if all(_is_readable(record, start) for record in records.values()):
                    return Directory(records, repairable, text)
    return None


def _is_readable(record: ArrayRecord, end: int) -> bool:
    return 0 <= record.start <= record.stop <= end and not np.dtype(record.dtype).hasobject


class DirectoryBuilder:
    """Collects what is known of a file's arrays, and makes the bytes that end the file."""

    def __init__(self) -> None:
        self.records: dict[str, ArrayRecord] = {}
        self._checksums: list[int] = []
        self._repairable: list[str] = []
        self._parity = np.empty(0, np.uint8)

    def add(self, name: str, record: ArrayRecord, hasher: BlockHasher) -> None:
        self.records[name] = record
        self._checksums += hasher.checksums()

    def make_repairable(self, name: str, array: Array) -> None:
        self._repairable.append(name)
        self._parity = parity_with(self._parity, array)

    def ending(self, start: int) -> bytes:
        parity, hasher = ArrayRecord("|u1", self._parity.shape, start), BlockHasher()
        hasher.update(self._parity.data)
        self.add(PARITY, parity, hasher)
        sums = self.records[CHECKSUMS] = ArrayRecord("<u8", (len(self._checksums),), parity.stop)
        listed = {name: record[:3] for name, record in self.records.items()}
        text = json.dumps([listed, self._repairable]).encode()
        parts = parity.header(), self._parity.tobytes(), sums.header()
        footer = Directory(self.records, self._repairable, text).footer()
        return b"".join([*parts, np.array(self._checksums, "<u8").tobytes(), footer])
