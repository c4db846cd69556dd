"""Reads any Parquet table for detection.py, and writes a long table for io/writing.py."""

import json
from collections.abc import Iterator
from typing import IO, Any

import numpy as np

from mtsindex.extras import optional
from mtsindex.io.formats.exports import (
    EXPORT_KEY,
    Note,
    Staged,
    names_of,
    refusing_damage,
    restored,
)
from mtsindex.io.records import CHUNK_BYTES, Context, Record, listing
from mtsindex.io.tables.cells import pa
from mtsindex.io.tables.frames import read_batches, rows_per_chunk

pq = optional("pyarrow.parquet", "io")

_NATIVE_TIMES = {
    np.dtype(name).str
    for name in ("f8", *(f"{kind}8[{unit}]" for kind in "Mm" for unit in ("s", "ms", "us", "ns")))
}


def read(file: IO[bytes], context: Context) -> Iterator[Record]:
    try:
        parquet = pq.ParquetFile(file, buffer_size=1 << 16, pre_buffer=False)
        schema = parquet.schema_arrow
        batches = parquet.iter_batches(rows_per_chunk(len(schema)), use_threads=False)
        heading = (schema.metadata or {}).get(EXPORT_KEY.encode())
        names = names_of(heading, context) if heading else None
        own = _own_columns(list(names or ()))
        if heading and own[-1] in schema.names:
            yield from _exported(batches, schema, own, names, context)
        else:
            yield from read_batches(batches, context)
    except pa.ArrowException as error:
        raise context.error(f"it cannot be read as Parquet: {error}") from error


def _own_columns(channels: list[str]) -> list[str]:
    """What an export calls its id, label, time and notes, beside channels of these names."""
    own = []
    for name in ("id", "label", "time", EXPORT_KEY):
        while name in channels:
            name += "_"
        own.append(name)
    return own


def _exported(
    batches: Iterator[Any], schema: Any, own: list[str], written: Any, context: Context
) -> Iterator[Record]:
    """An item's note is on its first row. Where a column was edited since, the column counts."""
    rest = [field for field in schema if field.name not in own]
    channels = [x.name for x in rest if pa.types.is_floating(x.type) or pa.types.is_integer(x.type)]
    if others := [field.name for field in rest if field.name not in channels]:
        context.remark(f"Left out: {listing(others)}.", always=True)
    is_numbered = written is None and all(map(str.isdecimal, channels))
    channels = sorted(channels, key=int) if is_numbered else channels
    names = None if is_numbered else tuple(channels)
    note, values, times = None, [], []
    with refusing_damage(context):
        for batch in batches:
            chunk = np.column_stack([batch[name].to_numpy(False) for name in channels])
            stamps = batch[own[2]] if own[2] in schema.names else pa.nulls(len(batch), pa.int64())
            stamps = stamps.fill_null(pa.scalar(0, stamps.type)).to_numpy()
            notes, row = batch[own[3]], 0
            shown = {
                key: batch[name]
                for key, name in zip(("id", "label"), own, strict=False)
                if name in schema.names
            }
            while row < len(chunk):
                if note is None:
                    note = json.loads(notes[row].as_py())
                    left, cells = max(1, note["steps"]), {key: x[row] for key, x in shown.items()}
                    note |= _edits(note, cells, own[2] in schema.names, names == written)
                values.append(chunk[row : row + left])
                times.append(stamps[row : row + left])
                row, left = row + len(values[-1]), left - len(values[-1])
                if any(column[row - 1] != cells[key] for key, column in shown.items()):
                    raise ValueError("the item's rows differ in id or label")
                if not left:
                    yield restored(note, np.concatenate(values), np.concatenate(times), names)
                    note, values, times = None, [], []
        if note is not None:
            raise ValueError("the last item is cut short")


def _edits(note: Note, cells: dict[str, Any], has_times: bool, same_channels: bool) -> Note:
    """What the columns now say, where that is not what `write` made of the note."""
    edits: Note = {} if "label" in cells else {"label": None}
    for key, cell in cells.items():
        value = cell.as_py()
        if value != note[key] and value != _text(note[key]):
            edits[key] = value
    if not has_times:
        edits["times"] = None
    if not same_channels:
        note.pop("filled", None)
    return edits


def write(staged: Staged, file: IO[bytes]) -> None:
    channels = list(staged.names or map(str, range(staged.channels)))
    own = _own_columns(channels)
    # Times of several types, or in a unit that Parquet lacks, are written as their bits.
    native = len(staged.time_types) == 1 and staged.time_types <= _NATIVE_TIMES
    time_type = np.dtype(min(staged.time_types) if native else np.int64)
    value_type = np.float32 if staged.all_float32 else np.float64
    ids, labels = _column(staged.ids), _column(staged.labels)
    types = [ids.type, labels.type, pa.from_numpy_dtype(time_type)]
    if time_type.kind == "M" and staged.all_zoned:
        types[2] = pa.timestamp(types[2].unit, "UTC")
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
                pa.array(
                    times.view(time_type), types[2], mask=~np.array(staged.timed[items])[owners]
                ),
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
    return pa.array(list(map(_text, entries)), pa.string())


def _text(entry: Any) -> str | None:
    return None if entry is None else str(entry).encode(errors="replace").decode()
