"""Every script in examples/ runs, and shows what it says it does."""

import runpy
import sys
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[1] / "examples"
PICTURES = {"outline": "maple", "word_profile": "captain"}


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    def names_of(script, *arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", [script, *arguments])
        names = runpy.run_path(str(FOLDER / f"{script}.py"), run_name="__main__")
        assert capsys.readouterr().out
        return names

    return names_of


def test_every_example_is_tested():
    jobs = {"activity_study", "gesture_recogniser", "pump_logs"}
    assert {script.stem for script in FOLDER.glob("*.py")} == {*jobs, *PICTURES}


@pytest.mark.parametrize(("script", "label"), PICTURES.items())
def test_a_picture_finds_its_like(run, script, label, tmp_path):
    assert set(run(script, "figure.png")["hits"].labels) == {label}
    assert (tmp_path / "figure.png").read_bytes().startswith(b"\x89PNG")


def test_only_leaving_out_the_subject_predicts_the_error_on_new_people(run):
    names = run("activity_study")
    assert [leak.field for leak in names["by_window"].leaks] == ["subject"]
    assert names["by_window"][0].scores.error < 0.02 < 0.15 < names["error"]
    assert names["by_subject"][0].scores.error == pytest.approx(names["error"], abs=0.05)


def test_gestures_are_named_and_most_other_movements_are_refused(run):
    names = run("gesture_recogniser")
    assert names["rejected"] + names["confused"] < 0.03
    assert (names["calibration"].false_accept, names["accepted"]) == (2 / 9, 0.04)


def test_scaling_finds_the_fault_that_the_voltage_hides(run):
    names = run("pump_logs")
    assert names["info"].variance_shares[0] > 0.99
    assert names["errors"]["as logged"] > 0.4
    assert names["errors"]["scaled"] == names["errors"]["without volts"] == 0
    assert set(names["hits"].labels) == {"cavitation"}
