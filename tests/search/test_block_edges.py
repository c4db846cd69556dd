"""Sizes one under, at and one over those of the vectors, leaves and chunks inside."""

import numpy as np
import pytest

import mtsindex as mts
from tests.support.compare import DEFAULT_TWINS, METHODS, answer, assert_nearest

pytestmark = pytest.mark.exactness


def around(*sizes):
    return [size + step for size in sizes for step in (-1, 0, 1)]


@pytest.mark.parametrize("count", [1, 2, *around(16, 32, 256, 4096)])
def test_every_item_finds_itself_after_reopening(tmp_path, count):
    items = np.random.default_rng(count).normal(size=(count, 6, 3))
    with mts.open(tmp_path / "test.mts") as db:
        db.add(items)
    with mts.open(tmp_path / "test.mts") as db:
        assert len(db) == count
        for twins in DEFAULT_TWINS:
            found = db.search_many(items, k=1, measure=twins.measure)
            assert [answer(hits) for hits in found] == [[(id_, 0)] for id_ in range(count)]
            everything = answer(db.nearest(items[-1], measure=twins.measure))
            assert sorted(id_ for id_, _ in everything) == list(range(count))
            for method in METHODS:
                hits = db.search(items[-1], k=count + 1, measure=twins.measure, method=method)
                assert answer(hits) == everything


@pytest.mark.parametrize("twins", DEFAULT_TWINS, ids=str)
@pytest.mark.parametrize(
    ("steps", "channels"),
    [
        *((steps, 2) for steps in (1, 2, *around(16, 32, 256))),
        *((40, channels) for channels in around(8, 16, 32)),
    ],
)
def test_lengths_and_channel_counts(twins, steps, channels):
    query, *items = np.random.default_rng(steps).normal(size=(41, steps, channels)).cumsum(axis=1)
    distances = twins.scan(items)(query)
    with mts.open(None) as db:
        db.add(items)
        for method in METHODS:
            hits = db.search(query, k=5, measure=twins.measure, method=method)
            assert_nearest(hits, distances, 5, twins.tolerance)
