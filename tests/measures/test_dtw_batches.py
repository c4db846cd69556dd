"""A DTW distance has the same bits whichever pairs share its batch of lanes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mtsindex as mts
from mtsindex.measures.dtw.band import cells_of
from mtsindex.measures.dtw.distance import dtw_pairs
from mtsindex.series.packed import pack
from mtsindex.series.prepare import AS_GIVEN, Preparation, prepare
from tests.support import naive

pytestmark = pytest.mark.exactness


@pytest.mark.parametrize("band", [0, 3, "10%", None])
@pytest.mark.parametrize(("channels", "longest"), [(1, 150), (3, 60), (130, 40)])
def test_any_order_of_pairs_gives_the_bits_of_single_distances(channels, longest, band):
    rng = np.random.default_rng(0)
    series = [rng.normal(size=(steps, channels)) for steps in rng.integers(1, longest, 18)]
    single = np.array([[mts.distance(a, b, mts.DTW(band)) for b in series] for a in series[:4]])
    assert_allclose(single[0], [naive.dtw(series[0], b, band) for b in series], rtol=1e-12)
    assert_array_equal(mts.pairwise(series, measure=mts.DTW(band))[:4], single)

    # Batches that repeat, shrink, and grow again with copies of their first series.
    full = np.argsort([len(each) for each in series])[2:]
    batches = [full, full, full[:5], np.append(full[:5], full[[0, 0]]), full[::-1], full]
    i, j = np.repeat(np.arange(6) % 4, list(map(len, batches))), np.concatenate(batches)
    as_given = Preparation(np.empty(0, np.int64), np.empty(0), 0, AS_GIVEN)
    prepared = prepare(pack(series, channels), np.arange(len(series)), as_given)
    assert_array_equal(dtw_pairs(prepared, i, prepared, j, cells_of(band)), single[i, j])
