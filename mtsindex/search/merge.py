"""The last step of a search: order what the segments gave by (distance, id).

The rows of several segments in order of id, which does not depend on a database's history.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mtsindex.measures.topk import CANDIDATE
from mtsindex.runtime.arrays import Array
from mtsindex.search.plan import Plan
from mtsstore import Segment

_FEW = 200


class Answers(NamedTuple):
    """A batch's answers. Query q's are at `starts[q]:stops[q]`, ordered by (distance, id)."""

    starts: list[int]
    stops: list[int]
    ids: Array
    distances: Array
    counts: Array  # (query, stage): the items that passed each of the matcher's stages
    candidates: list[Array]  # each segment's CANDIDATE entries
    order: Array  # where each answer is among them all

    def places(self) -> tuple[Array, Array]:
        """Each answer's segment, as a position in the plan, and its row."""
        segments = np.arange(len(self.candidates)).repeat([len(each) for each in self.candidates])
        return segments[self.order], _column(self.candidates, "row")[self.order]


def no_answers(counts: Array) -> Answers:
    edges, nothing = [0] * len(counts), np.empty(0, np.int64)
    return Answers(edges, edges, nothing, np.empty(0), counts, [np.empty(0, CANDIDATE)], nothing)


def _column(candidates: list[Array], name: str) -> Array:
    if len(candidates) == 1:
        return candidates[0][name]
    return np.concatenate([found[name] for found in candidates])


def _by_distance(ids: Array, distances: Array) -> Array:
    if len(ids) > _FEW:  # one plain sort is several times faster, and right if nothing ties
        order = distances.argsort()
        if np.diff(distances[order]).all():
            return order
    return np.lexsort((ids, distances))  # type: ignore[no-any-return]


def merged(plan: Plan, candidates: list[Array], k: int, counts: Array) -> Answers:
    """Keep the first k of each query's candidates, or all if k is 0."""
    ids, distances = plan.segments[0].ids_at(candidates[0]["row"]), _column(candidates, "distance")
    if len(ids) < len(distances):
        others = zip(plan.segments[1:], candidates[1:], strict=True)
        ids = np.concatenate([ids, *(one.ids_at(its["row"]) for one, its in others if len(its))])
    order = _by_distance(ids, distances)
    if len(counts) == 1:
        order = order[: k or None]
        starts, stops = [0], [len(order)]
    else:
        # Integers of up to 16 bits get a radix sort.
        queries = _column(candidates, "query").astype(np.min_scalar_type(len(counts)))
        order = order[queries[order].argsort(kind="stable")]
        edges = np.searchsorted(queries[order], np.arange(len(counts) + 1))
        starts = edges[:-1].tolist()
        stops = np.minimum(edges[1:], edges[:-1] + (k or len(order))).tolist()
    return Answers(starts, stops, ids[order], distances[order], counts, candidates, order)


class ById(NamedTuple):
    segments: Array  # positions among the segments given
    rows: Array
    ids: Array  # rising


def by_id(segments: Sequence[Segment], rows: Sequence[Array]) -> ById:
    """`rows[i]` are live rows of `segments[i]`, and there is at least one segment."""
    ids = np.concatenate([one.ids_at(its) for one, its in zip(segments, rows, strict=True)])
    owners = np.repeat(np.arange(len(rows)), [len(each) for each in rows])
    order = np.argsort(ids, kind="stable")
    return ById(owners[order], np.concatenate(rows)[order], ids[order])
