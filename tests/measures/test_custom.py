"""A measure needs only a distance: every kind of query then works, through the default scan."""

import pickle
import threading
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mtsindex as mts
from mtsindex.sklearn import KNeighborsClassifier, NearestNeighbors
from tests.support import naive
from tests.support.compare import ON_VALUES, answer, assert_nearest
from tests.support.generators import generate
from tests.support.measures import PeakScaled, one_sided, peak_scaled_scan, scan_of

ITEMS, QUERIES = generate("ragged", 63)[:60], generate("ragged", 63)[60:]
LABELS = np.arange(60) % 3
CUSTOM = mts.Custom(one_sided)
MATRIX = np.array([[one_sided(a, b) for b in ITEMS] for a in ITEMS])


@pytest.fixture
def filled(db):
    db.add([*ITEMS[:40], QUERIES[0]], ids=[*range(40), 99], labels=[*LABELS[:40], 0])
    db.compact()
    db.add(ITEMS[40:], ids=range(40, 60), labels=LABELS[40:])
    db.delete([99])
    return db


@pytest.mark.parametrize("seconds", [0.25, 1e-4])  # the second cuts each scan into shares
@pytest.mark.parametrize(
    ("measure", "scan"), [(CUSTOM, scan_of(one_sided)), (PeakScaled(), peak_scaled_scan)]
)
def test_every_query_kind_equals_brute_force(filled, monkeypatch, measure, scan, seconds):
    monkeypatch.setattr("mtsindex.runtime.parallel.CALL_SECONDS", seconds)
    batch = filled.search_many(QUERIES, 7, measure=measure)
    for query, hits in zip(QUERIES, batch, strict=True):
        distances = scan(ITEMS)(query)
        assert_nearest(hits, distances, 7, ON_VALUES)
        assert filled.search(query, 7, measure=measure) == hits
        assert filled.search_within(query, hits.distances[-1], measure=measure) == hits
        assert answer(islice(filled.nearest(query, measure=measure), 7)) == answer(hits)
        filtered = filled.search(query, 7, measure=measure, where={"label": 1})
        assert_nearest(filtered, np.where(LABELS == 1, distances, np.inf), 7, ON_VALUES)
        assert (filtered.stats.refined, filtered.stats.method) == (20, "scan")
        assert mts.distance(query, ITEMS[hits.ids[0]], hits.measure) == hits.distances[0]


def test_pairs_and_matrices_do_not_assume_symmetry(filled):
    assert_allclose(mts.pairwise(ITEMS, measure=CUSTOM), MATRIX)
    others = MATRIX + np.diag(np.full(60, np.inf))
    nearest = filled.pairs(measure=CUSTOM, k=3)
    assert_array_equal(nearest.second.reshape(60, 3), others.argsort(kind="stable")[:, :3])
    near = filled.pairs(measure=CUSTOM, within=3)
    expected = np.argwhere(np.triu(others <= 3)).tolist()
    assert sorted([first, second] for first, second, _ in near) == expected != []


def test_scikit_learn_estimators_take_it():
    model = KNeighborsClassifier(1, measure=CUSTOM).fit(ITEMS, LABELS)
    nearest = [scan_of(one_sided)(ITEMS)(query).argmin() for query in QUERIES]
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(QUERIES), LABELS[nearest])
    graph = NearestNeighbors(radius=3, measure=CUSTOM).fit(ITEMS).radius_neighbors_graph()
    assert_array_equal(graph.toarray(), (MATRIX <= 3) & ~np.eye(60, dtype=bool))


def test_feedback_ranks_by_it(filled):
    loop = filled.feedback(QUERIES[0], measure=CUSTOM, k=5)
    liked, disliked = loop.hits.ids[:2].tolist()
    hits = loop.rate({liked: 3, disliked: 0})
    near = np.minimum(scan_of(one_sided)(ITEMS)(QUERIES[0]), MATRIX[liked])
    scores = near / (near + MATRIX[disliked])
    scores[[liked, disliked]] = np.inf
    assert_nearest(hits, scores, 5, ON_VALUES)
    with pytest.raises(mts.InputError, match=r"Custom\(function=one_sided\) cannot be saved"):
        loop.to_json()


def test_compare_keeps_functions_of_one_name_apart(filled):
    measures = [mts.Custom(lambda a, b, at=at: abs(a[0, at] - b[0, at])) for at in (0, 1)]
    assert {row.measure for row in mts.compare(filled, measures)} == set(measures)


def test_the_function_gets_prepared_copies_on_the_calling_thread(filled):
    @dataclass  # so it cannot be hashed
    class Spoiling:
        threads: set

        def __call__(self, a, b):
            self.threads.add(threading.get_ident())
            a -= b
            return np.linalg.norm(a)

    options = {"length": "mean", "channels": (3, 1), "scale": (2, 5), "normalize": "center"}
    measure = mts.Custom(Spoiling(set()), **options)
    for query, hits in zip(QUERIES, filled.search_many(QUERIES, measure=measure), strict=True):
        assert_nearest(hits, naive.SCANS["Euclidean"](ITEMS, **options)(query), 10, ON_VALUES)
    mts.precision_recall(filled, measure)
    mts.pairwise(ITEMS, measure=measure, threads=2)
    filled.pairs(measure=measure, k=1)
    assert measure.function.threads == {threading.get_ident()}


@pytest.mark.parametrize("result", [np.nan, np.inf, -1.0, None, "1", np.ones(2), 1j])
def test_a_result_that_is_no_distance_is_refused(filled, result):
    with pytest.raises(mts.InputError, match="must return one finite number of 0 or more"):
        filled.search(QUERIES[0], measure=mts.Custom(lambda a, b: result))


def test_what_it_cannot_do_is_refused_with_the_cause(filled):
    with pytest.raises(mts.InputError, match="needs a function"):
        mts.Custom("msm")
    with pytest.raises(mts.InputError, match=r"Wrap a function as mts\.Custom"):
        filled.search(QUERIES[0], measure=one_sided)
    with pytest.raises(mts.InputError, match="Custom cannot search inside recordings"):
        filled.find(QUERIES[0], measure=CUSTOM)
    with pytest.raises(ZeroDivisionError):
        filled.search(QUERIES[0], measure=mts.Custom(lambda a, b: 1 / 0))
    assert "Custom" not in mts.measure_classes()
    mts.open(None).warm(CUSTOM)


def test_a_subclass_can_do_what_its_parent_can(filled):
    class Narrow(mts.DTW):
        has_json = False

    pattern = ITEMS[0][:5]
    assert [*filled.find(pattern, measure=Narrow(1))] == [*filled.find(pattern, measure=mts.DTW(1))]
    assert filled.monitor(1, measure=Narrow(1)).measure == Narrow(1)
    assert filled.feedback(pattern, measure=Narrow(1), strategy="paper").band
