"""scikit-learn estimators that search an in-memory database (the `sklearn` extra).

X is a 2-D array or frame with one one-channel series a row, a 3-D array (item, time, channel), or
a list of series, whose lengths may differ. Start with neighbors.py, which voting.py builds on.
"""

from mtsindex.extras import optional

optional("sklearn", "sklearn")

from mtsindex.sklearn.bands import RKBandClassifier  # noqa: E402
from mtsindex.sklearn.embedding import EmbeddingTransformer  # noqa: E402
from mtsindex.sklearn.neighbors import KNeighborsTransformer, NearestNeighbors  # noqa: E402
from mtsindex.sklearn.voting import KNeighborsClassifier, KNeighborsRegressor  # noqa: E402

__all__ = [
    "EmbeddingTransformer",
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "KNeighborsTransformer",
    "NearestNeighbors",
    "RKBandClassifier",
]
