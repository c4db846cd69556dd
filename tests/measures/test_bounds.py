"""The public distances and bounds equal their twins, and every bound is a bound."""

from itertools import pairwise

import pytest
from numpy.testing import assert_allclose, assert_array_equal
from tslearn import metrics

import mtsindex as mts
from tests.support import naive
from tests.support.compare import ON_AXES, ON_VALUES, assert_at_most
from tests.support.generators import GENERATORS, generate

pytestmark = pytest.mark.exactness


@pytest.fixture(params=GENERATORS)
def pairs(request):
    return list(pairwise(generate(request.param, 13)))


@pytest.mark.parametrize("weights", ["ratio", "raw", (1, 1, 2, 0, 3)], ids=str)
def test_d_min_and_d_max_enclose_d_eros(pairs, weights):
    for a, b in pairs:
        spectra = naive.spectrum(a), naive.spectrum(b)
        twin_arguments = spectra[0].axes, spectra[1].axes, naive.eros_weights(spectra, weights)
        lower, exact, upper = (f(a, b, weights=weights) for f in (mts.d_min, mts.d_eros, mts.d_max))
        assert_allclose(lower, naive.d_min(*twin_arguments), **ON_AXES)
        assert_allclose(exact, naive.d_eros(*twin_arguments), **ON_AXES)
        assert_allclose(mts.eros_similarity(a, b, weights=weights), 1 - exact**2 / 2, **ON_AXES)
        assert_allclose(mts.distance(a, b, mts.Eros(weights=weights)), exact, **ON_VALUES)
        assert_at_most(lower, exact, ON_VALUES)
        assert_at_most(exact, upper, ON_VALUES)


def test_d_eros_obeys_the_triangle_inequality():
    matrix = mts.pairwise(generate("low_rank", 40), measure=mts.Eros())
    shortest_detours = (matrix[:, :, None] + matrix[None]).min(axis=1)
    assert_allclose(shortest_detours, matrix, **ON_AXES)


@pytest.mark.parametrize("band", [0, 2, "10%", None])
def test_lb_keogh_is_under_dtw(pairs, band):
    for a, b in pairs:
        bound = mts.lb_keogh(a, b, band=band)
        assert_allclose(bound, naive.lb_keogh(a, b, band), **ON_VALUES)
        assert_at_most(bound, mts.distance(a, b, mts.DTW(band=band)), ON_VALUES)


@pytest.mark.parametrize("band", [0, 3, "10%", None])
@pytest.mark.parametrize("length", [None, 1, 9, 60])
def test_envelopes_equal_their_twin(band, length):
    for series in generate("ragged", 6):
        for given in series, series[:, 0]:
            found = mts.envelope(given, band=band, length=length)
            assert_array_equal(found, naive.envelope(given, band, length))


@pytest.mark.parametrize("name", ["walks", "ragged"])
@pytest.mark.parametrize("radius", [0, 1, 5, None])
def test_dtw_equals_tslearn(name, radius):
    for a, b in pairwise(generate(name, 12)):
        expected = metrics.dtw(a, b, sakoe_chiba_radius=radius)
        assert_allclose(mts.distance(a, b, mts.DTW(band=radius)), expected, **ON_VALUES)
