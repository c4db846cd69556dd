"""The measures that can compare a pattern with every window of a longer series.

A `Probe` is one pattern under one measure. Its bounds only rule windows out: every distance comes
from the measure's own matcher, on the stored values, as it would for a window cut out by hand.
"""

import math
from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np

from mtsindex.errors import InputError
from mtsindex.kernels.forks import cached_property
from mtsindex.kernels.packed import Array, Packed
from mtsindex.kernels.prepare import AS_GIVEN, STANDARDIZED, Prepared
from mtsindex.kernels.simd import WIDTH
from mtsindex.kernels.sliding import FRESH
from mtsindex.kernels.sliding_dtw import sift_dtw
from mtsindex.kernels.sliding_eros import sift_eros
from mtsindex.kernels.sliding_tile import Target
from mtsindex.kernels.window import envelope, intervals
from mtsindex.measures.base import Matcher, Measure
from mtsindex.measures.default import measure_or_default
from mtsindex.measures.dtw import DTW, Euclidean, WarpMatcher
from mtsindex.measures.eros import Eros, ErosMatcher
from mtsindex.measures.source import Corpus, Members, Source

_DEFAULT = DTW(normalize=True)  # Eros ignores time order, and cannot tell a rise from a fall
_ONLY_ROW = np.zeros(1, np.int64)
_PIECES, _SHORTEST_PIECE = 32, 4


class Probe(ABC):
    """One pattern, ready to meet windows of its own length."""

    stages: ClassVar[tuple[str, ...]]  # the bounds, in order

    def __init__(self, matcher: Matcher[Any], pattern: Packed) -> None:
        self.matcher, self.steps = matcher, int(pattern.lengths()[0])
        matcher.check_lengths((self.steps,) * 2, (self.steps,) * 2)
        self.features = matcher.describe(pattern, _ONLY_ROW)

    @property
    def reach(self) -> int:
        """The largest shift at which two windows overlap by more than half."""
        return (self.steps - 1) // 2

    @abstractmethod
    def seconds(self) -> float:
        """A rough time for one window that no bound rules out."""

    @abstractmethod
    def sift(self, block: Prepared, kinds: Array, limit: float) -> tuple[Array, list[int]]:
        """The FRESH windows that may be within `limit`, and how many passed each stage.

        The block's channels are selected and scaled, and nothing more.
        """

    def _everything(self, kinds: Array) -> tuple[Array, list[int]]:
        starts = np.flatnonzero(kinds == FRESH)
        return starts, [len(starts)] * len(self.stages)


