"""The responses of routes.py: a search and an explanation as JSON, and the results as a table."""

from typing import Any

import numpy as np

import mtsindex as mts
from mtsindex.errors import UnknownIdError
from mtsindex.io.spreadsheet import header_with
from mtsindex.runtime.arrays import Array
from mtsindex.web.formats import MOST_CHANNELS, named, trace
from mtsindex.web.rating.searches import Ratings, Search
from mtsindex.web.rating.settings import choices

_BAND_ROWS = 400


def stored(db: mts.Database, id: int | str) -> mts.Item | None:
    """None if another process has deleted the item since it was found."""
    try:
        return db.get(id)
    except UnknownIdError:
        return None


def score_name(loop: mts.Feedback) -> str:
    """With a negative, "explore" ranks by a ratio. On vectors it ranks by regression at once."""
    ratings = loop.ratings.values()
    scored = bool(ratings) if loop.measure.has_vectors else 0 in ratings
    return "score" if loop.strategy == "explore" and scored else "distance"


def _drawn(search: Search, values: Array) -> dict[str, Any]:
    shown = search.channels[:MOST_CHANNELS]
    return trace(values, shown, 800 if len(shown) <= 4 else 240, search.loop.measure.normalize)


def search_view(search: Search) -> dict[str, Any]:
    loop, query, ratings = search.loop, search.query, search.loop.ratings

    def hit_view(hit: mts.Hit) -> dict[str, Any]:
        item = stored(search.db, hit.id)
        return named(hit.id, hit.label) | {
            "distance": f"{hit.distance:.4g}",
            "rating": ratings.get(hit.id),
            "metadata": [[name, str(value)] for name, value in hit.metadata.items()],
            "trace": item and _drawn(search, item.values),
        }

    changed = not np.array_equal(loop.query, query.values)
    return {
        "done": loop.done,
        "rated": len(ratings),
        "relevant": sum(map(bool, ratings.values())),
        "strategy": loop.strategy,
        "measure": search.measure_options,
        "measures": choices(search.db, query),
        "scoreName": score_name(loop),
        "compared": search.channels,
        "shown": search.channels[:MOST_CHANNELS],
        "query": {
            "title": query.title,
            "note": query.note,
            "drawn": query.drawn,
            "channels": query.channels,
            "now": _drawn(search, loop.query),
            "first": _drawn(search, query.values) if changed else None,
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


def explanation_view(search: Search, item: mts.Item) -> dict[str, Any]:
    """Against the query or, under "explore", a relevant item if that is nearer."""
    loop, db, liked = search.loop, search.db, None
    why = mts.explain(loop.query, item.values, loop.measure)
    relevant = [id for id, rating in loop.ratings.items() if rating]
    if loop.strategy == "explore" and relevant:
        for hit in db.search(item.values, 1, measure=loop.measure, where={"id": {"$in": relevant}}):
            if hit.distance < why.distance:
                liked = str(hit.id)
                why = mts.explain(db.get(hit.id).values, item.values, loop.measure)
    return {
        "liked": liked,
        "reference": _drawn(search, why.query),
        "distance": f"{why.distance:.4g}",
        "exact": why.exact,
        "shares": why.channels.tolist(),
        "mainSteps": why.main_steps(),
    }


def results_table(search: Search, pending: Ratings) -> list[list[Any]]:
    """The current page, then every other rated item, which has no rank."""
    ratings, hits = search.loop.ratings | pending, search.loop.hits
    rows: list[tuple[list[Any], dict[str, Any]]] = [
        ([rank, hit.id, hit.label, hit.distance, ratings.pop(hit.id, None)], hit.metadata)
        for rank, hit in enumerate(hits, 1)
    ]
    for id, rating in sorted(ratings.items(), key=lambda each: -each[1]):
        if item := stored(search.db, id):
            rows.append(([None, id, item.label, None, rating], item.metadata))
    header = ["rank", "id", "label", score_name(search.loop), "rating"]
    names = sorted({name for _, metadata in rows for name in metadata})
    return [
        header_with(header, names),
        *(cells + [metadata.get(name) for name in names] for cells, metadata in rows),
    ]


def ratings_table(db: mts.Database, ratings: Ratings) -> list[list[Any]]:
    """A deleted item keeps its row, with no label."""
    labels = {item.id: item.label for item in db.listing({"id": {"$in": list(ratings)}})}
    return [["id", "label", "rating"], *([id, labels.get(id), x] for id, x in ratings.items())]
