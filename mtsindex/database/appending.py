"""`db.append` and `db.trim`. Both add tail rows to an item; steps.py says what those hold."""

from typing import Any, cast

import numpy as np

from mtsindex.database.columns import VALUES, snapshot_layout
from mtsindex.database.loading import with_layout
from mtsindex.database.steps import Cells, StoredSteps, filled_bits, timeline_cells
from mtsindex.errors import InputError, UnknownIdError, option
from mtsindex.runtime.arrays import Array
from mtsindex.series.inputs.durations import checked_every, kind_of_times
from mtsindex.series.inputs.gaps import check_missing_option, checked_values, interpolated, is_clean
from mtsindex.series.inputs.layout import Layout, agreed_layout, fit_shape
from mtsindex.series.inputs.options import is_whole, must_be
from mtsindex.series.inputs.resampling import resampled
from mtsindex.series.inputs.series import unchecked_series
from mtsindex.series.inputs.time_range import time_range
from mtsindex.series.inputs.times import Timeline, check_order, joined, shown_time, timeline_of
from mtsstore import Extension, Snapshot, Store

_ROW_BYTES = 8 << 20  # of values in one tail row, since SQLite limits the size of a record
_TIMES, _ROWS = option("times="), "the chunk"


def append(
    store: Store, id: Any, rows: Any, times: Any, missing: str = "error", every: Any = None
) -> None:
    check_missing_option(missing)
    known = snapshot_layout(store.snapshot())
    values, layout, times = unchecked_series(rows, times, known, _ROWS, checked_every(every))
    timeline = timeline_of(times, len(values), len(values), _ROWS)
    if not is_clean(values):  # a last row of NaN is a gap here, not padding
        checked_values(values, layout, _ROWS, missing)
    check_order(timeline, _ROWS)

    def plan(snapshot: Snapshot) -> Extension:
        current = snapshot_layout(snapshot)  # another write may have come first
        fit_shape(values.shape, current, _ROWS)
        agreed = agreed_layout(current, layout)
        if (found := snapshot.locate(id)) is not None:
            return _continuation(StoredSteps(*found), values, timeline, agreed)
        steps = _completed(values, timeline, agreed)
        if not len(steps[0]):  # a stream's first row is seldom at a multiple of `every`
            steps = _completed(values, timeline, agreed, extend_back=True)
        return _replacement(*steps)

    store.extend(id, plan, lambda current: with_layout(current, layout))


def trim(store: Store, id: Any, until: Any) -> int:
    dropped, before = 0, time_range(None, until)
    if before is None:
        raise InputError(must_be("until", "a time or a step", until))

    def plan(snapshot: Snapshot) -> Extension:
        nonlocal dropped
        if (found := snapshot.locate(id)) is None:
            raise UnknownIdError(f"No item has the id {id!r}.")
        stored = StoredSteps(*found)
        time_type = stored.time_type.dtype
        if is_whole(until) and (time_type is None or time_type.kind in "Mm"):
            if until < 0:
                raise InputError(
                    option("until") + f" cannot be the step {until}, which is negative."
                )
            dropped = min(int(until), stored.count)
        else:
            dropped = stored.steps_in(before)[1]
        if dropped == stored.count:
            return Extension([], replaces=True)
        return Extension([{"trimmed": np.array([dropped], np.int64)}] if dropped else [])

    store.extend(id, plan)
    return dropped


def _completed(
    values: Array, timeline: Timeline, layout: Layout, extend_back: bool = False
) -> tuple[Array, Timeline]:
    values, timeline = interpolated(values, timeline, layout, _ROWS)
    if layout.every and timeline.times is not None:
        return resampled(values, timeline, layout.every, _ROWS, extend_back)
    return values, timeline


