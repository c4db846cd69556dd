"""Runs the measure's join and the exact searches, for closest.py and farthest.py."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mtsindex.database.windows import ChosenWindows
from mtsindex.measures.joins import Block, Join, Wanted
from mtsindex.mining.profile.pace import Pace
from mtsindex.runtime import parallel
from mtsindex.runtime.arrays import Array
from mtsindex.search.hits import Stats

_READ_VALUES = 2**20  # the most that a block spans, beyond one window
_TASKS_A_THREAD = 4  # between two updates of the ceiling, the progress and the pace
_FEW = 4  # candidates that are not worth the first join
_TRIES = 3  # exact searches before a join; the first is often enough
_TIGHTER_COST = 256  # in exact searches, of preparing the columns for a tighter join


class Workers(NamedTuple):
    """Where tasks run. `run(tasks)` calls each, and returns the results in order."""

    run: Callable[[Sequence[Callable[[], Any]]], list[Any]]
    cores: int
    at_once: int  # tasks


def on_threads(threads: int) -> Workers:
    def run(tasks: Sequence[Callable[[], Any]]) -> list[Any]:
        return parallel.run(lambda task: task(), tasks, threads)

    return Workers(run, threads, _TASKS_A_THREAD * threads)


class _Columns:
    """A block that is prepared once in each process that has tasks for it."""

    def __init__(self, join: Join, block: Block) -> None:
        self.join, self._block, self._lock = join, block, threading.Lock()
        self._prepared: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _Columns, (self.join, self._block)

    def prepared(self) -> Any:
        with self._lock:
            if self._prepared is None:
                self._prepared = self.join.prepare(self._block)
            return self._prepared


@dataclass(frozen=True)
class _Task:
    rows: Block
    columns: _Columns
    wanted: Wanted

    def __call__(self) -> tuple[Array, Array, float]:
        """The rows' bounds, and the processor time that they took."""
        columns, began = self.columns.prepared(), time.thread_time()
        bounds = self.columns.join.bounds(self.rows, columns, self.wanted)
        return *bounds, time.thread_time() - began


class Joiner:
    """`advance` gets each further number of pairs that were compared."""

    def __init__(
        self, windows: ChosenWindows, workers: Workers, advance: Callable[[int], None]
    ) -> None:
        self.windows, self._workers, self._advance = windows, workers, advance
        self.joins = windows.bound_measure.window_joins(windows.steps)
        self._paces = {x: Pace(windows.steps, windows.count, workers.cores) for x in self.joins}
        self._exact_pace = Pace(windows.steps, windows.count, 1)
        self._measured = set[int]()

    def blocks(self, starts: Array, most: int) -> list[Array]:
        """Consecutive parts that can each be read at once."""
        span = max(_READ_VALUES // self.windows.bound_measure.channels, 1)
        near = np.split(starts, np.flatnonzero(np.diff(starts // span)) + 1)
        return [x for each in near for x in parallel.in_batches(each, most)]

    def bounds(
        self,
        join: Join,
        rows: Array,
        columns: Array,
        wanted: Callable[[Array], Wanted],
        pairs_after: float,
    ) -> Iterator[tuple[Array, Array, Array]]:
        """Some of `rows` at a time, with their lower and upper bounds against a block of columns.

        `wanted(some rows)` is called as late as can be. `pairs_after` are expected to follow.
        """
        if not len(rows):
            return
        shared, left = _Columns(join, self.windows.block(columns)), len(rows) * len(columns)
        workers, fewest = self._workers, 4 * self.windows.steps  # rows that are worth a task
        size = min(max(-(-len(rows) // workers.cores), fewest), join.rows)
        parts = self.blocks(rows, size)
        for first in range(0, len(parts), workers.at_once):
            batch = parts[first : first + workers.at_once]
            tasks = [_Task(self.windows.block(x), shared, wanted(x)) for x in batch]
            lows, highs, seconds = zip(*workers.run(tasks), strict=True)
            done = sum(map(len, batch)) * len(columns)
            left -= done
            self._paces[join].record(sum(seconds), done, left + pairs_after)
            self._advance(done)
            yield np.concatenate(batch), np.concatenate(lows), np.concatenate(highs)

    def neighbour(self, start: int, among: Array, limit: float, more: float) -> tuple[int, float]:
        """The nearest of `among` that shares no step with `start`, and its exact distance.

        That is (-1, infinity) if none is within `limit`. About `more` such searches may follow.
        """
        among, began = among.copy(), time.thread_time()
        clear_overlaps(among, start, self.windows.steps)
        found, distances = self.windows.nearest(start, among, 1, limit)
        self._measured.add(start)
        self._exact_pace.record(time.thread_time() - began, 1, more)
        self._advance(self.windows.count)
        return (int(found[0]), float(distances[0])) if len(found) else (-1, np.inf)

    def is_worth(self, join: Join, remaining: Sequence[int]) -> bool:
        """Whether to run `join`, given how many candidates remained before each exact search."""
        if join is self.joins[0]:
            return len(remaining) > _TRIES and remaining[-1] > _FEW
        return searches_left(remaining) > _TIGHTER_COST

    def stats(self) -> Stats:
        count, measured = self.windows.count, len(self._measured)
        return Stats(count, count, measured, "scan", {"join": count - measured})


def searches_left(remaining: Sequence[int]) -> float:
    """How many more exact searches would settle all, at the rate of the last few; at first, 0."""
    if len(remaining) <= _TRIES:
        return 0
    return remaining[-1] * (_TRIES - 1) / (remaining[-_TRIES] - remaining[-1])


def clear_overlaps(flags: Array, start: int, steps: int) -> None:
    """Unflag every window that shares a step with the one at `start`."""
    flags[max(start - steps + 1, 0) : start + steps] = False
