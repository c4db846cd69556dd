"""`plot.alignment`: how DTW aligns two series."""

from typing import Any

import numpy as np

import mtsindex as mts
from mtsindex.plot.drawing import GREY, PLAIN, new_axes, normalized, short_text

_MOST_LINKS = 60


def _as_aligned(values: Any, steps: int, normalize: bool | str) -> Any:
    """One channel, resampled and normalised as the measure does, but in its own unit."""
    values = np.interp(np.linspace(0, len(values) - 1, steps), np.arange(len(values)), values)
    return normalized(values, normalize)


def alignment(
    a: Any,
    b: Any,
    measure: mts.Measure | None = None,
    *,
    channel: int | str | None = None,
    axes: Any = None,
) -> Any:
    """Three panels: the steps that DTW pairs, `a` against the envelope of `b`, and the path.

    The path comes from all the measure's channels. `channel` is the one to draw, by default its
    first. `axes` is a sequence of three.

    >>> axes = plot.alignment(series[0], series[1], mts.DTW(4), channel=2)
    """
    chosen: Any = mts.DTW() if measure is None else measure
    i, j = mts.warping_path(a, b, chosen).T
    if axes is not None and np.shape(axes) != (3,):
        raise mts.InputError("axes must be three axes, as from pyplot.subplots(1, 3).")
    channel = (chosen.channels or [0])[0] if channel is None else channel
    with mts.open(None) as scratch:  # it reads frames and names as the measure did
        pair = [scratch.get(id).values for id in scratch.add([a, b])]
        # A search turns the channel into its position, or gives the usual error for a wrong one.
        found = scratch.search(pair[0], 1, measure=mts.Euclidean(1, channels=[channel]))
        at = int((found.measure.channels or [0])[0])
    x = _as_aligned(pair[0][:, at], i[-1] + 1, chosen.normalize)
    y = _as_aligned(pair[1][:, at], j[-1] + 1, chosen.normalize)
    band = chosen.band if chosen.has_band else 0
    axes = new_axes(12, 3.6, ncols=3, width_ratios=(3, 3, 2)) if axes is None else axes
    paired, bounded, grid = axes

    lowered = y - (y.max() - x.min()) - 0.15 * (max(np.ptp(x), np.ptp(y)) or 1)
    links = np.unique(np.linspace(0, len(i) - 1, _MOST_LINKS).round().astype(int))
    paired.plot([i[links], j[links]], [x[i[links]], lowered[j[links]]], color=GREY, linewidth=0.6)
    paired.plot(x, color="C0")
    paired.plot(lowered, color="C1")
    paired.set(xlabel="Step", yticks=[x[0], lowered[0]], yticklabels=["a", "b"])
    paired.set_title(f"Paired steps, channel {short_text(channel)}", **PLAIN)

    steps, (lower, upper) = np.arange(len(x)), mts.envelope(y, band, len(x))
    bounded.fill_between(steps, lower, upper, color="C1", alpha=0.25, label="envelope of b")
    bounded.vlines(steps, x, np.clip(x, lower, upper), color="C3", linewidth=0.7, label="outside")
    bounded.plot(y, color="C1", linewidth=0.8, label="b")
    bounded.plot(x, color="C0", label="a")
    bounded.set(title="Envelope, as in LB_Keogh", xlabel="Step")
    bounded.legend(fontsize="small")

    first, last = mts.envelope(np.arange(len(y)), band, len(x))
    grid.fill_between(steps, first - 0.5, last + 0.5, step="mid", color="0.88", linewidth=0)
    grid.plot(i, j, color="black")
    grid.set(title="Path and band", xlabel="Step of a", ylabel="Step of b")
    grid.margins(0)
    return axes
