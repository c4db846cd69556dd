"""The routes, which server.py serves. None of them writes to the database."""

import mimetypes
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from flask import Flask, Response, request
from werkzeug.exceptions import Conflict

import mtsindex as mts
from mtsindex.errors import InputError
from mtsindex.web import queries
from mtsindex.web.guards import FORM_BYTES, field, guard, id_of, parsed
from mtsindex.web.searches import Search, Searches
from mtsindex.web.views import (
    DEFAULT_MEASURE,
    abilities,
    items_page,
    overview,
    results_csv,
    search_view,
)


def create_app(db: mts.Database, upload_bytes: int, access_token: str) -> Flask:
    mimetypes.add_type("text/javascript", ".js")  # Windows' registry may say text/plain
    app, searches = Flask(__name__), Searches()
    guard(app, upload_bytes, access_token)

    @contextmanager
    def unchanged_search(token: str) -> Iterator[tuple[Search, Any]]:
        request.max_content_length = FORM_BYTES
        body = parsed(request.get_data())
        with searches.use(token) as search:
            if field(body, "version", int) != search.version:
                raise Conflict("Another tab has changed this search. Reload to see it.")
            yield search, body

    @app.get("/")
    def page() -> Response:
        return app.send_static_file("index.html")

    @app.get("/api/database")
    def database() -> dict[str, Any]:
        return overview(db, upload_bytes)

    @app.get("/api/items")
    def items() -> dict[str, Any]:
        text, after = request.args.get("text", ""), request.args.get("after")
        channel = request.args.get("channel", 0, int)
        return items_page(db, text, id_of(after) if after else None, channel)

    @app.post("/api/searches")
    def start() -> dict[str, Any]:
        body = parsed(request.form.get("request", ""))
        query = _query(db, field(body, "query", dict), upload_bytes)
        search = Search(db, query, _adapted(field(body, "settings", dict), query))
        return search_view(searches.add(search), search)

    @app.get("/api/searches/<token>")
    def resume(token: str) -> dict[str, Any]:
        with searches.use(token) as search:
            return search_view(token, search)

    @app.post("/api/searches/<token>/rate")
    def rate(token: str) -> dict[str, Any]:
        with unchanged_search(token) as (search, body):
            search.rate(field(body, "ratings", dict))
            return search_view(token, search)

    @app.post("/api/searches/<token>/undo")
    def undo(token: str) -> dict[str, Any]:
        with unchanged_search(token) as (search, _):
            search.undo()
            return search_view(token, search)

    @app.post("/api/searches/<token>/settings")
    def change(token: str) -> dict[str, Any]:
        with unchanged_search(token) as (search, body):
            search.change(field(body, "settings", dict), field(body, "ratings", dict, {}))
            return search_view(token, search)

    @app.post("/api/searches/<token>/results.csv")
    def results(token: str) -> Response:
        with unchanged_search(token) as (search, body):
            table = results_csv(search, field(body, "ratings", dict, {}))
            return Response(table, mimetype="text/csv")

    @app.post("/api/searches/<token>/loop.json")
    def saved_loop(token: str) -> Response:
        with unchanged_search(token) as (search, _):
            return Response(search.loop.to_json(), mimetype="application/json")

    return app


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
    read = queries.read_upload(file.stream, name, field(spec, "options", str, ""), upload_bytes)
    return queries.from_file(db, read, name, field(spec, "series", int, 1))


def _adapted(settings: dict[str, Any], query: queries.Query) -> dict[str, Any]:
    """Adapt the previous query's settings to this query, which may have other channels."""
    measure = dict(field(settings, "measure", dict))
    ticked = [each for each in field(measure, "channels", list, []) if each in query.channels]
    measure["channels"] = ticked or query.channels
    kind = mts.measure_classes().get(field(measure, "name", str))
    if len(measure["channels"]) == 1 and kind and not abilities(kind)["oneChannel"]:
        measure["name"] = DEFAULT_MEASURE
    return settings | {"measure": measure}
