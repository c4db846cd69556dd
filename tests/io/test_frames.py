"""Frames, Arrow tables and Parquet: their indexes, typed ids and edited exports."""

import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import mtsindex as mts
from tests.support.tables import AB


@pytest.mark.parametrize("name", [None, "__null_dask_index__", "reading"])
def test_a_saved_index_is_no_channel(name, tmp_path):
    frame = pd.DataFrame(AB[:3], [4, 9, 5], ["a", "b"]).rename_axis(name)
    frame.to_parquet(tmp_path / "a.parquet")
    for source in (frame, tmp_path / "a.parquet"):
        np.testing.assert_array_equal(mts.read(source).series, [AB[:3]])


@pytest.mark.parametrize("names", [[None, None], ["instances", "timepoints"], ["who", "when"]])
def test_a_multi_index_gives_a_series_for_each_instance(names):
    index = pd.MultiIndex.from_product([[5, 8], range(6)], names=names)
    found = mts.read(pd.DataFrame(AB, index, ["a", "b"]))
    np.testing.assert_array_equal(found.series, AB.reshape(2, 6, 2))
    assert (found.ids, found.times[1].tolist()) == ([5, 8], list(range(6)))


def test_large_and_uuid_ids_stay_distinct():
    numbers, uuids = [2**53, 2**53 + 1], [uuid.UUID(int=1), uuid.UUID(int=2)]
    columns = pa.array(map(Decimal, numbers)), pa.array([x.bytes for x in uuids], pa.uuid())
    for column, ids in zip(columns, (numbers, list(map(str, uuids))), strict=True):
        assert mts.read(pa.table({"id": column.take([0, 0, 1, 1]), "x": AB[:4, 0]})).ids == ids


def test_an_edited_parquet_export_says_what_its_columns_say(tmp_path):
    path = tmp_path / "a.parquet"
    mts.write(
        mts.Collection([AB[:6], AB[6:]], labels=["up", "oops"], channel_names=("a", "b")), path
    )
    saved = pq.read_table(path)
    saved = saved.set_column(1, "label", pa.array(["up"] * 6 + ["down"] * 6))
    for columns, names in (
        (saved.column_names[::-1], "ba"),
        (["id", "label", "b", "mtsindex"], "b"),
    ):
        pq.write_table(saved.select(columns), path)
        found = mts.read(path)
        assert (found.channel_names, found.labels) == (tuple(names), ["up", "down"])
        np.testing.assert_array_equal(found.series[1][:, 0], AB[6:, 1])


def test_a_polars_frames_times_are_stored_to_the_nanosecond(db):
    stamps = pd.date_range("2020-01-01 00:00:00.000000001", periods=3, freq="s").to_numpy()
    db.add([pl.DataFrame({"at": stamps, "a": [1.0, 2.0, 4.0]})])
    np.testing.assert_array_equal(db.get(0).times, stamps, strict=True)
