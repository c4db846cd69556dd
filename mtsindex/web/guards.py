"""Checks requests for app.py (access token, origin, size, JSON fields), and reports errors."""

import json
import secrets
from typing import Any, TypeVar
from wsgiref.util import shift_path_info

from flask import Flask, Response, request
from werkzeug.exceptions import Forbidden, HTTPException, RequestEntityTooLarge

from mtsindex.errors import Error, InputError
from mtsindex.web.messages import in_page_terms

Kind = TypeVar("Kind")

FORM_BYTES = 500_000  # what a request may hold besides its file: Flask's limit for a form's field
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def _require_access_token(app: Flask, access_token: str) -> None:
    """Serve the app under /ACCESS_TOKEN/. A cookie would also be sent to every other local port."""
    routes = app.wsgi_app

    def under_first_segment(environ: dict[str, Any], start_response: Any) -> Any:
        shift_path_info(environ)
        return routes(environ, start_response)

    app.wsgi_app = under_first_segment  # type: ignore[method-assign]

    @app.before_request
    def refuse_other_tokens() -> None:
        if not secrets.compare_digest(request.script_root.encode(), f"/{access_token}".encode()):
            raise Forbidden(
                "Open the whole address that mtsindex serve printed when it last started."
            )


def guard(app: Flask, upload_bytes: int, access_token: str) -> None:
    _require_access_token(app, access_token)
    # A site can point its own name at 127.0.0.1, but its requests then carry that name as Host.
    app.config["TRUSTED_HOSTS"] = ["127.0.0.1", "localhost"]
    app.config["MAX_CONTENT_LENGTH"] = upload_bytes + FORM_BYTES

    @app.before_request
    def refuse_other_sites() -> None:
        own, origin = f"http://{request.host}", request.headers.get("Origin")
        foreign = origin != own and (origin is not None or request.method not in ("GET", "HEAD"))
        # A plain GET, such as an image's, has no Origin. A link to the page itself is welcome.
        site = request.headers.get("Sec-Fetch-Site", "none")
        if foreign or (site not in ("none", "same-origin") and request.path != "/"):
            raise Forbidden(f"Only the page at {own} may send this request.")

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @app.errorhandler(Error)
    def library_error(error: Error) -> tuple[dict[str, str], int]:
        return {"error": in_page_terms(error)}, 400

    @app.errorhandler(RequestEntityTooLarge)
    def too_large(_: RequestEntityTooLarge) -> tuple[dict[str, str], int]:
        return {"error": over_the_limit("The upload", upload_bytes)}, 413

    @app.errorhandler(HTTPException)
    def http_error(error: HTTPException) -> tuple[dict[str, str | None], int]:
        return {"error": error.description}, error.code or 500


def over_the_limit(what: str, upload_bytes: int) -> str:
    return (
        f"{what} is larger than the limit of {upload_bytes / 1e6:g} MB. Send one series, "
        "or start mtsindex serve with a higher --max-upload."
    )


def parsed(text: str | bytes) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise InputError("The request is not valid JSON. Reload the page.") from None


def json_body() -> Any:
    request.max_content_length = FORM_BYTES
    return parsed(request.get_data())


def field(body: Any, name: str, kind: type[Kind], default: Kind | None = None) -> Kind:
    """`body[name]`, which is required unless there is a default."""
    value = body.get(name, default) if isinstance(body, dict) else None
    if type(value) is not kind:
        raise InputError(f"The request needs {name!r}, as a {kind.__name__}. Reload the page.")
    return value


def key_of(id: int | str) -> str:
    return json.dumps(id)


def id_of(key: str) -> int | str:
    id = parsed(key)
    if isinstance(id, bool) or not isinstance(id, int | str):
        raise InputError(f"{key:.60} is not the key of an item. Reload the page.")
    return id
