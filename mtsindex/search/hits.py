"""`Hits`, the result of a search, and the printing and frames that all results share."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple, TypeAlias, overload

import numpy as np

from mtsindex.extras import optional
from mtsindex.measures.base import Measure
from mtsindex.runtime.arrays import Array
from mtsindex.search.display import SHOWN, brief, html_table
from mtsindex.search.merge import Found, by_distance, merged
from mtsindex.search.plan import Plan

Fields: TypeAlias = list[tuple[Any, dict[str, Any]]]  # each item's label and metadata


class Hit(NamedTuple):
    """One item of `Hits`.

    >>> id, distance, label, metadata = db.search(series[7])[0]
    """

    id: int | str
    distance: float
    label: Any
    metadata: dict[str, Any]


@dataclass(frozen=True)
class Stats:
    """How much work a search did. `bounds` has the items that each bound discarded, in order.

    >>> db.search(series[7]).stats.items
    40
    """

    items: int  # live items that pass the filter
    visited: int  # those for which anything was computed
    refined: int  # those whose distance was started, in any precision
    method: str
    bounds: dict[str, int]
    in_gaps: int = 0  # the windows that `find` left out for `max_gap`; they are not among `items`

    @property
    def pruned(self) -> float:
        """The share of the items whose distance was never started."""
        return 1 - self.refined / self.items if self.items else 0.0


class Work(NamedTuple):
    """The raw counts behind `Stats`, which is built only if it is asked for."""

    items: int
    method: str
    stages: tuple[str, ...]
    passed: list[int]  # the items that passed each stage

    def stats(self) -> Stats:
        items, entered = self.items, [self.items, *self.passed]
        bounds = {stage: entered[at] - entered[at + 1] for at, stage in enumerate(self.stages)}
        return Stats(items, items - bounds.get("tree", 0), entered[-1], self.method, bounds)


class Hits(Sequence[Hit]):
    """Items ordered by (distance, id). It is a plain value, which outlives its database.

    `measure` is the one that was used, with its weights and length fixed.

    >>> db.search(series[7], k=3)[:1].labels.tolist()
    ['run']
    """

    __slots__ = ("_fields", "_work", "distances", "ids", "measure")

    def __init__(
        self, ids: Array, distances: Array, fields: Fields | None, measure: Measure, work: Work
    ) -> None:
        self.ids, self.distances, self.measure = ids, distances, measure
        self._fields, self._work = fields, work  # the dicts are shared: hand out only copies

    @property
    def labels(self) -> Array:
        """An array of objects, unless all labels are of one plain type. None means no label."""
        if self._fields is None:
            return np.full(len(self), None)
        labels = [label for label, _ in self._fields]
        typed, as_given = np.array(labels), np.array(labels, object)
        return typed if len(set(map(type, labels))) == 1 and typed.tolist() == labels else as_given

    @property
    def metadata(self) -> list[dict[str, Any]]:
        """A copy of each item's metadata."""
        return [hit.metadata for hit in self]

    @property
    def stats(self) -> Stats:
        """How much work the search did."""
        return self._work.stats()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Hits) and (self.measure, [*self]) == (other.measure, [*other])

    def __len__(self) -> int:
        return len(self.ids)

    @overload
    def __getitem__(self, at: int) -> Hit: ...
    @overload
    def __getitem__(self, at: slice) -> "Hits": ...
    def __getitem__(self, at: int | slice) -> "Hit | Hits":
        if isinstance(at, slice):
            fields = self._fields and self._fields[at]
            return Hits(self.ids[at], self.distances[at], fields, self.measure, self._work)
        label, metadata = self._fields[at] if self._fields else (None, {})
        return Hit(self.ids.item(at), self.distances.item(at), label, dict(metadata))

    def __iter__(self) -> Iterator[Hit]:
        return map(self.__getitem__, range(len(self)))

    def to_pandas(self) -> Any:
        """A frame of id, distance and label, then the metadata. Clashing names get a prefix.

        >>> list(db.search(series[7]).to_pandas())
        ['id', 'distance', 'label']
        """
        columns = {"id": self.ids, "distance": self.distances, "label": self.labels}
        return frame_of(columns, self.metadata)

    def __repr__(self) -> str:
        rows = (
            (hit.distance, f"id={hit.id!r}{origin_of(hit.metadata)}", hit.label) for hit in self
        )
        return preview(f"{len(self)} hits", self.measure, rows)

    def _repr_html_(self) -> str:
        return html_table(title_of(f"{len(self)} hits", self.measure), Hit._fields, self)


