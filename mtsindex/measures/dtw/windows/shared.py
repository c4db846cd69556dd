"""Bounds DTW for many patterns of one length at once, for a monitor. filter.py creates it.

Each window is prepared once for all the patterns, and rounded to int16, so that one instruction
serves two channels. As in groups.py, neighbouring windows are first bounded together, by the
intervals that hold their values. The groups are then split until single windows are left.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from mtsindex.measures.dtw.windows import rolling
from mtsindex.measures.dtw.windows.groups import GROUP_DIVISOR
from mtsindex.measures.dtw.windows.pattern import Pattern, rounding_errors
from mtsindex.measures.dtw.windows.rolling import Moments, ScaledPattern
from mtsindex.measures.windows import SharedFilter
from mtsindex.runtime.alignment import aligned
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import helper, inlined, kernel
from mtsindex.runtime.instructions import load_pair, lowest_bit, pair_products, transpose
from mtsindex.runtime.parallel import CALL_SECONDS
from mtsindex.runtime.simd import (
    WIDTH,
    bits,
    convert,
    load,
    maximum,
    minimum,
    peek,
    splat,
    store,
    zeros,
)
from mtsindex.series.prepare import AS_GIVEN, Prepared

MOST_VALUES = 4096  # of a pattern, so that a block holds many windows
_BLOCK_VALUES = 2**20  # of the windows that are held at a time
_FLAGS = 32  # that are tested at once; each pattern's are followed by as many zeros
_SHORTS = 2 * WIDTH  # the int16 in a vector
_SPLIT = 3  # each size of group is this many times the next; 2 was a tenth slower on HAPT_long
_COLUMNS = 4  # that share each load of a row's intervals
_CHECK_EVERY = 8  # rows between two tests of the limit
_SETUP_SECONDS, _VALUE_SECONDS = 1e-4, 7e-10  # for a call, and for each value of each window
_TYPICAL_SHARE = 0.04  # of a whole distance, for a window and a pattern; measured on HAPT_long
# Windows are clipped to the patterns' range plus this share of the limit, so that they fit int16.
# Clipping only moves a value towards the patterns, so the bound stays a lower one.
_HEADROOM = 0.25


class _Groups(NamedTuple):
    """The int32 arrays are views of the int16 ones, with a pair of channels in each element."""

    windows: Array  # int16 (window, step and channel)
    ends: Array  # int16 (group, low | high, step and channel)
    end_pairs: Array
    has_ends: Array  # a flag for each group
    moved: Array  # WIDTH steps of a batch's `ends`, as (low | high, step, pair, lane, channel)
    moved_pairs: Array
    origins: Array  # where each lane begins in `end_pairs`
    queue: Array  # the groups that one pattern may match
    row: Array  # float32 (column, lane), after one cell that stands for the border
    largest: int  # no value is farther from 0


class SharedDtwFilter(SharedFilter):
    def __init__(self, prepared: Array, like: Pattern, limit: float, seconds: float) -> None:
        """`prepared` is (pattern, step, channel), and `seconds` is for one whole distance."""
        count, steps, channels = prepared.shape
        self._odd, normalize = channels % 2, like.target.normalize
        values = np.pad(prepared, [(0, 0), (0, 0), (0, self._odd)])
        channels += self._odd
        origin = (values.min(axis=(0, 1)) + values.max(axis=(0, 1))) / 2 * (normalize == AS_GIVEN)
        values -= origin
        unit = 1 / max(float(np.abs(values).max()) + _HEADROOM * limit, 1e-140)
        self._largest = math.isqrt((2**31 - 1) // channels) // 2  # so that a cell's cost fits int32
        margin, stretch = rounding_errors(steps, channels)
        margin += math.sqrt(2 * steps * channels) / self._largest  # both sides are rounded to int16
        shape = np.zeros((steps, channels), np.float32)
        self._target = ScaledPattern(shape, origin, unit, normalize, margin, stretch)
        self._queries = np.zeros((count, steps + _COLUMNS, channels), np.int16)
        self._queries[:, :steps] = np.rint(values * unit * self._largest)
        sizes = [max(steps // GROUP_DIVISOR, 1)]
        while sizes[-1] > 1:
            sizes.append(-(-sizes[-1] // _SPLIT))
        self._bands, self._limit = (like.firsts, like.lasts, np.array(sizes)), limit
        self._block, self._seconds = _BLOCK_VALUES // (steps * channels), seconds
        self.most_patterns = max(int(CALL_SECONDS / (self._block * seconds)), 1)

    def seconds(self, windows: int, patterns: int) -> float:
        each = _VALUE_SECONDS * self._target.query.size + patterns * _TYPICAL_SHARE * self._seconds
        return _SETUP_SECONDS + windows * each

    def rule_out(self, excerpt: Prepared, first: int, patterns: Array, kept: Array) -> None:
        steps = len(self._target.query)
        values, queries = excerpt.series(0)[first:], self._queries[patterns]
        for low in range(0, kept.shape[1], self._block):
            count = min(self._block, kept.shape[1] - low)
            flags = _padded(kept[:, low : low + count], 0, _FLAGS, np.uint8)
            block = _padded(values[low : low + count + steps - 1], WIDTH, self._odd, np.float64)
            limits = self._limit, self._largest
            _rule_out(block.reshape(-1), self._target[:], queries, self._bands, *limits, flags)
            kept[:, low : low + count] = flags[:, :count]


def _padded(table: Array, rows: int, columns: int, dtype: type) -> Array:
    """As `np.pad`, which takes several times as long."""
    padded: Array = np.zeros((len(table) + rows, table.shape[1] + columns), dtype)
    padded[: len(table), : table.shape[1]] = table
    return padded


@helper
def _round_windows(
    values: Array, target: ScaledPattern, largest: int, stats: Moments, one: Array, out: Any
) -> None:
    (steps, channels), (windows, known) = target.query.shape, out
    size, top = steps * channels, np.float32(largest)
    for first in range(0, len(windows), steps):
        count = min(steps, len(windows) - first)
        rolling.fill_stats(values, first, count, target, stats)
        for at in range(first, first + count):
            known[at] = rolling.write_window(values, at * channels, size, stats, at - first, one)
            window = windows[at]
            for place in range(len(window)):  # values past `size` only widen intervals
                window[place] = np.int32(np.rint(min(max(one[place] * top, -top), top)))


@inlined
def _fill_ends(groups: _Groups, group: int, size: int, steps: int, channels: int) -> None:
    ends, windows, side = groups.ends, groups.windows, groups.ends.shape[2]
    lows, one = 2 * group * side, load(windows, 0, _SHORTS)
    for at in range(lows, lows + side, _SHORTS):
        store(ends, at, splat(groups.largest, one))
        store(ends, at + side, splat(-groups.largest, one))
    for window in range(group * size, min(group * size + size, len(windows))):
        shift = lows + (window - group * size) * channels
        for place in range(0, steps * channels, _SHORTS):
            at, one = shift + place, load(windows, window * windows.shape[1] + place, _SHORTS)
            store(ends, at, minimum(load(ends, at, _SHORTS), one))
            store(ends, at + side, maximum(load(ends, at + side, _SHORTS), one))


@inlined
def _cost(low: Any, high: Any, query: Array, at: int) -> Any:
    value = load_pair(query, at, WIDTH)
    gap = minimum(high, maximum(low, value)) - value
    return pair_products(gap, gap)


@inlined
def _warp(groups: _Groups, size: int, query: Array, band: Any, limit: float, lanes: int) -> int:
    """Those of `lanes` that may be within `limit`. See groups.py for the paths that are allowed."""
    (firsts, lasts), row, moved = band, groups.row, groups.moved
    steps, channels, high = len(firsts), query.shape[1], len(moved) // 2
    best = infinity = splat(np.inf, zeros(row, WIDTH))
    for cell in range(steps + 1):
        store(row, cell * WIDTH, infinity)
    for step in range(steps + size - 1):
        if step % WIDTH == 0:
            for at in range(0, WIDTH * channels, WIDTH):
                side, place = divmod(at, WIDTH * channels // 2)
                place += (side * groups.ends.shape[2] + step * channels) // 2
                transpose(groups.end_pairs, groups.origins, 0, place, groups.moved_pairs, at)
        first, last = peek(firsts, max(step - size + 1, 0)), peek(lasts, min(step, steps - 1))
        diagonal = zeros(row, WIDTH) if step < size else load(row, first * WIDTH, WIDTH)
        store(row, first * WIDTH, infinity)
        left, point = infinity, step % WIDTH * channels * WIDTH
        for column in range(first, last + 1, _COLUMNS):
            a = b = c = d = zeros(groups.moved_pairs, WIDTH)
            for channel in range(0, channels, 2):
                at, place = point + channel * WIDTH, column * channels + channel
                low, top = load(moved, at, _SHORTS), load(moved, at + high, _SHORTS)
                a += _cost(low, top, query, place)
                b += _cost(low, top, query, place + channels)
                c += _cost(low, top, query, place + 2 * channels)
                d += _cost(low, top, query, place + 3 * channels)
            for each in range(_COLUMNS):
                if column + each > last:
                    break
                above = load(row, (column + each + 1) * WIDTH, WIDTH)
                left = convert(a, np.float32) + minimum(minimum(above, diagonal), left)
                store(row, (column + each + 1) * WIDTH, left)
                diagonal, a, b, c = above, b, c, d
        if step >= steps - 1:
            best = minimum(best, load(row, steps * WIDTH, WIDTH))
        elif step >= size - 1 and step % _CHECK_EVERY == 0:  # every path crosses this row
            if lanes & bits(load(row, ((first + last) // 2 + 1) * WIDTH, WIDTH) <= limit):
                continue
            for cell in range(first + 1, last + 1):
                left = minimum(load(row, cell * WIDTH, WIDTH), left)
            if not lanes & bits(left <= limit):
                return 0
    return lanes & bits(best <= limit)  # type: ignore[no-any-return]


@helper
def _bound_groups(
    groups: _Groups, size: int, query: Array, band: Any, limit: float, kept: Array
) -> None:
    """Clear `kept` for the groups of `size` windows that are past `limit` from one pattern."""
    queue, count, at = groups.queue, 0, 0
    while at < len(groups.windows):
        flags = bits(load(kept, at, _FLAGS) > 0)
        if flags:
            queue[count] = (at + lowest_bit(flags)) // size
            at, count = (queue[count] + 1) * size, count + 1
        else:
            at += _FLAGS
    if size > 1 and _SPLIT * count <= WIDTH:  # their parts fit in one batch too, and are tighter
        return
    for first in range(0, count, WIDTH):
        lanes = min(WIDTH, count - first)
        for lane in range(WIDTH):
            group = queue[first + min(lane, lanes - 1)]
            if not groups.has_ends[group]:
                _fill_ends(groups, group, size, len(band[0]), query.shape[1])
            groups.has_ends[group], groups.origins[lane] = True, group * groups.ends.shape[2]
        alive = _warp(groups, size, query, band, limit, (1 << lanes) - 1)
        for lane in range(lanes):
            if not alive >> lane & 1:
                start = queue[first + lane] * size
                for at in range(start, min(start + size, len(kept))):
                    kept[np.uint64(at)] = 0


@kernel
def _rule_out(
    values: Array, scaled: Any, queries: Array, bands: Any, limit: float, largest: int, kept: Array
) -> None:
    """`largest` is the int16 that stands for 1 in the units of `scaled`, a `ScaledPattern`."""
    target, count = ScaledPattern(*scaled), kept.shape[1] - _FLAGS
    steps, channels = target.query.shape
    band, sizes = bands[:2], bands[2]
    side = ((steps + sizes[0] + WIDTH) * channels // _SHORTS + 2) * _SHORTS
    ends = np.empty((count, 2, side), np.int16)
    moved = aligned(2 * WIDTH * channels * WIDTH // 2, np.empty(0, np.int32))
    groups = _Groups(
        np.empty((count, -(-steps * channels // _SHORTS) * _SHORTS), np.int16),
        ends,
        ends.view(np.int32),
        np.empty(count, np.bool_),
        moved.view(np.int16),
        moved,
        np.empty(WIDTH, np.int64),
        np.empty(count + 1, np.int64),
        aligned((steps + 1) * WIDTH, target.query),
        largest,
    )
    one, known = np.zeros(steps * channels + _SHORTS, np.float32), np.empty(count, np.bool_)
    stats = rolling.new_stats(steps, channels)
    _round_windows(values, target, largest, stats, one, (groups.windows, known))
    for flag in known:
        if not flag:  # a variance is out of range
            return
    square = rolling.largest_square(target, limit) * largest * largest
    for size in sizes:
        for group in range(count):
            groups.has_ends[group] = False
        for pattern in range(len(queries)):
            _bound_groups(groups, size, queries[pattern], band, square, kept[pattern])
