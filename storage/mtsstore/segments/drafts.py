"""Building segments from others on a worker: joining drafts for mtsindex.dask, and merging.

A *draft* is a segment with no index, which is not synced. A load that comes in many small pieces
writes each as a draft, then joins consecutive drafts into the segments that are published.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

import numpy as np

from mtsstore.fields.ids import joined_ids
from mtsstore.files.system import UnsyncedFiles, storage_errors
from mtsstore.segments.build import Builder, BuiltSegment, Properties, no_index, segment_path
from mtsstore.segments.cache import Cache
from mtsstore.segments.copying import live_rows
from mtsstore.segments.refs import SegmentRef
from mtsstore.segments.rows import Rows
from mtsstore.segments.segment import Part, SegmentInfo

_PLANNED_FULLNESS = 0.9  # a group that overflowed one segment would leave a tiny second one


def draft_builder(builder: Builder) -> Builder:
    return builder._replace(files=UnsyncedFiles(), indexer=no_index)


def group_drafts(
    builder: Builder, drafts: Sequence[BuiltSegment], processes: int
) -> list[list[BuiltSegment]]:
    """Even groups that each fit a segment; the same number per process, unless they are tiny."""
    if not drafts:
        return []
    joined_ids([draft.ids for draft in drafts])  # raises with positions in the whole load
    limits = builder.limits
    shares = np.array([limits.fullness(draft.rows, draft.size, 0) for draft in drafts])
    needed = math.ceil(shares.sum() / _PLANNED_FULLNESS)
    worthwhile = sum(draft.size for draft in drafts) // limits.unsealed_bytes
    count = max(needed, min(processes * math.ceil(needed / processes), worthwhile))
    group_numbers = ((shares.cumsum() - shares / 2) * count // shares.sum()).tolist()
    groups = groupby(zip(group_numbers, drafts, strict=True), lambda pair: pair[0])
    return [[draft for _, draft in group] for _, group in groups]


def join_drafts(
    builder: Builder, drafts: Sequence[BuiltSegment], properties: Properties
) -> list[BuiltSegment]:
    """Segments with the drafts' rows, in order. Running it again is harmless."""
    automatic = drafts[0].ids is None
    first_id = 0 if automatic else None  # any number will do: automatic ids are dropped below
    refs = [
        SegmentRef(segment_path(builder.folder, name), SegmentInfo(rows, size, first_id))
        for name, rows, size, _, _ in drafts
    ]
    copied = _live_rows(builder, refs)
    source = (rows._replace(ids=None) if automatic else rows for rows in copied)
    return builder.write(source, properties)


def remove_drafts(builder: Builder, drafts: Iterable[BuiltSegment]) -> None:
    """Remove drafts that have been joined, so that a load needs little spare disk."""
    with storage_errors("clean", builder.folder):
        for draft in drafts:
            builder.files.remove(segment_path(builder.folder, draft.name))


def rewrite(
    builder: Builder, refs: Sequence[SegmentRef], properties: Properties
) -> list[BuiltSegment]:
    """A merge on a worker: segments with the live rows of published ones, in order."""
    return builder.write(_live_rows(builder, refs), properties)


def _live_rows(builder: Builder, refs: Sequence[SegmentRef]) -> Iterator[Rows]:
    no_cache = Cache(builder.files, builder.folder, builder.limits)
    for ref in refs:
        part = Part(
            ref.open(builder.files, no_cache).with_updates(ref.info.updates), ref.info.live()
        )
        yield from builder.while_leased(live_rows(part, builder.rewriter))
