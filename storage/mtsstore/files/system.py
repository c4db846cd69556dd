"""The store's calls to the file system, in one layer that memory.py and tests replace."""

import errno
import mmap
import os
import sqlite3
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple
from weakref import WeakValueDictionary, finalize

import numpy as np

from mtsstore.arrays import Array
from mtsstore.errors import Error, ReadOnlyError, StorageError
from mtsstore.files.locks import Unlock, pinned, try_lock
from mtsstore.files.permissions import copy_permissions
from mtsstore.files.sharing import with_retries

_SPOOL_IN_MEMORY = 4 << 20
_MAPPINGS: WeakValueDictionary[int, mmap.mmap] = WeakValueDictionary()


class FileInfo(NamedTuple):
    size: int
    modified: float


class Files:
    """The real file system. Methods raise plain `OSError`."""

    on_disk = True

    def create(self, path: Path, database: Path) -> IO[bytes]:
        """A new file, with the permissions of the database in the folder `database`."""
        file = open(path, "xb", opener=partial(os.open, mode=0o600))  # noqa: SIM115
        copy_permissions(database, path)
        return file

    def reopen(self, path: Path) -> IO[bytes]:
        return path.open("r+b")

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
        try:
            descriptor = os.open(folder, os.O_RDONLY)
        except PermissionError:  # one that may be written to but not listed
            return
        try:
            _sync(descriptor)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # some network mounts
                raise
        finally:
            os.close(descriptor)

    def overwrite(self, path: Path, data: bytes) -> None:
        """Replace the first bytes of a file in a database's folder in place, so `watch` sees it."""
        try:
            file = self.reopen(path)
        except FileNotFoundError:
            file = self.create(path, path.parent)
        with file:
            file.write(data)

    def watch(self, path: Path, size: int) -> Callable[[], bytes]:
        """A quick function that gives the file's first bytes as they are at each call."""
        if sys.platform == "win32":  # which has no pread
            return self.map(path, size).tobytes
        # Not a mapping: on overlayfs, that stays on the lower layer's file after the first write.
        descriptor = os.open(path, os.O_RDONLY)
        read = partial(os.pread, descriptor, size, 0)
        finalize(read, os.close, descriptor).atexit = False
        return read

    def map(self, path: Path, size: int | None = None) -> Array:
        """The file's bytes, or up to `size` of them, read-only.

        They outlive its removal, which Windows refuses meanwhile.
        """
        with with_retries(lambda: path.open("rb", buffering=0)) as file:
            length = min(os.fstat(file.fileno()).st_size, size or sys.maxsize)
            if length == 0:
                return np.frombuffer(b"", np.uint8)
            mapping = mmap.mmap(file.fileno(), length, access=mmap.ACCESS_READ)
            _MAPPINGS[id(mapping)] = mapping
            return np.ndarray(length, np.uint8, mapping)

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

    def make_folder(self, folder: Path, database: Path | None = None) -> None:
        """With the permissions of `database` if that is given, and else the usual ones."""
        if not folder.is_dir():
            if not folder.parent.exists():
                self.make_folder(folder.parent)
            folder.mkdir(0o700 if database and sys.platform != "win32" else 0o777, exist_ok=True)
            if database:
                copy_permissions(database, folder)
            self.sync_folder(folder.parent)

    def rename(self, source: Path, target: Path) -> None:
        with_retries(lambda: source.replace(target))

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
