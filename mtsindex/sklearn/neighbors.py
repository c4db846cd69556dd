"""The estimators that return neighbours."""

# mypy: allow-subclassing-any

from typing import Any, Self, TypeAlias

import numpy as np
from joblib import effective_n_jobs
from scipy.sparse import csr_array
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin, clone
from sklearn.utils.validation import check_is_fitted

import mtsindex as mts
from mtsindex.runtime.arrays import Array
from mtsindex.series.inputs.options import whole_number
from mtsindex.sklearn.embedding import EmbeddingTransformer
from mtsindex.sklearn.inputs import SeriesEstimator

MeasureOption: TypeAlias = mts.Measure | EmbeddingTransformer | None


class NeighborsBase(SeriesEstimator):
    """Fitting fills `database_`, in which a series' id is its position in X."""

    n_neighbors: int
    measure: MeasureOption
    n_jobs: int | None

    def _store(self, series: Any, y: Any) -> Self:
        whole_number("n_neighbors", self.n_neighbors, 1)
        database = mts.open(None, threads=effective_n_jobs(self.n_jobs))
        database.add(series)
        measure = self.measure
        if isinstance(measure, EmbeddingTransformer):
            n_jobs = self.n_jobs if measure.n_jobs is None else measure.n_jobs
            measure = clone(measure).set_params(n_jobs=n_jobs).fit(series, y).measure_
        # One search refuses a measure that does not apply, builds its index and fixes its weights.
        self.measure_ = database.search(series[0], 1, measure=measure).measure
        self.database_, self.n_samples_fit_ = database, len(database)
        return self

    def _database(self) -> mts.Database:
        self.database_.set_threads(effective_n_jobs(self.n_jobs))  # it may have changed since `fit`
        return self.database_

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "database_")

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """The distances and positions of each series' nearest, a row each. Ties go to the earlier.

        Without X, the training series are the queries, and none is its own neighbour.
        """
        count = self._count(n_neighbors, X)
        if X is None:
            pairs = self._database().pairs(measure=self.measure_, k=count)
            found = pairs.distances.reshape(-1, count), pairs.second.reshape(-1, count)
        else:
            found = self._nearest(self._series(X, reset=False), count)
        return found if return_distance else found[1]

    def kneighbors_graph(
        self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        """`kneighbors` as a CSR array, of ones or, with mode="distance", of distances."""
        _check_mode(mode)
        return self._graph(self.kneighbors(X, n_neighbors), mode)

    def _count(self, n_neighbors: int | None, X: Any) -> int:
        check_is_fitted(self)
        asked = self.n_neighbors if n_neighbors is None else n_neighbors
        count = whole_number("n_neighbors", asked, 1)
        if count > (most := self.n_samples_fit_ - (X is None)):
            raise mts.InputError(
                f"{count} neighbours are needed, but with n_samples = {self.n_samples_fit_} in "
                f"fit, a query has {most}. Lower n_neighbors, or fit on more series."
            )
        return count

    def _nearest(self, series: Any, count: int) -> tuple[Array, Array]:
        found = self._database().search_many(series, count, measure=self.measure_)
        return np.array([hits.distances for hits in found]), np.array([hits.ids for hits in found])

    def _graph(self, found: tuple[Array, Array], mode: str) -> Any:
        distances, positions = found
        starts, columns = np.cumsum([0, *map(len, positions)]), np.concatenate(positions)
        values = np.concatenate(distances) if mode == "distance" else np.ones(len(columns))
        index = np.int32 if len(columns) < 2**31 else np.int64  # as scikit-learn's solvers need
        shape = len(positions), self.n_samples_fit_
        return csr_array((values, columns.astype(index), starts.astype(index)), shape=shape)


def _check_mode(mode: Any) -> None:
    if mode not in ("connectivity", "distance"):
        raise mts.InputError(f'mode must be "connectivity" or "distance", not {mode!r}.')


class NearestNeighbors(NeighborsBase):
    """Exact neighbours under `measure`: by default Eros, or DTW for one channel.

    >>> from mtsindex.sklearn import NearestNeighbors
    >>> distances, positions = NearestNeighbors(3).fit(series).kneighbors(series[:2])
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        radius: float = 1.0,
        measure: MeasureOption = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors, self.radius = n_neighbors, radius
        self.measure, self.n_jobs = measure, n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Store the training series. Only an `EmbeddingTransformer` as the measure uses y."""
        return self._store(self._series(X, reset=True), y)

    def radius_neighbors(
        self,
        X: Any = None,
        radius: float | None = None,
        return_distance: bool = True,
        sort_results: bool = True,
    ) -> Any:
        """Like `kneighbors`, for all within `radius`: object arrays, with one array for each query.

        They are always sorted, whatever `sort_results` says.
        """
        check_is_fitted(self)
        radius, count = self.radius if radius is None else radius, self.n_samples_fit_
        if X is None:
            # Without k, each pair is computed once and mirrored, which needs a symmetric measure.
            k = None if self.measure_.symmetric else count
            graph = self._database().pairs(measure=self.measure_, k=k, within=radius).to_sparse()
            spans = map(slice, graph.indptr[:-1] + 1, graph.indptr[1:])  # past the diagonal
            rows = [(graph.data[span], graph.indices[span].astype(np.int64)) for span in spans]
        else:
            series, measure = self._series(X, reset=False), self.measure_
            found = self._database().search_many(
                series, count, measure=measure, max_distance=radius
            )
            rows = [(hits.distances, hits.ids) for hits in found]
        distances, positions = (np.fromiter(each, object) for each in zip(*rows, strict=True))
        return (distances, positions) if return_distance else positions

    def radius_neighbors_graph(
        self,
        X: Any = None,
        radius: float | None = None,
        mode: str = "connectivity",
        sort_results: bool = True,
    ) -> Any:
        """`radius_neighbors` as a CSR array, of ones or, with mode="distance", of distances."""
        _check_mode(mode)
        return self._graph(self.radius_neighbors(X, radius), mode)


class KNeighborsTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, NeighborsBase):
    """Turns series into a sparse graph of neighbours, for estimators with metric="precomputed".

    As in scikit-learn, mode="distance" keeps one more, since a training series finds itself.

    >>> from mtsindex.sklearn import KNeighborsTransformer
    >>> graph = KNeighborsTransformer(3).fit_transform(series)
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        mode: str = "distance",
        measure: MeasureOption = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors, self.mode = n_neighbors, mode
        self.measure, self.n_jobs = measure, n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Store the training series. Only an `EmbeddingTransformer` as the measure uses y."""
        _check_mode(self.mode)
        self._store(self._series(X, reset=True), y)
        self._n_features_out = self.n_samples_fit_
        return self

    def transform(self, X: Any) -> Any:
        """The graph from each series of X to its nearest training series."""
        return self.kneighbors_graph(X, self.n_neighbors + (self.mode == "distance"), self.mode)
