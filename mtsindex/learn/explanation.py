"""`explain`: turns a measure's `contributions` into shares of a distance, with names."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mtsindex.database.items import Item
from mtsindex.errors import InputTypeError
from mtsindex.measures.base import Corpus, Measure
from mtsindex.measures.registry import measure_or_default
from mtsindex.measures.segment_data import LiveRows, SegmentData
from mtsindex.runtime.arrays import Array
from mtsindex.search.display import SHOWN, html_table
from mtsindex.search.hits import Hit
from mtsindex.search.queries import in_either_layout
from mtsindex.series.inputs import Layout, as_series
from mtsindex.series.packed import pack


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """Shares of a distance. Each array sums to 1, or is all zeros if the distance is 0.

    `channels` has a share for each of `names`, which are positions if the channels have no names.
    `steps` has one for each step of the query, or is None if the measure ignores time order. If
    `exact`, they are the terms of the measure's own sum. `query` and `item` are the two series.

    >>> mts.explain(series[0], series[1], mts.DTW()).steps.shape
    (32,)
    """

    distance: float
    channels: Array
    steps: Array | None
    names: tuple[str | int, ...]
    exact: bool
    measure: Measure
    query: Array
    item: Array

    def ranked(self) -> list[tuple[str | int, float]]:
        """The name and share of each channel that has a share, largest first.

        >>> mts.explain([[0, 0]], [[0, 2]], mts.DTW()).ranked()
        [(1, 1.0)]
        """
        order = np.argsort(-self.channels, kind="stable")[: np.count_nonzero(self.channels)]
        return [(self.names[at], self.channels.item(at)) for at in order]

    def main_steps(self) -> tuple[int, int] | None:
        """(start, stop) of the shortest stretch of the query that holds half of the shares.

        >>> mts.explain([0, 0, 5, 0], [0, 0, 0, 0], mts.Euclidean()).main_steps()
        (2, 3)
        """
        if self.steps is None or not self.distance:
            return None
        before = np.concatenate([[0], self.steps.cumsum()])
        stops = before.searchsorted(before + 0.5 - 1e-12)
        stops = stops[stops < len(before)]
        start = int(np.argmin(stops - np.arange(len(stops))))
        return start, int(stops[start])

    def _title(self) -> str:
        title = f"Distance {self.distance:.6g} under {type(self.measure).__name__}"
        if stretch := self.main_steps():
            title += f", half of it in steps {stretch[0]}:{stretch[1]}"
        return title + ("" if self.exact else " (estimated shares)")

    def __repr__(self) -> str:
        lines = [f"  {share:6.1%}  channel {name!r}" for name, share in self.ranked()]
        return "\n".join([self._title(), *lines[:SHOWN], *["  ..."] * (len(lines) > SHOWN)])

    def _repr_html_(self) -> str:
        rows = ((name, f"{share:.1%}") for name, share in self.ranked())
        return html_table(self._title(), ("channel", "share"), rows)


def explain(query: Any, item: Any, measure: Measure) -> Explanation:
    """Which channels, and which steps of the query, account for its distance to `item`.

    Each is a series or an `Item`. For the distance that a search reported, pass `hits.measure`:
    otherwise Eros weights, a mean length and `scale="auto"` come from the pair, as in `distance`.

    >>> hits = db.search(series[7], measure=mts.DTW(scale="auto"))
    >>> why = mts.explain(series[7], db.get(hits[1].id), hits.measure)
    >>> why.distance == hits[1].distance, round(float(why.channels.sum()), 9)
    (True, 1.0)
    """
    if measure is None:
        raise InputTypeError("explain needs the measure. Pass hits.measure, from the search.")
    if isinstance(item, Hit):
        raise InputTypeError("A hit has no values. Pass its item: db.get(hit.id).")
    measure = measure_or_default(measure, 1)
    first, second, layout = _checked_pair(query, item, measure)
    pair = LiveRows(SegmentData(pack([first, second], layout.channels)))
    bound_measure = Corpus([pair], layout).bind(measure)
    bound_measure.check_lengths((len(first),) * 2, (len(second),) * 2)
    distance = bound_measure.pair_distance(first, second)
    by_channel, by_step, exact = bound_measure.contributions(first, second)
    channels, steps = np.zeros(layout.channels), None
    channels[bound_measure.preparation.channels.tolist() or slice(None)] = _shares(by_channel)
    if by_step is not None:
        steps = _spread(_shares(by_step), len(first)) * bool(distance)
    names: tuple[str | int, ...] = layout.names or (*range(layout.channels),)
    shares = channels * bool(distance), steps
    return Explanation(distance, *shares, names, exact, bound_measure.measure, first, second)


def _checked_pair(query: Any, item: Any, measure: Measure) -> tuple[Array, Array, Layout]:
    """Float64 copies in the item's layout. A query gets zeros for channels that it may lack."""
    second, layout = as_series(item, what="the item")
    names = layout.names or (query.channel_names if isinstance(query, Item) else None)
    if names and len(names) == layout.channels:
        layout = layout._replace(names=names)
    first, _ = in_either_layout(as_series, query, layout, measure)
    if first.shape[1] < layout.channels:
        given, first = first, np.zeros((len(first), layout.channels))
        first[:, np.array(measure.by_position(layout).channels)] = given
    elif not layout.names:
        layout = as_series(query, layout)[1]  # a frame names the channels
    return first.astype(np.float64), second.astype(np.float64), layout


def _shares(amounts: Array) -> Array:
    """If no part stands out, all are equal."""
    amounts = amounts if amounts.any() else np.ones(len(amounts))
    return np.asarray(amounts / amounts.sum())


def _spread(shares: Array, steps: int) -> Array:
    """The shares of equal stretches, as shares of `steps` steps that cover the same time."""
    if len(shares) == steps:
        return shares
    edges, before = np.linspace(0, 1, len(shares) + 1), np.concatenate([[0], shares.cumsum()])
    return np.maximum(np.diff(np.interp(np.linspace(0, 1, steps + 1), edges, before)), 0)
