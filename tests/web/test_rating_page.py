"""The picker and the rating view, driven in Chromium as a person would drive them."""

import os
from contextlib import ExitStack
from urllib.parse import urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect

import mtsindex as mts
from mtsindex.cli.gestures import generate_gestures
from tests.support import browser as browsing
from tests.support.browser import downloaded, downloaded_rows, drag, serving, settle

pytestmark = pytest.mark.browser

NAMES = ["x", "y", "z", "vx", "vy", "vz"]
SERIES, LABELS = generate_gestures(60, seed=0)
OTHERS = {"id": {"$ne": 0}}


@pytest.fixture
def visit(blank, db):
    """Opens the page on `db`. A second call restarts the server, on the same port."""
    with ExitStack() as stack:

        def visit():
            port = urlsplit(blank.url).port or 0
            blank.goto("about:blank")  # or the restart could cut off a request
            stack.close()
            return browsing.visit(blank, stack.enter_context(serving(db, port=port)))

        yield visit
        blank.close()


@pytest.fixture
def page(db, visit):
    db.add(SERIES, labels=LABELS, channel_names=NAMES)
    return visit()


def shown(page, part="id"):
    settle(page)
    return page.locator(f".card .{part}").all_text_contents()


def texts(hits):
    return [str(hit.id) for hit in hits]


def pressed(page):
    settle(page)
    return "".join(page.locator(".ratings [aria-pressed=true]").all_text_contents())


def await_results(page):
    page.wait_for_selector("#search:not([hidden])")
    settle(page)


def pick_first(page):
    page.locator(".tile .thumbnail").first.click()
    await_results(page)


def rate_by_label(page, loop):
    ratings = {hit.id: 3 * (hit.label == LABELS[0]) for hit in loop.hits}
    page.keyboard.type(typed := "".join(map(str, ratings.values())))
    return ratings, typed


def test_undo_goes_back_one_step_and_puts_the_ratings_on_the_cards(db, page):
    loop, rounds = db.feedback(SERIES[0], measure=mts.DTW(), where=OTHERS), []
    pick_first(page)
    band = page.inner_html("#band-plot")
    for _ in range(2):
        assert shown(page) == texts(loop.hits)
        ratings, typed = rate_by_label(page, loop)
        rounds.append((shown(page), typed))
        page.keyboard.press("r")
        loop.rate(ratings)
    assert shown(page) == texts(loop.hits)
    assert page.inner_html("#band-plot") != band
    page.keyboard.press("2")
    rounds.append((shown(page), "2"))
    page.select_option("#measure", "Eros")
    eros = db.feedback(SERIES[0], where=OTHERS)
    assert shown(page) == texts(eros.rate(loop.ratings | {loop.hits[0].id: 2}))
    page.select_option("#scale", "auto")
    scaled = db.feedback(SERIES[0], measure=mts.Eros(scale="auto"), where=OTHERS)
    assert shown(page) == texts(scaled.rate(eros.ratings))
    page.reload()
    settle(page)
    expect(page.locator("#scale")).to_have_value("auto")
    for state in [(texts(eros.hits), ""), *reversed(rounds)]:
        page.keyboard.press("u")
        assert (shown(page), pressed(page)) == state
    expect(page.locator("#undo")).to_be_disabled()


def test_ratings_outlive_a_reload_a_new_query_and_a_restart(db, page, visit, tmp_path):
    np.savetxt(tmp_path / "b.csv", SERIES[7], delimiter=",", header=",".join(NAMES), comments="")
    page.get_by_text("Upload a file").click()
    page.set_input_files("#file", tmp_path / "b.csv")
    await_results(page)
    first = shown(page)
    page.keyboard.type("3210321032")
    saved = mts.Feedback.from_json(db, downloaded(page, "#download-loop").read_text())
    assert saved.ratings == dict(zip(map(int, first), map(int, "3210321032"), strict=True))
    assert (shown(page), first[0]) == (first, "7")
    page.keyboard.press("r")
    second = shown(page)
    page.keyboard.type("10")
    page.reload()
    assert (shown(page), pressed(page)) == (second, "10")
    page.select_option("#measure", "Eros")
    settle(page)
    page.select_option("#focus-channel", label="vx")
    page.click("#new-query")
    pick_first(page)
    assert (page.input_value("#measure"), page.input_value("#focus-channel")) == ("DTW", "")
    page.go_back()
    expect(page.locator("#earlier")).to_contain_text("b.csv12 ratings")

    visit().get_by_role("link", name="b.csv").click()
    await_results(page)
    page.keyboard.press("u")
    assert (shown(page), pressed(page)) == (second, "10")
    assert sum(bool(x["rating"]) for x in downloaded_rows(page, "#download-results")) == 12
    other = browsing.visit(page.context.new_page(), page.url)
    other.locator(".card").nth(2).get_by_role("button", name="3: ").click()
    expect(page.locator("#progress")).to_contain_text("3 new ratings")


