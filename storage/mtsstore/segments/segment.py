"""Reading a segment from its mapped file. catalog/opened.py and refs.py open them."""

import copy
import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from mtsstore.arrays import Array, Ragged, frozen_copy, is_well_formed
from mtsstore.errors import CorruptionError
from mtsstore.fields.ids import AutomaticIds, Id, StoredIds
from mtsstore.fields.table import FieldTable
from mtsstore.fields.updates import unpack_updates, updated
from mtsstore.files.arrayfile import SALVAGE, ArrayFile
from mtsstore.files.system import is_truncated
from mtsstore.limits import Limits
from mtsstore.segments.cache import Cache, SegmentCache

_IDS_SHOWN = 20
NOTHING = frozen_copy(np.empty(0, np.uint8))  # what an absent column holds


def is_structure(name: str, array: Array) -> bool:
    """Whether no row can be read without this array, so that the parity block must cover it."""
    return not name.startswith("data/") and not (name.startswith("index/") and array.nbytes > 64)


def damaged_items(place: object, ids: Sequence[Id]) -> CorruptionError:
    listed = ", ".join(map(repr, ids[:_IDS_SHOWN]))
    more = f" and {len(ids) - _IDS_SHOWN:,} more" * (len(ids) > _IDS_SHOWN)
    error = CorruptionError(
        f"{place} is damaged where it holds the item{'s' * (len(ids) > 1)} {listed}{more}. "
        "Restore the database from a backup, delete or replace what is damaged, "
        "or copy out all that is intact with " + SALVAGE + "."
    )
    error.ids = ids
    return error


class Segment:
    """Safe from any thread, and usable after its file is removed or its store closed.

    Opening checks the structure. Columns and the index are checked as they are read.
    """

    updates: bytes | None = None  # to its labels and metadata; see fields/updates.py

    def __init__(self, file: ArrayFile, rows: int, first_id: int | None, cache: Cache) -> None:
        self.file = file
        self.name = file.path.stem
        self.rows, self.first_id = rows, first_id
        self.memo: dict[Any, Any] = {}  # for callers to keep what they compute from it
        self.lost_rows: list[int] = []  # those that were damaged before this file was built
        arrays = {key: file.checked(key) for key, x in file.arrays.items() if is_structure(key, x)}
        try:
            self.unchecked = columns_in(file.arrays | arrays)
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
            all(is_well_formed(column, rows) for column in (codes, *self.unchecked.values()))
            and is_well_formed(entries, len(entries.offsets) - 1)
        ):
            raise file.damage(f"its arrays do not describe {rows} rows")
        self.index: Mapping[str, Array] = _Index(file)
        self.stored_fields = FieldTable(codes, entries, file.damage)
        self._fields: FieldTable | None = self.stored_fields  # with `updates`; made on first use
        self.field_bytes = self.stored_fields.nbytes  # the memory that a merge needs for them
        self.cache = cache  # shared by all the segments of a database
        self._cache = SegmentCache(cache, file)
        # Callers put this in `memo`. A method would make a cycle, and keep the file mapped.
        self.derived = self._cache.get

    def __repr__(self) -> str:
        return f"<Segment {self.name} of {self.rows} rows>"

    def with_updates(self, updates: bytes | None) -> Self:
        """The same rows, memo and caches, with changed labels and metadata."""
        if updates == self.updates:
            return self
        changed = copy.copy(self)
        changed.updates, changed._fields = updates, None if updates else self.stored_fields
        return changed

    @property
    def field_table(self) -> FieldTable:
        if self._fields is None:
            rows = updated(self.stored_fields, unpack_updates(self.updates))
            self._fields = FieldTable.of(rows, self.file.damage)
        return self._fields

    def size(self, column: str, row: int) -> int:
        """How many elements a row has in a column."""
        found = self.unchecked.get(column)
        return found.offsets.item(row + 1) - found.offsets.item(row) if found else 0

    def read(self, column: str, row: int, start: int = 0, stop: int | None = None) -> Array:
        """Elements `start:stop`, which it must have, of one row. Only their blocks are checked."""
        if column not in self.unchecked:
            return NOTHING
        data, offsets = self.unchecked[column]
        first, size = offsets.item(row), data.itemsize
        start, stop = first + start, offsets.item(row + 1) if stop is None else first + stop
        damaged = self.file.damaged_spans(f"data/{column}", start * size, stop * size)
        if damaged or row in self.lost_rows:
            raise self.damage_to(np.array([row]))
        return data[start:stop]

    def column(self, name: str, live: Array | None = None) -> Ragged:
        """A whole column. Damaged rows are an error if they are `live`, and else read as zeros."""
        data, offsets = self.unchecked[name]
        if len(damaged := self.damaged_rows(name)):
            if len(needed := damaged if live is None else damaged[live[damaged]]):
                raise self.damage_to(needed)
            data = data.copy()
            for row in damaged:
                data[offsets[row] : offsets[row + 1]] = 0
            data.flags.writeable = False
        return Ragged(data, offsets)

    def damaged_rows(self, *columns: str) -> Array:
        """The rows that have bytes in a damaged block of any of these columns."""
        found = set(self.lost_rows)
        for name in self.unchecked.keys() & columns:
            data, offsets = self.unchecked[name]
            for start, stop in self.file.damaged_spans(f"data/{name}"):
                ends = start // data.itemsize, (stop - 1) // data.itemsize
                first, last = offsets.searchsorted(ends, "right") - 1
                found.update(x for x in range(first, last + 1) if offsets[x] < offsets[x + 1])
        return np.array(sorted(found), np.int64)

    def damage_to(self, rows: Array) -> CorruptionError:
        place = "The catalog" if self.lost_rows else self.file.path
        return damaged_items(place, self.ids_at(rows).tolist())

    def ids_at(self, rows: Array) -> Array:
        return self.id_table.at(rows)

    def labels_at(self, rows: Array) -> list[Any]:
        """None where an item has no label."""
        return self.field_table.labels_at(rows)

    def metadata_at(self, rows: Array) -> list[dict[str, Any]]:
        return [dict(metadata) for _, metadata in self.field_table.uncopied_fields(rows)]

    def check_size(self) -> None:
        """Raise if its file was truncated since it was opened, as reading it would be fatal."""
        self.file.check_size()

    def is_truncated(self) -> bool:
        """Whether its file, or a cache that it has mapped, was truncated since it was opened."""
        cache = self._cache
        return is_truncated(self.file.buffer) or (bool(cache.results) and cache.is_truncated())

    def fullness(self, limits: Limits) -> float:
        column_bytes = sum(column.data.nbytes for column in self.unchecked.values())
        return limits.fullness(self.rows, column_bytes, self.field_bytes)


