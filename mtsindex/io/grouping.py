"""Gathers the rows of each id, in whatever order they come, without holding the table in memory."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from mtsindex.io.collection import Array
from mtsindex.io.formats import spool


class Steps(NamedTuple):
    """Rows of a table. `codes` has a column for the id, the label and each other column."""

    values: Array
    times: Array | None
    codes: Array

    def at(self, rows: slice | Array) -> "Steps":
        times = None if self.times is None else self.times[rows]
        return Steps(self.values[rows], times, self.codes[rows])


def joined(parts: list[Steps]) -> Steps:
    if len(parts) == 1:
        return parts[0]
    values, times, codes = zip(*parts, strict=True)
    all_times = None if times[0] is None else np.concatenate(times)
    return Steps(np.concatenate(values), all_times, np.concatenate(codes))


def take_turns(steps: Steps) -> bool:
    """Whether the rows of the first times list the same few keys, as several series' rows would."""
    if steps.times is None or len(steps.times) < 2 or steps.times[0] != steps.times[1]:
        return False
    count = int((steps.times != steps.times[0]).argmax())
    if not count or len(steps.times) < 2 * count:
        return False
    for column in (*steps.codes.T, *steps.values.T):
        keys = np.sort(column[: count * min(4, len(column) // count)].reshape(-1, count))
        if (np.diff(keys) > 0).all() and (keys == keys[0]).all():
            return True
    return False


def grouped(blocks: Iterable[Steps]) -> Iterator[Steps]:
    """The rows of each id, which is the first code, in order of that code.

    Each block goes to scratch space sorted by id. Only the place of each run stays in memory.
    """
    with spool() as scratch:
        row_types, runs = [], []
        for number, block in enumerate(blocks):
            rows = _as_rows(block.at(np.argsort(block.codes[:, 0], kind="stable")))
            ids, starts, counts = np.unique(
                rows["codes"][:, 0], return_index=True, return_counts=True
            )
            places = scratch.tell() + starts * rows.itemsize
            runs.append(np.column_stack([ids, np.full(len(ids), number), places, counts]))
            row_types.append(rows.dtype)
            scratch.write(rows.tobytes())
        table = np.concatenate(runs)
        table = table[np.argsort(table[:, 0], kind="stable")]
        edges = np.flatnonzero(np.diff(table[:, 0], prepend=-1, append=-1))
        for at in range(len(edges) - 1):
            parts = []
            for _, number, place, count in table[edges[at] : edges[at + 1]].tolist():
                row_type = row_types[number]
                scratch.seek(place)
                rows = np.frombuffer(scratch.read(count * row_type.itemsize), row_type)
                times = rows["times"].copy() if "times" in (row_type.names or ()) else None
                parts.append(Steps(rows["values"].copy(), times, rows["codes"]))
            yield joined(parts)


def _as_rows(steps: Steps) -> Array:
    parts = {name: part for name, part in steps._asdict().items() if part is not None}
    row_type = [(name, part.dtype, part.shape[1:]) for name, part in parts.items()]
    rows = np.empty(len(steps.values), row_type)
    for name, part in parts.items():
        rows[name] = part
    return rows
