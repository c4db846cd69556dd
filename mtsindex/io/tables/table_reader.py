"""Turns a table's chunks into series: one recording, a series for each id, or one a row."""

from collections.abc import Iterator, Sequence
from itertools import chain, pairwise, repeat, starmap
from typing import Any

import numpy as np

from mtsindex.errors import InputError, Option, option
from mtsindex.io.alignment import aligned
from mtsindex.io.options import NO_COLUMN
from mtsindex.io.records import BEFORE_PREVIEW, Context, Record, listing, run_edges, unpadded
from mtsindex.io.tables import order
from mtsindex.io.tables.chunks import Chunk, Key
from mtsindex.io.tables.codes import Codes
from mtsindex.io.tables.columns import field_name, find_column
from mtsindex.io.tables.grouping import Steps, grouped, joined
from mtsindex.io.tables.layout import IF_ROWS, class_label, rows_are_series
from mtsindex.io.tables.preview import preview
from mtsindex.io.tables.roles import Roles, find_roles
from mtsindex.io.tables.times import TimeParser
from mtsindex.runtime.arrays import Array


def read(chunks: Iterator[Chunk], context: Context) -> Iterator[Record]:
    first, roles = next(chunks, None), Roles()
    if first is None:
        raise context.error("it has no rows. Leave it out.")
    try:
        by_rows, context.is_table = rows_are_series(first), True
        roles = find_roles(first, by_rows, roles)
        table = _Table(first, roles)
        if context.previews == []:
            context.previews.append(preview(first, roles))
        read = table.rows if by_rows else table.recording if roles.id is None else table.long
        yield from read(chain([first], chunks))
    except InputError as error:
        if not any(isinstance(part, Option) for part in error.message.parts):
            raise
        raise InputError(error.message + BEFORE_PREVIEW + preview(first, roles)) from None
    table.account(by_rows)


