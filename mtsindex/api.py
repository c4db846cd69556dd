"""Every public name. `import mtsindex` offers them all, and loads this module on first use."""

from mtsindex.database import Database, Info, Item, open
from mtsindex.errors import (
    BusyError,
    ClosedError,
    CorruptionError,
    Error,
    InputError,
    InputTypeError,
    NotADatabaseError,
    ReadOnlyError,
    StorageError,
    UnknownIdError,
)
from mtsindex.extras import MissingExtraError
from mtsindex.functions import (
    d_eros,
    d_max,
    d_min,
    distance,
    envelope,
    eros_similarity,
    lb_keogh,
    pairwise,
)
from mtsindex.measures.band import Band
from mtsindex.measures.base import Measure
from mtsindex.measures.dtw import DTW, Euclidean
from mtsindex.measures.eros import Eros
from mtsindex.search.hits import Hit, Hits, Stats

__all__ = [
    "DTW",
    "Band",
    "BusyError",
    "ClosedError",
    "CorruptionError",
    "Database",
    "Eros",
    "Error",
    "Euclidean",
    "Hit",
    "Hits",
    "Info",
    "InputError",
    "InputTypeError",
    "Item",
    "Measure",
    "MissingExtraError",
    "NotADatabaseError",
    "ReadOnlyError",
    "Stats",
    "StorageError",
    "UnknownIdError",
    "d_eros",
    "d_max",
    "d_min",
    "distance",
    "envelope",
    "eros_similarity",
    "lb_keogh",
    "open",
    "pairwise",
]
