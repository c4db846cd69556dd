"""One pattern under one measure, ready to meet every window of a longer series.

Its bounds only rule windows out: every distance comes from the measure's own matcher, on the stored
values, as it would for a window cut out by hand.
"""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np

from mtsindex.kernels.packed import ONLY_ROW, Array, Packed
from mtsindex.kernels.prepare import Prepared
from mtsindex.kernels.sliding import ECHO, FRESH
from mtsindex.kernels.sliding_overlaps import Contest
from mtsindex.measures.base import Matcher


class Probe(ABC):
    stages: ClassVar[tuple[str, ...]]  # the bounds, in order

    def __init__(self, matcher: Matcher[Any], pattern: Packed) -> None:
        self.matcher, self.steps = matcher, int(pattern.lengths()[0])
        self.reach = (self.steps - 1) // 2  # the largest shift that overlaps by more than half
        matcher.check_lengths((self.steps,) * 2, (self.steps,) * 2)
        self.features = matcher.describe(pattern, ONLY_ROW)

    @property
    @abstractmethod
    def seconds(self) -> float:
        """A rough time for one window that no bound rules out."""

    @abstractmethod
    def sift(
        self, block: Prepared, kinds: Array, limit: float, reach: int, threads: int
    ) -> tuple[Contest, list[int]]:
        """The windows that need a distance, and how many passed each stage.

        They may be within `limit` with nothing better within `reach`, or may beat such a one. The
        block's channels are selected and scaled, and nothing more.
        """


def contest_of(starts: Array, lows: Array, kinds: Array, limit: float) -> Contest:
    bounds = np.empty((2, len(starts)))
    bounds[0], bounds[1] = np.inf, limit
    return Contest(starts, lows, bounds[0], bounds[1], kinds[starts] == FRESH)


def unbounded(kinds: Array, limit: float, kept: Array | None = None) -> Contest:
    """A contest of the windows that are flagged in `kept`, or of all, with nothing known of any."""
    starts = np.flatnonzero(kinds >= ECHO if kept is None else kept)
    return contest_of(starts, np.zeros(len(starts)), kinds, limit)
