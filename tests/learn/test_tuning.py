"""`tune`, and the scores of a fitted measure."""

import numpy as np
import pytest

import mtsindex as mts
from mtsindex.learn import tuning
from mtsindex.learn.embedding.learner import Learner
from mtsindex.learn.evaluation import holdout, refitting
from mtsindex.measures.embedding.measure import BoundEmbedding

NOISE = np.random.default_rng(0).normal(size=(160, 16, 2))
RANDOM = np.random.default_rng(1).permutation(160) % 4  # so chance is an error of 0.75


def database(series, labels=None, subjects=None, path=None):
    db = mts.open(path)
    metadata = None if subjects is None else [{"subject": int(each)} for each in subjects]
    db.add(series, labels=labels, metadata=metadata)
    return db


def by_subject():
    """Sixteen people who are easy to tell apart, each with a label that means nothing."""
    subjects = np.arange(160) // 10
    return database(NOISE[subjects] + 0.2 * NOISE[::-1], subjects % 2, subjects)


def with_tremor(labels):
    series = NOISE[:60].copy()
    series[::2, :, 1] += 2 * np.sin(np.arange(16) + np.arange(30)[:, None])
    return database(series, labels)


@pytest.mark.parametrize("where", [None, {"id": {"$lt": 120}}])
def test_on_random_labels_every_error_is_at_chance(where):
    db = database(NOISE, RANDOM)
    measure = mts.Embedding.from_bytes(mts.learn_measure(db, where=where).to_bytes())
    nearest = [db.search(db.get(id), measure=measure, where=where)[0].label for id in range(120)]
    assert np.mean(nearest != RANDOM[:120]) < 0.05  # the score that must not be reported
    db.set_default_measure(measure)
    threshold = mts.calibrate(db)
    accepted = mts.calibrate(db, false_reject=0)
    errors = [mts.precision_recall(db).error, mts.compare(db, [measure])[0].scores.error]
    errors += [accepted.mislabelled, *(row.scores.error for row in mts.tune(db))]
    assert np.allclose(errors, 0.75, atol=0.13), errors
    assert threshold.false_reject + threshold.observed_false_accept == pytest.approx(1, abs=0.2)
    assert threshold.measure == measure


def test_no_fit_sees_its_queries_groups_or_an_unknown_class(monkeypatch):
    subjects, labels = np.arange(36) // 12, np.arange(36) % 3
    db, left_out, fit = database(NOISE[:36], labels, subjects), [], Learner.fit
    measure = mts.learn_measure(db)

    def recording(self, without=(), labels=True):
        left_out.append(sorted(without))
        return fit(self, without, labels)

    monkeypatch.setattr(Learner, "fit", recording)
    mts.calibrate(db, measure, group="subject")
    known = [np.flatnonzero(subjects == each).tolist() for each in range(3)]
    pairs = np.ndindex(3, 3)
    unknown = [np.flatnonzero((subjects == a) | (labels == b)).tolist() for a, b in pairs]
    assert sorted(left_out) == sorted([[], *known, *unknown])


def test_the_scores_are_those_of_searches_under_each_refit():
    db = by_subject()
    measure = mts.learn_measure(db)
    kept = {"subject": {"$lt": 4}}
    learner, wrong = Learner.like(db, measure.fit_options), []
    for subject in range(4):
        items = list(db.items({"subject": subject}))
        refit = learner.fit(without=[item.id for item in items])
        others = {"$and": [kept, {"subject": {"$ne": subject}}]}
        for item in items:
            wrong.append(db.search(item.values, measure=refit, where=others)[0].label != item.label)
    assert mts.precision_recall(db, measure, group="subject", where=kept).error == np.mean(wrong)


@pytest.mark.parametrize("group", [None, "subject"])
def test_folds_embed_only_a_small_labelled_part_and_score_the_same(group, monkeypatch):
    subjects = np.arange(160) // 20
    labels = [int(RANDOM[at]) if at % 3 == 1 else None for at in range(160)]
    db = database(NOISE[subjects] + 0.2 * NOISE[::-1], labels, subjects)
    measure, embedded, embed_all = mts.learn_measure(db), set(), BoundEmbedding.embed_all
    db.warm(measure)

    def results():
        compared = mts.compare(db, [measure], group=group)
        threshold = mts.calibrate(db, measure, group=group, queries=12)
        return compared[0].scores.to_dict(), compared.leaks, threshold.to_dict()

    def recording(self, series, append):
        embedded.add(series.items)
        embed_all(self, series, append)

    monkeypatch.setattr(BoundEmbedding, "embed_all", recording)
    in_a_copy = results()
    assert embedded == {53}
    monkeypatch.setattr(holdout, "_MOST_VALUES", 0)
    monkeypatch.setattr(refitting, "_VECTOR_VALUES", 0)
    assert results() == in_a_copy
    assert embedded == {53, 160}


