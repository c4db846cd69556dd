"""Which segments to rewrite, and rewriting them while other writers carry on."""

from collections.abc import Container, Iterator, Sequence

import numpy as np

from mtsstore.arrays import Array
from mtsstore.catalog.contents import Contents
from mtsstore.catalog.snapshot import live_count
from mtsstore.catalog.unsealed import to_rows
from mtsstore.catalog.view import View
from mtsstore.limits import Limits
from mtsstore.segments.build import Built
from mtsstore.segments.rows import Rows
from mtsstore.segments.segment import Entry

_GROWTH = 2  # a segment stays apart only if it is this many times all smaller ones together
_MOST_DELETED = 1 / 3


class Merge:
    """The live rows of these segments, and perhaps the unsealed rows, become new segments."""

    def __init__(self, view: View, names: Container[str], seal: bool) -> None:
        self.view = view
        self.names = [name for name in view.parts if name in names]  # oldest first
        self.seal = seal and bool(view.contents.unsealed)

    def rows(self) -> Iterator[Rows]:
        for name in self.names:
            yield from self.view.parts[name].verified_rows()
        if self.seal:
            contents = self.view.contents
            yield to_rows(list(contents.unsealed.values()), contents.dtypes)

    def applied(self, now: View, built: Sequence[Built]) -> Contents:
        """Swap the new segments in, carrying over what was deleted while they were built."""
        segments, unsealed = dict(now.contents.segments), dict(now.contents.unsealed)
        survivors: list[Array] = []
        for name in self.names:
            copied = self.view.live_mask(name)
            remains = now.live_mask(name) if segments.pop(name, None) else np.zeros_like(copied)
            survivors.append(remains[copied])
        if self.seal:
            serials = self.view.contents.unsealed
            survivors.append(np.array([bool(unsealed.pop(serial, None)) for serial in serials]))
        stops = np.cumsum([segment.rows for segment in built])
        for segment, live in zip(built, np.split(np.concatenate(survivors), stops), strict=False):
            if live.any():
                segments[segment.name] = Entry(segment.rows, segment.size, None).with_live(live)
        return now.contents._replace(segments=segments, unsealed=unsealed)


def _fills(view: View, limits: Limits) -> list[tuple[float, str]]:
    """How full each segment would be without its deleted rows, least first."""
    return sorted(
        (part.segment.fill(limits) * live_count(part) / part.segment.rows, name)
        for name, part in view.parts.items()
    )


def due_seal(view: View, limits: Limits) -> Merge | None:
    records = view.contents.unsealed.values()
    if not records or limits.fits_unsealed(len(records), sum(each.nbytes for each in records)):
        return None
    return Merge(view, [], seal=True)


def due_merge(view: View, limits: Limits) -> Merge | None:
    """Keeps sizes geometric: O(log n) segments, and O(log n) rewrites of each row."""
    fills = _fills(view, limits)
    smaller, merged = 0.0, 0
    for count, (fill, _) in enumerate(fills, 1):
        if smaller + fill > 1:
            break
        if fill <= _GROWTH * smaller:
            merged = count
        smaller += fill
    names = {name for _, name in fills[:merged]}
    names |= {
        name
        for name, part in view.parts.items()
        if live_count(part) < (1 - _MOST_DELETED) * part.segment.rows
    }
    return Merge(view, names, seal=False) if names else None


def compaction(view: View, limits: Limits) -> list[tuple[list[str], bool]]:
    """The `names` and `seal` of merges that leave few segments and no deleted row."""
    groups: list[list[str]] = []
    room: list[float] = []
    for fill, name in reversed(_fills(view, limits)):
        place = next((at for at, free in enumerate(room) if fill <= free + 1e-9), len(room))
        if place == len(room):
            groups.append([])
            room.append(1.0)
        groups[place].append(name)
        room[place] -= fill
    roomiest = max(zip(room, groups, strict=True), default=(1.0, []))[1]
    plan = [
        (group, group is roomiest and bool(view.contents.unsealed))
        for group in groups or [roomiest]
    ]
    return [
        (group, seal)
        for group, seal in plan
        if seal or len(group) > 1 or any(view.parts[name].live is not None for name in group)
    ]
