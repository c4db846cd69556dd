"""The order in which windows meet the bounds on DTW and Euclidean distance.

Piece means come first and single windows last. Between them come the FFT if nothing warps, and
otherwise ever smaller groups of windows. Which of these run changes the time, never the answer.
"""

import functools
import math
from collections import defaultdict
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from mtsindex.measures.base import Matcher, Measure
from mtsindex.measures.dtw.measure import WarpMatcher
from mtsindex.measures.dtw.recurrence import LANES
from mtsindex.measures.dtw.windows.fft import Correlator
from mtsindex.measures.dtw.windows.groups import SharedBand, bound_groups
from mtsindex.measures.dtw.windows.pattern import Pattern, pattern_of, shared_band
from mtsindex.measures.dtw.windows.pieces import sift_pieces
from mtsindex.measures.dtw.windows.single import bound_windows
from mtsindex.measures.overlaps import Contest, thin_out
from mtsindex.measures.segment_data import Corpus, Members, Source
from mtsindex.measures.windows import Probe, contest_of, unbounded
from mtsindex.runtime import parallel
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.memoize import cached_property
from mtsindex.runtime.parallel import CALL_SECONDS
from mtsindex.runtime.simd import WIDTH
from mtsindex.series.inputs import Layout
from mtsindex.series.packed import Packed, pack_one
from mtsindex.series.prepare import Prepared

Result = TypeVar("Result")

_FEWEST_GROUPS = 8  # in a pattern's length
_SMALLEST_GROUP = 4
_SAMPLED_GROUP = 32  # among groups this large, a few true distances lower the ceilings cheaply
_GROUP_CELL = 2.0  # the cost of a group's cell, in a window's
_WORTH_TRYING = 0.8  # the most that a size may cost, as a share of the next best choice
_CALL_OVERHEAD_SECONDS = 2e-5
_PIECE_SECONDS = 7e-10  # for one window
_FFT_VALUES = 150  # of one window, that take as long to compare as the FFT takes for one step
_LONGEST_REST = 16
_EMPTY = unbounded(np.empty(0, np.uint8), 0.0)


class _Habit:
    """Whether to try a bound. Each time that it fails to pay, it rests about twice as long."""

    def __init__(self) -> None:
        self._rest = self._left = 0

    def due(self) -> bool:
        self._left -= 1
        return self._left < 0

    def note(self, paid: bool) -> None:
        self._left = 0 if paid else self._rest
        self._rest = 0 if paid else min(2 * self._rest + 1, _LONGEST_REST)


def _part(contest: Contest, first: int, stop: int) -> Contest:
    return Contest._make([column[first:stop] for column in contest])


def _thinned(contest: Contest, reach: int) -> Contest:
    kept = thin_out(contest, reach)
    return _part(contest, 0, kept) if kept else _EMPTY


@functools.lru_cache(64)
def _bound_to(measure: Measure, layout: Layout, steps: int) -> Matcher[Any]:
    """The windows are what is compared, so their mean length is the pattern's."""
    window = Source(pack_one(np.empty((steps, 1))))
    return measure.bind(Corpus([Members(window)], layout, 1))


