"""The cache that search.py reads for a segment: float32 copies and 8-bit piecewise summaries.

Items are *grouped* by length. A group's items have one stride, and fill whole blocks of WIDTH. A
*piece* is a run of steps, summarized by its mean and its range. Values are centred, rotated onto
the principal *directions* and rescaled before they become float32. That changes no distance but for
the scale, and makes envelopes tighter.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from mtsindex.index.sketch import sample_rows
from mtsindex.index.vptree import blocks_for
from mtsindex.runtime import parallel
from mtsindex.runtime.arrays import Array, frozen
from mtsindex.runtime.compiler import allocating, helper, inlined, kernel
from mtsindex.runtime.instructions import read_only
from mtsindex.runtime.simd import DOUBLES, WIDTH, load, multiply_add, peek, store, zeros
from mtsindex.series.packed import Packed
from mtsindex.series.prepare import Preparation, prepare, prepare_one

CLAMP = 1e12  # squares and their sums stay finite; clamping both sides only shrinks a distance
LAYOUT_VERSION = 2  # part of a cache's key
_LENGTH_SPREAD = 1.125  # a group's longest item over its shortest
_MOST_ROTATED_CHANNELS = 128  # rotating costs channels² for each step
_LEADING_VARIANCE = 0.92  # the share that the leading directions must hold
_MOST_DIRECTIONS = 12  # that get piece summaries; more are tighter, and slower to read
_SAMPLE_ITEMS = 256  # that the transform is fitted on
_SAMPLE_STEPS = 4096
_VALUES_A_CALL = 2**20  # that one task writes
MEAN, LOW, HIGH = range(3)

GROUP = np.dtype(
    [
        (name, np.int64)
        for name in (
            "shortest",
            "longest",
            "first_block",
            "blocks",
            "stride",  # between items in `values`
            "full_start",  # where an item's copy with all directions starts, after the leading ones
            "values",  # where the group starts in that array
            "means",  # likewise, and twice that in `ranges`
            "piece",  # steps in a piece
            "pieces",
        )
    ]
)


class Transform(NamedTuple):
    """Maps a step x to `(x − center) · rotation · scale`. An empty `rotation` is skipped."""

    center: Array
    rotation: Array  # (channel, direction), orthogonal, padded to a multiple of DOUBLES
    scale: float
    leading: int  # if not 0, this many directions hold nearly all variance, and are copied apart


class DtwCache(NamedTuple):
    transform: Transform
    groups: Array  # GROUP records, by rising length
    order: Array  # int32: position -> row, or -1 in the spare lanes of a group's last block
    lengths: Array  # int32, by position
    values: Array  # float32: (item, copy, step, direction), each copy padded with NaN
    means: Array  # int8 codes: (block, direction, piece, item)
    ranges: Array  # int8 codes: (block, direction, low | high, piece, item)
    units: Array  # float32: (block, direction, middle | unit, item); value = middle + code · unit


@kernel
def float32_error(steps: int, channels: int) -> tuple[float, float]:
    """How far float32 DTW may err, for two series whose lengths add up to `steps`.

    A float32 distance d stands for a true one within `(d ± spread · peak) · factor**±1`, where
    `peak` is either series' largest magnitude. Rounding moves a step by 2**-24 of its norm, and
    along a path the other series is no larger than this one plus the distance. `factor` covers
    that last part, and the rounding of sums.
    """
    spread = np.sqrt(steps * channels) * 2.0**-20
    return spread, np.exp(spread + (steps + steps * channels / WIDTH + channels + 64) * 2.0**-23)


@inlined
def _clamped(value: float, scale: float) -> float:
    return min(max(value * scale, -CLAMP), CLAMP)


@allocating
def to_float32(values: Array, transform: Transform, out: Array) -> None:
    """Write a float64 (time, channel) series to the flat float32 `out`."""
    (steps, channels), stride = values.shape, transform.rotation.shape[1]
    if not stride:
        for step in range(steps):
            for channel in range(channels):
                value = peek(values, step * channels + channel) - transform.center[channel]
                out[np.uint64(step * channels + channel)] = _clamped(value, transform.scale)
        return
    centered, rotated = np.empty(channels), np.empty(stride)
    for step in range(steps):
        for channel in range(channels):
            centered[channel] = peek(values, step * channels + channel) - transform.center[channel]
        for at in range(0, stride, DOUBLES):
            run = zeros(rotated, DOUBLES)
            for channel in range(channels):
                weights = load(transform.rotation, channel * stride + at, DOUBLES)
                run = multiply_add(weights, peek(centered, channel), run)
            store(rotated, at, run)
        for channel in range(channels):
            value = _clamped(peek(rotated, channel), transform.scale)
            out[np.uint64(step * channels + channel)] = value


@helper
def copy_leading(item: Array, steps: int, channels: int, leading: int, out: Array) -> None:
    for step in range(steps):
        target = out[step * leading :]
        for direction in range(leading):
            target[direction] = peek(item, step * channels + direction)


@helper
def _summarize(item: Array, steps: int, channels: int, piece: int, spans: Array) -> None:
    """Write each piece's mean, low and high. Past its end, an item repeats its last step."""
    for direction in range(len(spans)):
        for at in range(spans.shape[2]):
            first, stop = min(at * piece, steps - 1), min((at + 1) * piece, steps)
            low, high, summed = np.inf, -np.inf, 0.0
            for step in range(first, stop):
                value = np.float64(peek(item, step * channels + direction))
                low, high, summed = min(low, value), max(high, value), summed + value
            spans[direction, MEAN, at] = summed / (stop - first)
            spans[direction, LOW, at], spans[direction, HIGH, at] = low, high


