"""The estimators that predict from the neighbours' targets."""

# mypy: allow-subclassing-any

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted

import mtsindex as mts
from mtsindex.runtime.arrays import Array
from mtsindex.sklearn.neighbors import MeasureOption, NeighborsBase

_DISTANCES_AT_ONCE = 1 << 20


class VotingBase(NeighborsBase):
    _targets: Array

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: str | Callable[[Array], Array] | None = "uniform",
        measure: MeasureOption = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors, self.weights = n_neighbors, weights
        self.measure, self.n_jobs = measure, n_jobs

    def _fit(self, series: Any, targets: Array, labels: Array | None) -> Self:
        _weight_function(self.weights)
        self._store(series, labels)
        self._targets = targets
        return self

    def _votes(self, X: Any) -> tuple[Array, Array]:
        """The targets and weights of each series' neighbours."""
        check_is_fitted(self)
        as_tslearn = X is not None and self.measure_.aligns_steps
        distances, positions = self._nearest_as_tslearn(X) if as_tslearn else self.kneighbors(X)
        weights = np.asarray(_weight_function(self.weights)(distances), np.float64)
        if weights.shape != distances.shape or not weights.any(axis=1).all():
            raise mts.InputError(
                "The weights function must return an array of its argument's shape, with a weight "
                "other than 0 in each row."
            )
        return self._targets[positions], weights

    def _nearest_as_tslearn(self, X: Any) -> tuple[Array, Array]:
        """As `kneighbors`, but a tie for the last place is broken as in tslearn, if it matters.

        tslearn takes what `argpartition` leaves in front, which depends on the whole row.
        """
        count, series = self._count(None, X), self._series(X, reset=False)
        distances, positions = self._nearest(series, count + 1)
        tied = np.flatnonzero((distances[:, count:] == distances[:, count - 1, None]).any(axis=1))
        to_redo = [at for at in tied if self._tie_matters(series[at], distances[at, count])]
        step = max(_DISTANCES_AT_ONCE // self.n_samples_fit_, 1)
        for some in (to_redo[start : start + step] for start in range(0, len(to_redo), step)):
            everything = self._nearest([series[at] for at in some], self.n_samples_fit_)
            for at, ordered, places in zip(some, *everything, strict=True):
                row = np.empty_like(ordered)
                row[places] = ordered
                chosen = np.argpartition(row, count - 1)[:count]
                positions[at, :count] = chosen[np.argsort(row[chosen])]
        return distances[:, :count], positions[:, :count]

    def _tie_matters(self, query: Any, distance: float) -> bool:
        """Whether the series at exactly this distance differ in their targets."""
        near = self._database().search_within(query, distance, measure=self.measure_)
        targets = self._targets[near.ids[near.distances == distance]]
        return bool((targets != targets[0]).any())


def _inverse(distances: Array) -> Array:
    """Neighbours at distance 0, if there are any, share the whole vote."""
    with np.errstate(divide="ignore", over="ignore"):
        weights = 1 / distances
    exact = np.isinf(weights)
    return np.where(exact.any(axis=1, keepdims=True), exact, weights)


def _weight_function(weights: Any) -> Any:
    if callable(weights):
        return weights
    if weights not in (None, "uniform", "distance"):
        raise mts.InputError(
            f'weights must be "uniform", "distance" or a function of distances, not {weights!r}.'
        )
    return _inverse if weights == "distance" else np.ones_like


class KNeighborsClassifier(ClassifierMixin, VotingBase):
    """A vote of the nearest series under `measure`: by default Eros, or DTW for one channel.

    A tied vote goes to the first of `classes_`. With X=None, each training series is predicted
    from the others.

    >>> from mtsindex.sklearn import KNeighborsClassifier
    >>> KNeighborsClassifier(1).fit(series, labels).predict(series[:2]).tolist()
    ['walk', 'run']
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Store the training series and their targets."""
        series = self._series(X, reset=True)
        classes, targets = self._classes(y, len(series))
        self._fit(series, targets, labels=targets)
        self.classes_ = classes
        return self

    def predict(self, X: Any) -> Array:
        """One prediction for each series of X."""
        winners = self._class_weights(X).argmax(axis=1)
        return np.asarray(self.classes_[winners])

    def predict_proba(self, X: Any) -> Array:
        """Each class's share of the vote, with a row for each series of X."""
        totals = self._class_weights(X)
        return np.asarray(totals / totals.sum(axis=1, keepdims=True))

    def _class_weights(self, X: Any) -> Array:
        check_is_fitted(self)
        if X is None and (fitted := self.measure_.fit_options) and fitted.labels:
            raise mts.InputError(
                "X=None would predict each training series by an embedding that may have been "
                "fitted to its own label. Use sklearn.model_selection.cross_val_predict."
            )
        classes, weights = self._votes(X)
        totals = np.zeros((len(classes), len(self.classes_)))
        np.add.at(totals, (np.arange(len(classes))[:, None], classes), weights)
        return totals


class KNeighborsRegressor(MultiOutputMixin, RegressorMixin, VotingBase):
    """The mean target of the nearest series. It has the options of `KNeighborsClassifier`.

    >>> from mtsindex.sklearn import KNeighborsRegressor
    >>> predicted = KNeighborsRegressor(3).fit(series, np.arange(40)).predict(series[:2])
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Store the training series and their targets."""
        series = self._series(X, reset=True)
        self._check_targets(y, len(series))
        targets = check_array(y, ensure_2d=False, dtype=np.float64, copy=True, input_name="y")
        return self._fit(series, targets, labels=None)

    def predict(self, X: Any) -> Array:
        """One prediction for each series of X."""
        targets, weights = self._votes(X)
        weights = weights if targets.ndim == 2 else weights[:, :, None]
        return np.asarray((targets * weights).sum(axis=1) / weights.sum(axis=1))
