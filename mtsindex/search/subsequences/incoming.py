"""Fills gaps in a stream and resamples it for monitor.py, with the same result in any chunks."""

from typing import NamedTuple

import numpy as np

from mtsindex.errors import InputError
from mtsindex.runtime.arrays import Array
from mtsindex.series.inputs import Layout
from mtsindex.series.inputs.gaps import interpolated
from mtsindex.series.inputs.resampling import resampled
from mtsindex.series.inputs.times import Timeline

_MOST_WAITING = 10_000  # rows; each push copies them
_STREAM = "the stream"


class Held(NamedTuple):
    """The latest rows as they came: those that wait for a gap to end, and those to fill it from."""

    values: Array
    times: Array | None
    done: int  # how many of them have been passed on


def completed(
    held: Held, values: Array, times: Array | None, layout: Layout, ending: bool
) -> tuple[Held, Array, Array | None]:
    """What is held after these rows, and the steps and times that are now final."""
    if len(held.values) and (times is None) != (held.times is None):
        raise InputError("Give times with every chunk of a stream, or with none.")
    if len(held.values):
        values = np.concatenate([held.values, values])
        times = None if times is None else np.concatenate([held.times, times])
    known, done = ~np.isnan(values), held.done
    ready = len(values) if ending else int((_last_known(known) + 1).min())
    if len(values) - ready > _MOST_WAITING:
        raise InputError(
            f"A channel of {_STREAM} has been NaN for over {_MOST_WAITING:,} rows. Call flush, or "
            "watch with a measure that leaves the channel out."
        )
    if ready <= done:
        return Held(values, times, done), values[:0], None if times is None else times[:0]
    steps, timeline = interpolated(values, Timeline(times), layout, _STREAM)
    new = slice(done, ready)
    if layout.every and times is not None:
        span = slice(max(done - 1, 0), ready)
        steps, timeline = resampled(steps[span], timeline.at(span), layout.every, _STREAM)
        new = slice(int(np.count_nonzero(timeline.times <= times[done - 1])) if done else 0, None)
    kept = max(int(_last_known(known[:ready]).min()), 0)
    held = Held(values[kept:].copy(), None if times is None else times[kept:], ready - kept)
    return held, steps[new], timeline.at(new).times


def _last_known(known: Array) -> Array:
    """Each channel's last row with a value, or -1."""
    return np.where(known.any(axis=0), len(known) - 1 - known[::-1].argmax(axis=0), -1)
