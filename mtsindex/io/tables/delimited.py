"""Cuts delimited text into chunks, for formats/detection.py and cli/rows.py.

Arrow parses all cells. Text that it cannot take as it stands, because of comments, empty rows or
uneven spacing, is first rewritten as plain CSV.
"""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import accumulate, chain, islice, pairwise
from pathlib import Path
from typing import IO, Any

import numpy as np

from mtsindex.errors import option
from mtsindex.extras import optional
from mtsindex.io.records import CHUNK_BYTES, Context, Record
from mtsindex.io.tables import table_reader
from mtsindex.io.tables.cells import GAPS, kind_of, pa
from mtsindex.io.tables.chunks import FLOAT, TEXT, Chunk
from mtsindex.io.tables.dialect import HEAD_LINES, Dialect, find_dialect, split
from mtsindex.io.tables.layout import rows_may_be_series

arrow = optional("pyarrow.csv", "io")

_EMPTY = ' \t,;|"\x1a\u00a0\ufeff'  # a spreadsheet saves an empty row as its delimiters
_OPEN_QUOTE = re.compile(r'(?:^|[,;\t| ])"(?:[^"]|"")*+$')
_TOTAL = re.compile(r'"?((grand )?totals?|sum|average|mean):?"?\s*[,;|\t ]', re.I)
_NUMBER = re.compile(r"\b\d")
_DECIMALS = re.compile(r"(?!\d{10})(?=.*\.)[-+\d.eE ]+")  # no start time, and no header of 0, 1, 2
_NULLS = [*GAPS, *map(str.upper, GAPS)]
_MAX_CELL_LINES = 1000
_SMALL_FILE = 64 << 10  # bytes


def read(text: IO[str], context: Context) -> Iterator[Record]:
    return table_reader.read(_chunks(text, context), context)


def _chunks(text: IO[str], context: Context) -> Iterator[Chunk]:
    done = sum(1 for _ in islice(text, context.options.skip_lines))
    block = "".join(islice(text, HEAD_LINES)) + _block(text)
    header, dialect = context.settled.dialect
    is_like = dialect and block.startswith(header) and not rows_may_be_series(context)
    if not (is_like and _fits(block[len(header) :], dialect)):
        header, dialect = _header_and_dialect(block, done, context)
        if dialect.names or not (header or rows_may_be_series(context)):
            context.settled.dialect = header, dialect  # the files of a folder mostly share these
    elif context.following and not context.options.skip_lines:
        context.settled.parsed = dialect, _parsed_together(header, dialect, context)
    block, line = block[len(header) :], done + header.count("\n") + 1
    for block, following in pairwise(chain([block], iter(lambda: _block(text), ""), [""])):  # noqa: B020
        if not following and dialect.names and context.options.layout != "rows":
            block = _without_totals(block, context)
        chunk = TextChunk(block, range(line, 2**62), dialect, context)
        line += int(chunk.lines)
        if chunk.rows:
            yield chunk


def _header_and_dialect(block: str, done: int, context: Context) -> tuple[str, Dialect]:
    """The text above the data, and how the table is written. `done` lines came before `block`."""
    lines = block.split("\n", 2 * _MAX_CELL_LINES)
    head = list(islice(_rows(lines, range(done + 1, 2**62), context), HEAD_LINES))
    if not head:
        raise context.error("it is empty. Leave it out.")
    numbers, rows = map(list, zip(*head, strict=True))
    dialect = find_dialect(rows, numbers, context, block)
    if dialect.names is None and rows_may_be_series(context):
        width = max(len(split(line, dialect.delimiter)) for line in block.split("\n"))
        dialect = dialect._replace(width=width, least_width=0)
    return "".join(f"{line}\n" for line in lines[: numbers[dialect.first] - done - 1]), dialect


