"""The estimators, against scikit-learn's own checks and estimators, and against tslearn."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import neighbors
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks
from tslearn.neighbors import KNeighborsTimeSeriesClassifier, KNeighborsTimeSeriesRegressor

import mtsindex as mts
from mtsindex.sklearn import (
    EmbeddingTransformer,
    KNeighborsClassifier,
    KNeighborsRegressor,
    KNeighborsTransformer,
    NearestNeighbors,
    RKBandClassifier,
)
from tests.support.generators import generate


@parametrize_with_checks(
    [
        NearestNeighbors(),
        KNeighborsClassifier(),
        KNeighborsRegressor(),
        KNeighborsTransformer(),
        RKBandClassifier(budget=20),
        EmbeddingTransformer(),
        KNeighborsClassifier(measure=EmbeddingTransformer()),
    ]
)
def test_estimator_checks(estimator, check):
    check(estimator)


def trends(count=30):
    """Ragged two-channel walks that rise or fall."""
    rng, labels = np.random.default_rng(0), np.array(["rise", "fall"] * (count // 2))
    drifts = np.where(labels == "rise", 1, -1)
    return [rng.normal(d, size=(rng.integers(20, 30), 2)).cumsum(axis=0) for d in drifts], labels


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("k", [1, 2, 5])
@pytest.mark.parametrize("full_of_ties", [False, True])
def test_predictions_equal_tslearns(full_of_ties, k, weights):
    rng = np.random.default_rng(k)
    series = rng.integers(2, size=(70, 6)) if full_of_ties else rng.normal(size=(70, 12, 2))
    train, test, labels = series[:50], series[50:], rng.integers(4, size=50)
    band = {"global_constraint": "sakoe_chiba", "sakoe_chiba_radius": 2}
    for ours, theirs in (
        (KNeighborsRegressor, KNeighborsTimeSeriesRegressor),
        (KNeighborsClassifier, KNeighborsTimeSeriesClassifier),
    ):
        ours = ours(k, weights=weights, measure=mts.DTW(2)).fit(train, labels)
        theirs = theirs(k, weights=weights, metric_params=band).fit(train, labels)
        assert_allclose(ours.predict(test), theirs.predict(test), rtol=1e-12)
    assert_allclose(ours.predict_proba(test), theirs.predict_proba(test), rtol=1e-12)


@pytest.mark.parametrize("own", [False, True])
def test_euclidean_answers_equal_scikit_learns(own):
    rng = np.random.default_rng(0)
    train, test, y = rng.normal(size=(40, 4)), rng.normal(size=(9, 4)), rng.normal(size=(40, 2))
    queries, measure = None if own else test, mts.Euclidean()
    ours = NearestNeighbors(3, radius=1.2, measure=measure).fit(train)
    theirs = neighbors.NearestNeighbors(n_neighbors=3, radius=1.2).fit(train)
    assert_allclose(ours.kneighbors(queries), theirs.kneighbors(queries))
    near = (each.radius_neighbors(queries, sort_results=True)[1] for each in (ours, theirs))
    assert all(map(np.array_equal, *near))
    for graph in ("kneighbors_graph", "radius_neighbors_graph"):
        for mode in ("connectivity", "distance"):
            assert_allclose(
                *(getattr(m, graph)(queries, mode=mode).toarray() for m in (ours, theirs))
            )
    assert_allclose(
        KNeighborsRegressor(weights=np.exp, measure=measure).fit(train, y).predict(queries),
        neighbors.KNeighborsRegressor(weights=np.exp).fit(train, y).predict(queries),
    )


def test_a_parallel_grid_search_on_a_pipeline_of_ragged_series():
    series, labels = trends()
    pipeline = make_pipeline(FunctionTransformer(), KNeighborsClassifier(1))
    grid = {"kneighborsclassifier__measure": [mts.Eros(), mts.DTW(3)]}
    search = GridSearchCV(pipeline, grid, cv=2, n_jobs=2, error_score="raise").fit(series, labels)
    assert search.best_estimator_[-1].measure == mts.DTW(3)  # Eros cannot see the direction
    assert_array_equal(pickle.loads(pickle.dumps(search)).predict(series), labels)


@pytest.mark.filterwarnings("error")
def test_the_transformer_feeds_precomputed_estimators():
    series, labels = generate("ragged", 40), np.arange(30) % 3
    vote = neighbors.KNeighborsClassifier(3, metric="precomputed")
    pipeline = make_pipeline(KNeighborsTransformer(3, measure=mts.DTW()), vote)
    direct = KNeighborsClassifier(3, measure=mts.DTW())
    assert_array_equal(
        *(m.fit(series[:30], labels).predict(series[30:]) for m in (pipeline, direct))
    )


def test_the_band_classifier_is_learn_bands():
    (series, labels), groups = trends(), np.arange(24) // 4
    options = {"guard": False, "budget": 40, "sample": 12, "max_radius": 5}
    ours = RKBandClassifier(random_state=3, **options).fit(series[:24], labels[:24], groups)
    model = mts.learn_bands(series[:24], labels[:24], groups=groups, seed=3, **options)
    assert ours.bands_ == dict(model.bands)
    restored = pickle.loads(pickle.dumps(ours))
    assert_array_equal(restored.predict(series[24:]), model.predict(series[24:]))


def test_every_container_of_series():
    series, labels = trends()
    frames = [pd.DataFrame(each, columns=["x", "y"]) for each in series]
    model = KNeighborsClassifier(1, measure=mts.DTW(channels=["y"]))
    assert cross_val_score(model, frames, labels, cv=2).min() == 1
    flat, model = [each[:, 0] for each in series], KNeighborsClassifier(1)
    for X in (flat, np.fromiter(flat, object), pd.Series(flat, index=range(30, 0, -1))):
        assert cross_val_score(model, X, labels, cv=2).min() == 1
    table = np.array([each[:20] for each in flat])
    assert model.fit(table, labels).predict(flat[:1]) == labels[0]  # a list may have any length
    assert not hasattr(model.fit(flat, labels), "n_features_in_")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_neighbors": 0}, "n_neighbors"),
        ({"n_neighbors": 7}, "Lower n_neighbors"),
        ({"weights": "nearest"}, "weights"),
        ({"weights": np.zeros_like}, "weights"),
        ({"measure": "dtw"}, "mts.DTW"),
        ({"measure": mts.Eros()}, "one channel"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(mts.InputError, match=message):
        KNeighborsClassifier(**options).fit(np.eye(6), [0, 1] * 3).predict(np.eye(6))


def test_a_tie_among_voters_goes_to_the_earlier_where_tslearn_has_no_such_measure():
    distinct = np.random.default_rng(0).normal(size=(3, 12, 2))
    model = KNeighborsRegressor(2, measure=mts.Eros()).fit(
        np.tile(distinct, (200, 1, 1)), range(600)
    )
    assert model.predict(distinct).tolist() == [1.5, 2.5, 3.5]  # the means of n and n + 3
