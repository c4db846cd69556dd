"""`mts.read` and `mts.load`, which collect or store the records that stream.py yields."""

import re
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any, NamedTuple

import mtsindex as mts
from mtsindex.errors import InputError, option
from mtsindex.io.collection import Collection
from mtsindex.io.options import Options
from mtsindex.io.stream import Stream
from mtsindex.runtime.arrays import Array
from mtsindex.series.inputs.durations import checked_every
from mtsindex.series.inputs.layout import Layout
from mtsindex.series.inputs.series import as_timed_series
from mtsindex.series.inputs.times import Timeline

_RECENT_ITEMS = 10_000  # whose files are kept for errors; more than `add` checks at once


def read(source: Any, *, every: Any = None, **options: Any) -> Collection:
    """Read a file, folder, glob, list of paths, frame or open file. Gaps come back as NaN.

    The formats are CSV and other delimited text, Parquet, Excel, JSON, EDF, BDF, WAV, MATLAB,
    .ts, UCR text, .arff, .npy, .npz and zip archives of those. `every` resamples by time, as in
    `Database.add`. A file that can be read in two ways raises an InputError that names the option
    to pass:

    - Columns, by name or counted from 1: `id_column`, `time_column`, `label_column`, `tag_column`
      (each may be "none"), `channels` and `skip_columns`.
    - Shape: `layout` ("columns" or "rows"), `channels_first`, `window` and `step`.
    - Naming: `path_pattern` (such as "{label}/{person}/*.txt"), `label_from` ("folder", "name" or
      "none"), `metadata` (for every item) and `ids` ("names" or "numbers").
    - Text: `header`, `skip_lines`, `delimiter`, `decimal`, `time_format` and `encoding`.
    - Part of a file: `sheet` for Excel, and `variable` for MATLAB.

    >>> np.savetxt("walk.csv", series[0], delimiter=",", header="x,y,z", comments="")
    >>> mts.read("walk.csv").channel_names
    ('x', 'y', 'z')
    """
    stream = Stream(source, Options.of(options))
    stream.every = checked_every(every)
    stream.resamples = True
    return _collected(stream)


def read_query(
    db: "mts.Database", source: Any, *, every: Any = None, resamples: bool = False, **options: Any
) -> Collection:
    """Like `read`, but a column that is one of the database's channels is never left out.

    Unless `resamples`, `every` only aligns channels and sizes windows. `as_query` does the rest.
    """
    stream = Stream(source, Options.of(options))
    stream.every, stream.resamples = checked_every(every), resamples
    stream.searched = db.channels, db.channel_names
    return _collected(stream)


def _collected(stream: Stream) -> Collection:
    stream.in_memory = True
    found = Collection([])
    for at, record in enumerate(stream):  # keeping the records would slow the garbage collector
        found.series.append(record.values)
        found.ids.append(at if record.key is None else record.key)
        found.labels.append(record.label)
        found.metadata.append(record.metadata)
        found.times.append(record.times)
        found.zoned.append(record.zoned)
    found.channel_names, found.account = stream.names, stream.account()
    return found


class Loaded(NamedTuple):
    """The ids of the new items, and a text that says what was read and how each column was used.

    >>> np.save("more.npy", series[:2])
    >>> ids, account = mts.load(db, "more.npy")
    """

    ids: Array
    account: str


def load(
    db: "mts.Database",
    source: Any,
    *,
    missing: str = "error",
    every: Any = None,
    replace: bool = False,
    progress: bool | Callable[[int], object] = False,
    **options: Any,
) -> Loaded:
    """Add all that `read(source, **options)` would give, in one write and in bounded memory.

    Columns are matched to the database's channels by name. An id that is taken is an error,
    unless `replace` is set. `missing`, `every` and `progress` are as in `Database.add`.

    >>> np.save("more.npy", series[:2])
    >>> mts.load(db, "more.npy").ids.tolist()
    [40, 41]
    """
    stream = stream_into(db, source, missing, every, options)
    feed = Feed(stream, replace)
    store = db.upsert if replace and feed.first else db.add
    with feed.add_arguments() as (series, keywords):
        keywords["channel_names"] = stream.names
        ids = store(series, missing=missing, every=every, progress=progress, **keywords)
    return Loaded(ids, stream.account())


