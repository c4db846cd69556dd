"""Runs functions on Dask workers, and opens the database, for loading.py and searching.py."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from threading import Event, Thread
from typing import Any, Self
from uuid import uuid4

from mtsindex.database.handle import open_store
from mtsindex.errors import InputTypeError
from mtsindex.extras import optional
from mtsindex.runtime.files import FilePath
from mtsstore import Store, release_pages

_FASTEST_GROWTH = 2e11  # of resident memory, in bytes a second; it sets how often to poll
_LEAST_WAIT_SECONDS = 0.001
_MOST_RESIDENT = 0.5  # of the limit; by default Dask starts to spill at 0.7
_LEAST_GAIN = 0.1  # of the limit, so that a worker full of other data does not release in vain

distributed, psutil = (optional(name, "dask") for name in ("distributed", "psutil"))


class Jobs:
    """The jobs of one call. Those still running when it fails are cancelled.

    A job must pickle, and may run more than once. A worker is known by its place in `threads`.
    """

    def __init__(self, client: Any) -> None:
        if not isinstance(client, distributed.Client) or client.asynchronous:
            raise InputTypeError(
                f"client must be a synchronous dask.distributed.Client, not {client!r}."
            )
        self.client, self._futures = client, list[Any]()
        workers = sorted(client.nthreads().items())
        self._addresses = [[address] for address, _ in workers]
        # With no worker yet, jobs wait at the scheduler, which makes an adaptive cluster grow.
        self.threads: Sequence[int] = [threads for _, threads in workers] or [1]

    def start(self, job: Callable[[], Any], worker: int | None = None) -> Any:
        """Run `job` on `worker` if that can be, and otherwise on any. Returns a future."""
        preferred = self._addresses[worker] if self._addresses and worker is not None else None
        future = self.client.submit(
            partial(within_memory_limit, job),  # opaque, so Dask does not search it for keys
            key=f"mtsindex-{uuid4().hex}",
            workers=preferred,
            allow_other_workers=preferred is not None,
        )
        self._futures.append(future)
        return future

    def compute(self, delayed: list[Any]) -> list[Any]:
        futures: list[Any] = self.client.compute(delayed)
        self._futures += futures
        return futures

    def collect(
        self, pending: Sequence[Any], on_result: Callable[[int, Any], object] | None = None
    ) -> list[Any]:
        """The results in order, or the first error. `on_result(place, result)` sees each one."""
        if on_result is None:
            return list(self.client.gather(list(pending)))
        places = {future: place for place, future in enumerate(pending)}
        results: list[Any] = [None] * len(pending)
        for future in distributed.as_completed(pending, loop=self.client.loop):
            place = places[future]
            results[place] = future.result()
            future.release()  # or the loss of its worker would have it run again
            on_result(place, results[place])
        return results

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for future in self._futures:  # the scheduler drops a task that no client wants
            future.release()


def within_memory_limit(job: Callable[..., Any], *arguments: Any) -> Any:
    """Run `job(*arguments)` on a worker, and release mapped pages while it runs.

    Dask pauses a worker, and then kills it, by its resident memory. That includes every mapped page
    that it has read, and one task can read more than the limit.
    """
    limit = distributed.get_worker().memory_manager.memory_limit
    if not limit or not psutil.LINUX:
        return job(*arguments)
    done = Event()

    def watch() -> None:
        process, wait, last = psutil.Process(), 0.0, False
        while not last:
            last, memory = done.wait(wait), process.memory_info()
            room = max(_MOST_RESIDENT * limit - memory.rss, _LEAST_GAIN * limit - memory.shared)
            if room < 0:
                release_pages()
            wait = max(room / _FASTEST_GROWTH, _LEAST_WAIT_SECONDS)

    Thread(target=watch, name="mtsindex-pages", daemon=True).start()
    try:
        return job(*arguments)
    finally:
        done.set()


def shared_store(path: FilePath, *, readonly: bool, last: Store | None = None) -> Store:
    """Open the store at `path`, or return `last` if it is still the database there."""
    if not isinstance(path, str | os.PathLike):
        raise InputTypeError(
            f"path must be the database's folder, which the workers can see too, not {path!r}."
        )
    if last and last.path == Path(path).expanduser().resolve() and last.is_in_place():
        return last
    return open_store(path, readonly=readonly)
