"""`Matches`, the result of `db.find` and of a `Monitor`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, overload

import numpy as np

from mtsindex.measures.base import Measure
from mtsindex.runtime.arrays import Array
from mtsindex.search.display import SHOWN, html_table
from mtsindex.search.hits import Hits, Stats, Work, fields_at, frame_of, preview, title_of
from mtsindex.search.plan import Plan
from mtsindex.series.inputs.times import pandas_time, shown_time


class Match(NamedTuple):
    """Steps `start` to before `stop`. The times are those of the first and the last step.

    >>> db.find(series[7, 5:20])[0].stop
    20
    """

    id: int | str
    start: int
    stop: int
    distance: float
    label: Any
    metadata: dict[str, Any]
    start_time: Any = None
    end_time: Any = None


@dataclass(frozen=True, eq=False, repr=False)
class Matches(Sequence[Match]):
    """Places in recordings or in a stream. It is a plain value, which outlives its database.

    `start_times` and `end_times` are None unless a matched item has times. `zoned` then flags the
    matches whose times came with a zone, and so are UTC. In `stats`, the items are windows.
    `measure` gives each distance again through `mtsindex.distance`.

    >>> db.find(series[7, 5:20], k=1).starts.tolist()
    [5]
    """

    ids: Array
    starts: Array
    stops: Array
    distances: Array
    labels: Array
    metadata: list[dict[str, Any]]
    measure: Measure
    stats: Stats
    start_times: Array | None = None
    end_times: Array | None = None
    zoned: Array | None = None

    def __len__(self) -> int:
        return len(self.ids)

    @overload
    def __getitem__(self, at: int) -> Match: ...
    @overload
    def __getitem__(self, at: slice) -> "Matches": ...
    def __getitem__(self, at: int | slice) -> "Match | Matches":
        if isinstance(at, slice):
            columns = {n: v[at] for n, v in vars(self).items() if isinstance(v, np.ndarray | list)}
            return replace(self, **columns)  # type: ignore[arg-type]
        plain = (self.ids, self.starts, self.stops, self.distances, self.labels)
        times = (each if each is None else each[at] for each in (self.start_times, self.end_times))
        return Match._make([*(each.item(at) for each in plain), dict(self.metadata[at]), *times])

    def __iter__(self) -> Iterator[Match]:
        return map(self.__getitem__, range(len(self)))

    def to_pandas(self) -> Any:
        """A frame of the columns of `Match`, then the metadata. Clashing names get a prefix.

        >>> list(db.find(series[7, 5:20]).to_pandas())
        ['id', 'start', 'stop', 'distance', 'label']
        """
        columns = {"id": self.ids, "start": self.starts, "stop": self.stops}
        columns |= {"distance": self.distances, "label": self.labels}
        if self.start_times is not None and self.end_times is not None:
            columns["start_time"] = self._with_zones(self.start_times, pandas_time)
            columns["end_time"] = self._with_zones(self.end_times, pandas_time)
        return frame_of(columns, self.metadata)

    def _with_zones(self, times: Any, convert: Callable[[Any, bool], Any]) -> Any:
        if self.zoned is None or not self.zoned.any():
            return times
        return [*map(convert, times, self.zoned)]

    def _shown(self) -> "Matches":
        """One more than is shown, with zoned times as text."""
        first = self[: SHOWN + 1]
        starts, ends = (
            first._with_zones(x, shown_time) for x in (first.start_times, first.end_times)
        )
        return replace(first, start_times=starts, end_times=ends)

    def __repr__(self) -> str:
        rows = ((match.distance, _place_of(match), match.label) for match in self._shown())
        return preview(f"{len(self)} matches", self.measure, rows)

    def _repr_html_(self) -> str:
        title = title_of(f"{len(self)} matches", self.measure)
        return html_table(title, Match._fields, self._shown())


def _place_of(match: Match) -> str:
    source = match.metadata.get("source", match.id)
    text = f"id={match.id!r}" + ("" if source == match.id else f"  source={source}")
    text += f"  steps={match.start}:{match.stop}"
    return text if match.start_time is None else f"{text}  start_time={match.start_time}"


def as_hits(plan: Plan, segments: Array, rows: Array, ids: Array) -> Hits:
    """Some items as hits at distance 0, for their labels and metadata."""
    fields = fields_at(plan, segments, rows) if plan.has_fields else None
    no_work = Work(0, "scan", (), [])
    return Hits(ids, np.zeros(len(ids)), fields, plan.bound_measure.measure, no_work)


def stats_of(stages: tuple[str, ...], counts: Array) -> Stats:
    """`counts` has the number of windows, and then of those that passed each stage."""
    return Work(counts.item(0), "scan", stages, counts[1:].tolist()).stats()
