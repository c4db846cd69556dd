"""Locks that neither a fork nor a killed process can leave held."""

import os
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol

if sys.platform == "win32":
    import msvcrt

    def _lock(descriptor: int) -> None:
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)

    def _pin(descriptor: int, shared: bool) -> None:
        """Windows removes no file that is mapped, so a reader needs no lock."""

    def on_fork(**hooks: Callable[[], object]) -> None:
        """Windows does not fork."""

else:
    import fcntl

    def _lock(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)

    def _pin(descriptor: int, shared: bool) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_SH if shared else fcntl.LOCK_EX | fcntl.LOCK_NB)

    def on_fork(**hooks: Callable[[], object]) -> None:
        os.register_at_fork(**hooks)


class ThreadLock:
    """`with lock():` excludes other threads. A forked child starts with it free."""

    def __init__(self) -> None:
        self._by_process: dict[int, threading.RLock] = {}

    def __call__(self) -> "threading.RLock":
        return self._by_process.setdefault(os.getpid(), threading.RLock())


class Held(Protocol):
    def release(self) -> None: ...


class FileLock:
    """A lock on a file that exists only while it is held, or after its holder was killed."""

    def __init__(self, path: Path, mode: str = "ab") -> None:
        self._path = path
        with _no_fork:
            self._file = path.open(mode, buffering=0)
            _open_locks.add(self)

    @classmethod
    def attempt(cls, path: Path) -> "FileLock | None":
        """Take the lock, or return None if another thread or process has it."""
        lock, taken = cls(path), False
        try:
            with suppress(BlockingIOError, PermissionError, FileNotFoundError):
                _lock(lock._file.fileno())
                # The last holder may have removed the file after we opened it.
                taken = os.path.samestat(os.fstat(lock._file.fileno()), path.stat())
        finally:
            if not taken:
                lock._close()
        return lock if taken else None

    def release(self) -> None:
        if self._file.closed:  # a forked child: the lock is its parent's
            return
        try:
            if sys.platform == "win32":  # which cannot remove an open file
                self._close()
            with suppress(OSError):
                self._path.unlink()
        finally:
            self._close()

    def _close(self) -> None:
        with _no_fork:
            self._file.close()
            _open_locks.discard(self)


@contextmanager
def pinned(path: Path, *, shared: bool) -> Iterator[None]:
    """Lock an existing file: shared to keep it, or alone to remove it.

    Raises BlockingIOError if it is being kept, and FileNotFoundError if it has been removed.
    """
    # NFS grants an exclusive lock only on a file that is open for writing.
    lock = FileLock(path, "rb" if shared or not os.access(path, os.W_OK) else "r+b")
    try:
        _pin(lock._file.fileno(), shared)
        path.stat()  # the last holder may have removed it after we opened it
        if sys.platform == "win32":  # which cannot remove an open file
            lock._close()
        yield
    finally:
        lock._close()


def _drop_inherited_locks() -> None:
    """A child's copy of a descriptor would keep the lock alive after its parent died."""
    _no_fork.release()
    for lock in list(_open_locks):
        lock._close()


_open_locks: weakref.WeakSet[FileLock] = weakref.WeakSet()
_no_fork = threading.Lock()
on_fork(
    before=_no_fork.acquire, after_in_parent=_no_fork.release, after_in_child=_drop_inherited_locks
)
