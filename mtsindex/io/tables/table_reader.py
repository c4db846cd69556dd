"""Turns a table's chunks into series: one recording, a series for each id, or one a row."""

from collections.abc import Iterator, Sequence
from itertools import chain, pairwise
from typing import Any

import numpy as np

from mtsindex.errors import option
from mtsindex.io.collection import Array
from mtsindex.io.records import Context, Record, listing, unpadded
from mtsindex.io.tables.cells import exact_number, pa, pc
from mtsindex.io.tables.chunks import Chunk, TextChunk
from mtsindex.io.tables.columns import field_name
from mtsindex.io.tables.grouping import Steps, grouped, joined
from mtsindex.io.tables.roles import IF_ROWS, Roles, class_label, find_roles, rows_are_series
from mtsindex.io.tables.times import TimeParser, passes_midnight

_MIDNIGHT = "Times of day pass midnight. Those rows were kept in the file's order."


def read(chunks: Iterator[Chunk], context: Context) -> Iterator[Record]:
    first = next(chunks, None)
    if first is None:
        raise context.error("it has no rows. Leave it out.")
    by_rows, context.is_table = rows_are_series(first), True
    table = _Table(first, find_roles(first, by_rows))
    chunks = chain([first], chunks)
    if by_rows:
        yield from table.rows(chunks)
    elif table.roles.id is None:
        yield from table.recording(chunks)
    else:
        yield from table.long(chunks)
    table.account(by_rows)


