"""Run serial kernels side by side on threads. Numba's own parallel mode cannot survive a fork."""

import functools
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np

from mtsindex.runtime.arrays import Array

Task = TypeVar("Task")
Result = TypeVar("Result")

CALL_SECONDS = 0.25  # the most that one kernel call should take, so that Ctrl-C lands soon

_MOST_THREADS = 1024


def available_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool a process: a forked child inherits the parent's, but not its threads."""
    return ThreadPoolExecutor(_MOST_THREADS, thread_name_prefix="mtsindex")


def run(function: Callable[[Task], Result], tasks: Sequence[Task], threads: int) -> list[Result]:
    """Map `function` over `tasks`. The caller works too, so Ctrl-C lands between two tasks."""
    if threads == 1 or len(tasks) < 2:
        return [function(task) for task in tasks]
    results: list[Any] = [None] * len(tasks)
    # A cancelled job lingers in the pool. Tasks are held only here, so their files get unmapped.
    waiting = deque((position, function, task) for position, task in enumerate(tasks))

    def work() -> None:
        try:
            while True:
                try:
                    position, call, task = waiting.popleft()
                except IndexError:
                    return
                results[position] = call(task)
        finally:
            waiting.clear()

    helpers = [_pool(os.getpid()).submit(work) for _ in range(min(threads, len(tasks)) - 1)]
    work()
    for started in [future for future in helpers if not future.cancel()]:
        started.result()
    return results


def in_batches(rows: Array, size: int) -> list[Array]:
    return [rows[first : first + size] for first in range(0, len(rows), size)]


def split_by_cost(items: Array, costs: Array, budget: float) -> list[Array]:
    """Consecutive views of `items` that each cost about `budget`, or one item's cost."""
    groups = (np.cumsum(costs) - costs) // budget
    return np.split(items, np.flatnonzero(np.diff(groups)) + 1)


def stream(
    function: Callable[[Task], Result], tasks: Sequence[Task], threads: int
) -> Iterator[Result]:
    """Like `run`, but holding only a few results at a time."""
    for first in range(0, len(tasks), 2 * threads):
        yield from run(function, tasks[first : first + 2 * threads], threads)
