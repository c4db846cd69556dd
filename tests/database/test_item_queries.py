"""An `Item` as a query, and how items and results print."""

from itertools import islice

import numpy as np
import pandas as pd
import pytest

import mtsindex as mts

SERIES = np.random.default_rng(0).normal(size=(40, 12, 3))
SERIES[8] = SERIES[7]
NAMES = ["x", "y", "<i>z</i>"]


@pytest.fixture
def db():
    with mts.open(None) as database:
        database.add(SERIES, labels=["<script>"] * 40, channel_names=NAMES)
        yield database


def test_an_item_is_left_out_of_its_own_results_but_its_copy_is_not(db):
    item = db.get(8)
    others = db.search(SERIES[8], 40, where={"id": {"$ne": 8}})
    assert others[0][:2] == (7, 0)
    assert db.search(item, 3) == others[:3]
    assert db.search_within(item, others.distances[4]) == others[:5]
    assert list(db.nearest(item)) == list(others)
    assert db.feedback(item, k=5).hits.ids.tolist() == others.ids[:5].tolist()
    assert db.search_many([SERIES[1], item], 3) == [db.search(SERIES[1], 3), others[:3]]
    assert db.search_many(islice(db.items(), 9), 3)[8] == others[:3]
    assert len(db.search(item, 3, where={"id": {"$gt": 8}})) == 3


def test_an_item_that_is_not_the_stored_one_hides_nothing(db):
    other = mts.open(None)
    other.add([SERIES[0][:, ::-1] + 0.01], channel_names=NAMES[::-1])
    changed = db.get(0)
    changed.values[0] += 0.01
    for query in (other.get(0), changed, db.get(0, 0, 11)):
        assert db.search(query, 1, measure=mts.DTW()).ids.tolist() == [0]


def test_an_item_is_a_series_to_every_function(db):
    other = mts.open(None)
    other.add([SERIES[1][:, ::-1]], channel_names=NAMES[::-1])
    first, second, dtw = db.get(0), other.get(0), mts.DTW(channels=["x"])
    expected = mts.distance(SERIES[0, :, 0], SERIES[1, :, 0], mts.DTW())
    assert mts.distance(first, second, dtw) == expected
    assert mts.pairwise([first], other.items(), measure=dtw).tolist() == [[expected]]
    assert mts.lb_keogh(first, second) == mts.lb_keogh(SERIES[0], SERIES[1])
    np.testing.assert_array_equal(mts.envelope(first), mts.envelope(SERIES[0]))
    fitted = mts.learn_measure(db)
    np.testing.assert_array_equal(fitted.transform([first, second]), fitted.transform(SERIES[:2]))
    np.testing.assert_array_equal(fitted.transform(second), fitted.transform(SERIES[1:2]))
    assert db.search_many(first, 3) == [db.search(first, 3)]


def test_an_item_is_stored_again_with_its_times_and_what_was_filled_in(db):
    frame = pd.DataFrame(SERIES[0], pd.date_range("2024", periods=12, tz="UTC"), NAMES[::-1])
    other = mts.open(None)
    other.add([frame.mask(np.arange(36).reshape(12, 3) == 15)], missing="interpolate")
    copy = db.get(db.add(other.items())[0])
    pd.testing.assert_frame_equal(copy.to_pandas(), other.get(0).to_pandas()[NAMES])
    assert np.argwhere(copy.filled).tolist() == [[5, 2]]


def test_an_item_as_a_frame():
    frame = pd.DataFrame(SERIES[0], pd.date_range("2024", periods=12, name="time"), NAMES)
    db = mts.open(None)
    db.add([frame])
    given = db.get(0).to_pandas()
    pd.testing.assert_frame_equal(given, frame, check_freq=False, check_index_type=False)


def test_printing_is_brief_and_text_stays_text(db):
    assert repr(db.get(3)) == "<Item 3: 12 steps, 3 channels, label='<script>'>"
    hits = db.search(SERIES[0], 30)
    why = mts.explain(SERIES[0], db.get(1), hits.measure)
    for shown in (hits, db.get(3), db.find(SERIES[0, :6], 30), why):
        html = shown._repr_html_()
        assert "&lt;" in html
        assert "<script>" not in html
        assert "<i>" not in html
        assert html.count("<tr>") <= 12
    assert "<th>second</th>" in db.pairs(k=1)._repr_html_()


def test_a_frame_of_zoned_times_is_in_utc():
    times = pd.date_range("2024", periods=12, tz="Asia/Tokyo")
    db = mts.open(None)
    db.add([pd.DataFrame(SERIES[0], times)])
    assert (db.get(0).to_pandas().index == times).all()