def test_a_drawn_spike_finds_spikes_and_not_flat_lines(db, visit):
    values = np.zeros((30, 60, 2))
    for item in range(10):
        values[item, 20 + 2 * item : 23 + 2 * item, 1] = [1, 3, 1]
    db.add(values + np.arange(60)[:, None] * [1, 0] + 0.1)
    page = visit()
    page.get_by_text("Draw a curve").click()
    page.click("#search-drawing")
    expect(page.get_by_role("alert")).to_contain_text("Draw a curve first")
    page.select_option("#draw-channel", label="channel 1")
    drag(page, "#pad", [(0.05, 0.9), (0.47, 0.9), (0.5, 0.1), (0.53, 0.9), (0.95, 0.9)])
    page.click("#search-drawing")
    await_results(page)
    assert sorted(map(int, shown(page))) == list(range(10))
    page.keyboard.type("3000000000r")
    assert shown(page) == []
    page.keyboard.press("n")
    page.get_by_text("Pick an item").click()
    pick_first(page)
    assert page.locator(".card figure").count() == 20  # the drawing's one channel does not stick
    expect(page.locator("#normalize")).to_have_value("false")


def test_a_refused_file_can_be_corrected(db, visit, tmp_path):
    db.add(SERIES)
    page, file = visit(), tmp_path / "a.csv"
    page.get_by_text("Upload a file").click()
    page.fill("#series", "2")
    page.set_input_files("#file", {"name": "big", "mimeType": "", "buffer": b"1" * 1_000_001})
    expect(page.get_by_role("alert")).to_contain_text("limit of 1 MB")
    file.write_text("")
    page.set_input_files("#file", file)
    expect(page.get_by_role("alert")).to_contain_text("a.csv")
    expect(page.locator("#series")).to_have_value("1")
    np.savetxt(file, SERIES[7][:, [4, 0]], delimiter=",")
    os.utime(file, (1e9, 1e9))
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Search").click()
    expect(page.get_by_role("alert")).to_contain_text("a.csv has changed")
    chooser.value.set_files(file)
    expect(page.get_by_role("alert")).to_contain_text("“Channels in the file”")
    page.get_by_label("Channels in the file").fill("4, 0")
    page.keyboard.press("Enter")
    await_results(page)
    assert shown(page)[0] == "7"
    assert page.locator("#query-plot bdi").all_text_contents() == ["channel 0", "channel 4"]


def test_typing_a_setting_takes_no_ratings_and_backspace_takes_them_back(page):
    pick_first(page)
    page.fill("#length", "57")
    page.locator(".card").nth(1).get_by_role("button", name="2: ").click()
    page.keyboard.type("130")
    for left in ["13", "1", "2"]:
        page.keyboard.press("Backspace")
        assert pressed(page) == left
    page.press("#length", "Enter")
    settle(page)
    page.keyboard.type("330")
    assert (pressed(page), page.input_value("#length")) == ("330", "57")
    for field, typed, message, kept in [
        ("#length", "57330", "“Resample to” must be", "57"),
        ("#first-band", "wide", "“First band” must be", "10%"),
    ]:
        page.fill(field, typed)
        page.click("#apply")
        expect(page.get_by_role("alert")).to_contain_text(message)
        assert (pressed(page), page.input_value(field)) == ("330", kept)


