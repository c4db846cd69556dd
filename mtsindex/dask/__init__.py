"""Load and search on a Dask cluster. docs/guide/scale.md says what the machines must share.

jobs.py runs functions on the workers, for loading.py (`add`, `load`), searching.py
(`search_many`, `find`) and mining.py (`motifs`, `discords`). assignment.py decides which worker
searches which segment, and segments.py has what it runs there.
"""

from mtsindex.dask.loading import add, load
from mtsindex.dask.mining import discords, motifs
from mtsindex.dask.searching import find, search_many

__all__ = ["add", "discords", "find", "load", "motifs", "search_many"]
