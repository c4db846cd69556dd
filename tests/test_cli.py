"""The command line."""

import re
import subprocess
import sys
import tempfile

from click.testing import CliRunner

import mtsindex as mts
from mtsindex.cli import main


def test_the_demo_reports_neighbours_pruning_and_times(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    result = CliRunner().invoke(main, ["demo", "--items", "400"], catch_exceptions=False)
    assert result.exit_code == 0
    assert "not recordings" in result.output
    assert "Reopened: 400 items" in result.output
    nearest = re.findall(r"(\w+): the nearest to a new '(\w+)'\n.*\n +\d+ +\2 ", result.output)
    assert [measure for measure, _ in nearest] == ["Eros", "DTW"]
    assert len(re.findall(r"ms each.*% of the items pruned", result.output)) == 2
    assert list(tmp_path.iterdir()) == []


def test_help_imports_neither_numpy_nor_numba():
    code = (
        "import sys; from mtsindex.cli import main; main(['--help'], standalone_mode=False);"
        "print({'numpy', 'numba'} & set(sys.modules))"
    )
    output = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "demo" in output
    assert output.endswith("set()\n")


def test_an_error_is_a_message_and_exit_code_1(monkeypatch):
    def full_disk(path):
        raise mts.StorageError("The disk is full.")

    monkeypatch.setattr(mts, "open", full_disk)
    result = CliRunner().invoke(main, ["demo", "--items", "1"], catch_exceptions=False)
    assert result.exit_code == 1
    assert result.output.endswith("Error: The disk is full.\n")
