"""Reads rows of delimited text as they arrive, for `mtsindex watch`, `detect` and `append`.

The first rows decide the dialect and the columns, by the rules for files. After them, each read
takes whatever has come, so a slow stream is never kept waiting and a fast one goes in chunks.
"""

import codecs
import io
import re
import sys
from collections.abc import Iterator
from itertools import islice
from typing import IO, Any, TypeAlias

import numpy as np

import mtsindex as mts
from mtsindex.cli.reading import (
    as_missing_channel,
    column_choices,
    in_reading_flags,
    in_stored_order,
)
from mtsindex.cli.terminal import remark
from mtsindex.io.options import Options
from mtsindex.io.records import Context, Record, listing
from mtsindex.io.tables.cells import kind_of, pc
from mtsindex.io.tables.columns import folded
from mtsindex.io.tables.delimited import TextChunk
from mtsindex.io.tables.dialect import HEAD_LINES, find_dialect
from mtsindex.io.tables.roles import Roles, find_roles
from mtsindex.io.tables.times import TimeParser
from mtsindex.runtime.arrays import Array

Line: TypeAlias = tuple[int, str]  # with its number
# The values, and each row's time: as text, or else parsed, where that is needed.
Parsed: TypeAlias = tuple[Array, list[str], Array | None]

FIRST_ROWS = 12
_READ_BYTES = 1 << 19
_LONGEST_LINE = 1 << 20
_LARGEST_VALUE = 1e100
_FILLED = re.compile(r'[^\s,;|"\x1a]')
_DIGIT = re.compile(r"\d")


