"""Decides for table_reader.py which columns are the id, time, label, tag and channels."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from mtsindex.errors import option
from mtsindex.io.options import NO_COLUMN
from mtsindex.io.records import listing
from mtsindex.io.tables import clocks
from mtsindex.io.tables.chunks import Chunk, Key, option_list
from mtsindex.io.tables.clocks import LEAST_ROWS, is_clock
from mtsindex.io.tables.columns import find_column, folded, given_names
from mtsindex.io.tables.hints import CALENDAR, hint_of, ramp_kind
from mtsindex.io.tables.layout import IF_ROWS
from mtsindex.io.tables.times import TimeParser
from mtsindex.runtime.arrays import Array

_SAMPLE = 4096  # rows in which every column is tested for being a clock
_MOST_FLAGS = 32  # distinct values; a column named fault that has more is a measurement
_CLOCK_HINTS = ("counter", "maybe time", "letter")


@dataclass
class Roles:
    """Columns by index. A date and a time of day in two columns are one time."""

    id: Key | None = None
    label: int | None = None
    tag: int | None = None  # its values name the channels, and one column holds all their numbers
    time: list[int] = field(default_factory=list)
    channels: list[int] = field(default_factory=list)
    names: tuple[str, ...] | None = None
    others: list[int] = field(default_factory=list)  # metadata, where a series has one value
    subjects: list[int] = field(default_factory=list)  # those others that no series may change
    empty: list[int] = field(default_factory=list)
    counters: list[int] = field(default_factory=list)
    left_out: list[int] = field(default_factory=list)

    @property
    def ids(self) -> list[int]:
        return [] if self.id is None else [self.id] if isinstance(self.id, int) else list(self.id)


def find_roles(chunk: Chunk, by_rows: bool, roles: Roles) -> Roles:
    """Decide from the options, the header and the first chunk.

    After an error, `roles` has those found so far. `by_rows`: each row is a series.
    """
    settled, key = chunk.context.settled, (by_rows, chunk.width, *(chunk.names or ()))
    if key in settled.roles:
        return settled.roles[key]  # type: ignore[no-any-return]
    _Finder(chunk, by_rows, roles).find()
    is_plain = roles == Roles(time=roles.time, channels=roles.channels, names=roles.names)
    is_plain &= all(hint_of(chunk.name(at)) == "time" for at in roles.time)
    if is_plain and not settled.too_short:
        settled.roles[key] = roles  # nothing in a later file with these columns could change them
    return roles


class _Finder:
    def __init__(self, chunk: Chunk, by_rows: bool, roles: Roles) -> None:
        self.chunk, self.by_rows, self.roles = chunk, by_rows, roles
        self.context, self.options = chunk.context, chunk.context.options
        asked = self.options.channels or ()
        self.naming = chunk.names is None and not all(str(each).isdecimal() for each in asked)
        has_tags = self.options.tag_column not in (None, NO_COLUMN)
        self.chosen = [] if self.naming else self._chosen(asked, has_tags)
        roles.left_out = [self._find(each, "skip_columns") for each in self.options.skip_columns]
        self.given = {
            role: self._given(wanted, f"{role}_column")
            for role in ("id", "label", "time", "tag")
            if (wanted := getattr(self.options, f"{role}_column")) is not None
        }
        taken = set(self.chosen).union(roles.left_out, *self.given.values())
        self.free = [at for at in range(chunk.width) if at not in taken]
        # In text, a frame's index is a first column without a name.
        self.index = chunk.index or ([0] if chunk.names and not chunk.names[0] else [])
        # What an earlier file or the database has as a channel is one here too.
        self.known = set(map(folded, self.context.channel_names or ()))
        hints = {at: hint_of(chunk.names[at]) for at in self.free} if chunk.names else {}
        self.hints = {at: hint for at, hint in hints.items() if hint and not self._is_known(at)}

    def find(self) -> None:
        chunk, roles, hints = self.chunk, self.roles, self.hints
        self._find_id()
        roles.label = self._take("label")
        plain_rows = self.by_rows and not chunk.names
        self.kinds = kinds = {at: "number" if plain_rows else chunk.kind(at) for at in self.free}
        if self.by_rows:  # an empty column is a step like the others
            kinds |= {at: "number" for at in self.free if kinds[at] == "gap"}
        elif not chunk.names and "text" in kinds.values():  # such as 9,walk,0.72,0.70
            first_text = next(at for at in kinds if kinds[at] == "text")
            hints |= {at: "subject" for at in kinds if at < first_text and kinds[at] == "number"}
        if roles.label is None and "label" not in self.given:
            labels = [at for at in self._hinted("maybe label") if self._is_category(at)]
            roles.label = 0 if plain_rows and 0 in self.free else next(iter(labels), None)
            self._use([roles.label])
        roles.others = [at for at in self._hinted("subject", "key", "tag") if self._is_category(at)]
        roles.subjects = [at for at in roles.others if hints[at] == "subject"]
        roles.left_out += [at for at in self._hinted("answer") if self._is_flag(at)]
        self._use([*roles.others, *roles.left_out])
        roles.time = self.given.get("time", [])
        if not self.by_rows:
            self._find_time()
        roles.counters += self._use([at for at in self.index if at in self.free])
        if not self.by_rows:
            self._find_tag()
            self._find_unnamed_clocks()
        roles.channels = self.chosen or self._use(self._of_kind("number"))
        roles.empty = [] if self.chosen else self._use(self._of_kind("gap"))
        roles.others = sorted({*roles.others, *self.free})
        if not roles.channels:
            fix = "Name the columns of numbers with " + option("channels=") + "."
            raise self.context.error("no column is left to be a channel. " + fix)
        if not self.by_rows:
            roles.names = self._channel_names()

    def _find(self, wanted: str | int, keyword: str) -> int:
        return find_column(wanted, self.chunk.names, self.chunk.width, keyword, self.context)

    def _given(self, wanted: Any, keyword: str) -> list[int]:
        if isinstance(wanted, str) and keyword == "id_column":
            wanted = wanted if wanted in (self.chunk.names or ()) else wanted.split(",")
        listed = wanted if isinstance(wanted, list | tuple) else [wanted]
        return [self._find(each, keyword) for each in listed if each != NO_COLUMN]

    def _chosen(self, asked: Any, has_tags: bool) -> list[int]:
        """In a table of tags, `channels` may list tags, which table_reader.py then picks."""
        names = self.chunk.names or []
        if asked and (has_tags or {"tag", "value"} <= set(map(hint_of, names))):
            columns = set(map(folded, names))
            if not any(str(each).isdecimal() or folded(each) in columns for each in asked):
                return []
        return [self._find(each, "channels") for each in asked]

    def _is_known(self, at: int) -> bool:
        name = self.chunk.name(at)
        return bool(self.known) and folded(name) in self.known and hint_of(name) != "value"

    def _hinted(self, *hints: str) -> list[int]:
        return [at for at, hint in self.hints.items() if hint in hints and at in self.free]

    def _of_kind(self, kind: str) -> list[int]:
        return [at for at in self.free if self.kinds[at] == kind]

    def _use(self, columns: list[Any]) -> list[int]:
        if used := set(columns):
            self.free = [at for at in self.free if at not in used]
        return columns

    def _take(self, role: str) -> int | None:
        found = self.given[role] if role in self.given else self._use(self._hinted(role))
        if len(found) > 1:
            names, references = map(self.chunk.name, found), list(map(self.chunk.reference, found))
            fix = "Choose one, as in " + option(f"{role}_column", references[0])
            if role == "id":
                fix += ", or join them with " + option_list("id_column", references)
            problem = f"the columns {listing(list(names))} could each be the {role}. "
            raise self.context.error(problem + fix + ".")
        return found[0] if found else None

    def _find_id(self) -> None:
        chunk, roles = self.chunk, self.roles
        levels = [at for at in chunk.index if at in self.free and self.hints.get(at) != "label"]
        if len(levels) > 1 and not self.by_rows:  # a MultiIndex of (instance, time)
            timed = [at for at in levels if self.hints.get(at) in ("time", *_CLOCK_HINTS)]
            time = [*timed, *(at for at in levels[::-1] if chunk.kind(at) == "time"), levels[-1]][0]
            self.hints[time] = "time"
            levels = [at for at in levels if at != time and self.hints.get(at) != "tag"]
            if levels:
                self.given.setdefault("id", levels)
        if len(self.given.get("id", ())) > 1:
            roles.id = tuple(self.given["id"])
            self.free = sorted({*self.free, *roles.id})
            self.hints |= dict.fromkeys(roles.id, "key")
            return
        roles.id = self._take("id")
        self._use([roles.id])
        if roles.id is None or self.by_rows or "id" in self.given:
            return
        if len(chunk.distinct(roles.id)[1]) == chunk.rows > 1:  # it numbers the rows
            if chunk.kind(roles.id) == "text" and "time" not in self.hints.values():
                fix = IF_ROWS + ", or " + option("id_column", "none") + " if each row is a step."
                raise self.context.error("each row has its own id. Pass " + fix)
            roles.counters, roles.id = [roles.id], None

    @cached_property
    def _sample(self) -> Array | slice:
        """The first rows, with those of each series together."""
        if self.roles.id is None:
            return slice(_SAMPLE)
        return np.argsort(self.chunk.distinct(self.roles.id)[0], kind="stable")[:_SAMPLE]

    def _in_series(self, values: Array) -> Array:
        """A sample of a column or of several, shifted so that each series goes on from the last."""
        values = values[self._sample]
        if self.roles.id is None:
            return values
        ids = self.chunk.distinct(self.roles.id)[0][self._sample]
        with np.errstate(all="ignore"):
            steps = np.nan_to_num(np.diff(values, axis=0)[ids[1:] == ids[:-1]].astype(float))
            return np.concatenate([values[:1], values[:1] + steps.cumsum(axis=0)])

    def _is_category(self, at: int) -> bool:
        """Whether the column holds text, one value for a series, or whole numbers in long runs."""
        if self.by_rows or at in self.roles.ids:
            return True
        if self.kinds[at] != "number":
            return self.kinds[at] != "time"
        is_key = self.chunk.name(at).endswith(("_id", " id", "Id", "ID"))
        if self.hints[at] == "tag" and not (is_key or self._hinted("value")):
            return False  # a column named sensor or signal may be the measurement
        values = self._in_series(self.chunk.floats(at))
        changes = int(np.count_nonzero(np.nan_to_num(np.diff(values))))
        is_key &= self.hints[at] != "maybe label"
        return not changes or (self._is_whole(at) and (is_key or 4 * changes <= len(values)))

    def _is_flag(self, at: int) -> bool:
        return self._is_whole(at) and len(self.chunk.distinct(at)[1]) <= _MOST_FLAGS

    def _is_whole(self, at: int) -> bool:
        if self.by_rows or self.kinds[at] != "number":
            return False
        return not np.nan_to_num(self.chunk.floats(at) % 1).any()

    def _find_time(self) -> None:
        """Of the columns that hold dates or are named like a clock, the likeliest is the time."""
        chunk, roles, hints = self.chunk, self.roles, self.hints
        dated = sorted(self._of_kind("time"), key=lambda at: hints.get(at) != "time")
        named = [at for at in self._hinted("time") if self.kinds[at] != "gap"]
        times, counters = list(dict.fromkeys(dated + named)), list[int]()
        for at in self._of_kind("number") if chunk.width > 1 else ():
            if hints.get(at) in _CLOCK_HINTS:
                if use := self._use_of_named_clock(at, bool(times)):
                    (times if use == "time" else counters).append(at)
            elif at in self.index and at not in times:
                steps = np.diff(self._in_series(chunk.floats(at)))
                has_name = bool(chunk.names and chunk.names[at])
                if (steps > 0).all() and (has_name or (steps != 1).any()):
                    times.append(at)
        if "time" not in self.given:
            is_split = len(times) > 1 and [hints.get(at) for at in times[:2]] != [None, "time"]
            roles.time = _date_and_time(chunk, times[:2]) if is_split else times[:1]
            _refuse_several_time_axes(chunk, times)
        if self.options.time_column != NO_COLUMN:
            roles.counters += self._use([at for at in times + counters if at not in roles.time])
        self._use(roles.time)

    def _use_of_named_clock(self, at: int, has_time: bool) -> str | None:
        """Either "time" or "counter", or None if its values show that it is no clock."""
        hint, values = self.hints[at], self._in_series(self.chunk.floats(at))
        parts = [each for each in self.hints if folded(self.chunk.name(each)) in CALENDAR]
        if at in parts and parts[1:] and self._is_whole(at) and (np.diff(values) <= 0).any():
            return "counter"
        is_one = is_clock(values, hint) or clocks.counts_in_any_order(values)
        if (hint == "letter" and has_time) or not (is_one or self._was_clock(at)):
            return None
        self.context.settled.clocks.setdefault(self.chunk.name(at), self.context.file_name)
        steps = np.diff(values)
        wraps = (steps < 0).any() and (hint == "counter" or _wraps_in_bits(values))
        is_coarse = 2 * np.count_nonzero(steps) <= len(steps)
        return "counter" if wraps or is_coarse or np.isnan(values).any() else "time"

    def _was_clock(self, at: int) -> bool:
        return self.chunk.name(at) in self.context.settled.clocks

    def _find_tag(self) -> None:
        roles, values = self.roles, self._hinted("value")
        if "tag" in self.given:
            roles.tag = self._take("tag")
            values = self.chosen or values or self._of_kind("number")[-1:]
        elif values and roles.time and not self.chosen:
            tags = [at for at in roles.others if self.hints[at] == "tag"]
            roles.tag = max(tags, key=lambda at: len(self.chunk.distinct(at)[1]), default=None)
            if roles.tag is not None and len(self.chunk.distinct(roles.tag)[1]) == 1:
                roles.tag = roles.tag if len(self._of_kind("number")) == 1 else None
        if roles.tag is None:
            return
        if len(values) != 1 or not roles.time:
            fix = "Name them with " + option("time_column=") + " and " + option("channels=")
            raise self.context.error(
                "tags need one column of times and one of values. " + fix + "."
            )
        self.chosen = self._use(values)
        roles.others = [at for at in roles.others if at != roles.tag]

    def _find_unnamed_clocks(self) -> None:
        """Clocks under any name. The first file of a load decides for the others."""
        chunk, roles, context = self.chunk, self.roles, self.context
        columns, settled = self._of_kind("number"), context.settled
        lacks_time = not roles.time and "time" not in self.given
        if self.chosen:  # only the time is left to find
            columns = [at for at in columns if lacks_time and at == 0]
        # Files of a few rows cannot show a clock, so what they took for channels is still open.
        is_open = context.channels is None or settled.too_short
        settled.too_short = is_open and chunk.rows < LEAST_ROWS
        is_fixed = not (is_open or self.chosen or chunk.names) and context.channels == len(columns)
        if self.options.time_column == NO_COLUMN or is_fixed or not columns:
            return
        values = self._in_series(chunk.numbers(columns))
        steady, verdicts = set(clocks.may_be_clocks(values).tolist()), dict[int, bool | None]()
        for slot, at in enumerate(columns):
            own, is_known = values[:, slot], self._is_known(at)
            if self._was_clock(at) and not is_known:
                is_like = len(own) < LEAST_ROWS or is_clock(own, "letter") or is_clock(own)
                verdicts[at] = is_like or is_clock(own[::-1]) or None
            elif slot in steady and (is_open or not is_known):
                verdict = self._is_unnamed_clock(at, own, lacks_time and not slot)
                verdicts[at] = bool(verdict) if is_known else verdict
        found = [at for at, verdict in verdicts.items() if verdict]
        unsure = [at for at, verdict in verdicts.items() if verdict is None]
        kept = [at for at in columns if at not in found]
        if not self.chosen and len(found + unsure) == len(columns):  # nothing else was measured
            return
        for at in found:
            settled.clocks.setdefault(chunk.name(at), context.file_name)
            fix = "If it is a channel, list it in " + option("channels=") + "."
            context.remark(f"{listing([chunk.name(at)])} runs like a clock or a counter. " + fix)
        if lacks_time and columns[0] in found and (np.diff(values[:, 0]) >= 0).all():
            roles.time = self._use(columns[:1])
        roles.counters += self._use([at for at in found if at not in roles.time])
        if unsure and not self.chosen and context.channels != len(kept):
            earlier = settled.clocks.get(chunk.name(unsure[0]))
            problem = f"{listing(list(map(chunk.name, unsure)))} runs like a clock"
            problem += f" in {earlier}, but not here" if earlier else ", but may be a measurement"
            fix = option_list("channels", list(map(chunk.reference, kept))) + " to keep it, or "
            raise context.error(problem + ". Pass " + fix + chunk.skipping(*unsure) + ".")

    def _is_unnamed_clock(self, at: int, values: Array, leads: bool) -> bool | None:
        """None if it rises like one, but nothing else tells it from a steady measurement."""
        rises, name = is_clock(values), self.chunk.name(at)
        if not (rises or (is_clock(values[::-1]) and self._is_newest_first())):
            return False
        if (kind := ramp_kind(name)) == "measurement":
            is_axis = leads and folded(name) == "x" and self.chunk.width == 2
            return None if is_axis else False
        if kind or clocks.counts(values, self._seconds):
            return True
        return (leads and clocks.is_beyond_chance(values)) or None

    def _is_newest_first(self) -> bool:
        return self._seconds is not None and bool(self._seconds[-1] < self._seconds[0])

    @cached_property
    def _seconds(self) -> Array | None:
        """The sample's times as numbers, if they are in one column."""
        if len(self.roles.time) != 1:
            return None
        chunk, at = self.chunk, self.roles.time[0]
        times = TimeParser(self.context, chunk.decimal).times(chunk.column(at), chunk.refusal(at))
        unit = np.timedelta64(1, "s") if times.dtype.kind in "Mm" else 1
        return self._in_series((times - times.min()) / unit)

    def _channel_names(self) -> tuple[str, ...] | None:
        chunk, channels = self.chunk, self.roles.channels
        if self.naming and self.roles.tag is None:
            return given_names(len(channels), self.context)
        if chunk.names is None:
            return None
        names = tuple(map(chunk.name, channels))
        if len(set(names)) < len(names):
            fix = (
                "Rename the columns, or pass " + option("skip_lines=") + " to leave the header out."
            )
            raise self.context.error(f"the header repeats a name: {listing(names)}. " + fix)
        made_up = all(name in (str(at), f"column_{at}") for at, name in enumerate(names))
        return None if made_up else names


def _refuse_several_time_axes(chunk: Chunk, times: list[int]) -> None:
    """Some programs write a column of times before each channel."""
    for at in times[1:]:
        if chunk.name(at) == chunk.name(times[0]) and chunk.column(at) != chunk.column(times[0]):
            problem = f"the columns {times[0] + 1} and {at + 1} have different times. "
            fix = "Load the channels of one at a time, with " + option("time_column=")
            raise chunk.context.error(problem + fix + " and " + option("channels=") + ".")


def _wraps_in_bits(values: Array) -> bool:
    """Whether a clock falls back at 256, 65,536 or the like, and so not for a new series."""
    steps = np.diff(values)
    size = np.log2(np.median(np.abs(steps)) - steps.min())
    return bool(size > 7.9 and abs(size - round(size)) < 0.02)


def _date_and_time(chunk: Chunk, pair: list[int]) -> list[int]:
    """Both columns if one has dates and the other times of day, or else the first."""
    cells = {at: chunk.cell(0, at) for at in pair}
    date, time = sorted(pair, key=lambda at: ":" in cells[at])
    if chunk.kind(date) == "time" and ":" not in cells[date] and re.match(r"\d+:", cells[time]):
        return [date, time]
    return pair[:1]
