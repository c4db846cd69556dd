"""Legal inputs at the edges: very wide, very small, and very uneven."""

import os
import subprocess
import sys

import numpy as np
import pytest

import mtsindex as mts


def test_eros_does_not_depend_on_the_hosts_blas_threads(tmp_path):
    angles = np.arange(320)[:, None] * np.arange(1, 76) * 2 * np.pi / 320
    circles = np.hstack([np.sin(angles), np.cos(angles)])  # every eigenvalue is repeated
    with mts.open(tmp_path / "db") as db:
        db.add([circles])
    code = (
        "import sys, mtsindex as mts; db = mts.open(sys.argv[1]);"
        "print(db.search(db.get(0).values).distances[0])"
    )
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-c", code, tmp_path / "db"]
    assert float(subprocess.check_output(command, env=environment)) == 0


@pytest.mark.exactness
@pytest.mark.parametrize(
    ("steps", "channels"), [(2, 25), (24, 25), (25, 25), (40, 150), (170, 150)]
)
def test_wide_series_have_the_reference_axes(steps, channels):
    rng = np.random.default_rng(steps)
    a, b = rng.standard_normal((2, steps, channels)) * rng.uniform(0.1, 10, channels)
    rank = min(steps - 1, channels)
    axes = [np.linalg.svd(each - each.mean(axis=0))[2][:rank] for each in (a, b)]
    expected = np.sqrt(np.sum(2 - 2 * np.abs(np.sum(axes[0] * axes[1], axis=1))) / channels)
    assert mts.d_eros(a, b, np.ones(channels)) == pytest.approx(expected, abs=1e-6)


@pytest.mark.exactness
@pytest.mark.parametrize("magnitude", [1e-150, 1e-161, 1e-170])
@pytest.mark.parametrize(  # with a scale, even a small segment is searched through the cache
    "measure", [mts.DTW(), mts.Euclidean(), mts.Euclidean(scale=[1, 1, 1])], ids=repr
)
def test_search_equals_a_scan_where_squares_underflow(measure, magnitude):
    series = np.random.default_rng(0).standard_normal((200, 20, 3)) * magnitude
    db = mts.open(None)
    db.add(series)
    scan = mts.pairwise(series[:1], series, measure=measure)[0]
    hits = db.search(series[0], measure=measure)
    assert hits.ids.tolist() == np.argsort(scan, kind="stable")[:10].tolist()
    within = db.search_within(series[0], hits.distances[-1], measure=measure)
    assert len(within) == np.count_nonzero(scan <= hits.distances[-1])


def test_the_cell_limit_holds_between_the_shortest_and_longest_item():
    ones = [np.ones(steps) for steps in (1, 35_000, 70_000)]
    with pytest.raises(mts.InputError, match="cells"):
        mts.pairwise(ones[-1:], ones, measure=mts.DTW(0))
    db = mts.open(None)
    db.add(ones)
    with pytest.raises(mts.InputError, match="cells"):
        db.search(ones[-1], measure=mts.DTW(0))


def test_equal_answers_compare_equal():
    db = mts.open(None)
    db.add([[0, 1], [2, 3]], labels=["a", "b"])
    assert db.search([0, 0]) == db.search([0, 0]) == db.search_within([0, 0], 10**400)
    assert db.search([0, 0]) != db.search([0, 0], k=1)


@pytest.mark.exactness
@pytest.mark.parametrize("where", [None, {"id": {"$gte": 4000}}])
@pytest.mark.parametrize(
    ("measure", "method"), [(mts.Eros(), "auto"), (mts.Eros(), "scan"), (mts.DTW(), "auto")]
)
def test_batches_equal_a_scan_past_the_size_of_the_cache(measure, method, where):
    """Eros scans such a batch in several parts, and DTW starts on the leading directions."""
    rng = np.random.default_rng(0)
    sizes = np.where(np.arange(22) < 6, 1, 0.05)
    series = rng.standard_normal((12_008, 24, 22), np.float32) * sizes
    queries, db = series[:8], mts.open(None)
    db.add(series[8:])
    found = db.search_many(queries, measure=measure, where=where, method=method)
    first = 4000 if where else 0
    scans = mts.pairwise(queries, series[8 + first :], measure=found[0].measure)
    for hits, scan in zip(found, scans, strict=True):
        assert (hits.ids - first).tolist() == np.argsort(scan)[:10].tolist()
        assert hits.distances.tolist() == np.sort(scan)[:10].tolist()
