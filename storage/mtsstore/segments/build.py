"""Writing segments, for store.py and merges. Any process that sees the folder can do it."""

import secrets
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mtsstore.arrays import Array, Ragged
from mtsstore.errors import StorageError
from mtsstore.fields.table import FieldTableBuilder
from mtsstore.files.arrayfile import MemoryArrays
from mtsstore.files.arraywriter import ArrayWriter
from mtsstore.files.leases import lease_path
from mtsstore.files.system import Files, storage_errors
from mtsstore.limits import CHUNK_BYTES, Limits
from mtsstore.segments.copying import Rewriter, stored_columns
from mtsstore.segments.rows import Batch, Rows, check_batches
from mtsstore.segments.segment import columns_in, is_structure

SEGMENTS = "segments"  # the folder, within a database's

Properties = Mapping[str, Any]
Indexer = Callable[[Mapping[str, Ragged], Properties], Mapping[str, Array]]


def no_index(columns: Mapping[str, Ragged], properties: Properties) -> dict[str, Array]:
    """The indexer of a segment that is never searched."""
    return {}


class BuiltSegment(NamedTuple):
    """A durable segment file that is not yet in the catalog."""

    name: str
    rows: int
    size: int
    ids: Array | None  # None: automatic
    dtypes: Mapping[str, str]


class Builder(NamedTuple):
    """Builds the segments of a merge or a *load*, a write too big to stay unsealed. It pickles."""

    files: Files
    folder: Path
    lease: str  # the name of the lease that protects the files; see files/leases.py
    indexer: Indexer
    limits: Limits
    rewriter: Rewriter = stored_columns

    def build(self, batches: Iterable[Batch], properties: Properties) -> list[BuiltSegment]:
        """Write segments for `Store.publish`. Running it again is harmless."""
        return self.write(self.while_leased(check_batches(batches)), properties)

    def while_leased(self, source: Iterable[Rows]) -> Iterator[Rows]:
        """Pass rows on, but raise if the load was cancelled or this machine cannot see it."""
        for rows in source:
            with storage_errors("read", self.folder):
                leased = self.files.exists(lease_path(self.folder, self.lease))
            if not leased:
                raise StorageError(
                    f"This process sees no load in progress in {self.folder}. Either it was "
                    "cancelled, or the folder must be shared with every worker, at the same path."
                )
            yield rows

    def write(self, source: Iterable[Rows], properties: Properties) -> list[BuiltSegment]:
        nbytes = min(CHUNK_BYTES, self.limits.segment_bytes // 4)
        chunks = (chunk for rows in source for chunk in rows.chunks(nbytes=nbytes))
        built = []
        chunk = next(chunks, None)
        while chunk is not None:
            name = f"{self.lease}-{secrets.token_hex(6)}"
            path = segment_path(self.folder, name)
            with closing(ArrayWriter(self.files, path, self.folder.parent)) as file:
                writer = _SegmentWriter(file)
                while chunk is not None and writer.fullness(self.limits) < 1:
                    room = self.limits.segment_rows - writer.rows
                    if chunk.size > room:
                        writer.append(chunk.take(0, room))
                        chunk = chunk.take(room, chunk.size)
                    else:
                        writer.append(chunk)
                        chunk = next(chunks, None)
                built.append(writer.finish(name, self.indexer, properties))
        with storage_errors("write", self.folder):
            self.files.sync_folder(self.folder)
        return built


def build_in_memory(
    name: str, rows: Rows, indexer: Indexer, properties: Properties
) -> MemoryArrays:
    """One segment's arrays. The first search after each small write waits for this."""
    arrays = MemoryArrays(Path(name))
    writer = _SegmentWriter(arrays)
    writer.append(rows)
    writer.finish(name, indexer, properties)
    return arrays


def segment_path(folder: Path, name: str) -> Path:
    return folder / f"{name}.seg"


class _SegmentWriter:
    """One segment while rows are still arriving."""

    def __init__(self, file: ArrayWriter | MemoryArrays) -> None:
        self.rows = 0
        self._file = file
        self._column_bytes = 0
        self._ids: list[Array] = []
        self._fields = FieldTableBuilder()
        self._lengths: dict[str, list[tuple[int, Array]]] = {}  # (first row, lengths from there)

    def fullness(self, limits: Limits) -> float:
        return limits.fullness(self.rows, self._column_bytes, self._fields.nbytes)

    def append(self, rows: Rows) -> None:
        biggest_first = sorted(rows.columns.items(), key=lambda item: -item[1].data.nbytes)
        for name, (data, offsets) in biggest_first:
            self._file.append(f"data/{name}", data)
            self._lengths.setdefault(name, []).append((self.rows, np.diff(offsets)))
        if rows.ids is not None:
            self._ids.append(rows.ids)
        self._fields.append(rows.fields)
        self.rows += rows.size
        self._column_bytes += rows.nbytes

    def finish(self, name: str, indexer: Indexer, properties: Properties) -> BuiltSegment:
        file = self._file
        for column, runs in self._lengths.items():
            lengths = np.zeros(self.rows + 1, np.int64)
            for first, run in runs:
                lengths[first + 1 : first + 1 + len(run)] = run
            self._put(f"offsets/{column}", lengths.cumsum())
        ids = np.concatenate(self._ids) if self._ids else None
        if ids is not None:
            self._put("ids", ids)
            if (ids[1:] < ids[:-1]).any():
                self._put("id_order", np.argsort(ids, kind="stable"))
        codes, entries = self._fields.finish()
        self._put("fields/codes", codes.data)
        self._put("fields/offsets", codes.offsets)
        self._put("entries/text", entries.data)
        self._put("entries/offsets", entries.offsets)
        columns = columns_in(file.mapped())
        for key, array in indexer(columns, properties).items():
            self._put(f"index/{key}", np.asarray(array))
        dtypes = {column: data.dtype.str for column, (data, _) in columns.items()}
        return BuiltSegment(name, self.rows, file.finish(), ids, dtypes)

    def _put(self, name: str, array: Array) -> None:
        self._file.put(name, array, repairable=is_structure(name, array))
