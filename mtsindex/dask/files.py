"""Files as the parts of a load. Each part is a run of files, which one worker reads in turn."""

import copy
import math
import os
from collections import deque
from collections.abc import Iterator
from functools import partial
from itertools import chain, tee
from operator import attrgetter
from typing import Any

import numpy as np

from mtsindex.dask.jobs import Jobs
from mtsindex.database.cluster_load import ClusterLoad, Writer, Written
from mtsindex.errors import InputError, InputTypeError
from mtsindex.inputs import Layout
from mtsindex.io.loading import _RECENT_ITEMS, Loaded, _explained
from mtsindex.io.options import Options
from mtsindex.io.records import MAX_NOTES, Record
from mtsindex.io.sources import Source
from mtsindex.io.stream import Stream
from mtsindex.kernels.packed import Array
from mtsindex.kernels.workers import split_by_cost

_MOST_RUN_BYTES = 1 << 30  # about a segment
_OPENING_BYTES = 32 << 10  # opening a file costs about as much as parsing this
_LEAST_RUN_BYTES = 256 << 10


class _Run(list[Source]):
    """Some of a stream's files. It counts as all of them, since a lone file is read differently."""

    def __init__(self, sources: list[Source], total: int) -> None:
        super().__init__(sources)
        self._total = total

    def __len__(self) -> int:
        return self._total


class _SharedStream(Stream):
    """A stream that can be cut into runs, once its first item has settled ids and channels."""

    def files(self) -> list[Any]:
        return [source.content for source in self._sources]

    def settled(self) -> "tuple[_SharedStream, Record | None]":
        """Itself after one item, and that item without its series."""
        first = next(iter(self), None)
        return self, first and Record(np.empty(0), first.key)

    def run(self, places: Array) -> "_SharedStream":
        part = copy.copy(self)
        part._sources = _Run([self._sources[at] for at in places], len(self._sources))
        return part

    def remarks(self) -> tuple[Any, ...]:
        return self.names, self._path_labels, self._notes

    def account_of(self, count: int, remarks: list[Any]) -> str:
        self._count = count
        for names, path_labels, notes in filter(None, remarks):
            self.names = self.names or names
            self._path_labels |= path_labels
            self._notes |= notes
        self._notes = dict.fromkeys(list(self._notes)[:MAX_NOTES])
        return self.account()


class FileSource:
    def __init__(self, jobs: Jobs, source: Any, options: dict[str, Any], missing: str) -> None:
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
            raise InputTypeError('With files, ids must be "names", "numbers" or left out.')
        self._jobs = jobs
        self._stream = _SharedStream(source, Options.of(options), refuse_gaps=missing == "error")

    def add_to(self, load: ClusterLoad) -> Loaded:
        jobs, stream = self._jobs, self._stream
        stream.channels, stream.names = load.layout or (None, None)
        stream.id_type = load.id_type
        stream, first = jobs.start(stream.settled).result()
        if first and first.key is None and load.replace:
            raise InputError(
                'replace needs ids, but these series would be numbered. Pass ids="names".'
            )
        if first:
            load.screen_ids(None if first.key is None else [first.key])
        runs = _runs(stream.files(), len(jobs.threads))
        ids, remarks = load.run(
            lambda writer: [jobs.start(partial(_write, writer, stream.run(run))) for run in runs],
            small_parts=False,
        )
        return Loaded(ids, stream.account_of(len(ids), remarks))


def _runs(files: list[str], workers: int) -> list[Array]:
    """Of about equal bytes, and as many for each worker."""
    sizes = np.array([_size(file) + _OPENING_BYTES for file in files])
    count = workers * math.ceil(sizes.sum() / _MOST_RUN_BYTES / workers)
    return split_by_cost(np.arange(len(files)), sizes, max(sizes.sum() / count, _LEAST_RUN_BYTES))


def _size(file: str) -> int:
    try:
        return os.path.getsize(file)  # noqa: PTH202 (Path is slower)
    except OSError:  # the reader will say what is wrong with it
        return 0


def _write(writer: Writer, stream: _SharedStream) -> Written:
    origins: deque[tuple[int, str]] = deque(maxlen=_RECENT_ITEMS)

    def noted() -> Iterator[Record]:
        try:
            for number, record in enumerate(stream):
                origins.append((number, stream.origin))
                yield record
        except InputError:
            origins.clear()  # the reader has named the file
            raise

    records = noted()
    first = next(records, None)
    if first is None:
        return Written([], None, stream.remarks())
    fields = {"series": "values", "labels": "label", "metadata": "metadata", "times": "times"}
    fields |= {} if first.key is None else {"ids": "key"}
    copies = tee(chain([first], records), len(fields))
    columns = {
        name: map(attrgetter(field), each)
        for (name, field), each in zip(fields.items(), copies, strict=True)
    }
    layout = Layout(first.values.shape[1], stream.names)
    try:
        written = writer.write(columns.pop("series"), layout, **columns)
    except InputError as error:
        raise type(error)(_explained(str(error), dict(origins))) from None
    return written._replace(remarks=stream.remarks())
