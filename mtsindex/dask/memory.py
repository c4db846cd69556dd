"""Keeping mapped files from counting against a worker's memory limit.

Dask pauses a worker, and then kills it, by its resident memory, which includes every mapped page
that it has read. One task can read more than the limit, so pages are released while it runs.
"""

from collections.abc import Callable
from threading import Event, Thread
from typing import Any

from mtsindex.database.cluster import release_pages
from mtsindex.extras import optional

distributed, psutil = (optional(name, "dask") for name in ("distributed", "psutil"))

_FASTEST_GROWTH = 2e11  # bytes a second: pages that are cached come in 2 MiB at a time
_LEAST_WAIT_SECONDS = 0.001
_MOST_RESIDENT = 0.5  # of the limit; by default Dask starts to spill at 0.7
_LEAST_GAIN = 0.1  # of the limit, so that a worker full of other data does not release in vain


def within_limit(job: Callable[..., Any], *arguments: Any) -> Any:
    """`job(*arguments)`, as a task on a worker."""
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
