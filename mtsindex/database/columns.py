"""Maps series and eigenpairs to the store's named arrays (loading.py), and back (stored.py)."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mtsindex.measures.eros import index as eros_index
from mtsindex.runtime.arrays import Array
from mtsindex.series.eigenpairs import Eigenpairs
from mtsindex.series.inputs import Layout
from mtsindex.series.packed import Packed
from mtsstore import Ragged, Snapshot

VALUES, EIGENPAIRS = ("values32", "values64"), ("eigenvalues", "eigenvectors")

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
    return Layout(properties["channels"], names and tuple(names), properties.get("every"))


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


def empty_column(name: str, rows: int) -> Ragged:
    """A column that is empty in every row may be left out of a segment."""
    return Ragged(np.empty(0, _TYPES[name]), np.zeros(rows + 1, np.int64))


def eigenpairs_in(values: Ragged, vectors: Ragged, channels: int) -> Eigenpairs:
    return Eigenpairs(values.data, vectors.data, values.offsets, channels)


def index_segment(columns: Mapping[str, Ragged], properties: Mapping[str, Any]) -> dict[str, Array]:
    """The store's indexer: the arrays that a finished segment holds beside its rows."""
    channels, rows = properties["channels"], len(next(iter(columns.values())).offsets) - 1
    arrays = {"channels": np.array([channels], np.int64)}
    if channels == 1 or rows < _FEWEST_INDEXED:
        return arrays
    values, vectors = (columns.get(name) or empty_column(name, rows) for name in EIGENPAIRS)
    index = eros_index.build_eros_index(eigenpairs_in(values, vectors, channels), np.arange(rows))
    return arrays | eros_index.to_arrays(index)
