"""The app that server.py serves, and the picker's routes. No route writes to the database."""

import mimetypes
from typing import Any

from flask import Flask, Response, request

import mtsindex as mts
from mtsindex.web import catalog
from mtsindex.web.guards import guard
from mtsindex.web.rating.routes import add_rating_routes
from mtsindex.web.recording.routes import add_recording_routes


def create_app(db: mts.Database, upload_bytes: int, access_token: str) -> Flask:
    mimetypes.add_type("text/javascript", ".js")  # Windows' registry may say text/plain
    app = Flask(__name__)
    guard(app, upload_bytes, access_token)
    add_rating_routes(app, db, upload_bytes)
    add_recording_routes(app, db)

    @app.get("/")
    def page() -> Response:
        return app.send_static_file("index.html")

    @app.get("/api/database")
    def database() -> dict[str, Any]:
        return catalog.overview(db) | {"uploadBytes": upload_bytes}

    @app.get("/api/labels")
    def labels() -> dict[str, Any]:
        return catalog.label_counts(db)

    @app.get("/api/items")
    def items() -> dict[str, Any]:
        found = catalog.matching(db, request.args.get("text", ""), request.args.get("label"))
        page, channel = (request.args.get(name, 0, int) for name in ("page", "channel"))
        return catalog.items_page(db, found, page, channel)

    return app