def without(hits: Hits, id: int | str) -> Hits:
    """The hits other than the item `id`."""
    kept = np.flatnonzero(hits.ids != id)
    fields = hits._fields and [hits._fields[at] for at in kept]
    return Hits(hits.ids[kept], hits.distances[kept], fields, hits.measure, hits._work)


def title_of(count: str, measure: Measure) -> str:
    return f"{count} under {type(measure).__name__}"


def origin_of(metadata: dict[str, Any]) -> str:
    """For a repr: the file and the time that a window was cut from."""
    names = ("source", "start_time" if "start_time" in metadata else "start")
    return "".join(f"  {x}={metadata[x]}" for x in names if x in metadata) * ("start" in metadata)


def preview(title: str, measure: Measure, rows: Iterable[tuple[float, str, Any]]) -> str:
    """The repr of a result, whose rows are (distance, description, label)."""
    lines = [
        f"  {distance:<12.6g} {text}" + ("" if label is None else f"  label={brief(repr(label))}")
        for distance, text, label in islice(rows, SHOWN + 1)
    ]
    more = ["  ..."] * (len(lines) > SHOWN)
    return "\n".join([title_of(title, measure), *lines[:SHOWN], *more])


def frame_of(columns: dict[str, Array], metadata: list[dict[str, Any]]) -> Any:
    pandas = optional("pandas", "io")
    frame = pandas.DataFrame(columns)
    fields = pandas.DataFrame(metadata, index=frame.index)
    return frame.join(fields.rename(columns={name: f"metadata.{name}" for name in columns}))


def fields_at(plan: Plan, segments: Array, rows: Array) -> Fields:
    if len(plan.segments) == 1:
        return plan.segments[0].field_table.uncopied_fields(rows)
    fields: list[Any] = [None] * len(rows)
    for at in set(segments.tolist()):
        places = (segments == at).nonzero()[0]
        pairs = plan.segments[at].field_table.uncopied_fields(rows[places])
        for place, pair in zip(places.tolist(), pairs, strict=True):
            fields[place] = pair
    return fields


def hits_of_one(plan: Plan, found: Found) -> Hits:
    """`hits_of` for one query. On one segment it skips the merge, as a few microseconds count."""
    candidates, (_, k, counts, method) = found
    if len(candidates) != 1:
        return hits_of(plan, found)[0]
    rows, distances, segment = candidates[0]["row"], candidates[0]["distance"], plan.segments[0]
    ids = segment.ids_at(rows)
    order = by_distance(ids, distances)[: k or None]
    fields = segment.field_table.uncopied_fields(rows[order]) if plan.has_fields else None
    work = _work(plan, method, counts.tolist()[0])
    return Hits(ids[order], distances[order], fields, plan.bound_measure.measure, work)


def _work(plan: Plan, method: str, passed: list[int]) -> Work:
    bound_measure = plan.bound_measure
    return Work(
        plan.items, method if bound_measure.has_tree else "scan", bound_measure.stages, passed
    )


def hits_of(plan: Plan, found: Found) -> list[Hits]:
    """Merge a batch's candidates into one `Hits` for each query."""
    (offsets, ids, distances, order), results = merged(plan, found), []
    if has_fields := found.candidates and plan.has_fields:
        sizes = [len(each) for each in found.candidates]
        segments, rows = np.arange(len(sizes)).repeat(sizes)[order], found.column("row")[order]
    for query, passed in enumerate(found.state.counts.tolist()):
        span = slice(offsets[query], offsets[query + 1])
        fields = fields_at(plan, segments[span], rows[span]) if has_fields else None
        work = _work(plan, found.state.method, passed)
        results.append(Hits(ids[span], distances[span], fields, plan.bound_measure.measure, work))
    return results
