"""Bad input is refused through every interface, with its cause, and nothing of it is stored."""

import numpy as np
import pytest

import mtsindex as mts
from tests.support.hand_cases import P, Q

GOOD = [1.0, 2.0, 3.0]

each_interface = pytest.mark.parametrize(
    "call",
    [
        pytest.param(lambda db, bad: db.add([GOOD, bad]), id="add"),
        pytest.param(lambda db, bad: db.search(bad), id="search"),
        pytest.param(lambda db, bad: list(db.search_many([GOOD, bad])), id="search_many"),
        pytest.param(lambda db, bad: db.search_within(bad, 1.0), id="search_within"),
        pytest.param(lambda db, bad: next(db.nearest(bad)), id="nearest"),
        pytest.param(lambda db, bad: mts.distance(GOOD, bad, mts.DTW()), id="distance"),
        pytest.param(lambda db, bad: mts.pairwise([GOOD], [bad], measure=mts.DTW()), id="pairwise"),
        pytest.param(lambda db, bad: mts.lb_keogh(GOOD, bad), id="lb_keogh"),
    ],
)


@each_interface
def test_bad_series(db, call):
    db.add([GOOD])
    for bad, message in [
        ([1, np.nan, 3], "NaN at row 1, channel 0"),
        ([1, np.inf, 3], "inf at row 1, channel 0"),
        ([], "empty"),
        (["a", "b"], "text"),
        ([1j, 2], "complex"),
        (P, r"\(4, 2\).*\(any, 1\)"),
    ]:
        with pytest.raises(mts.InputError, match=message):
            call(db, bad)
    assert len(db) == 1


def test_a_late_fault_stores_nothing_and_fixes_no_layout(db):
    items = np.ones((9000, 3, 2))
    items[8999, 1, 0] = np.nan
    with pytest.raises(mts.InputError, match="item 8999"):
        db.add(iter(items))
    assert len(db) == 0
    db.add([GOOD])
    assert db.info().channels == 1


@pytest.mark.parametrize(
    "options",
    [
        {"ids": [1, 1]},
        {"ids": [0, 1]},
        {"ids": ["a", "b"]},
        {"ids": [1, "b"]},
        {"ids": [1.5, 2.5]},
        {"ids": [1]},
        {"labels": ["a", "b", "c"]},
        {"labels": "ab"},
        {"metadata": {"who": "Ann"}},
        {"metadata": [{"who": {"name": "Ann"}}, {}]},
        {"missing": "drop"},
    ],
    ids=str,
)
def test_bad_companions(db, options):
    db.add([P])
    with pytest.raises(mts.InputError):
        db.add([P, Q], **options)
    assert len(db) == 1


@pytest.mark.parametrize(
    "options",
    [{"k": -1}, {"k": 2.5}, {"method": "fast"}, {"measure": "dtw"}, {"max_distance": np.nan}],
    ids=str,
)
def test_bad_search_options_are_named(db, options):
    db.add([P])
    (name,) = options
    with pytest.raises(mts.InputError, match=name):
        db.search(Q, **options)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("DTW", {"band": -1}),
        ("DTW", {"band": "wide"}),
        ("DTW", {"length": 0}),
        ("DTW", {"normalize": "yes"}),
        ("DTW", {"channels": [2]}),
        ("DTW", {"scale": [1, 0]}),
        ("Eros", {"weights": "equal"}),
        ("Eros", {"weights": [1, -1]}),
        ("Eros", {"weights": [0, 0]}),
        ("Eros", {"weights": [1, 2, 3]}),
        ("Eros", {"aggregate": "median"}),
    ],
    ids=str,
)
def test_bad_measure_options_are_named(name, options):
    (option,) = options
    with pytest.raises(mts.InputError, match=option.removesuffix("s")):
        mts.distance(P, Q, getattr(mts, name)(**options))


def test_a_float_band_is_refused_with_the_right_spelling():
    with pytest.raises(mts.InputError, match="%"):
        mts.DTW(band=0.1)


def test_eros_on_one_channel_is_refused(db):
    db.add([GOOD])
    with pytest.raises(mts.InputError, match="channel"):
        db.search(GOOD, measure=mts.Eros())
    with pytest.raises(mts.InputError, match="channel"):
        mts.eros_similarity(GOOD, GOOD)


def test_an_unknown_id_and_a_closed_database(tmp_path):
    with mts.open(tmp_path / "test.mts") as db:
        db.add([P])
        with pytest.raises(mts.UnknownIdError, match="7"):
            db.get(7)
    with pytest.raises(mts.ClosedError):
        db.search(P)


def test_sqlites_name_for_memory_makes_no_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(mts.InputError, match="None"):
        mts.open(":memory:")
    assert not list(tmp_path.iterdir())
