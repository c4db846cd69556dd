"""`explain` and its plot."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import mtsindex as mts
from mtsindex import plot
from mtsindex.measures.functions import bind_to_pair

NAMES = ("a", "b", "$c^$", "d")
RNG = np.random.default_rng(0)
ITEMS = [RNG.normal(size=(steps, 4)).cumsum(axis=0) for steps in (30, 24, 33, 3, 1, 28)]
CHEBYSHEV = mts.Custom(lambda a, b: np.abs(a - b).max(), length=32)
# Each measure that is a sum, and the sum of its terms for a distance.
SUMS = [
    (mts.DTW(), np.square),
    (mts.DTW(2, "mean", channels=[3, 1], scale="auto", normalize=True), np.square),
    (mts.Euclidean(), np.square),
    (mts.Eros(), np.square),
    (mts.Eros(channels=[3, 1, 0], scale="auto"), np.square),
    (mts.LogEuclidean(), np.square),
    (mts.LogEuclidean(centered=False), np.square),
    (mts.WSSVD(centered=True), lambda distance: 2 * distance),
    (mts.SPCA(variance=1e-9), lambda distance: 2 * distance),
]


@pytest.mark.parametrize(("measure", "total"), SUMS)
def test_the_terms_of_a_sum_add_up_to_the_distance(measure, total):
    for item in ITEMS[1:]:
        bound_measure = bind_to_pair(ITEMS[0], item, measure)[0]
        channels, steps, exact = bound_measure.contributions(ITEMS[0], item)
        expected = total(mts.distance(ITEMS[0], item, measure))
        assert exact
        assert_allclose(channels.sum(), expected, rtol=1e-5)
        assert steps is None or steps.sum() == pytest.approx(expected)


@pytest.mark.parametrize("measure", [*(each for each, _ in SUMS), mts.SPCA(), CHEBYSHEV], ids=repr)
def test_it_explains_the_distance_that_a_search_reported(measure):
    db = mts.open(None)
    db.add(ITEMS, channel_names=NAMES)
    hits = db.search(ITEMS[0], measure=measure)
    assert hits[0].distance == 0 < hits[-1].distance
    for hit in hits:
        why = mts.explain(ITEMS[0], db.get(hit.id), hits.measure)
        assert (why.distance, why.names) == (hit.distance, NAMES)
        for shares in (why.channels, why.channels if why.steps is None else why.steps):
            assert shares.min() >= 0
            assert shares.sum() == pytest.approx(1 if hit.distance else 0)
        assert why.steps is None or len(why.steps) == 30


@pytest.mark.parametrize("measure", [mts.DTW(), mts.Euclidean(64), CHEBYSHEV, mts.LogEuclidean()])
def test_a_planted_difference_is_found(measure):
    query = np.random.default_rng(1).normal(size=(32, 4))
    item = query.copy()
    item[20:24, 2] += 30
    why = mts.explain(pd.DataFrame(query, columns=NAMES), item, measure)
    assert why.ranked()[0][0] == NAMES[2]
    assert why.exact == (measure is not CHEBYSHEV)
    assert why.steps is None or why.steps[18:26].sum() > 0.95
    figure = Figure()
    axes = plot.explanation(why, axes=figure.subplots(2 + (why.steps is not None)))
    figure.draw_without_rendering()  # a name that was read as a formula would raise
    assert axes[0].get_yticklabels()[0].get_text() == NAMES[2]
    assert [bar.get_width() for bar in axes[1].patches] == sorted(why.channels, reverse=True)


def test_shares_by_hand_with_a_query_of_only_the_chosen_channels():
    why = mts.explain([[1, 0], [0, 2]], np.zeros((2, 3)), mts.Euclidean(channels=[2, 0]))
    assert_allclose(why.channels, [0.8, 0, 0.2])
    assert_allclose(why.steps, [0.2, 0.8])
    assert "80.0%  channel 0" in repr(why)


def test_channels_that_hide_each_other_under_a_maximum_both_count():
    why = mts.explain(np.zeros((32, 3)), np.tile([2.0, 2, 0], (32, 1)), CHEBYSHEV)
    assert_allclose(why.channels, [0.5, 0.5, 0])


def test_an_embedding_is_explained_by_swapping_parts():
    items = np.random.default_rng(2).normal(size=(30, 32, 4))
    query = items[0].copy()
    query[20:24, 2] += 5
    db = mts.open(None)
    db.add(items, channel_names=NAMES)
    hits = db.search(query, 1, measure=mts.learn_measure(db), where={"id": 0})
    why = mts.explain(query, db.get(0), hits.measure)
    assert (why.distance, why.exact, why.ranked()) == (hits[0].distance, False, [(NAMES[2], 1)])
    assert why.steps[20:24].sum() == pytest.approx(1)
    with pytest.raises(mts.InputTypeError, match=r"db\.get\(hit\.id\)"):
        mts.explain(query, hits[0], hits.measure)
