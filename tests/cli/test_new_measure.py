"""A new subclass of Measure reaches the command line and the page with no other change."""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import mtsindex as mts
from mtsindex.web.app import create_app
from tests.support.commands import answer, run

SERIES = np.random.default_rng(0).standard_normal((12, 20, 3)).cumsum(axis=1)


def use_a_new_measure(folder):
    @dataclass(frozen=True, repr=False)
    class Coarse(mts.Measure):
        steps: int = 8

        def bind(self, corpus):
            return mts.Euclidean(self.steps, channels=self.channels).bind(corpus)

    with mts.open(folder) as db:
        db.add(SERIES)
        wanted = db.search(SERIES[0], 4, measure=mts.Euclidean(5)).ids.tolist()[1:]
        line = f"search '{folder}' --id 0 -k 3 -m coarse --option steps=5"
        assert [hit["id"] for hit in answer(line)["results"][0]["hits"]] == wanted
        assert "under coarse --option steps=5" in run(line).stdout

        page = create_app(db, 10_000, "key").test_client()
        page.environ_base["HTTP_ORIGIN"] = "http://localhost"
        request = {
            "query": {"item": "0"},
            "history": [{"settings": {"measure": {"name": "Coarse", "steps": 5}}}],
        }
        view = page.post("/key/api/searches", data={"request": json.dumps(request)}).json
        assert [int(hit["id"]) for hit in view["hits"][:3]] == wanted
        listed = view["measures"]["Coarse"]
        assert ("steps" in listed["options"], listed["hasBand"]) == (True, False)


def test_a_new_measure_is_usable_from_the_command_line_and_the_page(tmp_path):
    """In its own process, since a subclass stays in `measure_classes()` once it is defined."""
    code = f"import sys, {__name__} as test; test.use_a_new_measure(sys.argv[1])"
    words = [sys.executable, "-c", code, tmp_path / "db"]
    subprocess.run(words, cwd=Path(__file__).parents[2], check=True)