class _Table:
    def __init__(self, first: Chunk, roles: Roles) -> None:
        self.roles, self._first, self._context = roles, first, first.context
        self._time_parser = TimeParser(self._context, first.decimal)
        self._time_kind: str | None = None  # of the first chunk
        # Ids, labels, tags and metadata are carried as codes, which hold across chunks.
        keys = [key for key in (roles.id, roles.label, roles.tag) if key is not None]
        self._coded: list[Key] = [*keys, *roles.others]
        self._codes = {key: Codes(key, first, roles) for key in self._coded}
        self._varying: set[Key] = set()

    def rows(self, chunks: Iterator[Chunk]) -> Iterator[Record]:
        done = 0
        for chunk in chunks:
            values, codes = chunk.numbers(self.roles.channels), self._encode(chunk)
            if (empty := np.isnan(values).all(axis=1)).any():
                problem = "this row has no values. Remove it."
                raise self._context.error(problem, chunk.place(int(empty.argmax())))
            series = list(map(unpadded, values[:, :, None]))
            for record in self._records(series, repeat(None), codes, np.zeros(codes.shape, bool)):
                record.label = class_label(record.label) if chunk.names is None else record.label
                record.key = done if record.key is None else record.key
                done += 1
                yield record

    def recording(self, chunks: Iterator[Chunk]) -> Iterator[Record]:
        pieces: Iterator[Steps] = map(self._steps, chunks)
        if self.roles.tag is not None:
            yield self._by_tags(joined(list(pieces)))
            return
        first = next(pieces)
        pieces, times = chain([first], pieces), first.times
        if is_reversed := times is not None and order.is_newest_first(times):
            self._context.remark("Rows that ran from newest to oldest were reversed.")
        elif times is None or not order.clock_change(times):
            order.refuse_joined_series(self._first, self.roles, times)
        if is_reversed or not self._context.options.window:
            whole = joined(list(pieces))
            pieces = chain([whole.at(slice(None, None, -1)) if is_reversed else whole])
        start, label, ends = 0, None, list[Steps]()
        for piece in pieces:
            for at in self.roles.subjects if self._context.options.id_column is None else ():
                if self._codes[at].count() > 1:
                    raise order.changing_subject(self._first, self.roles, at)
            if piece.times is not None:  # with the first and the last row before it
                self._check_times(joined([*ends, piece]), start - len(ends))
                ends = [ends[0] if ends else piece.at(slice(1)), piece.at(slice(-1, None))]
            for record in self._runs(piece, start):
                record.continues = record.start > 0 and record.label == label
                label = record.label
                yield record
            start += len(piece.values)

    def long(self, chunks: Iterator[Chunk]) -> Iterator[Record]:
        for bucket, edges in grouped(map(self._steps, chunks), self._context.in_memory):
            values, times, codes = bucket
            changes, irregular = bucket.changing_codes(edges), bucket.unordered(edges)
            if self.roles.label is not None:
                irregular |= changes[:, 1]
            spans = starmap(slice, pairwise(edges.tolist()))
            if self.roles.tag is not None:
                yield from (self._by_tags(bucket.at(span)) for span in spans)
            elif irregular.any():
                for span in spans:
                    yield from self._runs(self._in_time_order(bucket.at(span)), 0)
            else:
                own_times = repeat(None) if times is None else _cut(times, edges)
                series = _cut(values, edges)
                yield from self._records(series, own_times, codes[edges[:-1]], changes)

    def account(self, by_rows: bool) -> None:
        roles = self.roles
        varying = [at for at in roles.others if at in self._varying]
        parts: dict[str, Sequence[int | None]] = {
            "Id": roles.ids,
            "Times": roles.time,
            "Label": [roles.label],
            "Tags": [roles.tag],
            "Metadata": [at for at in roles.others if at not in varying],
            "Left out": sorted([*roles.counters, *roles.empty, *roles.left_out, *varying]),
        }
        if by_rows:
            self._context.remark("Each row is a series.")
        for title, columns in parts.items():
            if names := [self._first.name(at) for at in columns if at is not None]:
                self._context.remark(f"{title}: {listing(names)}.", always=title == "Left out")

    def _check_times(self, steps: Steps, first_row: int) -> None:
        assert steps.times is not None
        if (steps.times[1:] > steps.times[:-1]).all():
            return
        may_be_several = self._context.options.id_column != NO_COLUMN
        if change := order.clock_change(steps.times):
            self._context.remark(change)
        elif may_be_several and (row := order.second_start(steps)) is not None:
            problem = "the time starts again, so this may be several series. "
            problem += order.advice(self._first, self.roles)
            if first_row + row < self._first.rows:
                raise self._first.error(first_row + row, self.roles.time[0], problem)
            raise self._context.error(problem + ".", f"step {first_row + row}")
        elif (steps.times[1:] < steps.times[:-1]).any():
            self._context.remark("Some times go backwards. The rows were kept in the file's order.")

    def _in_time_order(self, steps: Steps) -> Steps:
        if steps.times is None or (steps.times[1:] > steps.times[:-1]).all():
            return steps
        if change := order.clock_change(steps.times):
            self._context.remark(change)
            return steps
        is_joined = order.second_start(steps) is not None
        if (steps.times[1:] < steps.times[:-1]).any():
            self._context.remark("The rows of each series were sorted by time.")
            steps = steps.at(np.argsort(steps.times, kind="stable"))
        if is_joined or steps.is_interleaved():
            key = self._coded[0] if self.roles.tag is None else self.roles.tag
            name = self._codes[key].values()[steps.codes[0, self._coded.index(key)]]
            problem = f"{name!r} has several rows for each time. "
            raise self._context.error(problem + order.advice(self._first, self.roles) + ".")
        return steps

    def _by_tags(self, steps: Steps) -> Record:
        """One series, with a channel for each tag."""
        assert self.roles.tag is not None
        slot, options = self._coded.index(self.roles.tag), self._context.options
        steps = steps.at(np.argsort(steps.codes[:, slot], kind="stable"))
        edges = run_edges(steps.codes[:, slot])
        parts = [self._in_time_order(steps.at(slice(*span))) for span in pairwise(edges)]
        tags = self._codes[self.roles.tag].values()
        names = [str(tags[part.codes[0, slot]]) for part in parts]
        record, *more = self._runs(joined(parts), 0)
        if more:
            fix = "Pass " + option("label_column", NO_COLUMN) + "."
            raise self._context.error("the label changes within a table of tags. " + fix)
        asked = [each for each in options.channels or () if not str(each).isdecimal()]
        if asked == [self._first.name(self.roles.channels[0])]:
            asked = []
        if len(tags) == 1 and not (asked or options.tag_column):  # an ordinary table after all
            record.metadata[field_name(self._first.name(self.roles.tag))] = names[0]
            return record
        picks = [find_column(each, names, 0, "channels", self._context) for each in asked]
        signals: Any = {
            names[at]: (parts[at].times, parts[at].values) for at in picks or range(len(names))
        }
        aligned(record, signals, self._context)
        return record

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
                fix = "List it in " + option("channels=") + ", or pass " + chunk.skipping(at)
                raise chunk.error(0, at, "its numbers begin only here. " + fix)
        if roles.time:
            column = chunk.time_column(roles.time)
            times = self._time_parser.times(column, chunk.refusal(roles.time[0]))
            kind = times.dtype.kind if times.dtype.kind in "Mm" else "number"
            self._time_kind = self._time_kind or kind
            if kind != self._time_kind:
                problem = f"{column[0].as_py()!r:.60} is not a time like the others. Correct it"
                raise chunk.error(0, roles.time[0], problem)
        return Steps(values, times, self._encode(chunk))

    def _encode(self, chunk: Chunk) -> Array:
        codes, is_one = np.zeros((chunk.rows, len(self._coded)), np.int32), self.roles.id is None
        for slot, key in enumerate(self._coded):
            if not (is_one and key in self._varying):
                codes[:, slot] = self._codes[key].encode(chunk)
        return codes

    def _runs(self, steps: Steps, start: int) -> Iterator[Record]:
        """One record for each stretch with the same label, so that no window has two."""
        edges = [0, len(steps.values)]
        if self.roles.label is not None:
            labels = steps.codes[:, self._coded.index(self.roles.label)]
            edges[1:1] = (np.flatnonzero(labels[1:] != labels[:-1]) + 1).tolist()
            if len(edges) > 2 and not self._context.options.window:
                both = [self._codes[self.roles.label].values()[labels[at]] for at in edges[:2]]
                fix = "Pass " + option("window=") + " to cut it, " + option("id_column=")
                fix += " to tell series apart, " + IF_ROWS + ", or "
                raise self._context.error(
                    f"the label changes from {both[0]!r} to {both[1]!r} within one series, at its "
                    f"step {edges[1]}. " + fix + self._first.skipping(self.roles.label) + "."
                )
        for first, stop in pairwise(edges):
            values, times, codes = steps.at(slice(first, stop))
            changed = (codes != codes[0]).any(axis=0, keepdims=True)
            (record,) = self._records([values], [times], codes[:1], changed)
            record.start = start + first
            yield record

    def _records(
        self, series: list[Array], times: Any, codes: Array, changed: Array
    ) -> Iterator[Record]:
        """For each series: the codes of its first row, and whether a later row has others."""
        roles, found = self.roles, {}
        metadata: list[dict[str, Any]] = [{} for _ in series]
        for slot, key in enumerate(self._coded):
            found[key] = list(map(self._codes[key].values().__getitem__, codes[:, slot].tolist()))
            if not isinstance(key, int) or key not in roles.others:
                continue
            if changed[:, slot].any():
                is_guessed = roles.id is not None and not self._context.options.id_column
                if is_guessed and key in roles.subjects:
                    raise order.changing_subject(self._first, roles, key)
                self._varying.add(key)
            if roles.id is not None or key not in self._varying:
                name = field_name(self._first.name(key))
                for fields, value, varies in zip(
                    metadata, found[key], changed[:, slot], strict=True
                ):
                    if value is not None and not varies:
                        fields[name] = value
        keys, labels = (found.get(key, repeat(None)) for key in (roles.id, roles.label))  # type: ignore[arg-type]
        shared = repeat(roles.names), repeat(self._time_parser.zoned)
        is_id = repeat(roles.id is not None)
        return map(Record, series, keys, is_id, labels, metadata, times, *shared)


def _cut(rows: Array, edges: Array) -> list[Array]:
    if (np.diff(edges) == edges[1]).all():  # twice as fast as slicing
        return list(rows.reshape(-1, edges[1], *rows.shape[1:]))
    return [rows[start:stop] for start, stop in pairwise(edges.tolist())]
