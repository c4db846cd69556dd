"""Checks the queries and options of a search, for database/ and Dask."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any, TypeVar

from mtsindex.errors import InputError, option
from mtsindex.measures.base import METHODS, Measure
from mtsindex.search.driver import Request
from mtsindex.series.inputs import Layout, as_collection
from mtsindex.series.inputs.options import checked_distance, one_of, whole_number
from mtsindex.series.packed import Packed

Checked = TypeVar("Checked")


def nearest_request(k: Any, max_distance: Any, method: Any) -> Request:
    if type(k) is not int or k < 1:  # the full check is slow
        k = whole_number("k", k, 1)
    limit = math.inf if max_distance is None else checked_distance("max_distance", max_distance)
    return Request(k, limit, one_of("method", method, METHODS))


def pairs_request(k: Any, within: Any) -> Request:
    if k is None and within is None:
        nearest = "Say which pairs you want: " + option("k") + " for each item's nearest, "
        within = option("within") + " for all pairs at or under a distance, or both."
        raise InputError(nearest + within)
    limit = math.inf if within is None else checked_distance("within", within)
    return Request(None if k is None else whole_number("k", k, 1), limit, "auto")


def within_request(distance: Any, method: Any) -> Request:
    return Request(None, checked_distance("distance", distance), one_of("method", method, METHODS))


def as_queries(
    queries: Any, layout: Layout | None, missing: str = "error"
) -> tuple[Packed, Layout]:
    return as_collection(queries, layout, what="query", missing=missing)


@lru_cache(16)
def _comparing_all(layout: Layout) -> Layout:
    return layout._replace(compared=range(layout.channels))


def in_either_layout(
    check: Callable[[Any, Layout | None], tuple[Checked, Layout]],
    given: Any,
    layout: Layout | None,
    measure: Any,
) -> tuple[Checked, Layout]:
    """Check queries that hold all the channels, or only those that the measure chooses.

    Returns them with the database's layout, or with their own if the database has none yet.
    """
    if layout is None:
        return check(given, None)
    whole = _comparing_all(layout)
    if getattr(measure, "channels", None) is None or not isinstance(measure, Measure):
        return check(given, whole)[0], layout
    if isinstance(given, Iterator):  # it may have to be read twice
        given = list(given)
    with suppress(InputError):  # finding the chosen channels takes time, and is seldom needed
        return check(given, whole)[0], layout
    chosen: Any = measure.by_position(layout).channels
    try:
        return check(given, layout._replace(compared=chosen))[0], layout
    except InputError as as_whole:
        names = layout.names and tuple(layout.names[channel] for channel in chosen)
        if len(chosen) == layout.channels:
            raise
        try:
            return check(given, _comparing_all(Layout(len(chosen), names, layout.every)))[0], layout
        except InputError as as_chosen:
            both = "With all channels: " + as_whole.message + "\nWith only the chosen channels: "
            raise InputError(both + as_chosen.message) from None
