"""Yields the records of all files with uniform ids, labels and channels, to reading.py or Dask."""

import copy
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from itertools import chain, islice
from typing import Any, NamedTuple, Self

import numpy as np

from mtsindex.errors import InputError, Message, option
from mtsindex.io.archives import Member
from mtsindex.io.formats.detection import records_of
from mtsindex.io.options import Options
from mtsindex.io.path_fields import with_fields
from mtsindex.io.records import MAX_REMARKS, Context, Record, Settled, listing
from mtsindex.io.sources import InputFile, find_files, split_pattern
from mtsindex.io.tables.columns import field_name, given_names, picked, places
from mtsindex.series.inputs.durations import Duration
from mtsindex.series.inputs.resampling import is_uneven
from mtsindex.series.inputs.series import as_timed_series

_CHECKED_SERIES, _CHECKED_STEPS = 16, 4096  # of each file, for uneven times
_TOGETHER = 64  # files whose text may be parsed in one call
_UNEVEN = "The times are uneven, but steps are compared as if evenly spaced."
_UNEVEN += " To resample by time, load with " + option("every=") + "."


class Remarks(NamedTuple):
    """What reading some files adds to the account."""

    series: int
    channels: int | None
    names: tuple[str, ...] | None
    path_labels: dict[str, None]
    lines: dict[str, None]


class Stream:
    """Iterating gives records whose `key` is their id, or None if they are to be numbered.

    `names`, `channels` and `id_type` start as those of the database being added to, if any.
    Otherwise the first item sets them.
    """

    def __init__(self, source: Any, options: Options, *, refuse_gaps: bool = False) -> None:
        self._options, self._refuse_gaps = options, refuse_gaps
        self._remarks: dict[str, None] = {}
        (source, pattern), note = split_pattern(source), self._remarks.setdefault
        options = replace(options, path_pattern=options.path_pattern or pattern)
        self._files = with_fields(find_files(source, note), options, note)
        self._settled = Settled()
        self._alone = len(self._files) == 1  # a lone file is read differently
        self._count, self._path_labels = 0, dict[str, None]()
        self._is_part = False
        self._ids, self._reference = options.ids, "the database"
        self.names: tuple[str, ...] | None = None
        self.channels: int | None = None
        self.id_type: type | None = None
        # For queries, the database's channels and names: never clocks, but a file may lack some.
        self.searched: tuple[int | None, tuple[str, ...] | None] | None = None
        self.every: Duration | None = None  # what `add` will resample to
        self.resamples = False  # no `add` follows, so resample here
        self.in_memory = False  # the caller keeps all the records
        self.previews: list[str] | None = None  # a list gains a preview of the first table
        self._latest: tuple[str, Any] = "", None

    @property
    def origin(self) -> str:
        """Where the latest item came from, for messages."""
        file_name, key = self._latest
        return file_name if key is None else f"{file_name}, series {key!r}"

    def __iter__(self) -> Iterator[Record]:
        options, window = self._options, self._options.window
        for at, file in enumerate(self._files):
            following = self._files[at + 1 : at + _TOGETHER] if at % _TOGETHER == 1 else ()
            file_name = file.content if isinstance(file.content, str) else file.name
            channels, names = self.searched or (self.channels, self.names)
            context = Context(
                file_name,
                options,
                self._remarks,
                self._alone,
                self._refuse_gaps,
                in_memory=self.in_memory,
                every=self.every,
                channels=channels,
                channel_names=names,
                settled=self._settled,
                following=[each.content for each in following if isinstance(each.content, str)],
                previews=self.previews,
            )
            records = records_of(file.content, context)
            if not self.every:
                records = _noting_uneven_times(records, context)
            elif window or self.resamples:
                records = _resampled(records, self.every, context)
            if window:
                records = _windows(records, window, options.step or window, context)
            fields = {field_name(name): value for name, value in file.fields.items()}
            fields |= options.metadata or {}
            picks, matched = options.channels or options.skip_columns, None
            for record in records:
                self._latest = file_name, record.key
                if picks and not context.is_table:
                    _pick_channels(record, context)
                if record.names is not matched or record.values.shape[1] != self.channels:
                    self._match_channels(record, context)
                    matched = record.names if record.names == self.names else None
                if fields:
                    record.metadata |= fields
                if self._ids != "own" or file.label is not None or not record.key_is_id:
                    self._identify(record, file)
                self._count += 1
                yield record
        if window and not self._count and not self._is_part:
            asked = option("window", window)
            raise InputError("No series is as long as " + asked + ". Pass a shorter window.")

    def paths(self) -> list[Any]:
        """The path of each file, or of its archive, in order."""
        contents = [file.content for file in self._files]
        return [each.archive.source if isinstance(each, Member) else each for each in contents]

    def part(self, positions: Iterable[int]) -> Self:
        """Some files, for a Dask worker. First read one item, to settle the ids and channels."""
        part = copy.copy(self)
        part._files, part._is_part = [self._files[at] for at in positions], True
        part._count, part._path_labels, part._remarks = 0, {}, {}
        part._settled = copy.deepcopy(self._settled)
        return part

    def remarks(self) -> Remarks:
        return Remarks(self._count, self.channels, self.names, self._path_labels, self._remarks)

    def merge_remarks(self, parts: list[Remarks]) -> None:
        """Build the account from the remarks of parts that together cover all the files."""
        self._count = sum(part.series for part in parts)
        for part in parts:
            self.channels, self.names = self.channels or part.channels, self.names or part.names
            self._path_labels |= part.path_labels
            self._remarks |= part.lines
        self._remarks = dict.fromkeys(list(self._remarks)[:MAX_REMARKS])

    def account(self) -> str:
        files = len(self._files)
        origin = listing([self._files[0].name]) if files == 1 else f"{files:,} files"
        lines = [f"Read {self._count:,} series from {origin}."]
        if self._count:
            lines.append(f"Channels: {listing(self.names or [f'{self.channels}, unnamed'])}.")
        if self._path_labels:
            labels = listing(list(self._path_labels), 6)
            flag = option("label_from=")
            lines.append("Labels from the paths (" + flag + f" changes this): {labels}.")
        return Message(lines[0], *("\n" + line for line in [*lines[1:], *self._remarks]))

    def _match_channels(self, record: Record, context: Context) -> None:
        names, count = record.names, record.values.shape[1]
        if self.channels is None:
            self.channels, self._reference = count, context.file_name
        if names and self.names and names != self.names:
            order = list(places(self.names, names).values())
            if len(set(order)) == count == len(self.names):
                record.keep_channels(order)
                names = self.names
        if count != self.channels or (names and self.names and names != self.names):
            raise context.error(
                f"its channels are {listing(names or [count])}, but those of {self._reference} "
                f"are {listing(self.names or [self.channels])}. Leave the file out, or pick the "
                "same columns from each with " + option("channels=") + "."
            )
        self.names = self.names or names

    def _identify(self, record: Record, file: InputFile) -> None:
        if record.key is None and file.id is not None:
            record.key, record.key_is_id = file.id, True
        window, key = self._options.window, record.key
        self._ids = self._ids or self._id_style(record, file)
        is_recording = key is None or (record.key_is_id and not record.exported)
        takes_label = record.label is None and (is_recording or self._options.label_from)
        if takes_label and file.label is not None:
            if file.label_doubt and not self.searched:
                raise InputError(file.label_doubt)
            record.label = file.label
            self._path_labels[file.label] = None
        if window or not (record.exported or self._ids == "own"):
            record.metadata.setdefault("source", file.name)
        if window:
            record.metadata["start"] = record.start
            if record.times is not None:  # so that results can show it, and filters use it
                record.metadata["start_time"] = _as_field(record.times[0], record.zoned)
        if key is not None and self._ids != "own" and (window or record.key_is_id):
            record.metadata["series"] = key
        if self._ids == "numbers":
            record.key = None
        elif self._ids == "names" or not record.key_is_id:
            parts = [file.name, key, record.start if window else None]
            record.key = ":".join(str(part) for part in parts if part is not None)

    def _id_style(self, first: Record, file: InputFile) -> str:
        """Ids that the file states are kept. Otherwise they follow those of the database."""
        whole = not self._options.window
        # Files that each count their own series from 1 would clash.
        is_distinct = (
            self._alone or first.exported or self._options.id_column or file.id is not None
        )
        if whole and first.key_is_id and is_distinct:
            return "own"
        if self.id_type is not None:
            return "names" if self.id_type is str else "numbers"
        return "names" if whole and (first.key is None or first.key_is_id) else "numbers"


