"""Locks that neither a fork nor a killed process can leave held. Used throughout the store."""

import os
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from mtsstore.files.sharing import with_retries

Unlock = Callable[[], object]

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


class _LockFile:
    """A file that is open in order to be locked. A forked child closes its copy."""

    def __init__(self, path: Path, mode: str) -> None:
        self._path = path
        with _no_fork:
            self.file = with_retries(lambda: path.open(mode, buffering=0))
            _open_locks.add(self)

    def close(self) -> None:
        with _no_fork:
            self.file.close()
            _open_locks.discard(self)

    def remove_and_close(self) -> None:
        if self.file.closed:  # a forked child: the lock is its parent's
            return
        with closing(self), suppress(OSError):
            if sys.platform == "win32":  # which cannot remove an open file
                self.close()
            self._path.unlink()


def try_lock(path: Path) -> Unlock | None:
    """Create and lock a file, or return None if it is locked. Unlocking removes the file."""
    lock, taken = _LockFile(path, "ab"), False
    try:
        with suppress(BlockingIOError, PermissionError, FileNotFoundError):
            _lock(lock.file.fileno())
            # The last holder may have removed the file after we opened it.
            taken = os.path.samestat(os.fstat(lock.file.fileno()), path.stat())
    finally:
        if not taken:
            lock.close()
    return lock.remove_and_close if taken else None


@contextmanager
def pinned(path: Path, *, shared: bool) -> Iterator[None]:
    """Lock an existing file: shared to keep it, or exclusive to remove it.

    Raises BlockingIOError if it is being kept, and FileNotFoundError if it has been removed.
    """
    # NFS grants an exclusive lock only on a file that is open for writing.
    mode = "rb" if shared or not os.access(path, os.W_OK) else "r+b"
    with closing(_LockFile(path, mode)) as lock:
        _pin(lock.file.fileno(), shared)
        path.stat()  # the last holder may have removed it after we opened it
        if sys.platform == "win32":  # which cannot remove an open file
            lock.close()
        yield


def _drop_inherited_locks() -> None:
    """A child's copy of a descriptor would keep the lock alive after its parent died."""
    _no_fork.release()
    for lock in list(_open_locks):
        lock.close()


_open_locks: weakref.WeakSet[_LockFile] = weakref.WeakSet()
_no_fork = threading.Lock()
on_fork(
    before=_no_fork.acquire, after_in_parent=_no_fork.release, after_in_child=_drop_inherited_locks
)
