"""`Embedding`: the Euclidean distance between fitted vectors, and its search."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from mtsindex.errors import InputError, InputTypeError
from mtsindex.index.sketch import write_index
from mtsindex.index.sketch_search import SketchSearch
from mtsindex.measures import sketch_scan
from mtsindex.measures.base import PREPARED_VALUES, BoundMeasure, FitOptions, Measure, Summary
from mtsindex.measures.copies import groups_of
from mtsindex.measures.embedding.ferns import Ferns, features_of, seconds_an_item
from mtsindex.measures.embedding.model import Model
from mtsindex.measures.embedding.projection import project
from mtsindex.measures.segment_data import Append, LiveRows, SegmentData
from mtsindex.measures.sketch_kernel import search_vectors
from mtsindex.runtime import files, parallel
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import inlined, kernel
from mtsindex.runtime.instructions import load_first
from mtsindex.runtime.simd import WIDTH, convert, multiply_add, total, zeros
from mtsindex.series.inputs import Layout
from mtsindex.series.inputs.collection import iter_chunks
from mtsindex.series.inputs.options import checked_threads
from mtsindex.series.packed import Packed
from mtsindex.series.prepare import Preparation, prepare

_TASK_SECONDS = 0.005


@dataclass(frozen=True, repr=False)
class Embedding(Measure):
    """The Euclidean distance between two series' vectors. `learn_measure` fits one to a database.

    It is a metric, and it never changes: new items are embedded as they come, with no refit.

    >>> measure = mts.learn_measure(db)
    >>> db.search(series[7], k=1, measure=measure).distances
    array([0.])
    """

    model: Model

    has_vectors = True
    has_json = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.model, Model):
            raise InputTypeError("An Embedding comes from mts.learn_measure or Embedding.load.")
        fitted = self.model.header.options.channels
        if self.channels not in (None, fitted) or self.scale or self.normalize:
            raise InputError(
                "An Embedding's channels and scales are fixed when it is fitted. "
                "Pass channels= to learn_measure."
            )
        self._set("channels", fitted)

    def __repr__(self) -> str:
        return f"Embedding({self.dimensions} dimensions, {self.model.digest[:8]})"

    @property
    def dimensions(self) -> int:
        """How many numbers `transform` gives each series."""
        return self.model.header.dimensions

    @property
    def fit_options(self) -> FitOptions:
        """What `learn_measure` was given."""
        return self.model.header.options

    def transform(self, series: Any, *, threads: int | None = None) -> Array:
        """The float32 (item, dimension) vectors of a collection of series.

        >>> mts.learn_measure(db).transform(series[:5]).shape
        (5, 98)
        """
        layout, points = self.model.header.layout, [np.empty((0, self.dimensions), np.float32)]
        bound_measure = self.bind(Summary(layout, checked_threads(threads)))
        for chunk in iter_chunks(series, layout, what="series"):
            bound_measure.embed_all(chunk.series, lambda _, piece: points.append(piece))
        return np.concatenate(points)

    def save(self, path: files.FilePath) -> None:
        """Write a file of a few megabytes, which gives the same distances in later releases.

        >>> mts.learn_measure(db).save("gestures.embedding")
        """
        files.write_bytes(path, self.to_bytes())

    @classmethod
    def load(cls, path: files.FilePath) -> Self:
        """Read what `save` wrote. The file is checked, and nothing in it is run.

        >>> measure = mts.learn_measure(db)
        >>> measure.save("gestures.embedding")
        >>> mts.Embedding.load("gestures.embedding") == measure
        True
        """
        return cls.from_bytes(files.read_bytes(path))

    def to_bytes(self) -> bytes:
        """What `save` writes."""
        return self.model.saved

    @classmethod
    def from_bytes(cls, saved: bytes) -> Self:
        """The inverse of `to_bytes`."""
        return cls(Model(saved))

    def by_position(self, layout: Layout) -> Self:
        fitted = self.model.header.layout
        names_differ = fitted.names and layout.names and fitted.names != layout.names
        if fitted.channels != layout.channels or names_differ:
            raise InputError(
                f"This embedding was fitted to the channels {fitted.names or fitted.channels}, but "
                f"these series have {layout.names or layout.channels}. Give them the same "
                "channels in the same order, or fit another with learn_measure."
            )
        return self

    def bind(self, summary: Summary) -> "BoundEmbedding":
        return BoundEmbedding(self, summary)


def resampled(series: Packed, rows: Array, preparation: Preparation) -> Array:
    """Prepared series as the (item, step, channel) array that the ferns take."""
    values, offsets, channels = prepare(series, rows, preparation)
    return values[: offsets[-1]].reshape(len(rows), preparation.length, channels)


def items_a_task(ferns: Ferns, steps: int) -> int:
    fitting = PREPARED_VALUES // (steps * len(ferns.units))
    return max(min(int(_TASK_SECONDS / seconds_an_item(ferns, steps)), fitting), 1)


class BoundEmbedding(BoundMeasure[Array]):
    """Its features are the embeddings, as (item, dimension) float32."""

    stages = sketch_scan.STAGES
    has_tree = True

    def __init__(self, measure: Embedding, summary: Summary) -> None:
        super().__init__(measure, summary, measure.model.header.steps)
        self._model, self._key = measure.model, f"embedding-{measure.model.digest}"
        self._task_size = items_a_task(self._model.ferns, self.preparation.length)

    def features(self, series: Packed, rows: Array) -> Array:
        if len(rows) > self._task_size:
            batches = parallel.in_batches(rows, self._task_size)
            return np.concatenate([self.features(series, each) for each in batches])
        values = resampled(series, rows, self.preparation_for(series))
        return project(features_of(values, self._model.ferns[:]), self._model.projection[:])

    def embed_all(self, series: Packed, append: Append) -> None:
        tasks = parallel.in_batches(np.arange(series.items), self._task_size)
        for piece in parallel.stream(partial(self.features, series), tasks, self.threads):
            append("points", piece)

    def _points(self, data: SegmentData) -> Array:
        arrays = data.derived(self._key, lambda append: self.embed_all(data.series, append))
        return arrays["points"]

    def stored_features(self, data: SegmentData, rows: Array) -> tuple[Array, Array]:
        return self._points(data), rows

    def stored_queries(self, data: SegmentData, rows: Array) -> Array:
        return self._points(data)[rows]

    def distances(self, left: Array, i: Array, right: Array, j: Array) -> Array:
        return _pairs(left, i, right, j)

    def pair_seconds(self, left_steps: int, right_steps: int) -> float:
        return 3e-8

    def copy_groups(self, data: SegmentData) -> Array:
        return groups_of(data, f"copies-{self._key}", map(bytes, self._points(data)))

    def scanner(self, rows: LiveRows) -> sketch_scan.SketchScanner[Array]:
        points, key = self._points(rows.data), sketch_scan.sketch_kind(self._key)
        build = partial(write_index, lambda at: points[at].astype(float), len(points), self.threads)
        return sketch_scan.SketchScanner(
            rows,
            key,
            rows.data.derived(key, build),
            lambda queries: queries,
            lambda search, *arguments: _search(search, points, *arguments),
            3e-9,
        )


@inlined
def _distance(left: Array, i: int, right: Array, j: int) -> float:
    size, squares = left.shape[1], convert(zeros(left, WIDTH), np.float64)
    for at in range(0, size, WIDTH):
        ours = convert(load_first(left, i * size + at, size - at, WIDTH), np.float64)
        gap = ours - convert(load_first(right, j * size + at, size - at, WIDTH), np.float64)
        squares = multiply_add(gap, gap, squares)
    return np.sqrt(total(squares))  # type: ignore[no-any-return]


@kernel
def _pairs(left: Array, i: Array, right: Array, j: Array) -> Array:
    distances = np.empty(len(i))
    for at in range(len(i)):
        distances[at] = _distance(left, i[at], right, j[at])
    return distances


@kernel
def _search(
    search: SketchSearch, items: Array, queries: Array, topk: Array, k: int, counts: Array
) -> Array:
    return search_vectors(_distance, search, items, queries, topk, k, counts)
