"""Which segments to merge, and what a merge changes. maintainer.py runs the merges."""

from collections.abc import Container, Iterator, Sequence

import numpy as np

from mtsstore.arrays import Array
from mtsstore.catalog.contents import Contents
from mtsstore.catalog.opened import OpenContents
from mtsstore.catalog.unsealed import to_rows
from mtsstore.limits import Limits
from mtsstore.segments.build import BuiltSegment
from mtsstore.segments.rows import Rows
from mtsstore.segments.segment import SegmentInfo, live_count

# Merge a segment that is at most this many times all smaller ones together, if they fit in one.
_GROWTH = 2  # more means fewer segments to search, and more rewriting
_MOST_DELETED = 1 / 3  # of a segment's rows; a lower share saves space, but rewrites more


class Merge:
    """The live rows of these segments, and perhaps the unsealed rows, become new segments."""

    def __init__(self, opened: OpenContents, names: Container[str], seal: bool) -> None:
        self.opened = opened
        self.names = [name for name in opened.parts if name in names]  # oldest first
        self.seal = seal and bool(opened.contents.unsealed)

    def rows(self) -> Iterator[Rows]:
        for name in self.names:
            yield from self.opened.parts[name].verified_rows()
        if self.seal:
            yield to_rows(self.opened.contents.unsealed.values(), self.opened.contents.dtypes)

    def apply(self, now: OpenContents, built: Sequence[BuiltSegment]) -> Contents:
        """Swap the new segments in, carrying over what was deleted while they were built."""
        segments, unsealed = dict(now.contents.segments), dict(now.contents.unsealed)
        survivors: list[Array] = []
        for name in self.names:
            copied = self.opened.live_mask(name)
            remains = now.live_mask(name) if segments.pop(name, None) else np.zeros_like(copied)
            survivors.append(remains[copied])
        if self.seal:
            serials = self.opened.contents.unsealed
            survivors.append(np.array([bool(unsealed.pop(serial, None)) for serial in serials]))
        stops = np.cumsum([segment.rows for segment in built])
        for segment, live in zip(built, np.split(np.concatenate(survivors), stops), strict=False):
            if live.any():
                info = SegmentInfo(segment.rows, segment.size, None)
                segments[segment.name] = info.with_live(live)
        return now.contents._replace(segments=segments, unsealed=unsealed)


def _by_fullness(opened: OpenContents, limits: Limits) -> list[tuple[float, str]]:
    """How full each segment would be without its deleted rows, least first."""
    return sorted(
        (part.segment.fullness(limits) * live_count(part) / part.segment.rows, name)
        for name, part in opened.parts.items()
    )


def due_seal(opened: OpenContents, limits: Limits) -> Merge | None:
    rows = opened.contents.unsealed.values()
    if not rows or limits.fits_unsealed(len(rows), sum(each.nbytes for each in rows)):
        return None
    return Merge(opened, [], seal=True)


def due_merge(opened: OpenContents, limits: Limits) -> Merge | None:
    """Keeps sizes geometric: O(log n) segments, and O(log n) rewrites of each row."""
    segments = _by_fullness(opened, limits)
    smaller, merged = 0.0, 0
    for count, (fullness, _) in enumerate(segments, 1):
        if smaller + fullness > 1:
            break
        if fullness <= _GROWTH * smaller:
            merged = count
        smaller += fullness
    names = {name for _, name in segments[:merged]}
    for name, part in opened.parts.items():
        if live_count(part) < (1 - _MOST_DELETED) * part.segment.rows:
            names.add(name)
    return Merge(opened, names, seal=False) if names else None


def plan_compaction(opened: OpenContents, limits: Limits) -> list[tuple[list[str], bool]]:
    """The `names` and `seal` of merges that leave few segments and no deleted row."""
    groups: list[list[str]] = []
    room: list[float] = []
    for fullness, name in reversed(_by_fullness(opened, limits)):  # first-fit decreasing
        fit = next((at for at, free in enumerate(room) if fullness <= free + 1e-9), len(room))
        if fit == len(room):
            groups.append([])
            room.append(1.0)
        groups[fit].append(name)
        room[fit] -= fullness
    roomiest = max(zip(room, groups, strict=True), default=(1.0, []))[1]
    plan = []
    for group in groups or [roomiest]:
        seal = group is roomiest and bool(opened.contents.unsealed)
        if seal or len(group) > 1 or any(opened.parts[name].live is not None for name in group):
            plan.append((group, seal))
    return plan
