"""Chooses what a search reads: the items that pass a filter, and their steps in a range of time.

`select` serves whole-item queries, and `recordings` every search over windows. A long item is read
only where it is needed, block by block. A segment's short items are read together, as whole
columns, because a call for each would cost more than that.
"""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from mtsindex.database.gaps import GapRule, merged_intervals
from mtsindex.database.steps import StoredSteps, TimeType, channels_of, parse_time_type
from mtsindex.database.stored import live_rows_of
from mtsindex.measures.windows import spans
from mtsindex.runtime.arrays import Array, frozen, offsets_of
from mtsindex.runtime.memoize import memoize
from mtsindex.search.subsequences.matching import Concatenation
from mtsindex.series.inputs.time_range import TimeRange
from mtsindex.series.inputs.times import ticks
from mtsindex.series.packed import ONLY_ROW, Packed, pack, pack_one
from mtsstore import ExtendedGroup, Part, Ragged, Segment, Snapshot

_LONG_STEPS = 2**14  # at this length, the calls for one item cost a few percent of searching it
_LONGER_IF_MOST = 16  # times, if most of a segment is read anyway: neighbours then need no copy
_NEAR_STEPS = 1024  # spans that are closer than this are read in one call


class Stretches(NamedTuple):
    """Steps `starts[i]:stops[i]` of each of a segment's `rows`."""

    rows: Array
    starts: Array
    stops: Array
    are_long: bool

    def at(self, which: Array) -> "Stretches":
        return Stretches(self.rows[which], self.starts[which], self.stops[which], self.are_long)


class Recordings(NamedTuple):
    """Stretches of one segment's items, end to end."""

    segment: Segment
    joined: Concatenation
    in_gaps: int  # how many of their windows the rule for gaps leaves out


def select(snapshot: Snapshot, where: Any, during: TimeRange | None) -> tuple[Part, ...]:
    """The items that match `where` and have a step in the range. A repeat gives the same tuple."""
    parts = snapshot.select(where)
    if during is None:
        return parts

    def narrowed(part: Part) -> Part:
        live = np.zeros(part.segment.rows, bool)
        for each in _stretches(part, during, count_only=True):
            live[each.rows[each.starts < each.stops]] = True
        return part if np.array_equal(live, part.live_mask()) else Part(part.segment, frozen(live))

    memo = snapshot.memo.setdefault(TimeRange, {})
    return memoize(memo, repr(during), lambda: tuple(map(narrowed, parts)), parts)


def recordings(
    parts: tuple[Part, ...],
    during: TimeRange | None,
    rule: GapRule,
    exclude: tuple[Any, int, int] | None = None,
) -> list[Recordings]:
    """The items' steps in the range, with the windows of `rule.steps` that may not match barred.

    `exclude` is an (id, start, stop): windows that share a step with it are barred too.
    """
    found = []
    for part in parts:
        segment, memo = part.segment, part.segment.memo.setdefault(Stretches, {})
        make = partial(_with_barred, part, during, rule)  # only arrays, or the memo makes a cycle
        for each, edges, barred in memoize(memo, (repr(during), rule), make, part.live):
            in_gaps = int((barred[1::2] - barred[::2]).sum())
            if exclude and (row := part.row_of(exclude[0])) is not None:
                barred = _also_barring(barred, each, edges, rule.steps, row, *exclude[1:])
            read = (
                partial(_read_long, segment) if each.are_long else _short_reader(segment, each.rows)
            )
            joined = Concatenation(read, each.rows, edges, each.starts, barred)
            found.append(Recordings(segment, joined, in_gaps))
    return found


def _stretches(part: Part, during: TimeRange | None, count_only: bool) -> Iterator[Stretches]:
    """With `count_only`, times may go backwards: `stops - starts` is then all that is right."""
    segment, live_rows = part.segment, live_rows_of(part)
    rows = live_rows.rows()
    lengths = live_rows.data.lengths()[rows]
    reads_most = during is None and 2 * lengths.sum() > live_rows.data.lengths().sum()
    long_steps = _LONG_STEPS * (_LONGER_IF_MOST if reads_most else 1)
    is_long = (lengths >= long_steps) | isinstance(segment, ExtendedGroup)
    for are_long in (True, False):
        chosen = is_long == are_long
        if not chosen.any():
            continue
        each = Stretches(rows[chosen], np.zeros(chosen.sum(), np.int64), lengths[chosen], are_long)
        if during:
            singly = range(len(each.rows)) if are_long else _narrow(segment, each, during)
            for at in singly:
                stored = StoredSteps(segment, int(each.rows[at]))
                each.starts[at], each.stops[at] = stored.steps_in(during, count_only)
        yield each


def _narrow(segment: Segment, each: Stretches, during: TimeRange) -> Iterator[int]:
    """Set the stretches of items whose times are known to be in order, and yield the others."""
    for (dtype, zoned, ordered), at, times in _by_time_type(segment, each.rows):
        name = StoredSteps(segment, int(each.rows[at[0]])).name
        bounds = during.in_ticks(dtype, zoned, name)
        if not ordered:
            yield from at.tolist()
            continue
        first, stop = times.offsets[each.rows[at]], times.offsets[each.rows[at] + 1]
        for bound, edges in zip(bounds, (each.starts, each.stops), strict=True):
            if bound is not None:
                earlier = offsets_of(times.data < bound)
                edges[at] = earlier[stop] - earlier[first]


