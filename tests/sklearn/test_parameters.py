"""Parameters that scikit-learn's tools set: nested ones, None, and those set after `fit`."""

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import mtsindex as mts
from mtsindex.search import driver
from mtsindex.sklearn import KNeighborsClassifier, RKBandClassifier

Y = np.arange(24) % 2
X = np.zeros((24, 40))
X[np.arange(24), np.arange(24) + 5] = 1 + 0.2 * Y  # the height tells the class, once aligned


def test_a_grid_search_sets_the_options_of_the_measure():
    pipeline = make_pipeline(KNeighborsClassifier(1, measure=mts.DTW(normalize="center")))
    search = GridSearchCV(pipeline, {"kneighborsclassifier__measure__band": [0, None]}, cv=2)
    best = search.fit(X, Y).best_estimator_[0]
    assert (best.measure, search.best_score_) == (mts.DTW(None, normalize="center"), 1)
    assert pipeline.get_params()["kneighborsclassifier__measure__band"] == "10%"
    assert RKBandClassifier().set_params(measure__band=3, measure=mts.DTW()).measure == mts.DTW(3)
    with pytest.raises(ValueError, match=r"measure=mts\.DTW"):
        KNeighborsClassifier().set_params(measure__band=3)


def test_no_weights_are_uniform_ones():
    none, uniform = (KNeighborsClassifier(weights=each).fit(X, Y) for each in (None, "uniform"))
    assert (none.predict_proba(X) == uniform.predict_proba(X)).all()


@pytest.mark.parametrize("model", [KNeighborsClassifier(1), RKBandClassifier(budget=2)])
def test_n_jobs_may_change_after_fit(model, monkeypatch):
    model.fit(X, Y).predict(X)
    threads, search = set(), driver.search

    def noting(plan, *arguments):
        threads.add(plan.threads)
        return search(plan, *arguments)

    monkeypatch.setattr(driver, "search", noting)
    model.set_params(n_jobs=3).predict(X)
    assert threads == {3}
