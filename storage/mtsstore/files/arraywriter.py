"""Writes segment and cache files, in the layout of directory.py."""

from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from mtsstore.arrays import Array
from mtsstore.errors import InputTypeError
from mtsstore.files.checksums import BlockHasher, bytes_of
from mtsstore.files.directory import ArrayRecord, DirectoryBuilder, data_start
from mtsstore.files.system import Files, storage_errors
from mtsstore.limits import CHUNK_BYTES

_MAX_AXES = 32
_SYNC_EVERY = 256 << 20  # a sync cannot be interrupted, so none may have much to do
_WORTH_WRITING_BACK = 1 << 20  # smaller writes wait for the sync


def byte_chunks(array: Array) -> Iterator[memoryview]:
    """An array's bytes in C order, a bounded chunk at a time."""
    data = bytes_of(array).data
    return (data[start : start + CHUNK_BYTES] for start in range(0, len(data), CHUNK_BYTES))


def check_storable(name: str, array: Array) -> None:
    if array.dtype.kind not in "biufcmMSU" or array.ndim > _MAX_AXES:
        raise InputTypeError(f"Array {name!r}, {array.dtype} {array.shape}, cannot be stored.")


@dataclass
class _OpenArray:
    sink: IO[bytes]
    dtype: str
    shape: tuple[int, ...]
    hasher: BlockHasher = field(default_factory=BlockHasher)


class ArrayWriter:
    """Writes a new file in bounded memory, with the permissions of the folder `database`.

    The first array appended goes straight to the file and the others wait in spools, so append
    the biggest first.
    """

    def __init__(self, files: Files, path: Path, database: Path) -> None:
        self._files, self._path = files, path
        self._directory = DirectoryBuilder()
        self._arrays: dict[str, _OpenArray] = {}
        self._end = self._unsynced = 0
        self._exits = ExitStack()
        with storage_errors("write", path):
            self._file = files.create(path, database)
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
                array.hasher.update(data)
                self._write(array.sink, data)

    def put(self, name: str, array: Array, *, repairable: bool) -> None:
        """Write a whole array, and end all that were being appended to."""
        self._end_arrays()
        self.append(name, array)
        self._end_arrays()
        if repairable:
            self._directory.make_repairable(name, array)

    def mapped(self) -> dict[str, Array]:
        """End the arrays written so far, and map them."""
        self._end_arrays()
        with storage_errors("read", self._path):
            buffer = self._files.map(self._path)
        return {name: record.array(buffer) for name, record in self._directory.records.items()}

    def finish(self) -> int:
        """Complete and sync the file, and return its size."""
        self._end_arrays()
        footer = self._directory.ending(self._end)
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
        self._file.seek(data_start(self._end))
        return self._file

    def _end_arrays(self) -> None:
        with storage_errors("write", self._path):
            for name, array in self._arrays.items():
                record = ArrayRecord(array.dtype, array.shape, self._end)
                self._file.seek(record.start)
                self._files.write(self._file, record.header())
                if array.sink is not self._file:
                    array.sink.seek(0)
                    while data := array.sink.read(CHUNK_BYTES):
                        self._write(self._file, data)
                    array.sink.close()
                self._directory.add(name, record, array.hasher)
                self._end = record.stop
                self._file.seek(self._end)
        self._arrays.clear()