def dry_run(
    db: "mts.Database", source: Any, *, missing: str = "error", every: Any = None, **options: Any
) -> tuple[int, str]:
    """Read all that `load` would, and give the number of items and the account, with a preview."""
    stream = stream_into(db, source, missing, every, options)
    stream.previews = []
    layout, count = Layout(db.channels or 0, None, stream.every), 0
    for count, record in enumerate(stream, 1):  # noqa: B007 (the last is the total)
        layout = layout._replace(channels=record.values.shape[1])
        as_timed_series(record.values, record.timeline, layout, stream.origin, missing)
    return count, stream.account() + "".join(f"\n\n{each}\n" for each in stream.previews)


def stream_into(
    db: "mts.Database", source: Any, missing: str, every: Any, options: dict[str, Any]
) -> Stream:
    """The records of `source`, with the database's channels and type of id."""
    stream = Stream(source, Options.of(options), refuse_gaps=missing == "error")
    stream.names, stream.channels = db.channel_names, db.channels
    stream.every = checked_every(every) or db.every
    stream.id_type = next((type(item.id) for item in db.listing()), None)
    return stream


class Feed:
    """Turns a stream into the arguments of `Database.add`. It reads the `first` record at once."""

    def __init__(self, stream: Stream, replace: bool) -> None:
        self._stream, self._records = stream, iter(stream)
        self.first = next(self._records, None)
        if replace and self.first and self.first.key is None:
            raise InputError(
                option("replace")
                + " needs ids, but these series would be numbered. Delete the old ones "
                "by their source, or load them with " + option("ids", "names") + " from the start."
            )

    @contextmanager
    def add_arguments(self) -> Iterator[tuple[Iterator[Array], dict[str, Any]]]:
        """The series, and the other arguments of `add`. Errors from `add` gain a file name."""
        head = [self.first] if self.first else []
        queues: dict[str, deque[Any]] = {name: deque() for name in ("labels", "metadata", "times")}
        if self.first and self.first.key is not None:
            queues["ids"] = deque()
        origins: deque[tuple[int, str]] = deque(maxlen=_RECENT_ITEMS)
        reader_failed = False

        def series() -> Iterator[Array]:
            nonlocal reader_failed
            try:
                for number, record in enumerate(chain(head, self._records)):
                    entries = record.label, record.metadata, record.timeline, record.key
                    for queue, entry in zip(queues.values(), entries, strict=False):
                        queue.append(entry)
                    origins.append((number, self._stream.origin))
                    yield record.values
            except InputError:
                reader_failed = True
                raise

        try:
            yield series(), {name: _drained(queue) for name, queue in queues.items()}
        except InputError as error:
            if reader_failed:
                raise
            raise type(error)(_with_file_and_advice(error.message, dict(origins))) from error


def _drained(queue: deque[Any]) -> Iterator[Any]:
    """The database asks for an item's label, id and so on only after its series."""
    while queue:
        yield queue.popleft()


def _with_file_and_advice(message: str, origins: dict[int, str]) -> str:
    """The database counts items, but the user knows files and the options of `load`."""
    if (item := re.search(r"\b[Ii]tems? (\d+)", message)) and int(item[1]) in origins:
        message = f"{origins[int(item[1])]}: " + message
    if re.search(r"already|both have the id|all integers or all strings", message):
        message += " When loading, " + option("replace", True) + " overwrites items, and "
        message += option("ids", "names") + " or " + option("ids", "numbers") + " makes new ids."
    return message


def as_query(
    db: "mts.Database",
    values: Array,
    timeline: Timeline,
    what: str,
    missing: str,
    measure: "mts.Measure | None" = None,
) -> Array:
    """A series from a file, filled and resampled as `db.search` would. `what` goes into errors."""
    width = values.shape[1]
    layout = Layout(width, None, db.every)
    if measure is not None and width == db.channels:
        layout = layout._replace(names=db.channel_names)
        compared: Any = measure.channels and measure.by_position(layout).channels
        layout = layout._replace(compared=compared or range(width))
    return as_timed_series(values, timeline, layout, what, missing)[0]
