"""The channels that all series of one database or one call share."""

from typing import NamedTuple

from mtsindex.errors import InputError
from mtsindex.inputs.limits import check_size


class Layout(NamedTuple):
    """How many channels there are, and their names if a frame has given them."""

    channels: int
    names: tuple[str, ...] | None = None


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
