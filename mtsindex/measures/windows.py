"""The lower bounds that a measure gives to the window search in search/subsequences/.

A *window* is a subsequence as long as the pattern, known by its start. An *excerpt* is consecutive
steps read at once, perhaps of several series end to end. The *matches* are the windows within the
threshold, taken by (distance, start), less each that overlaps one already taken by more than half.

A `WindowFilter` only bounds distances. Every distance comes from the bound measure, on the stored
values, so it equals that of a window cut out by hand.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np

from mtsindex.measures.base import BoundMeasure
from mtsindex.measures.overlaps import Candidates
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import inlined, kernel
from mtsindex.runtime.memoize import cached_property
from mtsindex.runtime.simd import WIDTH, peek
from mtsindex.series.packed import ONLY_ROW, Packed
from mtsindex.series.prepare import Prepared

# What starts at each step. In a flat stretch each window is a REPEAT of the one before, and shares
# its distance. NO_WINDOW marks a start that is not wanted, or too near the end of a series.
NO_WINDOW, REPEAT, DISTINCT = range(3)


@inlined
def nonzero_square(value: float) -> float:
    """The square, but it never underflows to 0, so only a flat channel's squares sum to 0."""
    return value * value + min(abs(value), 1e-300)


@kernel
def _span_offsets(series: Packed, rows: Array, firsts: Array, stops: Array) -> tuple[Array, Array]:
    offsets32, offsets64 = np.zeros(2 * len(rows), np.int64), np.zeros(2 * len(rows), np.int64)
    for at in range(len(rows)):
        row = rows[at]
        if series.offsets32[row + 1] > series.offsets32[row]:
            offsets, origin = offsets32, series.offsets32[row]
        else:
            offsets, origin = offsets64, series.offsets64[row]
        offsets[2 * at] = origin + firsts[at] * series.channels
        offsets[2 * at + 1] = origin + stops[at] * series.channels
    return offsets32, offsets64


def spans(series: Packed, rows: Array, firsts: Array, stops: Array) -> tuple[Packed, Array]:
    """Steps `firsts` to `stops` of `rows` as series of their own, and the rows that hold them.

    Nothing is copied. Spans may overlap, because the rows between them are never read.
    """
    offsets32, offsets64 = _span_offsets(series, rows, firsts, stops)
    spanned = Packed(series.values32, offsets32, series.values64, offsets64, series.channels)
    return spanned, np.arange(0, 2 * len(rows), 2)


@kernel
def mark_repeats(excerpt: Prepared, steps: int, kinds: Array) -> int:
    """Mark and count the windows that are flat from the step before them on."""
    values, channels, repeats = excerpt.values, excerpt.channels, 0
    start, flat_to = 1, 0  # no step from `start` to `flat_to` differs from the one before it
    while start < len(kinds):
        at, known = (start + steps) * channels - 1, max(start, flat_to) * channels
        while at >= known and peek(values, at) == peek(values, at - channels):
            at -= 1
        flat_to = start + steps
        if at >= known:
            start = at // channels  # skip to the last change
        elif kinds[start] != NO_WINDOW and kinds[start - 1] != NO_WINDOW:
            kinds[start], repeats = REPEAT, repeats + 1
        start += 1
    return repeats