def test_the_databases_own_measure_comes_first_and_a_result_says_why(db, visit):
    db.add([each + 1013 for each in SERIES], labels=LABELS, channel_names=NAMES)
    db.set_default_measure(mts.Euclidean(channels=["x", "y"]))
    page = visit()
    pick_first(page)
    hits = db.search(db.get(0))
    assert shown(page) == texts(hits)
    expect(page.locator("#measure")).to_have_value("own")
    page.keyboard.press("e")
    name, share = mts.explain(db.get(0), db.get(hits[0].id), hits.measure).ranked()[0]
    expect(page.locator("#detail-why")).to_contain_text(f"differs most on {name}: {share:.0%}")
    both = np.concatenate([SERIES[0][:, 0], SERIES[hits[0].id][:, 0]]) + 1013
    scale = page.locator("#detail figcaption span").first
    expect(scale).to_have_text(f"{both.min():.5g} to {both.max():.5g}")
    page.click("#detail-open")
    expect(page.locator("#recording-title")).to_contain_text(f"{hits[0].id} · ")


def test_the_picker_lists_labels_and_the_address_holds_its_filter(page):
    waves = [str(id) for id, label in enumerate(LABELS) if label == "wave"]
    ids = page.locator(".tile .id")
    page.get_by_role("button", name=f"wave {len(waves)}", exact=True).click()
    expect(ids).to_have_text(waves)
    page.go_back()
    expect(ids).to_have_count(24)
    page.fill("#filter", "Wave")
    page.reload()
    expect(ids).to_have_text(waves)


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
    page.keyboard.press("e")
    expect(page.locator("#detail")).to_contain_text("<u>: <s>")
    assert page.locator(":is(main, dialog) :is(img, b, i, u, s)").count() == 0
    page.keyboard.press("Escape")
    page.click("#refine")
    rows = {x["id"]: (x["rating"], x["label"]) for x in downloaded_rows(page, "#download-results")}
    assert rows == {id: (str(at), "'" + label) for at, id in enumerate(order)}
    db.delete(ids[:1])  # the query, so that the search can no longer be opened
    kept = downloaded_rows(visit(), "#earlier button:text('Download')")
    assert {x["id"]: (x["rating"], x["label"]) for x in kept} == rows


def test_22_long_channels_are_legible(db, visit):
    db.add(np.random.default_rng(0).standard_normal((3, 20_000, 22)).cumsum(axis=1))
    page = visit()
    page.get_by_text("Find similar items").first.click()
    await_results(page)
    plots = page.locator(".card").first.locator("svg")
    assert plots.count() == 22
    box = plots.last.bounding_box()
    assert (box["width"] > 100, box["height"] > 30) == (True, True)
    assert plots.last.locator(".hit").get_attribute("d").count("L") < 1000
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.select_option("#focus-channel", label="channel 21")
    assert plots.count() == 1


def test_a_narrow_screen_shows_the_first_result_refine_and_whole_names(db, visit):
    ids, names = [f"walking/trial-{at:02}" for at in range(12)], [f"left wrist {x}" for x in NAMES]
    db.add(SERIES[:12], ids=ids, labels=LABELS[:12], channel_names=names)
    page = visit()
    pick_first(page)
    for width in (640, 390):
        page.set_viewport_size({"width": width, "height": 700})
        page.evaluate("scrollTo(0, 0)")
        expect(page.locator(".card").first).to_be_in_viewport(ratio=1)
        page.locator(".card").last.scroll_into_view_if_needed()
        expect(page.locator("#refine")).to_be_in_viewport(ratio=1)
        cut = "nodes => nodes.filter(node => node.scrollWidth > node.clientWidth).length"
        assert page.locator("html, .card :is(.id, figcaption)").evaluate_all(cut) == 0
    page.locator(".ratings button").first.click()
    page.click("#new-query")
    expect(page.locator("#earlier a")).to_be_visible()
    assert page.locator("#earlier :is(ul, a)").evaluate_all(cut) == 0


def test_an_empty_database_says_how_to_fill_it(visit):
    expect(visit().get_by_text("mtsindex load DB PATH")).to_be_visible()
