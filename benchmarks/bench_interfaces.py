"""Each interface beside the API calls that do the same job, on some of the wide shapes.

Every job is under Eros and on all cores. The command line is timed as a new process, as is the
script beside it; the others are warm. Dask has two workers, so the API's time is its floor only
for work that takes longer than a round trip to the scheduler.
"""

import json
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pytest

import mtsindex as mts
from benchmarks.bench_wide import CASES, generate
from benchmarks.interfaces import page_of
from benchmarks.report import duration
from benchmarks.timing import ROUNDS, Timed, timed_warm
from benchmarks.workspace import build
from mtsindex.dask import search_many
from mtsindex.sklearn import NearestNeighbors

pytestmark = pytest.mark.wide

SHAPES = [
    "100 items of 8 steps",
    "200 channels",
    "5,000 steps",
    "a million items of 16 steps",
    "k = 1,000",
    "20 distinct items",
    "8 to 256 steps",
]
BATCH = 100
PROGRAM = Path(sys.executable).with_name("mtsindex")
SCRIPT = """
import sys, mtsindex as mts
with mts.open(sys.argv[1], readonly=True) as db:
    db.search_many(mts.read(sys.argv[2]).series, int(sys.argv[3]))
"""


def rounds(work: Callable) -> Timed:
    return timed_warm(lambda _: work(), [None] * ROUNDS)


def output_of(*command) -> bytes:
    return subprocess.check_output([str(word) for word in command])


@pytest.mark.parametrize("name", SHAPES)
def bench_interfaces(workspace, report, client, name):
    case = CASES[name]
    items, queries, _ = generate(case)
    batch = [*queries, *items[: BATCH - len(queries)]]

    def beside(interface: str, ours: Timed, api: Timed) -> None:
        cell = f"{duration(ours.seconds)} / {duration(api.seconds)}"
        report.add("interfaces", {"Case": name}, {interface: cell})

    with workspace.scratch() as path:
        build(path, items)
        with mts.open(path, readonly=True) as db, page_of(db) as browser:
            api = rounds(lambda: db.search_many(batch, case.k))
            expected = api.answers[0]
            loop = rounds(lambda: db.feedback(items[0], where={"id": {"$ne": 0}}).hits)
            page = rounds(lambda: browser.search({"item": "0"}, "Eros"))
        ids, distances = (
            [getattr(hits, column).tolist() for hits in expected] for column in ("ids", "distances")
        )

        mts.write(mts.Collection(batch), file := path.with_name("queries.npz"))
        script = rounds(lambda: output_of(sys.executable, "-c", SCRIPT, path, file, case.k))
        command = rounds(lambda: output_of(PROGRAM, "search", path, file, "-k", case.k, "--json"))
        results = json.loads(command.answers[0])["results"]
        assert [[hit["id"] for hit in each["hits"]] for each in results] == ids
        assert [[hit["distance"] for hit in each["hits"]] for each in results] == distances
        beside("Command line", command, script)

        assert [int(hit["key"]) for hit in page.answers[0]["hits"]] == loop.answers[0].ids.tolist()
        beside("Page", page, loop)

        model = NearestNeighbors(case.k, n_jobs=-1).fit(items)
        estimator = rounds(lambda: model.kneighbors(batch))
        np.testing.assert_array_equal(estimator.answers[0], (distances, ids))
        beside("scikit-learn", estimator, api)

        cluster = rounds(lambda: search_many(client, path, batch, case.k))
        assert cluster.answers[0] == expected
        beside("Dask", cluster, api)


def bench_page_redraw(workspace, report):
    steps, rng = 10_000_000, np.random.default_rng(0)
    values = rng.standard_normal((steps, 6), np.float32).cumsum(axis=0)
    with workspace.scratch() as path, mts.open(path) as db, page_of(db) as browser:
        db.add([values], times=[np.datetime64("2024-05-01", "ms") + 20 * np.arange(steps)])

        def redraw(span: int) -> dict:
            start = int(rng.integers(steps - span + 1))
            view = {"item": "0", "channels": [*range(6)], "points": 1200}
            return browser.post("recording/extremes", view | {"start": start, "stop": start + span})

        assert np.max(redraw(steps)["high"], axis=1).tolist() == values.max(axis=0).tolist()
        zooms = [timed_warm(redraw, [steps >> halvings] * ROUNDS) for halvings in range(20)]
    name = "The page redraws 10,000,000 steps of 6 channels, at the slowest of 20 zooms, over HTTP"
    report.cost(name, max(each.seconds for each in zooms), duration, at_most=0.1)