def _by_time_type(segment: Segment, rows: Array) -> Iterator[tuple[TimeType, Array, Ragged]]:
    """Each type, the positions in `rows` that have it, and the whole column as its ticks."""
    sizes = _sizes(segment, "time_type", rows)
    if not sizes.any():
        yield parse_time_type(b""), np.arange(len(rows)), Ragged(rows[:0], rows[:0])
        return
    needed = _mask(segment, rows)
    (text, offsets), times = (segment.column(name, needed) for name in ("time_type", "times"))
    letters = np.zeros((len(rows), sizes.max()), np.uint8)
    for at in range(letters.shape[1]):
        letters[:, at] = text.take(offsets[rows] + at, mode="clip") * (at < sizes)
    names = letters.view(f"S{letters.shape[1]}")[:, 0]
    for name in set(names.tolist()):
        time_type = parse_time_type(name)
        data = times.data if time_type.dtype is None else ticks(times.data.view(time_type.dtype))
        yield time_type, np.flatnonzero(names == name), Ragged(data, times.offsets)


def _sizes(segment: Segment, column: str, rows: Array) -> Array:
    found = segment.unchecked.get(column)
    return found.offsets[rows + 1] - found.offsets[rows] if found else np.zeros_like(rows)


def _with_barred(
    part: Part, during: TimeRange | None, rule: GapRule
) -> list[tuple[Stretches, Array, Array]]:
    """The stretches that hold a window, their edges, and the positions that the rule bars."""
    found = []
    for each in _stretches(part, during, count_only=False):
        each = each.at(each.stops - each.starts >= rule.steps)
        if len(each.rows):
            edges, barred = offsets_of(each.stops - each.starts), [np.empty(0, np.int64)]
            for at in _may_have_gaps(part.segment, each, rule) if rule.max_gap is not None else ():
                row, start, stop = (int(column[at]) for column in each[:3])
                barred.append(edges[at] + rule.barred(StoredSteps(part.segment, row), start, stop))
            found.append((each, edges, np.concatenate(barred)))
    return found


def _may_have_gaps(segment: Segment, each: Stretches, rule: GapRule) -> Array:
    """Positions in `each`. Most short items are cleared by their longest and shortest interval."""
    if each.are_long:
        return np.arange(len(each.rows))
    doubtful = _sizes(segment, "filled", each.rows) > 0
    for (dtype, _, _), at, times in _by_time_type(segment, each.rows):
        if dtype is not None and rule.steps > 1:
            intervals = np.append(np.diff(times.data), 0)
            firsts = times.offsets[each.rows[at]]
            ends = np.column_stack([firsts + each.starts[at], firsts + each.stops[at] - 1]).ravel()
            shortest, longest = (x.reduceat(intervals, ends)[::2] for x in (np.minimum, np.maximum))
            name = StoredSteps(segment, int(each.rows[at[0]])).name
            doubtful[at] |= longest > rule.longest_interval(dtype, shortest * 1.0, name)
    return np.flatnonzero(doubtful)


def _also_barring(
    barred: Array, each: Stretches, edges: Array, steps: int, row: int, start: int, stop: int
) -> Array:
    for at in np.flatnonzero(each.rows == row):
        starts = np.array([start - steps + 1, stop]) - each.starts[at]
        low, high = edges[at] + starts.clip(0, each.stops[at] - each.starts[at] - steps + 1)
        barred = merged_intervals(np.append(barred[::2], low), np.append(barred[1::2], high))
    return barred


def _short_reader(segment: Segment, rows: Array) -> Any:
    return partial(spans, live_rows_of(Part(segment, _mask(segment, rows))).data.series)


def _mask(segment: Segment, rows: Array) -> Array:
    mask = np.zeros(segment.rows, bool)
    mask[rows] = True
    return mask


def _read_long(segment: Segment, rows: Array, firsts: Array, stops: Array) -> tuple[Packed, Array]:
    if len(rows) == 1:
        values = StoredSteps(segment, rows.item()).values(firsts.item(), stops.item())
        return pack_one(values), ONLY_ROW
    apart = (rows[1:] != rows[:-1]) | (np.abs(firsts[1:] - stops[:-1]) > _NEAR_STEPS)
    cuts = [0, *(np.flatnonzero(apart) + 1).tolist(), len(rows)]
    pieces, piece_of, shifts = list[Array](), np.empty_like(rows), np.empty_like(rows)
    for low, high in pairwise(cuts):
        first, stop = int(firsts[low:high].min()), int(stops[low:high].max())
        piece_of[low:high], shifts[low:high] = len(pieces), first
        pieces.append(StoredSteps(segment, int(rows[low])).values(first, stop))
    series = pack_one(pieces[0]) if len(pieces) == 1 else pack(pieces, channels_of(segment))
    return spans(series, piece_of, firsts - shifts, stops - shifts)
