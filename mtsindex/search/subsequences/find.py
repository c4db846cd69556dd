"""`db.find`: the best matches in all stored items, an excerpt at a time on each thread.

A few sampled windows give the first threshold. Excerpts start small and grow, while that tightens.
The windows that may be within the threshold wait until there are many, or until the segment ends;
selection.py then picks the matches. database/searching.py calls it.
"""

import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from mtsindex.measures.overlaps import last_final, local_minima
from mtsindex.measures.windows import WindowFilter
from mtsindex.runtime import parallel
from mtsindex.runtime.arrays import Array
from mtsindex.search.subsequences import matching
from mtsindex.search.subsequences.matching import (
    NO_WINDOWS,
    Concatenation,
    Windows,
    WindowScan,
    join_windows,
)
from mtsindex.search.subsequences.runner import PlainRunner, TimedRunner, may_take_hours
from mtsindex.search.subsequences.selection import select, threshold_from

_FIRST_WINDOWS, _FIRST_SECONDS = 256, 1e-4  # the first excerpt has at least this much work
_EXCERPTS_A_THREAD = 8  # between two decisions on whether threads are worth using
_MOST_WAITING = 2**18  # windows, at 17 bytes each
_FEW_PASS = 1 / 32  # of the windows, at the first bound
_WORTH_SAMPLING = 4  # a search with fewer windows than this many first excerpts is not sampled
_SAMPLED_LENGTHS, _LEAST_STRIDE = 8, 16  # pattern lengths for each match, and steps between samples
_SAMPLE_SECONDS, _MOST_SAMPLED = 0.5, 4096  # for the first threshold of a very long search


class Places(NamedTuple):
    segments: Array  # positions in the plan
    rows: Array
    ids: Array
    starts: Array
    distances: Array


class TopMatches:
    """The matches that may be among the best k, and the threshold that they give."""

    def __init__(self, k: int | None, limit: float) -> None:
        self.threshold, self.k = limit, k
        self._parts: list[Places] = []
        self._count = 0
        self._lock, self._sure = threading.Lock(), np.empty(0)

    def lower_threshold(self, distances: Array) -> None:
        """Take the distances of matches that will be added later. Any thread may call it."""
        with self._lock:
            self._sure = np.sort(np.append(self._sure, distances))[: self.k]
            if len(self._sure) == self.k:
                self.threshold = min(self.threshold, float(self._sure[-1]))

    def add(self, places: Places) -> None:
        self._parts.append(places)
        self._count += len(places.rows)
        if self.k is not None and self._count >= self.k:
            best = self.best()
            self._parts, self._count = [best], self.k
            self.threshold = min(self.threshold, float(best.distances[-1]))

    def best(self) -> Places:
        nothing = np.empty(0, np.int64)
        parts = self._parts or [Places(nothing, nothing, nothing, nothing, np.empty(0))]
        joined = Places(*map(np.concatenate, zip(*parts, strict=True)))
        order = np.lexsort((joined.starts, joined.ids, joined.distances))[: self.k]
        return Places(*(column[order] for column in joined))


class _Waiting:
    """One segment's windows that may be within the threshold and are not yet decided."""

    def __init__(self, scan: WindowScan, top: TopMatches, threads: int) -> None:
        self._scan, self._top, self._threads = scan, top, threads
        self._parts: list[Windows] = []
        self._count, self._most = 0, _MOST_WAITING

    def add(self, parts: Sequence[Windows]) -> None:
        """Take windows that follow all the earlier ones."""
        self._parts += parts
        self._count += sum(len(part.starts) for part in parts)

    def is_full(self) -> bool:
        return self._count > self._most

    def take_matches(self, stop: int | None) -> Windows:
        """The matches that no window from `stop` on can affect. None: no window will follow."""
        if not self._count:
            return NO_WINDOWS
        top, reach, windows = self._top, self._scan.pattern.reach, join_windows(self._parts)
        windows, matches = select(self._scan, windows, top.k, top.threshold, self._threads)
        if stop is None:
            return windows.at(matches)
        last = last_final(windows.starts, windows.distances, matches, reach, stop)
        rest = windows if last < 0 else windows.at(windows.starts > windows.starts[last] + reach)
        self._parts, self._count = [rest], len(rest.starts)
        self._most = max(_MOST_WAITING, 2 * self._count)  # so that a long chain takes linear time
        return windows.at(matches[matches <= last])