class _Index(Mapping[str, Array]):
    """A segment's index arrays. Reading a damaged one raises a CorruptionError."""

    def __init__(self, file: ArrayFile) -> None:
        self._file, self._names = file, list(_with_prefix("index/", file.arrays))

    def __getitem__(self, name: str) -> Array:
        return self._file.checked(f"index/{name}")

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


class Part(NamedTuple):
    """A segment and a mask of its live rows, those not deleted or filtered out; None for all."""

    segment: Segment
    live: Array | None

    def row_of(self, id: Id) -> int | None:
        row = self.segment.id_table.row_of(id)
        return row if row is None or self.live is None or self.live[row] else None

    def live_ids(self) -> Array:
        return self.segment.id_table.array[self.live_mask()]

    def live_mask(self) -> Array:
        return np.ones(self.segment.rows, bool) if self.live is None else self.live


def live_count(part: Part) -> int:
    return part.segment.rows if part.live is None else int(np.count_nonzero(part.live))


class SegmentInfo(NamedTuple):
    """What the catalog says about a segment."""

    rows: int
    size: int  # of the file, in bytes
    first_id: int | None  # of automatic ids; None if the file holds the ids
    is_tail: bool = False
    deleted: bytes | None = None  # a compressed bitmap
    updates: bytes | None = None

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
    return {name: Ragged(data, arrays[f"offsets/{name}"]) for name, data in found}


def _with_prefix(prefix: str, arrays: Mapping[str, Array]) -> dict[str, Array]:
    return {name[len(prefix) :]: array for name, array in arrays.items() if name.startswith(prefix)}
