"""The best windows of all stored items, a block at a time on each thread.

Matches are confirmed in the order of their blocks, and only those tighten the limit. Blocks start
small, because the first ones have no limit to prune with.
"""

import math
import threading
from typing import NamedTuple

import numpy as np

from mtsindex.kernels import workers
from mtsindex.kernels.packed import Array, offsets_of
from mtsindex.measures.sliding import Probe
from mtsindex.measures.source import Members
from mtsindex.search.plan import Plan
from mtsindex.search.windows import (
    Block,
    Pending,
    Tape,
    Windows,
    block_size,
    score,
    settle,
    worth_threads,
)

_FIRST_BLOCK = 256
_BLOCKS_A_THREAD = 8  # in one wave, which bounds what can wait for a slow block


class Places(NamedTuple):
    segments: Array  # positions in the plan
    rows: Array
    ids: Array
    starts: Array
    distances: Array


class _Ranking:
    """The confirmed matches that may be among the best k."""

    def __init__(self, k: int | None, limit: float) -> None:
        self.limit, self._k = limit, k
        self._parts: list[Places] = []
        self._count = 0

    def add(self, places: Places) -> None:
        self._parts.append(places)
        self._count += len(places.rows)
        if self._k is not None and self._count >= self._k:
            best = self.best()
            self._parts, self._count, self.limit = [best], self._k, float(best.distances[-1])

    def best(self) -> Places:
        nothing = np.empty(0, np.int64)
        parts = self._parts or [Places(nothing, nothing, nothing, nothing, np.empty(0))]
        joined = Places(*map(np.concatenate, zip(*parts, strict=True)))
        order = np.lexsort((joined.starts, joined.ids, joined.distances))[: self._k]
        return Places(*(column[order] for column in joined))


def _tape(members: Members, steps: int) -> Tape:
    rows, lengths = members.rows(), members.source.lengths()
    rows = rows[lengths[rows] >= steps]
    return Tape(members.source.series, rows, offsets_of(lengths[rows]))


class _Pass:
    """Reads one segment. No thread waits for another's block: whichever closes a gap settles."""

    def __init__(self, plan: Plan, at: int, probe: Probe, ranking: _Ranking) -> None:
        self._segment, self._at, self._probe, self._ranking = plan.segments[at], at, probe, ranking
        self._tape = _tape(plan.members[at], probe.steps)
        self.done, self.end = 0, int(self._tape.edges[-1]) - probe.steps + 1
        self._pending, self._lock = Pending(), threading.Lock()
        self._scored: dict[int, tuple[int, Windows]] = {}  # by first window: the stop, the result

    def read(self, span: tuple[int, int]) -> list[int]:
        """Take the windows that start in `span`. Returns the counts of `score`."""
        (first, stop), probe = span, self._probe
        block = Block(probe.matcher, self._tape, first, stop + probe.steps - 1)
        windows, counts = score(probe, block, first, self._ranking.limit)
        with self._lock:
            self._scored[first] = stop, windows
            while self.done in self._scored:
                self.done, windows = self._scored.pop(self.done)
                self._confirm(windows)
        return counts

    def _confirm(self, windows: Windows) -> None:
        frontier = self.done if self.done < self.end else math.inf
        won, self._pending = settle(self._pending, windows, self._probe.reach, frontier)
        if len(won.starts):
            rows, starts = self._tape.locate(won.starts)
            segments, ids = np.full(len(rows), self._at), self._segment.ids_at(rows)
            self._ranking.add(Places(segments, rows, ids, starts, won.distances))


def find(plan: Plan, probe: Probe, k: int | None, limit: float) -> tuple[Places, Array]:
    """The best k matches within `limit`, by (distance, id, start), and the counts of `score`."""
    ranking, counts = _Ranking(k, limit), np.zeros(1 + len(probe.stages), np.int64)
    largest, latest = block_size(probe), counts
    size = largest if k is None else min(_FIRST_BLOCK, largest)
    for at in range(len(plan.members)):
        reader = _Pass(plan, at, probe, ranking)
        while reader.done < reader.end:
            threads = plan.threads if worth_threads(probe, size, latest) else 1
            blocks = threads * (_BLOCKS_A_THREAD if size == largest else 1)
            firsts = range(reader.done, reader.end, size)[:blocks]
            spans = [(first, min(first + size, reader.end)) for first in firsts]
            latest = np.sum(workers.run(reader.read, spans, threads), axis=0)
            counts += latest
            size = min(size + size // 2, largest)
    return ranking.best(), counts
