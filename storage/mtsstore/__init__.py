"""Durable storage for items made of an id, a label, metadata and named arrays.

`Store` is the whole interface; docs/format.md describes the files and the commit protocol.
"""

from mtsstore.arrays import Ragged
from mtsstore.batch import Batch
from mtsstore.build import Builder, Built, Indexer
from mtsstore.cache import Append
from mtsstore.catalog import FORMAT_VERSION
from mtsstore.files import Files
from mtsstore.limits import Limits
from mtsstore.segment import Part, Segment
from mtsstore.snapshot import Snapshot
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
    "Segment",
    "Snapshot",
    "Store",
]
