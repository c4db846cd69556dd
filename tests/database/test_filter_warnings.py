"""A filter on a field or a kind that no item has keeps its result, and warns the caller."""

from contextlib import suppress
from datetime import UTC, date, datetime

import numpy as np
import pytest

import mtsindex as mts

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

SERIES = np.random.default_rng(0).normal(size=(6, 12, 2))


@pytest.fixture
def people(db):
    facts = [{"subject": str(n), "day": date(2024, 1, n + 1)} for n in range(6)]
    facts[4]["rare"] = 1
    db.add(SERIES, labels=[0, 1] * 3, metadata=facts)
    return db


@pytest.mark.parametrize(
    "call",
    [
        lambda db, where: db.search(SERIES[0], where=where),
        lambda db, where: db.search_many(SERIES, where=where),
        lambda db, where: db.search_within(SERIES[0], 1, where=where),
        lambda db, where: db.nearest(SERIES[0], where=where),
        lambda db, where: db.pairs(k=1, where=where),
        lambda db, where: db.find(SERIES[0], where=where),
        lambda db, where: db.monitor(1, where=where),
        lambda db, where: db.items(where),
        lambda db, where: db.listing(where),
        lambda db, where: db.delete(where=where),
        lambda db, where: db.feedback(
            SERIES[0], measure=mts.Eros(), strategy="explore", where=where
        ),
        lambda db, where: mts.write(db, f"{db.path}.npz", where=where),
        lambda db, where: mts.precision_recall(db, where=where),
        lambda db, where: mts.compare(db, where=where),
        lambda db, where: mts.calibrate(db, where=where),
    ],
)
def test_every_call_warns_at_the_callers_line(people, call):
    message = "No item has the field 'subjet'. The fields are id, label, day, rare, subject."
    with pytest.warns(UserWarning, match=message) as caught, suppress(mts.InputError):
        call(people, {"subjet": "1"})
    assert (caught[0].filename, len(people)) == (__file__, 6)
    assert caught[0].lineno in [line for *_, line in call.__code__.co_lines()]


@pytest.mark.parametrize(
    ("where", "count", "message"),
    [
        ({"subject": 1}, 0, "'subject' with numbers, but it holds only text"),
        ({"subject": {"$ne": 1}}, 6, "'subject' with numbers"),
        ({"label": {"$in": ["0", True]}}, 0, "booleans and text, but it holds only numbers"),
        ({"id": {"$in": ["1", "2"]}}, 0, "'id' with text, but it holds only numbers"),
        ({"day": {"$gt": datetime(2020, 1, 1, tzinfo=UTC)}}, 0, "only times without a zone"),
        ({"$or": [{"label": 0}, {"age": {"$nin": []}}]}, 3, "No item has the field 'age'"),
    ],
)
def test_the_result_is_kept(people, where, count, message):
    with pytest.warns(UserWarning, match=message):
        assert len(list(people.listing(where))) == count


def test_a_filter_that_could_match_is_silent(people):
    either = {"$or": [{"subject": 9}, {"subject": "9"}]}
    for where in ({"subject": "9"}, {"rare": 2.5}, {"label": {"$in": []}}, {"id": 9}, either):
        assert not list(people.listing(where))


def test_only_live_items_count(people):
    people.compact()
    people.delete(0)
    assert len(list(people.listing({"rare": 1}))) == 1
    people.delete(4)
    with pytest.warns(UserWarning, match="The fields are id, label, day, subject"):
        people.listing({"rare": 1})
    people.delete(range(6))
    assert not list(people.listing({"rare": 1}))


def test_a_repeated_filter_warns_each_time(people):
    for _ in range(2):
        with pytest.warns(UserWarning, match="No item has the field"):
            people.listing({"subjet": "1"})