class _Table:
    def __init__(self, first: Chunk, roles: Roles) -> None:
        self.roles, self._context = roles, first.context
        self._name, self._is_text = first.name, isinstance(first, TextChunk)
        self._time_parser = TimeParser(self._context.options.time_format, first.decimal)
        self._time_kind: str | None = None  # of the first chunk
        # Ids, labels and metadata are carried as codes, which hold across chunks.
        self._coded = [at for at in (roles.id, roles.label) if at is not None] + roles.others
        self._codes: dict[int, dict[Any, int]] = {at: {} for at in self._coded}
        self._values: dict[int, list[Any]] = {at: [] for at in self._coded}
        self._varying: set[int] = set()

    def rows(self, chunks: Iterator[Chunk]) -> Iterator[Record]:
        done = 0
        for chunk in chunks:
            values, coded = chunk.numbers(self.roles.channels), self._encode(chunk)
            if (empty := np.isnan(values).all(axis=1)).any():
                problem = "this row has no values. Remove it."
                raise self._context.error(problem, chunk.place(int(empty.argmax())))
            if self.roles.id is not None:
                ids = self._values[self.roles.id]
                ids[done:] = self._typed(ids[done:])
            unchanged = [False] * len(self._coded)
            for row, codes in zip(values[:, :, None], coded.tolist(), strict=True):
                record = self._record(unpadded(row), None, codes, unchanged)
                record.label = class_label(record.label) if chunk.names is None else record.label
                record.key = done if record.key is None else record.key
                done += 1
                yield record

    def recording(self, chunks: Iterator[Chunk]) -> Iterator[Record]:
        chunk = next(chunks)
        first = self._steps(chunk)
        pieces = chain([first], map(self._steps, chunks))
        if self._is_newest_first(chunk, first):
            self._context.remark("Rows that ran from newest to oldest were reversed.")
            pieces = chain([joined(list(pieces)).at(slice(None, None, -1))])
        if not self._context.options.window:
            pieces = chain([joined(list(pieces))])
        start, label = 0, None
        for piece in pieces:
            for record in self._runs(piece, start):
                record.continues = record.start > 0 and record.label == label
                label = record.label
                yield record
            start += len(piece.values)

    def long(self, chunks: Iterator[Chunk]) -> Iterator[Record]:
        assert self.roles.id is not None
        ids, typed = self._values[self.roles.id], False
        for bucket, edges in grouped(map(self._steps, chunks)):
            if not typed:  # by now every id is known
                ids[:], typed = self._typed(ids), True
            values, times, codes = bucket
            changes, irregular = bucket.changing_codes(edges), bucket.unordered(edges)
            if self.roles.label is not None:
                irregular |= changes[:, self._coded.index(self.roles.label)]
            facts = irregular.tolist(), codes[edges[:-1]].tolist(), changes.tolist()
            spans = pairwise(edges.tolist())
            for (start, stop), is_irregular, first, changed in zip(spans, *facts, strict=True):
                if is_irregular:
                    yield from self._runs(self._in_time_order(bucket.at(slice(start, stop))), 0)
                else:
                    own_times = None if times is None else times[start:stop]
                    yield self._record(values[start:stop], own_times, first, changed)

    def _in_time_order(self, steps: Steps) -> Steps:
        if steps.times is not None and passes_midnight(steps.times):
            self._context.remark(_MIDNIGHT)
        elif steps.times is not None and (steps.times[1:] < steps.times[:-1]).any():
            self._context.remark("The rows of each series were sorted by time.")
            steps = steps.at(np.argsort(steps.times, kind="stable"))
        if steps.is_interleaved():
            id = self._values[self._coded[0]][steps.codes[0, 0]]
            raise self._context.error(
                f"the series {id!r} has several rows for each time. Give "
                "each channel its own column, or name a finer id with " + option("id_column=") + "."
            )
        return steps

    def account(self, by_rows: bool) -> None:
        roles = self.roles
        parts: dict[str, Sequence[int | None]] = {
            "Id": [roles.id],
            "Times": roles.time,
            "Label": [roles.label],
            "Metadata": [at for at in roles.others if at not in self._varying],
            "Left out": sorted([*roles.counters, *roles.empty, *self._varying]),
        }
        if by_rows:
            self._context.remark("Each row is a series.")
        for title, columns in parts.items():
            if names := [self._name(at) for at in columns if at is not None]:
                self._context.remark(f"{title}: {listing(names)}.")

    def _typed(self, ids: list[Any]) -> list[Any]:
        if self._is_text:
            numbers = [exact_number(id) for id in ids]
            return numbers if all(type(each) is int for each in numbers) else ids
        if all(type(id) is float and id.is_integer() for id in ids):
            return [int(id) for id in ids]
        return [id if type(id) is int else str(id) for id in ids]

    def _is_newest_first(self, chunk: Chunk, steps: Steps) -> bool:
        if (times := steps.times) is None:
            return False
        if passes_midnight(times):
            self._context.remark(_MIDNIGHT)
            return False
        falls = times[1:] < times[:-1]
        if falls.any() and not (times[1:] > times[:-1]).any():
            return True
        again = falls & (times[1:] == times[0])
        again[:1] |= steps.is_interleaved()
        if again.any():
            problem = "the time starts again, so this may be several series. Name the column that "
            problem += "tells them apart with " + option("id_column=") + ", or pass "
            problem += option("time_column", "none")
            raise chunk.error(int(again.argmax()) + 1, self.roles.time[0], problem)
        if falls.any():
            self._context.remark("Some times go backwards. The rows were kept in the file's order.")
        return False

    def _steps(self, chunk: Chunk) -> Steps:
        roles, times = self.roles, None
        values = chunk.numbers(roles.channels)
        if self._context.refuse_gaps and (gaps := np.isnan(values)).any():
            gaps &= ~gaps.all(axis=1, keepdims=True)  # such rows may be padding
            for row, channel in np.argwhere(gaps)[:1].tolist():
                fix = "Fill it in, or pass " + option("missing", "interpolate")
                raise chunk.error(row, roles.channels[channel], "a value is missing. " + fix)
        for at in roles.empty:
            if chunk.kind(at) == "number":
                fix = "List it in " + option("channels=")
                raise chunk.error(0, at, "its numbers begin only here. " + fix)
        if roles.time:
            column, *more = map(chunk.column, roles.time)
            if more:
                parts = [each.cast(pa.string()) for each in (column, *more)]
                column = pc.binary_join_element_wise(*map(pc.utf8_trim_whitespace, parts), " ")
            times = self._time_parser.times(column, chunk.refusal(roles.time[0]))
            kind = times.dtype.kind if times.dtype.kind in "Mm" else "number"
            self._time_kind = self._time_kind or kind
            if kind != self._time_kind:
                problem = f"{column[0].as_py()!r:.60} is not a time like the others. Correct it"
                raise chunk.error(0, roles.time[0], problem)
        return Steps(values, times, self._encode(chunk))

    def _encode(self, chunk: Chunk) -> Array:
        codes = np.zeros((chunk.rows, len(self._coded)), np.int32)
        for slot, at in enumerate(self._coded):
            if at in self._varying and self.roles.id is None:
                continue
            local, distinct = chunk.distinct(at)
            if at == self.roles.id and None in distinct:
                row = int((local == distinct.index(None)).argmax())
                raise chunk.error(row, at, "the id is missing. Give every row its id")
            known, values = self._codes[at], self._values[at]
            for value in distinct:
                if value not in known:
                    known[value] = len(values)
                    values.append(value)
            codes[:, slot] = np.array([known[value] for value in distinct])[local]
        return codes

    def _runs(self, steps: Steps, start: int) -> Iterator[Record]:
        """One record for each stretch with the same label, so that no window has two."""
        edges = [0, len(steps.values)]
        if self.roles.label is not None:
            labels = steps.codes[:, self._coded.index(self.roles.label)]
            edges[1:1] = (np.flatnonzero(labels[1:] != labels[:-1]) + 1).tolist()
            if len(edges) > 2 and not self._context.options.window:
                both = [self._values[self.roles.label][labels[at]] for at in edges[:2]]
                fix = "Pass " + option("id_column=") + " to tell the series apart, "
                fix += option("window=") + " to cut them, " + IF_ROWS + ", or "
                fix += option("channels=") + " with " + option("label_column", "none") + "."
                raise self._context.error(
                    f"the label changes from {both[0]!r} to {both[1]!r} within one series, at its "
                    f"step {edges[1]}. " + fix
                )
        for first, stop in pairwise(edges):
            values, times, codes = steps.at(slice(first, stop))
            changed = (codes != codes[0]).any(axis=0)
            record = self._record(values, times, codes[0].tolist(), changed.tolist())
            record.start = start + first
            yield record

    def _record(
        self, values: Array, times: Array | None, codes: list[int], changed: list[bool]
    ) -> Record:
        """For each coded column, its code in the first row and whether a later row has another."""
        record = Record(values, times=times, names=self.roles.names, zoned=self._time_parser.zoned)
        for at, code, varies in zip(self._coded, codes, changed, strict=True):
            value = self._values[at][code]
            if at == self.roles.id:
                record.key, record.key_is_id = value, True
            elif at == self.roles.label:
                record.label = value
            elif varies:
                self._varying.add(at)
            elif value is not None and (self.roles.id is not None or at not in self._varying):
                name = field_name(self._name(at))
                record.metadata[name] = exact_number(value) if self._is_text else value
        return record
