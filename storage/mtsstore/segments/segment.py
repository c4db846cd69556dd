"""Reading a segment from its mapped file. catalog/opened.py and refs.py open them."""

import zlib
from collections.abc import Iterator, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from mtsstore.arrays import Array, Ragged, frozen_copy, is_well_formed
from mtsstore.fields.ids import AutomaticIds, StoredIds
from mtsstore.fields.table import FieldTable
from mtsstore.files.arrayfile import ArrayFile
from mtsstore.files.system import is_truncated
from mtsstore.limits import Limits
from mtsstore.segments.cache import Cache, SegmentCache
from mtsstore.segments.rows import Rows


class Segment:
    """Safe from any thread, and usable after its file is removed or its store closed."""

    def __init__(self, file: ArrayFile, rows: int, first_id: int | None, cache: Cache) -> None:
        self.file = file
        self.name = file.path.stem
        self.rows, self.first_id = rows, first_id
        self.memo: dict[Any, Any] = {}  # for callers to keep what they compute from it
        arrays = file.arrays
        try:
            self.columns = columns_in(arrays)
            codes = Ragged(arrays["fields/codes"], arrays["fields/offsets"])
            entries = Ragged(arrays["entries/text"], arrays["entries/offsets"])
            self.id_table = (
                StoredIds(arrays["ids"], arrays.get("id_order"))
                if first_id is None
                else AutomaticIds(first_id, rows)
            )
        except KeyError as error:
            raise file.damage(f"it lacks the array {error}") from None
        if len(self.id_table) != rows or not (
            all(is_well_formed(column, rows) for column in (codes, *self.columns.values()))
            and is_well_formed(entries, len(entries.offsets) - 1)
        ):
            raise file.damage(f"its arrays do not describe {rows} rows")
        self.index: Mapping[str, Array] = MappingProxyType(_with_prefix("index/", arrays))
        self.field_table = FieldTable(codes, entries, file.damage)
        self._cache = SegmentCache(cache, file)
        # Callers put this in `memo`. A method would make a cycle, and keep the file mapped.
        self.derived = self._cache.get

    def __repr__(self) -> str:
        return f"<Segment {self.name} of {self.rows} rows>"

    def ids_at(self, rows: Array) -> Array:
        return self.id_table.at(rows)

    def labels_at(self, rows: Array) -> list[Any]:
        """None where an item has no label."""
        return self.field_table.labels_at(rows)

    def metadata_at(self, rows: Array) -> list[dict[str, Any]]:
        return [dict(metadata) for _, metadata in self.field_table.uncopied_fields(rows)]

    def is_truncated(self) -> bool:
        """Whether its file, or a cache that it has mapped, was truncated since it was opened."""
        cache = self._cache
        return is_truncated(self.file.buffer) or (bool(cache.results) and cache.is_truncated())

    def fullness(self, limits: Limits) -> float:
        column_bytes = sum(column.data.nbytes for column in self.columns.values())
        return limits.fullness(self.rows, column_bytes, self.field_table.nbytes)


class Part(NamedTuple):
    """A segment and a mask of its live rows, those not deleted or filtered out; None for all."""

    segment: Segment
    live: Array | None

    def verified_rows(self) -> Iterator[Rows]:
        """For copying: unchecked damage would pass into a file with fresh checksums."""
        segment = self.segment
        segment.file.verify()
        rows = Rows(segment.id_table.array, segment.field_table.coded, segment.columns)
        return rows.chunks(self.live)


def live_count(part: Part) -> int:
    return part.segment.rows if part.live is None else int(np.count_nonzero(part.live))


class SegmentInfo(NamedTuple):
    """What the catalog says about a segment."""

    rows: int
    size: int  # of the file, in bytes
    first_id: int | None  # of automatic ids; None if the file holds the ids
    deleted: bytes | None = None  # a compressed bitmap

    def live(self) -> Array | None:
        if self.deleted is None:
            return None
        bits = np.frombuffer(zlib.decompress(self.deleted), np.uint8)
        return frozen_copy(np.unpackbits(bits, count=self.rows) == 0)

    def with_live(self, live: Array) -> "SegmentInfo":
        bitmap = None if live.all() else zlib.compress(np.packbits(~live).tobytes(), 1)
        return self._replace(deleted=bitmap)


def columns_in(arrays: Mapping[str, Array]) -> Mapping[str, Ragged]:
    found = _with_prefix("data/", arrays).items()
    return MappingProxyType({name: Ragged(data, arrays[f"offsets/{name}"]) for name, data in found})


def _with_prefix(prefix: str, arrays: Mapping[str, Array]) -> dict[str, Array]:
    return {name[len(prefix) :]: array for name, array in arrays.items() if name.startswith(prefix)}
