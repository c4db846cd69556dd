"""Durable storage for items made of an id, a label, metadata and named arrays (columns).

Items live in *segments*: immutable files, listed in a SQLite *catalog*. The rows of small writes
stay in the catalog, *unsealed*, until there are enough for a segment. What is appended to
an item is stored as *tail rows*; see segments/extended.py.
docs/internals/format.md has the rest.

store.py      `Store`, the interface; start here. Each folder below imports only later ones.
maintenance/  merging, removing unused files, backups, verification and migration
catalog/      the catalog, what each write changes in it, and snapshots
segments/     building, reading and filtering segments; caches of arrays derived from them
fields/       ids, labels and metadata
files/        the file system, locks, and the file format for named arrays
"""

from mtsstore.arrays import Ragged
from mtsstore.catalog.edits import Extension
from mtsstore.catalog.snapshot import Snapshot
from mtsstore.files.system import Files, release_pages
from mtsstore.limits import Limits
from mtsstore.maintenance.maintainer import RemoteMerging
from mtsstore.segments.build import Builder, BuiltSegment, Indexer
from mtsstore.segments.cache import Append
from mtsstore.segments.drafts import draft_builder, group_drafts, join_drafts, remove_drafts
from mtsstore.segments.extended import ExtendedGroup
from mtsstore.segments.refs import SegmentPool, SegmentRef, ref_of
from mtsstore.segments.rows import Batch
from mtsstore.segments.segment import Part, Segment, live_count
from mtsstore.store import Store

__all__ = [
    "Append",
    "Batch",
    "Builder",
    "BuiltSegment",
    "ExtendedGroup",
    "Extension",
    "Files",
    "Indexer",
    "Limits",
    "Part",
    "Ragged",
    "RemoteMerging",
    "Segment",
    "SegmentPool",
    "SegmentRef",
    "Snapshot",
    "Store",
    "draft_builder",
    "group_drafts",
    "join_drafts",
    "live_count",
    "ref_of",
    "release_pages",
    "remove_drafts",
]
