"""The page's server, in process."""

import csv
import gzip
import io
import json
import socket
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, build_opener, url2pathname

import numpy as np
import pandas as pd
import pytest

import mtsindex as mts
from mtsindex.cli.gestures import generate_gestures
from mtsindex.io.spreadsheet import safe_cell
from mtsindex.plot.drawing import thinned
from mtsindex.web import recent
from mtsindex.web.app import create_app
from mtsindex.web.server import create_server
from tests.support.commands import run

NAMES = ["x", "y", "z", "vx", "vy", "vz"]
SERIES, LABELS = generate_gestures(60, seed=0)
LIMIT = 200_000
OTHERS = {"id": {"$ne": 0}}


class Tab:
    """Sends what the page sends."""

    def __init__(self, db):
        self.client = create_app(db, LIMIT, "key").test_client()
        self.client.environ_base["HTTP_ORIGIN"] = "http://localhost"

    def start(self, query, file=None, strategy="paper", **measure):
        settings = {"strategy": strategy, "measure": {"name": "DTW"} | measure}
        history = [{"settings": settings}]
        form = {"request": json.dumps({"query": query, "history": history})}
        if file:
            form["file"] = (io.BytesIO(file[1]), file[0])
        return self.client.post("/key/api/searches", data=form).json | {"history": history}

    def post(self, view, action, **body):
        path = f"/key/api/searches/{view['token']}/{action}"
        return self.client.post(path, json={"history": view["history"]} | body)

    def follow(self, view, history):
        return view | self.post(view, "view", history=history).json | {"history": history}

    def add(self, view, **entry):
        return self.follow(view, [*view["history"], entry])

    def items(self, **search):
        return self.client.get("/key/api/items", query_string=search).json


@pytest.fixture(scope="module")
def gestures():
    with mts.open(None) as db:
        db.add(SERIES, labels=LABELS, channel_names=NAMES)
        yield db


@pytest.fixture
def tab(gestures):
    return Tab(gestures)


def ids(view):
    return [json.loads(hit["key"]) for hit in view["hits"]]


def by_label(view):
    return {hit["key"]: 3 * (hit["label"] == LABELS[0]) for hit in view["hits"]}


def table(values, names, **options):
    return pd.DataFrame(values, columns=names).to_csv(index=False, **options).encode()


@pytest.mark.parametrize("strategy", ["paper", "explore"])
def test_rounds_and_undo_are_those_of_the_library(gestures, tab, strategy):
    loop = gestures.feedback(SERIES[0], strategy=strategy, measure=mts.DTW(), where=OTHERS)
    view = tab.start({"item": "0"}, strategy=strategy)
    for _ in range(2):
        assert ids(view) == loop.hits.ids.tolist()
        loop.rate({int(key): rating for key, rating in by_label(view).items()})
        view = tab.add(view, ratings=by_label(view))
    assert ids(view) == loop.hits.ids.tolist()
    assert view["query"]["now"]["lines"] == loop.query.T.tolist()
    assert [row[2] for row in view["band"]["rows"]] == loop.band.intervals()[1].tolist()
    assert mts.Feedback.from_json(gestures, tab.post(view, "loop.json").data).hits == loop.hits
    assert ids(tab.follow(view, view["history"][:-1])) == loop.undo().ids.tolist()


@pytest.mark.parametrize("name", ["Eros", "Euclidean"])
def test_another_measure_keeps_the_ratings(gestures, tab, name):
    view = tab.start({"item": "0"})
    settings = {"measure": {"name": name, "channels": [0, 2, 3]}}
    changed = tab.add(view, settings=settings, ratings=by_label(view))
    loop = gestures.feedback(
        SERIES[0], measure=getattr(mts, name)(channels=[0, 2, 3]), where=OTHERS
    )
    hits = loop.rate({int(key): rating for key, rating in by_label(view).items()})
    assert (ids(changed), changed["rated"], changed["band"]) == (hits.ids.tolist(), 10, None)


def test_a_drawing_searches_one_channel_by_shape(gestures, tab):
    curve = (1 + np.sin(np.linspace(0, 6 * np.pi, 90))) / 2
    view = tab.start({"drawing": curve.tolist(), "channel": 1}, strategy="explore")
    loop = gestures.feedback(curve, measure=mts.DTW(channels=["y"], normalize=True))
    assert (ids(view), view["shown"]) == (loop.hits.ids.tolist(), [1])
    assert np.std(view["hits"][0]["trace"]["lines"]) == pytest.approx(1)


