"""A search's results as a CSV file."""

import csv
import io
from typing import Any

from mtsindex.edge_tools.spreadsheet import header_with, safe_cell
from mtsindex.web.searches import Search
from mtsindex.web.views import score_name, stored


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
    return text.getvalue().encode("utf-8-sig", "backslashreplace")  # Excel needs the mark
