"""The database and a search, as the JSON that the page draws."""

import dataclasses
from typing import Any

import numpy as np

import mtsindex as mts
from mtsindex.errors import UnknownIdError
from mtsindex.web.fields import key_of
from mtsindex.web.queries import channel_names
from mtsindex.web.searches import Search
from mtsindex.web.traces import trace

MOST_CHANNELS = 32  # that are drawn
_BAND_ROWS = 400


def overview(db: mts.Database, upload_bytes: int) -> dict[str, Any]:
    info = db.info()
    return {
        "name": info.path.name if info.path else "In memory",
        "items": info.items,
        "channels": channel_names(db),
        "liveliest": int(np.argmax(info.variance_shares or [0])),
        "lengths": {"shortest": info.shortest, "mean": info.mean_length, "longest": info.longest},
        "measures": {
            name: [each.name for each in dataclasses.fields(measure)]
            for name, measure in mts.measure_classes().items()
        },
        "uploadBytes": upload_bytes,
    }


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
