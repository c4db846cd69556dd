"""An item's times as the page shows and types them."""

from typing import Any

import numpy as np

import mtsindex as mts
from mtsindex.errors import InputError
from mtsindex.runtime.arrays import Array


def time_kind(item: mts.Item) -> str:
    if item.times is None:
        return "step"
    if item.times.dtype.kind == "M":
        return "utc" if item.zoned else "date"
    return "seconds" if item.times.dtype.kind == "m" else "number"


def as_numbers(times: Array) -> Array:
    """Dates as JavaScript's milliseconds since 1970, and durations as seconds."""
    if times.dtype.kind == "M":
        return np.asarray((times - np.datetime64(0, "ms")) / np.timedelta64(1, "ms"))
    return times / np.timedelta64(1, "s") if times.dtype.kind == "m" else times


def as_text(time: Any, zoned: bool | None) -> str | None:
    if isinstance(time, np.timedelta64):
        return f"{time / np.timedelta64(1, 's')} s"
    if isinstance(time, np.datetime64):
        whole, _, fraction = str(time).replace("T", " ").partition(".")
        text = f"{whole}.{fraction}".rstrip("0").rstrip(".") if fraction else whole
        return f"{text}Z" if zoned else text
    return None if time is None else str(time)


def typed_time(text: str, kind: str) -> Any:
    """What was typed under From or Until, as `since` or `until` takes it, or as a step."""
    if not (text := text.strip()):
        return None
    if kind in ("utc", "date"):
        return text
    if text.isascii() and text.isdecimal() and len(text) < 20 and kind != "seconds":
        return int(text)
    if kind == "step":
        raise InputError("This recording has no times, so “From” and “Until” are step numbers.")
    try:
        return np.timedelta64(round(float(text) * 1e9), "ns") if kind == "seconds" else float(text)
    except (ValueError, OverflowError):
        raise InputError(
            "“From” and “Until” must be numbers, as this recording's times are."
        ) from None
