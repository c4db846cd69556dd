"""The divisors of `scale="auto"`, for `Corpus.scaled` and the Dask search.

A divisor is the channel's standard deviation over all items, within and between them, so a channel
that rests in most items is not magnified. Sums are exact, so no order of items changes them.
"""

import math
from collections.abc import Sequence

import numpy as np

from mtsindex.measures.options import SCALE_RANGE
from mtsindex.measures.segment_data import LiveRows, SegmentData
from mtsindex.runtime import parallel
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import kernel
from mtsindex.runtime.memoize import memoize
from mtsindex.series.packed import Packed
from mtsindex.series.prepare import AS_GIVEN, Preparation, prepare_one

_LEAST_OF_LEVEL = 1e-3  # no divisor is a smaller share of its channel's mean
_STILL = 1e-5  # a deviation under this share of the median channel's is taken for rounding noise
_DIVISORS_AN_OCTAVE = 2  # new divisors need new caches, so most writes must leave them the same
_TASK_VALUES = 2**22  # read by one kernel call
_LEAST_EXPONENT, _HALF_BITS = -1073, 27  # of `frexp`; half of a float64's mantissa
_UNIT = 1 << (2 * _HALF_BITS - _LEAST_EXPONENT)  # exact sums count in steps of 1 / _UNIT
_AS_GIVEN = Preparation(np.empty(0, np.int64), np.empty(0), 0, AS_GIVEN)


def moment_sums(live_rows: LiveRows, threads: int) -> list[int]:
    """The number of items, each channel's sum of their means, and then of their mean squares."""
    data, live = live_rows

    def of_live() -> list[int]:
        whole = memoize(data.memo, "moments", lambda: _sums(data, LiveRows(data).rows(), threads))
        if live is None:
            return whole
        dead = _sums(data, np.flatnonzero(~live), threads)
        return [a - b for a, b in zip(whole, dead, strict=True)]

    return memoize(data.memo, "live moments", of_live, live)


def auto_divisors(parts: Sequence[list[int]], channels: int) -> list[float]:
    """From each segment's `moment_sums`. With no items, or nothing but zeros, they are all 1."""
    items, *sums = [sum(each) for each in zip(*parts, strict=True)] or [0]
    if not items:
        return [1.0] * channels
    moments = np.array([each / (items * _UNIT) for each in sums])
    means, squares = moments.reshape(2, channels)
    deviations = np.sqrt(np.maximum(squares - means**2, 0))
    varying = deviations[deviations > _STILL * abs(means)]
    typical = np.median(varying) if len(varying) else 1.0
    deviations[deviations < _STILL * typical] = typical
    octaves = np.log2(np.maximum(deviations, _LEAST_OF_LEVEL * abs(means)))
    rounded = np.round(octaves * _DIVISORS_AN_OCTAVE) / _DIVISORS_AN_OCTAVE
    return list(np.clip([math.exp2(each) for each in rounded], *SCALE_RANGE))


def _sums(data: SegmentData, rows: Array, threads: int) -> list[int]:
    def task(some: Array) -> list[int]:
        return [len(some), *map(_exact_sum, _moments(data.series, some, _AS_GIVEN))]

    tasks = parallel.split_by_cost(rows, data.lengths()[rows] * data.channels, _TASK_VALUES)
    parts = parallel.run(task, tasks if len(rows) else [rows], threads)
    return [sum(each) for each in zip(*parts, strict=True)]


def _exact_sum(values: Array) -> int:
    """Half mantissas of one exponent are whole numbers, which float64 adds without rounding."""
    mantissas, exponents = np.frexp(values)
    lower, upper = np.modf(np.ldexp(mantissas, _HALF_BITS))
    highs = np.bincount(exponents - _LEAST_EXPONENT, upper)
    lows = np.bincount(exponents - _LEAST_EXPONENT, np.ldexp(lower, _HALF_BITS))
    used = np.flatnonzero((highs != 0) | (lows != 0)).tolist()
    return sum(((int(highs[at]) << _HALF_BITS) + int(lows[at])) << at for at in used)


@kernel
def _moments(series: Packed, rows: Array, preparation: Preparation) -> Array:
    """A column for each of `rows`: each channel's mean, and then each one's mean square."""
    channels = series.channels
    moments, sums = np.empty((2 * channels, len(rows))), np.empty(2 * channels)
    for at in range(len(rows)):
        one = prepare_one(series, rows[at], preparation)
        sums[:] = 0
        for step in range(len(one)):
            for channel in range(channels):
                sums[channel] += one[step, channel]
                sums[channels + channel] += one[step, channel] * one[step, channel]
        for place in range(2 * channels):
            moments[place, at] = sums[place] / len(one)
    return moments
