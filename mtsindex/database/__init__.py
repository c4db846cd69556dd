"""`Database`: joins the store (the mtsstore package) to the searches of search/.

Start with handle.py, writing.py and searching.py, which hold its methods. planning.py turns a
snapshot into a `Plan`. loading.py and appending.py write items, and columns.py names their arrays.
stored.py reads a segment for the measures, steps.py a range of one item, and items.py an `Item`.
info.py and channels.py summarise the data, and saved_filters.py saves a `where`.
"""

from mtsindex.database.handle import Database, open
from mtsindex.database.info import Info, Lost
from mtsindex.database.items import Item, ItemInfo

__all__ = ["Database", "Info", "Item", "ItemInfo", "Lost", "open"]
