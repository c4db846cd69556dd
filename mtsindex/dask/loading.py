"""`add` and `load`: workers turn a source's parts into segments, and the client publishes them."""

import math
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import partial, reduce
from itertools import accumulate, chain
from typing import Any, NamedTuple

import numpy as np

from mtsindex.dask.jobs import Jobs, shared_store, within_memory_limit
from mtsindex.database.columns import layout_of, snapshot_layout
from mtsindex.database.loading import Load, with_layout
from mtsindex.errors import InputError, InputTypeError, option
from mtsindex.extras import optional
from mtsindex.io.options import Options
from mtsindex.io.reading import Feed, Loaded
from mtsindex.io.records import Record
from mtsindex.io.stream import Stream
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.files import FilePath
from mtsindex.runtime.parallel import split_by_cost
from mtsindex.runtime.progress import Progress, reporting
from mtsindex.series.inputs import Layout, iter_chunks, per_item
from mtsindex.series.inputs.durations import Duration, checked_every
from mtsindex.series.inputs.gaps import check_missing_option
from mtsindex.series.inputs.layout import agreed_every, named_layout
from mtsstore import (
    Builder,
    BuiltSegment,
    RemoteMerging,
    Store,
    draft_builder,
    group_drafts,
    join_drafts,
    remove_drafts,
)

_MOST_RUN_BYTES = 1 << 30  # of the files in one part; about a segment
_OPENING_BYTES = 32 << 10  # opening a file costs about as much as parsing this
_LEAST_RUN_BYTES = 256 << 10
_LOWEST_MAX_UNMERGED = 8  # small segments left unmerged, so that every worker has some

dask, arrays, bags = (optional(name, "dask") for name in ("dask", "dask.array", "dask.bag"))


def add(
    client: Any,
    path: FilePath,
    source: Any,
    *,
    ids: Any = None,
    labels: Any = None,
    metadata: Any = None,
    times: Any = None,
    channel_names: Any = None,
    missing: str = "error",
    every: Any = None,
    replace: bool = False,
    progress: Progress = False,
    **options: Any,
) -> Array:
    """Add to the database in the folder `path`, all or nothing, and return the ids in order.

    The workers read `source` and write the segments. It is either a Dask array (item, time,
    channel) or a bag of series, with the options of `Database.add`; or a file, folder, glob or
    list of those, with the options of `mtsindex.load`. `replace` overwrites items by id.

    >>> import dask.array, mtsindex.dask
    >>> ids = mts.dask.add(client, "walks.mts", dask.array.from_array(series, 10), labels=labels)
    """
    fields = {"labels": labels, "metadata": metadata, "times": times}
    if not dask.is_dask_collection(source):
        _refuse({"labels": labels, "times": times, "channel_names": channel_names}, "files")
        options |= {"ids": ids, "missing": missing, "replace": replace, "progress": progress}
        return load(client, path, source, every=every, metadata=metadata, **options).ids
    _refuse(options, "an array or a bag")
    check_missing_option(missing)
    with Jobs(client) as jobs:
        parts = _Partitions(jobs, source, {"ids": ids, **fields}, channel_names)
        with closing(shared_store(path, readonly=False)) as store:
            return parts.add_to(_ClusterLoad(jobs, store, missing, every, replace, progress))


def load(
    client: Any,
    path: FilePath,
    source: Any,
    *,
    missing: str = "error",
    every: Any = None,
    replace: bool = False,
    progress: Progress = False,
    **options: Any,
) -> Loaded:
    """`add` for files. Like `mtsindex.load`, it also returns an account of what was read.

    >>> from mtsindex.dask import load
    >>> np.save("walks.npy", series)
    >>> loaded = load(client, "walks.mts", "walks.npy")
    """
    check_missing_option(missing)
    with Jobs(client) as jobs:
        files = _Files(source, options, missing)
        with closing(shared_store(path, readonly=False)) as store:
            return files.add_to(_ClusterLoad(jobs, store, missing, every, replace, progress))


def _refuse(options: dict[str, Any], source: str) -> None:
    for name, value in options.items():
        if value is not None:
            raise InputTypeError(f"There is no option {name!r} for {source}. Leave it out.")


class _Written(NamedTuple):
    """What one part of a load became. `layout` is None if the part was empty."""

    built: list[BuiltSegment]
    layout: Layout | None
    remarks: Any = None  # what the file reader noticed, for `Loaded`


