"""Durable storage for items made of an id, a label, metadata and named arrays.

`Store` is the whole interface; docs/format.md describes the files and the commit protocol.
"""

from mtsstore.arrays import Ragged
from mtsstore.batch import Batch
from mtsstore.build import Builder, Built, Indexer
from mtsstore.cache import Append
from mtsstore.catalog import FORMAT_VERSION
from mtsstore.files import Files, release_pages
from mtsstore.lending import Borrower, Loan, loan_of
from mtsstore.limits import Limits
from mtsstore.rewriting import discard, drafting, in_groups, join
from mtsstore.segment import Part, Segment
from mtsstore.snapshot import Snapshot, live_rows
from mtsstore.store import Store
from mtsstore.upkeep import Elsewhere

__all__ = [
    "FORMAT_VERSION",
    "Append",
    "Batch",
    "Borrower",
    "Builder",
    "Built",
    "Elsewhere",
    "Files",
    "Indexer",
    "Limits",
    "Loan",
    "Part",
    "Ragged",
    "Segment",
    "Snapshot",
    "Store",
    "discard",
    "drafting",
    "in_groups",
    "join",
    "live_rows",
    "loan_of",
    "release_pages",
]
