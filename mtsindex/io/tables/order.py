"""Puts the rows of a series in order for table_reader.py, and refuses those of several series."""

import numpy as np

from mtsindex.errors import InputError, Message, option
from mtsindex.io.options import NO_COLUMN
from mtsindex.io.records import listing
from mtsindex.io.tables.chunks import Chunk, option_list
from mtsindex.io.tables.grouping import Steps
from mtsindex.io.tables.hints import hint_of
from mtsindex.io.tables.roles import Roles
from mtsindex.runtime.arrays import Array

_HOUR = np.timedelta64(1, "h")


def clock_change(times: Array) -> str | None:
    """A remark, if the times are in order but for midnight or the end of summer time."""
    falls = np.flatnonzero(times[1:] < times[:-1])
    if times.dtype.kind not in "Mm" or not len(falls):
        return None
    backs, after = times[falls] - times[falls + 1], times[falls + 1]
    if times.dtype.kind == "m":
        if len(falls) == 1 and times[-1] < times[0] and 12 < backs[0] / _HOUR < 24:
            return "Times of day pass midnight. Those rows were kept in the file's order."
        return None
    steps = np.diff(times)
    step = np.median(steps[steps > np.timedelta64(0)]) if len(falls) < len(steps) else _HOUR
    at_night = (after - after.astype("M8[D]") + _HOUR) % (24 * _HOUR) < 5 * _HOUR
    once_a_year = (np.diff(after) > 300 * 24 * _HOUR).all()
    if once_a_year and (at_night & (backs < _HOUR) & (backs + 2 * step >= _HOUR)).all():
        return "An hour repeats, as when summer time ends. Its rows were kept in the file's order."
    return None


def is_newest_first(times: Array) -> bool:
    falls = times[-1] < times[0] and (times[1:] <= times[:-1]).all()
    return bool(falls) and not clock_change(times)


def second_start(steps: Steps) -> int | None:
    """The row at which the times show that another series begins."""
    if steps.times is None or steps.is_interleaved():
        return None if steps.times is None else 1
    again = (steps.times[1:] < steps.times[:-1]) & (steps.times[1:] == steps.times[0])
    return int(again.argmax()) + 1 if again.any() else None


def refuse_joined_series(chunk: Chunk, roles: Roles, times: Array | None) -> None:
    """Refuse a table without an id if a column changes just where its clock goes back."""
    if chunk.context.options.id_column == NO_COLUMN:
        return
    clocks = {
        at: chunk.floats(at)
        for at in roles.counters
        if times is None and chunk.kind(at) == "number"
    }
    for at, clock in (clocks if times is None else {roles.time[0]: times}).items():
        falls = clock[1:] < clock[:-1]
        if not 0 < 2 * np.count_nonzero(falls) < len(falls):
            continue
        for other in _candidates(chunk, roles):
            changes = np.diff(chunk.distinct(other)[0]) != 0
            if (
                changes[falls].all()
                and 2 * changes.sum() < len(falls)
                and changes.sum() <= 4 * falls.sum()
            ):
                fix = "Pass " + _id_option(chunk, [*_varying_subjects(chunk, roles), other])
                fix += (
                    " with " + option("time_column", chunk.reference(at)) if times is None else ""
                )
                fix += ", or " + option("id_column", NO_COLUMN) + " if it is one"
                problem = f"it goes back where {listing([chunk.name(other)])} changes, "
                problem += "so this may be several series. "
                raise chunk.error(int(falls.argmax()) + 1, at, problem + fix)


def changing_subject(chunk: Chunk, roles: Roles, at: int) -> InputError:
    columns = [*roles.ids, *_varying_subjects(chunk, roles), at]
    fix = "Pass " + _id_option(chunk, columns) + ", or " + chunk.skipping(at) + " if it is one."
    problem = f"{listing([chunk.name(at)])} changes within a series, so this may be several. "
    return chunk.context.error(problem + fix)


def advice(chunk: Chunk, roles: Roles) -> Message:
    """How to tell series apart whose times repeat: by a column that does so in the first chunk."""
    keys = np.zeros(chunk.rows, np.int64)
    for at in [*roles.ids, *roles.time, *([] if roles.tag is None else [roles.tag])]:
        keys = _combined(keys, chunk.distinct(at)[0])
    for at in _candidates(chunk, roles) if keys.max() + 1 < chunk.rows else ():
        codes, values = chunk.distinct(at)
        if 2 * len(values) <= chunk.rows == _combined(keys, codes).max() + 1:
            fix = "Pass " + _id_option(chunk, [*roles.ids, at]) + " if its values are series"
            if roles.tag is None and len(set(roles.channels) - {at}) == 1:
                fix += ", or " + option("tag_column", chunk.reference(at)) + " if they are channels"
            return fix
    fix = "Name the column that tells them apart with " + option("id_column=")
    return fix + ", or pass " + option("time_column", NO_COLUMN) + " to take the rows as they are"


def _varying_subjects(chunk: Chunk, roles: Roles) -> list[int]:
    return [at for at in roles.subjects if len(chunk.distinct(at)[1]) > 1]


def _combined(keys: Array, codes: Array) -> Array:
    return np.unique(keys * len(keys) + codes, return_inverse=True)[1]


def _candidates(chunk: Chunk, roles: Roles) -> list[int]:
    """The columns that could be an id, the likeliest first."""
    whole = [at for at in roles.channels if not np.nan_to_num(chunk.floats(at) % 1).any()]
    counters = [at for at in roles.counters if not hint_of(chunk.name(at))]  # not hour or day
    columns = [*roles.subjects, *roles.others, *whole * (len(roles.channels) > 1), *counters]
    return [at for at in dict.fromkeys(columns) if at not in roles.ids]


def _id_option(chunk: Chunk, columns: list[int]) -> Message:
    names = [chunk.reference(at) for at in dict.fromkeys(columns)]
    return option_list("id_column", names) if len(names) > 1 else option("id_column", names[0])
