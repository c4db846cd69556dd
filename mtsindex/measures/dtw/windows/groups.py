"""One lower bound on DTW for a group of neighbouring windows, one group a lane, for filter.py.

The windows share nearly all their steps, and are normalised nearly alike. So each value becomes
the interval that holds it in all of them, and a path may begin at any of their first steps, end at
any of their last, and use any of their bands. No window's own best path costs less than the best
of these.
"""

from typing import Any, NamedTuple

import numpy as np

from mtsindex.measures.dtw.recurrence import LANES, fill_row, least_cell
from mtsindex.measures.dtw.windows import rolling
from mtsindex.measures.dtw.windows.rolling import Moments, ScaledPattern, write_window
from mtsindex.measures.overlaps import Candidates
from mtsindex.runtime.alignment import aligned
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import helper, inlined, kernel
from mtsindex.runtime.instructions import transpose
from mtsindex.runtime.simd import (
    WIDTH,
    absolute,
    bits,
    load,
    minimum,
    multiply_add,
    splat,
    store,
    width_of,
    zeros,
)
from mtsindex.series.prepare import Prepared

GROUP_DIVISOR = 8  # the largest group has the pattern's length over this many windows
_FEWEST = 3  # windows in a group; fewer are cheaper one by one
_CHECK_EVERY = 16  # rows between two tests of the limits
_ROUNDING = 2.0**-20


class SharedBand(NamedTuple):
    """The union of the bands of `size` consecutive windows, with a row for each of their steps."""

    size: int
    firsts: Array
    lasts: Array


class Groups(NamedTuple):
    """A batch. In lane i, a value z of `middles` stands for z ± (|z| · slope + pad)."""

    band: SharedBand
    middles: Array  # (lane, step and channel)
    origins: Array  # where each lane begins in `middles`
    extents: Array  # (lane, first | stop) among the candidates
    slopes: Array  # (channel, lane)
    pads: Array
    squares: Array  # each lane's limit, and then its bound
    moved: Array  # WIDTH steps of `middles`, as (step, channel, lane)
    ends: Array  # one step's intervals, as (channel, low | high, lane)
    row: Array  # (column, lane), after one cell that stands for the border


@inlined
def _fill_ends(groups: Groups, step: int, count: int) -> None:
    """Steps must come in order from 0."""
    channels, moved, ends = len(groups.slopes), groups.moved, groups.ends
    for lane in range(0, count, WIDTH):
        if step % WIDTH == 0:
            for at in range(0, WIDTH * channels, WIDTH):
                transpose(groups.middles, groups.origins, lane, step * channels + at, moved, at)
        for at in range(lane, channels * LANES, LANES):
            middle = load(moved, step % WIDTH * channels * LANES + at, WIDTH)
            slope, pad = load(groups.slopes, at, WIDTH), load(groups.pads, at, WIDTH)
            half = multiply_add(absolute(middle), slope, pad)
            store(ends, 2 * at - lane, middle - half)
            store(ends, 2 * at - lane + LANES, middle + half)


@helper
def _warp_groups(groups: Groups, limits: Any, count: int, query: Array) -> None:
    """`limits` is a vector of at least `count` lanes."""
    steps, row, width, band = len(query), groups.row, width_of(limits), groups.band
    best = infinity = splat(np.inf, limits)
    for cell in range(steps + 1):
        store(row, cell * LANES, infinity)
    for step in range(len(band.firsts)):
        _fill_ends(groups, step, count)
        first, last = band.firsts[step], band.lasts[step]
        diagonal = zeros(row, width) if step < band.size else load(row, first * LANES, width)
        store(row, first * LANES, infinity)
        cell = (first + 1) * LANES
        fill_row(row, cell, cell, diagonal, groups.ends, 0, LANES, query, first, last, row, -1)
        if step >= steps - 1:
            best = minimum(best, load(row, steps * LANES, width))
        elif step >= band.size - 1 and step % _CHECK_EVERY == 0:  # every path crosses this row
            least = least_cell(row, first + 1, last + 1, infinity)
            if not bits(least <= limits) & ((1 << count) - 1):
                best = least
                break
    store(groups.squares, 0, best)


@helper
def _merge(stats: Moments, first: int, last: int, merged: int, groups: Groups, lane: int) -> None:
    """Give window `merged` the middle of these windows' statistics, and note their spread."""
    for channel in range(len(stats.anchors)):
        shifts, gains = stats.shifts[channel], stats.gains[channel]
        low = high = shifts[first]
        least = most = unknown = gains[first]
        for window in range(first + 1, last + 1):
            low, high = min(low, shifts[window]), max(high, shifts[window])
            least, most = min(least, gains[window]), max(most, gains[window])
            unknown += gains[window]
        shifts[merged] = (low + high) / 2
        gains[merged] = np.nan if np.isnan(unknown) else (least + most) / 2
        groups.slopes[channel, lane] = ((most - least) / (most + least) if most else 0) + _ROUNDING
        groups.pads[channel, lane] = (high - low) / 2 * most * (1 + _ROUNDING)


@helper
def _bound(
    values: Array, candidates: Candidates, target: ScaledPattern, stats: Moments, groups: Groups
) -> None:
    (steps, channels), starts = target.query.shape, candidates.starts
    stop = origin = covered = count = 0
    while stop < len(starts):
        if stop == covered:
            origin = starts[stop]
            covered = rolling.fill_from(values, starts, stop, target, stats)
        at, ceiling = stop, 0.0
        while stop < covered and starts[stop] - starts[at] < groups.band.size:
            stop, ceiling = stop + 1, max(ceiling, candidates.ceilings[stop])
        if stop - at >= _FEWEST:
            first, last = starts[at], starts[stop - 1]
            _merge(stats, first - origin, last - origin, steps, groups, count)
            # Stale values past these steps only add paths, so the bound stays valid.
            held, slot = (last - first + steps) * channels, groups.middles[count]
            groups.extents[count, 0], groups.extents[count, 1] = at, stop
            groups.squares[count] = rolling.largest_square(target, ceiling)
            count += write_window(values, first * channels, held, stats, steps, slot)
        if count == LANES or (count and stop == len(starts)):
            query, limits = target.query, groups.squares
            if count > WIDTH:
                _warp_groups(groups, load(limits, 0, LANES), count, query)
            else:
                _warp_groups(groups, load(limits, 0, WIDTH), count, query)
            for lane in range(count):
                low = rolling.least_distance(target, groups.squares[lane])
                for each in range(groups.extents[lane, 0], groups.extents[lane, 1]):
                    candidates.lows[each] = max(candidates.lows[each], low)
            count = 0


@kernel
def bound_groups(
    excerpt: Prepared, candidates: Candidates, target: ScaledPattern, band: SharedBand
) -> None:
    """Raise the lower bounds, in groups that span up to `band.size` starts."""
    steps, channels = target.query.shape
    middles = np.zeros((LANES, (len(band.firsts) + WIDTH) * channels), np.float32)
    groups = Groups(
        band,
        middles,
        np.zeros(LANES, np.int64),
        np.zeros((LANES, 2), np.int64),
        np.zeros((channels, LANES), np.float32),
        np.zeros((channels, LANES), np.float32),
        aligned(LANES, target.query),
        aligned(WIDTH * channels * LANES, target.query),
        aligned(2 * channels * LANES, target.query),
        aligned((steps + 1) * LANES, target.query),
    )
    for lane in range(LANES):
        groups.origins[lane] = lane * middles.shape[1]
    _bound(excerpt.values, candidates, target, rolling.new_stats(steps, channels), groups)
