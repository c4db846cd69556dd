"""Durable storage for items made of an id, a label, metadata and named arrays.

`Store` is the whole interface; docs/format.md describes the files and the commit protocol.
"""

from mtsstore.arrays import Ragged
from mtsstore.catalog.catalog import FORMAT_VERSION
from mtsstore.catalog.snapshot import Snapshot, live_count
from mtsstore.files.system import Files, release_pages
from mtsstore.limits import Limits
from mtsstore.maintenance.rewriting import discard, drafting, in_groups, join
from mtsstore.maintenance.upkeep import RemoteMerging
from mtsstore.segments.build import Builder, Built, Indexer
from mtsstore.segments.cache import Append
from mtsstore.segments.remote import SegmentPool, SegmentRef, ref_of
from mtsstore.segments.rows import Batch
from mtsstore.segments.segment import Part, Segment
from mtsstore.store import Store

__all__ = [
    "FORMAT_VERSION",
    "Append",
    "Batch",
    "Builder",
    "Built",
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
    "discard",
    "drafting",
    "in_groups",
    "join",
    "live_count",
    "ref_of",
    "release_pages",
]
