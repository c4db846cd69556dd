"""The options that measures share. Each check returns the option in an immutable form."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from mtsindex.errors import InputError, InputTypeError, option
from mtsindex.series.inputs import Layout
from mtsindex.series.inputs.options import finite_numbers, is_whole, must_be, one_of, whole_number

SCALE_RANGE = (1e-50, 1e50)  # scaled values must still have finite squares


def checked_channels(channels: Any) -> tuple[int | str, ...] | None:
    if channels is None:
        return None
    is_single = isinstance(channels, str) or not isinstance(channels, Iterable)
    given = [channels] if is_single else list(channels)
    if not given or not all(isinstance(each, str) or is_whole(each) for each in given):
        raise InputTypeError(must_be("channels", "a list of names or positions", channels))
    return tuple(str(each) if isinstance(each, str) else int(each) for each in given)


def checked_scale(scale: Any) -> str | tuple[float, ...] | tuple[tuple[str, float], ...] | None:
    """Divisors by position, (name, divisor) pairs from a mapping or a pandas Series, or "auto"."""
    if scale is None:
        return None
    if isinstance(scale, str):
        return one_of(
            option("scale") + ", unless it is a divisor for each channel,", scale, ["auto"]
        )
    if isinstance(scale, tuple) and scale and all(isinstance(each, tuple) for each in scale):
        scale = dict(scale)
    names = list(scale.keys()) if hasattr(scale, "keys") else []
    by_name = bool(names) and all(isinstance(name, str) for name in names)
    if isinstance(scale, Mapping) and not by_name:
        raise InputTypeError("The keys of " + must_be("scale", "channel names", names))
    divisors = finite_numbers("scale", [scale[name] for name in names] if by_name else scale)
    low, high = SCALE_RANGE
    for at, divisor in enumerate(divisors):
        if not low <= divisor <= high:
            raise InputError(
                option("scale") + f" has {divisor:g} for channel {names[at] if by_name else at!r}. "
                f"Give each channel a divisor from {low:g} to {high:g}; 1 leaves it as it is."
            )
    return tuple(zip(names, divisors, strict=True)) if by_name else divisors


def checked_normalize(normalize: Any) -> bool | str:
    if isinstance(normalize, bool | np.bool_):
        return bool(normalize)
    if not isinstance(normalize, str) or normalize != "center":
        raise InputError(must_be("normalize", 'False, True or "center"', normalize))
    return normalize


def checked_length(length: Any) -> int | str | None:
    if isinstance(length, str):
        name = option("length") + ", unless it is a number of steps or None,"
        return one_of(name, length, ["mean"])
    return None if length is None else whole_number("length", length, 1)


def plain_option(value: Any) -> Any:
    """A checked option as a JSON value."""
    if isinstance(value, tuple):  # named divisors are held as pairs
        return dict(value) if isinstance(value[0], tuple) else list(value)
    return value


def in_positions(channels: Any, scale: Any, layout: Layout) -> tuple[Any, Any]:
    """Checked `channels` as positions, and `scale` with one divisor for each of those."""
    chosen = [_position(channel, layout) for channel in channels or range(layout.channels)]
    if len(set(chosen)) < len(chosen):
        given = option("channels", text=f"channels={channels}")
        raise InputError(given + " has a channel twice. Give each once.")
    if scale in (None, "auto"):  # `Corpus.scaled` replaces "auto" before the measure is bound
        return channels and chosen, scale
    if isinstance(scale[0], tuple):
        named = {_position(name, layout): divisor for name, divisor in scale}
        scale = [named.get(channel, 1.0) for channel in range(layout.channels)]
    if len(scale) not in (layout.channels, len(chosen)):
        raise InputError(
            option("scale") + f" has {len(scale)} divisors, but there are {layout.channels} "
            f"channels, of which {len(chosen)} are used. Give one divisor for each."
        )
    if len(scale) > len(chosen):
        scale = [scale[channel] for channel in chosen]
    return channels and chosen, scale


def _position(channel: int | str, layout: Layout) -> int:
    if isinstance(channel, int):
        if not -layout.channels <= channel < layout.channels:
            raise InputError(
                f"There is no channel {channel}: positions go from 0 to {layout.channels - 1}."
            )
        return channel % layout.channels
    if layout.names is None:
        raise InputError(
            f"There is no channel named {channel!r}, because these channels have no names. "
            "Use positions, or name them when adding."
        )
    if channel not in layout.names:
        raise InputError(f"There is no channel named {channel!r}. They are {list(layout.names)}.")
    return layout.names.index(channel)
