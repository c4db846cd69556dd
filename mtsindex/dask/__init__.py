"""Load and search on a Dask cluster. docs/guide/scale.md says what the machines must share.

jobs.py runs functions on the workers, for loading.py (`add`, `load`) and searching.py
(`search_many`). assignment.py decides which worker searches which segment.
"""

from mtsindex.dask.loading import add, load
from mtsindex.dask.searching import search_many

__all__ = ["add", "load", "search_many"]
