"""Turns what users pass into checked arrays. A refusal names the item, the cause and the fix.

Start with series.py (one series), which uses frames.py, layout.py, reals.py, gaps.py and times.py.
Then collection.py (many series), item_fields.py (their ids and labels) and options.py.
resampling.py, durations.py and time_range.py serve `every=`, `since=` and `until=`.
"""

from mtsindex.series.inputs.collection import Chunk, as_collection, iter_chunks
from mtsindex.series.inputs.item_fields import PerItem, per_item
from mtsindex.series.inputs.layout import Layout
from mtsindex.series.inputs.series import as_series

__all__ = ["Chunk", "Layout", "PerItem", "as_collection", "as_series", "iter_chunks", "per_item"]
