"""The measures that can compare a pattern with every window of a longer series."""

from typing import Any

import numpy as np

from mtsindex.errors import InputError
from mtsindex.kernels.packed import Array, Packed
from mtsindex.kernels.prepare import STANDARDIZED, Prepared
from mtsindex.kernels.sliding_eros import sift_eros
from mtsindex.kernels.sliding_overlaps import Contest
from mtsindex.measures.base import Measure
from mtsindex.measures.default import measure_or_default
from mtsindex.measures.dtw import DTW, Euclidean
from mtsindex.measures.eros import Eros, ErosMatcher
from mtsindex.measures.sliding_probe import Probe, unbounded
from mtsindex.measures.sliding_warp import WarpProbe
from mtsindex.measures.source import Corpus

_DEFAULT = DTW(normalize=True)  # Eros ignores time order, and cannot tell a rise from a fall


class ErosProbe(Probe):
    stages = ("first_axis",)
    matcher: ErosMatcher

    def __init__(self, measure: Measure, items: Corpus, pattern: Packed) -> None:
        super().__init__(measure.bind(items), pattern)

    @property
    def seconds(self) -> float:
        channels = self.matcher.channels
        return 1e-6 + 4e-9 * channels * (self.steps + channels * min(self.steps, channels))

    def sift(
        self, block: Prepared, kinds: Array, limit: float, reach: int, threads: int
    ) -> tuple[Contest, list[int]]:
        axes, most = self.features.axes(0), 2 * float(self.matcher.weights[0])
        kept = None
        if len(axes) and limit * limit < most:  # or else the first axis alone cannot pass the limit
            standardize = self.matcher.preparation.normalize == STANDARDIZED
            axis, cosine = axes[0].astype(np.float64), 1 - limit * limit / most
            kept = sift_eros(block, kinds, self.steps, standardize, axis, cosine)
        contest = unbounded(kinds, limit, kept)
        return contest, [len(contest.starts)]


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
