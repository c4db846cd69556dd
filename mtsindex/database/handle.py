"""`open` and `Database`: reads by id and maintenance. See also writing.py and searching.py."""

from collections.abc import Iterator
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from mtsindex.database.channels import channel_scales
from mtsindex.database.columns import index_segment, snapshot_layout
from mtsindex.database.default_measure import given_or_stored, remember, resolved
from mtsindex.database.info import Info, Lost, describe
from mtsindex.database.items import Item, ItemInfo, item_at, items_by_id, listing_by_id
from mtsindex.database.planning import plan
from mtsindex.database.searching import Searches, Where
from mtsindex.database.steps import StoredSteps, rewrite_item
from mtsindex.database.stored import broken_invariants
from mtsindex.database.writing import Writes
from mtsindex.errors import CorruptionError, InputError, InputTypeError, UnknownIdError
from mtsindex.measures.base import Measure
from mtsindex.measures.registry import measure_or_default
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.files import FilePath
from mtsindex.runtime.kernel_cache import also_cache_in
from mtsindex.series.inputs import Layout
from mtsindex.series.inputs.options import (
    checked_distance,
    checked_folder,
    checked_threads,
    is_whole,
)
from mtsindex.series.inputs.time_range import time_range
from mtsstore import Store

if TYPE_CHECKING:
    from mtsindex.learn.feedback.loop import Feedback


_TIMEOUT = 30.0  # seconds


def open(
    path: FilePath | None,
    *,
    readonly: bool = False,
    threads: int | None = None,
    cache_dir: FilePath | None = None,
    timeout: float = _TIMEOUT,
) -> "Database":
    """Open the database in the folder `path`, creating it if absent. None keeps it in memory.

    `threads` defaults to all cores. `cache_dir` holds compiled kernels and search caches, for
    when the usual folders are read-only. A writer waits up to `timeout` seconds for another.

    >>> len(mts.open("gestures.mts"))
    0
    """
    checked_threads(threads)
    store = open_store(path, readonly=readonly, cache_dir=cache_dir, timeout=timeout)
    return Database(store, threads, checked_folder("cache_dir", cache_dir))


def open_store(
    path: FilePath | None,
    *,
    readonly: bool,
    cache_dir: FilePath | None = None,
    timeout: float = _TIMEOUT,
) -> Store:
    """The store of `open`, with no handle around it. Dask's loads and searches work on this."""
    checked_folder("path", path)
    checked_folder("cache_dir", cache_dir)
    if path == ":memory:":  # SQLite's spelling would quietly make a folder of that name
        raise InputError('For a database in memory, use mts.open(None), not ":memory:".')
    seconds = checked_distance("timeout", timeout)
    return Store(
        path, index_segment, rewrite_item, readonly=readonly, cache_dir=cache_dir, timeout=seconds
    )


