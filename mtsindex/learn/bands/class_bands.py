"""`ClassBands`: a 1-NN classifier that compares each item under its own class's band."""

import dataclasses
import json
from collections.abc import Hashable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple, Self

import numpy as np

from mtsindex import database
from mtsindex.errors import InputError, InputTypeError
from mtsindex.learn.bands.training import checked_dtw, numbered
from mtsindex.measures.base import Corpus
from mtsindex.measures.dtw.band import Band
from mtsindex.measures.dtw.measure import DTW
from mtsindex.measures.segment_data import LiveRows, SegmentData
from mtsindex.runtime import parallel
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.files import FilePath, read_bytes, saved_fields, write_text
from mtsindex.search.queries import in_either_layout
from mtsindex.series.inputs import as_collection
from mtsindex.series.inputs.layout import named_layout

_BATCHES, _SMALLEST_BATCH = 8, 16  # more batches give tighter limits, but cost more calls
_PREPARATION = ("channels", "scale", "normalize")


class Neighbours(NamedTuple):
    """Each series' nearest training series."""

    positions: Array
    distances: Array
    labels: Array
    pruned: float  # the share of all pairs for which DTW was never started


class ClassBands:
    """A `Band` for each label, and a copy of the labelled series that `predict` searches.

    `measure` gives the channels, scale and normalisation. `training_error` is the leave-one-out
    error that `learn_bands` reached; having been minimised, it is optimistic.

    >>> bands = {"walk": mts.Band.sakoe_chiba(32, 2), "run": mts.Band.sakoe_chiba(32, 5)}
    >>> classifier = mts.ClassBands(bands, series, labels)
    """

    def __init__(
        self,
        bands: Mapping[Any, Band],
        series: Any,
        labels: Any,
        *,
        measure: DTW | None = None,
        channel_names: Sequence[str] | None = None,
        training_error: float | None = None,
        threads: int | None = None,
    ) -> None:
        self._bands, self._measure = _checked_bands(bands), checked_dtw(measure)
        self.training_error = training_error
        layout = named_layout(channel_names, None)
        given, self._layout = as_collection(series, layout, what="series")
        self._measure = Corpus([LiveRows(SegmentData(given))], self._layout).scaled(self._measure)
        self._measure.by_position(self._layout)
        classes, names = numbered(labels, "labels", given.items)
        if missing := [name for name in names if name not in bands]:
            raise InputError(f"The label {missing[0]!r} has no band. These do: {list(bands)}.")
        mixed = len({type(name) for name in names}) > 1
        self._labels = np.array(names, object if mixed else None)[classes]
        # Classes that share a band are searched together.
        self._searches = []
        for band in dict.fromkeys(bands[name] for name in names):
            rows = np.flatnonzero(np.array([bands[name] == band for name in names])[classes])
            db = database.open(None, threads=threads)
            db.add(map(given.series, rows), ids=rows, channel_names=self._layout.names)
            self._searches.append((db, dataclasses.replace(self._measure, band=band, length=None)))

    @property
    def bands(self) -> Mapping[Any, Band]:
        """The band of each label."""
        return MappingProxyType(self._bands)

    def set_threads(self, threads: int | None) -> None:
        """Search on this many threads from now on, or on all cores with None.

        >>> mts.learn_bands(series, labels, budget=5).set_threads(1)
        """
        for db, _ in self._searches:
            db.set_threads(threads)

    def __repr__(self) -> str:
        return f"<ClassBands: {len(self._bands)} labels, {len(self._labels):,} series>"

    def measure(self, label: Any) -> DTW:
        """The measure under which series with this label are compared."""
        if not isinstance(label, Hashable) or label not in self._bands:
            raise InputError(f"The label {label!r} has no band. These do: {list(self._bands)}.")
        return dataclasses.replace(self._measure, band=self._bands[label], length=None)

    def predict(self, series: Any) -> Array:
        """The label of each series' nearest training series.

        >>> mts.learn_bands(series, labels, budget=5).predict(series[:2]).tolist()
        ['walk', 'run']
        """
        return self.neighbours(series).labels

    def neighbours(self, series: Any) -> Neighbours:
        """The nearest training series of each of a collection; a tie goes to the earlier one.

        >>> mts.learn_bands(series, labels, budget=5).neighbours(series[:2]).positions.tolist()
        [0, 1]
        """
        given, _ = in_either_layout(as_collection, series, self._layout, self._measure)
        queries = [given.series(row) for row in range(given.items)]
        distances, positions = np.full(len(queries), np.inf), np.zeros(len(queries), np.int64)
        refined = 0
        for number, (db, measure) in enumerate(self._searches):
            # A batch has one limit, so it takes series whose best distances so far are alike.
            size = max(len(queries) // _BATCHES if number else len(queries), _SMALLEST_BATCH)
            for batch in parallel.in_batches(np.argsort(distances), size):
                some, limit = [queries[at] for at in batch], distances[batch[-1]]
                found = db.search_many(some, 1, measure=measure, max_distance=limit)
                for at, hits in zip(batch, found, strict=True):
                    refined += hits.stats.refined
                    if hits and (hits.distances[0], hits.ids[0]) < (distances[at], positions[at]):
                        distances[at], positions[at] = hits.distances[0], hits.ids[0]
        pruned = 1 - refined / max(len(queries) * len(self._labels), 1)
        return Neighbours(positions, distances, self._labels[positions], pruned)

    def to_json(self) -> str:
        """The bands and the measure's options, without the series."""
        saved = {"labels": list(self._bands), "bands": [b.radii for b in self._bands.values()]}
        saved |= {name: getattr(self._measure, name) for name in _PREPARATION}
        about = {"channel_names": self._layout.names, "training_error": self.training_error}
        return json.dumps(saved | about)

    @classmethod
    def from_json(
        cls, text: str | bytes, series: Any, labels: Any, *, threads: int | None = None
    ) -> Self:
        """Saved bands, with the labelled series to search: the training series, or others.

        >>> text = mts.learn_bands(series, labels, budget=5).to_json()
        >>> classifier = mts.ClassBands.from_json(text, series, labels)
        """
        fields = ("labels", "bands", *_PREPARATION, "channel_names", "training_error")
        saved = saved_fields(text, "set of class bands", *fields)
        names, radii, channels, scale, normalize, channel_names, error = saved
        if not isinstance(names, list) or not isinstance(radii, list):
            raise InputError("The saved labels and bands must be lists. Pass what save() wrote.")
        numbered(names, "The saved list of labels", len(radii))
        if isinstance(scale, list):  # JSON has no tuples, which is how named divisors are held
            scale = tuple(tuple(each) if isinstance(each, list) else each for each in scale)
        return cls(
            dict(zip(names, map(Band, radii), strict=True)),
            series,
            labels,
            measure=DTW(channels=channels, scale=scale, normalize=normalize),
            channel_names=channel_names,
            training_error=error,
            threads=threads,
        )

    def save(self, path: FilePath) -> None:
        """Write `to_json` to a file."""
        write_text(path, self.to_json())

    @classmethod
    def load(cls, path: FilePath, series: Any, labels: Any, *, threads: int | None = None) -> Self:
        """`from_json` on a file that `save` wrote."""
        return cls.from_json(read_bytes(path), series, labels, threads=threads)


def _checked_bands(bands: Any) -> dict[Any, Band]:
    if not isinstance(bands, Mapping) or not all(isinstance(each, Band) for each in bands.values()):
        raise InputTypeError("bands must be a dict that maps each label to a Band.")
    if len(lengths := {len(band) for band in bands.values()}) > 1:
        raise InputError(
            f"The bands have the lengths {sorted(lengths)}, so their distances cannot be compared. "
            "Give them one length."
        )
    return dict(zip(numbered(list(bands), "bands", len(bands))[1], bands.values(), strict=True))
