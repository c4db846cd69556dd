"""The classifier of Ratanamahatana and Keogh, which learns a band for each class."""

# mypy: allow-subclassing-any

from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

import mtsindex as mts
from mtsindex.runtime.arrays import Array
from mtsindex.sklearn.inputs import SeriesEstimator, seed_of


class RKBandClassifier(ClassifierMixin, SeriesEstimator):
    """1-NN under DTW with a learned band for each class. `mtsindex.learn_bands` has the options.

    `bands_` maps each class to its `Band`.

    >>> from mtsindex.sklearn import RKBandClassifier
    >>> band = RKBandClassifier(budget=20).fit(series, labels).bands_["walk"]
    """

    def __init__(
        self,
        *,
        measure: mts.DTW | None = None,
        max_radius: str | int | None = "20%",
        guard: bool = True,
        budget: int = 2000,
        sample: int | None = 500,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.measure, self.max_radius, self.guard = measure, max_radius, guard
        self.budget, self.sample = budget, sample
        self.random_state, self.n_jobs = random_state, n_jobs

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """With `groups`, such as subjects, a series is never scored against its own group."""
        series = self._series(X, reset=True)
        classes, targets = self._classes(y, len(series))
        if len(classes) == 1:
            raise mts.InputError("Bands cannot be learned from one class. Give two or more.")
        self._model = mts.learn_bands(
            series,
            targets,
            measure=self.measure,
            groups=groups,
            max_radius=self.max_radius,
            guard=self.guard,
            budget=self.budget,
            sample=self.sample,
            seed=seed_of(self.random_state),
            threads=effective_n_jobs(self.n_jobs),
        )
        self.classes_, self.training_error_ = classes, self._model.training_error
        self.bands_ = {label: self._model.bands[at] for at, label in enumerate(classes.tolist())}
        return self

    def predict(self, X: Any) -> Array:
        """One prediction for each series of X."""
        check_is_fitted(self, "bands_")
        self._model.set_threads(effective_n_jobs(self.n_jobs))
        return np.asarray(self.classes_[self._model.predict(self._series(X, reset=False))])
