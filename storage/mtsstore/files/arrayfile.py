"""The format of segment and cache files: `.npy` records, then a directory, then a trailer.

The directory is JSON in a `uint8` record. The trailer is a record of three `uint64`: the
directory's start, length and CRC. Headers are padded so that all data is 64-byte aligned. A header
needs no checksum: it is compared with the one that its dtype, shape and start would give.
"""

import json
import math
import struct
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from mtsstore.arrays import ALIGNMENT, Array
from mtsstore.errors import CorruptionError, InputTypeError, option
from mtsstore.files.system import Files, is_truncated, storage_errors
from mtsstore.limits import CHUNK_BYTES

_TRAILER = struct.Struct("<QQQ")
_HEADER_BYTES = 192  # at least; room for any shape, since that is not known until the end
_MAX_AXES = 32
_SYNC_EVERY = 256 << 20  # a sync cannot be interrupted, so none may have much to do
_WORTH_WRITING_BACK = 1 << 20  # smaller writes wait for the sync
_CHECKED_ON_OPEN = 4 << 20  # covers every array with one number a row, such as a permutation
_ALWAYS_CHECKED = ("ids", "id_order", "offsets/", "fields/", "entries/")


class _Record(NamedTuple):
    dtype: str
    shape: tuple[int, ...]
    start: int  # of the header
    crc: int

    @property
    def data_start(self) -> int:
        return _data_start(self.start)

    @property
    def stop(self) -> int:
        return self.data_start + math.prod(self.shape) * np.dtype(self.dtype).itemsize

    def header(self) -> bytes:
        text = f"{{'descr': '{self.dtype}', 'fortran_order': False, 'shape': {self.shape}}}"
        length = self.data_start - self.start - 10
        return b"\x93NUMPY\1\0" + struct.pack("<H", length) + f"{text:<{length - 1}}\n".encode()

    def array(self, buffer: Array) -> Array:
        return np.ndarray(self.shape, self.dtype, buffer, self.data_start)

    def is_intact(self, buffer: Array) -> bool:
        crc = 0
        for data in byte_chunks(buffer[self.data_start : self.stop]):
            crc = zlib.crc32(data, crc)
        return crc == self.crc and buffer[self.start : self.data_start].tobytes() == self.header()


def _data_start(start: int) -> int:
    return start + _HEADER_BYTES + -start % ALIGNMENT


def _footer(start: int, directory: bytes) -> bytes:
    listing = _Record("|u1", (len(directory),), start, zlib.crc32(directory))
    trailer = _Record("<u8", (3,), listing.stop, 0)
    numbers = _TRAILER.pack(start, len(directory), listing.crc)
    return listing.header() + directory + trailer.header() + numbers


def byte_chunks(array: Array) -> Iterator[memoryview]:
    """An array's bytes in C order, a bounded chunk at a time."""
    data = np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
    return (data[start : start + CHUNK_BYTES] for start in range(0, len(data), CHUNK_BYTES))


def check_storable(name: str, array: Array) -> None:
    if array.dtype.kind not in "biufcmMSU" or array.ndim > _MAX_AXES:
        raise InputTypeError(f"Array {name!r}, {array.dtype} {array.shape}, cannot be stored.")


@dataclass
class _OpenArray:
    sink: IO[bytes]
    dtype: str
    shape: tuple[int, ...]
    crc: int = 0


