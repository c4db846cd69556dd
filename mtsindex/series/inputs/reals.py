"""Any array of real numbers becomes float32 or float64; anything else is refused."""

import reprlib
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from mtsindex.errors import InputError, InputTypeError
from mtsindex.runtime.arrays import Array
from mtsindex.series.inputs.layout import MAX_MAGNITUDE

REAL_KINDS = "fiub"

_TEXT = "text. Convert it to numbers, and pass names or classes as labels or metadata"
_TIMES = "times. Pass them as times=, beside the measured values"
_REFUSED_KINDS = {
    "c": "complex numbers. Pass their magnitudes, or real and imaginary parts as two channels",
    "V": "records. Pass their fields as the columns of a plain array",
    **dict.fromkeys("UST", _TEXT),
    **dict.fromkeys("Mm", _TIMES),
}


def as_array(series: Any, what: str) -> Array:
    """A 1-D or 2-D array of any type, not copied if it is one already. A mask is kept."""
    try:
        array: Array = np.asanyarray(series)
    except ValueError as error:
        raise InputError(
            f"{what} is not rectangular. Give each of its rows one number for every channel."
        ) from error
    if array.ndim == 0:
        raise InputTypeError(
            f"{what} is {reprlib.repr(series)}, not a series. "
            "Pass an array, a list or a frame of shape (time, channel)."
        )
    if array.ndim > 2:
        raise InputError(
            f"{what} has shape {array.shape}, but one series is (time, channel) or (time,). "
            "If it holds several series, pass them one by one or as the collection itself."
        )
    return array


def as_floats(array: Array, what: str) -> Array:
    """Contiguous native floats: float32 if it was that, else float64. Masked entries become NaN."""
    if type(array) is not np.ndarray and isinstance(array, np.ma.MaskedArray):
        filled: Array = np.where(array.mask, np.nan, as_floats(array.data, what))
        return np.ascontiguousarray(filled)
    if array.dtype.kind == "O":
        return _objects_as_floats(array, what)
    if array.dtype.kind not in REAL_KINDS:
        raise InputTypeError(f"{what} holds {_REFUSED_KINDS.get(array.dtype.kind, _TEXT)}.")
    dtype = np.float32 if array.dtype.type is np.float32 else np.float64
    with np.errstate(over="ignore"):  # a long double turns infinite, and is refused as that
        return np.require(array, dtype, ["C_CONTIGUOUS", "ALIGNED", "ENSUREARRAY"])


def place(index: tuple[int, ...], names: tuple[str, ...] | None = None) -> str:
    """Words for the position of one value in a series."""
    if len(index) == 1:
        return f"row {index[0]}"
    row, channel = index
    return f"row {row}, channel {channel}" + (f" ({names[channel]!r})" if names else "")


def _objects_as_floats(array: Array, what: str) -> Array:
    # Not astype(float), which would also parse text and drop imaginary parts.
    values = np.empty(array.shape)
    for index, value in np.ndenumerate(array):
        if not (value is None or isinstance(value, Real | Decimal | np.bool_)):
            raise InputTypeError(
                f"{what} has {reprlib.repr(value)} at {place(index)}, which is not a real number. "
                "Convert or remove it."
            )
        try:
            values[index] = np.nan if value is None else float(value)
        except OverflowError as error:
            raise InputError(
                f"{what} has a number at {place(index)} whose magnitude is past the limit of "
                f"{MAX_MAGNITUDE:g}. Rescale the data."
            ) from error
    return values
