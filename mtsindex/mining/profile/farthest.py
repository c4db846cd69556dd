"""Finds discords, for functions.py: the window that is farthest from its neighbour, repeatedly.

Each window keeps an upper bound on that distance, from the blocks of columns that it has been
compared with. It is a *candidate* until that bound is under another window's exact distance.
"""

from collections.abc import Iterator

import numpy as np

from mtsindex.measures.joins import Join, Wanted
from mtsindex.mining.profile.joining import Joiner, clear_overlaps, searches_left
from mtsindex.runtime.arrays import Array

_GOLDEN = (5**0.5 - 1) / 2  # its multiples spread evenly, so that a few blocks sample all the data
_FURTHER = 4  # a candidate is expected to need this many times the blocks that it has had
_SAMPLES = 8  # windows in each length of one, in the search for a first distance to beat
_SHIFTED_VALUES = 2**17  # of the windows that one shift is tried on


def each_discord(joiner: Joiner) -> Iterator[tuple[int, float]]:
    """Each discord's position, and the distance to its neighbour."""
    search = _Search(joiner)
    while (start := search.farthest()) is not None:
        yield start, float(search.highs[start])
        clear_overlaps(search.free, start, joiner.windows.steps)


class _Search:
    def __init__(self, joiner: Joiner) -> None:
        self._joiner, self._all = joiner, joiner.windows.flags()
        self.free, self.highs = self._all.copy(), np.full(len(self._all), np.inf)
        self._exact = np.zeros_like(self._all)
        # How many of a join's blocks of columns each window has been compared with.
        self._blocks_done = {join: np.zeros(len(self._all), np.int32) for join in joiner.joins}

    def farthest(self) -> int | None:
        if not self._joiner.joins[0].shares_work:
            self._settle(-(-self._joiner.windows.steps // _SAMPLES))
        best = self._settle(1)
        return int(best[0]) if len(best) else None

    def _settle(self, stride: int) -> Array:
        """The farthest of every `stride`-th free window, or nothing if none has a neighbour."""
        (first, *tighter), counts = self._joiner.joins, list[int]()
        candidates = self._may_be_farthest(np.flatnonzero(self.free)[::stride])
        candidates = self._run_join(first, candidates, stride)
        while left := np.count_nonzero(~self._exact[candidates]):
            counts.append(int(left))
            if tighter and self._joiner.is_worth(tighter[0], counts):
                candidates, counts = self._run_join(tighter.pop(0), candidates, stride), []
            elif len(candidates := self._measure_highest(candidates, searches_left(counts))) > 1:
                candidates = self._try_shift(candidates)
        return candidates

    def _run_join(self, join: Join, candidates: Array, stride: int) -> Array:
        """Lower the bounds of these windows for as long as they are candidates. Gives those left.

        For the pace, each stands for `stride` windows.
        """
        blocks = self._joiner.blocks(np.flatnonzero(self._all), join.columns)
        done = self._blocks_done[join]

        def wanted(rows: Array) -> Wanted:
            return Wanted(self.highs[rows], floor)

        for number, at in enumerate((np.arange(len(blocks)) * _GOLDEN % 1).argsort()):
            if number.bit_count() == 1 and len(candidates) > 1:  # after 1, 2, 4, 8 and so on
                candidates = self._measure_highest(candidates, 0)
            floor = float(self.highs[candidates[self._exact[candidates]]].max(initial=0))
            rows = candidates[(done[candidates] == number) & ~self._exact[candidates]]
            ahead = min(len(blocks) - 1 - number, _FURTHER * (number + 1))
            after = float(ahead) * stride * len(rows) * join.columns
            for some, low, high in self._joiner.bounds(join, rows, blocks[at], wanted, after):
                self.highs[some] = np.minimum(self.highs[some], high)
                done[some] += (low > 0) | (high >= floor)  # or it may have left the block early
            candidates = self._may_be_farthest(candidates)
        return candidates

    def _may_be_farthest(self, starts: Array) -> Array:
        """The farthest of these that is exact, and the others that may come before it."""
        highs, exact = self.highs[starts], np.flatnonzero(self._exact[starts])
        if not len(exact):
            return starts
        best = exact[highs[exact].argmax()]
        may_lead = (highs > highs[best]) | ((highs == highs[best]) & (starts <= starts[best]))
        return starts.compress(may_lead)

    def _measure_highest(self, candidates: Array, more: float) -> Array:
        """Find the neighbour of the inexact window with the highest bound. Gives those left."""
        inexact = candidates[~self._exact[candidates]]
        start = int(inexact[self.highs[inexact].argmax()])
        other, self.highs[start] = self._joiner.neighbour(start, self._all, self.highs[start], more)
        self._exact[start], self.free[start], self._last = True, other >= 0, (start, other)
        return self._may_be_farthest(candidates[self.free[candidates]])

    def _try_shift(self, candidates: Array) -> Array:
        """Compare the windows after the last one measured with those after its neighbour.

        Exact distances settle ties that no bound can, as among the copies in a periodic signal.
        """
        (start, other), windows = self._last, self._joiner.windows
        length = max(windows.steps, windows.bound_measure.preparation.length)
        most = _SHIFTED_VALUES // (length * windows.bound_measure.channels) + 1
        rows = candidates[candidates.searchsorted(start) :][:most]
        rows = rows[rows + other - start < len(self._all)]
        if other < 0 or not len(rows := rows[self._all[rows + other - start]]):
            return candidates
        distances = windows.distances(rows, rows + other - start)
        self.highs[rows] = np.minimum(self.highs[rows], distances)
        return self._may_be_farthest(candidates)
