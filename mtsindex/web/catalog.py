"""The items to pick a query from, a page at a time."""

import re
from itertools import islice
from typing import Any

import mtsindex as mts
from mtsindex.web.traces import trace
from mtsindex.web.views import named

PAGE = 24
_THUMBNAIL_POINTS = 80


def catalog_page(
    db: mts.Database, text: str, after: int | str | None, channel: int
) -> dict[str, Any]:
    """Paging by the last id costs the same at the millionth item as at the first."""
    clauses: list[dict[str, Any]] = [] if after is None else [{"id": {"$gt": after}}]
    if text:
        tests = [{"$gte": text, "$lte": text + "\U0010ffff"}, *_as_number(text)]
        clauses.append({"$or": [{name: test} for name in ("id", "label") for test in tests]})
    items = db.items({"$and": clauses} if clauses else None)
    shown = [
        named(item.id, item.label)
        | {"trace": trace(item.values, [channel % item.values.shape[1]], _THUMBNAIL_POINTS)}
        for item in islice(items, PAGE)
    ]
    return {"items": shown, "more": next(items, None) is not None}


def _as_number(text: str) -> list[dict[str, Any]]:
    if re.fullmatch(r"-?[0-9]{1,19}", text) and -(2**63) <= int(text) < 2**63:
        return [{"$eq": int(text)}]
    return [{"$eq": float(text)}] if re.fullmatch(r"-?[0-9]{1,19}\.[0-9]+", text) else []
