"""What a load or a search needs of a cluster, and the database as its client opens it."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Protocol

from mtsindex.database.handle import PathLike, open
from mtsindex.errors import InputTypeError
from mtsstore import Store, release_pages

__all__ = ["Cluster", "Pending", "open_store", "release_pages"]


class Pending(Protocol):
    def result(self) -> Any: ...


class Cluster(Protocol):
    """Jobs pickle, and may run more than once. Workers are known by their place in `threads`."""

    threads: Sequence[int]

    def start(self, job: Callable[[], Any], worker: int | None = None) -> Pending:
        """Run `job` on `worker` if that can be, and otherwise on any."""

    def collect(
        self, pending: Sequence[Pending], each: Callable[[int, Any], object] | None = None
    ) -> list[Any]:
        """The results in order, or the first error. `each(place, result)` sees each arrive."""


def open_store(path: PathLike, *, readonly: bool, last: Store | None = None) -> Store:
    """`last` is given back if it is still the database at `path`."""
    if not isinstance(path, str | os.PathLike):
        raise InputTypeError(
            f"path must be the database's folder, which the workers can see too, not {path!r}."
        )
    if last and last.path == Path(path).expanduser().resolve() and last.is_in_place():
        return last
    return open(path, readonly=readonly)._store
