"""Turns what users pass into checked arrays. A refusal names the item, the cause and the fix."""

from mtsindex.inputs.chunks import Chunk, as_collection, iter_chunks
from mtsindex.inputs.companions import PerItem, per_item
from mtsindex.inputs.layout import Layout
from mtsindex.inputs.series import as_series

__all__ = ["Chunk", "Layout", "PerItem", "as_collection", "as_series", "iter_chunks", "per_item"]
