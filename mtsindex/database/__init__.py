"""The database: a store of series, and the searches over it."""

from mtsindex.database.handle import Database, open
from mtsindex.database.info import Info
from mtsindex.database.items import Item, ItemInfo

__all__ = ["Database", "Info", "Item", "ItemInfo", "open"]
