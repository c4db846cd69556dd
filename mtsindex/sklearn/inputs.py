"""The base class of all the estimators, which reads X and y by scikit-learn's conventions."""

# mypy: allow-subclassing-any

import dataclasses
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import assert_all_finite, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

import mtsindex as mts
from mtsindex.runtime.arrays import Array

_NESTED = "measure__"


def seed_of(random_state: Any) -> int:
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31 - 1))


def _is_rectangular(rows: Any) -> bool:
    """Whether these are plain lists of numbers, all of one length."""
    if not all(isinstance(row, list | tuple) and len(row) == len(rows[0]) for row in rows):
        return False
    return all(map(np.isscalar, rows[0]))


def _options_of(measure: Any) -> dict[str, Any]:
    """Each option of a measure, by its name as a nested parameter."""
    fields = dataclasses.fields(measure) if isinstance(measure, mts.Measure) else ()
    return {_NESTED + each.name: getattr(measure, each.name) for each in fields}


class SeriesEstimator(BaseEstimator):
    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters. If `deep`, the measure's options too, such as `measure__band`."""
        params = dict(super().get_params(deep))
        return params | (_options_of(params.get("measure")) if deep else {})

    def set_params(self, **params: Any) -> Self:
        """Set parameters. A measure is immutable, so `measure__band` makes a new one."""
        measure: Any = params.get("measure", getattr(self, "measure", None))
        nested = [name for name in params if name.startswith(_NESTED)]
        if nested and not isinstance(measure, BaseEstimator):
            options = {name: params.pop(name) for name in nested}
            if unknown := sorted(options.keys() - _options_of(measure).keys()):
                raise mts.InputError(
                    f"Invalid parameter {unknown[0]!r} for measure={measure!r}. Give the estimator "
                    "a measure that has this option, as in measure=mts.DTW() for measure__band."
                )
            changes = {name.removeprefix(_NESTED): value for name, value in options.items()}
            params["measure"] = dataclasses.replace(measure, **changes)
        super().set_params(**params)
        return self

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
