"""Items on their way out of a segment, and the stored form of their times."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from mtsindex.kernels.packed import Array, offsets_of
from mtsindex.search.ordering import by_id
from mtsindex.search.segments import source_of
from mtsstore import Part, Ragged, Segment


@dataclass(frozen=True, eq=False)
class Item:
    """One stored series, as (time, channel). The arrays are the caller's own copies."""

    id: int | str
    values: Array
    label: Any
    metadata: dict[str, Any]
    times: Array | None


def time_columns(times: list[Array | None] | None) -> dict[str, Ragged]:
    """Every kind of time has 8 bytes, so one column holds the bits and another their NumPy type."""
    if times is None:
        return {}
    bits = [np.empty(0, np.int64) if each is None else each.view(np.int64) for each in times]
    types = [b"" if each is None else each.dtype.str.encode() for each in times]
    return {
        "times": Ragged(np.concatenate(bits), offsets_of([len(each) for each in bits])),
        "time_type": Ragged(
            np.frombuffer(b"".join(types), np.uint8), offsets_of([len(each) for each in types])
        ),
    }


def _run(segment: Segment, name: str, row: int) -> Array:
    data, offsets = segment.columns[name]
    return data[offsets[row] : offsets[row + 1]]


def item_at(segment: Segment, row: int, steps: slice = slice(None)) -> Item:
    segment.file.check_size()  # an iterator may outlive the check that its snapshot had
    rows, times = np.array([row]), None
    if "times" in segment.columns and len(kind := _run(segment, "time_type", row)):
        times = _run(segment, "times", row)[steps].view(kind.tobytes().decode()).copy()
    values = source_of(segment).series.series(row)[steps].copy()
    (label,), (metadata,) = segment.labels_at(rows), segment.metadata_at(rows)
    return Item(segment.ids_at(rows).item(0), values, label, metadata, times)


def items_by_id(parts: tuple[Part, ...]) -> Iterator[Item]:
    """In order of id, so that the order does not depend on the database's history."""
    if not parts:
        return
    for part in parts:
        part.segment.file.check_size()
    rows = [
        np.arange(segment.rows) if live is None else np.flatnonzero(live) for segment, live in parts
    ]
    segments = [part.segment for part in parts]
    ordered = by_id(segments, rows)
    for at, row in zip(ordered.segments, ordered.rows, strict=True):
        yield item_at(segments[at], row)
