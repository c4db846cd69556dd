"""Cuts pandas, Polars and Arrow tables into chunks, for detection.py and parquet.py."""

from collections.abc import Iterable, Iterator
from typing import Any

from mtsindex.io.records import CHUNK_BYTES, Context, Record
from mtsindex.io.tables import table_reader
from mtsindex.io.tables.cells import pa
from mtsindex.io.tables.chunks import ArrowChunk


def read(frame: Any, context: Context) -> Iterator[Record]:
    try:
        table = pa.table(_with_index(frame) if hasattr(frame, "iloc") else frame)
    except (pa.ArrowException, ValueError, TypeError) as error:
        raise context.error(
            f"it is not a table of plain columns ({error}). Give each column one type and its "
            "own name, and each step its own row."
        ) from error
    batches = table.combine_chunks().to_batches(rows_per_chunk(table.num_columns))
    yield from table_reader.read(arrow_chunks(batches, context), context)


def rows_per_chunk(columns: int) -> int:
    return max(256, CHUNK_BYTES // (8 * max(columns, 1)))


def arrow_chunks(batches: Iterable[Any], context: Context) -> Iterator[ArrowChunk]:
    done = 0
    for batch in batches:
        if batch.num_rows:
            yield ArrowChunk(batch, done, context)
        done += batch.num_rows


def _with_index(frame: Any) -> Any:
    """An index that has a name or holds times becomes columns. Any other only counts rows."""
    if hasattr(frame.index, "to_timestamp"):
        frame = frame.to_timestamp()
    if not any(frame.index.names) and frame.index.dtype.kind in "Mm":
        frame = frame.rename_axis("time")
    meaningful = any(name is not None and name not in frame.columns for name in frame.index.names)
    return frame.reset_index(drop=not meaningful).rename(columns=str)
