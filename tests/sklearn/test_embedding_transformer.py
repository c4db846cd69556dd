"""Embeddings that are fitted in `fit`. test_sklearn.py runs scikit-learn's checks on them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import GridSearchCV, cross_val_score

import mtsindex as mts
from mtsindex.sklearn import (
    EmbeddingTransformer,
    KNeighborsClassifier,
    KNeighborsRegressor,
    KNeighborsTransformer,
    NearestNeighbors,
)
from tests.sklearn.test_sklearn import trends


def test_the_transformer_gives_the_vectors_of_learn_measure(db):
    series, labels = trends()
    labels = [np.nan, np.nan, *labels[2:].tolist()]
    db.add(series, labels=labels)
    expected = mts.learn_measure(db, channels=[1], seed=3).transform(series)
    model = EmbeddingTransformer(channels=[1], random_state=3).set_output(transform="pandas")
    for y in (labels, pd.Series(labels), pd.DataFrame({"y": labels})):
        assert_array_equal(model.fit_transform(series, y), expected)


def test_only_classes_add_dimensions():
    series, labels = trends()
    numbers = np.random.default_rng(0).normal(size=(30, 2))
    for y in (None, numbers, numbers[:, 0]):
        assert EmbeddingTransformer().fit(series, y).measure_.dimensions == 96
    assert EmbeddingTransformer(labels=False).fit(series, labels).measure_.dimensions == 96
    with pytest.raises(mts.InputError, match="30 series"):
        EmbeddingTransformer().fit(series, labels[1:])


@pytest.mark.parametrize(
    "kind", [NearestNeighbors, KNeighborsTransformer, KNeighborsClassifier, KNeighborsRegressor]
)
def test_a_neighbour_estimator_fits_a_copy(kind):
    series, y, given = trends()[0], np.arange(30) % 2, EmbeddingTransformer()
    expected = EmbeddingTransformer().fit(series, None if kind is KNeighborsRegressor else y)
    assert kind(measure=given).fit(series, y).measure_ == expected.measure_
    assert not hasattr(given, "measure_")


def test_cross_validation_is_at_chance_on_random_labels():
    rng = np.random.default_rng(0)
    series, y = rng.normal(size=(120, 20, 2)), rng.integers(2, size=120)
    model = KNeighborsClassifier(1, measure=EmbeddingTransformer())
    assert 0.35 < cross_val_score(model, series, y, cv=3).mean() < 0.65
    leaking = KNeighborsClassifier(1, measure=model.fit(series, y).measure_)
    assert cross_val_score(leaking, series, y, cv=3).mean() > 0.9
    with pytest.raises(mts.InputError, match="cross_val_predict"):
        model.predict(None)
    assert np.mean(model.set_params(measure__labels=False).fit(series, y).predict(None) == y) < 0.65


def test_a_grid_search_sets_the_embeddings_options():
    grid = [{"measure": [EmbeddingTransformer()], "measure__channels": [[0], [1]]}]
    series, labels = np.random.default_rng(0).normal(size=(20, 16, 2)), np.arange(20) % 2
    series[:, :, 1] += 5 * labels[:, None]
    search = GridSearchCV(KNeighborsClassifier(1), grid, cv=2, error_score="raise")
    assert search.fit(series, labels).best_estimator_.measure_.channels == (1,)
