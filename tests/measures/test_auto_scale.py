"""`scale="auto"`: its rule, its independence of history, and the calls that take a measure."""

import dataclasses

import numpy as np
import pytest

import mtsindex as mts
from tests.support.compare import answer

RNG = np.random.default_rng(0)
ITEMS = (RNG.normal(size=(60, 20, 3)) + RNG.normal(size=(60, 1, 3))) * [1000, 1, 0.03]
LABELS = np.arange(60) % 2


def divisors(db):
    return np.array(db.search(db.get(0), measure=mts.Euclidean(scale="auto")).measure.scale)


def stored(items, **fields):
    db = mts.open(None)
    db.add(items, **fields)
    return db


def test_a_divisor_is_the_overall_deviation_to_half_an_octave():
    octaves = np.round(2 * np.log2(ITEMS.std(axis=(0, 1)))) / 2
    np.testing.assert_allclose(divisors(stored(ITEMS)), 2**octaves)


def test_nearly_still_channels_are_not_magnified():
    items = np.random.default_rng(1).normal(size=(40, 50, 9))
    items[4:, :, 0] *= 1e-4  # rests in most items
    items[:, :, 1] = 9.81 + 1e-4 * items[:, :, 1]
    items[:, :, 2] *= 1e-9
    items[:, :, 3] = 0
    scale = divisors(stored(items))
    assert (items[4:].std(axis=1) / scale)[:, :4].max() < 0.02
    assert scale[3:].tolist() == [1] * 6


def test_divisors_depend_on_the_live_items_alone_and_outlast_single_adds(db):
    db.add(ITEMS[:30] * 1e9 + 1e12, ids=range(100, 130))
    db.add(ITEMS[::-1], ids=range(59, -1, -1))
    db.compact()
    db.delete(range(100, 130))
    before = divisors(db).tolist()
    assert before == divisors(stored(ITEMS)).tolist()
    for item in ITEMS[:3]:
        db.add([item])
        assert divisors(db).tolist() == before


@pytest.mark.parametrize("kind", [mts.Eros, mts.LogEuclidean, mts.DTW])
@pytest.mark.parametrize("channels", [None, (2, 0), (2, 0, 1)])
def test_it_answers_as_its_divisors_do(kind, channels):
    db, auto = stored(ITEMS, labels=LABELS), kind(scale="auto", channels=channels)
    fixed = dataclasses.replace(auto, scale=divisors(db))
    assert db.search(ITEMS[3], measure=auto) == db.search(ITEMS[3], measure=fixed)
    assert mts.measure_from_json(mts.measure_to_json(auto)) == auto
    assert (mts.pairwise(ITEMS, measure=auto) == mts.pairwise(ITEMS, measure=fixed)).all()


def test_windows_scores_and_class_bands_use_the_divisors_of_all_items():
    db = stored(ITEMS, labels=LABELS)
    results = []
    for scale in ("auto", divisors(db)):
        measure, bands = mts.DTW(scale=scale), [mts.Band.sakoe_chiba(20, r) for r in (1, 2)]
        model = mts.ClassBands(dict(enumerate(bands)), ITEMS, LABELS, measure=measure)
        results.append([
            answer(db.find(ITEMS[3, 2:12], measure=measure)),
            mts.precision_recall(db, mts.Eros(scale=scale)).mean_precision,
            model.neighbours(ITEMS[:5] * 1.1).distances.tolist(),
        ])  # fmt: skip
    assert results[0] == results[1]


def test_an_empty_database_and_a_wrong_word():
    assert not mts.open(None).search(ITEMS[0], measure=mts.Eros(scale="auto"))
    with pytest.raises(mts.InputError, match="auto"):
        mts.DTW(scale="automatic")
