"""`plot.precision_recall`, `plot.pruning` and `plot.calibration`."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

import mtsindex as mts
from mtsindex.plot.drawing import PLAIN, expect, new_axes, short_text

_STROKES = (("o", "-"), ("s", "--"), ("^", ":"))  # one for each round of ten colours


def _legend(ax: Any, handles: Sequence[Any], names: Sequence[object]) -> None:
    """Names are set afterwards, since matplotlib hides those that start with an underscore."""
    legend = ax.legend(
        handles, ["name"] * len(names), loc="upper left", bbox_to_anchor=(1, 1), frameon=False
    )
    for label, name in zip(legend.get_texts(), names, strict=True):
        label.set(text=short_text(name), fontsize="small", **PLAIN)


def precision_recall(
    results: "mts.PrecisionRecall | mts.Comparison | Mapping[str, mts.PrecisionRecall]",
    *,
    ax: Any = None,
) -> Any:
    """A recall-precision curve for one result, or for each of a comparison or a dict.

    >>> ax = plot.precision_recall(mts.precision_recall(db))
    """
    if isinstance(results, mts.Comparison):
        results = {row.name: row.scores for row in results}
    if isinstance(results, mts.PrecisionRecall):
        results = {repr(results.measure): results}
    values = list(results.values()) if isinstance(results, Mapping) else [results]
    expect(values, mts.PrecisionRecall, "the result of precision_recall or compare")
    ax = ax or new_axes(8, 4.4)
    lines = []
    for at, result in enumerate(values):
        marker, style = _STROKES[at // 10 % len(_STROKES)]
        look = {"color": f"C{at % 10}", "marker": marker, "linestyle": style, "markersize": 4}
        lines += ax.plot(result.recall, result.precision, clip_on=False, **look)
    ax.set(xlabel="Recall", ylabel="Precision", xticks=values[0].recall)
    ax.set_ylim(top=min(ax.get_ylim()[1], 1))
    ax.grid(alpha=0.3)
    _legend(ax, lines, list(results))
    return ax


def pruning(searches: Any, *, ax: Any = None) -> Any:
    """The share of items left after each bound, on a log scale.

    `searches` is one `Hits`, a list of them from one measure, or a dict of either by name.

    >>> ax = plot.pruning(db.search_many(series[:5], k=3))
    """
    named: Mapping[str, Any] = searches if isinstance(searches, Mapping) else {"": searches}
    bars: list[tuple[str, float, int]] = []
    for series, (name, each) in enumerate((named or {"": None}).items()):
        found = list(each) if isinstance(each, list | tuple) else [each]
        expect(found, mts.Hits, "the results of searches")
        stats = [one.stats for one in found]
        if len({tuple(one.bounds) for one in stats}) > 1:
            raise mts.InputError("These searches used different measures. Name each in a dict.")
        items = sum(one.items for one in stats)
        if not items:
            raise mts.InputError("These searches had no items to prune.")
        discarded = [sum(one.bounds[stage] for one in stats) for stage in stats[0].bounds]
        left = [items - gone for gone in itertools.accumulate(discarded)]
        stages = [*(f"after {stage}" for stage in stats[0].bounds), "returned"]
        prefix = f"{short_text(name)}: " if name != "" else ""
        counts = zip(stages, [*left, sum(map(len, found))], strict=True)
        bars += [(prefix + stage, 100 * count / items, series) for stage, count in counts]
    labels, shares, owners = zip(*bars, strict=True)
    ax = ax or new_axes(7, 1 + 0.35 * len(bars))
    floor = min((share for share in shares if share), default=100) / 3
    places = np.arange(len(bars)) + 0.5 * np.array(owners)
    widths = np.maximum(shares, floor) - floor
    drawn = ax.barh(places, widths, left=floor, color=[f"C{owner % 10}" for owner in owners])
    ax.bar_label(drawn, [f"{share:.3g}%" for share in shares], padding=3, **PLAIN)
    ax.set_yticks(places, labels, **PLAIN)
    ax.set(xscale="log", xlim=(floor, 100), xlabel="Items left (%)", ylim=(places[-1] + 0.7, -0.7))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def calibration(result: "mts.Calibration", *, ax: Any = None) -> Any:
    """Both observed error rates against the threshold, with the chosen one marked.

    >>> ax = plot.calibration(mts.calibrate(db))
    """
    expect([result], mts.Calibration, "the result of calibrate")
    ax = ax or new_axes(6.4, 3.8)
    thresholds, accepts, rejects = result.curve
    for rates, chosen, name in (
        (accepts, result.observed_false_accept, "unknown accepted"),
        (rejects, result.false_reject, "known rejected"),
    ):
        ax.step(thresholds, rates, where="post", label=f"{name}: {chosen:.1%}")
    ax.axvline(result.threshold, color="0.3", ls="--", label=f"threshold: {result.threshold:.3g}")
    ax.set(xlabel=f"Threshold ({type(result.measure).__name__})", ylabel="Share of queries")
    ax.grid(alpha=0.3)
    ax.legend(fontsize="small")
    return ax
