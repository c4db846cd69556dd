"""The cache that holds searches, summaries and jobs' results."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from typing import Generic, TypeVar

Value = TypeVar("Value")

MAX_ENTRIES = 32
MAX_BYTES = 256_000_000


class Recent(Generic[Value]):
    """Drops the least recently used entries, but never the last. It is safe from many threads."""

    def __init__(self, nbytes: Callable[[Value], int] = lambda _: 0) -> None:
        self._held: OrderedDict[str, Value] = OrderedDict()
        self._nbytes, self._lock = nbytes, threading.Lock()

    def get(self, key: str) -> Value | None:
        with self._lock:
            if key in self._held:
                self._held.move_to_end(key)
            return self._held.get(key)

    def put(self, key: str, value: Value) -> Value:
        """Call it again for a value that has grown."""
        with self._lock:
            held = self._held
            held[key] = value
            held.move_to_end(key)
            while len(held) > MAX_ENTRIES or (
                len(held) > 1 and sum(map(self._nbytes, held.values())) > MAX_BYTES
            ):
                held.popitem(last=False)
        return value
