"""Ids: checking those that a write gives, and the id tables of segments/segment.py."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mtsstore.arrays import Array, frozen_copy
from mtsstore.errors import InputError, InputTypeError
from mtsstore.fields.values import SortKey, sort_key
from mtsstore.limits import MAX_ID_LENGTH

Id = int | str
ID_RANGE = range(-(2**63), 2**63)


def as_id(value: object) -> Id | None:
    """The built-in integer or string that this is, if it is one."""
    if type(value) is int:
        return value
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int | np.integer) and not isinstance(value, bool | np.timedelta64):
        return int(value)
    return None


def is_storable(id: Id) -> bool:
    if isinstance(id, int):
        return id in ID_RANGE
    return len(id) <= MAX_ID_LENGTH and "\0" not in id  # NumPy strings lose trailing NULs


def check_ids(given: Any, position: int) -> Array:
    """An int64 or string array. `position` is that of the first item in the whole write."""
    if isinstance(given, np.ndarray):
        if given.dtype.kind == "i" or (given.dtype.kind == "u" and int(given.max()) in ID_RANGE):
            return given.astype(np.int64)
        if given.dtype.kind == "U" and (width := np.char.str_len(given).max()) <= MAX_ID_LENGTH:
            text = given.astype(f"U{max(width, 1)}")
            if np.count_nonzero(text.view(np.uint32)) == np.char.str_len(text).sum():  # no NUL
                return text
    ids: list[Id] = []
    for item, value in enumerate(given, position):
        id = as_id(value)
        if id is None:
            raise InputTypeError(
                f"The id of item {item} is {value!r:.60}, of type {type(value).__name__}. "
                "Use integers or strings."
            )
        if not is_storable(id):
            raise InputError(
                f"The id of item {item} cannot be stored. Use an integer that fits 64 signed "
                f"bits, or a string of up to {MAX_ID_LENGTH} characters without NUL."
            )
        if ids and type(id) is not type(ids[0]):
            raise mixed_ids(item, id)
        ids.append(id)
    return np.array(ids, np.int64 if isinstance(ids[0], int) else str)


def mixed_ids(item: int, id: Id) -> InputTypeError:
    others = "integers" if isinstance(id, str) else "strings"
    return InputTypeError(
        f"The id of item {item} is {id!r}, but the ids before it are {others}. "
        "The ids of a database are all integers or all strings."
    )


def check_alike(first: Array | None, ids: Array | None, position: int) -> None:
    """The ids of one write are all automatic, all integers or all strings."""
    if (first is None) != (ids is None):
        raise InputError(
            f"Item {position} has {'no' if ids is None else 'an'} id, unlike the items before it. "
            "Give ids to all the items of a write, or to none."
        )
    if first is not None and ids is not None and first.dtype.kind != ids.dtype.kind:
        raise mixed_ids(position, ids[0].item())


def joined_ids(batches: Sequence[Array | None]) -> Array | None:
    """The ids of a whole write, checked to be alike and distinct; None if automatic."""
    position = 0
    for batch in batches:
        check_alike(batches[0], batch, position)
        position += 0 if batch is None else len(batch)
    if batches[0] is None:
        return None
    ids = np.concatenate([batch for batch in batches if batch is not None])
    if not (ids[1:] > ids[:-1]).all():
        order = np.argsort(ids, kind="stable")
        ordered = ids[order]
        if len(repeats := np.flatnonzero(ordered[1:] == ordered[:-1])):
            first, second = order[repeats[0] : repeats[0] + 2]
            raise InputError(
                f"Items {first} and {second} both have the id {ids[first].item()!r}. "
                "Give each item its own id."
            )
    return ids


def possible_ids(values: Sequence[object], are_text: bool) -> Array:
    """Those of the values that a database with this kind of id could hold."""
    kind = str if are_text else int
    ids: Sequence[Any] = values
    if not {int, str}.issuperset(map(type, ids)):
        ids = list(map(as_id, ids))
    ids = [id for id in ids if type(id) is kind and is_storable(id)]
    return np.array(ids, str if are_text else np.int64)


class StoredIds:
    """Ids in any order, with the permutation that sorts them (None if they are sorted)."""

    def __init__(self, array: Array, order: Array | None) -> None:
        self.array, self._order = array, order
        self.are_text = array.dtype.kind == "U"

    def __len__(self) -> int:
        return len(self.array)

    def at(self, rows: Array) -> Array:
        return self.array[rows]

    def find(self, ids: Array) -> Array:
        """The row of each id, or -1."""
        # Searching for a wider string would convert the whole array.
        places = self.array.searchsorted(ids.astype(self.array.dtype), sorter=self._order)
        rows = self.sorted_rows(np.minimum(places, len(self) - 1))
        return np.where(self.array[rows] == ids, rows, -1)

    def row_of(self, id: Id) -> int | None:
        """`find` for one id, at a fraction of the cost."""
        array = self.array
        if isinstance(id, str):
            fits = self.are_text and 4 * len(id) <= array.itemsize
        else:
            fits = not self.are_text and id in ID_RANGE
        if not fits or (place := int(array.searchsorted(id, sorter=self._order))) == len(array):
            return None
        row = place if self._order is None else int(self._order[place])
        return row if array.item(row) == id else None

    def id_at(self, row: int) -> Id:
        id: Id = self.array.item(row)
        return id

    def sorted_rows(self, places: Array) -> Array:
        """The rows of the ids that have these places in sorted order."""
        return places if self._order is None else self._order[places]

    def sort_key(self, place: int) -> SortKey:
        row = place if self._order is None else self._order[place]
        return sort_key("id", self.array[row].item())

    def rows_with(self, chosen: Array) -> Array:
        """Turn a mask over sorted places into one over rows."""
        if self._order is None:
            return chosen
        mask = np.empty_like(chosen)
        mask[self._order] = chosen
        return mask


class AutomaticIds:
    """Automatic ids. They are assigned at the commit, so the segment's file holds none."""

    are_text = False

    def __init__(self, first: int, rows: int) -> None:
        self._first, self._rows = first, rows

    def __len__(self) -> int:
        return self._rows

    @property
    def array(self) -> Array:
        return frozen_copy(self.at(np.arange(self._rows)))

    def at(self, rows: Array) -> Array:
        return np.asarray(rows, np.int64) + self._first

    def find(self, ids: Array) -> Array:
        inside = (ids >= self._first) & (ids <= self._first + self._rows - 1)
        return np.where(inside, ids - self._first, -1)

    def row_of(self, id: Id) -> int | None:
        inside = isinstance(id, int) and 0 <= id - self._first < self._rows
        return int(id) - self._first if inside else None

    def id_at(self, row: int) -> Id:
        return self._first + int(row)

    def sorted_rows(self, places: Array) -> Array:
        return places

    def sort_key(self, place: int) -> SortKey:
        return sort_key("id", self._first + place)

    def rows_with(self, chosen: Array) -> Array:
        return chosen
