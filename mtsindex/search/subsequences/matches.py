"""The answer to `find`, and what a monitor reports."""

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, overload

import numpy as np

from mtsindex.extras import optional
from mtsindex.measures.base import Measure
from mtsindex.runtime.arrays import Array
from mtsindex.search.hits import Hits, Stats, Work, fields_at
from mtsindex.search.plan import Plan

_SHOWN = 10


class Match(NamedTuple):
    """Steps `start` to before `stop`. The times are those of the first and the last step."""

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

    `start_times` and `end_times` are None unless a matched item has times. In `stats`, the items
    are windows. `measure` gives each distance again through `mtsindex.distance`.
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

    def __len__(self) -> int:
        return len(self.ids)

    @overload
    def __getitem__(self, at: int) -> Match: ...
    @overload
    def __getitem__(self, at: slice) -> "Matches": ...
    def __getitem__(self, at: int | slice) -> "Match | Matches":
        if isinstance(at, slice):
            columns = {n: v[at] for n, v in vars(self).items() if isinstance(v, np.ndarray | list)}
            return dataclasses.replace(self, **columns)  # type: ignore[arg-type]
        plain = (self.ids, self.starts, self.stops, self.distances, self.labels)
        times = (each if each is None else each[at] for each in (self.start_times, self.end_times))
        return Match._make([*(each.item(at) for each in plain), dict(self.metadata[at]), *times])

    def __iter__(self) -> Iterator[Match]:
        return map(self.__getitem__, range(len(self)))

    def to_pandas(self) -> Any:
        """A frame of the columns of `Match`, then the metadata. Clashing names get a prefix."""
        pandas = optional("pandas", "io")
        columns = {"id": self.ids, "start": self.starts, "stop": self.stops}
        columns |= {"distance": self.distances, "label": self.labels}
        if self.start_times is not None and self.end_times is not None:
            columns |= {"start_time": self.start_times, "end_time": self.end_times}
        frame = pandas.DataFrame(columns)
        metadata = pandas.DataFrame(self.metadata, index=frame.index)
        return frame.join(metadata.rename(columns={name: f"metadata.{name}" for name in columns}))

    def __repr__(self) -> str:
        lines = [f"{len(self)} matches under {type(self.measure).__name__}"]
        for match in self[:_SHOWN]:
            label = "" if match.label is None else f"  label={match.label!r}"
            place = f"id={match.id!r}  steps={match.start}:{match.stop}"
            lines.append(f"  {match.distance:<12.6g} {place}{label}")
        return "\n".join(lines + ["  ..."] * (len(self) > _SHOWN))


def identify(plan: Plan, segments: Array, rows: Array, ids: Array) -> Hits:
    """Some items as hits at distance 0, for their labels and metadata."""
    fields = fields_at(plan, segments, rows) if plan.has_fields else None
    return Hits(
        ids, np.zeros(len(ids)), fields, plan.bound_measure.measure, Work(0, "scan", (), [])
    )


def stats_of(stages: tuple[str, ...], counts: Array) -> Stats:
    """From the number of windows, and those that passed each stage."""
    entered = counts.tolist()
    bounds = {stage: entered[at] - entered[at + 1] for at, stage in enumerate(stages)}
    return Stats(entered[0], entered[0], entered[-1], "scan", bounds)