class WarpProbe(Probe):
    stages = ("piecewise", "lb_keogh")
    matcher: WarpMatcher

    def __init__(self, measure: Measure, items: Corpus, pattern: Packed) -> None:
        super().__init__(_bound_to(measure, items.layout, int(pattern.lengths()[0])), pattern)
        self._resamples = self.matcher.length not in (0, self.steps)
        self._bands: dict[int, SharedBand] = {}
        self._habits: defaultdict[int, _Habit] = defaultdict(_Habit)  # by group size; 0 for pieces

    @cached_property
    def seconds(self) -> float:
        channels, pair = self.matcher.channels, self.matcher.pair_seconds(self.steps, self.steps)
        if self._resamples:
            return 4e-9 * max(self.steps, self.matcher.length) * channels + pair
        return 2e-10 * self.steps * channels + pair if self._warps else 2e-8 * channels

    @cached_property
    def _pattern(self) -> Pattern:
        steps, matcher = self.steps, self.matcher
        values = self.features.values[: steps * matcher.channels].reshape(steps, -1)
        return pattern_of(values, matcher.preparation.normalize, matcher.window)

    @cached_property
    def _warps(self) -> bool:
        return self._pattern.envelope.widest > 1

    @cached_property
    def _correlator(self) -> Correlator:
        return Correlator(self._pattern.values, self._pattern.target)

    @cached_property
    def _groups(self) -> list[tuple[int, float]]:
        """The sizes of groups, largest first, each with a group's cost in single windows."""
        steps, widest, groups = self.steps, self._pattern.envelope.widest, []
        size = steps // _FEWEST_GROUPS
        while size >= _SMALLEST_GROUP:
            cells = (steps + size) * min(widest + size, steps)
            groups.append((size, _GROUP_CELL * cells / (steps * widest)))
            size //= 2
        return groups

    def _costs(self, windows: int) -> list[float]:
        """In single windows: of each size of group, and then of the windows one by one."""
        costs = [-(-windows // (size * WIDTH)) * WIDTH * cost for size, cost in self._groups]
        return [*costs, -(-windows // LANES) * LANES]

    def sift(
        self, block: Prepared, kinds: Array, limit: float, reach: int, threads: int
    ) -> tuple[Contest, list[int]]:
        if self._resamples:
            contest = unbounded(kinds, limit)
            return contest, [len(contest.starts)] * 2
        contest = self._by_pieces(block, kinds, limit)
        past_pieces, past_keogh = len(contest.starts), 0
        if self._warps:
            contest, past_keogh = self._by_groups(block, contest, reach, threads)
        elif past_pieces * (self.steps + 64) > _FFT_VALUES * (len(kinds) + self.steps + 1024):
            self._correlator.bound(block, contest)
            contest = _thinned(contest, reach)
        if len(contest.starts):
            past_keogh += self._singly(block, contest, 1, threads)
            contest = _thinned(contest, reach)
        return contest, [past_pieces, min(max(past_keogh, len(contest.starts)), past_pieces)]

    def _by_pieces(self, block: Prepared, kinds: Array, limit: float) -> Contest:
        pattern, habit = self._pattern, self._habits[0]
        if not habit.due():
            return unbounded(kinds, limit)
        starts, lows = sift_pieces(block, kinds, pattern.target, pattern.outline, limit)
        if self._warps and limit < math.inf:
            saved = min(self._costs(len(kinds))) - min(self._costs(len(starts)))
            spent = _PIECE_SECONDS * len(kinds) * len(pattern.outline.means)
            habit.note(saved * self.seconds > spent or not len(starts))
        return contest_of(starts, lows, kinds, limit)

    def _by_groups(
        self, block: Prepared, contest: Contest, reach: int, threads: int
    ) -> tuple[Contest, int]:
        """Also returns how many of the windows that it sampled passed LB_Keogh."""
        sampled = 0
        if len(contest.starts) * self.seconds < _CALL_OVERHEAD_SECONDS:
            return contest, sampled
        if len(contest.starts) > 4 * LANES and contest.ceilings[0] == math.inf:
            sampled += self._singly(block, contest, max(self.steps // 16, 8), threads)
            contest = _thinned(contest, reach)
        costs = self._costs(len(contest.starts))
        for level, (size, _) in enumerate(self._groups):
            cost, otherwise = costs[level], min(costs[level + 1 :])
            if cost >= _WORTH_TRYING * otherwise or not self._habits[size].due():
                continue
            self._grouped(block, contest, size, threads)
            contest = _thinned(contest, reach)
            if not len(contest.starts):
                self._habits[size].note(True)
                break
            if size >= _SAMPLED_GROUP and len(contest.starts) > 4 * LANES:
                stride = min(size, len(contest.starts) // LANES + 1)
                sampled += self._singly(block, contest, stride, threads)
                contest = _thinned(contest, reach)
            costs = self._costs(len(contest.starts))
            self._habits[size].note(cost + min(costs[level + 1 :]) < otherwise)
        return contest, sampled

    def _grouped(self, block: Prepared, contest: Contest, size: int, threads: int) -> None:
        if size not in self._bands:
            self._bands[size] = shared_band(self._pattern, size)
        target, band = self._pattern.target, self._bands[size]
        self._in_parts(lambda part: bound_groups(block, part, target, band), contest, size, threads)

    def _singly(self, block: Prepared, contest: Contest, stride: int, threads: int) -> int:
        target, envelope, band = self._pattern.target, self._pattern.envelope, self.matcher.window

        def bound(part: Contest) -> int:
            return bound_windows(block, part, stride, target, envelope, band)

        return sum(self._in_parts(bound, contest, stride, threads))

    def _in_parts(
        self, bound: Callable[[Contest], Result], contest: Contest, stride: int, threads: int
    ) -> list[Result]:
        """Apply a bound that works on one window in `stride`, in calls of a bounded time."""
        count = len(contest.starts)
        batches = min(CALL_SECONDS / self.seconds, count / stride / threads + LANES) // LANES
        size = stride * LANES * max(int(batches), 1)
        if count <= size:
            return [bound(contest)]
        parts = [_part(contest, first, first + size) for first in range(0, count, size)]
        return parallel.run(bound, parts, threads)
