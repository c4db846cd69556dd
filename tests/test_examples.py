"""Every script in examples/ runs, and the picture searches find the right thing."""

import runpy
import sys
from pathlib import Path

import pytest

EXAMPLES = sorted((Path(__file__).parents[1] / "examples").glob("*.py"))
EXPECTED_LABEL = {"outline": "maple", "word_profile": "captain"}


@pytest.mark.parametrize("script", EXAMPLES, ids=lambda script: script.stem)
def test_example(script, tmp_path, monkeypatch, capsys):
    label = EXPECTED_LABEL.get(script.stem)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [str(script), "figure.png"] if label else [str(script)])
    names = runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out
    if label:
        assert set(names["hits"].labels) == {label}
        assert (tmp_path / "figure.png").read_bytes().startswith(b"\x89PNG")
