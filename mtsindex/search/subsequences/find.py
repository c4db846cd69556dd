"""`db.find`: the best matches in all stored items, an excerpt at a time on each thread.

The k-th best confirmed match so far is the threshold. Excerpts start small and double, because the
first ones have no threshold to prune with. database/searching.py calls it.
"""

import threading
from functools import partial
from typing import NamedTuple

import numpy as np

from mtsindex.measures.windows import WindowFilter
from mtsindex.runtime import parallel
from mtsindex.runtime.arrays import Array, offsets_of
from mtsindex.search.plan import Plan
from mtsindex.search.subsequences import matching
from mtsindex.search.subsequences.matching import Concatenation, WindowScan

_FIRST_WINDOWS, _FIRST_SECONDS = 256, 1e-4  # the first excerpt has at least this much work
_EXCERPTS_A_THREAD = 8  # between two decisions on whether threads are worth using


class Places(NamedTuple):
    segments: Array  # positions in the plan
    rows: Array
    ids: Array
    starts: Array
    distances: Array


class _TopMatches:
    """The confirmed matches that may be among the best k. Threads share it."""

    def __init__(self, k: int | None, limit: float) -> None:
        self.threshold, self._k, self._lock = limit, k, threading.Lock()
        self._parts: list[Places] = []
        self._count = 0

    def add(self, places: Places) -> None:
        with self._lock:
            self._parts.append(places)
            self._count += len(places.rows)
            if self._k is not None and self._count >= self._k:
                best = self.best()
                self._parts, self._count = [best], self._k
                self.threshold = float(best.distances[-1])

    def best(self) -> Places:
        nothing = np.empty(0, np.int64)
        parts = self._parts or [Places(nothing, nothing, nothing, nothing, np.empty(0))]
        joined = Places(*map(np.concatenate, zip(*parts, strict=True)))
        order = np.lexsort((joined.starts, joined.ids, joined.distances))[: self._k]
        return Places(*(column[order] for column in joined))


def find(plan: Plan, pattern: WindowFilter, k: int | None, limit: float) -> tuple[Places, Array]:
    """The best k matches within `limit`, by (distance, id, start), and the counts for `stats`."""
    top, counts = _TopMatches(k, limit), np.zeros(1 + len(pattern.stages), np.int64)
    largest, latest_counts = matching.excerpt_size(pattern), counts
    smallest = max(_FIRST_WINDOWS, int(_FIRST_SECONDS / pattern.seconds))
    size = largest if k is None else min(max(smallest, k * pattern.steps), largest)
    # Excerpts that are too slow for one kernel call go one by one, and the threads share each.
    threads_each = plan.threads if largest * pattern.seconds > parallel.CALL_SECONDS else 1
    reach = matching.UNLIMITED_REACH if k == 1 else pattern.reach

    def search_range(segment: int, scan: WindowScan, span: tuple[int, int]) -> list[int]:
        found, passed = scan.local_matches(scan.read(*span), span[0], top.threshold, reach)
        if k != 1:  # with k = 1 only the best window counts, and nothing can suppress it
            found = scan.confirm(found, *span)
        if len(found.starts):
            rows, starts = scan.joined.locate(found.starts)
            ids = plan.segments[segment].ids_at(rows)
            top.add(Places(np.full(len(rows), segment), rows, ids, starts, found.distances))
        return passed

    for segment, live_rows in enumerate(plan.live_rows):
        rows, lengths = live_rows.rows(), live_rows.data.lengths()
        rows = rows[lengths[rows] >= pattern.steps]
        joined = Concatenation(live_rows.data.series, rows, offsets_of(lengths[rows]))
        search = partial(search_range, segment, WindowScan(pattern, joined, threads_each))
        done, end = 0, int(joined.edges[-1]) - pattern.steps + 1
        while done < end:
            in_parallel = matching.worth_threads(pattern, size, latest_counts)
            threads = plan.threads // threads_each if in_parallel else 1
            count = threads * (_EXCERPTS_A_THREAD if size == largest else 1)
            spans = [(first, min(first + size, end)) for first in range(done, end, size)[:count]]
            latest_counts = np.add.reduce(parallel.run(search, spans, threads))
            counts += latest_counts
            done, size = spans[-1][1], min(2 * size, largest)
    return top.best(), counts