def test_uploads_are_matched_to_the_channels(tab):
    gappy = SERIES[7].copy()
    gappy[5] = np.nan
    messy = table(SERIES[7][:, ::-1], [*map(str.upper, NAMES[::-1])], sep=";", decimal=",")
    array = io.BytesIO()
    np.save(array, np.stack([SERIES[3][:56], SERIES[7][:56]]))
    for name, data, query, shown in [
        ("a.csv", messy, {}, 6),
        ("a.csv.gz", gzip.compress(messy), {}, 6),
        ("a.csv", table(gappy, NAMES), {}, 6),
        ("a.csv", table(SERIES[7][:, [4, 0, 1]], ["vy", "x", "other"]), {}, 2),
        ("a.csv", messy.decode().encode("utf-16"), {"options": 'encoding="utf-16", decimal=,'}, 6),
    ]:
        view = tab.start(query, (name, data))
        assert (ids(view)[0], len(view["shown"])) == (7, shown)
    second = tab.start({"series": 2}, ("two.npy", array.getvalue()))
    assert second["query"]["now"]["lines"] == SERIES[7][:56].T.tolist()


def packed_zeros(format):
    file = io.BytesIO()
    if format == "npz":
        np.savez_compressed(file, X=np.zeros((1, LIMIT, 6)))
    else:
        pd.DataFrame({"x": np.zeros(LIMIT)}).to_parquet(file)
    return file.getvalue()


