"""pandas and Polars objects and `Item`s, recognised by their interface so that none is imported."""

from collections import Counter
from collections.abc import Iterator
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from mtsindex.errors import InputError
from mtsindex.runtime.arrays import Array
from mtsindex.series.inputs.reals import REAL_KINDS, as_array, as_floats
from mtsindex.series.inputs.times import Timeline, is_zoned, time_array

_RECORDS_AT_ONCE = 4096


class Table(NamedTuple):
    """A series taken apart. `values` is 1-D or (time, channel), and not yet checked."""

    values: Array
    names: tuple[str, ...] | None = None
    times: Timeline | None = None


def is_frame(value: Any) -> bool:
    return hasattr(value, "to_numpy") and hasattr(type(value), "columns")


def is_column(value: Any) -> bool:
    return hasattr(value, "to_numpy") and len(getattr(value, "shape", ())) == 1


def is_item(value: Any) -> bool:
    return hasattr(type(value), "channel_names") and hasattr(value, "filled")


def read_item(item: Any, what: str) -> Table:
    timeline = Timeline(item.times, item.zoned, item.filled)
    return Table(as_array(item.values, what), item.channel_names, timeline)


def read_column(column: Any) -> Table:
    """One channel. Its name is not kept: the columns of a wide frame are separate series."""
    return Table(_column_array(column), times=_index_times(column))


def read_frame(frame: Any, what: str) -> Table:
    """The channels, their names, and the times from a datetime index or a datetime column."""
    labels = _distinct_columns(frame, what)
    times = _index_times(frame)
    if all(str(dtype).lower() in ("float32", "float64") for dtype in set(frame.dtypes)):
        values = frame.to_numpy()  # many times faster than column by column
        if values.dtype.kind == "f":
            return Table(values, _names(labels), times)

    columns = {label: _column_array(frame[label]) for label in labels}
    time_labels = [label for label, column in columns.items() if column.dtype.kind in "Mm"]
    if len(time_labels) + (times is not None) > 1:
        raise InputError(
            f"{what} has times in the columns {time_labels}"
            f"{'' if times is None else ' and in its index'}. Keep only one of them."
        )
    if time_labels:
        times = Timeline(columns.pop(time_labels[0]), is_zoned(frame[time_labels[0]]))
    channels = [as_floats(each, f"column {label!r} of {what}") for label, each in columns.items()]
    values = np.column_stack(channels) if channels else np.empty((len(frame), 0))
    return Table(values, _names(list(columns)), times)


def iter_records(frame: Any) -> Iterator[dict[str, Any]]:
    """Each row as a dict, without its empty cells."""
    fields = _distinct_columns(frame, "metadata")
    for start in range(0, len(frame), _RECORDS_AT_ONCE):
        if hasattr(frame, "iloc"):
            part = frame.iloc[start : start + _RECORDS_AT_ONCE]
            cells = part.astype(object).to_numpy(copy=True)
            cells[part.isna().to_numpy(bool)] = None
            rows = cells.tolist()
        else:
            rows = frame.slice(start, _RECORDS_AT_ONCE).rows()
        for row in rows:
            yield {name: cell for name, cell in zip(fields, row, strict=True) if cell is not None}


def _distinct_columns(frame: Any, what: str) -> list[Any]:
    labels = list(frame.columns)
    repeated = [name for name, count in Counter(map(str, labels)).items() if count > 1]
    if repeated:
        raise InputError(f"{what} has the columns {repeated} more than once. Rename or drop them.")
    return labels


def _names(labels: list[Any]) -> tuple[str, ...] | None:
    """None for the labels that the libraries make up: 0, 1, ... and column_0, column_1, ..."""
    if all(isinstance(label, Integral) or label == f"column_{i}" for i, label in enumerate(labels)):
        return None
    return tuple(map(str, labels))


def _index_times(table: Any) -> Timeline | None:
    index: Any = getattr(table, "index", None)
    if hasattr(index, "to_timestamp"):  # periods count from their starts
        index = index.to_timestamp()
    has_times = hasattr(index, "dtype") and index.dtype.kind in "Mm"
    return Timeline(time_array(index), is_zoned(index)) if has_times else None


def _column_array(column: Any) -> Array:
    """Numbers with NaN for nulls, or times, or whatever else the column holds."""
    dtype = column.dtype
    if hasattr(dtype, "numpy_dtype") and dtype.kind in REAL_KINDS:  # nullable, in pandas
        floats = np.float32 if dtype.numpy_dtype == np.float32 else np.float64
        return np.asarray(column.to_numpy(dtype=floats, na_value=np.nan))
    if hasattr(dtype, "is_integer") and dtype.is_integer():  # Polars may choose float32 for these
        return np.asarray(column.cast(float))
    return time_array(column)