class _Writer(NamedTuple):
    """Turns one part of a load into files, on a worker. Running it again is harmless."""

    builder: Builder
    missing: str
    every: Duration | None
    threads: int

    def write(self, series: Any, layout: Layout | None, fields: dict[str, Any]) -> _Written:
        """`fields` may hold the part's ids, labels, metadata and times."""
        ids, labels, metadata, times = map(fields.get, ("ids", "labels", "metadata", "times"))
        load = Load(layout, self.threads, False)
        batches = load.batches(series, ids, labels, metadata, times, self.missing, self.every)
        first = next(batches, None)  # which settles the number of channels
        if first is None:
            return _Written([], None)
        built = self.builder.build(chain([first], batches), load.properties({}))
        return _Written(built, layout_of(load.properties({})))


class _ClusterLoad:
    """One load. `layout` and `id_type` are the database's, where it has them yet."""

    def __init__(
        self, jobs: Jobs, store: Store, missing: str, every: Any, replace: bool, progress: Progress
    ) -> None:
        self.jobs, self.store = jobs, store
        self._missing, self._progress, self.replace = missing, progress, replace
        self.every, snapshot = checked_every(every), store.snapshot()
        self.layout = snapshot_layout(snapshot)
        kinds = (str if part.segment.id_table.are_text else int for part in snapshot.parts)
        self.id_type = next(kinds, None)

    def run(self, start: Callable[[_Writer], Any], small_parts: bool) -> tuple[Array, list[Any]]:
        """The ids and each part's remarks. `start` begins a job for each part, in order."""
        jobs = self.jobs
        unmerged = max(2 * len(jobs.threads), _LOWEST_MAX_UNMERGED)
        remote = RemoteMerging(lambda job: jobs.start(job).result(), unmerged)
        with self.store.bulk_write(remote) as builder:
            first = draft_builder(builder) if small_parts else builder
            with reporting(self._progress) as advance:
                parts: list[_Written] = jobs.collect(
                    start(_Writer(first, self._missing, self.every, min(jobs.threads))),
                    lambda _, part: advance(sum(each.rows for each in part.built)),
                )
            layouts = dict.fromkeys(part.layout for part in parts)
            properties = partial(reduce, with_layout, layouts)  # raises unless all agree
            expected = properties({})
            built = [each for part in parts for each in part.built]
            if small_parts:  # those were written as drafts, which the workers join into segments
                groups = group_drafts(builder, built, len(jobs.threads))
                joined = jobs.collect(
                    [
                        jobs.start(partial(join_drafts, builder, group, expected))
                        for group in groups
                    ],
                    lambda at, _: remove_drafts(builder, groups[at]),
                )
                built = [each for some in joined for each in some]
            ids = self.store.publish(built, replace=self.replace, properties=properties)
        return ids, [part.remarks for part in parts]


class _Files:
    """Files as the parts of a load. Each part is a run of files, which one worker reads."""

    def __init__(self, source: Any, options: dict[str, Any], missing: str) -> None:
        if not isinstance(source, str | os.PathLike):
            source = list(source) if isinstance(source, Iterator) else source
            listed = isinstance(source, list | tuple) and source
            if not listed or not all(isinstance(each, str | os.PathLike) for each in source):
                raise InputTypeError(
                    "The source must be a Dask array, a bag of series, or a file, folder, glob or "
                    f"list of those, not this {type(source).__name__}. What is in this process's "
                    "memory goes straight into db.add."
                )
        if not isinstance(options.get("ids"), str | None):
            choices = '"names", "numbers" or left out'
            raise InputTypeError("With files, " + option("ids") + f" must be {choices}.")
        self._stream = Stream(source, Options.of(options), refuse_gaps=missing == "error")

    def add_to(self, load: _ClusterLoad) -> Loaded:
        jobs, stream = load.jobs, self._stream
        stream.channels, stream.names = load.layout[:2] if load.layout else (None, None)
        stream.every = agreed_every(load.layout, load.every)
        stream.id_type = load.id_type
        runs, parts = _split_files(stream.paths(), len(jobs.threads)), [stream]
        if len(runs) > 1:  # all must take the channels and the kind of ids from the first item
            stream, first = jobs.start(partial(_read_first_item, stream, load.replace)).result()
            if first:
                keys = None if first.key is None else [first.key]
                load.store.check_new_ids(keys, replace=load.replace)
            parts = [stream.part(run) for run in runs]

        def start(writer: _Writer) -> list[Any]:
            return [jobs.start(partial(_write_files, writer, x, load.replace)) for x in parts]

        ids, remarks = load.run(start, small_parts=False)
        stream.merge_remarks(remarks)
        return Loaded(ids, stream.account())


