"""The recording view, driven in a browser as a person would drive it."""

import multiprocessing
import re

import numpy as np
import pytest
from playwright.sync_api import expect

import mtsindex as mts
from tests.support.browser import (
    PATIENCE,
    downloaded_rows,
    drag,
    firefox,
    serving,
    visit,
)

pytestmark = pytest.mark.browser

STEPS, BURSTS, FAULT = 4000, [1000, 2200, 3400], 2800
TIMES = np.datetime64("2024-05-01T08:00:00") + np.arange(STEPS)
LOG = "#view=recording&item=%22log%22"


def generate_log():
    """Three like bursts in the flow, and a jump in the pressure."""
    values = np.random.default_rng(0).normal(0, 0.05, (STEPS, 2)) + np.array([0, 1013])
    for start in BURSTS:
        values[start : start + 100, 0] += 3 * np.sin(np.linspace(0, 4 * np.pi, 100))
    values[FAULT : FAULT + 60, 1] += 2
    return values


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    with mts.open(tmp_path_factory.mktemp("page") / "logs.mts") as db:
        log, names = generate_log(), ["flow", "<b>pressure"]
        ids, times = ["log", "=copy"], [TIMES, TIMES[:500]]
        db.add([log, log[800:1300]], ids=ids, times=times, channel_names=names)
        db.add([np.random.default_rng(1).standard_normal((150_000, 2))], ids=["noise"])
        yield db


@pytest.fixture(scope="module")
def address(db):
    with serving(db) as address:
        yield address


def choose(page, start, stop):
    drag(page, "#lanes", [(start / STEPS, 0.5), (stop / STEPS, 0.5)])


def found(page):
    expect(page.locator("#found-title")).not_to_have_text("Searching")
    assert page.is_visible("#download-matches"), page.text_content("#job-text")
    return downloaded_rows(page, "#download-matches")


def steps_in_view(page, count):
    expect(page.locator("#in-view")).to_contain_text(f"· {count:,} steps")


def test_drag_to_find_open_a_match_and_go_back(db, address, blank):
    page = visit(blank, address)
    page.locator(".tile", has_text="log").locator(".thumbnail").click()
    expect(page.locator("#in-view")).to_contain_text("2024-05-01 08:00:00 to 09:06:39")
    expect(page.locator("#axis")).to_contain_text("08:30")
    expect(page.locator("#lane-names")).to_contain_text("<b>pressure1012.8")
    page.get_by_role("checkbox", name="<b>pressure").uncheck()
    choose(page, 1000, 1100)
    rows = found(page)
    start, length = (int(page.input_value(f"[name={name}]")) for name in ("start", "length"))
    wanted = db.find(
        db.get("log", start, start + length).values,
        measure=mts.DTW(channels=[0], normalize=True),
        where={"id": "log"},
        exclude=("log", start, start + length),
    )
    assert [(int(x["start"]), float(x["distance"])) for x in rows] == [x[1:4:2] for x in wanted]
    assert sorted(wanted.starts[:2]) == pytest.approx(BURSTS[1:], abs=10)
    expect(page.locator("#timeline-marks .group-0")).to_have_count(10)

    page.locator("#matches button").first.click()
    steps_in_view(page, 7 * length)
    page.reload()
    steps_in_view(page, 7 * length)
    expect(page.locator("#lane-marks .open")).to_have_count(1)
    expect(page.get_by_role("checkbox", name="<b>pressure")).not_to_be_checked()
    page.click("#task-summary")
    expect(page.locator("#in-view")).to_contain_text("2024-05-01")  # the times have come
    page.click("#use-view")
    page.click("#run")
    assert [row["start"] for row in found(page)][:1] == [rows[0]["start"]]
    assert all(abs(int(x["start"]) - wanted[0].start) <= 3 * length for x in found(page))
    page.go_back()
    expect(page.locator("#matches li")).to_have_count(10)
    page.go_back()
    steps_in_view(page, STEPS)


def test_a_match_in_another_recording_opens_there(address, blank):
    page = visit(blank, address + LOG)
    page.click("#task-summary")
    page.get_by_label("Look in").select_option(label="All recordings")
    page.get_by_label("Until", exact=True).fill("noon")
    choose(page, 1000, 1100)
    expect(page.locator("#job-text")).to_contain_text("“Until”")
    page.get_by_label("Until", exact=True).fill("")
    page.click("#run")
    assert found(page)[0]["id"] == "'=copy"
    page.locator("#matches button").first.click()
    expect(page.locator("#recording-title")).to_have_text("=copy")
    expect(page.locator("#lane-marks .open")).to_have_count(1)
    expect(page.locator("#lane-marks .chosen")).to_have_count(0)


