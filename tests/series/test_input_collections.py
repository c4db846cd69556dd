"""Collections, their times, and the ids, labels and metadata that come with them."""

from datetime import datetime, timedelta, timezone
from itertools import repeat
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from mtsindex.errors import InputError, InputTypeError
from mtsindex.series.inputs import Layout, as_collection, iter_chunks, per_item
from mtsindex.series.inputs.collection import CHUNK_BYTES, CHUNK_ITEMS

MATRIX = np.arange(12.0).reshape(4, 3)
each_form = pytest.mark.parametrize("form", [np.asarray, list, iter])
each_library = pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame], ids=["pd", "pl"])


def unpacked(collection, layout=None):
    packed, _ = as_collection(collection, layout)
    return [packed.series(row) for row in range(packed.items)]


def times_of(collection, **options):
    (chunk,) = iter_chunks(collection, **options)
    return chunk.timelines and [each.times for each in chunk.timelines]


@each_form
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_chunks_are_bounded_in_items_and_join_up_again(form, dtype):
    array = np.arange((CHUNK_ITEMS + 1) * 6, dtype=dtype).reshape(-1, 3, 2)
    assert [chunk.series.items for chunk in iter_chunks(form(array))] == [CHUNK_ITEMS, 1]
    assert_array_equal(np.array(unpacked(form(array))), array, strict=True)