def test_a_measure_from_another_database_is_scored_without_leaving_caches(tmp_path):
    measure = mts.learn_measure(by_subject(), group="subject", where={"subject": 3})
    with database(NOISE, RANDOM, path=tmp_path / "db") as db:
        db.compact()
        with pytest.warns(match="No item has the field"):
            assert mts.precision_recall(db, measure).error == pytest.approx(0.75, abs=0.13)
        assert db.info().cache_bytes == 0


def test_a_threshold_suits_the_measure_that_comes_with_it():
    rng, labels = np.random.default_rng(2), np.arange(600) % 30
    series = rng.normal(size=(30, 16, 2))[labels] + rng.normal(0, 0.8, (600, 16, 2))
    is_stored = (labels < 15) & (np.arange(600) < 300)
    db = database(series[is_stored], labels[is_stored])
    result = mts.calibrate(db, mts.learn_measure(db), false_reject=0.2)
    found = db.search_many(series[300:], 1, measure=result.measure, max_distance=result.threshold)
    is_accepted = np.array([len(hits) for hits in found])
    assert 1 - is_accepted[labels[300:] < 15].mean() == pytest.approx(0.2, abs=0.13)
    assert is_accepted[labels[300:] >= 15].mean() <= result.false_accept


def test_with_two_classes_unknown_queries_are_on_the_scale_of_known_ones():
    db = database(NOISE, RANDOM % 2)
    result = mts.calibrate(db, mts.learn_measure(db))
    assert result.false_reject + result.observed_false_accept == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize("lacking", [0, 3])
def test_a_field_that_leaks_becomes_the_group(lacking):
    db = by_subject()
    db.add(NOISE[:lacking], labels=[0] * lacking)
    result = mts.tune(db)
    assert len(db) == 160 + lacking
    assert ("having no 'subject': 3 items" in repr(result)) == bool(lacking)
    assert result.group == "subject"
    assert "Grouped by 'subject'" in repr(result)
    assert result["Embedding"].scores.error > 0.25
    assert {tuple(row.scores.protocol().values()) for row in result} == {
        (160, 160, 0, 0, "subject")
    }


def test_the_winner_is_fitted_to_everything_and_stored(monkeypatch):
    monkeypatch.setattr(tuning, "_MOST_VALUES", 0)
    monkeypatch.setattr(tuning, "_LEAST_ITEMS", 40)
    db = with_tremor(["tremor", "steady"] * 30)
    result = mts.tune(db)
    assert (result[0].name, result[0].scores.items) == ("Embedding", 40)
    assert result.best == db.default_measure == mts.learn_measure(db)


@pytest.mark.parametrize("labels", [None, ["one"] * 60, ["a", "b"] * 2 + [None] * 56, range(60)])
def test_with_too_few_labels_a_fitted_measure_is_stored_unscored(labels):
    db = with_tremor(labels)
    result = mts.tune(db)
    assert not result.rows
    assert "Nothing was scored" in repr(result)
    assert result.to_dict()["stored"] == repr(db.default_measure) == repr(mts.learn_measure(db))


def test_a_refusal_leaves_the_default_as_it_was(tmp_path, monkeypatch):
    with database(NOISE[:20], RANDOM[:20], RANDOM[:20], tmp_path / "db") as db:
        for group, cause in (("nobody", "metadata fields"), ("subject", "under two values")):
            with pytest.raises(mts.InputError, match=cause):
                mts.tune(db, group=group)
        monkeypatch.delattr(tuning, "learn_measure")  # it must refuse before any fit
        with mts.open(db.path, readonly=True) as reader, pytest.raises(mts.ReadOnlyError):
            mts.tune(reader)
        assert db.default_measure == mts.Eros()