class WarpProbe(Probe):
    stages = ("piecewise", "lb_keogh")
    matcher: WarpMatcher

    def __init__(self, measure: Measure, items: Corpus, pattern: Packed) -> None:
        # The windows are what is compared, so their mean length is the pattern's.
        super().__init__(measure.bind(items._replace(parts=[Members(Source(pattern))])), pattern)
        self._latest: tuple[float, Target] | None = None

    def seconds(self) -> float:
        size = max(self.steps, self.matcher.length) * self.matcher.channels
        return 4e-9 * size + self.matcher.pair_seconds(self.steps, self.steps)

    def sift(self, block: Prepared, kinds: Array, limit: float) -> tuple[Array, list[int]]:
        if limit == math.inf or self.matcher.length not in (0, self.steps):
            return self._everything(kinds)
        latest = self._latest
        if latest is None or latest[0] != limit:
            latest = self._latest = limit, self._target(limit)
        kept, *passed = sift_dtw(block, kinds, latest[1], self.matcher.window)
        return kept.nonzero()[0], passed

    @cached_property
    def _outline(self) -> Target:
        """The target in float64, before it is scaled to a limit."""
        steps, channels, normalize = (
            self.steps,
            self.matcher.channels,
            self.matcher.preparation.normalize,
        )
        query = self.features.values[: steps * channels].reshape(steps, channels)
        origin = query[0] * (normalize == AS_GIVEN)
        query = query - origin
        first, last = intervals(self.matcher.window, steps, steps)
        lower, upper = envelope(query, first, last)

        edges = np.append(np.arange(0, steps, max(steps // _PIECES, _SHORTEST_PIECE)), steps)
        low, high, means = (
            np.add.reduceat(side.reshape(steps, channels), edges[:-1]) / np.diff(edges)[:, None]
            for side in (lower, upper, query)
        )
        typical = query.mean(axis=0)
        order = np.argsort(np.minimum(typical - low, high - typical), axis=None)
        piece, channel = np.divmod(order, channels)
        pieces = np.column_stack([channel, edges[piece], edges[piece + 1]])
        corridor = np.column_stack([(high + low).flat[order], (high - low).flat[order]]) / 2
        reach = np.column_stack([first[edges[piece]], last[edges[piece + 1] - 1]])
        run = 1 << int(np.diff(reach).min() + 1).bit_length() - 1
        padding = np.full(-query.size % WIDTH, np.nan)
        lower, upper = np.append(lower, padding), np.append(upper, padding)
        widest = int((last - first).max()) + 1
        by_piece = pieces, corridor, means.flat[order], reach, run
        return Target(query, lower, upper, *by_piece, origin, 1.0, 0.0, normalize, widest)

    def _target(self, limit: float) -> Target:
        """In these units no value of a window within the limit exceeds 2, so errors are absolute.

        A value is off by its rounding to float32, and by that of a variance whose sum of squares
        about one of the window's own steps is at most steps + 1 times too large.
        """
        outline = self._outline
        steps, channels = outline.query.shape
        unit = 1 / max(float(np.abs(outline.query).max()), limit, 1e-140)
        margin = (2.0**-21 + 2.0**-48 * steps**2) * math.sqrt(2 * steps * channels)
        summing = 1 + 2.0**-22 * (2 * steps + steps * channels / WIDTH + channels + WIDTH)
        query, lower, upper = ((each * unit).astype(np.float32) for each in outline[:3])
        return outline._replace(
            query=query,
            lower=lower,
            upper=upper,
            corridor=outline.corridor * unit,
            means=outline.means * unit,
            unit=unit,
            limit=(limit * unit + margin) ** 2 * summing,
        )


class ErosProbe(Probe):
    stages = ("first_axis",)
    matcher: ErosMatcher

    def __init__(self, measure: Measure, items: Corpus, pattern: Packed) -> None:
        super().__init__(measure.bind(items), pattern)

    def seconds(self) -> float:
        channels = self.matcher.channels
        return 1e-6 + 4e-9 * channels * (self.steps + channels * min(self.steps, channels))

    def sift(self, block: Prepared, kinds: Array, limit: float) -> tuple[Array, list[int]]:
        axes, most = self.features.axes(0), 2 * float(self.matcher.weights[0])
        if not len(axes) or limit * limit >= most:  # the first axis alone cannot pass the limit
            return self._everything(kinds)
        standardize = self.matcher.preparation.normalize == STANDARDIZED
        axis, cosine = axes[0].astype(np.float64), 1 - limit * limit / most
        starts = np.flatnonzero(sift_eros(block, kinds, self.steps, standardize, axis, cosine))
        return starts, [len(starts)]


_PROBES: dict[type[Measure], type[WarpProbe | ErosProbe]] = {
    DTW: WarpProbe,
    Euclidean: WarpProbe,
    Eros: ErosProbe,
}


def sliding_measure(measure: Any) -> Measure:
    """The measure for `find` and `monitor`: the default, or the one given if it has a probe."""
    checked = _DEFAULT if measure is None else measure_or_default(measure, 1)
    if type(checked) not in _PROBES:
        usable = ", ".join(f"mts.{each.__name__}()" for each in _PROBES)
        raise InputError(
            f"{type(checked).__name__} cannot search inside recordings. Use one of {usable}, "
            "or cut the recordings with mts.segment and search the pieces."
        )
    return checked


def probe_for(measure: Measure, items: Corpus, pattern: Packed) -> Probe:
    return _PROBES[type(measure)](measure, items, pattern)
