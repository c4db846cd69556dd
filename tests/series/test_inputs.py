"""One series, in every form that users pass, and the message for each that is refused."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from mtsindex.errors import InputError, InputTypeError
from mtsindex.series.inputs import Layout, as_series

NAN = np.nan
XY = Layout(2, ("x", "y"))
VALUES = np.array([[1.0, 4.0], [2.0, 5.0], [3.0, 6.0]])
each_library = pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame], ids=["pd", "pl"])


@pytest.mark.parametrize(
    ("given", "dtype"),
    [
        (VALUES, np.float64),
        (VALUES.astype(np.float32), np.float32),
        (VALUES.astype(">f4"), np.float32),
        (VALUES.astype(">f8"), np.float64),
        (VALUES.astype(np.float16), np.float64),
        (VALUES.astype(np.longdouble), np.float64),
        (VALUES.astype(np.int16), np.float64),
        (VALUES.astype(object), np.float64),
        (np.asfortranarray(VALUES), np.float64),
        (np.frombuffer(b"\0" + VALUES.tobytes(), offset=1).reshape(3, 2), np.float64),
        (np.ma.array(VALUES, dtype=np.float32), np.float32),
        ([[True, 4], [Decimal(2), 5.0], (3, 6)], np.float64),
        (pd.DataFrame(VALUES.astype(np.float32)), np.float32),
        (pd.DataFrame(VALUES).astype("Float32"), np.float32),
        (pd.DataFrame(VALUES).astype("Int16"), np.float64),
        (pl.DataFrame(VALUES), np.float64),
    ],
)
def test_real_numbers_become_contiguous_native_floats(given, dtype):
    values, layout = as_series(given)
    assert_array_equal(values, VALUES.astype(dtype), strict=True)
    assert type(values) is np.ndarray
    assert values.flags.c_contiguous
    assert values.flags.aligned
    assert layout == Layout(2)


@pytest.mark.parametrize("column", [list, np.array, pd.Series, pl.Series])
def test_a_flat_series_is_one_channel(column):
    values, layout = as_series(column([True, False, True]))
    assert (values.tolist(), layout) == ([[1], [0], [1]], Layout(1))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("value", [np.float32(3e38), 1e100, -1e100, 5e-324])
def test_extreme_values_within_the_limit_pass_silently_and_uncopied(value):
    series = np.full((5, 2), value)
    assert as_series(series)[0] is series


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([1, NAN, 3], "NaN at row 1, channel 0.*interpolate"),
        ([[1, 2], [3, NAN]], "NaN at row 1, channel 1"),
        ([1, None, 3], "NaN at row 1"),
        (np.ma.array([1, 2, 3], mask=[0, 1, 0]), "NaN at row 1"),
        (np.float32([1, -np.inf, 3]), "-inf at row 1, channel 0"),
        (np.r_[np.zeros(20_000), np.inf], "inf at row 20000"),
        ([1, 1e101], r"1e\+101 at row 1.*limit"),
        ([1, 10**400], "row 1.*limit"),
        ([], "is empty"),
        (np.empty((3, 0)), "is empty"),
        ([NAN, NAN], "is empty"),
        ([[1, 2], [3]], "not rectangular"),
        (np.zeros((2, 3, 4)), r"shape \(2, 3, 4\)"),
        (np.zeros((2, 4097)), "4,096.*transpose"),
        (np.broadcast_to(0.0, (2**30, 2)), "2,147,483,647.*Split"),
        (pd.DataFrame({"x": pd.array([1, None, 3], "Int64")}), r"row 1, channel 0 \('x'\)"),
        (pl.DataFrame({"x": [True, None, True]}), r"row 1, channel 0 \('x'\)"),
        (pd.DataFrame(VALUES, columns=["x", "x"]), r"\['x'\] more than once"),
    ],
)
def test_bad_values_are_refused_by_place(given, message):
    with pytest.raises(InputError, match=f"the query .*{message}"):
        as_series(given)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (["1", "2"], "holds text"),
        ([1j, 2], "holds complex"),
        (np.array([1, "2"], object), "'2' at row 1"),
        (np.zeros(2, "f8,f8"), "holds records"),
        (np.zeros(2, "datetime64[s]"), "holds times"),
        ("walk.csv", "not a series"),
        ({"x": [1]}, "not a series"),
        (None, "not a series"),
        (pd.DataFrame({"x": [1], "who": ["Ann"]}), "column 'who' of the query"),
        (pl.DataFrame({"x": [1], "who": ["Ann"]}), "column 'who' of the query"),
    ],
)
def test_other_types_are_refused(given, message):
    with pytest.raises(InputTypeError, match=message):
        as_series(given)


def test_padding_is_cut_and_gaps_are_filled_in_a_copy():
    series = np.float32([[NAN, 0], [1, NAN], [NAN, NAN], [5, 3], [NAN, 4], [NAN, NAN]])
    values, _ = as_series(series, missing="interpolate")
    assert_array_equal(values, np.float32([[1, 0], [1, 1], [3, 2], [5, 3], [5, 4]]), strict=True)
    assert np.isnan(series).sum() == 7


def test_integers_with_nulls_become_float64():
    values, _ = as_series(pl.Series([1, None, 3], dtype=pl.Int8), missing="interpolate")
    assert_array_equal(values, np.array([[1.0], [2.0], [3.0]]), strict=True)


@pytest.mark.parametrize(
    ("given", "missing", "message"),
    [
        ([[1, NAN], [2, NAN]], "interpolate", "only NaN in channel 1"),
        ([1, NAN, np.inf], "interpolate", "inf at row 2"),
        ([1, 2], "drop", '"error" or "interpolate"'),
    ],
)
def test_what_interpolation_cannot_mend(given, missing, message):
    with pytest.raises(InputError, match=message):
        as_series(given, missing=missing)


def test_a_channel_mismatch_gives_both_shapes():
    with pytest.raises(InputError, match=r"\(3, 1\).*\(any, 2\)"):
        as_series([1, 2, 3], XY)
    with pytest.raises(InputError, match=r"\(2, 3\).*transposed: pass series.T"):
        as_series(VALUES.T, XY)


@each_library
def test_frames_are_matched_by_name(frame):
    reordered = frame({"y": [4, 5, 6], "x": [1.0, 2.0, 3.0]})
    values, layout = as_series(reordered, XY)
    assert_array_equal(values, VALUES)
    assert layout == XY
    assert as_series(reordered, Layout(2))[1] == Layout(2, ("y", "x"))
    with pytest.raises(InputError, match=r"lacks the columns \['y'\].*extra columns \['z'\]"):
        as_series(frame({"x": [1.0], "z": [2.0]}), XY)


@each_library
def test_default_column_labels_are_matched_by_position(frame):
    values, layout = as_series(frame(VALUES), XY)
    assert_array_equal(values, VALUES)
    assert layout == XY
