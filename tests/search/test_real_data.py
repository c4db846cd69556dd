"""Real recordings: loaded, closed, reopened and searched."""

import numpy as np
import pytest

import mtsindex as mts
from tests.support import datasets
from tests.support.compare import DEFAULT_TWINS, METHODS, Twins, assert_nearest

K = 10


def hold_out(series, count):
    """Items, and queries that are not among them."""
    shuffled = [series[row] for row in np.random.default_rng(0).permutation(len(series))]
    return shuffled[count:], shuffled[:count]


def reopened(path, items, **options):
    with mts.open(path) as db:
        db.add(items, **options)
    return mts.open(path)


def assert_equals_brute_force(db, items, queries, twins):
    scan = twins.scan(items)
    for query in queries:
        distances = scan(query)
        for method in METHODS:
            hits = db.search(query, k=K, measure=twins.measure, method=method)
            assert_nearest(hits, distances, K, twins.tolerance)


@pytest.mark.parametrize("name", [*datasets.SHIPPED_WITH_AEON, "CMUGait", "EEGAlcoholism100"])
def test_search_equals_brute_force(tmp_path, name):
    items, queries = hold_out(datasets.load(name).series, 2)
    with reopened(tmp_path / "test.mts", items) as db:
        for twins in DEFAULT_TWINS:
            if twins.name != "Eros" or db.info().channels > 1:
                assert_equals_brute_force(db, items, queries, twins)


@pytest.mark.parametrize(
    ("twins", "method", "most_refined"),
    [(Twins("Eros"), "tree", 0.05), (Twins("DTW", length=57), "auto", 0.10)],
    ids=str,
)
def test_auslan_is_searched_exactly_and_mostly_pruned(tmp_path, twins, method, most_refined):
    items, queries = hold_out(datasets.load("AUSLAN").series, 50)
    with reopened(tmp_path / "signs.mts", items) as db:
        assert_equals_brute_force(db, items, queries[:5], twins)
        found = [db.search(query, k=K, measure=twins.measure, method=method) for query in queries]
    assert np.mean([hits.stats.refined for hits in found]) < most_refined * len(items)
