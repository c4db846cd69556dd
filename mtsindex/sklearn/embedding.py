"""The transformer that fits an embedding. The estimators of neighbors.py take it as a measure."""

# mypy: allow-subclassing-any

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

import mtsindex as mts
from mtsindex.runtime.arrays import Array
from mtsindex.sklearn.inputs import SeriesEstimator, seed_of


class EmbeddingTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, SeriesEstimator):
    """Turns series into the float32 vectors of `measure_`, which `mtsindex.learn_measure` fits.

    As the `measure` of a neighbour estimator, a copy of it is fitted in that estimator's `fit`.

    >>> from mtsindex.sklearn import EmbeddingTransformer
    >>> EmbeddingTransformer().fit_transform(series).shape
    (40, 96)
    """

    def __init__(
        self,
        *,
        labels: bool = True,
        channels: Sequence[int | str] | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.labels, self.channels = labels, channels
        self.random_state, self.n_jobs = random_state, n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        """A y of one column gives the labels, with None for a series that has none."""
        series = self._series(X, reset=True)
        with mts.open(None, threads=effective_n_jobs(self.n_jobs)) as database:
            database.add(series, labels=self._labels(y, len(series)))
            self.measure_ = mts.learn_measure(
                database,
                labels=self.labels,
                channels=self.channels,
                seed=seed_of(self.random_state),
            )
        self._n_features_out = self.measure_.dimensions
        return self

    def transform(self, X: Any) -> Array:
        """A vector for each series of X."""
        check_is_fitted(self, "measure_")
        series = self._series(X, reset=False)
        return self.measure_.transform(series, threads=effective_n_jobs(self.n_jobs))

    def _labels(self, y: Any, count: int) -> Array | None:
        """`learn_measure` itself ignores a y whose values are nearly all distinct."""
        if y is None or not self.labels:
            return None
        self._check_targets(y, count)
        columns = np.asarray(y, object).reshape(count, -1)  # so that NaN does not become "nan"
        return columns[:, 0] if columns.shape[1] == 1 else None
