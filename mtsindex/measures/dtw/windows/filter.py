"""The window filter of DTW and Euclidean distance, which search/subsequences/matching.py calls.

Piece means come first and single windows last. Between them come the FFT if nothing warps, and
otherwise ever smaller groups of windows. Under standardised Euclidean distance, blocks.py can take
the place of them all. Which of these run changes the time, never the answer.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from mtsindex.measures.dtw.cells import count_cells
from mtsindex.measures.dtw.recurrence import LANES
from mtsindex.measures.dtw.windows import blocks, correlation
from mtsindex.measures.dtw.windows.fft import Correlator
from mtsindex.measures.dtw.windows.groups import GROUP_DIVISOR, SharedBand, bound_groups
from mtsindex.measures.dtw.windows.pattern import Pattern, pattern_of, shared_band
from mtsindex.measures.dtw.windows.pieces import bound_pieces
from mtsindex.measures.dtw.windows.shared import MOST_VALUES, SharedDtwFilter
from mtsindex.measures.dtw.windows.single import bound_windows
from mtsindex.measures.overlaps import Candidates, prune_candidates
from mtsindex.measures.windows import (
    DISTINCT,
    Bounds,
    Runner,
    SharedFilter,
    WindowFilter,
    all_candidates,
    as_prepared,
    candidates_at,
    is_prepared,
    unbounded,
)
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.memoize import cached_property
from mtsindex.runtime.parallel import CALL_SECONDS
from mtsindex.runtime.simd import WIDTH
from mtsindex.series.packed import Packed
from mtsindex.series.prepare import STANDARDIZED, Prepared

if TYPE_CHECKING:
    from mtsindex.measures.dtw.measure import BoundDTW

_SMALLEST_GROUP = 4  # windows
_SAMPLED_GROUP = 32  # among groups this large, a few true distances lower the ceilings cheaply
_GROUP_CELL = 2.0  # a group's DTW cell costs this many ordinary cells
_WORTH_TRYING = 0.8  # the most that a size may cost, as a share of the next best choice
_CALL_OVERHEAD_SECONDS = 2e-5  # less work than this is not worth grouping
_PIECE_SECONDS = 7e-10  # for one window
_FFT_VALUES = 150  # the FFT's cost for each step, in values compared directly
_BLOCK_VALUES = 8  # and that of blocks.py
_MOST_IN_DOUBT = 4  # windows in each pattern length after blocks.py; up to 2 may be matches
_LONG_PIECE = 16  # steps, from which correlation.py was quicker than blocks.py on walks
_LEAST_BATCH = 1 / 3  # of its lanes that blocks.py must fill
_MOST_SKIPS = 16  # excerpts for which a bound is skipped
_EMPTY = all_candidates(np.empty(0, np.uint8), 0.0)


class _Backoff:
    """Whether to try a bound. Each time it saves no time, it is skipped about twice as long."""

    def __init__(self) -> None:
        self._skips = self._left = self._windows = 0

    def should_try(self, windows: int) -> bool:
        """Skips are counted in windows, so that a small excerpt does not decide for large ones."""
        self._left, self._windows = self._left - windows, windows
        return self._left < 0

    def record(self, saved_time: bool, ruled_out_any: bool = True) -> None:
        self._skips = self._skips if ruled_out_any else max(self._skips, _MOST_SKIPS // 2)
        self._left = 0 if saved_time else self._skips * self._windows
        self._skips = 0 if saved_time else min(2 * self._skips + 1, _MOST_SKIPS)


def _part(candidates: Candidates, first: int, stop: int) -> Candidates:
    return Candidates._make([column[first:stop] for column in candidates])


def _pruned(reach: int, lows_by_start: Array, candidates: Candidates) -> Candidates:
    kept = prune_candidates(candidates, reach, lows_by_start)
    return _part(candidates, 0, kept) if kept else _EMPTY


class DtwWindowFilter(WindowFilter):
    stages = ("piecewise", "lb_keogh")
    bound_measure: "BoundDTW"

    def __init__(self, bound_measure: "BoundDTW", pattern: Packed) -> None:
        super().__init__(bound_measure, pattern)
        self._resamples = self.bound_measure.length not in (0, self.steps)
        self._stride = max(self.steps // 16, 8)  # between sampled windows
        self._bands: dict[int, SharedBand] = {}
        self._backoffs: dict[int | str, _Backoff] = defaultdict(_Backoff)  # by name or group size

    @cached_property
    def seconds(self) -> float:
        channels = self.bound_measure.channels
        pair = self.bound_measure.pair_seconds(self.steps, self.steps)
        if self._resamples:
            return 4e-9 * max(self.steps, self.bound_measure.length) * channels + pair
        return 2e-10 * self.steps * channels + pair if self._warps else 2e-8 * channels

    @cached_property
    def _pattern(self) -> Pattern:
        steps, bound_measure = self.steps, self.bound_measure
        values = self.features.values[: steps * bound_measure.channels].reshape(steps, -1)
        return pattern_of(values, bound_measure.preparation.normalize, bound_measure.band_cells)

    @cached_property
    def _warps(self) -> bool:
        return count_cells(self.bound_measure.band_cells, self.steps, self.steps) > self.steps

    @cached_property
    def _correlator(self) -> Correlator:
        return Correlator(self._pattern.values, self._pattern.target)

    @cached_property
    def _correlates(self) -> bool:
        """Whether this is standardised Euclidean distance."""
        is_standardized = self.bound_measure.preparation.normalize == STANDARDIZED
        return is_standardized and not self._resamples and not self._warps

    @cached_property
    def batch(self) -> int:
        size = self._correlates and blocks.block_size(self.steps)
        return size and blocks.batch_windows(self.steps, size)

    @cached_property
    def _spectra(self) -> blocks.Spectra:
        return blocks.spectra_of(self.features.series(0), blocks.block_size(self.steps))

    @cached_property
    def _shifted(self) -> correlation.ShiftedPieces | None:
        if not self._correlates or self.steps < correlation.FEWEST_STEPS:
            return None
        return correlation.shifted_pieces(self.features.series(0))

    @cached_property
    def _groups(self) -> list[tuple[int, float]]:
        """The sizes of groups, largest first, each with a group's cost in single windows."""
        steps, widest, groups = self.steps, self._pattern.envelope.widest, []
        size = steps // GROUP_DIVISOR
        while size >= _SMALLEST_GROUP:
            cells = (steps + size) * min(widest + size, steps)
            groups.append((size, _GROUP_CELL * cells / (steps * widest)))
            size //= 2
        return groups

    def _costs(self, windows: int) -> list[float]:
        """In single windows: of each size of group, and then of the windows one by one."""
        costs = [-(-windows // (size * WIDTH)) * WIDTH * cost for size, cost in self._groups]
        return [*costs, -(-windows // LANES) * LANES]

    def bounds(
        self, excerpt: Prepared, kinds: Array, limit: float, reach: int, runner: Runner
    ) -> Bounds:
        if self._resamples:
            return unbounded(kinds == DISTINCT, len(self.stages))
        by_blocks = self.batch and not self._prefers_pieces(excerpt, len(kinds), limit)
        if by_blocks and (found := self._by_blocks(excerpt, kinds, limit, reach, runner)):
            return found
        excerpt = as_prepared(excerpt)
        candidates = self._by_pieces(excerpt, kinds, limit)
        starts, past_pieces, past_keogh = candidates.starts.copy(), len(candidates.starts), 0
        if not past_pieces:
            return Bounds(starts, candidates.lows, starts, [0, 0])
        lows_by_start = np.empty(len(kinds))  # every candidate is pruned at least once
        pruned = partial(_pruned, reach, lows_by_start)
        if self._warps:
            candidates, past_keogh = self._by_groups(excerpt, candidates, pruned, runner)
        else:
            candidates, past_keogh = self._by_fft(excerpt, candidates, pruned, reach, runner)
        if len(candidates.starts):
            past_keogh += self._bound_singly(excerpt, candidates, 1, runner)
            candidates = pruned(candidates)
        passed = [past_pieces, min(max(past_keogh, len(candidates.starts)), past_pieces)]
        return Bounds(starts, lows_by_start[starts], candidates.starts, passed)

    def shared(self, alike: Sequence[Self], limit: float) -> SharedFilter | None:
        is_short = self.steps * self.bound_measure.channels <= MOST_VALUES
        if self._resamples or not (is_short and self._warps and limit < math.inf):
            return None
        prepared = np.stack([each.features.series(0) for each in alike])
        return SharedDtwFilter(prepared, self._pattern, limit, self.seconds)

    def _prefers_pieces(self, excerpt: Prepared, windows: int, limit: float) -> bool:
        """Whether correlation.py is the quicker, as it is if a smooth pattern has close matches."""
        shifted = limit < math.inf and is_prepared(excerpt) and self._shifted
        is_smooth = bool(shifted and shifted.sums.shape[2] >= _LONG_PIECE)
        return is_smooth and self._backoffs["pieces"].should_try(windows)

    def _by_blocks(
        self, excerpt: Prepared, kinds: Array, limit: float, reach: int, runner: Runner
    ) -> Bounds | None:
        """None if too few windows are wanted, or if float32 leaves too many in doubt."""
        backoff, windows = self._backoffs["blocks"], len(kinds)
        if windows < _LEAST_BATCH * self.batch or not backoff.should_try(windows):
            return None
        if np.count_nonzero(kinds) * self.steps < _BLOCK_VALUES * windows:
            return None
        found = blocks.bound_blocks(excerpt.values, kinds, self._spectra, limit, reach >= windows)
        starts, lows_by_start = found.starts.copy(), np.empty(windows)
        found = _pruned(reach, lows_by_start, found)
        backoff.record(is_tight := len(found.starts) * self.steps < _MOST_IN_DOUBT * windows)
        if not is_tight:
            return None
        # Distances near 0 cancel in blocks.py, but not when a window is bounded on its own.
        if len(found.starts) > LANES and (loose := found.highs > 2 * found.lows).sum() > LANES:
            found.highs[loose] = np.inf
            self._bound_singly(as_prepared(excerpt), found, 1, runner)
            found = _pruned(reach, lows_by_start, found)
        return Bounds(starts, lows_by_start[starts], found.starts, [len(starts), len(found.starts)])

    def _by_pieces(self, excerpt: Prepared, kinds: Array, limit: float) -> Candidates:
        pattern, backoff = self._pattern, self._backoffs["pieces"]
        if self._shifted and len(kinds):
            scaled, shifted = pattern.target[:], self._shifted[:]
            found = correlation.bound_correlations(excerpt.values, kinds, scaled, shifted, limit)
            backoff.record(len(found[0]) * self.steps < _BLOCK_VALUES * len(kinds))
            return candidates_at(*found, limit)
        if not backoff.should_try(len(kinds)):
            return all_candidates(kinds, limit)
        starts, lows = bound_pieces(excerpt, kinds, pattern.target, pattern.piece_means, limit)
        if self._warps and limit < math.inf:
            saved = min(self._costs(len(kinds))) - min(self._costs(len(starts)))
            ruled_out_any = len(starts) < int(np.count_nonzero(kinds))
            spent = _PIECE_SECONDS * len(kinds) * len(pattern.piece_means.means)
            backoff.record(saved * self.seconds > spent or not len(starts), ruled_out_any)
        return candidates_at(starts, lows, limit)

    def _by_fft(
        self,
        excerpt: Prepared,
        candidates: Candidates,
        pruned: Callable[[Candidates], Candidates],
        reach: int,
        runner: Runner,
    ) -> tuple[Candidates, int]:
        """If many windows are left. Where only the closest matters, a sample may rule them out."""
        steps = excerpt.offsets.item(-1) // excerpt.channels
        backoff, sampled = self._backoffs["samples"], 0
        # Interleaved channels take twice as long for each value to prepare window by window.
        most = _FFT_VALUES * (steps + 1024) / (self.steps + 64) / min(excerpt.channels, 2)
        if len(candidates.starts) > most and reach >= steps and backoff.should_try(steps):
            sampled = self._bound_singly(excerpt, candidates, self._stride, runner)
            candidates = pruned(candidates)
            backoff.record(len(candidates.starts) <= most)
        if len(candidates.starts) > most:
            self._correlator.bound(excerpt, candidates)
            candidates = pruned(candidates)
        return candidates, sampled

    def _by_groups(
        self,
        excerpt: Prepared,
        candidates: Candidates,
        pruned: Callable[[Candidates], Candidates],
        runner: Runner,
    ) -> tuple[Candidates, int]:
        """Also returns how many of the windows that it sampled passed LB_Keogh."""
        sampled = 0
        if len(candidates.starts) * self.seconds < _CALL_OVERHEAD_SECONDS:
            return candidates, sampled
        if len(candidates.starts) > 4 * LANES and candidates.ceilings[0] == math.inf:
            sampled += self._bound_singly(excerpt, candidates, self._stride, runner)
            candidates = pruned(candidates)
        windows = len(candidates.starts)
        costs, has_failed = self._costs(windows), False
        for level, (size, _) in enumerate(self._groups):
            cost, otherwise = costs[level], min(costs[level + 1 :])
            if cost >= _WORTH_TRYING * otherwise or not self._backoffs[size].should_try(windows):
                continue
            self._bound_groups(excerpt, candidates, size, runner)
            candidates = pruned(candidates)
            if not len(candidates.starts):
                self._backoffs[size].record(True)
                break
            if size >= _SAMPLED_GROUP and len(candidates.starts) > 4 * LANES:
                stride = min(size, len(candidates.starts) // LANES + 1)
                sampled += self._bound_singly(excerpt, candidates, stride, runner)
                candidates = pruned(candidates)
            costs = self._costs(len(candidates.starts))
            saved_time = cost + min(costs[level + 1 :]) < otherwise
            if saved_time or not has_failed:  # once that size is skipped, this one may save time
                self._backoffs[size].record(saved_time)
            has_failed = not saved_time
        return candidates, sampled

    def _bound_groups(
        self, excerpt: Prepared, candidates: Candidates, size: int, runner: Runner
    ) -> None:
        if size not in self._bands:
            self._bands[size] = shared_band(self._pattern, size)
        target, band = self._pattern.target, self._bands[size]
        self._in_parts(lambda c: bound_groups(excerpt, c, target, band), candidates, size, runner)

    def _bound_singly(
        self, excerpt: Prepared, candidates: Candidates, stride: int, runner: Runner
    ) -> int:
        """Bound every `stride`-th window on its own. Returns how many passed LB_Keogh."""
        target, envelope = self._pattern.target, self._pattern.envelope

        def bound(part: Candidates) -> int:
            return bound_windows(excerpt, part, stride, target, envelope)

        return sum(self._in_parts(bound, candidates, stride, runner))

    def _in_parts(
        self,
        bound: Callable[[Candidates], Any],
        candidates: Candidates,
        stride: int,
        runner: Runner,
    ) -> list[Any]:
        """Apply a bound that works on one window in `stride`, in calls of a bounded time."""
        count = len(candidates.starts)
        batches = min(CALL_SECONDS / self.seconds, count / stride / runner.threads + LANES) // LANES
        size = stride * LANES * max(int(batches), 1)
        firsts = range(0, count, size)
        parts = (
            [candidates] if count <= size else [_part(candidates, at, at + size) for at in firsts]
        )
        return runner.run(bound, parts, size / stride * self.seconds)
