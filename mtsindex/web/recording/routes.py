"""The recording view's routes, for app.py."""

import json
from typing import Any

from flask import Flask, Response, request

import mtsindex as mts
from mtsindex.errors import InputError
from mtsindex.web.formats import MOST_CHANNELS, csv_response, named
from mtsindex.web.guards import field, id_of, json_body
from mtsindex.web.recent import Recent
from mtsindex.web.recording.jobs import Jobs
from mtsindex.web.recording.summary import Summary
from mtsindex.web.recording.tasks import channels_in, stretch_in
from mtsindex.web.recording.times import as_numbers, time_kind

_MOST_POINTS = 1200
_MOST_RUNS = 10_000  # over all channels: writing them as JSON is much of a redraw's time


def add_recording_routes(app: Flask, db: mts.Database) -> None:
    summaries: Recent[Summary] = Recent(lambda summary: summary.nbytes)
    jobs = Jobs(db)

    @app.get("/api/recording")
    def recording() -> dict[str, Any]:
        """Reads the whole recording, so that a reload shows what was written since."""
        key = request.args.get("item", "")
        item = db.get(id_of(key), 0, 1)
        steps = summaries.put(key, Summary(db, item.id)).steps
        return named(item.id, item.label) | {"steps": steps, "timeKind": time_kind(item)}

    @app.post("/api/recording/extremes")
    def extremes() -> dict[str, Any]:
        body = json_body()
        key, channels = field(body, "item", str), channels_in(body, db)[:MOST_CHANNELS]
        summary = summaries.get(key) or summaries.put(key, Summary(db, id_of(key)))
        start, stop = stretch_in(body, summary.steps)
        points = min(max(field(body, "points", int), 1), _MOST_POINTS, _MOST_RUNS // len(channels))
        steps, times, low, high = summary.between(start, stop, points)
        return {
            "steps": steps.tolist(),
            "times": None if times is None else as_numbers(times).tolist(),
            "low": low[:, channels].T.tolist(),
            "high": high[:, channels].T.tolist(),
        }

    @app.post("/api/jobs")
    def poll() -> dict[str, Any]:
        task = json_body()
        key, summary = json.dumps(task), summaries.get(field(task, "item", str))
        if summary and key not in jobs:
            summary.check_unchanged()
        return jobs.poll(key, task)

    @app.post("/api/jobs/cancel")
    def cancel() -> dict[str, Any]:
        jobs.cancel(json.dumps(json_body()))
        return {}

    @app.post("/api/jobs/matches.csv")
    def matches() -> Response:
        if not (result := poll().get("result")):
            raise InputError("The server no longer holds these results. Run the job again.")
        columns = ["rank", "id", "label", "start", "stop", "start_time", "end_time", "value"]
        rows = [[each[name] for name in columns] for each in result["matches"]]
        return csv_response([[result["rankName"], *columns[1:-1], result["valueName"]], *rows])