def test_zoom_and_pan(address, blank):
    page = visit(blank, address + LOG)
    page.keyboard.type("++")
    expect(page).to_have_url(re.compile("start=1500&stop=2500"))
    page.keyboard.press("ArrowRight")
    expect(page).to_have_url(re.compile("start=1750&stop=2750"))
    expect(page.locator("#lane-names")).not_to_contain_text("to 1015")  # the jump is out of view
    page.keyboard.down("Shift")
    drag(page, "#lanes", [(0.7, 0.5), (0.2, 0.5)])
    page.keyboard.up("Shift")
    expect(page.locator("#lane-names")).to_contain_text("to 1015")
    page.mouse.wheel(0, -5000)
    expect(page.locator("#in-view")).to_contain_text(re.compile("· [89] steps"))
    drag(page, "#timeline", [(0.1, 0.5), (0, 0.5)])
    expect(page.locator("#in-view")).to_contain_text("08:00:00 to")
    page.get_by_text("Motifs", exact=True).click()  # a tab must not keep the keys
    page.keyboard.press("0")
    steps_in_view(page, STEPS)
    expect(page.locator("#found")).to_be_hidden()


def test_appended_steps_show_after_a_reload_or_a_second_visit(db, address, blank):
    db.append("rolling", np.eye(1000, 2))
    page = visit(blank, address + "#view=recording&item=%22rolling%22")
    expect(page).to_have_url(re.compile("start=0"))
    db.append("rolling", np.eye(10, 2))
    page.reload()
    steps_in_view(page, 1010)
    page.click("#new-query")
    db.append("rolling", np.eye(10, 2))
    page.locator(".tile", has_text="rolling").locator(".thumbnail").click()
    steps_in_view(page, 1020)
    db.delete(["rolling"])


def test_motifs_discords_and_anomalies(db, address, blank):
    page = visit(blank, address + LOG)
    page.get_by_role("checkbox", name="<b>pressure").uncheck()
    options = {"measure": mts.Euclidean(channels=[0], normalize=True), "where": {"id": "log"}}
    page.get_by_text("Motifs", exact=True).click()
    page.get_by_label("Length").fill("100")
    page.click("#run")
    first = [int(row["start"]) for row in found(page) if row["motif"] == "1"]
    assert sorted(first) == pytest.approx(BURSTS, abs=20)
    page.get_by_text("Discords", exact=True).click()
    page.click("#run")
    assert [int(x["start"]) for x in found(page)] == mts.discords(
        db, 100, **options
    ).starts.tolist()
    page.get_by_role("checkbox", name="<b>pressure").check()
    page.get_by_text("Anomalies", exact=True).click()
    choose(page, 0, 2600)
    worst = found(page)[0]
    assert int(worst["start"]) < FAULT + 30 < int(worst["stop"])
    expect(page.locator("#matches li").first).to_contain_text("<b>pressure")


def test_a_long_job_shows_progress_and_can_be_cancelled(address, blank):
    page = visit(blank, address + "#view=recording&item=%22noise%22")
    page.get_by_text("Discords", exact=True).click()
    page.get_by_label("Length").fill("50")
    page.click("#run")
    expect(page.locator("#job-text")).to_contain_text("pairs of windows")
    working = len(multiprocessing.active_children())
    page.click("#cancel")
    expect(page.locator("#job-text")).to_have_text("Cancelled.")
    assert len(multiprocessing.active_children()) == working - 1


def test_the_main_path_in_firefox(address, tmp_path):
    with firefox(tmp_path) as browser:
        browser.timeout.implicit = PATIENCE / 1000

        def find(selector):
            return browser.find_element("css selector", f"body[aria-busy=false] {selector}")

        browser.navigate(address)
        find(".tile:nth-child(2) .thumbnail").click()
        lanes = find("#lanes:has(#lane-names .quiet:not(:empty))")
        start, stop = (round(lanes.rect["width"] * (x / STEPS - 0.5)) for x in (1000, 1100))
        mouse = browser.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})
        mouse.pointer_move(start, 0, origin=lanes).pointer_down()
        mouse.pointer_move(stop, 0, origin=lanes).pointer_up().perform()
        assert re.search("08:(36|56):", find("#matches button").text)
        find("#matches button").click()
        find("#lane-marks .open")
        find("#new-query").click()
        find("#picker:not([hidden]) .thumbnail").click()
        find(".card.current:focus").send_keys("3r")
        find("#undo:enabled")
        browser.refresh()
        assert find("#progress:not(:empty)").text == "1 relevant of 1 rated"
