"""`every=`: puts a series on evenly spaced times, by linear interpolation.

The new times are the multiples of `every`, counted from 0 or from 1970. So a part of a recording
gets the same steps as the whole, whether it is a query or is appended.
"""

import math
from typing import Any

import numpy as np

from mtsindex.errors import InputError, option
from mtsindex.runtime.arrays import Array
from mtsindex.series.inputs.durations import Duration, in_units_of, one_tick
from mtsindex.series.inputs.layout import check_size
from mtsindex.series.inputs.times import Timeline, check_order, ticks, usual_interval

_HOLE = 4  # intervals: new steps between two rows that are farther apart count as filled
_MOST_GROWTH, _FEW_VALUES = 1000, 2**24  # a result past both comes from a wrong unit or time


def resampled(
    values: Array, timeline: Timeline, every: Duration, what: str, extend_back: bool = False
) -> tuple[Array, Timeline]:
    """There are no steps if no multiple of `every` lies within the times.

    With `extend_back` there is then one step: the first row, at the multiple before it.
    """
    assert timeline.times is not None
    check_order(timeline, what)
    times, interval = _in_one_type(timeline.times, every, what)
    old = ticks(times)
    first, last = _multiples(old[0].item(), old[-1].item(), interval)
    first = min(first, last) if extend_back else first
    if (count := last + 1 - first) > max(_MOST_GROWTH * len(old), _FEW_VALUES // values.shape[1]):
        raise InputError(
            option("every", every) + f" would turn the {len(old):,} steps of {what} into "
            f"{count:,}. Give a longer interval, or split the series at its holes."
        )
    check_size(max(count, 1), values.shape[1], what)
    new = np.arange(first, last + 1) * interval
    before = np.maximum(old.searchsorted(new, "right") - 1, 0)
    after = np.where(old[before] < new, np.minimum(before + 1, len(old) - 1), before)
    apart = old[after] - old[before]
    share = np.divide(new - old[before], apart, out=np.zeros(count), where=apart > 0)
    result = values[before] + share[:, None] * (values[after].astype(np.float64) - values[before])
    usual = usual_interval(np.diff(old)) if len(old) > 3 else 0  # or a hole could be the usual one
    filled = np.repeat((apart > _HOLE * max(interval, usual))[:, None], values.shape[1], axis=1)
    if timeline.filled is not None:
        filled |= timeline.filled[before] | timeline.filled[after]
    timeline = Timeline(new.view(times.dtype), timeline.zoned, filled if filled.any() else None)
    return result.astype(values.dtype), timeline


def _in_one_type(times: Array, every: Duration, what: str) -> tuple[Array, Any]:
    """The times in a type that can hold the multiples, and `every` in that type's ticks."""
    interval = in_units_of(times.dtype, "every", every, what)
    times = times.astype((times[:1] + interval).dtype)
    if times.dtype.kind in "Mm":
        return times, int(interval // one_tick(times.dtype))
    return times, times.dtype.type(interval).item()


def _multiples(start: Any, end: Any, interval: Any) -> tuple[int, int]:
    """The first and the last multiple from `start` to `end`, allowing for rounding in floats."""
    if isinstance(interval, int):
        return -(-start // interval), end // interval
    low, high = np.clip([start / interval, end / interval], -(2.0**62), 2.0**62).tolist()
    return math.ceil(low - 4 * math.ulp(low)), math.floor(high + 4 * math.ulp(high))


def is_uneven(times: Array) -> bool:
    """Whether a fifth of the intervals differ from the usual one by over a quarter."""
    intervals = np.diff(ticks(times))
    intervals = intervals[intervals > 0]  # a coarse clock repeats its times
    usual = usual_interval(intervals)
    return len(intervals) >= 8 and bool(np.mean(np.abs(intervals - usual) > usual / 4) > 0.2)
