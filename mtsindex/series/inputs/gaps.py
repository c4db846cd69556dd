"""Cuts NaN padding, fills gaps if asked, and refuses other values that cannot be stored."""

from typing import Any

import numpy as np

from mtsindex.errors import InputError, option
from mtsindex.runtime.arrays import Array
from mtsindex.series.inputs.layout import MAX_MAGNITUDE, Layout
from mtsindex.series.inputs.options import must_be
from mtsindex.series.inputs.reals import place
from mtsindex.series.inputs.times import Timeline, ticks

_SERIAL_BLAS_SIZE = 10_000  # past this, BLAS would wake the host's threads
_MAX_SQUARE = MAX_MAGNITUDE**2


def check_missing_option(missing: str) -> None:
    if missing not in ("error", "interpolate"):
        raise InputError(must_be("missing", '"error" or "interpolate"', missing))


def is_clean(values: Array) -> bool:
    """Whether every value is finite and within the limit. NaN fails each comparison here."""
    # For a query, one dot product costs a fraction of two reductions.
    if values.size <= _SERIAL_BLAS_SIZE and float(np.vdot(values, values)) < _MAX_SQUARE:
        return True
    return float(values.min()) >= -MAX_MAGNITUDE and float(values.max()) <= MAX_MAGNITUDE


def unpadded_rows(values: Array) -> Array:
    """For (..., time, channel), which rows come before the trailing rows that are all NaN."""
    has_value: Any = ~np.isnan(values).all(axis=-1)
    return np.logical_or.accumulate(has_value[..., ::-1], axis=-1)[..., ::-1]


def unpadded(values: Array, what: str) -> Array:
    if values[-1, 0] != values[-1, 0]:
        values = values[: np.count_nonzero(unpadded_rows(values))]
    if not len(values):
        raise InputError(f"{what} is empty: all its values are NaN. Leave it out.")
    return values


def checked_values(values: Array, layout: Layout, what: str, missing: str) -> Array:
    """The values, with zeros in channels that are not compared. Only gaps to fill are left."""
    if layout.compared is not None:
        values = np.where(np.isin(range(layout.channels), layout.compared), values, 0)
    refused = np.abs(values) > np.float64(MAX_MAGNITUDE)
    if missing == "error":
        refused |= np.isnan(values)
    if refused.any():
        if layout.compared is not None and len(values) > 1:
            _refuse_dead_channels(np.isnan(values), layout, what)
        row, channel = divmod(int(refused.argmax()), values.shape[1])
        raise _refusal(float(values[row, channel]), what, place((row, channel), layout.names))
    return values


def interpolated(
    values: Array, timeline: Timeline, layout: Layout, what: str
) -> tuple[Array, Timeline]:
    """Gaps are filled linearly, by the times where those rise across the gap and else by row.

    At either end, the nearest value is repeated. The array given is not changed.
    """
    gaps = np.isnan(values)
    if not gaps.any():
        return values, timeline
    _refuse_dead_channels(gaps, layout, what)
    values = values.copy()
    for channel in np.flatnonzero(gaps.any(axis=0)):
        unknown, known = np.flatnonzero(gaps[:, channel]), np.flatnonzero(~gaps[:, channel])
        at = known.searchsorted(unknown)
        before, after = known[np.maximum(at - 1, 0)], known[np.minimum(at, len(known) - 1)]
        elapsed, whole = unknown - before, np.maximum(after - before, 1)
        if timeline.times is not None:
            start, now, end = (ticks(timeline.times)[each] for each in (before, unknown, after))
            rise = (start <= now) & (now <= end) & (start < end)
            elapsed, whole = (
                np.where(rise, now - start, elapsed),
                np.where(rise, end - start, whole),
            )
        first, last = (values[each, channel].astype(np.float64) for each in (before, after))
        values[unknown, channel] = first + (last - first) / whole * elapsed
    filled = gaps if timeline.filled is None else gaps | timeline.filled
    return values, timeline._replace(filled=filled)


def _refusal(value: float, what: str, where: str) -> InputError:
    if np.isnan(value):
        fix = option("missing", "interpolate")
        problem = f"{what} has NaN at {where}. Fill or remove the gap; "
        return InputError(problem + fix + " fills it.")
    if np.isinf(value):
        return InputError(f"{what} has {value} at {where}. Replace it with a finite number.")
    return InputError(
        f"{what} has {value:g} at {where}, and the limit on magnitude is {MAX_MAGNITUDE:g}. "
        "Rescale the data."
    )


def _refuse_dead_channels(gaps: Array, layout: Layout, what: str) -> None:
    dead: Any = gaps.all(axis=0)
    if not dead.any():
        return
    names, channel = layout.names or range(layout.channels), int(dead.argmax())
    problem = f"{what} has only NaN in channel {channel}"
    problem += f" ({names[channel]!r})" if layout.names else ""
    if alive := [names[each] for each in layout.compared or () if not dead[each]]:
        fix = option("channels", ",".join(map(str, alive)), text=f"channels={alive}")
        raise InputError(f"{problem}. To compare the others, give the measure " + fix + ".")
    raise InputError(
        f"{problem}, so there is nothing to interpolate from. Fill that channel, or leave the "
        "series out."
    )
