"""Rules on who may know what, of the kinds that import-linter cannot express."""

import re
from pathlib import Path

import mtsindex as mts

PACKAGE = Path(mts.__file__).parent


def places_with(pattern):
    """The top-level folders and files of the package whose text matches."""
    files = [*PACKAGE.rglob("*.py"), *PACKAGE.rglob("*.js")]
    found = [each for each in files if re.search(pattern, each.read_text(encoding="utf-8"))]
    return {each.relative_to(PACKAGE).parts[0] for each in found}


def test_no_code_outside_the_measures_asks_for_the_class_of_one():
    names = "|".join([*mts.measure_classes(), "Custom"])
    asking = rf"""isinstance\(.*\b({names})\b|[=!]= ["']?({names})\b"""
    assert places_with(asking) == {"measures"}


def test_only_the_database_folder_reaches_into_a_database():
    assert places_with(r"(?<!self)\._(store|threads)\b|(db|database_?)\._[a-z]") == {"database"}
