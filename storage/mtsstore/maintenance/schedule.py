"""Which merges are due, after a write or for a compaction. maintainer.py runs them."""

import math

from mtsstore.catalog.opened import OpenContents
from mtsstore.limits import Limits
from mtsstore.maintenance.merging import ItemMerge, Merge, TailMerge
from mtsstore.segments.segment import Part, live_count

# Merge a segment that is at most this many times all smaller ones together, if they fit in one.
_GROWTH = 2  # more means fewer segments to search, and more rewriting
_MOST_DELETED = 1 / 3  # of a segment's rows; a lower share saves space, but rewrites more
_MANY_SEGMENTS = 100  # each holds a file descriptor, so small writes merge more past this many


def due_seal(opened: OpenContents, limits: Limits, small: bool) -> Merge | None:
    """When the unsealed rows are too many, seal those of the kind that takes more of the room."""

    def share(tails: bool) -> float:
        rows = opened.unsealed(tails=tails).values()
        nbytes = sum(each.nbytes for each in rows)
        return max(len(rows) / limits.unsealed_rows, nbytes / limits.unsealed_bytes)

    rows = opened.contents.unsealed.values()
    if not rows or limits.fits_unsealed(len(rows), sum([each.nbytes for each in rows])):
        return None
    return (TailMerge if share(True) > share(False) else ItemMerge)(opened, [], seal=True)


def due_merge(opened: OpenContents, limits: Limits, small: bool) -> Merge | None:
    """Keeps sizes geometric: O(log n) segments, and O(log n) rewrites of each row.

    After a `small` write, only as much is merged as takes a fraction of a second.
    """
    parts, budget = opened.parts, _budget(opened) if small else math.inf
    segments = [each for each in _by_fullness(opened, limits) if not _is_damaged(parts[each[1]])]
    smaller, spent, merged = 0.0, 0.0, 0
    for count, (fullness, name) in enumerate(segments, 1):
        spent += _cost(parts[name], limits)
        if smaller + fullness > 1 or spent > budget:
            break
        if fullness <= _GROWTH * smaller:
            merged = count
        smaller += fullness
    names = {name for _, name in segments[:merged]}
    spent = sum(_cost(parts[name], limits) for name in names)
    for _, name in segments[merged:]:
        mostly_deleted = live_count(parts[name]) < (1 - _MOST_DELETED) * parts[name].segment.rows
        if mostly_deleted and (spent := spent + _cost(parts[name], limits)) <= budget:
            names.add(name)
    return ItemMerge(opened, names, seal=False) if names else None


def due_tail_merge(opened: OpenContents, limits: Limits, small: bool) -> Merge | None:
    """Likewise, but only a run of the newest, since tail segments must keep their order.

    Sizes are in bytes, because all tail segments may have as many rows as there are items.
    """
    newest_first, newer, spent, merged = list(reversed(opened.tails)), 0.0, 0.0, 0
    for count, part in enumerate(map(opened.tails.__getitem__, newest_first), 1):
        spent += _cost(part, limits)
        if _is_damaged(part) or spent > _budget(opened):
            break
        nbytes = len(part.segment.file.buffer) * live_count(part) / part.segment.rows
        if nbytes <= _GROWTH * newer:
            merged = count
        newer += nbytes
    return TailMerge(opened, newest_first[:merged], seal=False) if merged else None


def plan_compaction(opened: OpenContents, limits: Limits) -> list[tuple[list[str], bool]]:
    """The `names` and `seal` of merges that leave few segments, and nothing dead or damaged."""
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
        seal = group is roomiest and bool(opened.unsealed(tails=False))
        if seal or len(group) > 1 or any(_needs_rewriting(opened.parts[name]) for name in group):
            plan.append((group, seal))
    return plan


def _by_fullness(opened: OpenContents, limits: Limits) -> list[tuple[float, str]]:
    """How full each segment would be without its deleted rows, least first."""
    return sorted(
        (part.segment.fullness(limits) * live_count(part) / part.segment.rows, name)
        for name, part in opened.parts.items()
    )


def _budget(opened: OpenContents) -> float:
    return 4.0 ** (len(opened.contents.segments) // _MANY_SEGMENTS)


def _cost(part: Part, limits: Limits) -> float:
    """The work of copying its live rows, where 1 is what a small write may do."""
    segment = part.segment
    by_rows = segment.rows / limits.small_merge_rows
    by_bytes = (len(segment.file.buffer) + segment.field_bytes) / limits.small_merge_bytes
    return max(by_rows, by_bytes) * live_count(part) / segment.rows


def _is_damaged(part: Part) -> bool:
    """Such a segment may fail every merge that it is in, so it waits for a compaction."""
    return part.segment.file.has_shown_damage()


def _needs_rewriting(part: Part) -> bool:
    segment, live = part
    return live is not None or segment.updates is not None or segment.file.find_damage() is not None
