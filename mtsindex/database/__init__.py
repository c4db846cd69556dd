"""The database: a store of series, and the searches over it."""

from mtsindex.database.handle import Database, open
from mtsindex.database.info import Info
from mtsindex.database.items import Item

__all__ = ["Database", "Info", "Item", "open"]
