"""Bounds and exact distances of the windows of a concatenation, for find.py and monitor.py."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from mtsindex.measures.base import BoundMeasure
from mtsindex.measures.windows import (
    DISTINCT,
    NO_WINDOW,
    REPEAT,
    Runner,
    WindowFilter,
    is_prepared,
    mark_repeats,
    window_kinds,
)
from mtsindex.runtime import parallel
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.simd import WIDTH
from mtsindex.series.packed import Packed
from mtsindex.series.prepare import AS_GIVEN, Preparation, Prepared, prepare

UNLIMITED_REACH = 2**62  # for when only the closest window matters

_WORTH_A_THREAD_SECONDS = 2e-4  # less work than this is not handed to another thread
_READ_SECONDS = 4e-9  # for one value
_TYPICAL_SHARE = 0.25  # the share of a whole distance that a window costs once past the first bound
_EXCERPT_STEPS, _EXCERPT_VALUES = 2**16, 2**18  # larger excerpts need fewer calls, but more memory
_BATCHED_VALUES = 2**21  # for a filter with a `batch`, whose excerpts are seldom copied
FEWEST_PATTERNS = 4  # an excerpt's least size in pattern lengths, since excerpts overlap by one
_USUAL_PATTERNS = 16  # and its least if memory allows, so that a filter's batches are full
_WELL_PRUNED_GROWTH = 4  # times as many steps; 8 and 16 were no quicker on a walk
_REFINED_VALUES = 2**17  # prepared at a time for exact distances
_BLOCK = 16  # the float64 kernel's lanes: this many windows cost the same as one


class Excerpt(NamedTuple):
    first: int  # the position of its first step
    prepared: Prepared


class Windows(NamedTuple):
    starts: Array  # rising positions
    distances: Array  # lower bounds, where not `exact`
    exact: Array

    def at(self, which: Array | slice) -> "Windows":
        return Windows(self.starts[which], self.distances[which], self.exact[which])


NO_WINDOWS = Windows(np.empty(0, np.int64), np.empty(0), np.empty(0, np.bool_))


def join_windows(parts: Sequence[Windows]) -> Windows:
    parts = [part for part in parts if len(part.starts)] or [NO_WINDOWS]
    return parts[0] if len(parts) == 1 else Windows(*map(np.concatenate, zip(*parts, strict=True)))


class Concatenation(NamedTuple):
    """Stretches of series end to end: that of `rows[i]` has positions `edges[i]` to `edges[i + 1]`.

    No window crosses an edge, so those of two series are too far apart to overlap.
    """

    spans: Callable[[Array, Array, Array], tuple[Packed, Array]]  # `windows.spans`, of the series
    rows: Array
    edges: Array
    firsts: Array  # the step of its series at which each stretch begins
    barred: Array  # no window may start from `barred[0]` to before `barred[1]`, and so on in pairs

    def locate(self, positions: Array) -> tuple[Array, Array]:
        """Each position's row, and its step in that row."""
        at = self.edges.searchsorted(positions, "right") - 1
        return self.rows[at], positions - self.edges[at] + self.firsts[at]

    def windows(self, steps: int) -> int:
        """How many there are of this length, not counting the barred."""
        barred = (self.barred[1::2] - self.barred[::2]).sum()
        return int(self.edges[-1] - self.edges[0] - len(self.rows) * (steps - 1) - barred)

    def is_barred(self, positions: Array) -> Array:
        barred: Array = self.barred.searchsorted(positions, "right") % 2 == 1
        return barred

    def read(
        self, bound: BoundMeasure[Any], first: int, stop: int, as_stored: bool = False
    ) -> Excerpt:
        """Positions `first:stop`, with channels chosen and scaled. Patterns can share it.

        Values that need no change are not copied, and with `as_stored` they may stay float32 and
        unpadded. They may be a read-only mapping, which no kernel may write to.
        """
        low, high = self.edges.searchsorted((first + 1, stop)).tolist()
        if low == high:  # the next steps, if there are any, stand in for the padding
            span = np.array([first, min(stop + WIDTH, self.edges[high])])
            span += self.firsts[low - 1] - self.edges[low - 1]
            series, rows = self.spans(self.rows[low - 1 : low], span[:1], span[1:])
            values, edges = series.series(0).reshape(-1), np.array([first, stop])
        else:
            shifts = self.firsts[low - 1 : high] - self.edges[low - 1 : high]
            edges = np.concatenate([[first], self.edges[low:high], [stop]])
            spanned = self.rows[low - 1 : high], edges[:-1] + shifts, edges[1:] + shifts
            series, rows = self.spans(*spanned)
            values = _end_to_end(series, rows)
        excerpt = Prepared(values, (edges - first) * bound.channels, bound.channels)
        selection = _selection(bound, series)
        is_usable = len(values) if as_stored else is_prepared(excerpt)
        if not is_usable or len(selection.channels) or len(selection.scale):
            excerpt = Prepared(prepare(series, rows, selection).values, *excerpt[1:])
        return Excerpt(first, excerpt)

    def features(self, bound: BoundMeasure[Any], starts: Array, steps: int) -> Any:
        """The measure's features of the windows at `starts`."""
        rows, firsts = self.locate(starts)
        return bound.features(*self.spans(rows, firsts, firsts + steps))


