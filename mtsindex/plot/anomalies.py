"""`plot.detection`: a recording with the intervals that a `Detector` flagged."""

from typing import Any

import numpy as np

import mtsindex as mts
from mtsindex.plot.drawing import expect, in_rows, label_rows, new_axes, thinned
from mtsindex.plot.results import time_axis

_MOST_CHANNELS, _MOST_POINTS = 24, 4000


def detection(result: mts.Detection, *, axes: Any = None) -> Any:
    """A row for each channel, and the scores below. `axes` is a sequence of two.

    Flagged intervals are shaded, and red on the channels to blame. Of over 24 channels, those that
    are blamed come first and the last are left out.

    >>> axes = plot.detection(mts.Detector(db).score(series[0] + [0, 50, 0]))
    """
    expect([result], mts.Detection, "the result of Detector.score")
    blamed = {name for each in result.intervals for name in each.channels}
    ranked = np.argsort([name not in blamed for name in result.channels], kind="stable")
    shown = np.sort(ranked[:_MOST_CHANNELS])
    if axes is None:
        heights = [1 + 0.35 * len(shown), 1.3]
        axes = new_axes(11, 0.7 + sum(heights), nrows=2, sharex=True, height_ratios=heights)
    elif np.shape(axes) != (2,):
        raise mts.InputError("axes must be a sequence of 2: for the channels, and for the scores.")
    top, bottom = axes
    places, rows = time_axis(bottom, result), -np.arange(len(shown))
    half = np.median(np.diff(places)) / 2  # of a step

    def shade(ax: Any, name: Any, low: float, height: float, **style: Any) -> None:
        chosen = [each for each in result.intervals if name is None or name in each.channels]
        ends = [(places[each.start] - half, places[each.stop - 1] + half) for each in chosen]
        # The edge keeps an interval visible when it is narrower than a pixel.
        ax.broken_barh([(a, b - a) for a, b in ends], (low, height), linewidth=1, **style)

    for ax in axes:
        shade(ax, None, 0, 1, color="C1", alpha=0.15, transform=ax.get_xaxis_transform())
    for row, channel in zip(rows, shown, strict=True):
        shade(top, result.channels[channel], row - 0.5, 1, color="C3", alpha=0.3)
    steps, values = thinned(result.values[:, shown], _MOST_POINTS)
    top.plot(places[steps], in_rows(values, values), color="C0", linewidth=0.7)
    label_rows(top, [result.channels[at] for at in shown])
    top.set_title("Shaded: flagged. Red: the channels to blame.", loc="left", fontsize="medium")
    steps, scores = thinned(result.scores[:, None], _MOST_POINTS)
    bottom.plot(places[steps], scores, color="black", linewidth=0.9)
    bottom.axhline(result.threshold, color="C3", linestyle="--", linewidth=0.9, label="threshold")
    bottom.set(xlim=(places[0] - half, places[-1] + half), ylim=(0, None), ylabel="Score")
    bottom.legend(loc="best", fontsize="small")
    return axes
