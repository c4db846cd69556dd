"""What goes into a database comes out again, and answers describe themselves."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import mtsindex as mts
from mtsindex.database import searching
from tests.support.compare import DEFAULT_TWINS, METHODS, answer
from tests.support.generators import generate
from tests.support.hand_cases import P, Q


def test_values_labels_and_metadata_come_back_after_reopening(tmp_path):
    labels = ["Up", "up", "Banana", "NA", "007", "née", "=1+1"]
    items = generate("mixed_precision", 4) + generate("ragged", 3)
    metadata = [{"take": row, "who": label, "ok": True} for row, label in enumerate(labels)]
    with mts.open(tmp_path / "test.mts") as db:
        ids = db.add(iter(items), labels=iter(labels), metadata=iter(metadata))
    assert_array_equal(ids, np.arange(7))

    with mts.open(tmp_path / "test.mts") as db:
        for id_, values in zip(ids, items, strict=True):
            item = db.get(id_)
            assert_array_equal(item.values, values, strict=True)
            assert (item.id, item.label, item.metadata) == (id_, labels[id_], metadata[id_])
        hits = db.search(items[2], k=3)
    assert list(hits.labels) == [hit.label for hit in hits] == [labels[i] for i in hits.ids]
    assert list(hits.metadata) == [hit.metadata for hit in hits] == [metadata[i] for i in hits.ids]


@pytest.mark.parametrize("where", [None, {"take": {"$gte": 290}}])
def test_a_listing_describes_the_items_as_they_were(db, where):
    series, ids = generate("ragged", 300), [f"take {n}" for n in range(300)]
    for part in slice(280), slice(280, None):  # a segment, and unsealed rows
        takes = [{"take": n} for n in range(300)[part]]
        db.add(series[part], ids=ids[part], labels=range(300)[part], metadata=takes)
    db.delete([ids[5], ids[295]])
    listing = db.listing(where)
    db.delete(ids[299])
    kept = [n for n in range(290 if where else 0, 300) if n not in (5, 295)]
    assert list(listing) == sorted((ids[n], n, len(series[n]), {"take": n}) for n in kept)


@pytest.mark.parametrize("on_disk", [True, False])
def test_stored_values_are_not_shared_with_the_caller(tmp_path, on_disk):
    array = np.array([P, Q])
    with mts.open(tmp_path / "test.mts" if on_disk else None) as db:
        db.add(array)
        array[:] = 0
        db.get(0).values[:] = 0
        assert_array_equal(db.get(0).values, P)


def test_ids_count_on_across_batches(db):
    assert [list(db.add(batch)) for batch in ([P, Q], [], [P])] == [[0, 1], [], [2]]
    assert 2 in db
    assert 3 not in db
    assert db.get(2).label is None


def test_frames_are_matched_by_name_after_reopening(tmp_path):
    with mts.open(tmp_path / "test.mts") as db:
        db.add([pd.DataFrame(P, columns=["x", "y"]), Q])
    with mts.open(tmp_path / "test.mts") as db:
        info = db.info()
        assert (info.items, info.channels, tuple(info.channel_names)) == (2, 2, ("x", "y"))
        assert info.disk_bytes > 0
        swapped = pl.DataFrame({"y": Q[:, 1], "x": Q[:, 0]})
        assert answer(db.search(swapped, k=1, measure=mts.DTW())) == [(1, 0)]


def test_gaps_are_filled_and_padding_is_cut(db):
    db.add([[1, np.nan, 3, np.nan]], missing="interpolate")
    assert db.get(0).values.tolist() == [[1], [2], [3]]


@pytest.mark.parametrize("twins", DEFAULT_TWINS, ids=str)
def test_an_empty_database_has_no_hits(db, twins):
    assert answer(db.search(P, measure=twins.measure)) == []
    assert answer(db.search_within(P, 1.0, measure=twins.measure)) == []
    assert answer(db.nearest(P, measure=twins.measure)) == []


@pytest.mark.parametrize(("series", "name"), [(P, "Eros"), (P[:, 0], "DTW")])
def test_the_default_measure_follows_the_channels(db, series, name):
    db.add([series])
    assert isinstance(db.search(series).measure, getattr(mts, name))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("twins", DEFAULT_TWINS[:2], ids=str)
def test_stats_count_the_pruning(db, twins, method):
    query, *items = generate("clustered", 1001)
    db.add(items)
    stats = db.search(query, k=5, measure=twins.measure, method=method).stats
    assert 5 <= stats.refined <= stats.visited <= stats.items == 1000
    assert stats.pruned == pytest.approx(1 - stats.refined / stats.items)
    assert stats.pruned > 0.5
    assert sum(stats.bounds.values()) <= stats.items - 5


def test_an_item_is_left_out_of_its_hits_though_a_write_follows_the_plan(db, monkeypatch):
    db.add(np.random.default_rng(0).normal(size=(5, 8, 2)))
    item, plan = db.get(2), searching.plan
    monkeypatch.setattr(searching, "plan", lambda *given: (plan(*given), db.delete(2))[0])
    assert sorted(db.search(item).ids) == [0, 1, 3, 4]
