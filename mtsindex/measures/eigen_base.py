"""What eros/ and covariance/ share: the eigenpairs of a segment's items, once prepared."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mtsindex.measures.base import BoundMeasure, Features, Measure, Summary, cache_key
from mtsindex.measures.copies import groups_of, runs_of
from mtsindex.measures.segment_data import Append, SegmentData
from mtsindex.runtime import parallel
from mtsindex.runtime.arrays import Array, offsets_of
from mtsindex.series.eigenpairs import Eigenpairs, decompose
from mtsindex.series.packed import Packed, pack
from mtsindex.series.prepare import STANDARDIZED, Preparation

_TASK_SECONDS = 0.005


def decomposition_tasks(series: Packed) -> list[Array]:
    """Runs of rows that each take a few milliseconds, or about one item's time."""
    lengths, channels = series.lengths(), series.channels
    seconds = 1e-6 + 2e-9 * channels * (lengths + channels * np.minimum(lengths, channels))
    return parallel.split_by_cost(np.arange(series.items), seconds, _TASK_SECONDS)


def without_centering(measure: Measure) -> Measure:
    """A covariance is centred anyway, so both spellings should share caches and compare equal."""
    return replace(measure, normalize=False) if measure.normalize == "center" else measure


def changes_eigenpairs(preparation: Preparation) -> bool:
    channels, scale, _, normalize = preparation
    return bool(len(channels) or len(scale) or normalize == STANDARDIZED)


def eigenpairs_of(
    data: SegmentData, preparation: Preparation, threads: int, centered: bool = True
) -> Eigenpairs:
    """The stored eigenpairs, or cached ones if the preparation changes them."""
    if data.eigenpairs is not None and centered and not changes_eigenpairs(preparation):
        return data.eigenpairs

    def build(append: Append) -> None:
        def task(rows: Array) -> Eigenpairs:
            return decompose(data.series, rows, preparation, centered)

        ranks = []
        for part in parallel.stream(task, decomposition_tasks(data.series), threads):
            append("values", part.values)
            append("vectors", part.vectors)
            ranks.append(np.diff(part.offsets))
        append("offsets", offsets_of(np.concatenate(ranks)))

    arrays = data.derived(cache_key("spectra" if centered else "mean-moments", preparation), build)
    channels = len(preparation.channels) or data.channels
    return Eigenpairs(arrays["values"], arrays["vectors"], arrays["offsets"], channels)


class BoundEigenMeasure(BoundMeasure[Features]):
    """A measure on the eigenpairs of each covariance, or of AᵀA / steps unless `centered`."""

    def __init__(self, measure: Measure, summary: Summary, centered: bool = True) -> None:
        super().__init__(without_centering(measure) if centered else measure, summary)
        self._centered = centered

    def decompose(self, series: Packed, rows: Array) -> Eigenpairs:
        return decompose(series, rows, self.preparation_for(series), self._centered)

    def pair_eigenpairs(self, query: Array, item: Array) -> Eigenpairs:
        return self.decompose(pack([query, item], query.shape[1]), np.arange(2))

    def eigenpairs(self, data: SegmentData) -> Eigenpairs:
        return eigenpairs_of(data, self.preparation, self.threads, self._centered)

    def copy_groups(self, data: SegmentData) -> Array:
        """Series with the same eigenpairs are copies here, such as flat ones at any level."""

        def contents() -> Iterator[bytes]:
            values, vectors, offsets, channels = self.eigenpairs(data)
            yield from map(
                bytes.__add__, runs_of(values, offsets), runs_of(vectors, offsets * channels)
            )

        kind = "spectra-copies" if self._centered else "mean-moments-copies"
        return groups_of(data, cache_key(kind, self.preparation), contents())


class BoundAxesMeasure(BoundEigenMeasure[Eigenpairs]):
    """A measure whose features are the eigenpairs themselves."""

    def pair_seconds(self, left_steps: int, right_steps: int) -> float:
        return 2e-8 + 2e-10 * self.channels * min(self.channels, left_steps, right_steps)

    def features(self, series: Packed, rows: Array) -> Eigenpairs:
        return self.decompose(series, rows)

    def stored_features(self, data: SegmentData, rows: Array) -> tuple[Eigenpairs, Array]:
        return self.eigenpairs(data), rows

    def stored_queries(self, data: SegmentData, rows: Array) -> Eigenpairs:
        return self.eigenpairs(data).take(rows)


def squared_gaps(a: Array, b: Array) -> Array:
    """(aᵢ − bᵢ)² for two series' axes, as (component, channel).

    A component that is null in one series counts 2, which goes to the channels of the other's axis.
    """
    shared = min(len(a), len(b))
    gaps = np.subtract(a[:shared], b[:shared], dtype=np.float64)
    return np.concatenate([gaps**2, 2 * a[shared:] ** 2, 2 * b[shared:] ** 2])