class RowReader:
    """Iterate for parsed rows. A bad row is skipped, or is raised after the rows before it."""

    def __init__(
        self,
        file: IO[bytes],
        db: "mts.Database",
        measure: "mts.Measure",
        reading: dict[str, Any],
        skip_bad_rows: bool,
        missing: str = "error",
        needs_times: bool = False,
    ) -> None:
        self._fills = missing != "error"
        self._needs_times = needs_times or self._fills or db.every is not None
        self._file, self._db, self._measure = file, db, measure
        self._reading, self._skips = reading, skip_bad_rows
        self._choices = column_choices(db, measure)
        name = getattr(file, "name", "<stdin>")
        where = name if isinstance(name, str) and name != "<stdin>" else "standard input"
        self._context = Context(where, Options.of(reading), {})
        if file.isatty():
            end = "Ctrl-Z and Enter" if sys.platform == "win32" else "Ctrl-D"
            remark(f"Reading rows from the keyboard. To read a stream, pipe it in; {end} ends.")

    def __iter__(self) -> Iterator[Parsed]:
        reads, head = self._new_lines(), list[Line]()
        for lines in reads:
            head += lines
            rows = sum(bool(_DIGIT.search(text)) for _, text in head)
            if rows >= FIRST_ROWS or len(head) >= HEAD_LINES:
                break
        if head:
            yield from self._parse_lines(self._read_head(head))
        for lines in reads:
            yield from self._parse_lines(lines)

    def record(self, values: Array, times: Array | None) -> Record:
        """Rows that it has read, with whether their times had a zone."""
        return Record(values, times=times, zoned=self._time_parser.zoned)

    def records(self) -> Iterator[Record]:
        """The rows with their times parsed, in pieces that `append` accepts one after another.

        It cannot tell an idle sensor's rows at the last stored time from rows sent twice. So once
        two rows have shared a time, those at the latest time wait for a later row, or for the end.
        """
        self._needs_times, times_repeat = True, False
        waiting: tuple[Array, Array] | None = None

        try:
            for values, _, times in self:
                if times is None:
                    yield self.record(values, None)
                    continue
                if waiting:
                    values, times = map(np.concatenate, zip(waiting, (values, times), strict=True))
                times_repeat = times_repeat or bool((times[1:] == times[:-1]).any())
                ready = int((times == times[-1]).argmax()) if times_repeat else len(times)
                waiting = (values[ready:], times[ready:]) if times_repeat else None
                if ready:
                    yield self.record(values[:ready], times[:ready])
        except (mts.InputError, KeyboardInterrupt):
            yield from [self.record(*waiting)] if waiting else ()
            raise
        yield from [self.record(*waiting)] if waiting else ()

    def _new_lines(self) -> Iterator[list[Line]]:
        """The lines that each read completes, without empty ones and those to pass over."""
        options = self._context.options
        # A byte that does not decode spoils only its own row, as line noise would.
        decoder = codecs.getincrementaldecoder(options.encoding)("replace")
        newlines = io.IncrementalNewlineDecoder(decoder, translate=True)
        source: Any = self._file
        done, rest, ended = 0, "", False
        while not ended:
            data = source.read1(_READ_BYTES)
            ended = not data
            try:
                text = rest + newlines.decode(data, ended) + "\n" * ended
            except UnicodeError as error:
                raise self._context.error(f"this is not {options.encoding}: {error}.") from error
            if not done and "\0" in text and text.startswith("\ufffd\ufffd"):
                raise self._context.error("this is not UTF-8 text. Try --encoding utf-16.")
            *lines, rest = text.replace("\ufeff", "").split("\n")
            yield [
                (number, line)
                for number, line in enumerate(lines, done + 1)
                if number > options.skip_lines and _FILLED.search(line)
            ]
            done += len(lines)
            if len(rest) > _LONGEST_LINE:
                problem = f"it has over {_LONGEST_LINE:,} characters. End each row with a new line."
                raise self._context.error(problem, f"line {done + 1}")

    def _read_head(self, head: list[Line]) -> list[Line]:
        """Work out the dialect and the columns' roles, and return the lines of data."""
        start = 0
        while True:
            numbers, texts = map(list, zip(*head[start : start + HEAD_LINES], strict=True))
            try:
                self._dialect = dialect = find_dialect(texts, numbers, self._context)
                break
            except mts.InputError as error:  # a live stream is often joined in mid-row
                if not self._skips or start or len(head) < 2:
                    raise
                _remark_skipped(error)
                start = 1
        self._time_parser = TimeParser(self._context, dialect.decimal)
        self._header_lines = {
            text for text in texts[: dialect.first] if any(map(str.isalpha, text))
        }
        data = head[start + dialect.first :]
        sample = list(islice(filter(self._has_all_cells, data[:HEAD_LINES]), FIRST_ROWS))
        roles = self._roles(sample or data[:1])
        order = in_stored_order(roles.names, self._choices)
        self._channels, self._time = np.array(roles.channels)[order].tolist(), roles.time
        wanted = self._db.channels
        if len(self._channels) not in (wanted, len(self._measure.channels or ())):
            found = listing(roles.names or [len(roles.channels)])
            raise self._context.error(
                f"its channels are {found}, but the database has {wanted}. "
                "Pick the columns with --columns."
            )
        self._may_lack = np.full(len(self._channels), self._fills)
        if len(self._channels) == wanted and self._measure.channels:
            names = self._db.channel_names or ()
            used = [names.index(x) if isinstance(x, str) else x for x in self._measure.channels]
            self._may_lack |= ~np.isin(range(len(self._channels)), used)
        return data

    def _roles(self, sample: list[Line]) -> Roles:
        def roles_with(**more: Any) -> Roles:
            # A stream is one series, whatever other columns it has.
            options = Options.of(self._reading | {"id_column": "none"} | more)
            return find_roles(
                self._chunk(sample, Context(self._context.file_name, options, {})), False, Roles()
            )

        choices, names = self._choices, self._dialect.names
        if "channels" in self._reading:
            return roles_with()
        if names is None or choices == [None]:
            width = self._dialect.width
            if names or width != self._db.channels or "time_column" in self._reading:
                return roles_with()
            # Every column must be a channel, so a smooth one must not be taken for the time.
            return roles_with(channels=list(range(1, width + 1)))
        present = set(map(folded, names))
        fitting = [each for each in choices if set(map(folded, each or ())) <= present]
        try:
            return roles_with(channels=(fitting or choices)[0])
        except mts.InputError as error:
            raise as_missing_channel(error) from error

    def _has_all_cells(self, line: Line) -> bool:
        try:
            self._chunk([line], self._context)
        except mts.InputError:
            return False
        return True

    def _chunk(self, lines: list[Line], context: Context) -> TextChunk:
        numbers, texts = [number for number, _ in lines], [text for _, text in lines]
        return TextChunk("\n".join(texts), numbers, self._dialect, context)

    def _parse_lines(self, lines: list[Line]) -> Iterator[Parsed]:
        """Bad rows are found by bisection, so errors do not depend on how the rows arrived."""
        # The header comes again where files are joined, or a device restarts.
        lines = [
            line for line in lines if line[1] not in self._header_lines and line[1][:2] != "# "
        ]
        if not lines:
            return
        try:
            parsed = self._parse_all(lines)
        except mts.InputError as error:
            if len(lines) > 1:
                yield from self._parse_lines(lines[: len(lines) // 2])
                yield from self._parse_lines(lines[len(lines) // 2 :])
            elif self._skips:
                _remark_skipped(error)
            else:
                hint = " To go on past such rows: --skip-bad-rows."
                raise mts.InputError(error.message + hint) from None
        else:
            yield parsed

    def _parse_all(self, lines: list[Line]) -> Parsed:
        chunk = self._chunk(lines, self._context)
        values = chunk.numbers(self._channels)
        refused = (np.abs(values) > _LARGEST_VALUE) | (np.isnan(values) & ~self._may_lack)
        if len(bad := np.argwhere(refused)):
            row, channel = bad[0]
            problem = "missing" if np.isnan(values[row, channel]) else "too large"
            raise chunk.error(row, self._channels[channel], f"the value is {problem}")
        if not self._time:
            return values, [], None
        cells = pc.utf8_trim_whitespace(chunk.column(self._time[0]))
        for row in np.flatnonzero(pc.utf8_is_alpha(cells)).tolist():
            if kind_of(cell := cells[row].as_py()) == "text":  # such as a last row of totals
                raise chunk.error(row, self._time[0], f"{cell!r:.60} is not a time")
        texts = pc.utf8_trim_whitespace(chunk.time_column(self._time))
        if not self._needs_times or not len(texts):
            return values, texts.to_pylist(), None
        return values, [], self._time_parser.times(texts, chunk.refusal(self._time[0]))


def _remark_skipped(error: mts.InputError) -> None:
    remark(f"Skipped {in_reading_flags(error.message)}")
