"""Finds the windows of a stream's latest steps that are near each pattern, for monitor.py.

Patterns of one length can share the work on the stream, if their measure has a `SharedFilter`. That
is quicker unless their own first bound rules out nearly everything. So now and then one of them is
scanned on its own, to see how much that rules out. The choice changes the time, never the answer.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mtsindex.measures.windows import SharedFilter, WindowFilter
from mtsindex.runtime import parallel
from mtsindex.runtime.arrays import Array
from mtsindex.search.subsequences.matching import (
    Concatenation,
    Excerpt,
    Windows,
    WindowScan,
    scan_seconds,
    worth_threads,
)
from mtsindex.search.subsequences.runner import PlainRunner

_SCAN_SECONDS = 4e-5  # for the calls that scan one pattern on its own
_TRIAL_EVERY = 4  # scans
_FEW_WINDOWS = 64  # that pass a shared filter; more go through the pattern's own filter first
_ONE_THREAD = PlainRunner(1)

Found = list[tuple[int, Windows]]  # by pattern; only those that have some


@dataclass
class _Sharing:
    filter: SharedFilter
    members: Array  # its patterns, by their positions in the monitor
    unpruned: float = 1.0  # the share of recent windows that passed a pattern's own first bound
    scans: int = 0


class _Task(NamedTuple):
    patterns: Sequence[int]
    sharing: _Sharing | None


class Patterns:
    """A monitor's patterns, with its threshold."""

    def __init__(self, filters: Sequence[WindowFilter], threshold: float, threads: int) -> None:
        self._filters, self._threshold, self._threads = filters, threshold, threads
        by_length = defaultdict(list)
        for at, each in enumerate(filters):
            by_length[each.steps].append(at)
        self._sharing: dict[int, _Sharing] = {}  # by length
        for steps, members in by_length.items():
            alike = [filters[at] for at in members]
            if len(alike) > 1 and (shared := alike[0].shared(alike, threshold)):
                self._sharing[steps] = _Sharing(shared, np.array(members))

    def scan(
        self, joined: Concatenation, due: list[int], firsts: Array, counts: Array
    ) -> tuple[Found, Array]:
        """The windows within the threshold, each exact, and `counts` with these windows added.

        Each pattern in `due` is compared from its start in `firsts` to the end of `joined`.
        """
        typical, position = self._filters[due[0]], int(joined.edges[-1])
        earliest = min(position - 1, int(firsts[due].min()))
        excerpt = joined.read(typical.bound_measure, earliest, position)

        def run(task: _Task) -> tuple[Found, list[int]]:
            if task.sharing:
                return self._together(joined, excerpt, task.sharing, task.patterns, firsts)
            (at,) = task.patterns
            scan = WindowScan(self._filters[at], joined, _ONE_THREAD)
            new, passed = scan.within(excerpt, int(firsts[at]), self._threshold, 0)
            if passed[0] and (sharing := self._sharing.get(scan.pattern.steps)):
                sharing.unpruned += (passed[1] / passed[0] - sharing.unpruned) / 2
            return [(at, new)] if len(new.starts) else [], passed

        windows = position - typical.steps + 1 - int(firsts[due[0]])
        threads = self._threads if worth_threads(typical, windows, counts) else 1
        tasks = self._tasks(due, windows, threads)
        found, passed = zip(*parallel.run(run, tasks, threads), strict=True)
        return [each for part in found for each in part], counts + np.add.reduce(passed)

    def _tasks(self, due: list[int], windows: int, threads: int) -> list[_Task]:
        by_length, alone, tasks = defaultdict(list), [], []
        for at in due:
            by_length[self._filters[at].steps].append(at)
        for steps, alike in by_length.items():
            sharing, typical = self._sharing.get(steps), self._filters[alike[0]]
            if sharing:
                size = min(-(-len(alike) // threads), sharing.filter.most_patterns)
                each = _SCAN_SECONDS + scan_seconds(typical, windows, sharing.unpruned)
            if not sharing or sharing.filter.seconds(windows, size) > size * each:
                alone += alike
                continue
            trial, turn = divmod(sharing.scans, _TRIAL_EVERY)
            sharing.scans += 1
            if not turn:
                alone.append(alike.pop(trial % len(alike)))
            tasks += [_Task(alike[at : at + size], sharing) for at in range(0, len(alike), size)]
        return tasks + [_Task([at], None) for at in alone]

    def _together(
        self,
        joined: Concatenation,
        excerpt: Excerpt,
        sharing: _Sharing,
        patterns: Sequence[int],
        firsts: Array,
    ) -> tuple[Found, list[int]]:
        typical, own, found = self._filters[patterns[0]], firsts[patterns], []
        first = int(own.min())
        kept = np.arange(first, joined.edges[-1] - typical.steps + 1) >= own[:, None]
        windows, rows = int(np.count_nonzero(kept)), sharing.members.searchsorted(patterns)
        sharing.filter.rule_out(excerpt.prepared, first - excerpt.first, rows, kept)
        for row in np.flatnonzero(kept.any(axis=1)).tolist():
            scan = WindowScan(self._filters[patterns[row]], joined, _ONE_THREAD)
            starts = first + np.flatnonzero(kept[row])
            if len(starts) > _FEW_WINDOWS:
                new = scan.again(starts, self._threshold, 0, True)
            else:
                new = Windows(starts, scan.distances(starts), np.ones(len(starts), np.bool_))
                new = new.at(new.distances <= self._threshold)
            if len(new.starts):
                found.append((patterns[row], new))
        return found, [*[windows] * len(typical.stages), int(np.count_nonzero(kept))]
