"""Every window of the chosen recordings in one sequence, for mining/profile/.

The recordings lie end to end in order of id, so a window's position orders it by (id, start).
"""

from dataclasses import replace
from typing import Any

import numpy as np

from mtsindex.database.columns import snapshot_layout
from mtsindex.database.gaps import gap_rule
from mtsindex.database.searching import Searches, bind_to_windows, matches_at
from mtsindex.database.stretches import Recordings, recordings
from mtsindex.measures.base import Measure
from mtsindex.measures.joins import Block
from mtsindex.runtime.arrays import Array, offsets_of
from mtsindex.search.hits import Stats
from mtsindex.search.merge import by_id
from mtsindex.search.plan import Plan
from mtsindex.search.subsequences import find
from mtsindex.search.subsequences.matches import Matches
from mtsindex.search.subsequences.matching import Concatenation
from mtsindex.series.inputs import Layout
from mtsindex.series.inputs.time_range import TimeRange
from mtsindex.series.packed import Packed, pack, pack_one


class ChosenWindows:
    """The windows of `steps` that `find` would search, on the database as it is now."""

    def __init__(
        self,
        db: Searches,
        steps: int,
        measure: Measure,
        where: Any,
        during: TimeRange | None,
        max_gap: Any,
    ) -> None:
        snapshot = db._store.snapshot()
        parts, layout = snapshot.select(where), snapshot_layout(snapshot)
        if layout is None:  # nothing was ever added, so there are no channels to choose
            layout, measure = Layout(1, None), replace(measure, channels=None, scale=None)
        self.steps, self.threads = steps, db._threads
        self.bound_measure = bound = bind_to_windows(snapshot, layout, measure, steps, self.threads)
        chosen = recordings(parts, during, gap_rule(steps, max_gap, bound.measure.channels))
        self._plan = Plan(bound, tuple(each.segment for each in chosen), (), self.threads)
        self._stretches = _Stretches(chosen)
        self.joined = self._stretches.joined()
        self.count, self.in_gaps = self.joined.windows(steps), sum(x.in_gaps for x in chosen)

    def flags(self) -> Array:
        """Whether a window starts at each position."""
        joined = self.joined
        ends = np.column_stack([joined.edges[1:] - self.steps + 1, joined.edges[1:]]).ravel()
        cuts = np.sort(np.concatenate([[0], ends, joined.barred]))
        return np.repeat(np.arange(len(cuts) - 1) % 2 == 0, np.diff(cuts))

    def block(self, starts: Array) -> Block:
        first, stop = int(starts[0]), int(starts[-1]) + self.steps
        prepared = self.joined.read(self.bound_measure, first, stop).prepared
        values = prepared.values[: prepared.offsets[-1]].reshape(-1, prepared.channels)
        return Block(values, first, starts - first)

    def distances(self, left: Array, right: Array) -> Array:
        """Of each pair of windows."""
        bound, pairs = self.bound_measure, np.arange(len(left))
        one, other = (self.joined.features(bound, each, self.steps) for each in (left, right))
        return bound.distances(one, pairs, other, pairs)

    def nearest(self, start: int, among: Array, k: int | None, limit: float) -> tuple[Array, Array]:
        """The windows flagged in `among` that are nearest to the one at `start`, and the distances.

        Each shares no step with a nearer one. `k` and `limit` are as for `find`.
        """
        rows, firsts = self.joined.locate(np.array([start]))
        series, at = self.joined.spans(rows, firsts, firsts + self.steps)
        pattern = self.bound_measure.window_filter(pack_one(series.series(at[0])))
        pattern.reach = self.steps - 1
        barred = np.flatnonzero(np.diff(among, prepend=True, append=True))
        joined = self.joined._replace(barred=barred)
        found, _ = find.find([joined], [np.asarray], pattern, k, limit, self.threads)
        return joined.edges[found.rows] + found.starts - joined.firsts[found.rows], found.distances

    def matches(self, positions: Array, distances: Array, stats: Stats) -> Matches:
        at, starts = self.joined.locate(positions)
        each = self._stretches
        places = find.Places(each.parts[at], each.rows[at], each.ids[at], starts, distances)
        return matches_at(self._plan, places, self.steps, replace(stats, in_gaps=self.in_gaps))


class _Stretches:
    """Those of all the chosen recordings, numbered in order of id."""

    def __init__(self, chosen: list[Recordings]) -> None:
        self._sources = [each.joined for each in chosen]
        self.parts = self.rows = self.ids = np.empty(0, np.int64)
        if chosen:
            segments = tuple(each.segment for each in chosen)
            self.parts, self.rows, self.ids = by_id(segments, [x.rows for x in self._sources])

    def joined(self) -> Concatenation:
        lengths, firsts = np.zeros((2, len(self.rows)), np.int64)
        numbers = []  # for each source, those of its stretches
        for part, source in enumerate(self._sources):
            own = np.flatnonzero(self.parts == part)
            numbers.append(own := own[self.rows[own].argsort()])
            lengths[own], firsts[own] = np.diff(source.edges), source.firsts
        edges, barred = offsets_of(lengths), [np.empty(0, np.int64)]
        for source, own in zip(self._sources, numbers, strict=True):
            at = source.edges.searchsorted(source.barred, "right") - 1
            barred.append(source.barred - source.edges[at] + edges[own[at]])
        stretches = np.arange(len(self.rows))
        return Concatenation(self._spans, stretches, edges, firsts, np.sort(np.concatenate(barred)))

    def _spans(self, stretches: Array, firsts: Array, stops: Array) -> tuple[Packed, Array]:
        parts, rows = self.parts[stretches], self.rows[stretches]
        if (parts == parts[0]).all():
            return self._sources[int(parts[0])].spans(rows, firsts, stops)
        pieces: list[Any] = [None] * len(rows)
        for part in np.unique(parts).tolist():
            own = np.flatnonzero(parts == part)
            series, places = self._sources[part].spans(rows[own], firsts[own], stops[own])
            for at, place in zip(own.tolist(), places.tolist(), strict=True):
                pieces[at] = series.series(place)
        return pack(pieces, series.channels), np.arange(len(rows))
