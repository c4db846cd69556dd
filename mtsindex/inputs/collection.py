"""Decides how to read what was given as a collection, and never guesses."""

import reprlib
from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Any

import numpy as np

from mtsindex.errors import InputError, InputTypeError
from mtsindex.inputs.frames import is_frame, read_frame
from mtsindex.inputs.layout import Layout


def unambiguous(collection: Any, layout: Layout | None) -> Any:
    """The collection as a 3-D array or an iterable of series."""
    if isinstance(collection, str | bytes | PathLike):
        raise InputTypeError(
            f"Series are expected, not the text or path {reprlib.repr(collection)}. "
            "Read the file into arrays or frames first."
        )
    if isinstance(collection, Mapping):
        raise InputTypeError(
            "Series are expected, not a dict. If it maps ids to series, pass list(d.values()) "
            "and ids=list(d). If it maps channels to values, make it a frame and pass [frame]."
        )
    if is_frame(collection):
        return _from_frame(collection, layout)
    dimensions = getattr(collection, "ndim", None)
    if dimensions == 2:
        return _from_matrix(np.asanyarray(collection), layout, "array")
    if dimensions == 0 or not (dimensions == 3 or isinstance(collection, Iterable)):
        raise InputTypeError(
            f"Series are expected, not {reprlib.repr(collection)}. "
            "Pass a 3-D array (item, time, channel), or a list of series."
        )
    return collection


def _from_frame(frame: Any, layout: Layout | None) -> Any:
    table = read_frame(frame, "the frame")
    if table.names is None and table.times is None:
        return _from_matrix(table.values, layout, "frame")
    # Named columns could also be the steps of one-channel series, one series a row.
    rows_could_be_series = layout is None or (layout.channels == 1 and table.values.shape[1] > 1)
    if table.times is None and rows_could_be_series:
        raise _two_readings(table.values.shape, "frame")
    return [frame]


def _from_matrix(matrix: Any, layout: Layout | None, noun: str) -> Any:
    if layout is None or layout.channels == matrix.shape[1] == 1:
        raise _two_readings(matrix.shape, noun)
    if layout.channels == 1:
        return np.expand_dims(matrix.view(np.ndarray) if type(matrix) is np.matrix else matrix, 2)
    return [matrix]


def _two_readings(shape: tuple[int, ...], noun: str) -> InputError:
    rows, columns = shape
    array = "frame.to_numpy()" if noun == "frame" else noun
    return InputError(
        f"A collection is expected, and this {noun} of shape {shape} can be read in two ways. "
        f"For one series of {rows} steps and {columns} channels, pass [{noun}]. "
        f"For {rows} one-channel series of {columns} steps, pass {array}[:, :, None]."
    )
