"""The one preparation step that every measure shares: select, scale, resample, normalise."""

from typing import Any, NamedTuple

import numpy as np

from mtsindex.runtime import simd
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import allocating, helper, inlined, kernel
from mtsindex.runtime.instructions import load_first, store_first
from mtsindex.runtime.simd import (
    DOUBLES,
    absolute,
    convert,
    maximum,
    peek,
    root,
    select,
    splat,
    zeros,
)
from mtsindex.series.packed import Packed

AS_GIVEN, CENTERED, STANDARDIZED = range(3)


class Preparation(NamedTuple):
    channels: Array  # positions to keep, in order; empty keeps all
    scale: Array  # a divisor for each kept channel; empty divides by nothing
    length: int  # steps to resample to; 0 keeps each series' own
    normalize: int  # AS_GIVEN, CENTERED or STANDARDIZED


class Prepared(NamedTuple):
    """Series i is `values[offsets[i]:offsets[i + 1]]`, as float64 (time, channel).

    Padding follows the last series, so a kernel may read the longest one's size from any start.
    """

    values: Array
    offsets: Array
    channels: int

    def series(self, at: int) -> Array:
        """A (time, channel) view of one series."""
        return self.values[self.offsets[at] : self.offsets[at + 1]].reshape(-1, self.channels)


@inlined
def steps_of(series: Packed, row: int) -> int:
    size = series.offsets32[row + 1] - series.offsets32[row]
    return (size + series.offsets64[row + 1] - series.offsets64[row]) // series.channels  # type: ignore[no-any-return]


@inlined
def length_of(series: Prepared, at: int) -> int:
    return (series.offsets[at + 1] - series.offsets[at]) // series.channels  # type: ignore[no-any-return]


@inlined
def _select(values: Array, start: int, width: int, channels: Array, out: Array) -> None:
    if len(channels):
        for step in range(len(out) // len(channels)):
            target = out[step * len(channels) :]
            for channel in range(len(channels)):
                target[channel] = peek(values, start + step * width + channels[channel])
    else:
        for at in range(len(out)):
            out[at] = peek(values, start + at)


@inlined
def _resample(values: Array, channels: int, out: Array) -> None:
    spans, strides = len(values) // channels - 1, max(len(out) // channels - 1, 1)
    for step in range(len(out) // channels):
        before, remainder = divmod(step * spans, strides)
        start, end = before * channels, min(before + 1, spans) * channels
        fraction = remainder / strides
        for channel in range(0, channels, DOUBLES):
            count = channels - channel
            low = load_first(values, start + channel, count, DOUBLES)
            high = load_first(values, end + channel, count, DOUBLES)
            store_first(out, step * channels + channel, count, low + fraction * (high - low))


@helper
def normalize(values: Array, channels: int, how: int) -> None:
    """Centre or standardise in place. Subtracting step 0 first makes a flat channel exactly 0."""
    steps = values.size // channels
    for channel in range(0, channels, DOUBLES):
        count, places = channels - channel, range(channel, values.size, channels)
        shift = load_first(values, channel, count, DOUBLES)
        whole = peak = squares = zeros(values, DOUBLES)
        for at in places:
            offset = load_first(values, at, count, DOUBLES) - shift
            whole, peak = whole + offset, maximum(absolute(offset), peak)
        mean, deviation = whole / steps, splat(1, whole)
        if how == STANDARDIZED:
            peak = select(peak > 0, peak, deviation)
            for at in places:  # of ratios, since the square of a tiny value would vanish
                ratio = (load_first(values, at, count, DOUBLES) - shift - mean) / peak
                squares += ratio * ratio
            spread = peak * root(squares / steps)
            deviation = select(spread > 0, spread, deviation)
        run = shift
        for at in places:
            # Loaded first: a load that overlaps a partial store would wait for it.
            following = load_first(values, min(at + channels, values.size - count), count, DOUBLES)
            run = run - shift - mean
            store_first(values, at, count, run / deviation if how == STANDARDIZED else run)
            run = following


@helper
def prepare_into(
    series: Packed, row: int, preparation: Preparation, scratch: Array, out: Array
) -> None:
    """If the series must be resampled, `scratch` holds it meanwhile. Both arrays are flat."""
    (chosen, scale, _, how), width = preparation, series.channels
    channels = len(chosen) or width
    size = steps_of(series, row) * channels
    values = out if len(out) == size else scratch[:size]
    if series.offsets32[row + 1] > series.offsets32[row]:
        _select(series.values32, series.offsets32[row], width, chosen, values)
    else:
        _select(series.values64, series.offsets64[row], width, chosen, values)
    for start in range(0, size if len(scale) else 0, channels):
        step = values[start:]
        for channel in range(channels):
            step[channel] /= scale[channel]
    if len(out) != size:
        _resample(values, channels, out)
    if how != AS_GIVEN:
        normalize(out, channels, how)


@allocating
def as_given(series: Packed, row: int) -> Array:
    """`prepare_one` with nothing to do, which is far quicker to compile."""
    one = np.empty((steps_of(series, row), series.channels))
    narrow, wide = series.offsets32[row], series.offsets64[row]
    for at in range(0, one.size, DOUBLES):
        if series.offsets32[row + 1] > narrow:
            run = convert(
                load_first(series.values32, narrow + at, one.size - at, DOUBLES), np.float64
            )
        else:
            run = load_first(series.values64, wide + at, one.size - at, DOUBLES)
        store_first(one, at, one.size - at, run)
    return one


@allocating
def prepare_one(series: Packed, row: int, preparation: Preparation) -> Array:
    """A new float64 (time, channel) array."""
    channels, steps = len(preparation.channels) or series.channels, steps_of(series, row)
    length = preparation.length or steps
    values, scratch = np.empty(length * channels), np.empty(steps * channels * (length != steps))
    prepare_into(series, row, preparation, scratch, values)
    return values.reshape(length, channels)


@helper
def _prepare_all(
    series: Packed, rows: Array, options: Preparation, scratch: Array, offsets: Array, out: Array
) -> None:
    for at in range(len(rows)):
        prepare_into(series, rows[at], options, scratch, out[offsets[at] : offsets[at + 1]])
    out[offsets[-1] :] = 0


@kernel
def _prepare(packed: Any, rows: Array, options: Any) -> tuple[Array, Array, int]:
    series, preparation = Packed(*packed), Preparation(*options)
    channels = len(preparation.channels) or series.channels
    offsets = np.zeros(len(rows) + 1, np.int64)
    longest = 0
    for at in range(len(rows)):
        steps = steps_of(series, rows[at])
        offsets[at + 1] = offsets[at] + (preparation.length or steps) * channels
        longest = max(longest, steps)
    last = offsets[max(len(rows) - 1, 0)]
    values = np.empty(last + (preparation.length or longest) * channels + simd.WIDTH)
    scratch = np.empty(longest * channels if preparation.length else 0)
    _prepare_all(series, rows, preparation, scratch, offsets, values)
    return values, offsets, channels


def prepare(series: Packed, rows: Array, preparation: Preparation) -> Prepared:
    """Prepare the series at `rows`, a contiguous int64 array."""
    return Prepared(*_prepare(series[:], rows, preparation[:]))
