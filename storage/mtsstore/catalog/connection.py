"""The SQLite connection of catalog.py, shared by threads and never carried across a fork."""

import random
import sqlite3
import threading
import time
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from mtsstore import errors
from mtsstore.files.locks import on_fork
from mtsstore.files.system import Files, storage_errors

T = TypeVar("T")
STAMP = "stamp"  # the file beside the catalog; see catalog.py

# A commit is the removal of the (default) rollback journal. EXTRA syncs that removal too.
_SETTINGS = ("synchronous = EXTRA", "fullfsync = ON", "temp_store = MEMORY")
_jitter = random.SystemRandom()  # leaves the host's random state alone


class BusyWait:
    """Sleeps between retries. SQLite's own busy wait ignores Ctrl-C and favours newcomers."""

    def __init__(self, folder: Path, timeout: float) -> None:
        self._folder, self._timeout = folder, timeout
        self._deadline = time.monotonic() + timeout

    def wait(self) -> None:
        if time.monotonic() >= self._deadline:
            raise errors.BusyError(
                f"{self._folder} was held by another thread or process for over "
                f"{self._timeout:g} seconds. Try again when it has finished."
            ) from None
        time.sleep(_jitter.uniform(0.0002, 0.002))


class Connection:
    def __init__(self, files: Files, path: Path, readonly: bool, timeout: float) -> None:
        self._files, self._path, self._readonly, self._timeout = files, path, readonly, timeout
        self._inode: int | None = None
        self._sqlite: sqlite3.Connection | None = None
        self._closed = False
        self._mutex = threading.RLock()
        with _registry_lock:
            _connections.add(self)

    def __del__(self) -> None:
        self._disconnect()

    def run(self, begin: str | None, work: Callable[[sqlite3.Connection], T]) -> T:
        """Call `work` in a transaction, which is rolled back unless `work` calls `commit`."""
        busy = BusyWait(self._path.parent, self._timeout)
        while True:
            with self._mutex:
                if self._closed:
                    raise errors.ClosedError("The database is closed. Open it again to use it.")
                try:
                    sqlite = self._connected()
                    try:
                        if begin:
                            sqlite.execute(begin)
                        return work(sqlite)
                    finally:
                        sqlite.rollback()
                except sqlite3.Error as error:
                    if _code(error) != sqlite3.SQLITE_BUSY:
                        raise _as_storage_error(error, self._path) from error
                except UnicodeDecodeError as error:  # SQLite's message quotes a damaged schema
                    raise damaged_catalog(self._path, "its schema is altered") from error
            busy.wait()

    def commit(self, sqlite: sqlite3.Connection) -> None:
        busy = BusyWait(self._path.parent, self._timeout)
        while sqlite.in_transaction:
            try:
                sqlite.execute("COMMIT")
            except sqlite3.Error as error:
                if _code(error) != sqlite3.SQLITE_BUSY:
                    raise
                busy.wait()  # for readers to finish; SQLite lets no new ones start

    def close(self) -> None:
        with self._mutex:
            self._closed = True
            self._disconnect()

    def _connected(self) -> sqlite3.Connection:
        with storage_errors("read", self._path):
            # Acting on an old catalog would sweep away the files of the database now there.
            if self._inode not in (None, self._files.identify(self._path)):
                raise replaced_catalog(self._path)
            if self._sqlite is not None:
                return self._sqlite
            create = not self._readonly and self._inode is None
            sqlite = self._files.connect(self._path, create=create)
            try:
                for setting in (*_SETTINGS, f"query_only = {int(self._readonly)}"):
                    sqlite.execute(f"PRAGMA {setting}")
                self._inode = self._files.identify(self._path)
            except BaseException:
                sqlite.close()
                raise
        self._sqlite = sqlite
        return sqlite

    def _disconnect(self) -> None:
        sqlite, self._sqlite = self._sqlite, None
        if sqlite is not None:
            sqlite.close()


def _code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def damaged_catalog(path: Path, cause: object) -> errors.CorruptionError:
    return errors.CorruptionError(
        f"{path} is damaged: {cause}. Restore the database from a backup."
    )


def foreign_catalog(path: Path, cause: str) -> errors.StorageError:
    """A file that is no catalog. If a stamp lies beside it, it once was one."""
    if path.with_name(STAMP).exists():
        return damaged_catalog(path, f"it {cause}")
    return errors.NotADatabaseError(f"{path} {cause}. Check the path.")


def replaced_catalog(path: Path) -> errors.StorageError:
    message = f"{path.parent} was moved, removed or replaced while open. Open it again."
    return errors.StorageError(message)


def _as_storage_error(error: sqlite3.Error, path: Path) -> errors.StorageError:
    match _code(error):
        case sqlite3.SQLITE_NOTADB:
            return foreign_catalog(path, "is not the catalog of a database")
        case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_ERROR | 0:  # 0: text that is not UTF-8
            return damaged_catalog(path, error)
        case sqlite3.SQLITE_READONLY | sqlite3.SQLITE_PERM:
            return errors.ReadOnlyError(f"Cannot write {path}: {error}. Check its permissions.")
        case sqlite3.SQLITE_FULL:
            message = f"Cannot write {path}: {error}. Free some space and try again."
        case _:
            message = f"Cannot use {path}: {error}. Check the disk and the folder's permissions."
    return errors.StorageError(message)


def _before_fork() -> None:
    """Wait out transactions and disconnect: a child may neither use nor close a connection."""
    _registry_lock.acquire()
    for connection in list(_connections):
        connection._mutex.acquire()
        _paused.append(connection)
        if connection._files.on_disk:
            connection._disconnect()


def _after_fork() -> None:
    while _paused:
        _paused.pop()._mutex.release()
    _registry_lock.release()


_connections: weakref.WeakSet[Connection] = weakref.WeakSet()
_paused: list[Connection] = []
_registry_lock = threading.Lock()
on_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
