import pytest

from tests.storage.public import Unsynced, open_db
from tests.storage.support import open_store


@pytest.fixture
def folder(tmp_path):
    return tmp_path.resolve() / "db"


@pytest.fixture(params=["disk", "memory"])
def store(request, folder):
    opened = open_store(folder if request.param == "disk" else None)
    yield opened
    opened.close()


@pytest.fixture(params=["disk", "memory"])
def tiny_db(request, folder):
    with open_db(folder if request.param == "disk" else None, files=Unsynced()) as db:
        yield db
