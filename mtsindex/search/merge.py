"""Orders the candidates that driver.py found by (distance, id), and keeps k for hits.py."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mtsindex.measures.base import SearchState
from mtsindex.runtime.arrays import Array, offsets_of
from mtsindex.search.plan import Plan
from mtsstore import Segment

_FEW = 200  # candidates, up to which one sort by two keys is the quickest


class Found(NamedTuple):
    """What driver.py found for a batch of queries."""

    candidates: list[Array]  # for each segment of the plan, CANDIDATE entries with exact distances
    state: SearchState

    def column(self, name: str) -> Array:
        """One field of all the candidates, segment after segment."""
        if len(self.candidates) == 1:
            return self.candidates[0][name]
        return np.concatenate([found[name] for found in self.candidates])


class Answers(NamedTuple):
    """A batch's answers. Query q's are at `offsets[q]:offsets[q + 1]`, by (distance, id)."""

    offsets: list[int]
    ids: Array
    distances: Array
    order: Array  # where each answer is among the candidates


def by_distance(ids: Array, distances: Array) -> Array:
    if len(ids) > _FEW:  # one plain sort is several times faster, and right if nothing ties
        order = distances.argsort()
        if np.diff(distances[order]).all():
            return order
    return np.lexsort((ids, distances))  # type: ignore[no-any-return]


def nearest_first(found: Found, ids: Array, k: int) -> Answers:
    """The first k of each query's candidates, or all if k is 0. `ids` has one for each."""
    distances, count = found.column("distance"), len(found.state.counts)
    order = by_distance(ids, distances)
    if count == 1:
        order = order[: k or None]
        return Answers([0, len(order)], ids[order], distances[order], order)
    queries = found.column("query").astype(np.min_scalar_type(count))  # 16 bits get a radix sort
    order = order[queries[order].argsort(kind="stable")]
    sizes = np.bincount(queries, minlength=count)
    if k and sizes.max() > k:
        order = order[np.arange(len(order)) - offsets_of(sizes)[:-1].repeat(sizes) < k]
        sizes = np.minimum(sizes, k)
    return Answers(offsets_of(sizes).tolist(), ids[order], distances[order], order)


def merged(plan: Plan, found: Found) -> Answers:
    candidates = found.candidates
    if not candidates:
        nothing = np.empty(0, np.int64)
        return Answers([0] * (len(found.state.counts) + 1), nothing, np.empty(0), nothing)
    ids = plan.segments[0].ids_at(candidates[0]["row"])
    if len(candidates) > 1:
        others = zip(plan.segments[1:], candidates[1:], strict=True)
        ids = np.concatenate([ids, *(one.ids_at(own["row"]) for one, own in others if len(own))])
    return nearest_first(found, ids, found.state.k)


class ById(NamedTuple):
    segments: Array  # positions among the segments given
    rows: Array
    ids: Array  # rising


def by_id(segments: Sequence[Segment], rows: Sequence[Array]) -> ById:
    """Rows in order of id, so independent of the segments. `rows[i]` are of `segments[i]`."""
    ids = np.concatenate([one.ids_at(own) for one, own in zip(segments, rows, strict=True)])
    owners = np.repeat(np.arange(len(rows)), [len(each) for each in rows])
    order = np.argsort(ids, kind="stable")
    return ById(owners[order], np.concatenate(rows)[order], ids[order])
