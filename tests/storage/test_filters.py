import random
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest

from mtsstore import Limits
from mtsstore.errors import InputError
from tests.storage import naive
from tests.storage.support import add, ids_in, items_of, open_store

pytestmark = pytest.mark.filterwarnings("ignore::mtsstore.errors.FilterWarning")


@pytest.mark.parametrize("ids", ["automatic", "integers", "strings"])
def test_filters_agree_with_a_naive_evaluator(ids):
    rng = random.Random(ids)
    store = open_store(None, Limits(segment_rows=80, unsealed_rows=4))
    numbers = rng.sample([*range(-50, 46), 2**53, 2**53 + 1, 2**63 - 1, -(2**63)], 100)
    add(
        store,
        [[0.0]] * 100,
        ids={"automatic": None, "integers": numbers, "strings": list(map(str, numbers))}[ids],
        labels=rng.choices(naive.LABELS, k=100),
        metadata=[naive.random_metadata(rng) for _ in range(100)],
    )
    snapshot = store.snapshot()
    items = items_of(snapshot)
    for _ in range(500):
        where = naive.random_filter(rng, list(items))
        assert ids_in(snapshot.select(where)) == naive.matching_ids(where, items), where


@pytest.mark.parametrize("count", [2, 20, 2000])
def test_short_and_long_lists_agree_with_a_naive_evaluator(store, count):
    rng = random.Random(count)
    kinds = [int, float, str, lambda n: datetime.fromtimestamp(n, UTC), lambda n: n % 2 == 0]

    def values(count):
        return [rng.choice(kinds)(rng.randrange(400)) for _ in range(count)]

    add(store, [[0.0]] * 600, metadata=[{"x": value} for value in values(600)])
    items = items_of(snapshot := store.snapshot())
    for operator in ("$in", "$nin"):
        where = {"x": {operator: values(count)}}
        assert ids_in(snapshot.select(where)) == naive.matching_ids(where, items)


def test_a_repeated_filter_is_reused_but_never_confused(store):
    add(store, [[0.0]] * 3, metadata=[{"x": 1}, {"x": True}, {"x": 2}])
    snapshot = store.snapshot()
    assert snapshot.select(None) is snapshot.select({}) is snapshot.parts
    where = {"x": {"$in": [1]}}
    assert snapshot.select(where) is snapshot.select({"x": {"$in": [1]}})
    assert ids_in(snapshot.select({"x": {"$in": [True]}})) == [1]
    where["x"]["$in"].append(2)
    assert ids_in(snapshot.select(where)) == [0, 2]


def test_operands_may_be_numpy_values_and_any_collection(store):
    moment = datetime(2020, 1, 2, 3)
    add(store, [[0.0]] * 3, labels=[1, 2, 3], metadata=[{"at": moment}, None, None])
    select = store.snapshot().select
    for values in (np.array([1, 3]), {1, 3}, range(1, 4, 2), {1: 0, 3: 0}.keys()):
        assert ids_in(select({"label": {"$in": values}})) == [0, 2]
    assert ids_in(select({"at": np.datetime64(moment, "ns")})) == [0]
    assert ids_in(select({"at": moment.replace(tzinfo=UTC)})) == []


def test_an_item_without_a_value_is_unequal_while_some_live_item_has_one(store):
    add(store, [[0.0]] * 5, metadata=[{"x": 1}, {"x": None}, {"x": np.nan}, {}, {}])
    add(store, [[0.0]])
    assert ids_in(store.snapshot().select({"x": {"$ne": 1}})) == [1, 2, 3, 4, 5]
    assert ids_in(store.snapshot().select({"x": {"$lt": 5}})) == [0]
    assert store.delete(where={"misspelt": {"$ne": 5}}) == 0
    store.delete(0)
    assert store.delete(where={"x": {"$nin": [1]}}) == 0


@pytest.mark.parametrize(
    "moment", [np.datetime64(1, "ns"), pd.Timestamp(1), pd.Timestamp(1, tz="UTC")], ids=repr
)
def test_nanoseconds_are_refused_not_dropped(moment):
    store = open_store(None)
    with pytest.raises(InputError, match="whole microseconds"):
        add(store, [[0.0]], metadata=[{"at": moment}])
    with pytest.raises(InputError, match="whole microseconds"):
        store.snapshot().select({"at": {"$gt": moment}})


def nested(depth):
    where = {"x": 1}
    for _ in range(depth):
        where = {"$and": [where]}
    return where


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("x = 1", "is a dict"),
        ({1: 1}, "names are strings"),
        ({"x": {}}, "is empty"),
        ({"x": {"$like": "a"}}, "unknown operator"),
        ({"$gt": 1}, "where a field"),
        ({"$or": []}, "one or more"),
        ({"$and": [{}]}, "empty dict"),
        ({"x": [1, 2]}, r"\$in"),
        ({"x": {"$in": "abc"}}, "list of values"),
        ({"x": None}, "Give a value"),
        ({"x": {"$lt": np.nan}}, "Give a value"),
        ({"x": 1j}, "type complex"),
        ({"x": lambda value: True}, "type function"),
        (nested(32), "nested"),
        (nested(5000), "nested"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_filter_is_refused_even_when_there_is_nothing_to_filter(where, message):
    store = open_store(None)
    with pytest.raises(InputError, match=message):
        store.snapshot().select(where)
    with pytest.raises(InputError, match=message):
        store.delete(where=where)
