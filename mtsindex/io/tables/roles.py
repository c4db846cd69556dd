"""Which columns of a table are its id, time, label and channels."""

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
from mtsindex.io.tables.blocks import Block
from mtsindex.io.tables.columns import find_column, folded, given_names

Rows: TypeAlias = Array | slice

_UNIT = r"(_?[\[(].*[\])]|_(s|secs?|seconds|[mun]s|millis|min|utc))?"
# A "maybe" role is given only if the column's values bear it out: T may be a temperature.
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
_LEAST_RAMP = 8  # fewer rows could rise evenly by chance
_WIDE = 16  # with fewer columns, a table without a header is not suspected of being UCR's
_VERY_WIDE = 100
IF_ROWS = option("layout", "rows") + " if each row is a series"
_LAYOUTS = "Pass " + IF_ROWS + ", or " + option("layout", "columns") + " if each row is a step"


def may_hold_rows(context: Context) -> bool:
    """By the option, or by the way the UCR archive names its files."""
    if context.options.layout:
        return context.options.layout == "rows"
    return stem_and_suffix(context.where)[0].endswith(("_TRAIN", "_TEST"))


def holds_rows(block: Block) -> bool:
    context = block.context
    if context.options.layout or block.names:
        return context.options.layout == "rows"
    if may_hold_rows(context) and block.kind(0) != "time":
        labels = map(class_label, block.distinct(0)[1])
        if not any(re.fullmatch(r"-?\d*[.,]\d.*", label or "") for label in labels):
            return True
    if block.rows == 1 and block.width > 3 and context.alone:
        hint = '; with "rows", ' + option("label_column", "none") + " keeps the first number."
        raise context.error("it has one row. " + _LAYOUTS + hint)
    if block.width >= _WIDE and context.alone and _looks_like_classes(block):
        raise context.error("the first column looks like class labels. " + _LAYOUTS + ".")
    return False


def _looks_like_classes(block: Block) -> bool:
    if any(block.kind(at) != "number" for at in (0, 1)):
        return False
    first, second = block.numbers([0, 1]).T
    if (first % 1).any() or not 1 < len(np.unique(first)) <= block.rows / 2:
        return False
    return block.width >= _VERY_WIDE or bool((second % 1 > 0).any())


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


def find_roles(block: Block, by_rows: bool) -> Roles:
    """Judge by the options, the header and the first block. `by_rows`: each row is a series."""
    options, roles = block.context.options, Roles()
    asked = options.channels or ()
    naming = block.names is None and not all(str(each).isdecimal() for each in asked)
    chosen = [] if naming else [_find(block, each, "channels") for each in asked]
    given = {
        role: None if wanted == NO_COLUMN else _find(block, wanted, f"{role}_column")
        for role in ("id", "label", "time")
        if (wanted := getattr(options, f"{role}_column")) is not None
    }
    free = [at for at in range(block.width) if at not in chosen and at not in given.values()]
    hints = {at: _role(block.names[at]) for at in free} if block.names else {}

    def take(role: str) -> int | None:
        if role in given:
            return given[role]
        found = [at for at in free if hints.get(at) == role]
        if len(found) > 1:
            raise block.context.error(
                f"the columns {listing([block.name(at) for at in found])} could each be the "
                f"{role}. Choose one with " + option(f"{role}_column=") + "."
            )
        if found:
            free.remove(found[0])
        return found[0] if found else None

    roles.id, roles.label = take("id"), take("label")
    first_series: Rows = slice(None)
    if roles.id is not None and not by_rows:
        codes, ids = block.distinct(roles.id)
        if "id" not in given and len(ids) == block.rows > 1:  # it numbers the rows
            if block.kind(roles.id) == "text" and "time" not in hints.values():
                fix = IF_ROWS + ", or " + option("id_column", "none") + " if each row is a step."
                raise block.context.error("each row has its own id. Pass " + fix)
            roles.counters.append(roles.id)
            roles.id = None
        else:
            first_series = codes == 0

    def describes_series(at: int, hint: str) -> bool:
        """Whether the column's name has this hint, and it holds text or one value for a series."""
        return hints.get(at) == hint and (
            by_rows or block.kind(at) == "text" or not block.distinct(at)[0][first_series].any()
        )

    if roles.label is None and "label" not in given:
        for at in free:
            if (by_rows and not block.names and at == 0) or describes_series(at, "maybe label"):
                roles.label = free.pop(free.index(at))
                break
    kinds = {at: "number" if by_rows and not block.names else block.kind(at) for at in free}
    if by_rows:  # an empty column is a step like the others
        kinds |= {at: "number" for at in free if kinds[at] == "gap"}
    for at in free:
        if describes_series(at, "maybe metadata"):
            kinds[at] = "text"  # a subject's number is no measurement
    if "time" in given:
        roles.time = [] if given["time"] is None else [given["time"]]
    if not by_rows:
        clocks = _clocks(block, kinds, hints, first_series)
        if "time" not in given:
            split = len(clocks) > 1 and [hints.get(at) for at in clocks[:2]] != [None, "time"]
            roles.time = _date_and_time(block, clocks[:2]) if split else clocks[:1]
        if options.time_column != NO_COLUMN:
            roles.counters += [at for at in clocks if at not in roles.time]
    if block.names and not block.names[0] and 0 in free and 0 not in roles.time + roles.counters:
        roles.counters.append(0)  # the index of a frame
    free = [at for at in free if at not in roles.time and at not in roles.counters]
    roles.channels = chosen or [at for at in free if kinds[at] == "number"]
    roles.empty = [] if chosen else [at for at in free if kinds[at] == "gap"]
    roles.others = sorted(set(free) - set(roles.channels) - set(roles.empty))
    if not roles.channels:
        fix = "Name the columns of numbers with " + option("channels=") + "."
        raise block.context.error("no column is left to be a channel. " + fix)
    if not by_rows:
        roles.names = _channel_names(block, roles.channels, naming)
        if roles.names and not (chosen or roles.time or "time" in given):
            _remark_on_a_ramp(block, roles.channels[0], first_series)
    return roles


