"""The twins are checked too: against tslearn, values worked by hand and published errors."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from tslearn import metrics

from tests.support import datasets, naive
from tests.support.compare import ON_VALUES
from tests.support.generators import generate
from tests.support.hand_cases import DTW_BY_HAND, P, Q


@pytest.mark.parametrize("radius", [0, 1, 4, None])
def test_dtw_equals_tslearn(radius):
    series = generate("ragged", 20)
    for a, b in zip(series[::2], series[1::2], strict=True):
        expected = metrics.dtw(a, b, sakoe_chiba_radius=radius)
        assert_allclose(naive.dtw(a, b, radius), expected, **ON_VALUES)
        assert naive.lb_keogh(a, b, radius) <= expected * (1 + ON_VALUES["rtol"])


def test_lb_keogh_equals_tslearn():
    a, b = (series[:, :1] for series in generate("walks", 2))
    expected = max(metrics.lb_keogh(a, b, radius=3), metrics.lb_keogh(b, a, radius=3))
    assert_allclose(naive.lb_keogh(a, b, 3), expected, **ON_VALUES)


@pytest.mark.parametrize(("a", "b", "band", "expected"), DTW_BY_HAND)
def test_dtw_by_hand(a, b, band, expected):
    assert naive.dtw(a, b, band) == naive.dtw(b, a, band) == pytest.approx(expected)


def test_eros_by_hand():
    scan = naive.eros_scan([Q, P + 1e9], weights=(0.8, 0.2))
    assert scan(P) == pytest.approx([0.76537, 0], abs=1e-5)
    assert naive.eros_weights([naive.spectrum(P)]) == pytest.approx([0.8, 0.2])


def test_roundings():
    assert naive.radius_of("7%", 100) == 7  # in floats, 0.07 * 100 is above 7
    assert naive.radius_of("10%", 51) == 6
    assert naive.mean_length([[0] * 2, [0] * 3]) == 3


@pytest.mark.parametrize(("band", "error"), [(0, 0.0867), (None, 0.0933)])
def test_the_published_errors_on_gunpoint(band, error):
    series, labels, is_test = datasets.load("GunPoint")
    scan = naive.dtw_scan(np.array(series)[~is_test], band)
    nearest = [scan(query).argmin() for query in np.array(series)[is_test]]
    assert np.mean(labels[~is_test][nearest] != labels[is_test]) == pytest.approx(error, abs=1e-4)
