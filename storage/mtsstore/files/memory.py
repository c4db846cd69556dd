"""`Files` in memory, so that store.py runs the same code for a database with no folder."""

import io
import os
import sqlite3
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import IO, cast

import numpy as np

from mtsstore.arrays import Array, aligned_bytes
from mtsstore.files.locks import Unlock
from mtsstore.files.system import FileInfo, UnsyncedFiles, open_sqlite


class _File:
    """A growing, aligned buffer. Mapping it copies nothing."""

    def __init__(self) -> None:
        self.buffer = aligned_bytes(1 << 14)
        self._position = self.size = 0

    def write(self, data: bytes | memoryview) -> None:
        stop = self._position + len(data)
        if stop > len(self.buffer):
            grown = aligned_bytes(2 * stop)  # pages cost nothing until they are written
            grown[: self.size] = self.buffer[: self.size]
            self.buffer = grown
        self.buffer[self._position : stop] = np.frombuffer(data, np.uint8)
        self._position, self.size = stop, max(stop, self.size)

    def seek(self, position: int) -> None:
        self._position = position

    def close(self) -> None:
        pass


class MemoryFiles(UnsyncedFiles):
    on_disk = False

    def __init__(self) -> None:
        self._files: dict[Path, _File] = {}
        self._locks_by_process: dict[int, dict[Path, Unlock]] = {}

    @property
    def _locks(self) -> dict[Path, Unlock]:
        """A forked child has its own copy of the files, and none of its parent's locks."""
        return self._locks_by_process.setdefault(os.getpid(), {})

    def create(self, path: Path, database: Path) -> IO[bytes]:
        file = self._files[path] = _File()
        return cast(IO[bytes], file)

    def spool(self, folder: Path) -> IO[bytes]:
        return io.BytesIO()

    def write(self, file: IO[bytes], data: bytes | memoryview) -> None:
        file.write(data)

    def overwrite(self, path: Path, data: bytes) -> None:
        file = self._files.setdefault(path, _File())
        file.seek(0)
        file.write(data)

    def watch(self, path: Path, size: int) -> Callable[[], bytes]:
        return self.map(path, size).tobytes

    def map(self, path: Path, size: int | None = None) -> Array:
        if (file := self._files.get(path)) is None:
            raise FileNotFoundError(path)
        return np.frombuffer(file.buffer[: file.size][:size].data.toreadonly(), np.uint8)

    def identify(self, path: Path) -> int | None:
        return 0 if path in self._files or path in self._locks else None

    def listing(self, folder: Path) -> dict[str, FileInfo]:
        files = self._files.copy().items()
        return {path.name: FileInfo(file.size, 0) for path, file in files if path.parent == folder}

    def make_folder(self, folder: Path, database: Path | None = None) -> None:
        pass

    def rename(self, source: Path, target: Path) -> None:
        self._files[target] = self._files.pop(source)

    def remove(self, path: Path) -> None:
        self._files.pop(path, None)

    def touch(self, path: Path) -> None:
        pass

    def pin(self, path: Path, *, shared: bool) -> AbstractContextManager[None]:
        return nullcontext()  # no other process can read these files

    def try_lock(self, path: Path) -> Unlock | None:
        unlock = partial(self._locks.pop, path, None)
        return unlock if self._locks.setdefault(path, unlock) is unlock else None

    def connect(self, path: Path, *, create: bool) -> sqlite3.Connection:
        return open_sqlite(":memory:")
