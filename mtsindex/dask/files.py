"""Files as the parts of a load. Each part is a run of files, which one worker reads in turn."""

import math
import os
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from mtsindex.dask.building import ClusterLoad, Writer, Written
from mtsindex.dask.jobs import Jobs
from mtsindex.errors import InputTypeError
from mtsindex.io.options import Options
from mtsindex.io.reading import Feed, Loaded, check_replaceable
from mtsindex.io.records import Record
from mtsindex.io.stream import Stream
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.parallel import split_by_cost
from mtsindex.series.inputs import Layout

_MOST_RUN_BYTES = 1 << 30  # about a segment
_OPENING_BYTES = 32 << 10  # opening a file costs about as much as parsing this
_LEAST_RUN_BYTES = 256 << 10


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
        self._stream = Stream(source, Options.of(options), refuse_gaps=missing == "error")

    def add_to(self, load: ClusterLoad) -> Loaded:
        jobs, stream = self._jobs, self._stream
        stream.channels, stream.names = load.layout or (None, None)
        stream.id_type = load.id_type
        stream, first = jobs.start(partial(_settled, stream)).result()
        if load.replace:
            check_replaceable(first)
        if first:
            load.screen_ids(None if first.key is None else [first.key])
        runs = _runs(stream.contents(), len(jobs.threads))
        ids, remarks = load.run(
            lambda writer: [jobs.start(partial(_write, writer, stream.part(run))) for run in runs],
            small_parts=False,
        )
        stream.take_in(remarks)
        return Loaded(ids, stream.account())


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


def _settled(stream: Stream) -> tuple[Stream, Record | None]:
    """The stream after one item, and that item without its series."""
    first = next(iter(stream), None)
    return stream, first and Record(np.empty(0), first.key)


def _write(writer: Writer, stream: Stream) -> Written:
    feed, written = Feed(stream), Written([], None)
    if feed.first:
        layout = Layout(feed.first.values.shape[1], stream.names)
        with feed.columns() as (series, companions):
            written = writer.write(series, layout, **companions)
    return written._replace(remarks=stream.remarks())
