"""The form in which DTW filters read a segment: float32 copies and 8-bit piecewise summaries.

Items are grouped by length. A group's items have one stride, and fill whole blocks of WIDTH.
Values are centred, turned onto the principal directions and rescaled before they are narrowed.
That changes no distance but for the scale, and makes envelopes tighter.
"""

from typing import NamedTuple

import numpy as np

from mtsindex.kernels.instructions import read_only
from mtsindex.kernels.jit import allocating, helper, inlined, kernel
from mtsindex.kernels.packed import Array, Packed
from mtsindex.kernels.prepare import Preparation, prepare_one
from mtsindex.kernels.simd import DOUBLES, WIDTH, load, multiply_add, peek, store, zeros

CLAMP = 1e12  # squares and their sums stay finite; clamping both sides only shrinks a distance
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
            "whole",  # where an item's copy with all directions starts, after the leading ones
            "values",  # where the group starts in that array
            "means",  # likewise, and twice that in `ranges`
            "piece",  # steps in a piece
            "pieces",
        )
    ]
)


class Frame(NamedTuple):
    """Maps a step x to `(x − center) · turn · scale`. An empty `turn` leaves the channels be."""

    center: Array
    turn: Array  # (channel, direction), orthogonal, padded to a multiple of DOUBLES
    scale: float
    leading: int  # if not 0, this many directions hold nearly all variance, and are copied apart


class DtwView(NamedTuple):
    frame: Frame
    groups: Array  # GROUP records, by rising length
    order: Array  # int32: position -> row, or -1 in the spare lanes of a group's last block
    lengths: Array  # int32, by position
    values: Array  # float32: (item, copy, step, direction), each copy padded with NaN
    means: Array  # int8 codes: (block, direction, piece, item)
    ranges: Array  # int8 codes: (block, direction, low | high, piece, item)
    units: Array  # float32: (block, direction, middle | unit, item); value = middle + code · unit


@kernel
def narrowing_error(steps: int, channels: int) -> tuple[float, float]:
    """How far float32 DTW may err, for two series with this many steps between them.

    A float32 distance d stands for a true one within `(d ± spread · peak) · factor**±1`, where
    `peak` is either series' largest magnitude. Narrowing moves a step by 2**-24 of its norm, and
    along a path the other series is no larger than this one plus the distance. `factor` covers
    that last part, and the rounding of sums.
    """
    spread = np.sqrt(steps * channels) * 2.0**-20
    return spread, np.exp(spread + (steps + steps * channels / WIDTH + channels + 64) * 2.0**-23)


@inlined
def _narrowed(value: float, scale: float) -> float:
    return min(max(value * scale, -CLAMP), CLAMP)


@allocating
def narrow(values: Array, frame: Frame, out: Array) -> None:
    """Write a float64 (time, channel) series to the flat float32 `out`."""
    (steps, channels), stride = values.shape, frame.turn.shape[1]
    if not stride:
        for step in range(steps):
            for channel in range(channels):
                value = peek(values, step * channels + channel) - frame.center[channel]
                out[np.uint64(step * channels + channel)] = _narrowed(value, frame.scale)
        return
    centered, turned = np.empty(channels), np.empty(stride)
    for step in range(steps):
        for channel in range(channels):
            centered[channel] = peek(values, step * channels + channel) - frame.center[channel]
        for at in range(0, stride, DOUBLES):
            run = zeros(turned, DOUBLES)
            for channel in range(channels):
                weights = load(frame.turn, channel * stride + at, DOUBLES)
                run = multiply_add(weights, peek(centered, channel), run)
            store(turned, at, run)
        for channel in range(channels):
            out[np.uint64(step * channels + channel)] = _narrowed(
                peek(turned, channel), frame.scale
            )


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
            low, high, whole = np.inf, -np.inf, 0.0
            for step in range(first, stop):
                value = np.float64(peek(item, step * channels + direction))
                low, high, whole = min(low, value), max(high, value), whole + value
            spans[direction, MEAN, at] = whole / (stop - first)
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
def fill_view(
    series: Packed,
    rows: Array,
    preparation: Preparation,
    frame: Frame,
    piece: int,
    whole: int,
    values: Array,
    codes: Array,
    units: Array,
) -> None:
    """Fill `values` as (item, stride), and the blocks of `codes` and `units`, from `rows`.

    `codes` is (block, direction, MEAN | LOW | HIGH, piece, item).
    """
    spans = np.empty(codes.shape[1:4])
    for at in range(len(rows)):
        one, item = prepare_one(series, rows[at], preparation), values[at, whole:]
        narrow(read_only(one), frame, item)
        copy_leading(item, len(one), one.shape[1], frame.leading, values[at])
        item[one.size :] = values[at, len(one) * frame.leading : whole] = np.nan
        _summarize(item, len(one), one.shape[1], piece, spans)
        _encode(spans, codes[at // WIDTH], units[at // WIDTH], at % WIDTH)
