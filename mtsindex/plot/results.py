"""`plot.hits` and `plot.matches`: the series that a search found."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import mtsindex as mts
from mtsindex.errors import option
from mtsindex.extras import optional
from mtsindex.plot.drawing import (
    GREY,
    PLAIN,
    expect,
    in_rows,
    label_rows,
    new_axes,
    short_text,
    thinned,
)
from mtsindex.search.queries import in_either_layout
from mtsindex.series.inputs.layout import Layout
from mtsindex.series.inputs.options import whole_number
from mtsindex.series.inputs.series import as_series

_MOST_CHANNELS = 128
_MOST_POINTS, _MOST_RANKS = 4000, 20


def _query_values(query: Any, measure: mts.Measure, db: mts.Database, channels: list[int]) -> Any:
    """Those channels of the query, as the database reads it."""
    layout = Layout(db.channels or 1, db.channel_names, db.every)
    values, _ = in_either_layout(partial(as_series, missing="interpolate"), query, layout, measure)
    return values[:, channels] if values.shape[1] == layout.channels else values


def time_axis(ax: Any, item: mts.Item | mts.Detection) -> Any:
    """Label the axis, and return each step's place on it: its time, if those are in order."""
    times = item.times
    if times is None or times[0] == times[-1] or (times[1:] < times[:-1]).any():
        ax.set_xlabel("Step")
        return np.arange(len(item.values))
    if times.dtype.kind != "M":
        ax.set_xlabel("Time (s)" if times.dtype.kind == "m" else "Time")
        return times / np.timedelta64(1, "s") if times.dtype.kind == "m" else times
    dates = optional("matplotlib.dates", "plot")
    ax.xaxis.set_major_locator(locator := dates.AutoDateLocator())
    ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
    ax.set_xlabel("Time (UTC)" if item.zoned else "Time")
    return dates.date2num(times)


def _write_ranks(ax: Any, ranks: Any, places: Any, width: float) -> None:
    """Ranks too near to be read apart share one label."""
    order = places[: len(ranks)].argsort()
    for near in np.split(order, np.flatnonzero(np.diff(places[order]) > width / 50) + 1):
        text = ",".join(map(str, ranks[near]))
        ax.text(places[near].mean(), 0.55, text, ha="center", va="bottom", fontsize="small")


def _start_line(time: Any) -> str:
    """To the second, with its zone if it has one."""
    zone = f" {time.tzname()}" if getattr(time, "tzinfo", None) else ""
    return "" if time is None else f"{time!s:.19}{zone}\n"


def compared_channels(db: mts.Database, measure: mts.Measure) -> tuple[list[int], list[str]]:
    """Their positions and names."""
    channels = [int(each) for each in measure.channels or range(db.channels or 1)]
    if len(channels) > _MOST_CHANNELS:
        raise mts.InputError(
            f"{len(channels)} channels would not be legible: the limit is {_MOST_CHANNELS}. "
            "Search with a measure that has " + option("channels=") + "."
        )
    names = db.channel_names
    return channels, [names[at] if names else str(at) for at in channels]


def hits(db: mts.Database, query: Any, found: mts.Hits, count: int = 4, *, ax: Any = None) -> Any:
    """A query beside its first `count` hits: a column for each, and a row for each channel used.

    A row has one scale across all columns, and the query is repeated in grey behind each hit.

    >>> ax = plot.hits(db, series[0], db.search(series[0]))
    """
    expect([found], mts.Hits, "the result of a search")
    whole_number("count", count, 0)
    query = replace(query, times=None) if isinstance(query, mts.Item) else query  # as in a search
    channels, names = compared_channels(db, found.measure)
    asked, shown = _query_values(query, found.measure, db, channels), found[:count]
    columns = [asked, *(db.get(hit.id).values[:, channels] for hit in shown)]
    stacked = np.concatenate(columns, dtype=np.float64)
    longest = max(map(len, columns))
    ax = ax or new_axes(1 + 1.8 * len(columns), max(1 + 0.32 * len(channels), 2.6))

    def draw(values: Any, column: int, color: str) -> None:
        heights = in_rows(values, stacked)
        steps = column + 0.04 + 0.92 * np.arange(len(values)) / max(longest - 1, 1)
        ax.plot(steps, heights, color=color, linewidth=0.9, marker="." * (len(values) == 1))

    label_rows(ax, names, striped=True)
    draw(asked, 0, "black")
    for column, values in enumerate(columns[1:], 1):
        ax.axvline(column, color="0.5", linewidth=0.6)
        draw(asked, column, GREY)
        draw(values, column, "C0")
    titles = [
        ("" if hit.label is None else f"{short_text(hit.label, 22)}\n")
        + _start_line(hit.metadata.get("start_time"))
        + f"id {short_text(hit.id, 19)}\ndistance {hit.distance:.3g}"
        for hit in shown
    ]
    ax.xaxis.tick_top()
    ax.set_xticks(np.arange(len(columns)) + 0.5, ["query", *titles], **PLAIN)
    ax.tick_params(length=0, labelsize="small")
    ax.set(xlim=(0, len(columns)), ylabel="Channel")
    ax.set_xlabel(f"Time: each column spans {longest:,} steps")
    return ax


def matches(db: mts.Database, found: mts.Matches, count: int = 4, *, axes: Any = None) -> Any:
    """Matches or discords, shaded and ranked on their recordings, with a row for each channel.

    There is a panel for each of the first `count` recordings. `axes` is a sequence of as many.

    >>> axes = plot.matches(db, db.find(series[0, 8:20], k=3))
    """
    expect([found], mts.Matches, "the result of db.find")
    if not found:
        raise mts.InputError("There are no matches to draw.")
    whole_number("count", count, 1)
    ids = list(dict.fromkeys(found.ids.tolist()))[:count]
    channels, names = compared_channels(db, found.measure)
    if axes is None:
        height = len(ids) * (1.3 + 0.3 * len(channels))
        axes = new_axes(11, height, nrows=len(ids), squeeze=False)[:, 0]
    elif np.shape(axes) != (len(ids),):
        raise mts.InputError(f"axes must be a sequence of {len(ids)}, one for each recording.")
    for ax, id in zip(axes, ids, strict=True):
        item = db.get(id)
        steps, values = thinned(item.values[:, channels].astype(np.float64), _MOST_POINTS)
        places = time_axis(ax, item)
        half = np.median(np.diff(places)) / 2 if len(places) > 1 else 0.5  # of a step
        ax.plot(places[steps], in_rows(values, values), color="C0", linewidth=0.7)
        ranks = np.flatnonzero(found.ids == id)
        if found.stops[ranks].max() > len(places):
            raise mts.InputError(f"Item {id!r} has changed since the search. Search again.")
        starts, ends = places[found.starts[ranks]], places[found.stops[ranks] - 1]
        spans = np.column_stack([starts - half, ends - starts + 2 * half])
        # The edge keeps a match visible when it is narrower than a pixel.
        ax.broken_barh(spans, (0.5 - len(names), len(names)), color="C1", alpha=0.3, linewidth=1)
        _write_ranks(ax, ranks[:_MOST_RANKS] + 1, (starts + ends) / 2, np.ptp(places))
        label = "" if item.label is None else f", {short_text(item.label)}"
        ax.set_title(f"id {short_text(id, 60)}{label}", loc="left", pad=14, **PLAIN)
        label_rows(ax, names)
        ax.set_xlim(places[0] - half, places[-1] + half)
    return axes
