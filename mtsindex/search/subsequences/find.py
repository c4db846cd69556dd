"""The best windows of all stored items, a block at a time on each thread.

Only confirmed matches tighten the limit. Blocks start small, because the first ones have no limit
to prune with.
"""

import threading
from functools import partial
from typing import NamedTuple

import numpy as np

from mtsindex.measures.segment_data import LiveRows
from mtsindex.measures.windows import WindowFilter
from mtsindex.runtime import parallel
from mtsindex.runtime.arrays import Array, offsets_of
from mtsindex.runtime.parallel import CALL_SECONDS
from mtsindex.search.plan import Plan
from mtsindex.search.subsequences.matching import (
    EVERYWHERE,
    Concatenation,
    Excerpt,
    confirmed,
    excerpt_size,
    winners,
    worth_threads,
)

_FIRST_BLOCK, _FIRST_BLOCK_SECONDS = 256, 1e-4
_BLOCKS_A_THREAD = 8  # in one wave, after which it is judged again whether threads pay


class Places(NamedTuple):
    segments: Array  # positions in the plan
    rows: Array
    ids: Array
    starts: Array
    distances: Array


class _Ranking:
    """The confirmed matches that may be among the best k."""

    def __init__(self, k: int | None, limit: float) -> None:
        self.limit, self.k, self._lock = limit, k, threading.Lock()
        self._parts: list[Places] = []
        self._count = 0

    def add(self, places: Places) -> None:
        with self._lock:
            self._parts.append(places)
            self._count += len(places.rows)
            if self.k is not None and self._count >= self.k:
                best = self.best()
                self._parts, self._count, self.limit = [best], self.k, float(best.distances[-1])

    def best(self) -> Places:
        nothing = np.empty(0, np.int64)
        parts = self._parts or [Places(nothing, nothing, nothing, nothing, np.empty(0))]
        if len(parts) == 1 and len(parts[0].rows) < 2:
            return parts[0]
        joined = Places(*map(np.concatenate, zip(*parts, strict=True)))
        order = np.lexsort((joined.starts, joined.ids, joined.distances))[: self.k]
        return Places(*(column[order] for column in joined))


def _concatenated(live_rows: LiveRows, steps: int) -> Concatenation:
    rows, lengths = live_rows.rows(), live_rows.data.lengths()
    rows = rows[lengths[rows] >= steps]
    return Concatenation(live_rows.data.series, rows, offsets_of(lengths[rows]))


def find(
    plan: Plan, window_filter: WindowFilter, k: int | None, limit: float
) -> tuple[Places, Array]:
    """The best k matches within `limit`, by (distance, id, start), and the counts of `winners`."""
    ranking, counts = _Ranking(k, limit), np.zeros(1 + len(window_filter.stages), np.int64)
    largest, latest = excerpt_size(window_filter), counts
    cheap = max(_FIRST_BLOCK, int(_FIRST_BLOCK_SECONDS / window_filter.seconds))
    size = largest if k is None else min(max(cheap, k * window_filter.steps), largest)
    # Blocks that are too long for one call go one by one, and the threads share each.
    inner = plan.threads if largest * window_filter.seconds > CALL_SECONDS else 1
    reach = EVERYWHERE if k == 1 else window_filter.reach  # nothing can beat the best of all

    def read(at: int, joined: Concatenation, span: tuple[int, int]) -> list[int]:
        first, stop = span
        excerpt = Excerpt(
            window_filter.bound_measure, joined, first, stop + window_filter.steps - 1
        )
        won, passed = winners(window_filter, excerpt, first, ranking.limit, reach, inner)
        if k != 1:
            won = confirmed(window_filter, joined, won, first, stop, inner)
        if len(won.starts):
            rows, starts = joined.locate(won.starts)
            segments, ids = np.full(len(rows), at), plan.segments[at].ids_at(rows)
            ranking.add(Places(segments, rows, ids, starts, won.distances))
        return passed

    for at, live_rows in enumerate(plan.live_rows):
        joined = _concatenated(live_rows, window_filter.steps)
        done, end = 0, int(joined.edges[-1]) - window_filter.steps + 1
        while done < end:
            threads = plan.threads // inner if worth_threads(window_filter, size, latest) else 1
            blocks = threads * (_BLOCKS_A_THREAD if size == largest else 1)
            spans = [(first, min(first + size, end)) for first in range(done, end, size)[:blocks]]
            latest = np.add.reduce(parallel.run(partial(read, at, joined), spans, threads))
            counts += latest
            done, size = spans[-1][1], min(2 * size, largest)
    return ranking.best(), counts