def _fits(data: str, dialect: Dialect) -> bool:
    """Whether a number comes first, and no cell can have another decimal mark than the point."""
    if not dialect.names:  # nothing shows that it is the same table but its first row
        cells = split(data[: data.find("\n")], dialect.delimiter)
        if len(cells) != dialect.width or not _DECIMALS.fullmatch(" ".join(cells)):
            return False
    doubtful = '"' if dialect.delimiter == "," else ","
    return dialect.decimal == "." and data[:2].lstrip("-")[:1].isdigit() and doubtful not in data


def _parsed_together(header: str, dialect: Dialect, context: Context) -> dict[str, Any]:
    """The rows of the small files that follow, by their text. A call costs more than its rows."""
    texts = []
    with suppress(OSError, UnicodeError):  # each file's own turn will tell
        for path in map(Path, context.following):
            if not 0 < path.stat().st_size < _SMALL_FILE:  # a pipe has no size
                break
            text = path.read_text(context.options.encoding)
            if text.startswith(header) and '"' not in text[len(header) :]:
                texts.append(text[len(header) :])
    ended = [text if text.endswith("\n") else text + "\n" for text in texts]
    edges = [0, *accumulate(text.count("\n") for text in ended)]
    batch = _is_plain(dialect) and _parsed("".join(ended).encode(), dialect, dialect.floats)
    if not batch or len(batch) != edges[-1]:
        return {}
    return {
        text: batch.slice(a, b - a) for text, (a, b) in zip(texts, pairwise(edges), strict=True)
    }


def _is_plain(dialect: Dialect) -> bool:
    """Whether Arrow can split at the delimiter. If not, rewritten text has tabs."""
    return dialect.delimiter.isascii() and dialect.delimiter != " "


def _parsed(data: bytes, dialect: Dialect, floats: set[int]) -> Any:
    """None if a row has another width, or one of the columns `floats` has no plain number."""
    names, convert = _conversion(dialect.width, frozenset(floats), dialect.decimal)
    mark = dialect.delimiter if _is_plain(dialect) else "\t"
    with suppress(pa.ArrowInvalid, IndexError):
        return arrow.read_csv(
            pa.BufferReader(data),
            arrow.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
            arrow.ParseOptions(delimiter=mark, newlines_in_values=b'"' in data),
            convert,
        ).to_batches()[0]
    return None


def _block(text: IO[str]) -> str:
    """Whole lines, and on to the end of a quoted cell that has line breaks."""
    block = text.read(CHUNK_BYTES) + text.readline()
    if '"' in block and block.count('"') % 2:
        for line in islice(text, _MAX_CELL_LINES):
            block += line
            if line.count('"') % 2:
                break
    return block


def _without_totals(block: str, context: Context) -> str:
    above, _, last = block.rstrip(_EMPTY + "\n").rpartition("\n")
    if above and (total := _TOTAL.match(last)) and f"\n{total[0]}" not in f"\n{above}":
        context.remark("A last row of totals was left out.")
        return above
    return block


def _rows(lines: list[str], numbers: Sequence[int], context: Context) -> Iterator[tuple[int, str]]:
    """The rows that are not empty, each with its line. A quoted cell may span several lines."""
    pending = zip(numbers, lines, strict=False)
    for number, row in pending:
        while '"' in row and row.count('"') % 2 and _OPEN_QUOTE.search(row):
            last, more = next(pending, (number, None))
            if more is None or last - number > _MAX_CELL_LINES:
                raise context.error("a quote is never closed. Close it.", f"line {number}")
            row += "\n" + more
        if row.strip(_EMPTY):
            yield number, row


