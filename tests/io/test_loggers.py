"""Files from phones, loggers and lab software, whose extra columns must not become channels."""

import io

import numpy as np
import pytest

import mtsindex as mts
from mtsindex.io.spreadsheet import safe_cell
from mtsindex.io.tables.columns import places

X = [0.5, -1.5, 2.5, 0.25, 3.5, -2.0, 1.0, 0.75, 4.0, 1.5]


def read(header, row, **options):
    lines = [header, *(row.format(at=at, ms=f"{20 * at:03}", x=x) for at, x in enumerate(X))]
    return mts.read(io.StringIO("\n".join(lines)), **options)


@pytest.mark.parametrize(
    "name", ["timeMs", "SampleTimeFine", "Tijd (s)", "PacketCounter", "epoc (ms)"]
)
def test_a_clock_is_no_channel(name):
    found = read(f"{name},x", "{at},{x}")
    assert found.channel_names == ("x",)
    assert found.times[0].tolist() == list(range(10))


def test_a_ramp_of_unknown_name_is_a_clock_unless_it_is_asked_for():
    found = read("Aeg,x", "{at},{x}")
    assert (found.channel_names, found.times[0].tolist()) == (("x",), list(range(10)))
    assert "Aeg runs like a clock" in found.account
    assert read("Aeg,x", "{at},{x}", channels=["Aeg", "x"]).channel_names == ("Aeg", "x")


@pytest.mark.parametrize("name", ["subject", "Participant ID", "sensorId"])
def test_a_subjects_number_is_metadata(name):
    found = read(f"{name},x", "3,{x}")
    assert (found.channel_names, found.metadata[0][name]) == (("x",), 3)
    assert read(f"{name},x", "3,{x}", channels=[name, "x"]).channel_names == (name, "x")


def test_a_measurement_under_such_a_name_is_a_channel():
    assert read("user,system", "{x},{x}").channel_names == ("user", "system")


@pytest.mark.parametrize("units", ["degC,kPa,rpm", "°C,1/min,furlongs", "km/h,m³/h,mbar"])
def test_a_row_of_units_is_not_the_header(units):
    assert read(f"a,b,c\n{units}", "{x},{x},{x}").channel_names == ("a", "b", "c")


def test_short_names_below_a_title_are_not_units():
    assert read("Rig,7,Monday\nT,V,x", "{x},{x},{x}").channel_names == ("T", "V", "x")


@pytest.mark.parametrize(
    "clock", ["12:01:02:{ms}", "2024-03-01 12:01:02:{ms}", "2024-03-01T12.01.02.{ms}"]
)
def test_loggers_milliseconds(clock):
    times = read("time;x", clock + ";{x}").times[0]
    assert (np.diff(times) == np.timedelta64(20, "ms")).all()


def test_rows_that_pass_midnight_keep_their_order():
    rows = "id,time,x\na,23:58,1\na,23:59,2\na,00:00,3\nb,10:02,6\nb,10:00,4\nb,10:01,5\n"
    found = mts.read(io.StringIO(rows))
    assert [each.ravel().tolist() for each in found.series] == [[1, 2, 3], [4, 5, 6]]


def test_letter_case_counts_only_where_it_tells_names_apart():
    assert places(["acc x", "y", "z"], ["Y", "Acc-X"]) == {0: 1, 1: 0}
    assert places(["x", "X"], ["X"]) == {1: 0}


@pytest.mark.parametrize(
    ("text", "safe"), [("a;=1+1", "a;'=1+1"), (" =1", "' =1"), ("a; b-c", "a; b-c")]
)
def test_no_part_of_a_cell_becomes_a_formula(text, safe):
    assert safe_cell(text) == safe
