"""A load on a cluster: workers build segments from its parts, and the client publishes them."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from itertools import chain
from typing import Any, NamedTuple, TypeAlias

from mtsindex.dask.jobs import Jobs
from mtsindex.database.columns import layout_of, snapshot_layout
from mtsindex.database.loading import Load, with_layout
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.progress import Progress, reporting
from mtsindex.series.inputs import Layout
from mtsstore import Builder, Built, RemoteMerging, Store, discard, drafting, in_groups, join

_LEAST_SPARED = 8


class Written(NamedTuple):
    """What one part of a load became. `layout` is None if the part was empty."""

    built: list[Built]
    layout: Layout | None
    remarks: Any = None  # from whoever read the part


class Writer(NamedTuple):
    """Turns one part of a load into files, on a worker. Running it again is harmless."""

    builder: Builder
    missing: str
    threads: int

    def write(
        self,
        series: Any,
        layout: Layout | None,
        *,
        ids: Any = None,
        labels: Any = None,
        metadata: Any = None,
        times: Any = None,
    ) -> Written:
        load = Load(layout, self.threads, False)
        batches = load.batches(series, ids, labels, metadata, times, self.missing)
        first = next(batches, None)  # which settles the number of channels
        if first is None:
            return Written([], None)
        built = self.builder.build(chain([first], batches), load.properties({}))
        return Written(built, layout_of(load.properties({})))


Start: TypeAlias = Callable[[Writer], Sequence[Any]]


class ClusterLoad:
    """One call of `add`. `layout` and `id_type` are the database's, where it has them yet."""

    def __init__(
        self, jobs: Jobs, store: Store, missing: str, replace: bool, progress: Progress
    ) -> None:
        self._jobs, self._store = jobs, store
        self._missing, self._progress, self.replace = missing, progress, replace
        snapshot = store.snapshot()
        self.layout = snapshot_layout(snapshot)
        kinds = (str if part.segment.id_table.are_text else int for part in snapshot.parts)
        self.id_type = next(kinds, None)

    def screen_ids(self, ids: Sequence[Any] | None) -> None:
        self._store.screen_ids(ids, replace=self.replace)

    def run(self, start: Start, *, small_parts: bool) -> tuple[Array, list[Any]]:
        """The ids, and each part's remarks. `start` begins a job for each part, in order."""
        jobs = self._jobs
        remote = RemoteMerging(
            lambda job: jobs.start(job).result(), max(2 * len(jobs.threads), _LEAST_SPARED)
        )
        with self._store.load(remote) as builder:
            first = drafting(builder) if small_parts else builder
            with reporting(self._progress) as advance:
                parts: list[Written] = jobs.collect(
                    start(Writer(first, self._missing, min(jobs.threads))),
                    lambda _, part: advance(sum(each.rows for each in part.built)),
                )
            layouts = dict.fromkeys(part.layout for part in parts)
            properties = partial(reduce, with_layout, layouts)  # raises unless all agree
            expected = properties({})
            built = [each for part in parts for each in part.built]
            if small_parts:
                groups = in_groups(builder, built, len(jobs.threads))
                joined = jobs.collect(
                    [jobs.start(partial(join, builder, group, expected)) for group in groups],
                    lambda at, _: discard(builder, groups[at]),
                )
                built = [each for some in joined for each in some]
            ids = self._store.publish(built, replace=self.replace, properties=properties)
        return ids, [part.remarks for part in parts]
