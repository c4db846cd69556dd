"""Checks one series, given as an array, a list, a column or a frame."""

from typing import Any

import numpy as np

from mtsindex.runtime.arrays import Array
from mtsindex.series.inputs.frames import Table, is_column, is_frame, read_column, read_frame
from mtsindex.series.inputs.gaps import check_missing_option, cleaned
from mtsindex.series.inputs.layout import Layout, column_order, fit_shape
from mtsindex.series.inputs.reals import as_array, as_floats
from mtsindex.series.inputs.times import checked_times

STORED_TYPES = (np.dtype(np.float64), np.dtype(np.float32))


def as_series(
    series: Any, layout: Layout | None = None, *, what: str = "the query", missing: str = "error"
) -> tuple[Array, Layout]:
    """A contiguous (time, channel) array, float32 if it was that and else float64, and its layout.

    The layout is the one given, with a frame's names if it had none; or else the one found. The
    array may share memory with `series`.
    """
    check_missing_option(missing)
    if type(series) is np.ndarray and 0 < series.ndim <= 2 and _is_stored_form(series):
        layout = fit_shape(series.shape, layout, what)  # a fast path, which saves microseconds
        series = series if series.ndim == 2 else series[:, None]
        return cleaned(series, layout.names, what, missing), layout
    return _checked(_take_apart(series, what), layout, what, missing)


def as_timed_series(
    series: Any, times: Any, layout: Layout | None, what: str, missing: str
) -> tuple[Array, Layout, Array | None]:
    """`as_series`, and the times: those given, or else the frame's own."""
    table = _take_apart(series, what)
    values, layout = _checked(table, layout, what, missing)
    times = table.times if times is None else times
    if times is not None:
        times = checked_times(times, len(table.values), len(values), what)
    return values, layout, times


def _is_stored_form(array: Array) -> bool:
    flags = array.flags
    return array.dtype in STORED_TYPES and flags.c_contiguous and flags.aligned


def _take_apart(series: Any, what: str) -> Table:
    if is_frame(series):
        return read_frame(series, what)
    if is_column(series):
        column = read_column(series)
        return column._replace(values=as_array(column.values, what))
    return Table(as_array(series, what))


def _checked(table: Table, layout: Layout | None, what: str, missing: str) -> tuple[Array, Layout]:
    values = table.values
    if table.names and layout and layout.names and table.names != layout.names:
        values = values[:, column_order(table.names, layout.names, what)]
    layout = fit_shape(values.shape, layout, what)
    if table.names and not layout.names:
        layout = Layout(layout.channels, table.names)
    values = as_floats(values, what).reshape(-1, layout.channels)
    return cleaned(values, layout.names, what, missing), layout
