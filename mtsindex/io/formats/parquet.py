"""Reads any Parquet table for detection.py, and writes a long table for io/writing.py."""

import json
from collections.abc import Iterator
from typing import IO, Any

import numpy as np

from mtsindex.extras import optional
from mtsindex.io.formats.exports import EXPORT_KEY, Staged, names_of, refusing_damage, restored
from mtsindex.io.records import CHUNK_BYTES, Context, Record
from mtsindex.io.tables import table_reader
from mtsindex.io.tables.cells import pa
from mtsindex.io.tables.frames import arrow_chunks, rows_per_chunk

pq = optional("pyarrow.parquet", "io")

_NOTE, _TIME, _CHANNELS = -1, 2, slice(3, -1)  # an export has id, label, time, channels and notes
_NATIVE_TIMES = {
    np.dtype(name).str
    for name in ("f8", *(f"{kind}8[{unit}]" for kind in "Mm" for unit in ("s", "ms", "us", "ns")))
}


def read(file: IO[bytes], context: Context) -> Iterator[Record]:
    try:
        parquet = pq.ParquetFile(file, buffer_size=1 << 16, pre_buffer=False)
        schema = parquet.schema_arrow
        batches = parquet.iter_batches(rows_per_chunk(len(schema)), use_threads=False)
        if heading := (schema.metadata or {}).get(EXPORT_KEY.encode()):
            yield from _exported(batches, names_of(heading, context), context)
        else:
            yield from table_reader.read(arrow_chunks(batches, context), context)
    except pa.ArrowException as error:
        raise context.error(f"it cannot be read as Parquet: {error}") from error


def _exported(batches: Iterator[Any], names: Any, context: Context) -> Iterator[Record]:
    """An item's note is on its first row."""
    note, values, times = None, [], []
    with refusing_damage(context):
        for batch in batches:
            chunk = np.column_stack([column.to_numpy() for column in batch.columns[_CHANNELS]])
            stamps = batch.column(_TIME)
            stamps = stamps.fill_null(pa.scalar(0, stamps.type)).to_numpy()
            notes, row = batch.columns[_NOTE], 0
            while row < len(chunk):
                if note is None:
                    note = json.loads(notes[row].as_py())
                    left = max(1, note["steps"])
                values.append(chunk[row : row + left])
                times.append(stamps[row : row + left])
                row, left = row + len(values[-1]), left - len(values[-1])
                if not left:
                    yield restored(note, np.concatenate(values), np.concatenate(times), names)
                    note, values, times = None, [], []
        if note is not None:
            raise ValueError("the last item is cut short")


def write(staged: Staged, file: IO[bytes]) -> None:
    channels = list(staged.names or map(str, range(staged.channels)))
    own = []
    for name in ("id", "label", "time", EXPORT_KEY):
        while name in channels:
            name += "_"
        own.append(name)
    # Times of several types, or in a unit that Parquet lacks, are written as their bits.
    native = len(staged.time_types) == 1 and staged.time_types <= _NATIVE_TIMES
    time_type = np.dtype(min(staged.time_types) if native else np.int64)
    value_type = np.float32 if staged.all_float32 else np.float64
    ids, labels = _column(staged.ids), _column(staged.labels)
    types = [ids.type, labels.type, pa.from_numpy_dtype(time_type)]
    types += [pa.from_numpy_dtype(value_type)] * len(channels) + [pa.string()]
    fields = zip([*own[:3], *channels, own[3]], types, strict=True)
    schema = pa.schema(fields, {EXPORT_KEY: staged.heading()})
    with pq.ParquetWriter(file, schema, use_dictionary=own[:2]) as writer:
        for items, notes, edges, values, times in staged.groups(4 * CHUNK_BYTES):
            owners = np.repeat(np.arange(len(notes)), np.diff(edges))
            later = np.diff(owners, prepend=-1) == 0
            columns = [
                ids[items].take(owners),
                labels[items].take(owners),
                pa.array(times.view(time_type), mask=~np.array(staged.timed[items])[owners]),
                *values.T.astype(value_type, order="C"),
                pa.array(notes, pa.string()).take(pa.array(owners, mask=later)),
            ]
            writer.write_table(pa.table(columns, schema=schema))


def _column(entries: list[Any]) -> Any:
    """In their own type if they share one. The notes have the exact values either way."""
    kinds = {type(each) for each in entries if each is not None}
    is_int64 = kinds == {int} and all(-(2**63) <= (each or 0) < 2**63 for each in entries)
    if is_int64 or kinds in ({float}, {bool}):
        return pa.array(entries)
    texts = [None if each is None else str(each).encode(errors="replace") for each in entries]
    return pa.array(texts, pa.string())
