"""Cuts pandas, Polars and Arrow tables into chunks, for the readers in formats/."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from mtsindex.io.records import CHUNK_BYTES, Context, Record, composed
from mtsindex.io.tables import table_reader
from mtsindex.io.tables.cells import pa
from mtsindex.io.tables.chunks import Chunk

_UNNAMED_INDEX = re.compile(r"__(index_level_\d+|null_dask_index)__")


def read(frame: Any, context: Context, *, named: bool = True) -> Iterator[Record]:
    try:
        if hasattr(frame, "iloc"):
            frame = frame.to_timestamp() if hasattr(frame.index, "to_timestamp") else frame
            table = pa.Table.from_pandas(frame.rename(columns=str), nthreads=1)
        else:
            table = pa.table(frame)
    except (pa.ArrowException, ValueError, TypeError, OverflowError) as error:
        raise context.error(
            f"it is not a table of plain columns ({error}). Give each column one type and its "
            "own name, and each step its own row."
        ) from error
    batches = table.combine_chunks().to_batches(rows_per_chunk(table.num_columns))
    yield from read_batches(batches, context, named=named)


def read_batches(
    batches: Iterable[Any], context: Context, *, named: bool = True
) -> Iterator[Record]:
    return table_reader.read(_chunks(batches, context, named), context)


def rows_per_chunk(columns: int) -> int:
    return max(256, CHUNK_BYTES // (8 * max(columns, 1)))


def _chunks(batches: Iterable[Any], context: Context, named: bool) -> Iterator[Chunk]:
    """pandas saves an index as last columns, or as a range. It comes first here."""
    done, index = 0, None
    for batch in batches:
        if index is None:
            index = (batch.schema.pandas_metadata or {}).get("index_columns", [])
            index = [each for each in index if isinstance(each, dict) or each in batch.schema.names]
        levels = {}
        for level in index:
            if isinstance(level, str):
                levels[level], batch = batch[level], batch.drop_columns([level])
            elif level["name"] is not None and level["name"] not in batch.schema.names:
                first, step = level["start"] + done * level["step"], level["step"]
                levels[str(level["name"])] = pa.array(range(first, first + len(batch) * step, step))
        for at, (name, column) in enumerate(levels.items()):
            if _UNNAMED_INDEX.fullmatch(name) and len(levels) == 1:
                if not pa.types.is_temporal(column.type):  # it only counts the rows
                    levels = {}
                    break
                name = name if "time" in batch.schema.names else "time"
            batch = batch.add_column(at, name, column)
        names = [
            "" if _UNNAMED_INDEX.fullmatch(each) else composed(each) for each in batch.schema.names
        ]
        if len(batch):
            yield Chunk(batch, names if named else None, context, done, range(len(levels)))
        done += len(batch)