def _sampled_threshold(scan: WindowScan, k: int, is_slow: bool) -> float:
    """A distance that `k` matches are within, from evenly spaced windows."""
    pattern, edges = scan.pattern, scan.joined.edges
    if is_slow:
        count = min(int(_SAMPLE_SECONDS / pattern.seconds) + 1, _MOST_SAMPLED)
        starts = np.linspace(0, edges[-1], count, endpoint=False, dtype=np.int64)
    else:  # close together, so that one read serves many
        stop = min(edges[-1], _SAMPLED_LENGTHS * k * pattern.steps)
        starts = np.arange(0, stop, max(pattern.steps // 2, _LEAST_STRIDE))
    starts = np.unique(
        np.minimum(starts, edges[edges.searchsorted(starts, "right")] - pattern.steps)
    )
    if not len(starts := starts[~scan.joined.is_barred(starts)]):
        return np.inf
    sample = Windows(starts, scan.distances(starts), np.ones(len(starts), np.bool_))
    return threshold_from(sample, pattern.reach, k)


def find(
    segments: Sequence[Concatenation],
    ids_at: Sequence[Callable[[Array], Array]],
    pattern: WindowFilter,
    k: int | None,
    limit: float,
    cores: int,
) -> tuple[Places, Array]:
    """The best k matches within `limit`, by (distance, id, start), and the counts for `stats`.

    For each segment there is a concatenation, and a function that gives its rows' ids.
    """
    top, counts = TopMatches(k, limit), np.zeros(1 + len(pattern.stages), np.int64)
    largest, latest_counts = matching.excerpt_size(pattern), counts
    smallest = max(_FIRST_WINDOWS, int(_FIRST_SECONDS / pattern.seconds), pattern.batch)
    size = largest if k is None else min(max(smallest, k * pattern.steps), largest)
    # Excerpts that are too slow for one kernel call go one by one, and the threads share each.
    threads_each = cores if largest * pattern.seconds > parallel.CALL_SECONDS else 1
    most_threads = cores // threads_each
    reach = matching.UNLIMITED_REACH if k == 1 else pattern.reach
    total = sum(each.windows(pattern.steps) for each in segments)
    runner = PlainRunner(threads_each)
    if is_slow := may_take_hours(pattern, total, cores):
        runner = TimedRunner(threads_each, cores, pattern.steps, total)
        size = min(size, max(smallest, matching.FEWEST_PATTERNS * pattern.steps))  # to refuse soon
    # With no threshold, the pace of a slow search would say little about the whole of it.
    if k and (is_slow or (k > 1 and limit == np.inf and total > _WORTH_SAMPLING * size)):
        longest = max(segments, key=lambda each: int(each.edges[-1]))
        sampled = _sampled_threshold(WindowScan(pattern, longest, PlainRunner(cores)), k, is_slow)
        top.threshold = min(limit, sampled)

    def search_range(scan: WindowScan, span: tuple[int, int]) -> tuple[Windows, list[int]]:
        windows, passed = scan.within(scan.read(*span), span[0], top.threshold, reach)
        if k and len(windows.starts):
            sure = windows.exact  # for k = 1, the best match is at least as close as any window
            if k > 1:  # near an edge of the span, a window outside it may be better
                inside = (span[0] + reach <= windows.starts) & (windows.starts < span[1] - reach)
                sure = inside & local_minima(*windows, reach)
            top.lower_threshold(windows.distances[sure])
            windows = windows.at(windows.distances <= top.threshold)
        return windows, passed

    for segment, joined in enumerate(segments):
        scan = WindowScan(pattern, joined, runner)
        waiting = _Waiting(scan, top, most_threads)
        done, end = 0, int(joined.edges[-1]) - pattern.steps + 1
        while done < end:
            threads = most_threads if matching.worth_threads(pattern, size, latest_counts) else 1
            count = threads * (_EXCERPTS_A_THREAD if size >= largest and threads > 1 else 1)
            spans = [(first, min(first + size, end)) for first in range(done, end, size)[:count]]
            runner.begin(spans[-1][1] - done)
            found, passed = zip(
                *parallel.run(partial(search_range, scan), spans, threads), strict=True
            )
            waiting.add(found)
            latest_counts = np.add.reduce(passed)
            counts += latest_counts
            few_pass = latest_counts.item(1) < _FEW_PASS * latest_counts.item(0)
            size = min(size * (4 if few_pass else 2), matching.excerpt_size(pattern, few_pass))
            done = spans[-1][1]
            if done == end or waiting.is_full():
                matches = waiting.take_matches(None if done == end else done)
                rows, starts = joined.locate(matches.starts)
                ids = ids_at[segment](rows)
                top.add(Places(np.full(len(rows), segment), rows, ids, starts, matches.distances))
    best = top.best()
    # The counts are of the first pass, which may have set aside a window that became a match.
    counts[1:] = np.maximum(counts[1:], len(best.rows))
    return best, counts
