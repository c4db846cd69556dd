"""Checks, fills and resamples a monitor's or detector's stream, the same way in any chunks."""

from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from mtsindex.errors import InputError
from mtsindex.measures.base import Measure
from mtsindex.runtime.arrays import Array
from mtsindex.search.queries import in_either_layout
from mtsindex.series.inputs import Layout
from mtsindex.series.inputs.frames import is_column, is_frame
from mtsindex.series.inputs.gaps import checked_values, interpolated, is_clean
from mtsindex.series.inputs.reals import as_array
from mtsindex.series.inputs.resampling import resampled
from mtsindex.series.inputs.series import unchecked_series
from mtsindex.series.inputs.times import NO_TIMELINE, Timeline, timeline_of

_MOST_WAITING = 10_000  # rows; each push copies them
_STREAM, _CHUNK = "the stream", "the chunk"


def checked_chunk(
    chunk: Any, times: Any, layout: Layout, measure: Measure, missing: str
) -> tuple[Array, Timeline]:
    """Its values, of all the channels or of those that the measure chooses, and its times."""
    if is_column(chunk) and _is_row(chunk, layout):
        chunk = chunk.to_frame().T
    if not (is_frame(chunk) or is_column(chunk)):
        chunk = as_array([chunk] if isinstance(chunk, Real) else chunk, _CHUNK)
        # With several channels, a 1-D chunk is always one step, whatever its length.
        if chunk.ndim == 1 and len(chunk) and layout.channels > 1:
            chunk = chunk[None]
    if not len(chunk):
        return np.empty((0, layout.channels)), NO_TIMELINE

    def check(chunk: Any, layout: Any) -> tuple[tuple[Array, Any], Layout]:
        values, layout, given = unchecked_series(chunk, times, layout, _CHUNK)
        if not is_clean(values):  # a last row of NaN is a gap here, not padding
            values = checked_values(values, layout, _CHUNK, missing)
        return (values, given), layout

    (values, given), _ = in_either_layout(check, chunk, layout, measure)
    return values, timeline_of(given, len(values), len(values), _CHUNK)


def _is_row(column: Any, layout: Layout) -> bool:
    """Whether this is a row of a pandas frame, whose index holds the channels' names."""
    names = set(layout.names or [None])
    return len(column) == layout.channels and set(getattr(column, "index", ())) == names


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
