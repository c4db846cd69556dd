"""Decides for table_reader.py whether a row is a step or, as in the UCR archive, a whole series,
and which columns are the id, time, label and channels.
"""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from mtsindex.errors import option
from mtsindex.io.collection import Array
from mtsindex.io.options import NO_COLUMN
from mtsindex.io.records import Context, listing
from mtsindex.io.sources import stem_and_suffix
from mtsindex.io.tables.chunks import Chunk
from mtsindex.io.tables.columns import find_column, folded, given_names

Rows: TypeAlias = Array | slice

_UNIT = r"(_?[\[(].*[\])]|_(s|secs?|seconds|[mun]s|millis|min|utc))?"
# A "maybe" role is given only if the column's values confirm it: T may be a temperature.
_NAMES = {
    "id": r"id|(item|series|unique|case|instance|recording|sequence|sample|trial)_?id"
    r"|item|series|case|instance|recording",
    "label": r"label|class|class_?(label|name)",
    "maybe label": r"target|activity|category|gesture",
    "maybe metadata": r"(subject|participant|patient|person|user|session|trial|device)"
    r"(_?(id|no|nr|num|number))?|.+_id",
    "time": rf"(time|(.*_)?time_?stamps?|date_?time|date|(unix|epoch)_?time){_UNIT}",
    "maybe time": r"(t|ts|ds|(time_?)?(steps?|idx|index|point)|frames?|samples?|ticks?|epoch?"
    r"|n|no\.?|nr|#|row|secs?|seconds|ms|millis(econds)?|year|day|unnamed:_0"
    r"|zeit|temps|tiempo|tempo|tijd|tid|czas|aika"
    r"|(frame|sample|row|packet)_?(no|nr|num|number|index|count|counter)|logging_sample"
    rf"|.*elapsed.*|.*timestamp.*|(.*_)?time(_.*)?){_UNIT}",
}
_LEAST_EVEN_ROWS = 8  # fewer rows could rise evenly by chance
_WIDE = 16  # with fewer columns, a table without a header is not suspected of being UCR's
_VERY_WIDE = 100
IF_ROWS = option("layout", "rows") + " if each row is a series"
_LAYOUTS = "Pass " + IF_ROWS + ", or " + option("layout", "columns") + " if each row is a step"


def rows_may_be_series(context: Context) -> bool:
    """Whether `layout`, or a file name like the UCR archive's, says that each row is a series."""
    if context.options.layout:
        return context.options.layout == "rows"
    return stem_and_suffix(context.file_name)[0].endswith(("_TRAIN", "_TEST"))


def rows_are_series(chunk: Chunk) -> bool:
    context = chunk.context
    if context.options.layout or chunk.names:
        return context.options.layout == "rows"
    if rows_may_be_series(context) and chunk.kind(0) != "time":
        labels = map(class_label, chunk.distinct(0)[1])
        if not any(re.fullmatch(r"-?\d*[.,]\d.*", label or "") for label in labels):
            return True
    if chunk.rows == 1 and chunk.width > 3 and context.alone:
        hint = '; with "rows", ' + option("label_column", "none") + " keeps the first number."
        raise context.error("it has one row. " + _LAYOUTS + hint)
    if chunk.width >= _WIDE and context.alone and _looks_like_classes(chunk):
        raise context.error("the first column looks like class labels. " + _LAYOUTS + ".")
    return False


def _looks_like_classes(chunk: Chunk) -> bool:
    if any(chunk.kind(at) != "number" for at in (0, 1)):
        return False
    first, second = chunk.numbers([0, 1]).T
    if (first % 1).any() or not 1 < len(np.unique(first)) <= chunk.rows / 2:
        return False
    return chunk.width >= _VERY_WIDE or bool((second % 1 > 0).any())


def class_label(text: Any) -> Any:
    """The archive writes class 2 as 2 or as 2.0000000e+00, by format."""
    if isinstance(text, str) and re.fullmatch(r"[-+]?\d+[.,]\d*([eE][-+]?\d+)?", text):
        number = float(text.replace(",", "."))
        return str(int(number)) if number.is_integer() else text
    return text


