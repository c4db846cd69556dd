"""The Log-Euclidean metric on covariances."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from mtsindex.index.sketch import main_directions, sample_rows, write_index
from mtsindex.measures.base import Measure, Summary, cache_key
from mtsindex.measures.covariance.log_factored import (
    LEVEL,
    MEAN_GAIN,
    Factored,
    factored_pairs,
    search_factored,
    summarize,
    weighted_axes,
)
from mtsindex.measures.covariance.log_flat import flat_pairs, flatten, search_flat
from mtsindex.measures.eigen_base import decomposition_tasks
from mtsindex.measures.segment_data import Append, LiveRows, SegmentData
from mtsindex.measures.sketch_scan import BoundSketchMeasure, SketchScanner, sketch_kind
from mtsindex.runtime import parallel
from mtsindex.runtime.arrays import Array, frozen
from mtsindex.series.eigenpairs import Eigenpairs
from mtsindex.series.packed import Packed

_MOST_FLAT_CHANNELS = 128  # a flat form then takes 66 kB
_MOST_FLAT_ENTRIES = 2**25  # written out at once for a collection
_CORNER = 64  # the directions that are sketched when there are more channels
_CORNER_SAMPLE = 64
_AXES_AN_ITEM = 16


@dataclass(frozen=True, repr=False)
class LogEuclidean(Measure):
    """‖log(C_A + ε_A·I) − log(C_B + ε_B·I)‖, a metric on covariances, with ε = 0.01·trace(C) / n.

    It ignores time order and shift. Unlike Eros, it sees how much a series varies along each axis.
    """

    def bind(self, summary: Summary) -> "BoundLogFlat | BoundLogFactored":
        flat = BoundLogFlat(self, summary)
        return flat if flat.channels <= _MOST_FLAT_CHANNELS else BoundLogFactored(self, summary)


class Logarithms(NamedTuple):
    """Series i has the spectrum at `rows[i]`. `flats` is None where it would take much memory."""

    eigenpairs: Eigenpairs
    rows: Array
    flats: Array | None

    def written_out(self, wanted: Array) -> tuple[Array, Array]:
        """Flat forms, and where each wanted series is among them."""
        if self.flats is not None:
            return self.flats, wanted
        distinct, places = np.unique(wanted, return_inverse=True)
        return flatten(self.eigenpairs, self.rows[distinct]), places


def _logarithms(eigenpairs: Eigenpairs, rows: Array) -> Logarithms:
    fits = len(rows) * eigenpairs.channels**2 // 2 <= _MOST_FLAT_ENTRIES
    return Logarithms(eigenpairs, rows, flatten(eigenpairs, rows) if fits else None)


def _flats(series: Logarithms) -> Array:
    return flatten(series.eigenpairs, series.rows) if series.flats is None else series.flats


class BoundLogFlat(BoundSketchMeasure[Logarithms]):
    """Compares log-covariances entry by entry: see kernels/log_covariance.py."""

    def features(self, series: Packed, rows: Array) -> Logarithms:
        return _logarithms(self.decompose(series, rows), np.arange(len(rows)))

    def stored_features(self, data: SegmentData, rows: Array) -> tuple[Logarithms, Array]:
        return _logarithms(self.eigenpairs(data), rows), np.arange(len(rows))

    def distances(self, left: Logarithms, i: Array, right: Logarithms, j: Array) -> Array:
        return flat_pairs(*left.written_out(i), *right.written_out(j))

    def pair_seconds(self, left_steps: int, right_steps: int) -> float:
        return 2e-8 + 1e-10 * self.channels**2

    def scanner(self, live_rows: LiveRows) -> SketchScanner[Logarithms]:
        data, key = live_rows.data, cache_key(sketch_kind("log"), self.preparation)
        eigenpairs = self.eigenpairs(data)
        build = partial(write_index, partial(flatten, eigenpairs), data.series.items, self.threads)
        return SketchScanner(
            live_rows,
            key,
            data.derived(key, build),
            _flats,
            lambda search, queries, *rest: search_flat(search, eigenpairs, _flats(queries), *rest),
            3e-9 + 2e-14 * self.channels**4,  # sketches prune less as channels grow
        )


def _factored(eigenpairs: Eigenpairs, rows: Array) -> Factored:
    return Factored(eigenpairs, frozen(rows), summarize(eigenpairs, rows))


def _corner_directions(eigenpairs: Eigenpairs, items: int) -> Array:
    """Orthonormal columns along which a sample of the items varies the most."""
    axes = [eigenpairs.axes(row)[:_AXES_AN_ITEM] for row in sample_rows(items, _CORNER_SAMPLE)]
    return main_directions(np.concatenate(axes, dtype=np.float64), _CORNER).T.copy()


def _corners(directions: Array, series: Factored, chosen: Array | None = None) -> Array:
    """Flat forms of which only the part within `directions` is kept, which shrinks distances."""
    chosen = np.arange(len(series.rows)) if chosen is None else chosen
    down, across = np.tril_indices(_CORNER)
    on_diagonal = down == across
    vectors = np.empty((len(chosen), 1 + len(down)))
    for vector, at in zip(vectors, chosen, strict=True):
        axes = weighted_axes(series.eigenpairs, series.rows[at]) @ directions
        triangle, summary = (axes.T @ axes)[down, across], series.summaries[at]
        vector[0] = np.sqrt(series.eigenpairs.channels) * summary[LEVEL]
        vector[1:] = np.where(on_diagonal, triangle - summary[MEAN_GAIN], np.sqrt(2) * triangle)
    return vectors


class BoundLogFactored(BoundSketchMeasure[Factored]):
    """Compares log-covariances through their axes: see kernels/log_factors.py."""

    def features(self, series: Packed, rows: Array) -> Factored:
        return _factored(self.decompose(series, rows), np.arange(len(rows)))

    def stored_features(self, data: SegmentData, rows: Array) -> tuple[Factored, Array]:
        return _factored(self.eigenpairs(data), rows), np.arange(len(rows))

    def distances(self, left: Factored, i: Array, right: Factored, j: Array) -> Array:
        return factored_pairs(left, i, right, j)

    def pair_seconds(self, left_steps: int, right_steps: int) -> float:
        n = self.channels
        return 1e-7 + 1e-10 * n * min(n, left_steps) * min(n, right_steps)

    def scanner(self, live_rows: LiveRows) -> SketchScanner[Factored]:
        data, key = live_rows.data, cache_key(sketch_kind("log-corner"), self.preparation)
        eigenpairs, count = self.eigenpairs(data), data.series.items
        rows, longest = frozen(np.arange(count)), live_rows.lengths().longest

        def build(append: Append) -> None:
            tasks = decomposition_tasks(data.series)
            summaries = np.concatenate(
                parallel.run(partial(summarize, eigenpairs), tasks, self.threads)
            )
            directions = _corner_directions(eigenpairs, count)
            append("summaries", summaries)
            append("corner", directions)
            corners = partial(_corners, directions, Factored(eigenpairs, rows, summaries))
            write_index(corners, count, self.threads, append)

        arrays = data.derived(key, build)
        items = Factored(eigenpairs, rows, frozen(arrays["summaries"]))
        return SketchScanner(
            live_rows,
            key,
            arrays,
            partial(_corners, arrays["corner"]),
            lambda search, *rest: search_factored(search, items, *rest),
            self.pair_seconds(longest, longest),
        )