@each_form
@pytest.mark.parametrize(("steps", "sizes"), [(CHUNK_BYTES // 16, [2, 1]), (2**20 + 1, [1, 1, 1])])
def test_chunks_are_bounded_in_bytes(form, steps, sizes):
    assert [chunk.series.items for chunk in iter_chunks(form(np.zeros((3, steps, 1))))] == sizes


def test_an_endless_iterator_is_read_lazily():
    assert next(iter_chunks(repeat([1.0]))).series.items == CHUNK_ITEMS


def test_a_mapped_array_is_not_copied(tmp_path):
    array = np.memmap(tmp_path / "values", np.float32, "w+", shape=(5, 4, 3))
    (chunk,) = iter_chunks(array)
    assert type(chunk.series.values32) is np.ndarray
    assert np.shares_memory(chunk.series.values32, array)


def test_an_iterator_may_reuse_its_buffer():
    def refilled(buffer):
        for value in range(3):
            buffer[:] = value
            yield buffer

    (chunk,) = iter_chunks(refilled(np.empty((1, 1))), times=refilled(np.empty(1)))
    assert (
        chunk.series.values64.tolist()
        == np.ravel([x.times for x in chunk.timelines]).tolist()
        == [0, 1, 2]
    )


def test_each_item_keeps_its_own_precision():
    series = unpacked([np.float32([1, 2]), [3], np.float32([4])])
    assert [item.dtype for item in series] == [np.float32, np.float64, np.float32]


@each_form
def test_padding_is_cut_from_values_and_times(form):
    array = np.ones((3, 4, 2))
    array[0, 2:] = array[2, 1:] = np.nan
    (chunk,) = iter_chunks(form(array), times=[np.arange(4, dtype=np.int32), None, [0.5]])
    assert chunk.series.lengths().tolist() == [2, 4, 1]
    assert_array_equal(chunk.timelines[0].times, np.array([0, 1], np.int64), strict=True)
    assert chunk.timelines[1].times is None
    assert chunk.timelines[2].times.tolist() == [0.5]


@each_form
def test_a_gap_is_named_or_filled_in_a_later_chunk(form):
    array = np.ones((5000, 3, 2))
    array[4500, 1, 1] = np.nan
    with pytest.raises(InputError, match="item 4500 has NaN at row 1, channel 1"):
        as_collection(form(array))
    chunks = iter_chunks(form(array), missing="interpolate")
    assert sum(chunk.series.values64.sum() for chunk in chunks) == array.size


def test_a_matrix_is_read_where_only_one_reading_fits():
    assert_array_equal(unpacked(MATRIX, Layout(3)), [MATRIX])
    assert_array_equal(unpacked(MATRIX, Layout(1)), MATRIX[:, :, None])
    assert_array_equal(unpacked(pd.DataFrame(MATRIX, columns=list("xyz")), Layout(3)), [MATRIX])


@pytest.mark.parametrize(
    ("given", "layout", "message"),
    [
        (MATRIX, None, r"pass \[array\].*array\[:, :, None\]"),
        (MATRIX[:, :1], Layout(1), "two ways"),
        (pl.DataFrame({"x": [1], "y": [2]}), None, r"pass \[frame\]"),
        (pd.DataFrame({"x": [1], "y": [2]}), Layout(1), "two ways"),
        (MATRIX, Layout(4), "transposed"),
        (MATRIX[None], Layout(4), r"transpose\(0, 2, 1\)"),
        ([MATRIX, MATRIX[:, :2]], None, r"item 1 has shape \(4, 2\).*\(any, 3\)"),
        (np.arange(3.0), None, r"pass \[series\]"),
        (np.full((2, 2, 2), "a"), None, "item 0 holds text"),
        (np.full((2, 2, 2), np.nan), None, "item 0 is empty"),
        ({"a": MATRIX}, None, "not a dict"),
        ("walk.csv", None, "path"),
        (Path("walk.csv"), None, "path"),
        (None, None, "not None"),
        ([], None, "empty"),
    ],
)
def test_a_collection_is_never_guessed_at(given, layout, message):
    with pytest.raises(InputError, match=message):
        as_collection(given, layout)


def test_an_empty_collection_has_no_chunks():
    assert list(iter_chunks(np.empty((0, 3, 2)))) == unpacked([], Layout(2)) == []


@each_library
def test_the_first_frame_names_the_channels(frame):
    packed, layout = as_collection(
        [[[0, 0]], frame({"x": [1], "y": [2]}), frame({"y": [4], "x": [3]})]
    )
    assert layout == Layout(2, ("x", "y"))
    assert packed.values64.tolist() == [0, 0, 1, 2, 3, 4]


AWARE = [datetime(2020, 1, 1, hour, tzinfo=timezone(timedelta(hours=2))) for hour in (2, 3)]
IN_UTC = np.array(["2020-01-01T00", "2020-01-01T01"], "datetime64[us]")


@pytest.mark.parametrize(
    ("series", "times"),
    [
        (pd.DataFrame({"at": AWARE, "x": [1, 2]}), None),
        (pl.DataFrame({"at": AWARE, "x": [1.0, 2.0]}), None),
        (pd.DataFrame({"x": [1.0, 2.0]}, index=AWARE), None),
        (pd.Series([1, 2], index=IN_UTC), None),
        (pd.Series([1, 2], index=pd.period_range("2020", periods=2, freq="h")), None),
        ([1, 2], [AWARE]),
    ],
)
def test_times_are_no_channel_and_come_as_utc(series, times):
    (chunk,) = iter_chunks([series], times=times)
    assert chunk.layout.channels == 1
    assert_array_equal(chunk.timelines[0].times, IN_UTC)


@pytest.mark.parametrize(
    ("series", "times", "message"),
    [
        ([1, 2], [[0, 1, 2]], r"item 0 have shape \(3,\), but it has 2 steps"),
        ([1, 2], [0, 1], "one 1-D array"),
        ([1, 2], [[0, np.nan]], "nan at row 1"),
        ([1, 2], [["a", "b"]], "Convert them"),
        ([1, 2], [None, None], "times has too many"),
        (pd.DataFrame({"a": IN_UTC, "b": IN_UTC, "x": [1, 2]}), None, "Keep only one"),
        (pd.DataFrame({"at": [AWARE[0], None], "x": [1, 2]}), None, "NaT at row 1"),
    ],
)
def test_bad_times_are_refused(series, times, message):
    with pytest.raises(InputError, match=message):
        times_of([series], times=times)


def test_series_without_times_have_none():
    assert times_of([MATRIX, pd.DataFrame(MATRIX)]) is None


@pytest.mark.parametrize("form", [list, iter, np.array, pd.Series, pl.Series])
def test_companions_come_as_plain_values_and_are_counted(form):
    ids = per_item(form([5, 6, 7]), "ids")
    assert [(type(value), value) for value in ids.take(2)] == [(int, 5), (int, 6)]
    with pytest.raises(InputError, match="ids has too many entries: more than the 2 series"):
        ids.finish()
    with pytest.raises(InputError, match="ids has too few entries: 3"):
        per_item(form([5, 6, 7]), "ids").take(4)


def test_absent_companions_give_none():
    assert per_item(None, "labels").take(3) is None


@each_library
def test_metadata_may_be_a_frame(frame):
    metadata = per_item(frame({"who": ["Ann", None], "age": [30, 40]}), "metadata")
    assert metadata.take(2) == [{"who": "Ann", "age": 30}, {"age": 40}]


@pytest.mark.parametrize("given", ["dog", {"who": "Ann"}, 3, {1, 2}, pd.DataFrame({"x": [1]})])
def test_a_lone_or_unordered_companion_is_refused(given):
    with pytest.raises(InputTypeError, match=r"labels .* Pass"):
        per_item(given, "labels")


@pytest.mark.parametrize("shape", [(3,), (3, 1), (3, 2)])
def test_a_flaw_in_a_later_chunk_of_a_list_is_named_or_mended(shape, monkeypatch):
    monkeypatch.setattr("mtsindex.series.inputs.collection.CHUNK_ITEMS", 4)
    series = [np.ones(shape, "df"[at % 2]) for at in range(11)]
    series[6][2], series[9][1] = np.nan, np.nan
    with pytest.raises(InputError, match="item 9 has NaN at row 1, channel 0"):
        list(iter_chunks(series))
    packs = [chunk.series for chunk in iter_chunks(iter(series), missing="interpolate")]
    assert np.concatenate([each.lengths() for each in packs]).tolist() == [3] * 6 + [2] + [3] * 4
    assert all((each.values32 == 1).all() and (each.values64 == 1).all() for each in packs)
