"""Cuts NaN padding, fills gaps if asked, and refuses other values that cannot be stored."""

from typing import Any

import numpy as np

from mtsindex.errors import InputError, option
from mtsindex.runtime.arrays import Array
from mtsindex.series.inputs.layout import MAX_MAGNITUDE
from mtsindex.series.inputs.options import must_be
from mtsindex.series.inputs.reals import place

_SERIAL_BLAS_SIZE = 10_000  # past this, BLAS would wake the host's threads
_MAX_SQUARE = MAX_MAGNITUDE**2


def check_missing_option(missing: str) -> None:
    if missing not in ("error", "interpolate"):
        raise InputError(must_be("missing", '"error" or "interpolate"', missing))


def is_clean(values: Array) -> bool:
    """Whether every value is finite and within the limit. NaN fails each comparison here."""
    # For a query, one dot product costs a fraction of two reductions.
    if values.size <= _SERIAL_BLAS_SIZE and float(np.vdot(values, values)) < _MAX_SQUARE:
        return True
    return float(values.min()) >= -MAX_MAGNITUDE and float(values.max()) <= MAX_MAGNITUDE


def unpadded_rows(values: Array) -> Array:
    """For (..., time, channel), which rows come before the trailing rows that are all NaN."""
    has_value: Any = ~np.isnan(values).all(axis=-1)
    return np.logical_or.accumulate(has_value[..., ::-1], axis=-1)[..., ::-1]


def cleaned(values: Array, names: tuple[str, ...] | None, what: str, missing: str) -> Array:
    """One (time, channel) series without padding or gaps. The array given is not changed."""
    if is_clean(values):
        return values
    values = values[: np.count_nonzero(unpadded_rows(values))]
    if not len(values):
        raise InputError(f"{what} is empty: all its values are NaN. Leave it out.")
    refused = np.abs(values) > np.float64(MAX_MAGNITUDE)
    if missing == "error":
        refused |= np.isnan(values)
    if refused.any():
        row, channel = divmod(int(refused.argmax()), values.shape[1])
        raise _refusal(float(values[row, channel]), what, place((row, channel), names))
    return _interpolated(values, what)


def _refusal(value: float, what: str, where: str) -> InputError:
    if np.isnan(value):
        fix = option("missing", "interpolate", text='when adding, missing="interpolate"')
        problem = f"{what} has NaN at {where}. Fill or remove the gap; "
        return InputError(problem + fix + " fills it.")
    if np.isinf(value):
        return InputError(f"{what} has {value} at {where}. Replace it with a finite number.")
    return InputError(
        f"{what} has {value:g} at {where}, and the limit on magnitude is {MAX_MAGNITUDE:g}. "
        "Rescale the data."
    )


def _interpolated(values: Array, what: str) -> Array:
    """Gaps are filled linearly by row; at either end, the nearest value is repeated."""
    gaps = np.isnan(values)
    filled = values.copy()
    for channel in np.flatnonzero(gaps.any(axis=0)):
        unknown, known = np.flatnonzero(gaps[:, channel]), np.flatnonzero(~gaps[:, channel])
        if not len(known):
            raise InputError(
                f"{what} has only NaN in channel {channel}, so there is nothing to interpolate "
                "from. Fill that channel, or leave the series out."
            )
        filled[unknown, channel] = np.interp(unknown, known, values[known, channel])
    return filled
