"""Many items at the k-th distance: the lowest ids win, in bounded memory and time."""

import numpy as np
import pytest

import mtsindex as mts
from tests.support.capped import in_child, memory_cap, on_linux
from tests.support.compare import answer

MEASURES = [
    mts.Eros(),
    mts.DTW(),
    mts.Euclidean(),
    mts.LogEuclidean(),
    mts.SPCA(),
    mts.WSSVD(),
]


def half_idle(count):
    series = np.random.default_rng(0).standard_normal((count, 8, 3)).astype(np.float32)
    series[1::2] = 0
    return series


def search_idle_windows():
    series, db = half_idle(20_000), mts.open(None, threads=1)
    db.add(series)
    for measure in MEASURES:
        db.search_many(series[:8:2], 1, measure=measure)  # compiles, which takes memory
        with memory_cap(150):  # 2,000 queries with 10,000 candidates each would take 480 MB
            results = db.search_many(np.zeros((2000, 8, 3)), 1, measure=measure)
        assert all(answer(hits) == [(1, 0.0)] for hits in results), measure
        assert max(hits.stats.refined for hits in results[1000:]) < 1000, measure


@on_linux
def test_idle_windows_are_not_all_compared():
    in_child(search_idle_windows)


def search_ties_that_are_not_copies():
    series, db = half_idle(20_000)[::2], mts.open(None, threads=1)
    db.add(series)
    flat = np.zeros((1000, 8, 3))  # of rank 0, so equally far from every item
    expected = db.search(flat[0], 2)
    with memory_cap(150):
        results = db.search_many(flat, 2)
    assert expected.ids.tolist() == [0, 1]
    assert all(hits == expected for hits in results)


@on_linux
def test_ties_between_different_items_take_little_memory():
    in_child(search_ties_that_are_not_copies)


@pytest.mark.parametrize(
    "measure", [*MEASURES, mts.DTW(normalize=True), mts.Eros(channels=[0, 1])], ids=repr
)
def test_skipping_copies_changes_no_answer(measure):
    rng, series = np.random.default_rng(1), half_idle(1500)
    series[::4] = series[2]
    series[5::20] = rng.integers(1, 4, (75, 1, 3))  # flat, so copies under only some measures
    ids, db = rng.permutation(1500), mts.open(None)
    for part in np.split(np.arange(1500), [1000, 1480]):
        db.add(series[part], ids=ids[part], labels=ids[part] % 3)
    db.delete(range(20))
    for where in (None, {"label": 1}):
        for k in (1, 7):
            for query in series[:6]:
                everything = db.search(query, 1500, measure=measure, where=where)
                for hits in db.search_many([query] * 3, k, measure=measure, where=where):
                    assert hits == everything[:k]


@pytest.mark.parametrize("measure", MEASURES, ids=repr)
def test_pairs_of_idle_windows_go_to_the_lowest_other_ids(measure):
    db = mts.open(None)
    db.add(half_idle(3000))
    pairs = db.pairs(k=2, measure=measure)
    idle = pairs.second.reshape(-1, 2)[1::2].tolist()
    assert idle == [[3, 5], [1, 5]] + [[1, 3]] * 1498
