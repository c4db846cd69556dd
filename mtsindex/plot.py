"""Pictures of results, with matplotlib (the `plot` extra).

Each function draws on the axes it is given, or on those of a new figure, and returns them.
"""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

import mtsindex as mts
from mtsindex.extras import optional
from mtsindex.io.thinning import thinned

__all__ = ["alignment", "calibration", "hits", "matches", "precision_recall", "pruning"]

_PLAIN = {"parse_math": False, "usetex": False}  # users' names are never markup
_STROKES = (("o", "-"), ("s", "--"), ("^", ":"))  # one for each round of ten colours
_GREY = "0.72"
_MOST_LINKS = 60
_MOST_CHANNELS = 128
_MOST_POINTS, _MOST_RANKS = 4000, 20


def _new_axes(width: float, height: float, **options: Any) -> Any:
    pyplot = optional("matplotlib.pyplot", "plot")
    return pyplot.subplots(figsize=(width, height), layout="constrained", **options)[1]


def _text(value: object, longest: int = 40) -> str:
    text = str(value) if str(value).isprintable() else repr(value)
    return text if len(text) <= longest else text[: longest - 1] + "…"


def _legend(ax: Any, handles: Sequence[Any], names: Sequence[object]) -> None:
    """Names are set afterwards, since matplotlib hides those that start with an underscore."""
    legend = ax.legend(
        handles, ["name"] * len(names), loc="upper left", bbox_to_anchor=(1, 1), frameon=False
    )
    for label, name in zip(legend.get_texts(), names, strict=True):
        label.set(text=_text(name), fontsize="small", **_PLAIN)


def _expect(values: Any, kind: type, wanted: str) -> None:
    for value in values or [values]:
        if not isinstance(value, kind):
            raise mts.InputTypeError(f"Expected {wanted}, not {_text(repr(value))}.")


def precision_recall(
    results: "mts.PrecisionRecall | mts.Comparison | Mapping[str, mts.PrecisionRecall]",
    *,
    ax: Any = None,
) -> Any:
    """A recall-precision curve for one result, or for each of a comparison or a dict."""
    if isinstance(results, mts.Comparison):
        results = {row.name: row.scores for row in results}
    if isinstance(results, mts.PrecisionRecall):
        results = {repr(results.measure): results}
    values = list(results.values()) if isinstance(results, Mapping) else [results]
    _expect(values, mts.PrecisionRecall, "the result of precision_recall or compare")
    ax = ax or _new_axes(8, 4.4)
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


def _chosen_channels(query: Any, measure: mts.Measure, db: mts.Database) -> tuple[Any, list[int]]:
    """The query as the database reads it, and the stored channels that the measure uses."""
    chosen = [int(channel) for channel in measure.channels or ()]
    everything = list(range(db.channels or 1))
    width = np.shape(query)[1] if np.ndim(query) == 2 else 1
    held = chosen if chosen and width < len(everything) else everything
    names = db.channel_names and [db.channel_names[channel] for channel in held]
    with mts.open(None) as scratch:
        scratch.add([np.zeros((1, len(held)))], channel_names=names)
        values = scratch.get(scratch.add([query])[0]).values
    chosen = chosen or everything
    return values[:, [held.index(channel) for channel in chosen]], chosen


def _check_legible(channels: Sequence[int]) -> None:
    if len(channels) > _MOST_CHANNELS:
        raise mts.InputError(
            f"{len(channels)} channels would not be legible: the limit is {_MOST_CHANNELS}. "
            "Search with a measure that has channels=."
        )


