"""A segment: immutable rows and their index, mapped from one file."""

import zlib
from collections.abc import Iterator, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from mtsstore.arrays import Array, Ragged, frozen, is_well_formed
from mtsstore.fields.ids import CountedIds, StoredIds
from mtsstore.fields.table import Fields
from mtsstore.files.arrayfile import ArrayFile
from mtsstore.files.system import is_cut_short
from mtsstore.limits import Limits
from mtsstore.segments.cache import Cache
from mtsstore.segments.rows import Rows


def columns_in(arrays: Mapping[str, Array]) -> Mapping[str, Ragged]:
    return MappingProxyType(
        {
            name: Ragged(data, arrays[f"offsets/{name}"])
            for name, data in _under("data/", arrays).items()
        }
    )


def _under(prefix: str, arrays: Mapping[str, Array]) -> dict[str, Array]:
    return {name[len(prefix) :]: array for name, array in arrays.items() if name.startswith(prefix)}


class Segment:
    """Safe from any thread, and usable after its file is removed or its store closed."""

    def __init__(self, file: ArrayFile, rows: int, first_id: int | None, cache: Cache) -> None:
        self.file = file
        self.name = file.path.stem
        self.rows, self.first_id = rows, first_id
        self.memo: dict[Any, Any] = {}
        arrays = file.arrays
        try:
            self.columns = columns_in(arrays)
            codes = Ragged(arrays["fields/codes"], arrays["fields/offsets"])
            entries = Ragged(arrays["entries/text"], arrays["entries/offsets"])
            self.id_table = (
                StoredIds(arrays["ids"], arrays.get("id_order"))
                if first_id is None
                else CountedIds(first_id, rows)
            )
        except KeyError as error:
            raise file.damage(f"it lacks the array {error}") from None
        if len(self.id_table) != rows or not (
            all(is_well_formed(column, rows) for column in (codes, *self.columns.values()))
            and is_well_formed(entries, len(entries.offsets) - 1)
        ):
            raise file.damage(f"its arrays do not describe {rows} rows")
        self.index: Mapping[str, Array] = MappingProxyType(_under("index/", arrays))
        self.field_table = Fields(codes, entries, file.damage)
        self._shelf = cache.shelf(file)
        # Not a method: `memo` holds it, and a cycle would keep a removed file mapped.
        self.derived = self._shelf.get

    def __repr__(self) -> str:
        return f"<Segment {self.name} of {self.rows} rows>"

    @property
    def ids(self) -> Array:
        return self.id_table.array

    def ids_at(self, rows: Array) -> Array:
        return self.id_table.at(rows)

    def labels_at(self, rows: Array) -> list[Any]:
        """None where an item has no label."""
        return self.field_table.labels_at(rows)

    def metadata_at(self, rows: Array) -> list[dict[str, Any]]:
        return self.field_table.metadata_at(rows)

    def is_cut_short(self) -> bool:
        """Whether its file, or a cache that it has mapped, was truncated since it was opened."""
        shelf = self._shelf
        return is_cut_short(self.file.buffer) or (bool(shelf.results) and shelf.is_cut_short())

    def as_rows(self) -> Rows:
        return Rows(self.ids, self.field_table.coded, self.columns)

    def fill(self, limits: Limits) -> float:
        column_bytes = sum(column.data.nbytes for column in self.columns.values())
        return limits.fill(self.rows, column_bytes, self.field_table.nbytes)


class Part(NamedTuple):
    """A segment and which of its rows count; None for all of them."""

    segment: Segment
    live: Array | None

    def verified_rows(self) -> Iterator[Rows]:
        """For copying: unchecked damage would pass into a file with fresh checksums."""
        self.segment.file.verify()
        return self.segment.as_rows().pieces(self.live)


class Entry(NamedTuple):
    """A segment in the catalog."""

    rows: int
    size: int
    first_id: int | None  # of automatic ids; None if the file holds the ids
    deleted: bytes | None = None  # a compressed bitmap

    def live(self) -> Array | None:
        if self.deleted is None:
            return None
        bits = np.frombuffer(zlib.decompress(self.deleted), np.uint8)
        return frozen(np.unpackbits(bits, count=self.rows) == 0)

    def with_live(self, live: Array) -> "Entry":
        bitmap = None if live.all() else zlib.compress(np.packbits(~live).tobytes(), 1)
        return self._replace(deleted=bitmap)
