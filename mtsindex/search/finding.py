"""The best windows of all stored items, in waves of blocks with one block for each thread.

Matches are confirmed between waves, in order, and only those tighten the limit. Blocks start
small, because the first ones have no limit to prune with.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from mtsindex.kernels import workers
from mtsindex.kernels.packed import Array, offsets_of
from mtsindex.measures.sliding import Probe
from mtsindex.measures.source import Members
from mtsindex.search.plan import Plan
from mtsindex.search.windows import Pending, Tape, Windows, block_size, score, settle

_FIRST_BLOCK = 256
_WORTH_A_THREAD_SECONDS = 0.002  # if nothing is pruned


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


def _score(probe: Probe, tape: Tape, limit: float, block: tuple[int, int]) -> tuple[Windows, Array]:
    return score(probe, tape, *block, limit)


def find(plan: Plan, probe: Probe, k: int | None, limit: float) -> tuple[Places, Array]:
    """The best k matches within `limit`, by (distance, id, start), and the counts of `score`."""
    ranking, counts = _Ranking(k, limit), np.zeros(1 + len(probe.stages), np.int64)
    largest = block_size(probe)
    size = largest if k is None else min(_FIRST_BLOCK, largest)
    for at, members in enumerate(plan.members):
        tape, pending, done = _tape(members, probe.steps), Pending(), 0
        end = int(tape.edges[-1]) - probe.steps + 1
        while done < end:
            threads = plan.threads if size * probe.seconds() > _WORTH_A_THREAD_SECONDS else 1
            firsts = range(done, end, size)[:threads]
            blocks = [(first, min(first + size, end)) for first in firsts]
            task = functools.partial(_score, probe, tape, ranking.limit)
            for (_, done), (windows, passed) in zip(
                blocks, workers.run(task, blocks, threads), strict=True
            ):
                counts += passed
                frontier = done if done < end else math.inf
                won, pending = settle(pending, windows, probe.reach, frontier)
                if len(won.starts):
                    rows, starts = tape.locate(won.starts)
                    ids = plan.segments[at].ids_at(rows)
                    ranking.add(Places(np.full(len(rows), at), rows, ids, starts, won.distances))
            size = min(size + size // 2, largest)
    return ranking.best(), counts
