"""`Chunk`: consecutive rows of a table, from text or from Arrow, as table_reader.py sees them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mtsindex.errors import InputError, option
from mtsindex.io.collection import Array
from mtsindex.io.records import Context
from mtsindex.io.tables.cells import GAPS, Refusal, column_kind, kind_of, numbers, pa, pc, strings

_SAMPLE = 50
_NOT_A_CHANNEL = ". Correct it, or list the columns to keep with " + option("channels=")


class Chunk(ABC):
    names: list[str] | None
    rows: int
    width: int
    decimal: str
    context: Context

    @abstractmethod
    def column(self, index: int) -> Any:
        """An Arrow array."""

    @abstractmethod
    def kind(self, index: int) -> str:
        """What the column holds: "number", "time", "text", or "gap" if nothing."""

    @abstractmethod
    def numbers(self, columns: Sequence[int]) -> Array:
        """A (row, column) array of floats."""

    @abstractmethod
    def place(self, row: int) -> str:
        """Where a row is, for a message."""

    def name(self, index: int) -> str:
        return (self.names and self.names[index]) or f"column {index + 1}"

    def error(self, row: int, column: int, problem: str) -> InputError:
        name = repr(self.names[column]) if self.names and self.names[column] else column + 1
        return self.context.error(problem + ".", f"{self.place(row)}, column {name}")

    def refusal(self, column: int) -> Refusal:
        return lambda row, problem: self.error(row, column, problem)

    def distinct(self, index: int) -> tuple[Array, list[Any]]:
        """A column's distinct values in order of appearance, and each row's index among them."""
        column = self.column(index)
        if pa.types.is_large_string(column.type):
            column = pc.utf8_trim_whitespace(column)
        coded = column.dictionary_encode(null_encoding="encode")
        found = coded.dictionary.to_pylist()
        values = [None if each in ("", None) or each != each else each for each in found]
        return coded.indices.to_numpy(), values

    def _text_kind(self, column: Any) -> str:
        gaps = pc.is_in(pc.utf8_lower(pc.utf8_trim_whitespace(column)), strings(list(GAPS)))
        return column_kind(column.filter(pc.invert(gaps)).drop_null()[:_SAMPLE].to_pylist())


@dataclass
class TextChunk(Chunk):
    """`cells` holds all cells in one Arrow array, row after row, so one cast parses them all."""

    cells: Any
    width: int
    lines: Sequence[int]  # each row's line number
    names: list[str] | None
    decimal: str
    context: Context

    def __post_init__(self) -> None:
        self.rows = len(self.lines)
        self._first_row: list[str] = self.cells[: self.width].to_pylist()

    def column(self, index: int) -> Any:
        return self.cells.take(np.arange(index, len(self.cells), self.width))

    def kind(self, index: int) -> str:
        cell = self._first_row[index]
        kind = kind_of(cell)
        if kind == "time" or (kind == "number" and not cell.isdecimal()):
            return kind
        last = self.cells[len(self.cells) - self.width + index].as_py()
        return kind if kind == "number" == kind_of(last) else self._text_kind(self.column(index))

    def numbers(self, columns: Sequence[int]) -> Array:
        cells, count = self.cells, len(columns)
        if list(columns) != list(range(self.width)):
            starts = np.arange(0, len(cells), self.width)
            cells = cells.take(np.add.outer(starts, columns).ravel())

        def refuse(at: int, problem: str) -> InputError:
            return self.error(at // count, columns[at % count], problem + _NOT_A_CHANNEL)

        return numbers(cells, self.decimal, refuse).reshape(self.rows, count)

    def place(self, row: int) -> str:
        return f"line {self.lines[row]}"


def _plain_strings(column: Any) -> Any:
    """Arrow has three types of string, and not every function takes each."""
    is_text = str(column.type) in ("string", "string_view")
    return column.cast(pa.large_string()) if is_text else column


class ArrowChunk(Chunk):
    def __init__(self, batch: Any, first_row: int, context: Context) -> None:
        self._batch, self._first_row, self.context = batch, first_row, context
        self.rows, self.width = batch.num_rows, batch.num_columns
        names = batch.schema.names
        self.names = ["" if name.startswith("__index_level_") else name for name in names]
        self.decimal = context.options.decimal or "."

    def column(self, index: int) -> Any:
        column = self._batch.column(index)
        if pa.types.is_dictionary(column.type):
            column = _plain_strings(column.dictionary).take(column.indices)
        if pa.types.is_nested(column.type):
            raise self.error(0, index, "it holds lists. Give each step a row of its own")
        if pa.types.is_decimal(column.type):
            return column.cast(pa.float64())
        return _plain_strings(column)

    def kind(self, index: int) -> str:
        column = self.column(index)
        if column.null_count == len(column):
            return "gap"
        if pa.types.is_large_string(column.type):
            return self._text_kind(column)
        if pa.types.is_temporal(column.type):
            return "time"
        return "number" if pa.types.is_primitive(column.type) else "text"

    def numbers(self, columns: Sequence[int]) -> Array:
        return np.column_stack([self._numbers(index) for index in columns])

    def _numbers(self, index: int) -> Array:
        column = self.column(index)
        if pa.types.is_large_string(column.type):
            return numbers(column, self.decimal, self.refusal(index))
        if self.kind(index) in ("time", "text"):
            raise self.error(0, index, f"{column.type} is not a number" + _NOT_A_CHANNEL)
        floats = column if column.type == pa.float32() else column.cast(pa.float64(), safe=False)
        return np.asarray(floats.to_numpy(zero_copy_only=False))

    def place(self, row: int) -> str:
        return f"row {self._first_row + row}"
