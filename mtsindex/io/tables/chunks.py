"""`Chunk`: consecutive rows of a table in Arrow's form, as table_reader.py sees them."""

from collections.abc import Sequence
from decimal import Decimal
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from mtsindex.errors import InputError, Message, option
from mtsindex.io.records import Context, composed
from mtsindex.io.tables.cells import GAPS, Refusal, column_kind, numbers, pa, pc, strings
from mtsindex.runtime.arrays import Array

Key: TypeAlias = int | tuple[int, ...]  # a column, or several that together make an id

TEXT, FLOAT = pa.large_string(), pa.float64()
_SAMPLE = 50


class Chunk:
    """`index` lists the columns that were a frame's index."""

    is_text = False

    def __init__(
        self,
        batch: Any,
        names: list[str] | None,
        context: Context,
        first_row: int = 0,
        index: Sequence[int] = (),
    ) -> None:
        self._batch, self._first_row, self._types = batch, first_row, batch.schema.types
        self.names, self.context, self.index = names, context, index
        self.rows, self.width = batch.shape
        self.decimal = context.options.decimal or "."
        self._numbers: tuple[list[int], Array] | None = None
        self._distinct: dict[Key, tuple[Array, list[Any]]] = {}

    def column(self, at: int) -> Any:
        """An Arrow array."""
        column = self._batch.column(at)
        if isinstance(column, pa.ExtensionArray) and column.type != pa.uuid():
            column = column.storage
        if pa.types.is_dictionary(column.type):
            column = _plain_strings(column.dictionary).take(column.indices)
        if pa.types.is_nested(column.type):
            problem = "it holds lists. Give each step a row of its own, or pass "
            raise self.error(0, at, problem + self.skipping(at))
        return _plain_strings(column)

    def time_column(self, columns: Sequence[int]) -> Any:
        """One Arrow array, with a date joined to its time of day if they are in two columns."""
        column, *more = map(self.column, columns)
        if not more:
            return column
        parts = [each.cast(pa.string()) for each in (column, *more)]
        return pc.binary_join_element_wise(*map(pc.utf8_trim_whitespace, parts), " ")

    def kind(self, at: int) -> str:
        """What the column holds: "number", "time", "text", or "gap" if nothing."""
        if self._types[at] == FLOAT:
            return "gap" if self._gaps[at] == self.rows else "number"
        column = self.column(at)
        if column.null_count == self.rows:
            return "gap"
        if column.type == TEXT:
            for cells in (column[:_SAMPLE], column):
                gaps = pc.is_in(pc.utf8_lower(pc.utf8_trim_whitespace(cells)), strings(list(GAPS)))
                if filled := cells.filter(pc.invert(gaps)).drop_null()[:_SAMPLE].to_pylist():
                    return column_kind(filled)
            return "gap"
        if pa.types.is_temporal(column.type):
            return "time"
        is_number = pa.types.is_primitive(column.type) or pa.types.is_decimal(column.type)
        return "number" if is_number else "text"

    def numbers(self, columns: list[int]) -> Array:
        """A (row, column) array of floats."""
        if self._numbers is None or self._numbers[0] != columns:
            batch = self._batch.select(columns)
            if any(self._types[at] != FLOAT for at in columns):
                batch = pa.record_batch(list(map(self._floats, columns)), batch.schema.names)
            self._numbers = list(columns), batch.to_tensor(null_to_nan=True).to_numpy()
        return self._numbers[1]

    def floats(self, at: int) -> Array:
        return np.asarray(self._floats(at).to_numpy(zero_copy_only=False), np.float64)

    def distinct(self, key: Key) -> tuple[Array, list[Any]]:
        """Each row's index among a column's distinct values, and those in order of appearance."""
        if key not in self._distinct:
            self._distinct[key] = self._coded(key) if isinstance(key, int) else self._joined(key)
        return self._distinct[key]

    def cell(self, row: int, at: int) -> str:
        value = self.column(at)[row].as_py()
        return "" if value is None else str(value).strip()

    def place(self, row: int) -> str:
        """Where a row is, for a message."""
        return f"row {self._first_row + row}"

    def name(self, at: int) -> str:
        return (self.names and self.names[at]) or f"column {at + 1}"

    def reference(self, at: int) -> str | int:
        """How an option can name the column."""
        name = self.name(at)
        return name if (self.names or []).count(name) == 1 and "," not in name else at + 1

    def skipping(self, *columns: int) -> Message:
        skipped = [*self.context.options.skip_columns, *map(self.reference, columns)]
        return option_list("skip_columns", skipped)

    def error(self, row: int, column: int, problem: str) -> InputError:
        name = repr(self.names[column]) if self.names and self.names[column] else column + 1
        return self.context.error(problem + ".", f"{self.place(row)}, column {name}")

    def refusal(self, column: int) -> Refusal:
        return lambda row, problem: self.error(row, column, problem)

    @cached_property
    def _gaps(self) -> list[int]:
        return [column.null_count for column in self._batch.columns]

    def _floats(self, at: int) -> Any:
        def refuse(row: int, problem: str) -> InputError:
            fix = ". Correct it, or list the columns to keep with " + option("channels=")
            return self.error(row, at, problem + fix)

        if self._types[at] in (FLOAT, pa.float32()):
            return self._batch.column(at)
        column = self.column(at)
        if column.type == TEXT:
            return pa.array(numbers(column, self.decimal, refuse))
        if self.kind(at) in ("time", "text"):
            raise refuse(0, f"{column.type} is not a number")
        return column.cast(FLOAT, safe=False)

    def _coded(self, at: int) -> tuple[Array, list[Any]]:
        column = self.column(at)
        coded = getattr(column, "storage", column).dictionary_encode(null_encoding="encode")
        codes, found = coded.indices.to_numpy(), coded.dictionary
        if pa.types.is_integer(found.type) and not found.null_count:
            return codes, found.to_numpy().tolist()
        if found.type == TEXT and pc.all(pc.ascii_is_alnum(found), skip_nulls=False).as_py():
            return codes, found.to_numpy(False).tolist()
        if column.type == pa.uuid():
            found = pa.ExtensionArray.from_storage(column.type, found)
        known: dict[Any, int] = {}
        merged = [known.setdefault(_plain_value(each), len(known)) for each in found.to_pylist()]
        return codes if len(known) == len(merged) else np.int32(merged)[codes], list(known)  # type: ignore[arg-type,index]

    def _joined(self, columns: tuple[int, ...]) -> tuple[Array, list[Any]]:
        parts = []
        for codes, values in map(self.distinct, columns):
            parts.append(pa.array([x if x is None else str(x) for x in values], "str").take(codes))
        coded = pc.binary_join_element_wise(*parts, ":").dictionary_encode(null_encoding="encode")
        return coded.indices.to_numpy(), coded.dictionary.to_pylist()


def option_list(name: str, values: list[Any]) -> Message:
    """An option whose value is a list in Python, and has commas on the command line."""
    return option(name, ",".join(map(str, values)), text=f"{name}={values}")


def _plain_strings(column: Any) -> Any:
    """Arrow has three types of string, and not every function takes each."""
    return column.cast(TEXT) if column.type in (pa.string(), pa.string_view()) else column


def _plain_value(value: Any) -> Any:
    """A cell as an id, a label or metadata. None if it is empty."""
    if isinstance(value, str):
        return composed(value.strip()) or None
    if isinstance(value, Decimal):
        return int(value) if value == int(value) else float(value)
    if isinstance(value, bytes) or hasattr(value, "urn"):  # a UUID
        return value.hex() if isinstance(value, bytes) else str(value)
    return value if value == value else None
