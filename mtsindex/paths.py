"""Which steps of two series DTW aligns."""

from typing import Any

from mtsindex.errors import InputTypeError
from mtsindex.functions import described_pair
from mtsindex.kernels.packed import Array
from mtsindex.kernels.path import cheapest_path
from mtsindex.measures.base import Measure
from mtsindex.measures.dtw import DTW, WarpMatcher


def warping_path(a: Any, b: Any, measure: Measure | None = None) -> Array:
    """The (n, 2) pairs of steps (i in `a`, j in `b`) along a cheapest path, first to last.

    `measure` is `DTW()` by default. If it resamples, the steps are those of the resampled series.
    This takes a byte of memory for each cell of the band, and like `distance` refuses more than
    10⁹ cells.
    """
    matcher, features = described_pair(a, b, DTW() if measure is None else measure)
    if not isinstance(matcher, WarpMatcher):
        raise InputTypeError(f"{measure!r} does not align steps, so it has no path. Use DTW().")
    values, offsets, channels = features
    first, second = (values[offsets[at] : offsets[at + 1]].reshape(-1, channels) for at in (0, 1))
    return cheapest_path(first, second, matcher.window)
