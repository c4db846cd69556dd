"""Checks new items, computes their eigenpairs and batches them, for `db.add` and Dask."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future
from typing import Any

from mtsindex.database.columns import columns_of, layout_of
from mtsindex.database.steps import timeline_columns
from mtsindex.measures.base import UNPREPARED
from mtsindex.measures.eigen_base import decomposition_tasks
from mtsindex.runtime import parallel
from mtsindex.runtime.progress import Progress, reporting
from mtsindex.series.eigenpairs import Eigenpairs, decompose, join
from mtsindex.series.inputs import Layout, iter_chunks, per_item
from mtsindex.series.inputs.collection import Chunk
from mtsindex.series.inputs.durations import checked_every
from mtsindex.series.inputs.layout import agreed_layout
from mtsindex.series.packed import Packed
from mtsstore import Batch

_CHUNKS_AHEAD = 3  # more would keep the threads busier, and take more memory


def _eigenpairs(series: Packed, threads: int) -> Eigenpairs:
    tasks = decomposition_tasks(series)
    return join(parallel.run(lambda rows: decompose(series, rows, UNPREPARED), tasks, threads))


def _decomposed(chunks: Iterable[Chunk], threads: int) -> Iterator[tuple[Chunk, Eigenpairs]]:
    """Other threads decompose a few chunks ahead, while this one reads the input and writes."""
    waiting: deque[tuple[Chunk, Future[Eigenpairs]]] = deque()
    ahead = parallel.Pool(1, "mtsindex-load")
    try:
        for number, chunk in enumerate(chunks):
            if threads == 1 or number == 0:  # so a small write starts no thread
                yield chunk, _eigenpairs(chunk.series, threads)
                continue
            waiting.append((chunk, ahead.submit(_eigenpairs, chunk.series, threads)))
            if len(waiting) > _CHUNKS_AHEAD:
                oldest, eigenpairs = waiting.popleft()
                yield oldest, eigenpairs.result()
        for chunk, eigenpairs in waiting:
            yield chunk, eigenpairs.result()
    finally:
        ahead.close()


class Load:
    """One call of `add` or `upsert`."""

    def __init__(self, layout: Layout | None, threads: int, progress: Progress) -> None:
        self._layout, self._threads, self._progress = layout, threads, progress

    def batches(
        self,
        series: Any,
        ids: Any,
        labels: Any,
        metadata: Any,
        times: Any,
        missing: str,
        every: Any = None,
    ) -> Iterator[Batch]:
        named = {"ids": ids, "labels": labels, "metadata": metadata}
        fields = [per_item(values, name) for name, values in named.items()]
        every = checked_every(every)
        chunks = iter_chunks(series, self._layout, missing=missing, times=times, every=every)
        with reporting(self._progress) as advance:
            for chunk, eigenpairs in _decomposed(chunks, self._threads):
                self._layout, count = chunk.layout, chunk.series.items
                taken = [each.take(count) for each in fields]
                columns = columns_of(chunk.series, eigenpairs)
                yield Batch(count, columns | timeline_columns(chunk.timelines), *taken)
                advance(count)
        for each in fields:
            each.finish()

    def properties(self, current: Mapping[str, Any]) -> dict[str, Any]:
        """Another writer may have set the channels since this load began."""
        return with_layout(current, self._layout)


def with_layout(properties: Mapping[str, Any], layout: Layout | None) -> dict[str, Any]:
    """A database's properties once such series are in it. Raises if their channels differ."""
    if layout is None:
        return dict(properties)
    channels, names, every, _ = agreed_layout(layout_of(properties), layout)
    agreed = {"channels": channels, "channel_names": names and list(names)}
    return {**properties, **agreed, **({"every": every} if every else {})}
