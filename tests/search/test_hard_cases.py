"""Kinds of fault that users have reported in comparable software."""

from math import sqrt

import numpy as np
import pytest

import mtsindex as mts
from tests.support.compare import DEFAULT_TWINS, METHODS, answer
from tests.support.generators import generate
from tests.support.hand_cases import DTW_BY_HAND, P, Q

each_method = pytest.mark.parametrize("method", METHODS)
each_measure = pytest.mark.parametrize("twins", DEFAULT_TWINS, ids=str)


@pytest.mark.parametrize(("a", "b", "band", "expected"), DTW_BY_HAND)
def test_dtw_by_hand_through_every_interface(db, a, b, band, expected):
    measure = mts.DTW(band=band)
    distance = mts.distance(a, b, measure)
    assert distance == pytest.approx(expected)
    assert mts.distance(b, a, measure) == mts.pairwise([a], [b], measure=measure)[0, 0] == distance
    db.add([b])
    assert answer(db.search(a, measure=measure)) == [(0, distance)]
    assert answer(db.search_within(a, distance, measure=measure)) == [(0, distance)]


def test_just_under_the_distance_finds_nothing(db):
    db.add([[1, 1, 1]])
    assert answer(db.search_within([0, 0, 0], np.nextafter(sqrt(3), 0))) == []


def test_lb_keogh_below_zero():
    assert mts.lb_keogh([-1, -1, -1], [-3, -3, -3], band=1) == pytest.approx(sqrt(12))


def test_no_band_leaves_anything_in_a_buffer(db):
    db.add([np.ones(500)])
    for radius in [*range(21), 10_000]:
        measure = mts.DTW(band=radius)
        assert answer(db.search(np.ones(500), measure=measure)) == [(0, 0)]
        assert answer(db.search(np.zeros(500), measure=measure)) == [(0, sqrt(500))]
        assert mts.distance(np.zeros(500), np.ones(500), measure) == sqrt(500)


@each_method
def test_the_band_changes_the_ranking(db, method):
    db.add([[0, 0, 1, 0], [0, 0.5, 0, 0]], ids=["a", "b"])
    for radius, ranking in (1, ["a", "b"]), (0, ["b", "a"]):
        hits = db.search([0, 1, 0, 0], measure=mts.DTW(band=radius), method=method)
        assert list(hits.ids) == ranking


@each_method
@each_measure
def test_ties_go_to_the_lowest_ids(db, twins, method):
    db.add([P] * 5, ids=[40, 10, 50, 30, 20])
    for k, ids in (3, [10, 20, 30]), (9, [10, 20, 30, 40, 50]):
        assert list(db.search(Q, k=k, measure=twins.measure, method=method).ids) == ids


@pytest.mark.parametrize("name", ["DTW", "Euclidean"])
@pytest.mark.parametrize("length", [None, 7])
def test_tiny_and_flat_series_normalised(name, length):
    measure = getattr(mts, name)(normalize=True, length=length)
    shape = np.array([1, 3, 2, 5])
    assert mts.distance(shape, shape * 1e-9, measure) == pytest.approx(0)
    assert mts.distance([0.1, 0.1, 0.1], [7, 7, 7], measure) == 0


def test_a_percentage_band_is_rounded_exactly():
    early, late = np.eye(100)[[40, 48]]  # in floats, 7% of 100 would round up to a radius of 8
    assert mts.distance(early, late, mts.DTW(band="7%")) == sqrt(2)
    assert mts.distance(early, late, mts.DTW(band="7.1%")) == 0


def test_eros_by_hand():
    weights = (0.8, 0.2)
    assert mts.eros_similarity(P, Q, weights=weights) == pytest.approx(0.70711, abs=1e-5)
    assert mts.distance(P, Q, mts.Eros(weights=weights)) == pytest.approx(0.76537, abs=1e-5)
    assert mts.distance(P, P + 1e9, mts.Eros(weights=weights)) == 0


@each_method
def test_eigenvector_signs_do_not_hide_a_neighbour(db, method):
    def along(x, y):
        return Q @ [[x, y], [-y, x]]

    query, neighbour = along(1, -1.01), along(1.01, -1)
    assert mts.eros_similarity(query, neighbour) == pytest.approx(0.99995, abs=1e-5)
    others = [along(np.cos(angle), np.sin(angle)) for angle in np.linspace(-0.7, 2.2, 200)]
    db.add([*others, neighbour])
    assert list(db.search(query, k=1, method=method).ids) == [200]


@pytest.mark.parametrize("weights", ["ratio", "raw"])
@pytest.mark.parametrize("aggregate", ["mean", "min", "max"])
def test_low_rank_items_alone_have_sound_weights(weights, aggregate):
    for item in generate("low_rank", 6):
        with mts.open(None) as db:
            db.add([item])
            hits = db.search(item, measure=mts.Eros(weights=weights, aggregate=aggregate))
        assert answer(hits) == [(0, 0)]
        assert sum(hits.measure.weights) == pytest.approx(1)


def test_a_stale_handle_sees_and_keeps_other_writes(db, tmp_path):
    db.add([[0, 0]], ids=["first"])
    db.search([0, 0])
    with mts.open(tmp_path / "test.mts") as other:
        other.add([[1, 1]], ids=["x"])
    db.add([[2, 2]], ids=["y"])
    assert list(db.search([0, 0]).ids) == ["first", "x", "y"]
    with mts.open(tmp_path / "test.mts") as fresh:
        assert list(fresh.search([0, 0]).ids) == ["first", "x", "y"]