def _continuation(
    stored: StoredSteps, values: Array, timeline: Timeline, layout: Layout
) -> Extension:
    _check_times_fit(stored, timeline)
    last, times = stored.count - 1, timeline.times
    if times is not None and times[0] <= (end := cast(Array, stored.times(last))[0]):
        if _ends_with(stored, values, timeline, layout) and not _may_be_new(stored, times, layout):
            return Extension([])
        begin, reached = (shown_time(x, stored.time_type.zoned) for x in (times[0], end))
        if times[0] < end:
            raise InputError(
                f"The rows begin at {begin}, but {stored.name} already reaches {reached}. "
                "Append only later rows."
            )
        if not layout.every and _repeats_last_time(stored, values, times):
            raise InputError(
                f"The rows begin with values that {stored.name} already has at {reached}. Leave "
                "out those that are stored. If they are new, send all the rows of one time "
                "together."
            )
    is_resampled = layout.every and times is not None
    if is_resampled or not is_clean(values):
        previous = stored.timeline(last)._replace(filled=None)
        values = np.concatenate([stored.values(last), values])
        values, timeline = _completed(values, joined(previous, timeline, len(values)), layout)
        old = np.count_nonzero(timeline.times <= end) if is_resampled else 1
        values, timeline = values[old:], timeline.at(slice(old, None))
    fit_shape((stored.count + len(values), stored.channels), layout, stored.name)
    value_type, time_type = np.result_type(stored.value_type, values), stored.time_type.dtype
    times = timeline.times
    if value_type != stored.value_type or not (
        times is None or np.array_equal(times.astype(time_type), times)
    ):
        # A column has one type, so the first rows that need more precision widen the whole item.
        values = np.concatenate([stored.values(), values])
        return _replacement(values, joined(stored.timeline(), timeline, len(values)))
    filled = timeline.filled
    if filled is None and stored.has_filled:
        filled = np.zeros(values.shape, bool)
    times = None if times is None else times.astype(time_type)
    return Extension(_tail_rows(values.astype(value_type, copy=False), times, filled))


def _check_times_fit(stored: StoredSteps, timeline: Timeline) -> None:
    (dtype, zoned, _), times = stored.time_type, timeline.times
    if (times is None) != (dtype is None):
        has, fix = ("times", "Give ") if times is None else ("no times", "Leave out ")
        raise InputError(
            f"The stored {stored.name} has {has}, unlike the rows. {fix}" + _TIMES + "."
        )
    if times is not None and dtype is not None:
        theirs, given = kind_of_times(dtype), kind_of_times(times.dtype)
        if theirs != given:
            raise InputError(f"The times of {stored.name} are {theirs}, not {given}.")
    if None not in (zoned, timeline.zoned) and zoned != timeline.zoned:
        has, fix = ("a", "Add it") if zoned else ("no", "Leave it out")
        raise InputError(
            f"The times of {stored.name} have {has} time zone, unlike the rows. {fix}."
        )


def _ends_with(stored: StoredSteps, values: Array, timeline: Timeline, layout: Layout) -> bool:
    """Whether these rows were the last to be appended."""
    if layout.every:
        values, timeline = resampled(values, timeline, layout.every, _ROWS)
    start = stored.count - len(values)
    if not 0 <= start < stored.count or not np.all(stored.times(start) == timeline.times):
        return False
    return _are_same(stored.values(start), values)


def _may_be_new(stored: StoredSteps, times: Array, layout: Layout) -> bool:
    """Whether rows that equal the last ones could be an idle sensor's, within one tick of a clock
    that is known to repeat its times. Ignoring those would lose them.
    """
    if layout.every or times[0] != times[-1]:
        return False
    latest = cast(Array, stored.times(max(stored.start_of_last_time() - 2, 0)))
    return bool((latest[1:] == latest[:-1]).any())


def _repeats_last_time(stored: StoredSteps, values: Array, times: Array) -> bool:
    """Whether the rows of the first time could continue from any stored step of that time."""
    old, new = stored.values(stored.start_of_last_time()), values[times == times[0]]
    starts = np.flatnonzero(((old == new[0]) | np.isnan(new[0])).all(axis=1))
    return any(_are_same(old[at : at + len(new)], new[: len(old) - at]) for at in starts[::-1])


def _are_same(stored: Array, given: Array) -> bool:
    """The gaps in `given` match anything."""
    return bool(np.all((stored == given) | np.isnan(given)))


def _replacement(values: Array, timeline: Timeline) -> Extension:
    """The item's own row holds only the first step, for which there are no eigenpairs to store."""
    cells = timeline_cells(timeline._replace(filled=None))
    cells |= {_value_column(values): values[0], "times": cells["times"][:1]}
    times, filled = (x if x is None else x[1:] for x in (timeline.times, timeline.filled))
    if timeline.filled is not None:
        cells["filled"] = filled_bits(timeline.filled[:1])
    return Extension([cells, *_tail_rows(values[1:], times, filled)], True)


def _tail_rows(values: Array, times: Array | None, filled: Array | None) -> list[Cells]:
    steps = max(_ROW_BYTES // (values.shape[1] * values.itemsize), 1)
    return [
        {_value_column(values): values[at : at + steps]}
        | ({} if times is None else {"times": times[at : at + steps].view(np.int64)})
        | ({} if filled is None else {"filled": filled_bits(filled[at : at + steps])})
        for at in range(0, len(values), steps)
    ]


def _value_column(values: Array) -> str:
    return VALUES[values.dtype == np.float64]
