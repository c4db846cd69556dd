"""Decides, for searching.py, which worker searches which segments for which queries.

The segments lie end to end on a line, oldest first, and each worker has a stretch of it in
proportion to its threads. A segment that reaches into several stretches is searched by each of
their workers, for a share of the queries. So the work is even whatever the segments' sizes, and the
same segments and workers always give the same assignment.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mtsindex.runtime.arrays import Array

_GOLDEN = (5**0.5 - 1) / 2  # its multiples spread evenly, so similar queries go to all workers


class Share(NamedTuple):
    worker: int
    segments: list[int]
    queries: Array


class Assignment:
    """`sizes` has each segment's row count, and `threads` each worker's thread count."""

    def __init__(self, sizes: Sequence[int], threads: Sequence[int]) -> None:
        self._widths = np.array(sizes, np.float64) / max(sum(sizes), 1)
        self._starts = self._widths.cumsum() - self._widths
        self._cuts = np.cumsum(threads)[:-1] / sum(threads)

    def default_workers(self) -> Array:
        """The worker that searches each segment for a single query."""
        return self._workers_at(np.array([0.5])).ravel()

    def rounds(self, queries: int, wanted: Sequence[int]) -> tuple[list[Share], list[Share]]:
        """Two rounds that together search the `wanted` segments once for each query.

        In the first, each query goes to one worker, which finds a threshold for the second.
        With fewer queries than workers that would leave some idle, so all start at once.
        """
        if not wanted:
            return [], []
        segments, phases = np.array(wanted), (0.5 + _GOLDEN * np.arange(queries)) % 1
        workers = self._workers_at(phases)[:, segments]
        ends = self._widths[segments].cumsum()
        first_segments = ends[:-1].searchsorted(phases * ends[-1], "right")
        first_worker = workers[np.arange(queries), first_segments]
        early = (workers == first_worker[:, None]) | (queries <= len(self._cuts))
        return [*_shares(workers, early, segments)], [*_shares(workers, ~early, segments)]

    def _workers_at(self, phases: Array) -> Array:
        """(query, segment): the worker whose stretch has the query's point of the segment."""
        points = self._starts + phases[:, None] * self._widths
        return np.asarray(self._cuts.searchsorted(points, "right"))


def _shares(workers: Array, included: Array, segments: Array) -> Iterator[Share]:
    for worker in np.unique(workers[included]).tolist():
        mine = included & (workers == worker)
        used = mine.any(axis=0)
        patterns, which = np.unique(mine[:, used], axis=0, return_inverse=True)
        for at, pattern in enumerate(patterns):
            if pattern.any():
                yield Share(worker, segments[used][pattern].tolist(), np.flatnonzero(which == at))
