"""The responses of app.py: the database, its items and a search as JSON, and results as CSV."""

import csv
import dataclasses
import io
import re
from itertools import islice
from typing import Any

import numpy as np

import mtsindex as mts
from mtsindex.errors import UnknownIdError
from mtsindex.io.spreadsheet import header_with, safe_cell
from mtsindex.plot.drawing import Array, normalized, thinned
from mtsindex.web.guards import key_of
from mtsindex.web.queries import channel_names
from mtsindex.web.searches import Search

DEFAULT_MEASURE = "DTW"  # it takes any number of channels, and ratings can teach it a band
MOST_CHANNELS = 32  # that are drawn
_BAND_ROWS = 400
PAGE = 24
_THUMBNAIL_POINTS = 80


def overview(db: mts.Database, upload_bytes: int) -> dict[str, Any]:
    info = db.info()
    return {
        "name": info.path.name if info.path else "In memory",
        "items": info.items,
        "channels": channel_names(db),
        "mostVariedChannel": int(np.argmax(info.variance_shares or [0])),
        "lengths": {"shortest": info.shortest, "mean": info.mean_length, "longest": info.longest},
        "measures": {name: abilities(kind) for name, kind in mts.measure_classes().items()},
        "defaultMeasure": DEFAULT_MEASURE,
        "uploadBytes": upload_bytes,
    }


def abilities(kind: type[mts.Measure]) -> dict[str, Any]:
    """What the settings form needs to know about a measure."""
    options = [each.name for each in dataclasses.fields(kind)]
    # Measures without a `length` option ignore time order, so one channel shows them no shape.
    one_channel = kind.least_channels == 1 and "length" in options
    return {"options": options, "hasBand": kind.has_band, "oneChannel": one_channel}


def named(id: int | str, label: Any) -> dict[str, Any]:
    return {"key": key_of(id), "id": str(id), "label": None if label is None else str(label)}


def stored(db: mts.Database, id: int | str) -> mts.Item | None:
    """None if another process has deleted the item since it was found."""
    try:
        return db.get(id)
    except UnknownIdError:
        return None


def score_name(loop: mts.Feedback) -> str:
    """Once it has a negative, "explore" ranks by a ratio of two distances."""
    return "score" if loop.strategy == "explore" and 0 in loop.ratings.values() else "distance"


def search_view(token: str, search: Search) -> dict[str, Any]:
    loop, query, ratings = search.loop, search.query, search.loop.ratings
    shown = search.channels[:MOST_CHANNELS]

    def drawn(values: Any) -> dict[str, Any]:
        return trace(values, shown, 800 if len(shown) <= 4 else 240, loop.measure.normalize)

    def hit_view(hit: mts.Hit) -> dict[str, Any]:
        item = stored(search.db, hit.id)
        return named(hit.id, hit.label) | {
            "distance": f"{hit.distance:.4g}",
            "rating": ratings.get(hit.id),
            "metadata": [[name, str(value)] for name, value in hit.metadata.items()],
            "trace": item and drawn(item.values),
        }

    changed = not np.array_equal(loop.query, query.values)
    return {
        "token": token,
        "version": search.version,
        "round": loop.round,
        "done": loop.done,
        "rated": len(ratings),
        "relevant": sum(map(bool, ratings.values())),
        "strategy": loop.strategy,
        "measure": mts.measure_to_json(search.measure),
        "scoreName": score_name(loop),
        "compared": search.channels,
        "shown": shown,
        "query": {
            "title": query.title,
            "note": query.note,
            "drawn": query.drawn,
            "channels": query.channels,
            "now": drawn(loop.query),
            "first": drawn(query.values) if changed else None,
        },
        "band": _band_view(loop.band),
        "firstBand": _band_view(search.first_band),
        "hits": [hit_view(hit) for hit in loop.hits],
    }


def _band_view(band: mts.Band | None) -> dict[str, Any] | None:
    """Rows are (step, first column, last column) of the cells that a warping path can use."""
    if band is None:
        return None
    (first, last), steps = band.intervals(), np.arange(len(band))
    rows = np.unique(np.linspace(0, len(band) - 1, _BAND_ROWS).round().astype(int))
    return {
        "length": len(band),
        "widest": int((last - steps).max()),
        "rows": np.column_stack([steps, first, last])[rows].tolist(),
    }


def trace(
    values: Array, channels: list[int], points: int, normalize: bool | str = False
) -> dict[str, Any]:
    """A line for each of `channels`, at the level and scale at which the measure compares it."""
    chosen = normalized(values[:, channels].astype(np.float64), normalize)
    return {"steps": len(values), "lines": thinned(chosen, points)[1].T.tolist()}


def items_page(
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


def results_csv(search: Search, pending: dict[str, Any]) -> bytes:
    """The current page, then every other rated item, which has no rank."""
    ratings, hits = search.ratings_with(pending), search.loop.hits
    rows: list[tuple[list[Any], dict[str, Any]]] = [
        ([rank, hit.id, hit.label, hit.distance, ratings.pop(hit.id, None)], hit.metadata)
        for rank, hit in enumerate(hits, 1)
    ]
    for id, rating in sorted(ratings.items(), key=lambda each: -each[1]):
        if item := stored(search.db, id):
            rows.append(([None, id, item.label, None, rating], item.metadata))
    header = ["rank", "id", "label", score_name(search.loop), "rating"]
    names = sorted({name for _, metadata in rows for name in metadata})
    table = [
        header_with(header, names),
        *(cells + [metadata.get(name) for name in names] for cells, metadata in rows),
    ]
    text = io.StringIO()
    # Quoted throughout, or a spreadsheet that splits at semicolons could start a cell mid-label.
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(map(safe_cell, row) for row in table)
    return text.getvalue().encode("utf-8-sig", "backslashreplace")  # Excel needs the BOM
