"""The base class of all the estimators, which reads X and y by scikit-learn's conventions."""

# mypy: allow-subclassing-any

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import assert_all_finite, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

import mtsindex as mts

Array: TypeAlias = NDArray[Any]


def _is_rectangular(rows: Any) -> bool:
    """Whether these are plain lists of numbers, all of one length."""
    if not all(isinstance(row, list | tuple) and len(row) == len(rows[0]) for row in rows):
        return False
    return all(map(np.isscalar, rows[0]))


class SeriesEstimator(BaseEstimator):
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags

    def _series(self, X: Any, *, reset: bool) -> Any:
        """X as a list of series or a 3-D array. Only a table is held to the width seen in `fit`."""
        if getattr(X, "ndim", None) == 1 and X.dtype == object:  # ragged series, as folds hold them
            X = list(X)
        is_list = isinstance(X, list | tuple) and len(X) and not np.isscalar(X[0])
        is_table = reset and _is_rectangular(X) if is_list else getattr(X, "ndim", None) != 3
        if is_table:
            return validate_data(self, X, reset=reset, dtype=[np.float64, np.float32])[:, :, None]
        if not len(X):
            raise mts.InputError("X has no series. Give at least one.")
        if reset:
            for of_a_table in ("n_features_in_", "feature_names_in_"):
                self.__dict__.pop(of_a_table, None)
        return X

    def _check_targets(self, y: Any, count: int) -> None:
        if y is None:
            raise mts.InputError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        if (shape := np.asarray(y).shape)[:1] != (count,):
            raise mts.InputError(f"X has {count} series, but y has shape {shape}. Give one y each.")

    def _classes(self, y: Any, count: int) -> tuple[Array, Array]:
        """The sorted classes, and each of `count` series' place among them."""
        self._check_targets(y, count)
        y = column_or_1d(y, warn=True)
        assert_all_finite(y, input_name="y")
        check_classification_targets(y)
        return np.unique(y, return_inverse=True)