@lru_cache(4096)
def _role(name: str) -> str | None:
    keys = folded(name), folded(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))  # timeMs is time_ms
    found = (role for key in keys for role, names in _NAMES.items() if re.fullmatch(names, key))
    return next(found, None)


def has_role(name: str) -> bool:
    return _role(name) in ("id", "label", "time")


@dataclass
class Roles:
    """Columns by index. A date and a time of day in two columns are one time."""

    id: int | None = None
    label: int | None = None
    time: list[int] = field(default_factory=list)
    channels: list[int] = field(default_factory=list)
    names: tuple[str, ...] | None = None
    others: list[int] = field(default_factory=list)  # metadata, where a series has one value
    empty: list[int] = field(default_factory=list)
    counters: list[int] = field(default_factory=list)


def find_roles(chunk: Chunk, by_rows: bool) -> Roles:
    """Decide from the options, the header and the first chunk. `by_rows`: each row is a series."""
    options, roles = chunk.context.options, Roles()
    asked = options.channels or ()
    naming = chunk.names is None and not all(str(each).isdecimal() for each in asked)
    chosen = [] if naming else [_find(chunk, each, "channels") for each in asked]
    given = {
        role: None if wanted == NO_COLUMN else _find(chunk, wanted, f"{role}_column")
        for role in ("id", "label", "time")
        if (wanted := getattr(options, f"{role}_column")) is not None
    }
    free = [at for at in range(chunk.width) if at not in chosen and at not in given.values()]
    hints = {at: _role(chunk.names[at]) for at in free} if chunk.names else {}

    def take(role: str) -> int | None:
        if role in given:
            return given[role]
        found = [at for at in free if hints.get(at) == role]
        if len(found) > 1:
            raise chunk.context.error(
                f"the columns {listing([chunk.name(at) for at in found])} could each be the "
                f"{role}. Choose one with " + option(f"{role}_column=") + "."
            )
        if found:
            free.remove(found[0])
        return found[0] if found else None

    roles.id, roles.label = take("id"), take("label")
    first_series: Rows = slice(None)
    if roles.id is not None and not by_rows:
        codes, ids = chunk.distinct(roles.id)
        if "id" not in given and len(ids) == chunk.rows > 1:  # it numbers the rows
            if chunk.kind(roles.id) == "text" and "time" not in hints.values():
                fix = IF_ROWS + ", or " + option("id_column", "none") + " if each row is a step."
                raise chunk.context.error("each row has its own id. Pass " + fix)
            roles.counters.append(roles.id)
            roles.id = None
        else:
            first_series = codes == 0

    def describes_series(at: int, hint: str) -> bool:
        """Whether the column's name has this hint, and it holds text or one value for a series."""
        return hints.get(at) == hint and (
            by_rows or chunk.kind(at) == "text" or not chunk.distinct(at)[0][first_series].any()
        )

    if roles.label is None and "label" not in given:
        for at in free:
            if (by_rows and not chunk.names and at == 0) or describes_series(at, "maybe label"):
                roles.label = free.pop(free.index(at))
                break
    kinds = {at: "number" if by_rows and not chunk.names else chunk.kind(at) for at in free}
    if by_rows:  # an empty column is a step like the others
        kinds |= {at: "number" for at in free if kinds[at] == "gap"}
    for at in free:
        if describes_series(at, "maybe metadata"):
            kinds[at] = "text"  # a subject's number is no measurement
    if "time" in given:
        roles.time = [] if given["time"] is None else [given["time"]]
    if not by_rows:
        time_columns = _time_columns(chunk, kinds, hints, first_series)
        if "time" not in given:
            split = len(time_columns) > 1 and [hints.get(at) for at in time_columns[:2]] != [
                None,
                "time",
            ]
            roles.time = _date_and_time(chunk, time_columns[:2]) if split else time_columns[:1]
        if options.time_column != NO_COLUMN:
            roles.counters += [at for at in time_columns if at not in roles.time]
    if chunk.names and not chunk.names[0] and 0 in free and 0 not in roles.time + roles.counters:
        roles.counters.append(0)  # the index of a frame
    free = [at for at in free if at not in roles.time and at not in roles.counters]
    roles.channels = chosen or [at for at in free if kinds[at] == "number"]
    roles.empty = [] if chosen else [at for at in free if kinds[at] == "gap"]
    roles.others = sorted(set(free) - set(roles.channels) - set(roles.empty))
    if not roles.channels:
        fix = "Name the columns of numbers with " + option("channels=") + "."
        raise chunk.context.error("no column is left to be a channel. " + fix)
    if not by_rows:
        roles.names = _channel_names(chunk, roles.channels, naming)
        if roles.names and not (chosen or roles.time or "time" in given):
            _remark_if_rising_evenly(chunk, roles.channels[0], first_series)
    return roles


