"""`db.pairs` against the full matrix of distances."""

import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.cluster import DBSCAN
from sklearn.neighbors import LocalOutlierFactor

import mtsindex as mts
from mtsindex.search import pairs as pairs_module
from tests.support.generators import GENERATORS, generate

MEASURES = [cls() for cls in (mts.Eros, mts.DTW, mts.Euclidean, mts.SPCA, mts.WSSVD)]
MEASURES += [mts.LogEuclidean(), mts.Eros(channels=[3, 0, 1], normalize=True)]
COUNT = 60


def holding(series, **companions):
    db = mts.open(None)
    db.add(series, **companions)
    return db


def slow_pairs(ids, matrix, k=None, within=np.inf):
    pairs = []
    for i, first in enumerate(ids):
        others = [j for j in range(len(ids)) if (j != i if k else j > i) and matrix[i, j] <= within]
        others.sort(key=lambda j, i=i: matrix[i, j])
        pairs += [(first, ids[j], matrix[i, j]) for j in others[:k]]
    return pairs


@pytest.mark.exactness
@pytest.mark.parametrize("kind", ["ragged", "clustered", "duplicated", "low_rank"])
@pytest.mark.parametrize("measure", MEASURES, ids=repr)
def test_pairs_equal_the_matrix_whatever_the_history(measure, kind, tmp_path, monkeypatch):
    monkeypatch.setattr("mtsindex.search.pairs._ROUND_SECONDS", 1e-9)  # as on many items
    series, ids = generate(kind, COUNT), [f"item {at:02}" for at in range(COUNT)]
    with mts.open(tmp_path / "db") as db:
        for part in np.split(np.random.default_rng(0).permutation(COUNT), [45, 58]):
            metadata = [{"kept": bool(at % 5)} for at in part]
            db.add([series[at] for at in part], ids=[ids[at] for at in part], metadata=metadata)
        db.delete(ids[:3])
        kept = [at for at in range(3, COUNT) if at % 5]
        ids, series = [ids[at] for at in kept], [series[at] for at in kept]
        fixed = db.search(series[0], measure=measure).measure
        matrix = mts.pairwise(series, series, measure=fixed)
        some = np.sort(matrix, axis=None)[matrix.size // 5]
        for asked in [
            {"k": 1},
            {"k": 10**30},
            {"within": 0},
            {"within": some},
            {"k": 4, "within": some},
        ]:
            pairs = db.pairs(measure=measure, where={"kept": True}, **asked)
            assert list(pairs) == slow_pairs(ids, matrix, **asked)
            assert pairs.ids.tolist() == ids
        assert pairs == holding(series, ids=ids).pairs(measure=fixed, **asked)


@pytest.mark.exactness
@pytest.mark.parametrize("kind", ["ragged", "duplicated", "walks"])
def test_each_item_gets_its_nearest_under_resampling_measures(kind):
    series = generate(kind, COUNT)
    db = holding(series)
    for measure in (mts.DTW(mts.Band.itakura(12)), mts.Euclidean(normalize=True)):
        pairs = db.pairs(measure=measure, k=5)
        matrix = mts.pairwise(series, series, measure=pairs.measure)
        assert list(pairs) == slow_pairs(range(COUNT), matrix, k=5)


@pytest.fixture
def always_joining(monkeypatch):
    """Use DTW's join on any items, with several groups and batches, and fail if it gives up."""
    monkeypatch.setattr(pairs_module, "_repays_joining", lambda *_: True)
    monkeypatch.setattr(pairs_module, "_searched", None)
    monkeypatch.setattr("mtsindex.measures.dtw.join.nearest._SMALL_GROUP", 10)
    monkeypatch.setattr("mtsindex.measures.dtw.join.nearest._MOST_ROWS", 25)


@pytest.mark.exactness
@pytest.mark.parametrize("kind", GENERATORS)
def test_the_dtw_join_equals_the_matrix(kind, always_joining):
    series = list(generate(kind, 130))
    db = holding(series[:90])
    db.add(series[90:])
    db.delete([0, 129])
    for measure in (mts.DTW(), mts.DTW(None, channels=[0]), mts.DTW(mts.Band.itakura(12))):
        matrix = mts.pairwise(series[1:129], measure=measure)
        some = np.sort(matrix, axis=None)[matrix.size // 30]
        for asked in [{"k": 1}, {"k": 20}, {"k": 4, "within": some}, {"k": 2, "within": 0}]:
            pairs = db.pairs(measure=measure, **asked)
            assert list(pairs) == slow_pairs(range(1, 129), matrix, **asked)


@pytest.mark.exactness
@pytest.mark.parametrize("scale", [1e-160, 1, 1e90])
def test_the_dtw_join_separates_what_float32_cannot(scale, always_joining):
    rng = np.random.default_rng(0)
    shapes = rng.normal(size=(8, 40, 10)).cumsum(axis=1) * 10.0 ** rng.integers(-3, 3, (8, 1, 1))
    shapes[:, :, 0] *= 30  # one leading direction, which gets a pass of its own
    series = shapes.repeat(12, axis=0) * (1 + 1e-7 * rng.normal(size=(96, 40, 10))) * scale
    matrix = mts.pairwise(series, measure=mts.DTW())
    for k in (3, 14):
        assert list(holding(series).pairs(measure=mts.DTW(), k=k)) == slow_pairs(
            range(96), matrix, k
        )


def test_the_dtw_join_is_chosen_by_its_cost_and_gives_way_to_ties(monkeypatch):
    searched, slow = [], pairs_module._searched
    monkeypatch.setattr(pairs_module, "_searched", lambda *x: searched.append(1) or slow(*x))
    noise = np.random.default_rng(0).normal(size=(400, 60, 3))
    holding(noise).pairs(measure=mts.DTW(), k=1)
    assert not searched
    holding(noise + 100 * np.arange(400)[:, None, None]).pairs(measure=mts.DTW(), k=1)
    assert len(searched) == 1
    monkeypatch.setattr(pairs_module, "_repays_joining", lambda *_: True)
    assert (
        holding(noise[[0] * 400]).pairs(measure=mts.DTW(), k=1).second.tolist() == [1] + [0] * 399
    )
    assert len(searched) == 2


@pytest.mark.parametrize("measure", [mts.Eros(), mts.LogEuclidean(), mts.SPCA()], ids=repr)
def test_more_channels_than_steps(measure):
    series = np.random.default_rng(0).normal(size=(20, 6, 130))
    pairs = holding(series).pairs(measure=measure, k=2)
    matrix = mts.pairwise(series, series, measure=pairs.measure)
    assert list(pairs) == slow_pairs(range(20), matrix, k=2)


@pytest.mark.filterwarnings("error")
def test_the_sparse_form_feeds_scikit_learn():
    series = generate("clustered", COUNT) + generate("walks", 5)
    series += series[-1:] * 2  # a cluster held together by zeros alone
    db, matrix = holding(series), mts.pairwise(series, measure=mts.DTW())
    sparse = db.pairs(measure=mts.DTW(), within=1).to_sparse()
    assert sparse.nnz == np.count_nonzero(matrix <= 1)
    assert_array_equal(sparse.toarray(), np.where(matrix <= 1, matrix, 0))
    clusters = DBSCAN(1, min_samples=3, metric="precomputed")
    assert_array_equal(clusters.fit_predict(sparse), clusters.fit_predict(matrix))
    assert clusters.labels_[-1] >= 0

    sparse, factor = (
        db.pairs(measure=mts.DTW(), k=4).to_sparse(),
        LocalOutlierFactor(4, metric="precomputed"),
    )
    assert_allclose(factor.fit(sparse).kneighbors()[0], factor.fit(matrix).kneighbors()[0])


def test_pairs_are_a_plain_value():
    with holding([[0.0, 0], [3, 4], [0, 1]], ids=["c", "a", "b"]) as db:
        pairs = db.pairs(measure=mts.Euclidean(), within=4.5)
    assert pairs.to_pandas().to_dict("list") == {
        "first": ["a", "b"],
        "second": ["b", "c"],
        "distance": [18**0.5, 1],
    }
    assert pickle.loads(pickle.dumps(pairs)) == pairs
    assert repr(pairs).startswith("2 pairs of 3 items under Euclidean")


@pytest.mark.parametrize("asked", [{"k": 2}, {"within": np.inf}])
def test_too_few_items_give_no_pairs(asked):
    db = mts.open(None)
    assert db.pairs(**asked).to_sparse().shape == (0, 0)
    db.add(generate("walks", 1))
    assert not db.pairs(**asked)
    assert db.pairs(**asked).to_sparse().shape == (1, 1)
    db.delete([0])
    assert db.pairs(**asked).to_pandas().empty


@pytest.mark.parametrize("asked", [{}, {"k": 0}, {"k": 1.5}, {"within": -1}, {"within": np.nan}])
def test_bad_requests_are_refused(asked):
    with pytest.raises(mts.Error, match=r"\bk\b|within"):
        holding(generate("walks", 3)).pairs(**asked)


def test_memory_follows_the_result_and_not_the_matrix():
    count = 5000
    db = holding(np.random.default_rng(0).normal(size=(count, 8, 2)))
    db.pairs(k=1)
    tracemalloc.start()
    db.pairs(k=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < count * count / 10
