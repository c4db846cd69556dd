import pytest

from tests.support.browser import chromium, watched_page


@pytest.fixture(scope="package")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def blank(browser):
    with watched_page(browser) as page:
        yield page
