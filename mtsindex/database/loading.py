"""Items on their way in: checked, decomposed and handed to the store a batch at a time."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeAlias

from mtsindex.database.items import time_columns
from mtsindex.errors import InputError, InputTypeError
from mtsindex.inputs import Layout, iter_chunks, per_item
from mtsindex.inputs.chunks import Chunk
from mtsindex.kernels import workers
from mtsindex.kernels.packed import Packed
from mtsindex.kernels.spectra import Spectra, decompose, join
from mtsindex.measures.base import UNPREPARED
from mtsindex.measures.spectral import decomposition_tasks
from mtsindex.search.segments import columns_of, layout_of, properties_of
from mtsstore import Batch

Progress: TypeAlias = bool | Callable[[int], object]

_CHUNKS_AHEAD = 3


def named_layout(names: Any, layout: Layout | None) -> Layout | None:
    """The layout that `channel_names` gives to arrays. It may not rename a database's channels."""
    if names is None:
        return layout
    given = tuple(names) if isinstance(names, Iterable) and not isinstance(names, str) else ()
    if (
        not given
        or not all(isinstance(name, str) for name in given)
        or len(set(given)) < len(given)
    ):
        raise InputTypeError(f"channel_names must be a list of distinct strings, not {names!r}.")
    return _agreed(layout, Layout(len(given), tuple(map(str, given))))


def _agreed(stored: Layout | None, new: Layout) -> Layout:
    if stored is None:
        return new
    if stored.channels != new.channels or (
        stored.names and new.names and stored.names != new.names
    ):
        raise InputError(
            f"The database has the channels {stored.names or stored.channels}, but these series "
            f"have {new.names or new.channels}. Give them the same channels, in the same order."
        )
    return stored if stored.names else new


def _spectra(series: Packed, threads: int) -> Spectra:
    tasks = decomposition_tasks(series)
    return join(workers.run(lambda rows: decompose(series, rows, UNPREPARED), tasks, threads))


def _decomposed(chunks: Iterable[Chunk], threads: int) -> Iterator[tuple[Chunk, Spectra]]:
    """Other threads decompose a few chunks ahead, while this one reads the input and writes."""
    waiting: deque[tuple[Chunk, Future[Spectra]]] = deque()
    ahead = ThreadPoolExecutor(1, "mtsindex-load")
    try:
        for number, chunk in enumerate(chunks):
            if threads == 1 or number == 0:  # so a small write starts no thread
                yield chunk, _spectra(chunk.series, threads)
                continue
            waiting.append((chunk, ahead.submit(_spectra, chunk.series, threads)))
            if len(waiting) > _CHUNKS_AHEAD:
                oldest, spectra = waiting.popleft()
                yield oldest, spectra.result()
        for chunk, spectra in waiting:
            yield chunk, spectra.result()
    finally:
        ahead.shutdown(wait=False, cancel_futures=True)


def _show(text: str) -> None:
    sys.stderr.write(text)
    sys.stderr.flush()


@contextmanager
def reporting(progress: Progress, unit: str = "items") -> Iterator[Callable[[int], None]]:
    """Gives a function to call with each further number of `unit` that are done.

    `progress` is True for the count on stderr, or a function to take the count.
    """
    if not (callable(progress) or isinstance(progress, bool)):
        raise InputTypeError(f"progress must be True, False or a function, not {progress!r}.")
    done = 0

    def advance(count: int) -> None:
        nonlocal done
        done += count
        if callable(progress):
            progress(done)
        elif progress and done:
            _show(f"\r{done:,} {unit}")

    try:
        yield advance
    finally:
        if progress is True and done:  # so that an error's message starts on a line of its own
            _show("\n")


class Load:
    """One call of `add` or `upsert`."""

    def __init__(self, layout: Layout | None, threads: int, progress: Progress) -> None:
        self._layout, self._threads, self._progress = layout, threads, progress

    def batches(
        self, series: Any, ids: Any, labels: Any, metadata: Any, times: Any, missing: str
    ) -> Iterator[Batch]:
        companions = (
            per_item(ids, "ids"),
            per_item(labels, "labels"),
            per_item(metadata, "metadata"),
        )
        chunks = iter_chunks(series, self._layout, missing=missing, times=times)
        with reporting(self._progress) as advance:
            for chunk, spectra in _decomposed(chunks, self._threads):
                self._layout, count = chunk.layout, chunk.series.items
                taken = [each.take(count) for each in companions]
                columns = columns_of(chunk.series, spectra)
                yield Batch(count, columns | time_columns(chunk.times), *taken)
                advance(count)
        for each in companions:
            each.finish()

    def properties(self, current: Mapping[str, Any]) -> dict[str, Any]:
        """Another writer may have set the channels since this load began."""
        if self._layout is None:
            return dict(current)
        return {**current, **properties_of(_agreed(layout_of(current), self._layout))}