MISTAKES = {
    "No item has the id": ({"item": str(10**30)}, None),
    "not the key": ({"item": "1.5"}, None),
    "no query": ({}, None),
    "flat line": ({"drawing": [0.5, 0.5]}, None),
    "heights between": ({"drawing": [0, "1"]}, None),
    "no channel at": ({"drawing": [0, 1], "channel": 6}, None),
    "Rename the columns": ({}, ("a.csv", b"p,q\n1,2\n3,5\n2,1\n")),
    "has 2 channels": ({}, ("a.csv", b"1.5,2\n3,5\n2,1\n")),
    "needs 2 different channels": ({"channels": "x, 0"}, ("a.csv", b"1.5,2\n3,5\n2,1\n")),
    "empty.csv": ({}, ("empty.csv", b"")),
    "picture.png": ({}, ("picture.png", b"\x89PNG\xff\xfe")),
    "no series 2": ({"series": 2}, ("a.csv", table(SERIES[0], NAMES))),
    "not a reading option": ({"options": "rows"}, ("a.csv", b"1")),
    "no option 'colour'": ({"options": "colour=red"}, ("a.csv", b"1")),
    "option step": ({"options": "window=9, step=1"}, ("a.csv", b"1")),
    "a.gz cannot be unpacked": ({}, ("a.gz", b"plain")),
    "b.parquet cannot be unpacked": ({}, ("b.parquet", b"PAR1 and no more")),
    "The upload is larger": ({}, ("a.csv", b"1\n" * 2 * LIMIT)),
    "a.csv is larger": ({}, ("a.csv.gz", gzip.compress(b"1\n" * LIMIT))),
    "a.npz is larger": ({}, ("a.npz", packed_zeros("npz"))),
    "a.parquet is larger": ({}, ("a.parquet", packed_zeros("parquet"))),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_bad_query_gets_a_message(tab, message):
    assert message in tab.start(*MISTAKES[message])["error"]


@pytest.mark.parametrize(
    "entry",
    [
        {"ratings": {"1": 4}},
        {"ratings": {"{": 1}},
        {"ratings": {"1": "good"}},
        {"ratings": dict.fromkeys(map(str, range(2001)), 1)},
        {"settings": []},
        {"settings": {"measure": {"name": "Nope"}}},
        {"settings": {"measure": {"name": "own"}}},
        {"settings": {"measure": {"name": "DTW", "band": "wide"}}},
        {"settings": {"measure": {"name": "DTW", "length": 57330}}},
        {"settings": {"measure": {"name": "DTW", "channels": []}}},
        {"settings": {"measure": {"name": "Eros", "channels": [1]}}},
        {"settings": {"measure": {"name": "Eros"}, "strategy": "paper"}},
    ],
)
def test_a_refused_step_changes_nothing_and_speaks_no_python(tab, entry):
    view = tab.start({"item": "0"})
    response = tab.post(view, "view", history=[*view["history"], entry])
    assert (response.status_code, list(response.json)) == (400, ["error"])
    assert "mts." not in response.json["error"]
    assert tab.follow(view, view["history"]) == view


def test_a_result_is_explained_by_the_nearest_relevant_item(gestures, tab):
    view = tab.start({"item": "0"}, strategy="explore", name="Euclidean")
    liked = gestures.search(gestures.get(1), 1, measure=mts.Euclidean())[0]
    assert tab.post(view, "explanation", item="1").json["liked"] is None
    why = tab.post(tab.add(view, ratings={str(liked.id): 2}), "explanation", item="1").json
    assert (why["liked"], why["distance"]) == (str(liked.id), f"{liked.distance:.4g}")


def test_a_fitted_measure_is_rated_explained_and_saved(db):
    db.add(SERIES, labels=LABELS)
    db.set_default_measure(mts.learn_measure(db))
    tab, loop = Tab(db), db.feedback(db.get(0))
    view = tab.follow(tab.start({"item": "0"}), [])
    assert (view["measure"], ids(view)) == ({"name": "own"}, loop.hits.ids.tolist())
    loop.rate({int(key): rating for key, rating in by_label(view).items()})
    view = tab.add(view, ratings=by_label(view))
    assert ids(view) == loop.hits.ids.tolist()
    assert view["scoreName"] == "score"
    assert sum(tab.post(view, "explanation", item="1").json["shares"]) == pytest.approx(1)
    assert mts.Feedback.from_json(db, tab.post(view, "loop.json").data).hits == loop.hits


@pytest.mark.parametrize(
    ("method", "headers", "status"),
    [
        ("GET", {"Host": "127.0.0.1:9000"}, 200),
        ("GET", {"Host": "other.example"}, 400),
        ("GET", {"Host": "localhost.other.example"}, 400),
        ("GET", {"Origin": "http://other.example"}, 403),
        ("GET", {"Sec-Fetch-Site": "cross-site"}, 403),
        ("POST", {}, 403),
        ("POST", {"Origin": "null"}, 403),
        ("POST", {"Origin": "http://localhost:9000"}, 403),
    ],
)
def test_only_the_page_itself_is_answered(gestures, method, headers, status):
    path = "/key/api/database" if method == "GET" else "/key/api/searches"
    response = (
        create_app(gestures, LIMIT, "key").test_client().open(path, method=method, headers=headers)
    )
    assert response.status_code == status
    assert "default-src 'none'" in response.headers["Content-Security-Policy"]


@pytest.mark.parametrize("prefix", ["", "/", "/ke", "/keys", "/KEY", "/kéy", "/other/key"])
def test_no_route_answers_without_the_access_token(tab, prefix):
    search = tab.start({"item": "0"})["token"]
    for rule in tab.client.application.url_map.iter_rules():
        path = rule.rule.replace("<token>", search).replace("<path:filename>", "main.js")
        method = "POST" if "POST" in rule.methods else "GET"
        response = tab.client.open(f"http://localhost{prefix}{path}", method=method)
        assert (response.status_code, "key" in response.text) == (403, False)


def test_the_browser_passes_the_access_token_to_no_other_port(tab):
    with tab.client.get("/key", follow_redirects=True) as response:
        assert (response.status_code, response.request.url) == (200, "http://localhost/key/")
        assert "Set-Cookie" not in response.headers
        assert response.headers["Referrer-Policy"] == "same-origin"


def test_the_access_token_is_new_each_time_and_in_no_commands_arguments(db, monkeypatch):
    launched = []

    def launch(uri):
        page = Path(url2pathname(urlsplit(uri).path))
        assert sys.platform == "win32" or page.parent.stat().st_mode & 0o077 == 0
        launched.append((uri, page.read_text()))

    monkeypatch.setattr("click.launch", launch)
    monkeypatch.setattr("waitress.server.BaseWSGIServer.run", lambda server: server.close())
    db.add(SERIES[:3])
    line = f"serve '{db.info().path}' --port 0 --open"
    addresses = [run(line).stdout.split()[4] for _ in range(2)]
    tokens = [urlsplit(address).path.strip("/") for address in addresses]
    assert tokens[0] != tokens[1]
    for address, token, (uri, text) in zip(addresses, tokens, launched, strict=True):
        assert (len(token), token in uri, address in text) == (32, False, True)


def test_memory_for_searches_is_bounded(tab, monkeypatch):
    def held(view):
        return tab.post(view, "view").status_code == 200

    monkeypatch.setattr(recent, "MAX_ENTRIES", 2)
    first, second = tab.start({"item": "0"}), tab.start({"item": "1"})
    assert held(first)
    third = tab.start({"item": "2"})
    assert [held(first), held(second), held(third)] == [True, False, True]
    monkeypatch.setattr(recent, "MAX_BYTES", 100)
    last = tab.start({"item": "3"})
    assert [held(first), held(third), held(last)] == [False, False, True]
    assert "as long as" in tab.add(last, ratings={"1": 1})["error"]


def test_a_full_search_can_be_saved_as_its_message_advises(gestures, tab, monkeypatch):
    monkeypatch.setattr("mtsindex.web.rating.searches.MAX_ROUNDS", 2)
    view = tab.add(tab.start({"item": "0"}, strategy="explore"), ratings={"1": 1})
    assert "Save the loop" in tab.add(view, ratings={"2": 3})["error"]
    text = tab.post(view, "loop.json", ratings={"2": 3}).data
    assert mts.Feedback.from_json(gestures, text).ratings == {1: 1, 2: 3}
    assert tab.follow(view, view["history"]) == view


def test_the_catalog_pages_and_filters(db):
    names = [f"Run-{chr(97 + at // 26)}{chr(97 + at % 26)}" for at in range(60)]
    db.add(SERIES, ids=names, labels=[at % 20 for at in range(60)])
    db.add(SERIES[:2], ids=["A1", "z"], labels=["Wave", "run-A"])
    tab = Tab(db)
    pages = [tab.items(page=page) for page in range(3)]
    assert [item["id"] for page in pages for item in page["items"]] == ["A1", *names, "z"]
    assert [page["more"] for page in pages] == [True, True, False]
    for search, wanted in [
        ({"text": "1"}, [*names[1::20], "A1"]),
        ({"label": "1"}, names[1::20]),
        ({"text": "wAVE"}, ["A1"]),
        ({"text": "wav"}, []),
        ({"text": "RUN-a"}, ["z", *names[:23]]),
    ]:
        assert [item["id"] for item in tab.items(**search)["items"]] == wanted
    counts = dict(tab.client.get("/key/api/labels").json["labels"])
    assert counts == dict.fromkeys(map(str, range(20)), 3) | {"Wave": 1, "run-A": 1}


def test_an_empty_database_and_one_that_changes(db):
    tab = Tab(db)
    assert tab.client.get("/key/api/database").json["items"] == 0
    assert tab.items() == {"items": [], "more": False}
    assert "is empty" in tab.start({"drawing": [0, 1]})["error"]
    db.add(SERIES[:1])
    assert tab.start({"item": "0"})["hits"] == []
    db.add(SERIES[1:4])
    view = tab.start({"item": "0"})
    db.delete([gone := ids(view)[0]])
    assert tab.post(view, "view").json["hits"][0]["trace"] is None
    assert gone not in ids(tab.add(view, ratings={str(gone): 3, str(ids(view)[1]): 0}))


def test_the_download_keeps_text_as_text(db):
    labels = ["query", "=1+1", 'a;"b",\nc', -2, "é"]
    db.add(SERIES[:5], ids=["q", "@a", "b", "c", "d"], labels=labels, metadata=[{"=k": "+v"}] * 5)
    tab = Tab(db)
    view = tab.add(tab.start({"item": '"q"'}, strategy="explore"), ratings={'"d"': 2})
    text = tab.post(view, "results.csv", ratings={'"b"': 0}).data.decode("utf-8-sig")
    rows = list(csv.DictReader(io.StringIO(text)))
    assert [row["rank"] for row in rows] == ["1", "2", "3", ""]
    assert {row["id"]: (row["label"], row["rating"], row["'=k"]) for row in rows} == {
        "'@a": ("'=1+1", "", "'+v"),
        "b": (labels[2], "0", "'+v"),
        "c": ("-2", "", "'+v"),
        "d": ("é", "2", "'+v"),
    }


def test_safe_cell():
    for text in ["=A1", "+1", "-1", "@a", "\tx", "\rx", "  =A1", "＝A1"]:
        assert safe_cell(text) == "'" + text
    for value in ["", "a=b", -1, -0.5, None]:
        assert safe_cell(value) == value


def test_thinning_keeps_each_spike_in_its_place():
    values = np.zeros((100_003, 2))
    values[25_100, 0], values[-1, 1] = 9, -4
    _, thin = thinned(values, 200)
    assert (thin.shape, thin[:, 0].max(), thin[-1, 1]) == ((200, 2), 9, -4)
    assert thin[:, 0].argmax() in (50, 51)


def test_a_taken_port_gets_a_message(gestures):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(mts.Error, match="--port"):
        create_server(gestures, taken.getsockname()[1], LIMIT)


def test_the_command_serves_on_loopback_and_creates_nothing(db, tmp_path):
    db.add(SERIES[:3])
    command = [sys.executable, "-c", "from mtsindex.cli import main; main()", "serve", "--port=0"]
    refused = subprocess.run([*command, tmp_path / "absent"], capture_output=True, timeout=60)
    assert refused.returncode == 1
    assert b"mtsindex load" in refused.stderr
    assert not (tmp_path / "absent").exists()
    with subprocess.Popen([*command, db.info().path], stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().split()[4]
            assert address.startswith("http://127.0.0.1:")
            with build_opener(ProxyHandler({})).open(address + "api/database") as response:
                assert json.load(response)["items"] == 3
        finally:
            server.terminate()
