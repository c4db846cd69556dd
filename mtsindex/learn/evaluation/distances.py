"""Exact distances between the judged items of a trial, each under its query's own weights."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from mtsindex.learn.evaluation.holdout import Trial
from mtsindex.measures.base import BoundMeasure
from mtsindex.runtime import parallel
from mtsindex.runtime.arrays import Array

_MOST_VALUES = 2**23  # that are prepared at once


def fits_in_memory(trial: Trial) -> bool:
    return trial.plan.items * trial.item_values <= _MOST_VALUES


def runs(keys: Array) -> Iterator[tuple[int, slice]]:
    """Each run of equal keys, which are 0 or more."""
    starts = np.flatnonzero(np.diff(keys, prepend=-1)).tolist()
    return zip(keys[starts].tolist(), map(slice, starts, [*starts[1:], None]), strict=False)


class Distances:
    """Items are prepared once if they all fit in memory, and else as they are needed."""

    def __init__(self, trial: Trial, queries: Array) -> None:
        self._trial, items = trial, trial.items
        self._kept, self._places = {}, np.zeros(len(items.ids), np.int64)
        if fits_in_memory(trial):
            for owner, owned in items.by_owner(items.judged):
                self._kept[owner], self._places[owned] = self._computed(owned)
        groups = np.unique(items.groups[queries]).tolist() if trial.rebinds else []
        self._bound_by_group = {group: trial.bound_without(group) for group in groups}
        self._lengths = items.lengths() if trial.sorts_by_length else None

    def common_bound(self) -> tuple[BoundMeasure[Any], float]:
        """One measure to search with for all queries, and a factor for their radii under it."""
        bound_measure, variants = self._trial.bound_measure, list(self._bound_by_group.values())
        return (variants and bound_measure.common_bound(variants)) or (bound_measure, 1.0)

    def of_pairs(self, queries: Array, others: Array) -> Array:
        """`queries` are of one segment, and equal ones are together."""
        items, distances = self._trial.items, np.empty(len(queries))
        owners = items.owners[others]
        size = len(queries) if self._kept else max(_MOST_VALUES // self._trial.item_values // 8, 1)
        for owner in np.flatnonzero(np.bincount(owners)).tolist():
            pairs = np.flatnonzero(owners == owner)
            if self._lengths is not None:
                pairs = pairs[np.lexsort((self._lengths[others[pairs]], queries[pairs]))]
            for some in parallel.in_batches(pairs, size):
                (left, i), (right, j) = self._features(queries[some]), self._features(others[some])
                for bound_measure, run in self._by_measure(queries[some]):
                    distances[some[run]] = bound_measure.distances(left, i[run], right, j[run])
        return distances

    def of_tile(self, queries: Array, others: Array) -> Array:
        """A row for each query. Each side is of one segment."""
        (left, i), (right, j) = self._features(queries), self._features(others)
        distances = np.empty((len(i), len(j)))
        for bound_measure, run in self._by_measure(queries):
            pairs = left, i[run].repeat(len(j)), right, np.tile(j, len(i[run]))
            distances[run] = bound_measure.distances(*pairs).reshape(-1, len(j))
        return distances

    def _by_measure(self, queries: Array) -> list[tuple[BoundMeasure[Any], slice]]:
        if not self._bound_by_group:
            return [(self._trial.bound_measure, slice(None))]
        groups = self._trial.items.groups[queries]
        return [(self._bound_by_group[group], run) for group, run in runs(groups)]

    def _features(self, positions: Array) -> tuple[Any, Array]:
        if self._kept:
            return self._kept[self._trial.items.owners[positions[0]]], self._places[positions]
        distinct, which = np.unique(positions, return_inverse=True)
        features, places = self._computed(distinct)
        return features, places[which]

    def _computed(self, positions: Array) -> tuple[Any, Array]:
        items = self._trial.items
        data = items.corpus.parts[items.owners[positions[0]]].data
        return self._trial.bound_measure.stored_features(data, items.rows[positions])
