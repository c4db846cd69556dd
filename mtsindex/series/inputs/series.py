"""Checks one series, given as an array, a list, a column, a frame or an `Item`."""

from typing import Any

import numpy as np

from mtsindex.errors import InputError, option
from mtsindex.runtime.arrays import Array
from mtsindex.series.inputs.durations import Duration
from mtsindex.series.inputs.frames import (
    Table,
    is_column,
    is_frame,
    is_item,
    read_column,
    read_frame,
    read_item,
)
from mtsindex.series.inputs.gaps import (
    check_missing_option,
    checked_values,
    interpolated,
    is_clean,
    unpadded,
)
from mtsindex.series.inputs.layout import Layout, agreed_every, column_order, fit_shape
from mtsindex.series.inputs.reals import as_array, as_floats
from mtsindex.series.inputs.resampling import resampled
from mtsindex.series.inputs.times import NO_TIMELINE, Timeline, timeline_of

STORED_TYPES = (np.dtype(np.float64), np.dtype(np.float32))


def as_series(
    series: Any, layout: Layout | None = None, *, what: str = "the query", missing: str = "error"
) -> tuple[Array, Layout]:
    """A contiguous (time, channel) array, float32 if it was that and else float64, and its layout.

    The layout is the one given, with a frame's names if it had none; or else the one found. The
    array may share memory with `series`.
    """
    check_missing_option(missing)
    if type(series) is np.ndarray and 0 < series.ndim <= 2 and series.dtype in STORED_TYPES:
        layout = fit_shape(series.shape, layout, what)  # a fast path, which saves microseconds
        series = series if _is_stored_form(series) else series.copy()
        if is_clean(series):
            return series if series.ndim == 2 else series[:, None], layout
    table = _in_order(_take_apart(series, what), layout, what)
    values, layout = _shaped(table, layout, what)
    if is_clean(values) and not layout.every:  # the times are not needed, so they may be bad
        return values, layout
    return _finished(values, table.times, layout, what, missing)[0], layout


def as_timed_series(
    series: Any,
    times: Any,
    layout: Layout | None,
    what: str,
    missing: str,
    every: Duration | None = None,
) -> tuple[Array, Layout, Timeline]:
    """`as_series`, and its timeline. The times are those given, or else the frame's own."""
    values, layout, times = unchecked_series(series, times, layout, what, every)
    values, timeline = _finished(values, times, layout, what, missing)
    return values, layout, timeline


def unchecked_series(
    series: Any, times: Any, layout: Layout | None, what: str, every: Duration | None = None
) -> tuple[Array, Layout, Any]:
    """Floats in the layout's order, which may hold anything, and the times as they came."""
    table = _in_order(_take_apart(series, what), layout, what)
    values, layout = _shaped(table, layout, what)
    times = table.times if times is None else times
    if every:
        if (times.times if isinstance(times, Timeline) else times) is None:
            raise InputError(option("every") + f" resamples by time, but {what} has no times.")
        layout = layout._replace(every=agreed_every(layout, every))
    return values, layout, times


def _finished(
    values: Array, times: Any, layout: Layout, what: str, missing: str
) -> tuple[Array, Timeline]:
    """Without padding or gaps, and resampled if the layout says so."""
    given_steps, values = len(values), unpadded(values, what)
    timeline = NO_TIMELINE if times is None else timeline_of(times, given_steps, len(values), what)
    if not is_clean(values):
        values = checked_values(values, layout, what, missing)
        values, timeline = interpolated(values, timeline, layout, what)
    if layout.every and timeline.times is not None:
        values, timeline = resampled(values, timeline, layout.every, what)
        if not len(values):
            interval = option("every", layout.every)
            raise InputError(f"{what} is too short to have a step at " + interval + ".")
    return values, timeline


def _is_stored_form(array: Array) -> bool:
    flags = array.flags
    return array.dtype in STORED_TYPES and flags.c_contiguous and flags.aligned


def _take_apart(series: Any, what: str) -> Table:
    if is_frame(series):
        return read_frame(series, what)
    if is_column(series):
        column = read_column(series)
        return column._replace(values=as_array(column.values, what))
    return read_item(series, what) if is_item(series) else Table(as_array(series, what))


def _in_order(table: Table, layout: Layout | None, what: str) -> Table:
    """With its named channels in the layout's order."""
    values, names, timeline = table
    if not (names and layout and layout.names and names != layout.names):
        return table
    order = column_order(names, layout.names, what)
    if timeline and timeline.filled is not None:
        timeline = timeline._replace(filled=timeline.filled[:, order])
    return Table(values[:, order], layout.names, timeline)


def _shaped(table: Table, layout: Layout | None, what: str) -> tuple[Array, Layout]:
    values = table.values
    layout = fit_shape(values.shape, layout, what)
    if table.names and not layout.names:
        layout = layout._replace(names=table.names)
    if not (type(values) is np.ndarray and _is_stored_form(values)):
        values = as_floats(values, what)
    return values.reshape(-1, layout.channels), layout
