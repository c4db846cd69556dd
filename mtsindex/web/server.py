"""Serves app.py with Waitress on the loopback address, for `mtsindex serve`."""

import logging
import secrets
import socket
from typing import Any

import mtsindex as mts
from mtsindex.errors import InputError
from mtsindex.extras import optional

HOST = "127.0.0.1"


def create_server(db: mts.Database, port: int, upload_bytes: int) -> tuple[Any, str]:
    """A Waitress server that is listening, and the page's secret address. Call the server's `run`.

    If `port` is 0, it takes any free one.
    """
    waitress, access_token = optional("waitress", "web"), secrets.token_hex(16)
    app = optional("mtsindex.web.app", "web").create_app(db, upload_bytes, access_token)
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # it warns of every short wait
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise InputError(
            f"Cannot listen on port {port}: {error.strerror}. "
            "Choose another with --port, or any free one with --port 0."
        ) from error
    # Waitress stores a whole body before the app sees it, so it needs the limit too.
    limit = app.config["MAX_CONTENT_LENGTH"]
    server = waitress.create_server(app, sockets=[listener], max_request_body_size=limit)
    return server, f"http://{HOST}:{server.effective_port}/{access_token}/"
