"""Helpers for all plots: axes, safe text, checks, and line thinning, which the page uses too."""

from collections.abc import Sequence
from typing import Any

import numpy as np

import mtsindex as mts
from mtsindex.extras import optional
from mtsindex.runtime.arrays import Array

PLAIN = {"parse_math": False, "usetex": False}  # users' names are never markup
GREY = "0.72"


def new_axes(width: float, height: float, **options: Any) -> Any:
    pyplot = optional("matplotlib.pyplot", "plot")
    return pyplot.subplots(figsize=(width, height), layout="constrained", **options)[1]


def short_text(value: object, longest: int = 40) -> str:
    text = str(value) if str(value).isprintable() else repr(value)
    return text if len(text) <= longest else text[: longest - 1] + "…"


def expect(values: Any, kind: type, wanted: str) -> None:
    for value in values or [values]:
        if not isinstance(value, kind):
            raise mts.InputTypeError(f"Expected {wanted}, not {short_text(repr(value))}.")


def normalized(values: Array, normalize: bool | str) -> Array:
    """Float64 values with time along the first axis, after a measure's `normalize`."""
    if not normalize:
        return values
    shifted: Array = values - values[0]  # so that a constant channel becomes exactly 0
    shifted -= shifted.mean(axis=0)
    if normalize is True:
        deviations = shifted.std(axis=0)
        shifted /= np.where(deviations > 0, deviations, 1)
    return shifted


def in_rows(values: Array, whole: Array) -> Array:
    """Heights that draw channel i around -i, at a scale that fits all of `whole` in its row."""
    steps = whole.reshape(-1, whole.shape[-1])
    low, spread = steps.min(axis=0), np.ptp(steps, axis=0)
    scaled = (values - low - spread / 2) / np.where(spread > 0, spread, 1)
    heights: Array = 0.86 * scaled - np.arange(len(spread))
    return heights


def label_rows(ax: Any, names: Sequence[object], *, striped: bool = False) -> None:
    """Name the rows of `in_rows`, and fit the axis to them."""
    rows = -np.arange(len(names))
    for row in rows[::2] if striped else ():
        ax.axhspan(row - 0.5, row + 0.5, color="0.96", linewidth=0, zorder=0)
    ax.set_yticks(rows, [short_text(name, 24) for name in names], **PLAIN)
    ax.set_ylim(rows[-1] - 0.5, 0.5)


def thinned(values: Array, points: int) -> tuple[Array, Array]:
    """(steps, values) cut to at most `points`: each stretch's extremes, so no spike is lost."""
    if len(values) <= points:
        return np.arange(len(values)), values
    starts = np.arange(points // 2) * len(values) // (points // 2)
    low, high = np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts)
    rises = values[starts] <= values[np.append(starts[1:], len(values)) - 1]
    pairs = np.stack([np.where(rises, low, high), np.where(rises, high, low)], axis=1)
    return starts.repeat(2), pairs.reshape(-1, values.shape[1])
