import os

import pytest

import mtsindex as mts
from tests.support.datasets import data_folder

pytest.register_assert_rewrite("tests.support.compare", "tests.storage.faults")


def pytest_configure():
    data_folder()  # a wrong setting stops the run here
    if os.environ.get("MTSINDEX_NO_COMPILE"):
        mts.warm()  # before a test changes a constant, on which the name of a kernel's file depends


@pytest.fixture
def db(tmp_path):
    """An empty database on disk."""
    with mts.open(tmp_path / "test.mts") as database:
        yield database
