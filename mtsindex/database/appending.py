"""`db.append` and `db.trim`. Both add tail rows to an item; steps.py says what those hold."""

from typing import Any

import numpy as np

from mtsindex.database.columns import VALUES, snapshot_layout
from mtsindex.database.loading import with_layout
from mtsindex.database.steps import Cells, StoredSteps, time_cells
from mtsindex.errors import InputError, UnknownIdError, option
from mtsindex.runtime.arrays import Array
from mtsindex.series.inputs.layout import fit_shape
from mtsindex.series.inputs.options import is_whole
from mtsindex.series.inputs.series import as_timed_series
from mtsstore import Extension, Snapshot, Store

_ROW_BYTES = 8 << 20  # of values in one tail row, since SQLite limits the size of a record
_TIMES = option("times=")


def append(store: Store, id: Any, rows: Any, times: Any) -> None:
    known = snapshot_layout(store.snapshot())
    values, layout, times = as_timed_series(rows, times, known, "the rows", "error")
    if times is not None and (backwards := times[1:] < times[:-1]).any():
        row = int(backwards.argmax()) + 1
        raise InputError(
            f"The times go backwards at row {row}, from {times[row - 1]} to {times[row]}. "
            "Sort the rows by time."
        )

    def plan(snapshot: Snapshot) -> Extension:
        if (found := snapshot.locate(id)) is None:
            return _anew(values, times)
        stored = StoredSteps(*found)
        fit_shape(values.shape, snapshot_layout(snapshot), "the rows")  # another write may be first
        fit_shape((stored.count + len(values), stored.channels), layout, f"item {id!r}")
        return _continuation(stored, f"item {id!r}", values, times)

    store.extend(id, plan, lambda current: with_layout(current, layout))


def trim(store: Store, id: Any, until: Any) -> int:
    dropped = 0

    def plan(snapshot: Snapshot) -> Extension:
        nonlocal dropped
        if (found := snapshot.locate(id)) is None:
            raise UnknownIdError(f"No item has the id {id!r}.")
        stored = StoredSteps(*found)
        time_type = stored.time_type
        if is_whole(until) and (time_type is None or time_type.kind in "Mm"):
            if until < 0:
                raise InputError(
                    option("until") + f" cannot be the step {until}, which is negative."
                )
            dropped = min(int(until), stored.count)
        else:
            dropped = stored.steps_before(until)
        if dropped == stored.count:
            return Extension([], anew=True)
        return Extension([{"trimmed": np.array([dropped], np.int64)}] if dropped else [])

    store.extend(id, plan)
    return dropped


def _continuation(stored: StoredSteps, what: str, values: Array, times: Array | None) -> Extension:
    value_type, time_type = np.result_type(stored.value_type, values), stored.time_type
    if (times is None) != (time_type is None):
        has, fix = ("times", "Give ") if times is None else ("no times", "Leave out ")
        raise InputError(f"The stored {what} has {has}, unlike the rows. {fix}" + _TIMES + ".")
    if times is not None and time_type is not None:
        if _kind(times.dtype) != _kind(time_type):
            raise InputError(
                f"The times of {what} are {_kind(time_type)}, not {_kind(times.dtype)}."
            )
        last = stored.times(stored.count - 1)
        assert last is not None
        if times[0] <= last[0]:
            if _ends_with(stored, values, times):
                return Extension([])
            raise InputError(
                f"The rows begin at {times[0]}, but {what} already reaches {last[0]}. "
                "Append only later rows."
            )
        if not np.array_equal(times.astype(time_type), times):
            time_type = np.result_type(time_type, times)
        times = times.astype(time_type)
    values = values.astype(value_type, copy=False)
    if value_type == stored.value_type and time_type == stored.time_type:
        return Extension(_tail_rows(values, times))
    # A column has one type, so the first rows that need more precision widen the whole item.
    earlier = stored.times()
    times = None if times is None or earlier is None else np.concatenate([earlier, times])
    return _anew(np.concatenate([stored.values(), values]), times)


def _kind(time_type: np.dtype[Any]) -> str:
    return {"M": "datetimes", "m": "durations"}.get(time_type.kind, "numbers")


def _ends_with(stored: StoredSteps, values: Array, times: Array) -> bool:
    start = stored.count - len(values)
    if start < 0 or not np.array_equal(stored.values(start), values):
        return False
    return bool(np.all(stored.times(start) == times))


def _anew(values: Array, times: Array | None) -> Extension:
    """The item's own row holds only the first step, for which there are no eigenpairs to store."""
    first = {_value_column(values): values[0]} | time_cells(None if times is None else times[:1])
    return Extension([first, *_tail_rows(values[1:], None if times is None else times[1:])], True)


def _tail_rows(values: Array, times: Array | None) -> list[Cells]:
    steps = max(_ROW_BYTES // (values.shape[1] * values.itemsize), 1)
    return [
        {_value_column(values): values[start : start + steps]}
        | ({} if times is None else {"times": times[start : start + steps].view(np.int64)})
        for start in range(0, len(values), steps)
    ]


def _value_column(values: Array) -> str:
    return VALUES[values.dtype == np.float64]
