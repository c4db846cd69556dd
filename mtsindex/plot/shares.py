"""`plot.explanation`: where two series differ, by channel and by step."""

from typing import Any

import numpy as np

import mtsindex as mts
from mtsindex.plot.drawing import expect, in_rows, label_rows, new_axes, normalized, thinned

_MOST_CHANNELS = 12
_MOST_POINTS = 2000  # of a line


def explanation(why: mts.Explanation, *, axes: Any = None) -> Any:
    """The query and the item on the 12 channels with the largest shares, beside those shares.

    Below are the shares of the query's steps, if the measure has them. The item is stretched to
    the query's length. `axes` is a sequence of three, or of two if there are no steps.

    >>> axes = plot.explanation(mts.explain(series[0], series[1], mts.DTW()))
    """
    expect([why], mts.Explanation, "the result of mts.explain")
    compared = np.array(why.measure.channels or range(len(why.names)))
    shown = compared[np.argsort(-why.channels[compared], kind="stable")[:_MOST_CHANNELS]]
    rows, panels, last = -np.arange(len(shown)), 2 + (why.steps is not None), len(why.query) - 1
    if axes is None:
        heights = [max(0.45 * len(shown), 1.6), 1][: panels - 1]
        ratios = {"width_ratios": (4, 1), "height_ratios": heights}
        axes = new_axes(9, 1.2 + sum(heights), nrows=len(heights), ncols=2, **ratios).ravel()
        for spare in axes[panels:]:
            spare.remove()
        axes = axes[:panels]
    elif np.shape(axes) != (panels,):
        raise mts.InputError(f"axes must be a sequence of {panels} for this measure.")
    lines, bars = axes[:2]

    pair = [normalized(each[:, shown], why.measure.normalize) for each in (why.query, why.item)]
    both = np.concatenate(pair)
    for values, name, color in zip(pair, ("query", "item"), ("black", "C0"), strict=True):
        steps, points = thinned(values, _MOST_POINTS)
        levels = in_rows(points, both)
        style = {"color": color, "linewidth": 0.9, "marker": "." * (len(values) == 1)}
        lines.plot(steps * last / max(len(values) - 1, 1), levels, **style)[0].set_label(name)
    label_rows(lines, [why.names[at] for at in shown], striped=True)
    lines.set(xlim=(-0.5, last + 0.5), ylabel="Channel")
    lines.set_title(f"Distance {why.distance:.3g} under {type(why.measure).__name__}", loc="left")
    lines.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False, borderpad=0)

    shares = why.channels[shown]
    drawn = bars.barh(rows, shares, height=0.6, color="C3")
    bars.bar_label(drawn, [f"{share:.0%}" for share in shares], padding=3, fontsize="small")
    bars.set(xlim=(0, 1.35 * shares.max() or 1), ylim=lines.get_ylim(), xticks=[], yticks=[])
    bars.set_title("Share" if why.exact else "Estimated share", fontsize="medium")

    if why.steps is not None:
        edges = np.arange(last + 2) - 0.5
        axes[2].stairs(100 * why.steps, edges, fill=True, color="C3")
        axes[2].set(xlim=lines.get_xlim(), ylim=(0, None), ylabel="Share (%)")
    axes[2 if panels == 3 else 0].set_xlabel("Step of the query")
    return axes
