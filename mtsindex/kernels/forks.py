"""Keep a forked child from inheriting a lock that another thread holds."""

import functools
import os
import sys
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from numba.core.compiler_lock import global_compiler_lock

Value = TypeVar("Value")


@functools.cache
def guard_forks() -> None:
    """From now on, a fork waits for any kernel that is being compiled or loaded."""
    if sys.platform != "win32":
        lock = global_compiler_lock
        os.register_at_fork(
            before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
        )


class cached_property(Generic[Value]):
    """As in `functools`, less the lock that Python 3.11 shares among all instances of a class."""

    def __init__(self, make: Callable[[Any], Value]) -> None:
        self._make, self.__doc__ = make, make.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> Value:
        if instance is None:
            return self  # type: ignore[return-value]
        value: Value = vars(instance).setdefault(self._make.__name__, self._make(instance))
        return value
