"""A missing extra is answered with a line that installs it."""

import shlex
import sys
import tomllib
from pathlib import Path

import pytest

import mtsindex as mts
from mtsindex.extras import optional

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text(encoding="utf-8"))
EXTRAS = PROJECT["project"]["optional-dependencies"]


def packages_of(extra):
    for package in EXTRAS[extra]:
        if package.startswith("mtsindex["):
            yield from packages_of(package.removeprefix("mtsindex[").removesuffix("]"))
        else:
            yield package


@pytest.mark.parametrize("extra", sorted(EXTRAS.keys() - {"dev"}))
def test_the_last_line_installs_the_extras_packages_into_this_interpreter(extra):
    with pytest.raises(mts.MissingExtraError, match=f"needs absent_package.* {extra} ") as raised:
        optional("absent_package", extra)
    words = shlex.split(str(raised.value).splitlines()[-1])
    assert words[:4] == [sys.executable, "-m", "pip", "install"]
    assert sorted(words[4:]) == sorted(packages_of(extra))
