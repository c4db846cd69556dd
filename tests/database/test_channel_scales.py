"""Channel scales and shares of the variance."""

import numpy as np
import pytest

import mtsindex as mts
from mtsindex.database.channels import channel_scales, variance_shares
from tests.support import naive


def logs():
    """Volts, bars, a valve that seldom moves, a setting fixed within each item, and a constant."""
    rng, items = np.random.default_rng(0), []
    for at in range(40):
        item = rng.normal(size=(rng.integers(15, 25), 5)) * [30, 0.01, at % 4 == 0, 0, 0]
        items.append(item + np.array([400, 2, 0.1, at % 3, 0.1]))
    return items


def snapshot_of(items):
    db = mts.open(None)
    db.add(items)
    return db._store.snapshot()


def test_scales_are_median_deviations_and_never_zero():
    items = logs()
    deviations = np.array([item.std(axis=0) for item in items])
    levels = [item[0, 3] for item in items]
    expected = [*np.median(deviations[:, :2], 0), np.median(deviations[::4, 2]), np.std(levels), 1]
    np.testing.assert_allclose(channel_scales(snapshot_of(items)), expected, rtol=1e-9)
    items[0] = items[0] * [1e9, 1, 1, 1, 1]
    assert channel_scales(snapshot_of(items))[0] == pytest.approx(expected[0], rel=0.05)


def test_shares_are_the_mean_of_each_items_shares():
    variances = np.array([naive.centred(item).var(axis=0) for item in logs()])
    expected = (variances / variances.sum(axis=1, keepdims=True)).mean(axis=0)
    shares = variance_shares(snapshot_of([*logs(), np.ones((3, 5))]))
    np.testing.assert_allclose(shares, expected, atol=1e-6)


def test_no_history_shows():
    items = [item.astype(np.float32) if at % 2 else item for at, item in enumerate(logs())]
    db = mts.open(None)
    extra = db.add([1e3 * items[0], *items[:20:-1]])[0]
    db.add(items[20::-1])
    db.delete([extra])
    ours, fresh = db._store.snapshot(), snapshot_of(items)
    assert channel_scales(ours, 2).tolist() == channel_scales(fresh).tolist()
    assert variance_shares(ours) == variance_shares(fresh)


def test_nothing_to_measure():
    empty = mts.open(None)._store.snapshot()
    assert variance_shares(empty) is variance_shares(snapshot_of([np.ones((4, 2))])) is None
    with pytest.raises(mts.InputError, match="empty"):
        channel_scales(empty)


@pytest.mark.parametrize("name", ["Eros", "LogEuclidean", "SPCA", "WSSVD", "DTW", "Euclidean"])
def test_changing_a_unit_changes_no_answer(name):
    def answer(units):
        query, *items = (item * units for item in logs())
        db = mts.open(None)
        db.add(items)
        scale = channel_scales(db._store.snapshot())
        return db.search(query, measure=getattr(mts, name)(scale=scale))

    expected = answer(np.ones(5))
    for channel in range(4):
        hits = answer(np.where(np.arange(5) == channel, 6894.76, 1))
        assert hits.ids.tolist() == expected.ids.tolist()
        np.testing.assert_allclose(hits.distances, expected.distances, atol=1e-5)