def _split_files(files: list[str], workers: int) -> list[Array]:
    """Runs of about equal bytes, and equally many for each worker."""
    sizes = np.array([_size(file) + _OPENING_BYTES for file in files])
    count = workers * math.ceil(sizes.sum() / _MOST_RUN_BYTES / workers)
    return split_by_cost(np.arange(len(files)), sizes, max(sizes.sum() / count, _LEAST_RUN_BYTES))


def _size(file: str) -> int:
    try:
        return os.path.getsize(file)  # noqa: PTH202 (Path is slower)
    except OSError:  # the reader will say what is wrong with it
        return 0


def _read_first_item(stream: Stream, replace: bool) -> tuple[Stream, Record | None]:
    """The stream after one item, and that item without its series."""
    first = Feed(stream, replace).first
    return stream, first and Record(np.empty(0), first.key)


def _write_files(writer: _Writer, stream: Stream, replace: bool) -> _Written:
    feed, written = Feed(stream, replace), _Written([], None)
    if feed.first:
        layout = Layout(feed.first.values.shape[1], stream.names, stream.every)
        with feed.add_arguments() as (series, fields):
            written = writer.write(series, layout, fields)
    return written._replace(remarks=stream.remarks())


class _Partitions:
    """A Dask array or bag as the parts of a load: one for each block or partition."""

    def __init__(self, jobs: Jobs, source: Any, fields: dict[str, Any], channel_names: Any) -> None:
        self._jobs, self._channel_names = jobs, channel_names
        self._is_bag = isinstance(source, bags.Bag)
        lengths: list[Any]
        if self._is_bag:
            self._parts, lengths = source.map_partitions(_reusable).to_delayed(), [math.nan]
        elif isinstance(source, arrays.Array) and source.ndim == 3:
            whole_items = source.rechunk({1: -1, 2: -1})
            self._parts, lengths = [*whole_items.to_delayed().flat], whole_items.chunks[0]
        else:
            raise InputTypeError(
                f"{source!r:.80} is not a bag of series or an array (item, time, channel). "
                "For rows that are series of one channel, pass array[:, :, None]."
            )
        given = {name: values for name, values in fields.items() if values is not None}
        if given and math.isnan(sum(lengths)):
            lengths = jobs.collect(jobs.compute([dask.delayed(len)(p) for p in self._parts]))
        self._starts = None if math.isnan(sum(lengths)) else [0, *accumulate(lengths)]
        self._fields = {name: self._listed(name, each) for name, each in given.items()}

    def add_to(self, load: _ClusterLoad) -> Array:
        jobs, parts = load.jobs, self._parts
        layout: Any = named_layout(self._channel_names, load.layout)
        if self._starts is None or self._starts[-1]:
            load.store.check_new_ids(self._fields.get("ids"), replace=load.replace)

        def start(writer: _Writer) -> list[Any]:
            shared = layout
            if self._is_bag and not (layout and layout.names):  # frames are matched to the first
                settle = dask.delayed(partial(_first_layout, layout, writer.missing), pure=False)
                shared = settle(parts[0])
            writes = (dask.delayed(self._job(writer, at), pure=False) for at in range(len(parts)))
            return jobs.compute([write(p, shared) for write, p in zip(writes, parts, strict=True)])

        return load.run(start, small_parts=len(parts) > len(jobs.threads))[0]

    def _listed(self, name: str, values: Any) -> list[Any]:
        assert self._starts is not None
        if dask.is_dask_collection(values):
            values = self._jobs.client.compute(values).result()
        entries = per_item(values, name)
        listed = entries.take(self._starts[-1]) or []
        entries.finish()
        return listed

    def _job(self, writer: _Writer, at: int) -> Any:
        place, fields = f"partition {at}", {}
        if self._starts is not None:
            start, stop = self._starts[at : at + 2]
            place = f"the partition that starts at item {start}"
            fields = {name: values[start:stop] for name, values in self._fields.items()}
        return partial(within_memory_limit, _write_partition, writer, place, fields)


def _reusable(series: Iterable[Any]) -> list[Any]:
    """A partition may be a generator, but several tasks read it, and a task may run again.

    This is not `list` itself, which Dask's optimiser may remove.
    """
    return list(series)


def _first_layout(layout: Layout | None, missing: str, series: list[Any]) -> Layout | None:
    chunks = iter_chunks(series[:1], layout, missing=missing)
    return next((chunk.layout for chunk in chunks), layout)


def _write_partition(
    writer: _Writer, place: str, fields: dict[str, Any], series: Any, layout: Layout | None
) -> _Written:
    try:
        return writer.write(series, layout, fields)
    except InputError as error:
        raise type(error)(f"Counting from 0 within {place}: " + error.message) from None