def hits(db: mts.Database, query: Any, found: mts.Hits, count: int = 4, *, ax: Any = None) -> Any:
    """A query beside its first `count` hits: a column for each, and a row for each channel used.

    A row has one scale across all columns, and the query is repeated in grey behind each hit.
    """
    _expect([found], mts.Hits, "the result of a search")
    if not isinstance(count, int | np.integer) or count < 0:
        raise mts.InputError(f"count must be a whole number, 0 or more, not {count!r}.")
    asked, channels = _chosen_channels(query, found.measure, db)
    _check_legible(channels)
    shown = found[:count]
    columns = [asked, *(db.get(hit.id).values[:, channels] for hit in shown)]
    stacked = np.concatenate(columns, dtype=np.float64)
    middle, spread = (stacked.max(axis=0) + stacked.min(axis=0)) / 2, np.ptp(stacked, axis=0)
    rows, longest = -np.arange(len(channels)), max(map(len, columns))
    ax = ax or _new_axes(1 + 1.8 * len(columns), max(1 + 0.32 * len(channels), 2.6))

    def draw(values: Any, column: int, color: str) -> None:
        heights = rows + 0.86 * (values - middle) / np.where(spread > 0, spread, 1)
        steps = column + 0.04 + 0.92 * np.arange(len(values)) / max(longest - 1, 1)
        ax.plot(steps, heights, color=color, linewidth=0.9, marker="." * (len(values) == 1))

    for row in rows[::2]:
        ax.axhspan(row - 0.5, row + 0.5, color="0.96", linewidth=0)
    draw(asked, 0, "black")
    for column, values in enumerate(columns[1:], 1):
        ax.axvline(column, color="0.5", linewidth=0.6)
        draw(asked, column, _GREY)
        draw(values, column, "C0")
    titles = [
        ("" if hit.label is None else f"{_text(hit.label, 22)}\n")
        + f"id {_text(hit.id, 19)}\ndistance {hit.distance:.3g}"
        for hit in shown
    ]
    names = db.channel_names
    ax.xaxis.tick_top()
    ax.set_xticks(np.arange(len(columns)) + 0.5, ["query", *titles], **_PLAIN)
    ax.set_yticks(rows, [_text(names[at] if names else at, 24) for at in channels], **_PLAIN)
    ax.tick_params(length=0, labelsize="small")
    ax.set(xlim=(0, len(columns)), ylim=(rows[-1] - 0.5, 0.5), ylabel="Channel")
    ax.set_xlabel(f"Time: each column spans {longest:,} steps")
    return ax


def matches(db: mts.Database, found: mts.Matches, count: int = 4, *, axes: Any = None) -> Any:
    """The matches of `db.find`, shaded and ranked on their recordings, with a row for each channel.

    There is a panel for each of the first `count` recordings. `axes` is a sequence of as many.
    """
    _expect([found], mts.Matches, "the result of db.find")
    if not found:
        raise mts.InputError("There are no matches to draw.")
    if not isinstance(count, int | np.integer) or count < 1:
        raise mts.InputError(f"count must be a whole number, 1 or more, not {count!r}.")
    ids = list(dict.fromkeys(found.ids.tolist()))[:count]
    channels = [int(each) for each in found.measure.channels or range(db.channels or 1)]
    _check_legible(channels)
    if axes is None:
        height = len(ids) * (1.3 + 0.3 * len(channels))
        axes = _new_axes(11, height, nrows=len(ids), squeeze=False)[:, 0]
    elif np.shape(axes) != (len(ids),):
        raise mts.InputError(f"axes must be a sequence of {len(ids)}, one for each recording.")
    rows = -np.arange(len(channels))
    names = [_text(db.channel_names[at] if db.channel_names else at, 24) for at in channels]
    for ax, id in zip(axes, ids, strict=True):
        item = db.get(id)
        steps, values = thinned(item.values[:, channels].astype(np.float64), _MOST_POINTS)
        spread = np.ptp(values, axis=0)
        heights = (values - values.min(axis=0) - spread / 2) / np.where(spread > 0, spread, 1)
        ax.plot(steps, rows + 0.86 * heights, color="C0", linewidth=0.7)
        ranks = np.flatnonzero(found.ids == id)
        starts, stops = found.starts[ranks], found.stops[ranks]
        spans = np.column_stack([starts - 0.5, stops - starts])
        # The edge keeps a match visible when it is narrower than a pixel.
        ax.broken_barh(spans, (rows[-1] - 0.5, len(rows)), color="C1", alpha=0.3, linewidth=1)
        for rank, middle in zip(ranks[:_MOST_RANKS], (starts + stops - 1) / 2, strict=False):
            ax.text(middle, 0.55, str(rank + 1), ha="center", va="bottom", fontsize="small")
        label = "" if item.label is None else f", {_text(item.label)}"
        ax.set_title(f"id {_text(id, 60)}{label}", loc="left", pad=14, **_PLAIN)
        ax.set_yticks(rows, names, **_PLAIN)
        ax.set(xlim=(-0.5, len(item.values) - 0.5), ylim=(rows[-1] - 0.5, 0.5), xlabel="Step")
    return axes


def _as_aligned(values: Any, steps: int, normalize: bool | str) -> Any:
    """One channel, resampled and normalised as the measure does, but in its own unit."""
    values = np.interp(np.linspace(0, len(values) - 1, steps), np.arange(len(values)), values)
    if normalize:
        values = values - values[0]
        values -= values.mean()
    return values / (values.std() or 1) if normalize is True else values


