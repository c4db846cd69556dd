"""The main searches against brute force, in few enough kernels to compile under an emulator."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import mtsindex as mts
from tests.support import naive, naive_windows
from tests.support.compare import DEFAULT_TWINS, METHODS, ON_NORMALISED, assert_nearest
from tests.support.generators import generate, walk


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """A reopened database, compacted into one segment with a tree; its items; and two queries."""
    *items, query = generate("clustered", 301)
    path = tmp_path_factory.mktemp("platform") / "test.mts"
    with mts.open(path) as db:
        db.add(items[:270])
        db.add([*items[270:], query])
        db.delete([300])
        db.compact()
    with mts.open(path) as db:
        db.verify()
        yield db, items, [query, walk(np.random.default_rng(0))]


@pytest.mark.parametrize("twins", DEFAULT_TWINS, ids=str)
def test_search(stored, twins):
    db, items, queries = stored
    for query in queries:
        distances = twins.scan(items)(query)
        for method in METHODS:
            hits = db.search(query, k=7, measure=twins.measure, method=method)
            assert_nearest(hits, distances, 7, twins.tolerance)


def assert_finds(measure, distance, steps, tolerance=ON_NORMALISED):
    rng = np.random.default_rng(steps)
    recording, pattern = walk(rng, 700, 3), walk(rng, steps, 3)
    with mts.open(None) as db:
        db.add([recording])
        found = db.find(pattern, k=3, measure=measure)
    expected = naive_windows.find({0: naive_windows.profile(pattern, recording, distance)}, steps)
    assert [match.start for match in found] == [start for _, _, start in expected[:3]]
    assert_allclose(found.distances, [each for each, _, _ in expected[:3]], **tolerance)


def test_find():
    def distance(*pair):
        return naive.dtw(*(naive.prepare(each, normalize=True) for each in pair))

    assert_finds(mts.DTW(normalize=True), distance, steps=20)
