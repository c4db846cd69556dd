"""The public functions on DTW for one or two series: envelope, LB_Keogh and warping path."""

from typing import Any

import numpy as np

from mtsindex.errors import InputError, InputTypeError
from mtsindex.measures.base import Measure
from mtsindex.measures.dtw import cells
from mtsindex.measures.dtw.band import Band, BandOption, cells_of, checked_band
from mtsindex.measures.dtw.measure import DTW, BoundDTW
from mtsindex.measures.dtw.path import cheapest_path
from mtsindex.measures.functions import bind_to_pair
from mtsindex.runtime.arrays import Array
from mtsindex.series.inputs import as_series
from mtsindex.series.inputs.layout import check_size
from mtsindex.series.inputs.options import whole_number
from mtsindex.series.prepare import Prepared


def _split(pair: Prepared) -> tuple[Array, Array]:
    values, (start, middle, stop), channels = pair
    return values[start:middle].reshape(-1, channels), values[middle:stop].reshape(-1, channels)


def envelope(
    series: Any, band: BandOption = "10%", length: int | None = None
) -> tuple[Array, Array]:
    """The least and greatest value of `series` that each step of a partner can be aligned with.

    The partner has `length` steps, by default as many as `series`.

    >>> [side.astype(int).tolist() for side in mts.envelope([0, 3, 1, 2], band=1)]
    [[0, 0, 1, 1], [3, 3, 3, 2]]
    """
    values, _ = as_series(series, what="the series")
    band = checked_band(band)
    steps = len(values) if length is None else whole_number("length", length, 1)
    check_size(steps, values.shape[1], "The envelope")
    if isinstance(band, Band) and not len(band) == steps == len(values):
        raise InputError(
            f"The band has {len(band)} steps, but the series has {len(values)} and its partner "
            f"{steps}. Resample them to the band's length."
        )
    first, last = cells.intervals(cells_of(band), steps, len(values))
    lower, upper = cells.envelope(values.astype(np.float64), first, last)
    shape = (steps,) if np.ndim(series) == 1 else (steps, values.shape[1])
    return lower.reshape(shape), upper.reshape(shape)


def lb_keogh(a: Any, b: Any, band: BandOption = "10%") -> float:
    """A lower bound on DTW: the larger of each series' distance to the other's envelope.

    >>> mts.lb_keogh(series[0], series[1]) <= mts.distance(series[0], series[1], mts.DTW())
    True
    """
    first, second = _split(bind_to_pair(a, b, DTW(band), for_distance=False)[1])

    def one_way(series: Array, other: Array) -> float:
        gaps = series - np.clip(series, *envelope(other, band, len(series)))
        return float(np.sqrt(np.square(gaps).sum()))

    return max(one_way(first, second), one_way(second, first))


def warping_path(a: Any, b: Any, measure: Measure | None = None) -> Array:
    """The (n, 2) pairs of steps (i in `a`, j in `b`) along a cheapest path, first to last.

    `measure` is `DTW()` by default. If it resamples, the steps are those of the resampled series.
    This takes a byte of memory for each cell of the band, and like `distance` refuses more than 10⁹
    cells.

    >>> mts.warping_path([0, 1, 2], [0, 0, 1, 2]).tolist()
    [[0, 0], [0, 1], [1, 2], [2, 3]]
    """
    bound_measure, features = bind_to_pair(a, b, DTW() if measure is None else measure)
    if not isinstance(bound_measure, BoundDTW):
        raise InputTypeError(f"{measure!r} does not align steps, so it has no path. Use DTW().")
    return cheapest_path(*_split(features), bound_measure.band_cells)
