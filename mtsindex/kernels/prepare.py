"""The one preparation step that every measure shares: select, scale, resample, normalise."""

from typing import NamedTuple

import numpy as np

from mtsindex.kernels.instructions import read_only
from mtsindex.kernels.jit import allocating, inlined, kernel
from mtsindex.kernels.packed import Array, Packed
from mtsindex.kernels.simd import WIDTH, peek

AS_GIVEN, CENTERED, STANDARDIZED = range(3)


class Preparation(NamedTuple):
    channels: Array  # positions to keep, in order; empty keeps all
    scale: Array  # a divisor for each kept channel; empty divides by nothing
    length: int  # steps to resample to; 0 keeps each series' own
    normalize: int


class Prepared(NamedTuple):
    """Series i is `values[offsets[i]:offsets[i + 1]]`, as float64 (time, channel).

    Zeros follow the last series, so a kernel may read the longest one's size from any start.
    """

    values: Array
    offsets: Array
    channels: int


@inlined
def steps_of(series: Packed, row: int) -> int:
    size = series.offsets32[row + 1] - series.offsets32[row]
    return (size + series.offsets64[row + 1] - series.offsets64[row]) // series.channels  # type: ignore[no-any-return]


@inlined
def _select(pool: Array, start: int, width: int, channels: Array, out: Array) -> None:
    if len(channels):
        for step in range(len(out)):
            for channel in range(len(channels)):
                out[step, channel] = peek(pool, start + step * width + channels[channel])
    else:
        for at in range(out.size):
            out.flat[at] = peek(pool, start + at)


@allocating
def _resampled(values: Array, length: int) -> Array:
    steps, channels = values.shape
    out = np.empty((length, channels))
    for step in range(length):
        before, remainder = divmod(step * (steps - 1), max(length - 1, 1))
        fraction = remainder / max(length - 1, 1)
        start, end = values[before], values[min(before + 1, steps - 1)]
        for channel in range(channels):
            out[step, channel] = start[channel] + fraction * (end[channel] - start[channel])
    return out


@allocating
def center(values: Array) -> None:
    """Subtract the first row, then the mean, so that a constant channel becomes exactly 0."""
    steps, channels = values.shape
    shift, mean = np.empty(channels), np.zeros(channels)
    for channel in range(channels):
        shift[channel] = values[0, channel]
    for step in range(steps):
        for channel in range(channels):
            mean[channel] += values[step, channel] - shift[channel]
    for channel in range(channels):
        mean[channel] /= steps
    for step in range(steps):
        for channel in range(channels):
            values[step, channel] = values[step, channel] - shift[channel] - mean[channel]


@allocating
def _standardize(centered: Array) -> None:
    steps, channels = centered.shape
    for channel in range(channels):
        peak = squares = 0.0
        for step in range(steps):
            peak = max(peak, abs(centered[step, channel]))
        if peak > 0:
            for step in range(steps):
                ratio = centered[step, channel] / peak  # the square of a tiny value would vanish
                squares += ratio * ratio
            deviation = peak * np.sqrt(squares / steps)
            for step in range(steps):
                centered[step, channel] /= deviation


@allocating
def prepare_one(series: Packed, row: int, preparation: Preparation) -> Array:
    """A new float64 (time, channel) array."""
    channels = len(preparation.channels) or series.channels
    values = np.empty((steps_of(series, row), channels))
    if series.offsets32[row + 1] > series.offsets32[row]:
        _select(
            series.values32, series.offsets32[row], series.channels, preparation.channels, values
        )
    else:
        _select(
            series.values64, series.offsets64[row], series.channels, preparation.channels, values
        )
    if len(preparation.scale):
        for step in range(len(values)):
            for channel in range(channels):
                values[step, channel] /= preparation.scale[channel]
    if preparation.length and preparation.length != len(values):
        values = _resampled(values, preparation.length)
    if preparation.normalize != AS_GIVEN:
        center(values)
    if preparation.normalize == STANDARDIZED:
        _standardize(values)
    return values


@kernel
def _prepare(series: Packed, rows: Array, preparation: Preparation) -> tuple[Array, Array, int]:
    channels = len(preparation.channels) or series.channels
    offsets = np.zeros(len(rows) + 1, np.int64)
    largest = 0
    for at in range(len(rows)):
        size = (preparation.length or steps_of(series, rows[at])) * channels
        offsets[at + 1] = offsets[at] + size
        largest = max(largest, size)
    last = offsets[-1] - offsets[max(len(rows) - 1, 0)]
    values = np.empty(offsets[-1] + largest - last + WIDTH)
    for at in range(len(rows)):
        one, target = prepare_one(series, rows[at], preparation), values[offsets[at] :]
        for place in range(one.size):
            target[place] = peek(one, place)
    values[offsets[-1] :] = 0
    return read_only(values), read_only(offsets), channels


def prepare(series: Packed, rows: Array, preparation: Preparation) -> Prepared:
    """Prepare the series at `rows`, a contiguous int64 array."""
    return Prepared(*_prepare(series, rows, preparation))
