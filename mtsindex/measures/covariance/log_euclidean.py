"""LogEuclidean, a metric on covariances. log_kernels.py explains its flat and factored forms."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from mtsindex.errors import InputError, option
from mtsindex.index.sketch import main_directions, sample_rows, write_index
from mtsindex.measures.base import Features, Measure, Summary, cache_key
from mtsindex.measures.contributions import Contributions
from mtsindex.measures.covariance import log_kernels as kernels
from mtsindex.measures.covariance.log_kernels import LEVEL, MEAN_GAIN, Factored, flatten, summarize
from mtsindex.measures.eigen_base import decomposition_tasks
from mtsindex.measures.segment_data import Append, LiveRows, SegmentData
from mtsindex.measures.sketch_scan import BoundSketchMeasure, SketchScanner, sketch_kind
from mtsindex.runtime import parallel
from mtsindex.runtime.arrays import Array
from mtsindex.series.eigenpairs import Eigenpairs
from mtsindex.series.inputs.options import true_or_false
from mtsindex.series.packed import Packed

_MOST_FLAT_CHANNELS = 128  # a flat form then takes 66 kB
_MOST_FLAT_ENTRIES = 2**25  # of the flat forms that are held at once
_DIRECTIONS = 64  # the directions that a factored form is projected on, to be sketched
_SAMPLE_ITEMS = 64  # items that those directions are fitted on
_AXES_AN_ITEM = 16  # the leading axes of each such item


@dataclass(frozen=True, repr=False)
class LogEuclidean(Measure):
    """‖log(C_A + ε_A·I) − log(C_B + ε_B·I)‖, a metric on covariances, with ε = 0.01·trace(C) / n.

    It ignores time order and shift. Unlike Eros, it sees how much a series varies along each axis.
    With `centered=False`, C is AᵀA / steps, which keeps the channels' levels, though it cannot tell
    a series from its negative. That needs two or more channels.

    >>> db.search(series[7], k=1, measure=mts.LogEuclidean())[0].id
    7
    """

    centered: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("centered", true_or_false("centered", self.centered))

    def bind(self, summary: Summary) -> "BoundLogFlat | BoundLogFactored":
        flat = BoundLogFlat(self, summary, self.centered)
        if flat.channels == 1 and not self.centered:
            raise InputError(
                "LogEuclidean with centered=False compares the channels' levels with each other, "
                "so it needs two or more. Use " + option("measure", "DTW", text="mts.DTW()") + "."
            )
        if flat.channels <= _MOST_FLAT_CHANNELS:
            return flat
        return BoundLogFactored(self, summary, self.centered)

    @classmethod
    def usual_forms(cls, channels: int, lengths_differ: bool) -> list[Self]:
        forms = super().usual_forms(channels, lengths_differ)
        return forms + [cls(centered=False)] * (channels > 1)


class BoundLog(BoundSketchMeasure[Features]):
    """What the flat and the factored form share."""

    def _key(self, kind: str) -> str:
        kind = kind if self._centered else f"{kind}-moments"
        return cache_key(sketch_kind(kind), self.preparation)

    def contributions(self, query: Array, item: Array) -> Contributions:
        """A channel's term is its row of the difference of the two logarithms, squared."""
        eigenpairs = self.pair_eigenpairs(query, item)
        summaries = summarize(eigenpairs, np.arange(2))
        ours, theirs = summaries[:, LEVEL] - summaries[:, MEAN_GAIN]  # log ε
        a, b = (kernels.weighted_axes(eigenpairs, row) for row in range(2))
        terms = np.empty(self.channels)
        for channel in range(self.channels):
            gaps = a[:, channel] @ a - b[:, channel] @ b
            gaps[channel] += ours - theirs
            terms[channel] = gaps @ gaps
        return Contributions(terms)


class Flattened(NamedTuple):
    """Series i has the eigenpairs at `rows[i]`. `flats` is None if they would be too large."""

    eigenpairs: Eigenpairs
    rows: Array
    flats: Array | None

    def flat_forms(self, wanted: Array) -> tuple[Array, Array]:
        """Flat forms, and where each wanted series is among them."""
        if self.flats is not None:
            return self.flats, wanted
        distinct, places = np.unique(wanted, return_inverse=True)
        return flatten(self.eigenpairs, self.rows[distinct]), places


def _flattened(eigenpairs: Eigenpairs, rows: Array) -> Flattened:
    fits = len(rows) * eigenpairs.channels**2 // 2 <= _MOST_FLAT_ENTRIES
    return Flattened(eigenpairs, rows, flatten(eigenpairs, rows) if fits else None)


