"""Keeping mapped files from counting against a worker's memory limit.

Dask pauses a worker, and then kills it, by its resident memory, which includes every mapped page
that it has read. One task can read more than the limit, so pages are released while it runs.
"""

from collections.abc import Callable
from threading import Event, Thread
from typing import Any

from mtsindex.extras import optional
from mtsstore import release_pages

distributed = optional("distributed", "dask")

_CHECK_SECONDS = 0.01
_MOST_RESIDENT = 0.5  # of the limit; by default Dask starts to spill at 0.7
_LEAST_GAIN = 0.05  # of the limit, so that a worker full of other data does not release in vain


def within_limit(job: Callable[..., Any], *arguments: Any) -> Any:
    """`job(*arguments)`, as a task on a worker."""
    worker = distributed.get_worker()
    limit, resident = worker.memory_manager.memory_limit, worker.monitor.get_process_memory
    if not limit:
        return job(*arguments)
    done = Event()

    def watch() -> None:
        ceiling, last = _MOST_RESIDENT * limit, False
        while not last:
            last = done.wait(_CHECK_SECONDS)
            if resident() > ceiling:
                release_pages()
                ceiling = max(_MOST_RESIDENT * limit, resident() + _LEAST_GAIN * limit)

    Thread(target=watch, name="mtsindex-pages", daemon=True).start()
    try:
        return job(*arguments)
    finally:
        done.set()