def _remark_if_rising_evenly(chunk: Chunk, column: int, first_series: Rows) -> None:
    """It may be the time under a name that _NAMES lacks, or a real channel, so only remark."""
    steps = np.diff(chunk.numbers([column])[first_series, 0])
    if len(steps) >= _LEAST_EVEN_ROWS - 1 and _is_even(steps):
        fix = "If it is the time, pass " + option("time_column=") + "."
        chunk.context.remark(f"The channel {listing([chunk.name(column)])} rises evenly. " + fix)


def _find(chunk: Chunk, wanted: str | int, keyword: str) -> int:
    return find_column(wanted, chunk.names, chunk.width, keyword, chunk.context)


def _time_columns(
    chunk: Chunk, kinds: dict[int, str], hints: dict[int, str | None], first_series: Rows
) -> list[int]:
    """The columns that hold times or count the rows, the likeliest first."""
    dated = [at for at, kind in kinds.items() if kind == "time"]
    named = [at for at, kind in kinds.items() if hints.get(at) == "time" and kind != "gap"]
    time_columns = list(dict.fromkeys([at for at in named if at in dated] + dated + named))
    numeric = [at for at, kind in kinds.items() if kind == "number" and at not in time_columns]
    for at in numeric:
        unnamed_first = at == 0 and not (chunk.names and chunk.names[0])
        if not (unnamed_first or hints.get(at) == "maybe time") or chunk.width == 1:
            continue
        values = chunk.numbers([at])[first_series, 0]
        steps = np.diff(values)
        if hints.get(at) == "maybe time":
            if _runs_like_time(values) and (not time_columns or _is_even(steps)):
                time_columns.append(at)
        elif chunk.names:
            time_columns += [at] if (steps > 0).all() and (steps != 1).any() else []
        elif len(steps) >= _LEAST_EVEN_ROWS - 1 and _is_even(steps) and len(numeric) > 1:
            beside = np.diff(chunk.numbers([numeric[1]])[first_series, 0])
            time_columns += [] if _is_even(beside) else [at]
    return time_columns


def _runs_like_time(values: Array) -> bool:
    """It rises but for a few repeats, or counts evenly: in any order, or starting over."""
    steps = np.diff(values)
    if (steps >= 0).all():
        return bool(2 * np.count_nonzero(steps) > len(steps))
    restarts = values[1:] == values[0]
    shuffled = len(values) >= _LEAST_EVEN_ROWS and _is_even(np.diff(np.sort(values)))
    return shuffled or (4 * restarts.sum() <= len(steps) and _is_even(steps[~restarts]))


def _is_even(steps: Array) -> bool:
    return bool(len(steps) and 0 < steps.max() <= 1.1 * steps.min())


def _date_and_time(chunk: Chunk, pair: list[int]) -> list[int]:
    """Both columns if one has dates and the other times of day, or else the first."""
    cells = {at: str(chunk.column(at)[0].as_py()).strip() for at in pair}
    date, time = sorted(pair, key=lambda at: ":" in cells[at])
    if chunk.kind(date) == "time" and ":" not in cells[date] and re.match(r"\d+:", cells[time]):
        return [date, time]
    return pair[:1]


def _channel_names(chunk: Chunk, channels: list[int], naming: bool) -> tuple[str, ...] | None:
    if naming:
        return given_names(len(channels), chunk.context)
    if chunk.names is None:
        return None
    names = tuple(chunk.name(at) for at in channels)
    if len(set(names)) < len(names):
        fix = "Rename the columns, or pass " + option("skip_lines=") + " to leave the header out."
        raise chunk.context.error(f"the header repeats a name: {listing(names)}. " + fix)
    made_up = all(name in (str(at), f"column_{at}") for at, name in enumerate(names))
    return None if made_up else names
