"""The channels that all series of a database or a call share, and the limits on one series."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from mtsindex.errors import InputError, InputTypeError, option
from mtsindex.series.inputs.durations import Duration

MAX_CHANNELS = 4096  # an item's covariance grows with the square of this
MAX_VALUES = 2**31 - 1
MAX_MAGNITUDE = 1e100  # sums of squares must stay finite in float64


class Layout(NamedTuple):
    """How many channels there are, and their names if a frame has given them."""

    channels: int
    names: tuple[str, ...] | None = None
    every: Duration | None = None  # series that have times are resampled to this interval
    compared: Sequence[int] | None = None  # while a query is checked: others may hold NaN


def fit_shape(
    shape: tuple[int, ...], layout: Layout | None, what: str, transpose: str = "series.T"
) -> Layout:
    """The layout of a series of this 1-D or 2-D shape, which must agree with the one given."""
    steps, channels = shape if len(shape) == 2 else (shape[0], 1)
    if layout is None or channels == layout.channels or not steps:
        check_size(steps, channels, what)
        return layout or Layout(channels)
    if len(shape) == 1:
        fix = (
            "A 1-D series is one channel. If it is a row of a series that was given "
            "in place of a collection, pass [series]."
        )
    elif steps == layout.channels:
        fix = f"It would fit if transposed: pass {transpose}."
    else:
        fix = "Give every series the same channels."
    raise InputError(
        f"{what} has shape ({steps}, {channels}) as (time, channel), but shape "
        f"(any, {layout.channels}) is expected. {fix}"
    )


def column_order(names: tuple[str, ...], expected: tuple[str, ...], what: str) -> list[int]:
    """Where each expected channel is among a frame's columns, which must be exactly those."""
    position = {name: index for index, name in enumerate(names)}
    absent = [name for name in expected if name not in position]
    extra = sorted(position.keys() - set(expected))
    if absent or extra:
        faults = [f"lacks the columns {absent}"] if absent else []
        faults += [f"has the extra columns {extra}"] if extra else []
        raise InputError(
            f"{what} {' and '.join(faults)}. Give it exactly the columns {list(expected)}, "
            "in any order, or pass an array to match them by position."
        )
    return [position[name] for name in expected]


def named_layout(names: Any, layout: Layout | None) -> Layout | None:
    """The layout that `channel_names` gives to arrays. It may not rename a database's channels."""
    if names is None:
        return layout
    given = tuple(names) if isinstance(names, Iterable) and not isinstance(names, str) else ()
    all_text = all(isinstance(name, str) for name in given)
    if not given or not all_text or len(set(given)) < len(given):
        raise InputTypeError(f"channel_names must be a list of distinct strings, not {names!r}.")
    return agreed_layout(layout, Layout(len(given), tuple(map(str, given))))


def agreed_layout(stored: Layout | None, new: Layout) -> Layout:
    """The layout of a database once series with the layout `new` are in it."""
    if stored is None:
        return new
    names_differ = stored.names and new.names and stored.names != new.names
    if stored.channels != new.channels or names_differ:
        raise InputError(
            f"The database has the channels {stored.names or stored.channels}, but these series "
            f"have {new.names or new.channels}. Give them the same channels, in the same order."
        )
    return Layout(stored.channels, stored.names or new.names, agreed_every(stored, new.every))


def agreed_every(stored: Layout | None, every: Duration | None) -> Duration | None:
    if stored and stored.every and every and stored.every != every:
        raise InputError(
            "The database resamples to " + option("every", stored.every) + f", not {every}. "
            "Leave the option out, or use another database."
        )
    return every or (stored.every if stored else None)


def check_size(steps: int, channels: int, what: str) -> None:
    """Refuse a series that is empty or too large, by its shape alone."""
    if not steps or not channels:
        raise InputError(
            f"{what} is empty: its shape is ({steps}, {channels}). "
            "A series needs at least one step and one channel."
        )
    if channels > MAX_CHANNELS:
        raise InputError(
            f"{what} has {channels:,} channels, and the limit is {MAX_CHANNELS:,}. "
            "A series is (time, channel): if this one is (channel, time), transpose it."
        )
    if steps * channels > MAX_VALUES:
        raise InputError(
            f"{what} has {steps * channels:,} values, and the limit is {MAX_VALUES:,}. "
            "Split it into shorter series."
        )
