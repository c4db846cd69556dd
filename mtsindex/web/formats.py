"""What all views send alike: items and lines as JSON, and tables as CSV."""

import csv
import io
from typing import Any

import numpy as np
from flask import Response

from mtsindex.io.spreadsheet import safe_cell
from mtsindex.plot.drawing import normalized, thinned
from mtsindex.runtime.arrays import Array
from mtsindex.web.guards import key_of

MOST_CHANNELS = 32  # that are drawn
THUMBNAIL_POINTS = 80


def named(id: int | str, label: Any) -> dict[str, Any]:
    return {"key": key_of(id), "id": str(id), "label": None if label is None else str(label)}


def trace(
    values: Array, channels: list[int], points: int, normalize: bool | str = False
) -> dict[str, Any]:
    """A line for each of `channels`, at the level and scale at which the measure compares it."""
    chosen = normalized(values[:, channels].astype(np.float64), normalize)
    return {"steps": len(values), "lines": thinned(chosen, points)[1].T.tolist()}


def csv_response(table: list[list[Any]]) -> Response:
    text = io.StringIO()
    # Quoted throughout, or a spreadsheet that splits at semicolons could start a cell mid-label.
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(map(safe_cell, row) for row in table)
    content = text.getvalue().encode("utf-8-sig", "backslashreplace")  # Excel needs the BOM
    return Response(content, mimetype="text/csv")
