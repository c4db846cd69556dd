"""Reads items for `db.get`, `db.items` and `db.listing`."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import count, repeat
from typing import Any, NamedTuple

import numpy as np

from mtsindex.database.steps import StoredSteps
from mtsindex.database.stored import live_rows_of
from mtsindex.extras import optional
from mtsindex.runtime.arrays import Array
from mtsindex.search.display import brief, html_table
from mtsindex.series.inputs.times import shown_time
from mtsstore import Part, Segment

_ROWS_AT_ONCE = 2048


@dataclass(frozen=True, eq=False, repr=False)
class Item:
    """One stored series, as (time, channel). The arrays are the caller's own copies.

    `zoned` says whether the `times` came with a time zone, and so are UTC; None if that is unknown.
    `filled` flags each value that was interpolated across a gap, and is None if none was.

    >>> db.get(7).label
    'run'
    """

    id: int | str
    values: Array
    label: Any
    metadata: dict[str, Any]
    times: Array | None
    zoned: bool | None = None
    filled: Array | None = None
    channel_names: tuple[str, ...] | None = field(default=None, kw_only=True)

    def to_pandas(self) -> Any:
        """A frame with a column for each channel, indexed by the times if there are any.

        >>> db.get(7).to_pandas().shape
        (32, 3)
        """
        pandas = optional("pandas", "io")
        index = None if self.times is None else pandas.Index(self.times, name="time")
        if index is not None and self.zoned:
            index = index.tz_localize("UTC")
        return pandas.DataFrame(self.values, index, self.channel_names, copy=True)

    def __repr__(self) -> str:
        steps, channels = self.values.shape
        fields = {"label": self.label, "metadata": self.metadata or None}
        rest = "".join(f", {name}={brief(repr(x))}" for name, x in fields.items() if x is not None)
        return f"<Item {brief(repr(self.id))}: {steps} steps, {channels} channels{rest}>"

    def _repr_html_(self) -> str:
        names = self.channel_names or range(self.values.shape[1])
        times = repeat(None) if self.times is None else self.times
        rows = zip(count(), times, self.values, strict=False)
        cells = (
            (step, shown_time(time, self.zoned), *values.tolist()) for step, time, values in rows
        )
        return html_table(repr(self)[1:-1], ("step", "time", *names), cells)


class ItemInfo(NamedTuple):
    """An item without its values and times.

    >>> next(db.listing())
    ItemInfo(id=0, label='walk', steps=32, metadata={})
    """

    id: int | str
    label: Any
    steps: int
    metadata: dict[str, Any]


def item_at(
    segment: Segment,
    row: int,
    start: int | None = None,
    stop: int | None = None,
    names: tuple[str, ...] | None = None,
) -> Item:
    """`start` and `stop` are as in a slice."""
    steps = StoredSteps(segment, row)
    start, stop, _ = slice(start, stop).indices(steps.count)
    kept = slice(None)
    if stop <= start:  # read a step all the same, for its types
        start, stop, kept = 0, 1, slice(0)
    times = zoned = filled = None
    if segment.size("times", row) or steps.has_filled:
        times, zoned, filled = steps.timeline(start, stop).at(kept)
    item = object.__new__(Item)  # a frozen dataclass's __init__ would take a tenth of a `get`
    label, metadata = segment.field_table.of_row(row)
    vars(item).update(
        id=segment.id_table.id_at(row),
        values=steps.values(start, stop)[kept].copy(),
        label=label,
        metadata=metadata,
        times=None if times is None else times.copy(),
        zoned=zoned,
        filled=filled,
        channel_names=names,
    )
    return item


def items_by_id(parts: tuple[Part, ...], names: tuple[str, ...] | None) -> Iterator[Item]:
    """In order of id, so that the order does not depend on the database's history."""
    for _, segment, row in heapq.merge(*map(_rows_by_id, parts)):
        segment.check_size()  # an iterator may outlive the check that its snapshot had
        yield item_at(segment, row, names=names)


def listing_by_id(parts: tuple[Part, ...]) -> Iterator[ItemInfo]:
    lengths = cache(lambda segment: live_rows_of(Part(segment, None)).data.lengths())
    for id, segment, row in heapq.merge(*map(_rows_by_id, parts)):
        segment.check_size()
        label, metadata = segment.field_table.of_row(row)
        yield ItemInfo(id, label, lengths(segment).item(row), metadata)


def _rows_by_id(part: Part) -> Iterator[tuple[int | str, Segment, int]]:
    """A few at a time, so that the first item costs the same in a database of any size."""
    segment, live = part
    for first in range(0, segment.rows, _ROWS_AT_ONCE):
        segment.check_size()
        places = np.arange(first, min(first + _ROWS_AT_ONCE, segment.rows))
        rows = segment.id_table.sorted_rows(places)
        rows = rows if live is None else rows[live[rows]]
        yield from zip(segment.ids_at(rows).tolist(), repeat(segment), rows.tolist())
