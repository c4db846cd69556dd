"""Maps series and eigenpairs to the store's named arrays (loading.py), and back (`data_of`)."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from mtsindex.errors import CorruptionError
from mtsindex.measures.eros import index as eros_index
from mtsindex.measures.segment_data import LiveRows, SegmentData
from mtsindex.runtime.arrays import Array, frozen
from mtsindex.series.eigenpairs import Eigenpairs
from mtsindex.series.inputs import Layout
from mtsindex.series.packed import Packed
from mtsstore import Part, Ragged, Segment, Snapshot

_FEWEST_INDEXED = 256  # fewer items make one leaf, which the first Eros search builds
_TYPES = {
    "values32": np.float32,
    "values64": np.float64,
    "eigenvalues": np.float64,
    "eigenvectors": np.float32,
}


def layout_of(properties: Mapping[str, Any]) -> Layout | None:
    if "channels" not in properties:
        return None
    names = properties.get("channel_names")
    return Layout(properties["channels"], names and tuple(names))


def snapshot_layout(snapshot: Snapshot) -> Layout | None:
    if Layout not in snapshot.memo:
        snapshot.memo[Layout] = layout_of(snapshot.properties)
    layout: Layout | None = snapshot.memo[Layout]
    return layout


def columns_of(series: Packed, eigenpairs: Eigenpairs) -> dict[str, Ragged]:
    return {
        "values32": Ragged(series.values32, series.offsets32),
        "values64": Ragged(series.values64, series.offsets64),
        "eigenvalues": Ragged(eigenpairs.values, eigenpairs.offsets),
        "eigenvectors": Ragged(eigenpairs.vectors, eigenpairs.offsets * eigenpairs.channels),
    }


def _column(columns: Mapping[str, Ragged], name: str) -> Ragged:
    """A column that is empty in every row may be left out of a segment."""
    if name in columns:
        return columns[name]
    offsets = np.zeros_like(next(iter(columns.values())).offsets)
    return Ragged(frozen(np.empty(0, _TYPES[name])), frozen(offsets))


def _eigenpairs(columns: Mapping[str, Ragged], channels: int) -> Eigenpairs:
    values, offsets = _column(columns, "eigenvalues")
    return Eigenpairs(values, _column(columns, "eigenvectors").data, offsets, channels)


def index_segment(columns: Mapping[str, Ragged], properties: Mapping[str, Any]) -> dict[str, Array]:
    """The store's indexer: the arrays that a finished segment holds beside its rows."""
    eigenpairs = _eigenpairs(columns, properties["channels"])
    arrays = {"channels": np.array([eigenpairs.channels], np.int64)}
    rows = np.arange(len(eigenpairs.offsets) - 1)
    if eigenpairs.channels == 1 or len(rows) < _FEWEST_INDEXED:
        return arrays
    return arrays | eros_index.to_arrays(eros_index.build_eros_index(eigenpairs, rows))


def data_of(segment: Segment) -> SegmentData:
    """A segment as measures see it. Kernels check no bounds, so sizes are checked here, once."""
    data: SegmentData | None = segment.memo.get(SegmentData)
    if data is not None:
        return data
    with suppress(LookupError, ValueError, TypeError):
        columns, channels = segment.columns, int(segment.index["channels"][0])
        series = Packed(*_column(columns, "values32"), *_column(columns, "values64"), channels)
        index = eros_index.from_arrays(segment.index) if "codes" in segment.index else None
        data = SegmentData(series, _eigenpairs(columns, channels), index, segment.derived)
        if _is_consistent(data):
            segment.memo[SegmentData] = data
            return data
    raise CorruptionError(
        f"The arrays of segment {segment.name} do not fit together. "
        "Run verify() for details, and restore the database from a backup."
    )


def live_rows_of(part: Part) -> LiveRows:
    return LiveRows(data_of(part.segment), part.live)


def _is_consistent(data: SegmentData) -> bool:
    series, eigenpairs, index = data.series, data.eigenpairs, data.index
    sizes32, sizes64 = np.diff(series.offsets32), np.diff(series.offsets64)
    return bool(
        eigenpairs is not None
        and series.channels > 0
        and ((sizes32 > 0) != (sizes64 > 0)).all()
        and np.array_equal(data.lengths() * series.channels, sizes32 + sizes64)
        and np.diff(eigenpairs.offsets).max() <= series.channels
        and len(eigenpairs.vectors) == len(eigenpairs.values) * series.channels
        and 0 < eigenpairs.values.min(initial=1) <= eigenpairs.values.max(initial=1) < np.inf
        and (index is None or eros_index.is_searchable(index, eigenpairs))
    )


def broken_invariants(segment: Segment) -> list[str]:
    try:
        data = data_of(segment)
    except CorruptionError:
        return ["its arrays do not fit together"]
    if data.index is None or data.eigenpairs is None:
        return []
    return eros_index.broken_invariants(data.index, data.eigenpairs)
