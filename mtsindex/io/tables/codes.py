"""Numbers the values of an id, label, tag or metadata column, for table_reader.py."""

from contextlib import suppress
from typing import Any

import numpy as np

from mtsindex.io.tables.chunks import Chunk, Key
from mtsindex.io.tables.columns import exact_number, of_one_type
from mtsindex.io.tables.roles import Roles
from mtsindex.runtime.arrays import Array


class Codes:
    """A value's code is its place in the order of appearance."""

    def __init__(self, key: Key, first: Chunk, roles: Roles) -> None:
        self._key, self._first, self._column = key, first, key if isinstance(key, int) else key[0]
        self._role = {roles.tag: "tag", roles.label: "label", roles.id: "id"}.get(key, "metadata")
        self._codes: dict[Any, int] = {}
        self._typed: list[Any] = []

    def encode(self, chunk: Chunk) -> Array:
        local, distinct = chunk.distinct(self._key)
        if self._role in ("id", "tag") and None in distinct:
            row = int((local == distinct.index(None)).argmax())
            problem = f"the {self._role} is missing. Give every row its {self._role}"
            raise chunk.error(row, self._column, problem)
        known = self._codes
        codes = [known.setdefault(each, len(known)) for each in distinct]
        return np.array(codes, np.int32).take(local)

    def count(self) -> int:
        return len(self._codes) - (None in self._codes)

    def values(self) -> list[Any]:
        """The value of each code so far. Numbers in text become numbers only if all can."""
        if len(self._typed) < len(self._codes):
            self._typed += self._converted(list(self._codes)[len(self._typed) :])
        return self._typed

    def _converted(self, values: list[Any]) -> list[Any]:
        first = self._first
        if self._role == "id":
            if self._typed and type(self._typed[0]) is str:
                return list(map(str, values))
            return _as_ids(values, first.is_text)
        if not first.is_text or self._role == "tag":
            return values
        if self._role == "label":  # 007 and 7 stay text, but 1.0 was a number when it was saved
            filled = (each for each in values if each is not None)
            if not first.names or any(type(exact_number(each)) is not float for each in filled):
                return values
        return of_one_type(values, first.context.settled.numeric, first.name(self._column))


def _as_ids(values: list[Any], is_text: bool) -> list[Any]:
    kinds = set(map(type, values))
    if kinds == {int} and min(values) >= -(2**63) and max(values) < 2**63:
        return values
    if is_text or kinds <= {int, float}:
        with suppress(ValueError, OverflowError):
            whole = np.array(list(map(int, values)), np.int64).tolist()
            if (list(map(str, whole)) if is_text else whole) == values:
                return list(whole)
    return list(map(str, values))
