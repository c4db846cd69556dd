"""The page, driven in Chromium as a person would drive it."""

import csv
from contextlib import ExitStack

import numpy as np
import pytest
from playwright.sync_api import expect

import mtsindex as mts
from mtsindex.cli.gestures import generate_gestures
from tests.support.browser import chromium, serving, settle

pytestmark = pytest.mark.browser

NAMES = ["x", "y", "z", "vx", "vy", "vz"]
SERIES, LABELS = generate_gestures(60, seed=0)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser, db):
    """Opens the page on `db`. A script error, a blocked resource or an outside request fails."""
    faults = []
    with ExitStack() as stack:

        def visit():
            address = stack.enter_context(serving(db))
            page = stack.enter_context(browser.new_page(viewport={"width": 1400, "height": 900}))
            own = (address, f"blob:{address.rsplit('/', 2)[0]}/")
            page.on("pageerror", faults.append)
            page.on("request", lambda each: each.url.startswith(own) or faults.append(each.url))
            page.on(
                "console", lambda each: "status of 400" in each.text or faults.append(each.text)
            )
            page.goto(address)
            settle(page)
            return page

        yield visit
    assert not faults


@pytest.fixture
def page(db, visit):
    db.add(SERIES, labels=LABELS, channel_names=NAMES)
    return visit()


def shown(page, part="id"):
    settle(page)
    return page.locator(f".card .{part}").all_text_contents()


def texts(hits):
    return [str(hit.id) for hit in hits]


def pick_first(page):
    page.locator("#item-list button").first.click()
    settle(page)


def test_rate_by_keyboard_refine_reload_undo_and_switch(db, page):
    loop = db.feedback(SERIES[0], strategy="paper", where={"id": {"$ne": 0}})
    pick_first(page)
    assert shown(page) == texts(loop.hits)
    before = [page.inner_html(part) for part in ("#band-plot", "#query-plot")]
    ratings = {hit.id: 3 * (hit.label == LABELS[0]) for hit in loop.hits}
    page.keyboard.type("".join(map(str, ratings.values())) + "r")
    assert shown(page) == texts(loop.rate(ratings))
    assert page.inner_html("#band-plot") != before[0]
    assert page.inner_html("#query-plot") != before[1]

    page.reload()
    assert shown(page) == texts(loop.hits)
    page.keyboard.press("u")
    assert shown(page) == texts(loop.undo())

    page.keyboard.press("ArrowRight")
    page.keyboard.press("2")
    page.select_option("#measure", "Eros")
    eros = db.feedback(SERIES[0], where={"id": {"$ne": 0}})
    assert shown(page) == texts(eros.rate({loop.hits[1].id: 2}))
    expect(page.locator("#band-text")).to_contain_text("Only DTW")

    page.select_option("#scale", "auto")
    scaled = db.feedback(SERIES[0], measure=mts.Eros(scale="auto"), where={"id": {"$ne": 0}})
    assert shown(page) == texts(scaled.rate({loop.hits[1].id: 2}))
    expect(page.locator("#scale")).to_have_value("auto")


def test_draw_then_upload(page, tmp_path):
    page.get_by_text("Draw a curve").click()
    page.click("#search-drawing")
    expect(page.get_by_role("alert")).to_contain_text("Draw a curve first")
    page.select_option("#draw-channel", label="x")
    box = page.locator("#pad").bounding_box()
    for step, share in enumerate(np.linspace(0, 1, 25)):
        height = 0.5 - 0.4 * np.sin(6 * np.pi * share)
        page.mouse.move(
            box["x"] + box["width"] * (0.1 + 0.8 * share), box["y"] + box["height"] * height
        )
        if not step:
            page.mouse.down()
    page.mouse.up()
    page.click("#search-drawing")
    assert shown(page, "label")[0] == "wave"
    assert page.locator(".card figure").count() == 10

    page.keyboard.press("n")
    page.get_by_text("Upload a file").click()
    for content, message in [
        (b"p,q\n1,2\n3,1\n", "Rename the"),
        (b"1" * 1_000_001, "limit of 1 MB"),
    ]:
        page.set_input_files("#file", {"name": "a.csv", "mimeType": "text/csv", "buffer": content})
        expect(page.get_by_role("alert")).to_contain_text(message)
    np.savetxt(tmp_path / "b.csv", SERIES[7], delimiter=",", header=",".join(NAMES), comments="")
    page.set_input_files("#file", tmp_path / "b.csv")
    assert shown(page)[0] == "7"
    assert page.locator(".card figure").count() == 60  # the drawing's one channel does not stick
    expect(page.locator("#normalize")).to_have_value("false")


def test_a_refused_setting_is_put_back(page):
    pick_first(page)
    page.select_option("#strategy", "explore")
    before = shown(page)
    page.fill("#first-band", "wide")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("band must be")
    expect(page.locator("#first-band")).to_have_value("10%")
    assert shown(page) == before


@pytest.mark.parametrize(
    "ids",
    [[2**63 - 4, 2**63 - 3, 2**63 - 2, 2**63 - 1], ["007", "7", "__proto__", 'é/"<b>&?#']],
    ids=["integers", "strings"],
)
def test_ids_stay_exact_and_text_stays_text(db, visit, ids):
    label, names = "=<img src=x onerror=alert(1)>", [f"<i>{name}</i>" for name in NAMES]
    db.add(
        SERIES[:4], ids=ids, labels=[label] * 4, metadata=[{"<u>": "<s>"}] * 4, channel_names=names
    )
    page = visit()
    pick_first(page)
    order = shown(page)
    assert (sorted(order), shown(page, "label")) == ([*map(str, ids[1:])], [label] * 3)
    for at in range(3):
        page.locator(".card").nth(at).get_by_role("button", name=f"{at}: ").click()
    page.click("#refine")
    settle(page)
    page.keyboard.press("e")
    expect(page.locator("#detail")).to_contain_text("<u>: <s>")
    assert page.locator(":is(main, dialog) :is(img, b, i, u, s)").count() == 0
    page.keyboard.press("Escape")
    with page.expect_download() as download:
        page.click("#download-results")
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        rows = {row["id"]: (row["rating"], row["label"]) for row in csv.DictReader(file)}
    assert rows == {id: (str(at), "'" + label) for at, id in enumerate(order)}


def test_22_long_channels_are_legible(db, visit):
    db.add(np.random.default_rng(0).standard_normal((3, 20_000, 22)).cumsum(axis=1))
    page = visit()
    pick_first(page)
    plots = page.locator(".card").first.locator("svg")
    assert plots.count() == 22
    box = plots.last.bounding_box()
    assert (box["width"] > 100, box["height"] > 30) == (True, True)
    assert plots.last.locator(".hit").get_attribute("d").count("L") < 1000
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.select_option("#focus-channel", label="channel 22")
    assert plots.count() == 1


def test_an_empty_database_says_how_to_fill_it(visit):
    expect(visit().get_by_text("mtsindex load DB PATH")).to_be_visible()