@kernel
def window_kinds(excerpt: Prepared, steps: int, first: int) -> tuple[Array, int]:
    """DISTINCT at each step from `first` on that starts a window, and how many there are."""
    edges, channels, windows = excerpt.offsets, excerpt.channels, 0
    kinds = np.zeros(max(edges[-1] // channels - steps + 1, 0), np.uint8)
    for row in range(len(edges) - 1):
        start, stop = max(edges[row] // channels, first), edges[row + 1] // channels - steps + 1
        if stop > start:
            kinds[start:stop] = DISTINCT
            windows += stop - start
    return kinds, windows


class Bounds(NamedTuple):
    """What a filter knows of an excerpt's DISTINCT windows."""

    starts: Array  # rising; the other windows are past the limit
    lows: Array  # a lower bound on each distance
    promising: Array  # the starts of those that may be within the limit and the best within reach
    passed: list[int]  # how many passed each stage


class Runner(Protocol):
    """Runs a filter's slow calls on threads. See search/subsequences/runner.py."""

    threads: int

    def run(self, work: Callable[[Any], Any], parts: Sequence[Any], seconds: float) -> list[Any]:
        """Map `work` over `parts`, each of which takes up to about `seconds`."""


class SharedFilter(ABC):
    """Several patterns of one length, and one limit. See dtw/windows/shared.py."""

    most_patterns: int  # for one call, so that it is short

    @abstractmethod
    def seconds(self, windows: int, patterns: int) -> float:
        """A rough time for one call."""

    @abstractmethod
    def rule_out(self, excerpt: Prepared, first: int, patterns: Array, kept: Array) -> None:
        """Clear `kept[i, j]` if the window at `first + j` is surely past the limit from pattern
        `patterns[i]`. The excerpt is of one series.
        """


class WindowFilter(ABC):
    """One pattern under one measure. See dtw/windows/filter.py and eros/windows.py."""

    stages: ClassVar[tuple[str, ...]]  # the names of its lower bounds, in order

    def __init__(self, bound_measure: BoundMeasure[Any], pattern: Packed) -> None:
        self.bound_measure, self.steps = bound_measure, int(pattern.lengths()[0])
        self.reach = (self.steps - 1) // 2  # the largest shift that overlaps by more than half
        bound_measure.check_lengths((self.steps,) * 2, (self.steps,) * 2)
        self.features = bound_measure.features(pattern, ONLY_ROW)

    @property
    @abstractmethod
    def seconds(self) -> float:
        """A rough time for one window that no bound rules out."""

    @cached_property
    def batch(self) -> int:
        """How many windows it bounds at once, however high the limit; 0 if it has no such bound.

        A filter that has one is given long excerpts, as they are stored: see `as_prepared`.
        """
        return 0

    @abstractmethod
    def bounds(
        self, excerpt: Prepared, kinds: Array, limit: float, reach: int, runner: Runner
    ) -> Bounds:
        """Bound each window until it is past `limit`, or worse than another within `reach`.

        The excerpt is scaled, but not resampled or normalised.
        """

    def shared(self, alike: Sequence[Self], limit: float) -> SharedFilter | None:
        """One filter for patterns of this one's length and measure, if that would be quicker."""
        return None


def is_prepared(excerpt: Prepared) -> bool:
    """Whether its values are float64, and WIDTH more follow for a kernel to read past its end."""
    values, offsets, _ = excerpt
    return values.dtype == np.float64 and len(values) >= offsets.item(-1) + WIDTH


def as_prepared(excerpt: Prepared) -> Prepared:
    """An excerpt that was read as it is stored, copied if need be."""
    if is_prepared(excerpt):
        return excerpt
    return excerpt._replace(values=np.concatenate([excerpt.values, np.zeros(WIDTH)]))


def candidates_at(starts: Array, lows: Array, limit: float) -> Candidates:
    """The windows at `starts`, with the lower bounds `lows` and no upper bounds."""
    bounds = np.empty((2, len(starts)))
    bounds[0], bounds[1] = np.inf, limit
    return Candidates(starts, lows, bounds[0], bounds[1])


def all_candidates(kinds: Array, limit: float) -> Candidates:
    """All the DISTINCT windows, with no bounds on their distances."""
    starts = np.flatnonzero(kinds == DISTINCT)
    return candidates_at(starts, np.zeros(len(starts)), limit)


def unbounded(kept: Array, stages: int) -> Bounds:
    """The windows that are flagged in `kept`, each of which needs its exact distance."""
    starts = np.flatnonzero(kept)
    return Bounds(starts, np.zeros(len(starts)), starts, [len(starts)] * stages)
