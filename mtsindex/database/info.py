"""`Info`, the summary that `db.info` returns, and `Lost`, which `db.backup` returns."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from mtsindex.database.channels import variance_shares
from mtsindex.database.columns import snapshot_layout
from mtsindex.database.default_measure import given_or_stored
from mtsindex.database.planning import corpus_of
from mtsindex.errors import CorruptionError
from mtsindex.measures.segment_data import mean_length
from mtsindex.runtime.memoize import memoize
from mtsstore import ExtendedGroup, Snapshot, Store


@dataclass(frozen=True)
class Info:
    """What a database holds. Whatever is not yet known, as in an empty one, is None.

    >>> db.info().mean_length
    32
    """

    path: Path | None
    items: int
    channels: int | None
    channel_names: tuple[str, ...] | None
    variance_shares: tuple[float, ...] | None  # of each channel, averaged over the items
    shortest: int | None
    mean_length: int | None
    longest: int | None
    fields: tuple[str, ...]  # of the live items' metadata
    segments: int
    disk_bytes: int  # without the caches
    cache_bytes: int
    format_version: int
    default_measure: str | None  # the repr of a stored one, or "unreadable"


class Lost(NamedTuple):
    """What `backup(path, salvage=True)` left out because it was damaged.

    >>> db.backup("copy.mts", salvage=True)
    Lost(ids=[], unreadable=0, default_measure=False)
    """

    ids: list[int | str]
    unreadable: int  # items or appended runs of steps, in files too damaged to tell their ids
    default_measure: bool


def describe(store: Store) -> Info:
    snapshot = store.snapshot()
    contents = memoize(snapshot.memo, Info, lambda: _contents(store, snapshot))
    disk_bytes, cache_bytes = store.sizes()  # these change without a write
    return replace(contents, disk_bytes=disk_bytes, cache_bytes=cache_bytes)


def _contents(store: Store, snapshot: Snapshot) -> Info:
    layout = snapshot_layout(snapshot)
    corpus = layout and corpus_of(snapshot, layout, 1)
    lengths = [part.lengths() for part in corpus.parts] if corpus else []
    return Info(
        path=store.path,
        items=snapshot.count,
        channels=layout.channels if layout else None,
        channel_names=layout.names if layout else None,
        variance_shares=variance_shares(snapshot),
        shortest=min((each.shortest for each in lengths), default=None),
        mean_length=mean_length(lengths),
        longest=max((each.longest for each in lengths), default=None),
        fields=tuple(snapshot.fields()),
        segments=sum(not isinstance(part.segment, ExtendedGroup) for part in snapshot.parts),
        disk_bytes=0,
        cache_bytes=0,
        format_version=snapshot.format_version,
        default_measure=_stored_measure(store, snapshot),
    )


def _stored_measure(store: Store, snapshot: Snapshot) -> str | None:
    try:
        measure = given_or_stored(None, store, snapshot)
    except CorruptionError:
        return "unreadable"
    return None if measure is None else repr(measure)
