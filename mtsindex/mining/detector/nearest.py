"""Finds each window's nearest normal window, for scoring.py and threshold.py.

`ByFeatures` is the default, and `ByMeasure` serves `measure=`. Both hold the windows of some runs
of the normal data, and name a window by the position of its first step there.
"""

from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np

from mtsindex.database.handle import open as open_database
from mtsindex.index import sketch
from mtsindex.index.sketch_search import SketchSearch, new_walk, next_candidate, start_query
from mtsindex.index.vptree import live_masks
from mtsindex.measures.base import Measure
from mtsindex.measures.functions import distance
from mtsindex.mining.detector.features import FEATURES, Scaling, fit_features
from mtsindex.runtime import parallel
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import kernel

_KEPT_IN_A_LENGTH = 32  # normal windows; closer ones have nearly the same features
_MOST_FEATURES = 2**24  # of all the normal windows that are kept
_TASK_FEATURES = 2**29  # that one task reads if nothing is pruned
_MOST_QUERIES = 1024  # in one task


class SearchData(NamedTuple):
    values: Array  # those of a `Normal`
    length: int
    threads: int
    period: int = 0  # 0 if there is none


class Nearest(Protocol):
    length: int
    least_threshold: float

    def distances(self, values: Array, starts: Array) -> Array:
        """From each window of `values` at the rising `starts` to its nearest normal window."""

    def explain(self, window: Array) -> tuple[int, Array]:
        """The nearest normal window, and an amount for each channel's part in the distance."""

    def refitted(self, runs: Array) -> "Nearest":
        """The same, but fitted to only these runs."""


def kept_starts(runs: Array, length: int, channels: int) -> Array:
    """One window from each few in a row, at random: an even stride could follow a period."""
    starts = np.concatenate([np.arange(start, stop - length + 1) for start, stop in runs])
    stride = max(
        length // _KEPT_IN_A_LENGTH, 1 + len(starts) * FEATURES * channels // _MOST_FEATURES
    )
    firsts = np.arange(0, len(starts), stride)
    picks = firsts + np.random.default_rng(0).integers(stride, size=len(firsts))
    return starts[picks.clip(max=len(starts) - 1)]  # type: ignore[no-any-return]


class ByFeatures:
    """The Euclidean distance between features, exact in float64. A sketch index only discards."""

    def __init__(self, data: SearchData, scaling: Scaling, starts: Array, kept: Array) -> None:
        """`kept` has the features of the normal windows at `starts`."""
        self._data, self.length, self.scaling, self.starts = data, data.length, scaling, starts
        kept = kept.reshape(len(kept), -1)
        # Cycles with no noise can meet exactly in the normal data, and later fall between steps.
        shifts = np.linalg.norm(np.diff(kept, axis=0), axis=1) if data.period else ()
        self.least_threshold = float(np.median(shifts)) / 2 if len(shifts) else 0.0
        # No bound could discard a copy of the nearest window, and flat data has thousands.
        rows = np.sort(np.unique(kept.view(f"V{kept[0].nbytes}"), return_index=True)[1])
        self._vectors, self._places = kept[rows], starts[rows]
        pieces: dict[str, list[Array]] = {}
        sketch.write_index(
            self._vectors.__getitem__,
            len(rows),
            data.threads,
            lambda name, piece: pieces.setdefault(name, []).append(piece),
        )
        arrays = {name: np.concatenate(each) for name, each in pieces.items()}
        self._basis, self._index = sketch.from_arrays(arrays)
        self._alive = live_masks(self._index.tree, None)

    @classmethod
    def fit(cls, data: SearchData, runs: Array, whole: Scaling | None = None) -> "ByFeatures":
        starts = kept_starts(runs, data.length, data.values.shape[1])
        scaling, kept = fit_features(data.values, runs, starts, data.length, data.period, whole)
        return cls(data, scaling, starts, kept)

    def refitted(self, runs: Array) -> "ByFeatures":
        return self.fit(self._data, runs, self.scaling)

    def distances(self, values: Array, starts: Array) -> Array:
        def search(own: Array) -> Array:
            return self._search(self.scaling.features(values, own, self.length))[0]

        size = min(1 + _TASK_FEATURES // self._vectors.size, _MOST_QUERIES)
        return np.concatenate(
            parallel.run(search, parallel.in_batches(starts, size), self._data.threads)
        )

    def explain(self, window: Array) -> tuple[int, Array]:
        features = self.scaling.features(window, np.zeros(1, np.int64), self.length)
        row = self._search(features)[1][0]
        gaps = features[0] - self._vectors[row].reshape(FEATURES, -1)
        return int(self._places[row]), np.square(gaps).sum(axis=0)

    def _search(self, features: Array) -> tuple[Array, Array]:
        queries = features.reshape(len(features), -1)
        search = SketchSearch(self._index, self._alive, self._basis.sketches(queries), True)
        return _nearest_rows(search, queries, self._vectors)


@kernel
def _nearest_rows(search: SketchSearch, queries: Array, vectors: Array) -> tuple[Array, Array]:
    """Each query's distance to the nearest of `vectors`, and the first row at that distance."""
    distances, rows = np.empty(len(queries)), np.empty(len(queries), np.int64)
    walk, counts = new_walk(), np.zeros(2, np.int64)
    for query in range(len(queries)):
        slack, best, nearest = start_query(search, query, walk), np.inf, 0
        while True:
            row = next_candidate(search, query, walk, best + slack, counts)
            if row < 0:
                break
            squares = 0.0
            for entry in range(queries.shape[1]):
                gap = queries[query, entry] - vectors[row, entry]
                squares += gap * gap
            found = np.sqrt(squares)
            if found < best or (found == best and row < nearest):
                best, nearest = found, row
        distances[query], rows[query] = best, nearest
    return distances, rows


class ByMeasure:
    """One `find` for each window, in a database in memory whose ids are the runs' starts."""

    def __init__(self, data: SearchData, runs: Array, measure: Measure) -> None:
        self._data, self.length, self.least_threshold = data, data.length, 0.0
        self._measure = replace(measure, channels=None)  # the data has only the chosen ones
        self._db = open_database(None, threads=data.threads)
        self._db.add([data.values[start:stop] for start, stop in runs], ids=runs[:, 0].tolist())

    def refitted(self, runs: Array) -> "ByMeasure":
        return ByMeasure(self._data, runs, self._measure)

    def distances(self, values: Array, starts: Array) -> Array:
        windows = (values[start : start + self.length] for start in starts)
        found = [self._db.find(each, 1, measure=self._measure).distances for each in windows]
        return np.concatenate(found)

    def explain(self, window: Array) -> tuple[int, Array]:
        """A channel's part is how far the squared distance falls when that channel is normal."""
        found = self._db.find(window, 1, measure=self._measure)
        start = int(found.ids[0] + found.starts[0])
        normal, channels = self._data.values[start : start + self.length], window.shape[1]
        mended = (np.where(only, normal, window) for only in np.eye(channels, dtype=bool))
        left = np.array([distance(each, normal, found.measure) for each in mended])
        return start, (found.distances[0] ** 2 - left**2).clip(0)
