"""Run serial kernels side by side on threads. Numba's own parallel mode cannot survive a fork."""

import functools
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future
from contextlib import contextmanager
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


class Pool:
    """Threads for calls. Once the main thread has ended, each call runs on the caller's instead.

    Python's executors then refuse work, and even their import fails. That is so in an `atexit`
    handler, and in a thread that outlives the main one.
    """

    def __init__(self, threads: int, name: str) -> None:
        self._executor: Executor | None = None
        with _unless_exiting():
            from concurrent.futures import ThreadPoolExecutor

            self._executor = ThreadPoolExecutor(threads, name)

    def submit(self, call: Callable[..., Result], *arguments: Any) -> Future[Result]:
        if self._executor:
            with _unless_exiting():
                return self._executor.submit(call, *arguments)
        done: Future[Result] = Future()
        done.set_result(call(*arguments))
        return done

    def close(self) -> None:
        """Cancel the calls that have not started, and do not wait for the others."""
        if self._executor:
            self._executor.shutdown(wait=False, cancel_futures=True)


@contextmanager
def _unless_exiting() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if "shutdown" not in str(error):  # Python has no class for this error
            raise


@functools.cache
def _pool(process: int) -> Pool:
    """One pool a process: a forked child inherits the parent's, but not its threads."""
    return Pool(_MOST_THREADS, "mtsindex")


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
