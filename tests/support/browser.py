"""A real server on a free port, and browsers to look at it."""

import csv
import multiprocessing
import os
import shutil
import socket
import threading
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright
from waitress import wasyncore

from mtsindex.web.server import create_server

PATIENCE = 300_000  # milliseconds for any wait: a busy machine may have kernels to compile
_OFFLINE = (
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)


def _installed(*names):
    path = next(filter(None, map(shutil.which, names)), None)
    if path is None:
        stop = pytest.fail if "CI" in os.environ else pytest.skip
        stop(f"There is no {names[0]} on PATH. On Debian: apt-get install {names[0]}")
    return path


@contextmanager
def chromium():
    path = _installed("chromium", "chromium-browser", "google-chrome")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=_OFFLINE)
        yield browser
        browser.close()


@contextmanager
def firefox(folder):
    """Through Marionette, because Playwright drives only its own build of Firefox."""
    path = _installed("firefox-esr", "firefox")
    from marionette_driver.marionette import Marionette

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    log = str(folder / "firefox.log")
    browser = Marionette(bin=path, port=port, headless=True, gecko_log=log, workspace=str(folder))
    try:
        browser.start_session()
        yield browser
    finally:
        browser.cleanup()


@contextmanager
def watched_page(browser):
    """It has its own storage. A script error, a blocked resource or an outside request fails."""
    faults = []

    def on_request(request):
        if not request.url.removeprefix("blob:").startswith("http://127.0.0.1:"):
            faults.append(request.url)

    with browser.new_context(viewport={"width": 1400, "height": 900}) as context:
        context.set_default_timeout(PATIENCE)
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("request", on_request)
        page.on("console", lambda each: "status of 40" in each.text or faults.append(each.text))
        yield page
    assert not faults, faults


@contextmanager
def serving(db, upload_bytes=1_000_000, port=0):
    """Gives the page's address."""
    server, address = create_server(db, port, upload_bytes)
    stopped, others = threading.Event(), set(multiprocessing.active_children())

    def run():
        while not stopped.is_set():
            wasyncore.loop(map=server._map, count=1)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    try:
        yield address
    finally:
        server.task_dispatcher.shutdown(timeout=PATIENCE / 1000)
        stopped.set()
        server.pull_trigger()
        thread.join()
        wasyncore.close_all(server._map)  # only now, when no thread can write to a closed socket
        for worker in set(multiprocessing.active_children()) - others:
            worker.kill()
            worker.join()


def settle(page):
    """Waits for the action under way."""
    page.wait_for_selector('body[aria-busy="false"]')


def visit(page, address):
    page.goto(address)
    settle(page)
    return page


def downloaded(page, button):
    with page.expect_download() as download:
        page.click(button)
    settle(page)
    return download.value.path()


def downloaded_rows(page, button):
    with downloaded(page, button).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def drag(page, selector, points):
    """Through `points`, which are shares of the element's width and height."""
    box = page.locator(selector).bounding_box()
    for at, (x, y) in enumerate(points):
        page.mouse.move(box["x"] + box["width"] * x, box["y"] + box["height"] * y)
        if not at:
            page.mouse.down()
    page.mouse.up()