def _end_to_end(series: Packed, rows: Array) -> Array:
    """The rows' values and up to WIDTH more, if they lie so in one array. Otherwise it is empty.

    `series` comes from `spans`, where a row's offsets in the other type are both 0. So a row of
    another type than the first never seems to begin where its neighbour ends.
    """
    values, offsets = series[:2] if series.offsets32[rows[0] + 1] else series[2:4]
    firsts, stops = offsets[rows], offsets[rows + 1]
    are_adjacent = (firsts[1:] == stops[:-1]).all()
    return values[firsts[0] : stops[-1] + WIDTH if are_adjacent else 0]


def _selection(bound: BoundMeasure[Any], series: Packed) -> Preparation:
    channels, scale, _, _ = bound.preparation_for(series)
    return Preparation(channels, scale, 0, AS_GIVEN)


def excerpt_size(pattern: WindowFilter, few_pass: bool = False) -> int:
    """How many windows to take at a time, so that memory is bounded and Ctrl-C lands soon.

    If `few_pass` the first bound, the calls for an excerpt would cost more than its windows.
    """
    growth, channels = _WELL_PRUNED_GROWTH if few_pass else 1, pattern.bound_measure.channels
    fitting = min(_EXCERPT_STEPS * growth, _EXCERPT_VALUES // channels)
    if batch := pattern.batch:
        batches = min(_EXCERPT_STEPS * growth, _BATCHED_VALUES // channels) // batch
        fitting = batches * batch or fitting
    quick = max(int(parallel.CALL_SECONDS / pattern.seconds), _USUAL_PATTERNS * pattern.steps)
    return max(min(fitting, quick), FEWEST_PATTERNS * pattern.steps)


def scan_seconds(pattern: WindowFilter, windows: int, unpruned: float) -> float:
    """A rough time for this many windows, of which the share `unpruned` passes the first bound."""
    reading = _READ_SECONDS * pattern.bound_measure.channels
    return windows * (reading + unpruned * pattern.seconds * _TYPICAL_SHARE)


def worth_threads(pattern: WindowFilter, windows: int, counts: Array) -> bool:
    """Whether this many windows are worth another thread, if pruned as in `counts` so far."""
    unpruned = counts.item(1) / counts.item(0) if counts[0] else 1
    return scan_seconds(pattern, windows, unpruned) > _WORTH_A_THREAD_SECONDS


class WindowScan(NamedTuple):
    """One pattern against the windows of one concatenation."""

    pattern: WindowFilter
    joined: Concatenation
    runner: Runner

    def read(self, first: int, stop: int) -> Excerpt:
        """The steps of the windows that start in `first:stop`."""
        pattern, stop = self.pattern, stop + self.pattern.steps - 1
        return self.joined.read(pattern.bound_measure, first, stop, pattern.batch > 0)

    def within(
        self, excerpt: Excerpt, first: int, limit: float, reach: int
    ) -> tuple[Windows, list[int]]:
        """The excerpt's windows from `first` on that may be within `limit`.

        Each that may be the best within `reach` has its exact distance. The counts are of all the
        windows, and then of those that passed each stage.
        """
        kinds, count = window_kinds(excerpt.prepared, self.pattern.steps, first - excerpt.first)
        if len(self.joined.barred):
            cuts = np.concatenate([[0], self.joined.barred - excerpt.first, [len(kinds)]])
            sizes = np.diff(cuts.clip(0, len(kinds)))
            kinds[np.repeat(np.arange(len(sizes)) % 2 == 1, sizes)] = NO_WINDOW
            count = int(np.count_nonzero(kinds))
        windows, passed = self._bound(excerpt, kinds, limit, reach, True)
        return windows, [count, *passed]

    def again(self, starts: Array, limit: float, reach: int, measure: bool) -> Windows:
        """Like `within`, for just these windows. With `measure` false, all get only bounds."""
        excerpt = self.read(int(starts[0]), int(starts[-1]) + 1)
        kinds = np.zeros(starts[-1] - starts[0] + 1, np.uint8)
        kinds[starts - starts[0]] = DISTINCT
        return self._bound(excerpt, kinds, limit, reach, measure)[0]

    def distances(self, starts: Array) -> Array:
        bound, steps = self.pattern.bound_measure, self.pattern.steps
        values_each = max(steps, bound.preparation.length, bound.channels) * bound.channels
        size = _BLOCK * max(_REFINED_VALUES // values_each // _BLOCK, 1)

        def of_batch(batch: Array) -> Array:
            features = self.joined.features(bound, batch, steps)
            left, right = np.zeros(len(batch), np.int64), np.arange(len(batch))
            return bound.distances(self.pattern.features, left, features, right)

        batches = parallel.in_batches(starts, size)
        return np.concatenate(self.runner.run(of_batch, batches, size * self.pattern.seconds))

    def _bound(
        self, excerpt: Excerpt, kinds: Array, limit: float, reach: int, measure: bool
    ) -> tuple[Windows, list[int]]:
        pattern, prepared = self.pattern, excerpt.prepared
        # A window of one step could seem to repeat the last of another series.
        repeats = mark_repeats(prepared, pattern.steps, kinds) if pattern.steps > 1 else 0
        starts, lows, promising, passed = pattern.bounds(prepared, kinds, limit, reach, self.runner)
        if not len(promising):  # if any window is within the limit, the closest one is promising
            return NO_WINDOWS, passed
        windows = Windows(starts, lows, np.zeros(len(starts), np.bool_))
        if measure:
            at = starts.searchsorted(promising)
            lows[at], windows.exact[at] = self.distances(excerpt.first + promising), True
        if reach == UNLIMITED_REACH:  # only the closest window is wanted, and no repeat is that
            limit, repeats = lows[windows.exact].min(initial=limit), 0
        windows = windows.at(lows <= limit)
        if repeats:
            windows = _with_repeats(windows, kinds)
        return windows._replace(starts=excerpt.first + windows.starts), passed


def _with_repeats(windows: Windows, kinds: Array) -> Windows:
    """The windows, each followed by its repeats."""
    others = np.flatnonzero(np.append(kinds != REPEAT, True))
    counts = others[others.searchsorted(windows.starts, "right")] - windows.starts
    firsts, distances, exact = windows
    starts = np.repeat(firsts - (counts.cumsum() - counts), counts) + np.arange(counts.sum())
    return Windows(starts, np.repeat(distances, counts), np.repeat(exact, counts))
