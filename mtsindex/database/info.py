"""`Info`, the summary that `db.info` returns."""

from dataclasses import dataclass, replace
from pathlib import Path

from mtsindex.database.channels import variance_shares
from mtsindex.database.columns import snapshot_layout
from mtsindex.database.planning import corpus_of
from mtsindex.measures.segment_data import mean_length
from mtsindex.runtime.memoize import memoize
from mtsstore import FORMAT_VERSION, Snapshot, Store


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
        segments=len(snapshot.parts),
        disk_bytes=0,
        cache_bytes=0,
        format_version=FORMAT_VERSION,
    )