class Database(Writes, Searches):
    """Series on disk or in memory, searched exactly. Get one from `mtsindex.open`.

    It is safe from many threads and processes and after a fork. Each write is atomic and durable,
    and each query sees one snapshot, with every write that returned before the query began.
    It pickles by path, or by value if it is in memory.

    >>> len(db), 7 in db
    (40, True)
    """

    def __init__(
        self, store: Store, threads: int | None = None, cache_dir: Path | None = None
    ) -> None:
        self._store, self._options = store, (threads, cache_dir)
        self._threads = checked_threads(threads)
        if cache_dir is not None:
            also_cache_in(cache_dir)

    def get(
        self,
        id: int | str,
        start: int | None = None,
        stop: int | None = None,
        *,
        since: Any = None,
        until: Any = None,
    ) -> Item:
        """One item, or only its steps `start:stop`, or those with `since` <= time < `until`.

        A time is a datetime, ISO text, a time ago such as "7d", or a number for numeric times.
        An unknown id raises a KeyError.

        >>> db.get(7, 0, 10).values.shape
        (10, 3)
        """
        if not ((start is None or is_whole(start)) and (stop is None or is_whole(stop))):
            given = f"{start!r} and {stop!r}"
            raise InputTypeError(f"start and stop must be step numbers, not {given}.")
        snapshot = self._store.snapshot()
        if (found := snapshot.locate(id)) is None:
            raise UnknownIdError(f"No item has the id {id!r}.")
        if during := time_range(since, until):
            if start is not None or stop is not None:
                raise InputError(
                    "Give steps (start and stop) or times (since and until), not both."
                )
            start, stop = StoredSteps(*found).steps_in(during)
        layout = snapshot_layout(snapshot)
        return item_at(*found, start, stop, layout.names if layout else None)

    def items(self, where: Where = None) -> Iterator[Item]:
        """The items that match, in order of id, as they were when this was called.

        >>> next(db.items({"label": "run"})).id
        1
        """
        return items_by_id(self._store.snapshot().select(where), self.channel_names)

    def listing(self, where: Where = None) -> Iterator[ItemInfo]:
        """Like `items`, but no values are read: each item's id, label, steps and metadata.

        >>> next(db.listing()).steps
        32
        """
        return listing_by_id(self._store.snapshot().select(where))

    def __len__(self) -> int:
        return self._store.snapshot().count

    def __contains__(self, id: object) -> bool:
        return self._store.snapshot().locate(id) is not None

    def feedback(
        self,
        query: Any,
        *,
        strategy: str = "explore",
        k: int = 10,
        measure: Measure | None = None,
        where: Where = None,
        learn_band: bool = True,
        refine_query: bool = True,
    ) -> "Feedback":
        """Start a search that learns from ratings. `Feedback` explains the options.

        >>> session = db.feedback(series[7], k=5)
        """
        from mtsindex.learn.feedback.loop import Feedback

        learn: dict[str, Any] = {"learn_band": learn_band, "refine_query": refine_query}
        return Feedback(self, query, strategy=strategy, k=k, measure=measure, where=where, **learn)

    @property
    def path(self) -> Path | None:
        """The folder, or None in memory."""
        return self._store.path

    @property
    def channels(self) -> int | None:
        """How many channels the items have. The first item added sets this."""
        layout = self._layout()
        return layout.channels if layout else None

    @property
    def channel_names(self) -> tuple[str, ...] | None:
        """The channels' names, or None if no frame or `channel_names` has given any."""
        layout = self._layout()
        return layout.names if layout else None

    @property
    def every(self) -> str | float | None:
        """The interval that series with times are resampled to, if a write has given `every`."""
        layout = self._layout()
        return layout.every if layout else None

    @property
    def default_measure(self) -> Measure:
        """What `measure=None` means, except to `find` and `monitor`.

        Until `mts.tune` or `set_default_measure` stores one, it is Eros, or DTW for one channel.
        """
        return resolved(None, self._store, self._store.snapshot())

    def set_default_measure(self, measure: Measure | None) -> None:
        """Store `default_measure` in the database, for every process. None resets it.

        >>> db.set_default_measure(mts.DTW(band=3))
        >>> db.search(series[7]).measure
        DTW(band=3)
        """
        remember(measure, self._store, self._threads)

    def info(self) -> Info:
        """A summary. The first call reads every item's eigenvectors, for the variance shares.

        >>> db.info().items
        40
        """
        return describe(self._store)

    def channel_scales(self) -> Array:
        """A divisor for each channel, for `scale=`: the median of the items' standard deviations.

        It magnifies a channel that rests in most items. `scale="auto"` does not.

        >>> measure = mts.DTW(scale=db.channel_scales())
        """
        return channel_scales(self._store.snapshot(), self._threads)

    def set_threads(self, threads: int | None) -> None:
        """Use this many threads from now on, or all cores with None.

        >>> db.set_threads(1)
        """
        if (count := checked_threads(threads)) != self._threads:
            self._threads, self._options = count, (threads, self._options[1])
            self._store.snapshot().memo.clear()  # its plans hold the old number

    def warm(self, measure: Measure | None = None) -> None:
        """Compile kernels and build caches now, so that the first query under `measure` is fast.

        An empty database does not know its channels yet, and warms only the compiled code.
        `mts.warm` compiles the kernels of every feature.

        >>> db.warm(mts.DTW())
        """
        snapshot = self._store.snapshot()
        layout, measure = snapshot_layout(snapshot), given_or_stored(measure, self._store, snapshot)
        if layout is None:  # the same kernels serve every option of a measure
            layout, kind = Layout(2), type(measure_or_default(measure, 2))
            measure = kind() if kind.has_json else None
        sample = np.random.default_rng(0).standard_normal((3, 4, layout.channels))
        with open(None, threads=1) as scratch:
            scratch.add(sample, channel_names=layout.names)
            scratch.compact()
            scratch.add(sample[:1])  # a second, small segment is searched by other kernels
            scratch.search(sample[0], 1, measure=measure)
        measure = measure_or_default(measure, layout.channels)
        _ = plan(snapshot, layout, measure, None, self._threads).scanners

    def compact(self) -> None:
        """Merge into few segments, and erase every byte of the items deleted so far.

        >>> db.compact()
        """
        self._store.compact()

    def verify(self) -> None:
        """Check every checksum and index invariant. A CorruptionError names all that is damaged.

        >>> db.verify()
        """
        problems = self._store.verify(broken_invariants)
        if problems:
            texts = (each.message for each in problems)
            error = CorruptionError(reduce(lambda text, more: text + "\n" + more, texts))
            error.ids = sorted({id for each in problems for id in each.ids})
            raise error

    def backup(self, path: FilePath, *, salvage: bool = False) -> Lost:
        """Copy the database as it is now to a new folder. Writers may carry on meanwhile.

        A damaged item is an error, unless `salvage`: then the result lists it as left out.

        >>> db.backup("copy.mts").ids
        []
        """
        return Lost(*self._store.backup(path, salvage=salvage))

    def close(self) -> None:
        """Release the files. Writes are durable without this, and closing twice is harmless."""
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return Database, (self._store, *self._options)

    def __repr__(self) -> str:
        return f"<mtsindex.Database {self._store.path or 'in memory'}>"

    def _layout(self) -> Layout | None:
        return snapshot_layout(self._store.snapshot())