class ArrayWriter:
    """Writes a new file in bounded memory.

    The first array appended goes straight to the file and the others wait in spools, so append
    the biggest first.
    """

    def __init__(self, files: Files, path: Path) -> None:
        self._files, self._path = files, path
        self._records: dict[str, _Record] = {}
        self._arrays: dict[str, _OpenArray] = {}
        self._end = self._unsynced = 0
        self._exits = ExitStack()
        with storage_errors("write", path):
            self._file = files.create(path)
        self._exits.callback(self._file.close)

    def close(self) -> None:
        with suppress(OSError):  # all that matters was synced, or is being thrown away
            self._exits.close()

    def append(self, name: str, chunk: Array) -> None:
        """Extend an array along axis 0."""
        check_storable(name, chunk)
        with storage_errors("write", self._path):
            array = self._arrays.get(name)
            if array is None:
                array = self._arrays[name] = _OpenArray(self._sink(), chunk.dtype.str, chunk.shape)
            elif (array.dtype, array.shape[1:]) == (chunk.dtype.str, chunk.shape[1:]):
                array.shape = (array.shape[0] + len(chunk), *array.shape[1:])
            else:
                raise InputTypeError(
                    f"Array {name!r} began as {array.dtype} {array.shape}, "
                    f"and cannot go on as {chunk.dtype.str} {chunk.shape}."
                )
            for data in byte_chunks(chunk):
                array.crc = zlib.crc32(data, array.crc)
                self._write(array.sink, data)

    def put(self, name: str, array: Array) -> None:
        """Write a whole array, and end all that were being appended to."""
        self._end_arrays()
        self.append(name, array)
        self._end_arrays()

    def mapped(self) -> dict[str, Array]:
        """End the arrays written so far, and map them."""
        self._end_arrays()
        with storage_errors("read", self._path):
            buffer = self._files.map(self._path)
        return {name: record.array(buffer) for name, record in self._records.items()}

    def finish(self) -> int:
        """Complete and sync the file, and return its size."""
        self._end_arrays()
        footer = _footer(self._end, json.dumps(self._records).encode())
        with storage_errors("write", self._path):
            self._files.write(self._file, footer)
            self._files.sync(self._file)
        return self._end + len(footer)

    def _write(self, sink: IO[bytes], data: bytes | memoryview) -> None:
        self._files.write(sink, data)
        if sink is self._file:
            self._unsynced += len(data)
            if len(data) >= _WORTH_WRITING_BACK:
                self._files.write_back(sink, len(data))
            if self._unsynced >= _SYNC_EVERY:
                self._files.sync(sink)
                self._unsynced = 0

    def _sink(self) -> IO[bytes]:
        if self._arrays:
            return self._exits.enter_context(self._files.spool(self._path.parent))
        self._file.seek(_data_start(self._end))
        return self._file

    def _end_arrays(self) -> None:
        with storage_errors("write", self._path):
            for name, array in self._arrays.items():
                record = _Record(array.dtype, array.shape, self._end, array.crc)
                self._file.seek(record.start)
                self._files.write(self._file, record.header())
                if array.sink is not self._file:
                    array.sink.seek(0)
                    while data := array.sink.read(CHUNK_BYTES):
                        self._write(self._file, data)
                    array.sink.close()
                self._records[name], self._end = record, record.stop
                self._file.seek(self._end)
        self._arrays.clear()


class ArrayFile:
    """A mapped file. Opening checks its size, its directory and all but its bulk arrays."""

    def __init__(self, files: Files, path: Path, size: int | None = None) -> None:
        self.path = path
        with storage_errors("read", path):
            try:
                self.buffer = files.map(path)
            except FileNotFoundError:
                raise self.damage("it is missing") from None
        if size is not None and len(self.buffer) != size:
            raise self.damage(f"it has {len(self.buffer)} bytes and should have {size}")
        self._records = self._read_directory()
        self.arrays = {name: record.array(self.buffer) for name, record in self._records.items()}
        self.verify(up_to=_CHECKED_ON_OPEN)

    def verify(self, up_to: float = math.inf) -> None:
        for name, record in self._records.items():
            wanted = self.arrays[name].nbytes <= up_to or name.startswith(_ALWAYS_CHECKED)
            if wanted and not record.is_intact(self.buffer):
                raise self.damage(f"array {name!r} fails its checksum")

    def check_size(self) -> None:
        if is_truncated(self.buffer):
            raise self.damage("it was cut short while open")

    def damage(self, cause: str) -> CorruptionError:
        salvage = option("salvage", True, text="backup(path, salvage=True)")
        return CorruptionError(
            f"{self.path} is damaged: {cause}. Restore it from a backup, "
            "or copy out the other segments with " + salvage + "."
        )

    def _read_directory(self) -> dict[str, _Record]:
        buffer = self.buffer
        if len(buffer) < _TRAILER.size:
            raise self.damage("it is cut short")
        start, length, _ = _TRAILER.unpack(buffer[-_TRAILER.size :].tobytes())
        first = _data_start(start)
        if _data_start(first + length) + _TRAILER.size != len(buffer):
            raise self.damage("its trailer is wrong, or it is cut short")
        directory = buffer[first : first + length].tobytes()
        if buffer[start:].tobytes() != _footer(start, directory):
            raise self.damage("its directory fails its checksum")
        try:
            records = {
                name: _Record(dtype, tuple(shape), at, crc)
                for name, (dtype, shape, at, crc) in json.loads(directory).items()
            }
            stops = [0, *(record.stop for record in records.values())]
            if stops == [*(record.start for record in records.values()), start] and not any(
                np.dtype(record.dtype).hasobject for record in records.values()
            ):
                return records
        except (ValueError, TypeError, AttributeError):
            pass
        raise self.damage("its directory does not describe it")