def _as_field(time: Any, zoned: bool | None) -> Any:
    """Metadata holds datetimes to the microsecond, and durations only as seconds."""
    if time.dtype.kind == "M":
        moment = time.astype("M8[us]").item()
        return moment.replace(tzinfo=UTC) if zoned and isinstance(moment, datetime) else moment
    return (time / np.timedelta64(1, "s") if time.dtype.kind == "m" else time).item()


def _pick_channels(record: Record, context: Context) -> None:
    count = record.values.shape[1]
    if record.names is None and (names := given_names(count, context)):
        record.names = names
        return
    picks = picked(record.names, count, context)
    record.keep_channels(picks)
    record.names = record.names and tuple(record.names[at] for at in picks)


def _noting_uneven_times(records: Iterator[Record], context: Context) -> Iterator[Record]:
    for record in islice(records, _CHECKED_SERIES):
        if record.times is not None and is_uneven(record.times[:_CHECKED_STEPS]):
            context.remark(_UNEVEN)
        yield record
    yield from records


def _resampled(records: Iterator[Record], every: Duration, context: Context) -> Iterator[Record]:
    """Whole series, so that the windows cut from them all last equally long."""
    pieces: list[Record] = []
    for record in chain(records, [None]):
        if pieces and not (record and record.continues):
            whole, pieces = _joined(pieces), []
            if whole.times is not None:
                whole.values, _, timeline = as_timed_series(
                    whole.values, whole.timeline, None, context.file_name, context.missing, every
                )
                whole.times, whole.zoned, whole.filled = timeline
            yield whole
        pieces += [record] if record else []


def _joined(pieces: list[Record]) -> Record:
    times = [piece.times for piece in pieces if piece.times is not None]
    values = np.concatenate([piece.values for piece in pieces])
    return replace(pieces[0], values=values, times=np.concatenate(times) if times else None)


def _windows(records: Iterator[Record], size: int, step: int, context: Context) -> Iterator[Record]:
    """Whole windows only. Of a recording that comes in pieces, only the unused end is held."""
    held, start = None, 0
    for record in records:
        if record.continues and held is not None:
            record.start = held.start
            record.values = np.concatenate([held.values, record.values])
            if record.times is not None and held.times is not None:
                record.times = np.concatenate([held.times, record.times])
        else:
            start = record.start
        length = len(record.values)
        if length < size and not record.continues:
            context.remark("Series shorter than the window gave no items.")
        while start - record.start + size <= length:
            yield _part(record, start - record.start, size)
            start += step
        held = _part(record, min(start - record.start, length), size)


def _part(record: Record, first: int, size: int) -> Record:
    rows = slice(first, first + size)
    return replace(
        record,
        values=record.values[rows].copy(),
        times=None if record.times is None else record.times[rows].copy(),
        filled=None if record.filled is None else record.filled[rows].copy(),
        metadata=dict(record.metadata),
        start=record.start + first,
    )
