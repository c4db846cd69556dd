"""How series and their SVD results map onto the store's named arrays."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mtsindex.errors import CorruptionError
from mtsindex.measures.eros import index as eros_index
from mtsindex.measures.segment_data import Members, Source
from mtsindex.runtime.arrays import Array, frozen
from mtsindex.series.inputs import Layout
from mtsindex.series.packed import Packed
from mtsindex.series.spectra import Spectra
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


def properties_of(layout: Layout) -> dict[str, Any]:
    return {"channels": layout.channels, "channel_names": layout.names and list(layout.names)}


def columns_of(series: Packed, spectra: Spectra) -> dict[str, Ragged]:
    return {
        "values32": Ragged(series.values32, series.offsets32),
        "values64": Ragged(series.values64, series.offsets64),
        "eigenvalues": Ragged(spectra.values, spectra.offsets),
        "eigenvectors": Ragged(spectra.vectors, spectra.offsets * spectra.channels),
    }


def _column(columns: Mapping[str, Ragged], name: str) -> Ragged:
    """A column that is empty in every row may be left out of a segment."""
    if name in columns:
        return columns[name]
    offsets = np.zeros_like(next(iter(columns.values())).offsets)
    return Ragged(frozen(np.empty(0, _TYPES[name])), frozen(offsets))


def _spectra(columns: Mapping[str, Ragged], channels: int) -> Spectra:
    values, offsets = _column(columns, "eigenvalues")
    return Spectra(values, _column(columns, "eigenvectors").data, offsets, channels)


def index_segment(columns: Mapping[str, Ragged], properties: Mapping[str, Any]) -> dict[str, Array]:
    """The store's indexer: the arrays that a finished segment holds beside its rows."""
    spectra = _spectra(columns, properties["channels"])
    arrays = {"channels": np.array([spectra.channels], np.int64)}
    rows = np.arange(len(spectra.offsets) - 1)
    if spectra.channels == 1 or len(rows) < _FEWEST_INDEXED:
        return arrays
    return arrays | eros_index.to_arrays(eros_index.build_eros_index(spectra, rows))


def source_of(segment: Segment) -> Source:
    """A segment as measures see it. Kernels check no bounds, so sizes are checked here, once."""
    source: Source | None = segment.memo.get(Source)
    if source is None:
        try:
            source = _unchecked_source(segment)
            sound = _is_sound(source)
        except (LookupError, ValueError, TypeError):
            sound = False
        if not sound or source is None:
            raise CorruptionError(
                f"The arrays of segment {segment.name} do not fit together. "
                "Run verify() for details, and restore the database from a backup."
            )
        segment.memo[Source] = source
    return source


def members_of(part: Part) -> Members:
    return Members(source_of(part.segment), part.live)


def _unchecked_source(segment: Segment) -> Source:
    columns, channels = segment.columns, int(segment.index["channels"][0])
    series = Packed(*_column(columns, "values32"), *_column(columns, "values64"), channels)
    index = eros_index.from_arrays(segment.index) if "codes" in segment.index else None
    return Source(series, _spectra(columns, channels), index, segment.derived)


def _is_sound(source: Source) -> bool:
    series, spectra, index = source.series, source.spectra, source.eros_index
    sizes32, sizes64 = np.diff(series.offsets32), np.diff(series.offsets64)
    return bool(
        spectra is not None
        and series.channels > 0
        and ((sizes32 > 0) != (sizes64 > 0)).all()
        and np.array_equal(source.lengths() * series.channels, sizes32 + sizes64)
        and np.diff(spectra.offsets).max() <= series.channels
        and len(spectra.vectors) == len(spectra.values) * series.channels
        and 0 < spectra.values.min(initial=1) <= spectra.values.max(initial=1) < np.inf
        and (index is None or eros_index.is_searchable(index, spectra))
    )


def broken_invariants(segment: Segment) -> list[str]:
    try:
        source = source_of(segment)
    except CorruptionError:
        return ["its arrays do not fit together"]
    if source.eros_index is None or source.spectra is None:
        return []
    return eros_index.broken_invariants(source.eros_index, source.spectra)
