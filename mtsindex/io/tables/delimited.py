"""Cuts CSV, TSV and other delimited text into chunks. formats/detection.py calls it."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice, pairwise, repeat
from typing import IO, Any

import numpy as np

from mtsindex.errors import option
from mtsindex.extras import optional
from mtsindex.io.records import CHUNK_BYTES, Context, Record
from mtsindex.io.tables import table_reader
from mtsindex.io.tables.cells import pa, pc, strings
from mtsindex.io.tables.chunks import TextChunk
from mtsindex.io.tables.dialect import HEAD_LINES, Dialect, find_dialect, split
from mtsindex.io.tables.roles import rows_may_be_series

_EMPTY = ' \t,;|"\x1a\u00a0\ufeff'  # a spreadsheet saves an empty row as its delimiters
_EMPTY_LINE = re.compile(f"\n[{_EMPTY}]*+\n")
_OPEN_QUOTE = re.compile(r'(?:^|[,;\t| ])"(?:[^"]|"")*+$')
_TOTAL = re.compile(r'"?((grand )?totals?|sum|average|mean):?', re.I)
_MAX_CELL_LINES = 1000


def read(text: IO[str], context: Context) -> Iterator[Record]:
    try:
        yield from table_reader.read(_chunks(text, context), context)
    except csv.Error as error:
        raise context.error(f"it is not a table: {error}.") from error


def _chunks(text: IO[str], context: Context) -> Iterator[TextChunk]:
    pieces = _rows_of_text(text, context)
    lines, numbers = next(pieces, ([], []))
    if not lines:
        raise context.error("it is empty. Leave it out.")
    dialect = find_dialect(lines, numbers, context)
    names, width = dialect.names, dialect.width
    if names is None and rows_may_be_series(context):
        width = max(len(split(line, dialect.delimiter)) for line in lines[dialect.first :])
    head = lines[dialect.first :], numbers[dialect.first :]
    for piece, following in pairwise(chain([head], pieces, [None])):
        assert piece is not None
        lines, numbers = piece
        if following is None and names and _ends_in_a_total(lines, dialect.delimiter, context):
            lines, numbers = lines[:-1], numbers[:-1]
            context.remark("A last row of totals was left out.")
        if "#" in "".join(lines) and any(line.startswith("# ") for line in lines):
            kept = [at for at, line in enumerate(lines) if not line.startswith("# ")]
            lines, numbers = [lines[at] for at in kept], [numbers[at] for at in kept]
            context.remark('Lines that begin with "# " were left out as comments.')
        if lines:
            cells = _cells(lines, numbers, dialect._replace(width=width), context)
            yield TextChunk(cells, width, numbers, names, dialect.decimal, context)


def _ends_in_a_total(lines: list[str], delimiter: str, context: Context) -> bool:
    if not _TOTAL.match(lines[-1]) or context.options.layout == "rows":
        return False
    word = split(lines[-1], delimiter)[0]
    is_unique = not any(line.lstrip('"').startswith(word) for line in lines[:-1])
    return len(lines) > 1 and is_unique and bool(_TOTAL.fullmatch(word.strip()))


def _rows_of_text(text: IO[str], context: Context) -> Iterator[tuple[list[str], Sequence[int]]]:
    """The lines that are not empty, and their numbers, a chunk at a time."""
    done = sum(1 for _ in islice(text, context.options.skip_lines))
    while chunk := text.read(CHUNK_BYTES):
        chunk += text.readline()
        if not done:
            chunk += "".join(islice(text, HEAD_LINES))
        chunk = chunk.removesuffix("\n")
        lines = chunk.split("\n")
        numbers: Sequence[int] = range(done + 1, done + len(lines) + 1)
        if '"' in chunk and any(count % 2 for count in set(map(str.count, lines, repeat('"')))):
            lines, numbers, done = _whole_rows(lines, text, done, context)
        else:
            done += len(lines)
        if _EMPTY_LINE.search(f"\n{chunk}\n"):
            kept = [at for at, line in enumerate(lines) if line.strip(_EMPTY)]
            lines, numbers = [lines[at] for at in kept], [numbers[at] for at in kept]
        if lines:
            yield lines, numbers


def _whole_rows(
    lines: list[str], rest: IO[str], done: int, context: Context
) -> tuple[list[str], list[int], int]:
    """Join the lines of a quoted cell that has line breaks, reading on if the chunk ends in one."""
    rows, numbers, pending = [], [], iter(lines)
    for row in pending:
        done += 1
        numbers.append(done)
        while row.count('"') % 2 and _OPEN_QUOTE.search(row):
            more = next(chain(pending, rest), None)
            if more is None or done - numbers[-1] > _MAX_CELL_LINES:
                raise context.error("a quote is never closed. Close it.", f"line {numbers[-1]}")
            row, done = row + "\n" + more.removesuffix("\n"), done + 1
        rows.append(row)
    return rows, numbers, done


def _cells(lines: list[str], numbers: Sequence[int], dialect: Dialect, context: Context) -> Any:
    delimiter, width = dialect.delimiter, dialect.width
    if delimiter == " ":
        rows = pc.utf8_split_whitespace(pc.utf8_trim_whitespace(strings(lines)))
    else:
        rows = pc.split_pattern(strings(lines), delimiter)
    if (np.diff(rows.offsets.to_numpy()) == width).all():
        if '"' not in "".join(lines):
            return rows.values
        if pc.all(pc.match_substring_regex(rows.values, '^("[^"]*"|[^"]*)$')).as_py():
            return pc.utf8_trim(rows.values, '"')  # no quote hides a delimiter
    if (quoted := _quoted_cells(lines, delimiter, width)) is not None:
        return quoted
    may_be_short = dialect.names is None and rows_may_be_series(context)
    cells: list[str] = []
    for line, number in zip(lines, numbers, strict=True):
        row = split(line, delimiter)
        if "".join(row[width:]).strip() or (len(row) < width and not may_be_short):
            raise context.error(
                f"this line has {len(row)} cells, but the others have {width}. "
                "Correct or remove it, or pass " + option("delimiter=") + ".",
                f"line {number}",
            )
        cells += row[:width] + [""] * (width - len(row))
    return strings(cells)


def _quoted_cells(lines: list[str], delimiter: str, width: int) -> Any:
    """By Arrow's parser; None if a row has another width, or if `split` could read it otherwise."""
    text = "\n".join(lines)
    if delimiter == " " or not delimiter.isascii() or ' "' in text:  # Arrow skips no spaces
        return None
    arrow, names = optional("pyarrow.csv", "io"), list(map(str, range(width)))
    data = text.encode()
    try:
        table = arrow.read_csv(
            pa.BufferReader(data + b"\n"),
            arrow.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
            arrow.ParseOptions(delimiter=delimiter, newlines_in_values=True),
            arrow.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
    except pa.ArrowInvalid:
        return None
    if len(table) != len(lines):
        return None
    cells = pa.concat_arrays([chunk for column in table.columns for chunk in column.chunks])
    return cells.take(np.arange(len(cells)).reshape(width, -1).T.ravel())
