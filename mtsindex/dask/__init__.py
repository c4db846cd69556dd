"""Load and search on a Dask cluster. docs/scale.md says what the machines must share."""

from mtsindex.dask.loading import add, load
from mtsindex.dask.searching import search_many

__all__ = ["add", "load", "search_many"]
