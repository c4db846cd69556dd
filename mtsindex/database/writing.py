"""The methods of `Database` that add, change and delete items."""

from collections.abc import Mapping
from typing import Any

from mtsindex.database import appending
from mtsindex.database.columns import snapshot_layout
from mtsindex.database.loading import Load
from mtsindex.database.searching import Where
from mtsindex.errors import InputError, InputTypeError, option
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.progress import Progress
from mtsindex.series.inputs.layout import named_layout
from mtsindex.series.inputs.options import must_be
from mtsstore import Store


class Writes:
    """The part of `Database` that changes items."""

    _store: Store
    _threads: int

    def add(
        self,
        series: Any,
        *,
        ids: Any = None,
        labels: Any = None,
        metadata: Any = None,
        times: Any = None,
        channel_names: Any = None,
        missing: str = "error",
        every: Any = None,
        progress: Progress = False,
    ) -> Array:
        """Store a collection, all or nothing, and return its ids. Adding an id twice is an error.

        `series` is a 3-D array or any iterable of (time, channel) series, read in bounded memory.
        `ids`, `labels`, `metadata` and `times` have one entry for each. `missing="interpolate"`
        fills NaN gaps. `every` ("20ms", or a number for numeric times) resamples by time, and from
        then on the database does so to every series and query that has times. `progress` is True
        for a bar on stderr, or a function to take the count.

        >>> db.add(series[:2], labels=["walk", "run"]).tolist()
        [40, 41]
        """
        load = self._load(channel_names, progress)
        batches = load.batches(series, ids, labels, metadata, times, missing, every)
        return self._store.add(batches, properties=load.properties)

    def upsert(
        self,
        series: Any,
        *,
        ids: Any,
        labels: Any = None,
        metadata: Any = None,
        times: Any = None,
        channel_names: Any = None,
        missing: str = "error",
        every: Any = None,
        progress: Progress = False,
    ) -> Array:
        """Like `add`, but an item whose id exists is replaced whole, label and metadata too.

        >>> db.upsert([series[0]], ids=[7], labels=["rest"]).tolist()
        [7]
        """
        if ids is None:
            fix = "To store series under new ids, use add."
            raise InputError(option("upsert") + f" needs ids. {fix}")
        load = self._load(channel_names, progress)
        batches = load.batches(series, ids, labels, metadata, times, missing, every)
        return self._store.add(batches, replace=True, properties=load.properties)

    def append(
        self,
        id: int | str,
        rows: Any,
        *,
        times: Any = None,
        missing: str = "error",
        every: Any = None,
    ) -> None:
        """Add (time, channel) `rows` to the end of an item, which is created if it is absent.

        The cost does not depend on the item's length. If it has times, the new ones must not be
        earlier. Rows that are sent again, with their times, are ignored or refused. `missing` and
        `every` are as for `add`, and interpolate from the item's last step.

        >>> db.append(7, series[8, :5])
        >>> len(db.get(7).values)
        37
        """
        appending.append(self._store, id, rows, times, missing, every)

    def trim(self, id: int | str, *, until: Any) -> int:
        """Drop an item's steps before the time or step `until`, and return how many.

        An item that is left with no steps is deleted. The bytes stay in the folder until `compact`.

        >>> db.trim(7, until=10)
        10
        """
        return appending.trim(self._store, id, until)

    def update(
        self,
        ids: Any = None,
        *,
        where: Where = None,
        label: Any = ...,
        metadata: Mapping[str, Any] | None = None,
    ) -> int:
        """Set the label or metadata fields of the items that have one of `ids` and match `where`.

        Values, times and the other fields stay. None removes a label or a field. Unknown ids are
        ignored, and the number of items changed is returned.

        >>> db.update(where={"label": "run"}, label="jog", metadata={"checked": True})
        20
        """
        if metadata is not None and not isinstance(metadata, Mapping):
            raise InputTypeError(must_be("metadata", "one dict, for all the items", metadata))
        if label is ... and not metadata:
            raise InputError(
                "Say what to set: give " + option("label") + " or " + option("metadata") + "."
            )
        return self._store.update(ids, where, [] if label is ... else [label], metadata or {})

    def delete(self, ids: Any = None, *, where: Where = None) -> int:
        """Delete the items that have one of `ids` and match `where`, and return how many.

        Unknown ids are ignored. The items' bytes may stay in the folder until `compact`.

        >>> db.delete(where={"label": "run"})
        20
        """
        return self._store.delete(ids, where)

    def _load(self, channel_names: Any, progress: Progress) -> Load:
        layout = named_layout(channel_names, snapshot_layout(self._store.snapshot()))
        return Load(layout, self._threads, progress)