def _remark_on_a_ramp(block: Block, column: int, first_series: Rows) -> None:
    """No list has every language's word for time, and a ramp may be a true channel."""
    steps = np.diff(block.numbers([column])[first_series, 0])
    if len(steps) >= _LEAST_RAMP - 1 and _is_even(steps):
        fix = "If it is the time, pass " + option("time_column=") + "."
        block.context.note(f"The channel {listing([block.name(column)])} rises evenly. " + fix)


def _find(block: Block, wanted: str | int, keyword: str) -> int:
    return find_column(wanted, block.names, block.width, keyword, block.context)


def _clocks(
    block: Block, kinds: dict[int, str], hints: dict[int, str | None], first_series: Rows
) -> list[int]:
    """The columns that tell the time or count the rows, the likeliest first."""
    dated = [at for at, kind in kinds.items() if kind == "time"]
    named = [at for at, kind in kinds.items() if hints.get(at) == "time" and kind != "gap"]
    clocks = list(dict.fromkeys([at for at in named if at in dated] + dated + named))
    numeric = [at for at, kind in kinds.items() if kind == "number" and at not in clocks]
    for at in numeric:
        unnamed_first = at == 0 and not (block.names and block.names[0])
        if not (unnamed_first or hints.get(at) == "maybe time") or block.width == 1:
            continue
        values = block.numbers([at])[first_series, 0]
        steps = np.diff(values)
        if hints.get(at) == "maybe time":
            if _runs_like_time(values) and (not clocks or _is_even(steps)):
                clocks.append(at)
        elif block.names:
            clocks += [at] if (steps > 0).all() and (steps != 1).any() else []
        elif len(steps) >= _LEAST_RAMP - 1 and _is_even(steps) and len(numeric) > 1:
            beside = np.diff(block.numbers([numeric[1]])[first_series, 0])
            clocks += [] if _is_even(beside) else [at]
    return clocks


def _runs_like_time(values: Array) -> bool:
    """It rises but for a few repeats, or counts evenly: in any order, or starting over."""
    steps = np.diff(values)
    if (steps >= 0).all():
        return bool(2 * np.count_nonzero(steps) > len(steps))
    restarts = values[1:] == values[0]
    shuffled = len(values) >= _LEAST_RAMP and _is_even(np.diff(np.sort(values)))
    return shuffled or (4 * restarts.sum() <= len(steps) and _is_even(steps[~restarts]))


def _is_even(steps: Array) -> bool:
    return bool(len(steps) and 0 < steps.max() <= 1.1 * steps.min())


def _date_and_time(block: Block, pair: list[int]) -> list[int]:
    """Both columns if one has dates and the other times of day, or else the first."""
    cells = {at: str(block.column(at)[0].as_py()).strip() for at in pair}
    date, time = sorted(pair, key=lambda at: ":" in cells[at])
    if block.kind(date) == "time" and ":" not in cells[date] and re.match(r"\d+:", cells[time]):
        return [date, time]
    return pair[:1]


def _channel_names(block: Block, channels: list[int], naming: bool) -> tuple[str, ...] | None:
    if naming:
        return given_names(len(channels), block.context)
    if block.names is None:
        return None
    names = tuple(block.name(at) for at in channels)
    if len(set(names)) < len(names):
        fix = "Rename the columns, or pass " + option("skip_lines=") + " to leave the header out."
        raise block.context.error(f"the header repeats a name: {listing(names)}. " + fix)
    made_up = all(name in (str(at), f"column_{at}") for at, name in enumerate(names))
    return None if made_up else names
