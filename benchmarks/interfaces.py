"""Drives the page and the command line as their users do, for the benchmarks of interfaces."""

import json
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from http.client import HTTPConnection
from pathlib import Path

from click.testing import CliRunner
from werkzeug.datastructures import FileStorage
from werkzeug.test import encode_multipart

import mtsindex as mts
from mtsindex.cli import main
from mtsindex.web.server import HOST, create_server

UPLOAD_BYTES = 10**8


class Page:
    """Sends the requests that the browser would."""

    def __init__(self, connection: HTTPConnection, address: str) -> None:
        self._connection, self._origin = connection, f"http://{HOST}:{connection.port}"
        self._api = f"{address.removeprefix(self._origin)}api"

    def post(self, route: str, body: dict) -> dict:
        return self._send(route, json.dumps(body), "application/json")

    def search(self, query: dict, measure: str, file: Path | None = None) -> dict:
        history = [{"settings": {"measure": {"name": measure}}}]
        form = {"request": json.dumps({"query": query, "history": history})}
        with file.open("rb") if file else nullcontext() as upload:
            boundary, body = encode_multipart(
                form | ({"file": FileStorage(upload)} if file else {})
            )
        return self._send("searches", body, f'multipart/form-data; boundary="{boundary}"')

    def job(self, **task) -> list[dict]:
        while "progress" in (outcome := self.post("jobs", task)):
            pass  # the server waits before it answers
        assert "result" in outcome, outcome
        return outcome["result"]["matches"]

    def _send(self, route: str, body: str | bytes, kind: str) -> dict:
        headers = {"Origin": self._origin, "Content-Type": kind}
        self._connection.request("POST", f"{self._api}/{route}", body, headers)
        response = self._connection.getresponse()
        assert response.status == 200, response.read()
        return json.load(response)


@contextmanager
def page_of(db: mts.Database) -> Iterator[Page]:
    server, address = create_server(db, 0, UPLOAD_BYTES)
    threading.Thread(target=server.run, daemon=True).start()
    with closing(server), closing(HTTPConnection(HOST, server.effective_port)) as connection:
        yield Page(connection, address)


def command(*words, stdin: bytes | None = None) -> list[dict]:
    """Run `mtsindex ... --json` in this process, and return each value that it wrote."""
    result = CliRunner().invoke(main, [*map(str, words), "--json"], stdin, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return [json.loads(line) for line in result.stdout.splitlines()]
