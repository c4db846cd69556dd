"""The rating view's routes, for app.py."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from flask import Flask, Response, request
from werkzeug.exceptions import NotFound

import mtsindex as mts
from mtsindex.errors import InputError
from mtsindex.web import queries
from mtsindex.web.formats import csv_response
from mtsindex.web.guards import field, id_of, json_body, parsed
from mtsindex.web.rating.searches import Search, ratings_in
from mtsindex.web.rating.views import explanation_view, ratings_table, results_table, search_view
from mtsindex.web.recent import Recent


def add_rating_routes(app: Flask, db: mts.Database, upload_bytes: int) -> None:
    searches: Recent[Search] = Recent(lambda search: search.nbytes)

    @contextmanager
    def followed(token: str) -> Iterator[tuple[Search, Any]]:
        body, search = json_body(), searches.get(token)
        if search is None:
            raise NotFound("The server no longer holds this search. Reload the page.")
        with search.lock:
            search.follow(field(body, "history", list))
            yield search, body
        searches.put(token, search)

    @app.post("/api/searches")
    def start() -> dict[str, Any]:
        body, token = parsed(request.form.get("request", "")), secrets.token_urlsafe(16)
        query = _query(db, field(body, "query", dict), upload_bytes)
        search = searches.put(token, Search(db, query, field(body, "history", list, [])))
        return search_view(search) | {"token": token}

    @app.post("/api/searches/<token>/view")
    def view(token: str) -> dict[str, Any]:
        with followed(token) as (search, _):
            return search_view(search)

    @app.post("/api/searches/<token>/explanation")
    def explanation(token: str) -> dict[str, Any]:
        with followed(token) as (search, body):
            return explanation_view(search, db.get(id_of(field(body, "item", str))))

    @app.post("/api/searches/<token>/results.csv")
    def results(token: str) -> Response:
        with followed(token) as (search, body):
            return csv_response(results_table(search, ratings_in(body)))

    @app.post("/api/searches/<token>/loop.json")
    def saved_loop(token: str) -> Response:
        with followed(token) as (search, body):
            return Response(search.saved(ratings_in(body)), mimetype="application/json")

    @app.post("/api/ratings.csv")
    def ratings() -> Response:
        """Needs no search, so it works after the query or the measure has gone."""
        return csv_response(ratings_table(db, ratings_in(json_body())))


def _query(db: mts.Database, spec: dict[str, Any], upload_bytes: int) -> queries.Query:
    if not len(db):
        raise InputError("The database is empty. Add series with mtsindex load, then reload.")
    if "item" in spec:
        return queries.from_item(db, id_of(field(spec, "item", str)))
    if "drawing" in spec:
        points, channel = field(spec, "drawing", list), field(spec, "channel", int, 0)
        return queries.from_drawing(db, points, channel)
    if "file" not in request.files:
        raise InputError("There is no query. Pick an item, choose a file or draw a curve.")
    file = request.files["file"]
    name = file.filename or "upload"
    read = queries.read_upload(db, file.stream, name, field(spec, "options", str, ""), upload_bytes)
    number, channels = field(spec, "series", int, 1), field(spec, "channels", str, "")
    return queries.from_file(db, read, name, number, channels)
