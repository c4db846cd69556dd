"""The items in fixture/version*.mts and the queries behind version*.json, for test_fixture.py.

The first SEALED items were added in one write and the rest in a second; then DELETED were deleted.
In format 2, some reached that state through sealed and unsealed appends, trims and updates. It also
has LOG, and a default measure. Never remake a fixture: it shows that existing databases still open.
"""

from datetime import UTC, date, datetime
from pathlib import Path

import numpy as np

import mtsindex as mts

FIXTURE = Path(__file__).parent / "fixture"
DATABASES = {version: FIXTURE / f"version{version}.mts" for version in (1, 2)}
SEALED, DELETED = 300, ["take-007", "take-120", "take-302"]
FILTERS = [None, {"label": "wave", "take": {"$gte": 100}}, {"day": {"$lt": date(2020, 1, 9)}}]
DEFAULT_MEASURE = mts.DTW(band=2)
LOG = mts.Item(  # its times were zoned, and the 1 was filled in
    "the-log",
    np.array([[0.0, 5, 7], [1, 6, 8], [10, 4, 9]]),
    None,
    {},
    np.array([0, 1, 10], "M8[s]").astype("M8[us]"),
)


def series_of(number):
    """Integer arithmetic and one division, so that it is the same on every machine."""
    places = np.arange(3 * (5 + number % 3)) + 31 * number
    values = (places**3 % 1009).reshape(-1, 3) / 7
    return values.astype(np.float32 if number % 2 else np.float64)


def item(number):
    values = series_of(number)
    metadata = {
        "take": number,
        "gain": number % 4 / 4,
        "who": "née" if number % 5 else None,
        "checked": number % 2 == 0,
        "day": date(2020, 1, 1 + number % 28),
        "at": datetime(2020, 1, 1, number % 24, tzinfo=UTC if number % 2 else None),
    }
    times = np.arange(len(values)).astype(("M8[ns]", "m8[s]", "f8")[number % 3])
    label = ("wave", 7, 0.5, None)[number % 4]
    return mts.Item(
        f"take-{number:03}", values, label, metadata, times if number % 10 < 3 else None
    )


def items():
    return [item(number) for number in range(SEALED + 4)]


def answers(db):
    return [
        {"ids": hits.ids.tolist(), "distances": hits.distances.tolist()}
        for measure in (mts.Eros(), mts.DTW(), mts.Euclidean())
        for where in FILTERS
        for hits in [db.search(series_of(500), 5, measure=measure, where=where)]
    ]
