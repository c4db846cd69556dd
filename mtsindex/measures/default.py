"""The measure to use when the caller names none."""

from typing import Any

from mtsindex.errors import InputTypeError
from mtsindex.measures.base import Measure
from mtsindex.measures.dtw import DTW
from mtsindex.measures.eros import Eros

_EROS, _DTW = Eros(), DTW()


def measure_or_default(measure: Any, channels: int) -> Measure:
    if measure is None:
        return _EROS if channels > 1 else _DTW
    if not isinstance(measure, Measure):
        raise InputTypeError(
            f"measure must be a measure such as mts.Eros() or mts.DTW(), not {measure!r}."
        )
    return measure