def _flats(series: Flattened) -> Array:
    return flatten(series.eigenpairs, series.rows) if series.flats is None else series.flats


class BoundLogFlat(BoundLog[Flattened]):
    """Compares log-covariances entry by entry, in the flat form."""

    def features(self, series: Packed, rows: Array) -> Flattened:
        return _flattened(self.decompose(series, rows), np.arange(len(rows)))

    def stored_features(self, data: SegmentData, rows: Array) -> tuple[Flattened, Array]:
        return _flattened(self.eigenpairs(data), rows), np.arange(len(rows))

    def distances(self, left: Flattened, i: Array, right: Flattened, j: Array) -> Array:
        return kernels.flat_pairs(*left.flat_forms(i), *right.flat_forms(j))

    def pair_seconds(self, left_steps: int, right_steps: int) -> float:
        return 2e-8 + 1e-10 * self.channels**2

    def scanner(self, live_rows: LiveRows) -> SketchScanner[Flattened]:
        data, key = live_rows.data, self._key("log")
        eigenpairs = self.eigenpairs(data)
        build = partial(write_index, partial(flatten, eigenpairs), data.items, self.threads)
        return SketchScanner(
            live_rows,
            key,
            data.derived(key, build),
            _flats,
            lambda search, q, *state: kernels.search_flat(search, eigenpairs, _flats(q), *state),
            3e-9 + 2e-14 * self.channels**4,  # sketches prune less as channels grow
        )


def _factored(eigenpairs: Eigenpairs, rows: Array) -> Factored:
    return Factored(eigenpairs, rows, summarize(eigenpairs, rows))


def _fit_directions(eigenpairs: Eigenpairs, items: int) -> Array:
    """Orthonormal columns along which a sample of the items varies the most."""
    axes = [eigenpairs.axes(row)[:_AXES_AN_ITEM] for row in sample_rows(items, _SAMPLE_ITEMS)]
    return main_directions(np.concatenate(axes, dtype=np.float64), _DIRECTIONS).T.copy()


def _projections(directions: Array, series: Factored, chosen: Array | None = None) -> Array:
    """Flat forms of the projections on `directions`. Projecting only shrinks distances."""
    chosen = np.arange(len(series.rows)) if chosen is None else chosen
    down, across = np.tril_indices(_DIRECTIONS)
    on_diagonal = down == across
    vectors = np.empty((len(chosen), 1 + len(down)))
    for vector, at in zip(vectors, chosen, strict=True):
        axes = kernels.weighted_axes(series.eigenpairs, series.rows[at]) @ directions
        triangle, summary = (axes.T @ axes)[down, across], series.summaries[at]
        vector[0] = np.sqrt(series.eigenpairs.channels) * summary[LEVEL]
        vector[1:] = np.where(on_diagonal, triangle - summary[MEAN_GAIN], np.sqrt(2) * triangle)
    return vectors


class BoundLogFactored(BoundLog[Factored]):
    """Compares log-covariances through their axes, in the factored form."""

    def features(self, series: Packed, rows: Array) -> Factored:
        return _factored(self.decompose(series, rows), np.arange(len(rows)))

    def stored_features(self, data: SegmentData, rows: Array) -> tuple[Factored, Array]:
        return _factored(self.eigenpairs(data), rows), np.arange(len(rows))

    def distances(self, left: Factored, i: Array, right: Factored, j: Array) -> Array:
        return kernels.factored_pairs(left, i, right, j)

    def pair_seconds(self, left_steps: int, right_steps: int) -> float:
        n = self.channels
        return 1e-7 + 1e-10 * n * min(n, left_steps) * min(n, right_steps)

    def scanner(self, live_rows: LiveRows) -> SketchScanner[Factored]:
        data, key = live_rows.data, self._key("log-corner")
        eigenpairs, count = self.eigenpairs(data), data.items
        rows, longest = np.arange(count), live_rows.lengths().longest

        def build(append: Append) -> None:
            tasks = decomposition_tasks(data.series)
            parts = parallel.run(partial(summarize, eigenpairs), tasks, self.threads)
            summaries = np.concatenate(parts)
            directions = _fit_directions(eigenpairs, count)
            append("summaries", summaries)
            append("corner", directions)
            project = partial(_projections, directions, Factored(eigenpairs, rows, summaries))
            write_index(project, count, self.threads, append)

        arrays = data.derived(key, build)
        items = Factored(eigenpairs, rows, arrays["summaries"])
        return SketchScanner(
            live_rows,
            key,
            arrays,
            partial(_projections, arrays["corner"]),
            lambda search, *args: kernels.search_factored(search, items, *args),
            self.pair_seconds(longest, longest),
        )
