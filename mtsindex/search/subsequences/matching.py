"""Finds the matches among a range of windows. find.py and monitor.py call it range by range.

`local_matches` treats the range as if no window lay outside it. Matches are more than `reach`
apart, so only the first and the last can be suppressed from outside; `confirm` checks those two.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from mtsindex.measures.base import BoundMeasure
from mtsindex.measures.overlaps import suppress_overlaps
from mtsindex.measures.windows import WindowFilter, spans, window_kinds
from mtsindex.runtime import parallel
from mtsindex.runtime.arrays import Array
from mtsindex.series.packed import Packed
from mtsindex.series.prepare import AS_GIVEN, Prepared, prepare

UNLIMITED_REACH = 2**62  # for when only the closest windows of a range matter

_WORTH_A_THREAD_SECONDS = 2e-4  # less work than this is not handed to another thread
_READ_SECONDS = 4e-9  # for one value
_TYPICAL_SHARE = 0.25  # the share of a whole distance that a window costs once past the first bound
_EXCERPT_STEPS, _EXCERPT_VALUES = 2**16, 2**18  # larger excerpts need fewer calls, but more memory
_FEWEST_PATTERNS = 4  # an excerpt's least size in pattern lengths, since excerpts overlap by one
_REFINED_VALUES = 2**17  # prepared at a time for exact distances
_BLOCK = 16  # the float64 kernel's lanes: this many windows cost the same as one


class Excerpt(NamedTuple):
    first: int  # the position of its first step
    prepared: Prepared


class Windows(NamedTuple):
    starts: Array  # rising positions
    distances: Array


_NO_WINDOWS = Windows(np.empty(0, np.int64), np.empty(0))


class Concatenation(NamedTuple):
    """Some series end to end: `rows[i]` has the positions `edges[i]` to `edges[i + 1]`.

    No window crosses an edge, so those of two series are too far apart to overlap.
    """

    series: Packed
    rows: Array
    edges: Array

    def locate(self, positions: Array) -> tuple[Array, Array]:
        """Each position's row, and its step in that row."""
        at = self.edges.searchsorted(positions, "right") - 1
        return self.rows[at], positions - self.edges[at]

    def read(self, bound: BoundMeasure[Any], first: int, stop: int) -> Excerpt:
        """Positions `first:stop`, with channels chosen and scaled. Patterns can share it."""
        low, high = self.edges.searchsorted((first + 1, stop)).tolist()
        begins, ends = self.edges[low - 1 : high], self.edges[low : high + 1]
        firsts, stops = np.maximum(first - begins, 0), np.minimum(ends, stop) - begins
        series, rows = spans(self.series, self.rows[low - 1 : high], firsts, stops)
        selection = bound.preparation_for(self.series)._replace(length=0, normalize=AS_GIVEN)
        return Excerpt(first, prepare(series, rows, selection))


def excerpt_size(pattern: WindowFilter) -> int:
    """How many windows to take at a time, so that memory is bounded and Ctrl-C lands soon."""
    fitting = min(_EXCERPT_STEPS, _EXCERPT_VALUES // pattern.bound_measure.channels)
    quick = int(parallel.CALL_SECONDS / pattern.seconds)
    return max(min(fitting, quick), _FEWEST_PATTERNS * pattern.steps)


def worth_threads(pattern: WindowFilter, windows: int, counts: Array) -> bool:
    """Whether this many windows are worth another thread, if pruned as in `counts` so far."""
    unpruned = counts[1] / counts[0] if counts[0] else 1
    reading = _READ_SECONDS * pattern.bound_measure.channels
    seconds = windows * (reading + unpruned * pattern.seconds * _TYPICAL_SHARE)
    return bool(seconds > _WORTH_A_THREAD_SECONDS)


class WindowScan(NamedTuple):
    """One pattern against the windows of one concatenation."""

    pattern: WindowFilter
    joined: Concatenation
    threads: int

    def read(self, first: int, stop: int) -> Excerpt:
        """The steps of the windows that start in `first:stop`."""
        return self.joined.read(self.pattern.bound_measure, first, stop + self.pattern.steps - 1)

    def local_matches(
        self, excerpt: Excerpt, first: int, limit: float, reach: int
    ) -> tuple[Windows, list[int]]:
        """The matches within `limit` if only the excerpt's windows from `first` on existed.

        A `reach` wider than the pattern's may leave out a match that has a closer one in that
        reach. The counts are of all the windows, and then of those that passed each stage.
        """
        pattern, prepared = self.pattern, excerpt.prepared
        kinds, windows = window_kinds(prepared, pattern.steps, first - excerpt.first)
        candidates, passed = pattern.candidates(prepared, kinds, limit, reach, self.threads)
        if not len(candidates.starts):
            return _NO_WINDOWS, [windows, *passed]
        starts = excerpt.first + candidates.starts
        distances = self._exact_distances(starts)
        is_match = candidates.may_match & (distances <= limit)
        suppress_overlaps(starts, distances, pattern.reach, is_match)
        return Windows(starts[is_match], distances[is_match]), [windows, *passed]

    def confirm(self, local: Windows, first: int, stop: int) -> Windows:
        """The local matches of the range `first:stop` that no window outside it suppresses."""
        (starts, distances), reach = local, self.pattern.reach
        if len(starts) and self._any_within(float(distances[0]), int(starts[0]) - reach, first):
            starts, distances = starts[1:], distances[1:]
        if len(starts):
            closer = math.nextafter(distances[-1], -1)  # a later window loses a tie
            if self._any_within(closer, stop, int(starts[-1]) + reach + 1):
                starts, distances = starts[:-1], distances[:-1]
        return Windows(starts, distances)

    def _any_within(self, limit: float, first: int, stop: int) -> bool:
        first = max(first, int(self.joined.edges[0]))
        stop = min(stop, int(self.joined.edges[-1]) - self.pattern.steps + 1)
        if first >= stop or limit < 0:
            return False
        closest, _ = self.local_matches(self.read(first, stop), first, limit, UNLIMITED_REACH)
        return len(closest.starts) > 0

    def _exact_distances(self, starts: Array) -> Array:
        bound, steps = self.pattern.bound_measure, self.pattern.steps
        values_each = max(steps, bound.preparation.length, bound.channels) * bound.channels
        size = _BLOCK * max(_REFINED_VALUES // values_each // _BLOCK, 1)

        def of_batch(batch: Array) -> Array:
            rows, firsts = self.joined.locate(batch)
            features = bound.features(*spans(self.joined.series, rows, firsts, firsts + steps))
            left, right = np.zeros(len(rows), np.int64), np.arange(len(rows))
            return bound.distances(self.pattern.features, left, features, right)

        batches = parallel.in_batches(starts, size)
        return np.concatenate(parallel.run(of_batch, batches, self.threads))
