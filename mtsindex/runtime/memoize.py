"""Memoization without locks, for the values that snapshots, segments and plans keep."""

from collections.abc import Callable, Hashable
from typing import Any, Generic, TypeVar

_MOST_ENTRIES = 32  # in one memo; past this, the least recently used is dropped

Value = TypeVar("Value")


def memoize(
    memo: dict[Any, Any], key: Hashable, make: Callable[[], Value], of: object = None
) -> Value:
    """`make()`, remembered in `memo` under `key` and the identity of `of`, such as a mask.

    There is no lock, which a fork could inherit held: at worst two threads make the same value.
    """
    entries: dict[Any, tuple[Value, object]] = memo.get(memoize) or memo.setdefault(memoize, {})
    name = key, id(of)
    # The order of use matters only once entries may be dropped, and a key is slow to hash.
    if len(entries) < _MOST_ENTRIES and (entry := entries.get(name)):
        return entry[0]
    entry = entries.pop(name, None) or (make(), of)  # holding `of` keeps its id unique
    entries[name] = entry
    if len(entries) > _MOST_ENTRIES:
        entries.pop(list(entries)[0], None)  # noqa: RUF015 - an iterator could see another thread
    return entry[0]


class cached_property(Generic[Value]):
    """As in `functools`, less the lock that Python 3.11 shares among all instances of a class."""

    def __init__(self, make: Callable[[Any], Value]) -> None:
        self._make, self.__doc__ = make, make.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> Value:
        if instance is None:
            return self  # type: ignore[return-value]
        value: Value = vars(instance).setdefault(self._make.__name__, self._make(instance))
        return value