def alignment(
    a: Any,
    b: Any,
    measure: "mts.DTW | mts.Euclidean | None" = None,
    *,
    channel: int | str | None = None,
    axes: Any = None,
) -> Any:
    """Three panels: the steps that DTW pairs, `a` against the envelope of `b`, and the path.

    The path comes from all the measure's channels. `channel` is the one to draw, by default its
    first. `axes` is a sequence of three.
    """
    measure = mts.DTW() if measure is None else measure
    i, j = mts.warping_path(a, b, measure).T
    if axes is not None and np.shape(axes) != (3,):
        raise mts.InputError("axes must be three axes, as from pyplot.subplots(1, 3).")
    channel = (measure.channels or [0])[0] if channel is None else channel
    with mts.open(None) as scratch:  # it reads frames and names as the measure did
        pair = [scratch.get(id).values for id in scratch.add([a, b])]
        at = _position(scratch, channel)
    x, y = (
        _as_aligned(values[:, at], steps[-1] + 1, measure.normalize)
        for values, steps in zip(pair, (i, j), strict=True)
    )
    band = getattr(measure, "band", 0)
    axes = _new_axes(12, 3.6, ncols=3, width_ratios=(3, 3, 2)) if axes is None else axes
    paired, bounded, grid = axes

    lowered = y - (y.max() - x.min()) - 0.15 * (max(np.ptp(x), np.ptp(y)) or 1)
    links = np.unique(np.linspace(0, len(i) - 1, _MOST_LINKS).round().astype(int))
    paired.plot([i[links], j[links]], [x[i[links]], lowered[j[links]]], color=_GREY, linewidth=0.6)
    paired.plot(x, color="C0")
    paired.plot(lowered, color="C1")
    paired.set(xlabel="Step", yticks=[x[0], lowered[0]], yticklabels=["a", "b"])
    paired.set_title(f"Paired steps, channel {_text(channel)}", **_PLAIN)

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


def _position(db: mts.Database, channel: int | str) -> int:
    """The position of a channel, with the errors that a measure gives for a wrong one."""
    found = db.search(db.get(0).values, 1, measure=mts.Euclidean(1, channels=[channel]))
    return int((found.measure.channels or [0])[0])


def pruning(searches: Any, *, ax: Any = None) -> Any:
    """The share of items left after each bound, on a log scale.

    `searches` is one `Hits`, a list of them from one measure, or a dict of either by name.
    """
    named: Mapping[str, Any] = searches if isinstance(searches, Mapping) else {"": searches}
    bars: list[tuple[str, float, int]] = []
    for series, (name, each) in enumerate((named or {"": None}).items()):
        found = list(each) if isinstance(each, list | tuple) else [each]
        _expect(found, mts.Hits, "the results of searches")
        stats = [one.stats for one in found]
        if len({tuple(one.bounds) for one in stats}) > 1:
            raise mts.InputError("These searches used different measures. Name each in a dict.")
        items = sum(one.items for one in stats)
        if not items:
            raise mts.InputError("These searches had no items to prune.")
        discarded = [sum(one.bounds[stage] for one in stats) for stage in stats[0].bounds]
        left = [items - gone for gone in itertools.accumulate(discarded)]
        stages = [*(f"after {stage}" for stage in stats[0].bounds), "returned"]
        prefix = f"{_text(name)}: " if name != "" else ""
        counts = zip(stages, [*left, sum(map(len, found))], strict=True)
        bars += [(prefix + stage, 100 * count / items, series) for stage, count in counts]
    labels, shares, owners = zip(*bars, strict=True)
    ax = ax or _new_axes(7, 1 + 0.35 * len(bars))
    floor = min((share for share in shares if share), default=100) / 3
    places = np.arange(len(bars)) + 0.5 * np.array(owners)
    widths = np.maximum(shares, floor) - floor
    drawn = ax.barh(places, widths, left=floor, color=[f"C{owner % 10}" for owner in owners])
    ax.bar_label(drawn, [f"{share:.3g}%" for share in shares], padding=3, **_PLAIN)
    ax.set_yticks(places, labels, **_PLAIN)
    ax.set(xscale="log", xlim=(floor, 100), xlabel="Items left (%)", ylim=(places[-1] + 0.7, -0.7))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def calibration(result: "mts.Calibration", *, ax: Any = None) -> Any:
    """Both error rates against the threshold, with the chosen one marked."""
    _expect([result], mts.Calibration, "the result of calibrate")
    ax = ax or _new_axes(6.4, 3.8)
    thresholds, accepts, rejects = result.curve
    for rates, chosen, name in (
        (accepts, result.false_accept, "unknown accepted"),
        (rejects, result.false_reject, "known rejected"),
    ):
        ax.step(thresholds, rates, where="post", label=f"{name}: {chosen:.1%}")
    ax.axvline(result.threshold, color="0.3", ls="--", label=f"threshold: {result.threshold:.3g}")
    ax.set(xlabel=f"Threshold ({type(result.measure).__name__})", ylabel="Share of queries")
    ax.grid(alpha=0.3)
    ax.legend(fontsize="small")
    return ax
