"""The store's calls to the file system, in one layer that memory.py and tests replace."""

import errno
import mmap
import os
import sqlite3
import sys
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple
from weakref import WeakValueDictionary

import numpy as np

from mtsstore.arrays import Array
from mtsstore.errors import Error, ReadOnlyError, StorageError
from mtsstore.files.locks import Unlock, pinned, try_lock

_SPOOL_IN_MEMORY = 4 << 20
_MAPPINGS: WeakValueDictionary[int, mmap.mmap] = WeakValueDictionary()


class FileInfo(NamedTuple):
    size: int
    modified: float


class Files:
    """The real file system. Methods raise plain `OSError`."""

    on_disk = True

    def create(self, path: Path) -> IO[bytes]:
        return path.open("xb")

    def spool(self, folder: Path) -> IO[bytes]:
        """Scratch space that vanishes when closed, or when the process dies."""
        return tempfile.SpooledTemporaryFile(_SPOOL_IN_MEMORY, dir=str(folder))

    def write(self, file: IO[bytes], data: bytes | memoryview) -> None:
        file.write(data)
        file.flush()  # a forked child would write buffered bytes a second time

    def write_back(self, file: IO[bytes], size: int) -> None:
        """Start writing the last `size` bytes to the disk, so that a sync has less to do."""
        if sys.platform == "linux":  # where this advice queues dirty pages, and keeps them cached
            os.posix_fadvise(file.fileno(), file.tell() - size, size, os.POSIX_FADV_DONTNEED)

    def sync(self, file: IO[bytes]) -> None:
        _sync(file.fileno())

    def sync_folder(self, folder: Path) -> None:
        if sys.platform == "win32":  # cannot open a folder; NTFS journals names itself
            return
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            _sync(descriptor)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # some network mounts
                raise
        finally:
            os.close(descriptor)

    def overwrite(self, path: Path, data: bytes) -> None:
        """Replace a file's first bytes in place, so that mappings of it see them."""
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | getattr(os, "O_BINARY", 0), 0o666)
        try:
            os.write(descriptor, data)
        finally:
            os.close(descriptor)

    def map(self, path: Path) -> Array:
        """The file's bytes, read-only. They outlive the file's removal."""
        with path.open("rb", buffering=0) as file:
            if os.fstat(file.fileno()).st_size == 0:
                return np.frombuffer(b"", np.uint8)
            mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            _MAPPINGS[id(mapping)] = mapping
            return np.ndarray(len(mapping), np.uint8, mapping)

    def exists(self, path: Path) -> bool:
        return self.identify(path) is not None

    def identify(self, path: Path) -> int | None:
        """A number that changes when the file is replaced; None if it is absent."""
        try:
            return path.stat().st_ino
        except (FileNotFoundError, NotADirectoryError):
            return None

    def listing(self, folder: Path) -> dict[str, FileInfo]:
        """What a folder holds; nothing if it is absent."""
        found = {}
        with suppress(FileNotFoundError), os.scandir(folder) as children:
            for child in children:
                with suppress(FileNotFoundError):
                    status = child.stat()
                    found[child.name] = FileInfo(status.st_size, status.st_mtime)
        return found

    def make_folder(self, folder: Path) -> None:
        if not folder.is_dir():
            if not folder.parent.exists():
                self.make_folder(folder.parent)
            folder.mkdir(exist_ok=True)
            self.sync_folder(folder.parent)

    def rename(self, source: Path, target: Path) -> None:
        source.replace(target)

    def remove(self, path: Path) -> None:
        path.unlink(missing_ok=True)

    def touch(self, path: Path) -> None:
        os.utime(path)

    def try_lock(self, path: Path) -> Unlock | None:
        return try_lock(path)

    def pin(self, path: Path, *, shared: bool) -> AbstractContextManager[None]:
        return pinned(path, shared=shared)

    def connect(self, path: Path, *, create: bool) -> sqlite3.Connection:
        # Never "ro": even a reader must be able to roll back what a killed writer left.
        # SQLite falls back to reading when the file is write-protected.
        address = path.as_uri().replace("file://", "file:////", str(path).startswith("\\\\"))
        return open_sqlite(f"{address}?mode={'rwc' if create else 'rw'}")


class UnsyncedFiles(Files):
    """Never syncs. For files that need not be durable, such as drafts."""

    def write_back(self, file: IO[bytes], size: int) -> None:
        pass

    def sync(self, file: IO[bytes]) -> None:
        pass

    def sync_folder(self, folder: Path) -> None:
        pass


def release_pages() -> None:
    """Stop all mapped files from counting as this process's memory, until they are read again.

    Their pages stay in the system's cache, and other threads may be reading them meanwhile.
    Only Linux can do this.
    """
    if sys.platform == "linux":
        for reference in _MAPPINGS.valuerefs():
            if (mapping := reference()) is not None:
                with suppress(OSError):  # a kernel without huge pages
                    mapping.madvise(mmap.MADV_NOHUGEPAGE)  # or one read would bring back 2 MiB
                mapping.madvise(mmap.MADV_DONTNEED)


def is_truncated(mapped: Array) -> bool:
    """Whether a result of `Files.map` now reaches past its file's end, where a read is fatal."""
    return isinstance(mapped.base, mmap.mmap) and mapped.base.size() < len(mapped)


def open_sqlite(address: str) -> sqlite3.Connection:
    return sqlite3.connect(
        address, uri=True, timeout=0, isolation_level=None, check_same_thread=False
    )


def _sync(descriptor: int) -> None:
    if sys.platform == "darwin":  # where fsync stops at the drive's cache
        import fcntl

        with suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


@contextmanager
def storage_errors(action: str, path: Path) -> Iterator[None]:
    """Turn an `OSError` into a `StorageError` that says "Cannot <action> <path>"."""
    try:
        yield
    except Error:
        raise
    except OSError as error:
        message = f"Cannot {action} {path}: {error.strerror or error}."
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise StorageError(f"{message} Free some disk space and try again.") from error
        if error.errno in (errno.EROFS, errno.EACCES, errno.EPERM):
            kind = StorageError if action == "read" else ReadOnlyError
            raise kind(f"{message} Check its permissions.") from error
        raise StorageError(message) from error