@helper
def _encode(spans: Array, codes: Array, units: Array, lane: int) -> None:
    """Round means to the nearest code, and ranges outwards."""
    for direction in range(len(spans)):
        low, high = np.inf, -np.inf
        for at in range(spans.shape[2]):
            low, high = min(low, spans[direction, LOW, at]), max(high, spans[direction, HIGH, at])
        middle = np.float32((low + high) / 2)
        unit = np.float32(max(high - float(middle), float(middle) - low, 1e-30) / 126)
        units[direction, 0, lane], units[direction, 1, lane] = middle, unit
        for at in range(spans.shape[2]):
            codes[direction, MEAN, at, lane] = np.rint((spans[direction, MEAN, at] - middle) / unit)
            codes[direction, LOW, at, lane] = np.floor((spans[direction, LOW, at] - middle) / unit)
            codes[direction, HIGH, at, lane] = np.ceil((spans[direction, HIGH, at] - middle) / unit)


@kernel
def fill_cache(
    series: Packed, rows: Array, how: Preparation, transform: Transform, group: Any, out: Any
) -> None:
    """Fill `out`, the arrays that `write_cache` makes for these `rows` of one group."""
    (values, codes, units), piece, full_start = out, group.piece, group.full_start
    spans = np.empty(codes.shape[1:4])  # (direction, MEAN | LOW | HIGH, piece)
    for at in range(len(rows)):
        one, item = prepare_one(series, rows[at], how), values[at, full_start:]
        to_float32(read_only(one), transform, item)
        copy_leading(item, len(one), one.shape[1], transform.leading, values[at])
        item[one.size :] = values[at, len(one) * transform.leading : full_start] = np.nan
        _summarize(item, len(one), one.shape[1], piece, spans)
        _encode(spans, codes[at // WIDTH], units[at // WIDTH], at % WIDTH)


def _fit_transform(series: Packed, preparation: Preparation) -> Transform:
    """Fit on a sample. The fit affects only speed, and medians keep outliers from spoiling it."""
    fitting = 2**21 * series.items // (series.offsets32[-1] + series.offsets64[-1])
    rows = sample_rows(series.items, int(np.clip(fitting, 1, _SAMPLE_ITEMS)))
    values, offsets, channels = prepare(series, rows, preparation)
    steps = values[: offsets[-1]].reshape(-1, channels)
    rng = np.random.default_rng(0)
    steps = steps[rng.integers(len(steps), size=min(len(steps), _SAMPLE_STEPS))]
    center = np.median(steps, axis=0)
    sizes = np.abs(steps - center).max(axis=1)
    typical = float(np.median(sizes[sizes > 0])) if sizes.any() else 1.0
    scale = math.ldexp(1, -max(math.frexp(typical)[1], -500))
    if not 1 < channels <= _MOST_ROTATED_CHANNELS:
        return Transform(center, np.empty((0, 0)), scale, 0)
    clipped = np.clip(steps - center, -16 / scale, 16 / scale) * scale
    clipped -= clipped.mean(axis=0)
    variances, directions = (each[..., ::-1] for each in np.linalg.eigh(clipped.T @ clipped))
    leading = int(np.count_nonzero(np.cumsum(variances) < _LEADING_VARIANCE * variances.sum())) + 1
    rotation = np.pad(directions, ((0, 0), (0, -channels % DOUBLES)))
    return Transform(center, rotation, scale, leading if 2.5 * leading <= channels else 0)


def _make_groups(
    lengths: Array, channels: int, leading: int, directions: int
) -> tuple[Array, Array]:
    """Return the GROUP records, and each position's row, with -1 in spare lanes."""
    by_length = np.argsort(lengths, kind="stable")
    ascending = lengths[by_length]
    records, orders, first, block, values, means = [], [], 0, 0, 0, 0
    while first < len(lengths):
        stop = int(np.searchsorted(ascending, ascending[first] * _LENGTH_SPREAD, "right"))
        longest, blocks = int(ascending[stop - 1]), blocks_for(stop - first)
        pieces = int(np.clip(longest // 8, 1, 16 if directions <= 2 else 8))
        piece, full_start = -(-longest // pieces), blocks_for(longest * leading) * WIDTH
        stride = full_start + blocks_for(longest * channels) * WIDTH
        pieces = -(-longest // piece)
        layout = stride, full_start, values, means, piece, pieces
        records.append((ascending[first], longest, block, blocks, *layout))
        spare = (first - stop) % WIDTH
        orders.append(np.pad(by_length[first:stop], (0, spare), constant_values=-1))
        values += (stop - first) * stride
        means += blocks * directions * pieces * WIDTH
        first, block = stop, block + blocks
    return np.array(records, GROUP), np.concatenate(orders)


def write_cache(
    series: Packed, preparation: Preparation, threads: int, append: Callable[[str, Array], None]
) -> None:
    """Hand the cache's arrays to `append` in pieces, so that it need not fit in memory."""
    transform = _fit_transform(series, preparation)
    channels = len(transform.center)
    directions = min(channels, _MOST_DIRECTIONS)
    lengths = np.full(series.items, preparation.length) if preparation.length else series.lengths()
    groups, order = _make_groups(lengths, channels, transform.leading, directions)

    def fill(task: tuple[Any, Array]) -> dict[str, Array]:
        group, rows = task
        blocks = blocks_for(len(rows))
        values = np.empty((len(rows), group["stride"]), np.float32)
        codes = np.zeros((blocks, directions, 3, group["pieces"], WIDTH), np.int8)
        units = np.zeros((blocks, directions, 2, WIDTH), np.float32)
        fill_cache(series, rows, preparation, transform, group, (values, codes, units))
        means, ranges = codes[:, :, MEAN].ravel(), codes[:, :, LOW:].ravel()
        return {"values": values.ravel(), "means": means, "ranges": ranges, "units": units}

    tasks = []
    for group in groups:
        rows = order[group["first_block"] * WIDTH :][: group["blocks"] * WIDTH]
        rows, step = rows[rows >= 0], blocks_for(_VALUES_A_CALL // group["stride"] + 1) * WIDTH
        tasks += [(group, rows[first : first + step]) for first in range(0, len(rows), step)]
    for arrays in parallel.stream(fill, tasks, threads):
        for name, array in arrays.items():
            append(name, array)
    append("values", np.zeros(WIDTH, np.float32))  # `warp` reads whole vectors
    append("center", transform.center)
    append("turn", transform.rotation)
    append("scale", np.array([transform.scale]))
    append("leading", np.array([transform.leading]))
    append("groups", groups.view(np.int64))
    append("order", order.astype(np.int32))
    append("lengths", lengths[order].astype(np.int32))


def from_arrays(arrays: Mapping[str, Array]) -> DtwCache:
    center, rotation = frozen(arrays["center"]), frozen(arrays["turn"])
    transform = Transform(center, rotation, arrays["scale"].item(), arrays["leading"].item())
    others = (frozen(arrays[name]) for name in DtwCache._fields[2:])
    return DtwCache(transform, frozen(arrays["groups"].view(GROUP)), *others)