class TextChunk(Chunk):
    """The rows of `text`, whose lines have these `numbers` in the file."""

    is_text = True

    def __init__(
        self, text: str, numbers: Sequence[int], dialect: Dialect, context: Context
    ) -> None:
        self._data, self._line_numbers, self._dialect = text.encode(), numbers, dialect
        self.lines = np.count_nonzero(np.frombuffer(self._data, "u1")[:-1] == ord("\n")) + 1
        is_plain, floats = _is_plain(dialect), dialect.floats
        is_plain &= '"' not in text or ' "' not in text  # Arrow skips no spaces before a quote
        is_plain &= "#" not in text or "\n#" not in f"\n{text}"
        earlier, parsed = context.settled.parsed
        batch = parsed.get(text) if earlier is dialect and len(text) < _SMALL_FILE else None
        batch = (batch or _parsed(self._data, dialect, floats)) if is_plain and floats else None
        # A row is empty only if every column of numbers has a gap.
        if not batch or len(batch) != self.lines or all(batch[at].null_count for at in floats):
            try:
                self._data, self._line_numbers = self._rewritten(text, context)
            except csv.Error as error:
                raise context.error(f"it is not a table: {error}.") from error
            batch = _parsed(self._data, dialect, floats) or self._cells
        super().__init__(batch, dialect.names, context)
        self.decimal = dialect.decimal

    def column(self, at: int) -> Any:
        """As it is written, so that an id such as 007 is not changed."""
        if self._types[at] == TEXT:
            return self._batch.column(at)
        self._dialect.floats.discard(at)  # so later chunks are parsed only once
        return self._cells.column(at)

    def place(self, row: int) -> str:
        return f"line {self._line_numbers[row]}"

    @cached_property
    def _cells(self) -> Any:
        width, cells = self._dialect.width, _parsed(self._data, self._dialect, set())
        return cells or pa.record_batch([pa.array([], TEXT)] * width, [""] * width)

    def _rewritten(self, text: str, context: Context) -> tuple[bytes, list[int]]:
        """Plain CSV with a cell for each column, and the line that each row came from."""
        delimiter, width, lines, numbers = self._dialect.delimiter, self._dialect.width, [], []
        rows = list(_rows(text.split("\n"), self._line_numbers, context))
        _refuse_second_table(rows, self._dialect, context)
        mark = delimiter if _is_plain(self._dialect) else "\t"
        is_influx = "_field" in (self._dialect.names or ())  # it repeats its header for each table
        for number, row in rows:
            if row.startswith("# "):
                context.remark('Lines that begin with "# " were left out as comments.')
                continue
            cells = split(row, delimiter)
            if is_influx and (row.startswith("#") or cells == self._dialect.names):
                continue
            if len(cells) != width:
                if len(cells) < self._dialect.least_width or "".join(cells[width:]).strip():
                    problem = f"this line has {len(cells)} cells, but the others have {width}. "
                    fix = "Correct or remove it, or pass " + option("delimiter=") + "."
                    raise context.error(problem + fix, f"line {number}")
                cells = cells[:width] + [""] * (width - len(cells))
            if '"' in row or (delimiter != mark and mark in "".join(cells)):
                cells = ['"' + cell.replace('"', '""') + '"' for cell in cells]
            lines.append(mark.join(cells) + "\n")
            numbers.append(number)
        return "".join(lines).encode(), numbers


@lru_cache(8)
def _conversion(width: int, floats: frozenset[int], decimal: str) -> tuple[list[str], Any]:
    types = {str(at): FLOAT if at in floats else TEXT for at in range(width)}
    options = arrow.ConvertOptions(
        check_utf8=False, column_types=types, null_values=_NULLS, decimal_point=decimal
    )
    return list(types), options


def _refuse_second_table(rows: list[tuple[int, str]], dialect: Dialect, context: Context) -> None:
    for (number, row), (_, following) in pairwise(rows):
        if _NUMBER.search(row) or not _NUMBER.search(following) or row.startswith("# "):
            continue
        cells, below = split(row, dialect.delimiter), split(following, dialect.delimiter)
        names = [cell.strip() for cell in cells if kind_of(cell) == "text"]
        is_header = len(set(names) - set(below)) >= max(2, len(below) - 1)
        if is_header and not set(names) <= set(dialect.names or ()):
            fix = "To read it, pass " + option("skip_lines", number - 1)
            fix += ". To read the first, save that alone."
            raise context.error("a second table begins here. " + fix, f"line {number}")
