"""Making few segments out of many, in a process that never opens the catalog.

A load that comes in many small parts first writes each as a *draft*: a segment with no index,
which is not synced. Runs of drafts are then joined into the segments that are published.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

import numpy as np

from mtsstore.fields.ids import joined_ids
from mtsstore.files.system import ScratchFiles, explained
from mtsstore.segments.build import Builder, Built, Properties, no_index, segment_path
from mtsstore.segments.cache import Cache
from mtsstore.segments.remote import SegmentRef
from mtsstore.segments.rows import Rows
from mtsstore.segments.segment import Entry, Part

_PLANNED_FILL = 0.9  # runs end between drafts, and one that overflowed would leave a sliver


def drafting(builder: Builder) -> Builder:
    return builder._replace(files=ScratchFiles(), indexer=no_index)


def in_groups(builder: Builder, drafts: Sequence[Built], processes: int) -> list[list[Built]]:
    """Even runs that each fit a segment, and as many for each process, unless they are tiny."""
    if not drafts:
        return []
    joined_ids([draft.ids for draft in drafts])  # raises with positions in the whole load
    limits = builder.limits
    fills = np.array([limits.fill(draft.rows, draft.size, 0) for draft in drafts])
    needed = math.ceil(fills.sum() / _PLANNED_FILL)
    worthwhile = sum(draft.size for draft in drafts) // limits.unsealed_bytes
    count = max(needed, min(processes * math.ceil(needed / processes), worthwhile))
    turns = ((fills.cumsum() - fills / 2) * count // fills.sum()).tolist()
    runs = groupby(zip(turns, drafts, strict=True), lambda pair: pair[0])
    return [[draft for _, draft in run] for _, run in runs]


def join(builder: Builder, drafts: Sequence[Built], properties: Properties) -> list[Built]:
    """Segments with the drafts' rows, in order. Running it again is harmless."""
    automatic = drafts[0].ids is None
    refs = [
        SegmentRef(segment_path(builder.folder, name), Entry(rows, size, 0 if automatic else None))
        for name, rows, size, _, _ in drafts
    ]
    source = (rows._replace(ids=None) if automatic else rows for rows in _rows(builder, refs))
    return builder.write(source, properties)


def discard(builder: Builder, drafts: Iterable[Built]) -> None:
    """Remove drafts that have been joined, so that a load needs little spare disk."""
    with explained("clean", builder.folder):
        for draft in drafts:
            builder.files.remove(segment_path(builder.folder, draft.name))


def rewrite(builder: Builder, refs: Sequence[SegmentRef], properties: Properties) -> list[Built]:
    """Segments with the live rows of published ones, in order."""
    return builder.write(_rows(builder, refs), properties)


def _rows(builder: Builder, refs: Sequence[SegmentRef]) -> Iterator[Rows]:
    no_cache = Cache(builder.files, builder.folder, [], None, builder.limits)
    for ref in refs:
        part = Part(ref.open(builder.files, no_cache), ref.entry.live())
        yield from builder.while_leased(part.verified_rows())
