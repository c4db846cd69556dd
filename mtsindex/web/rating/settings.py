"""Turns the settings form into a feedback loop, for searches.py, and says what the form offers."""

import dataclasses
import re
from typing import Any

import numpy as np

import mtsindex as mts
from mtsindex.errors import InputError
from mtsindex.measures.registry import is_stored
from mtsindex.web.guards import field
from mtsindex.web.queries import MAX_VALUES, Query

OWN = "own"  # stands for the database's own measure, which may have no JSON form
_USUAL_LENGTH = 512  # steps, beyond which learning a band would keep a person waiting
_MOST_LENGTH = 4096
_DRAWING_BAND = "25%"  # a hand places a peak only roughly


def first_settings(db: mts.Database, query: Query) -> dict[str, Any]:
    """Every query starts from these. DTW takes any number of channels, and can learn a band."""
    if _own_measure(db, query):
        return {"measure": {"name": OWN}}
    return {"measure": {"name": "DTW"} | ({"band": _DRAWING_BAND} if query.drawn else {})}


def choices(db: mts.Database, query: Query) -> dict[str, Any]:
    """What the form needs to know about each measure, by its name."""
    offered = {}
    if own := _own_measure(db, query):
        title = f"Stored: {type(own).__name__}"
        offered[OWN] = {"title": title, "options": [], "hasBand": own.has_band, "oneChannel": True}
    for name, kind in mts.measure_classes().items():
        options = _options_of(kind)
        # Measures without a `length` option ignore time order, so one channel shows them no shape.
        one_channel = kind.least_channels == 1 and "length" in options
        offered[name] = {
            "title": name,
            "options": options,
            "hasBand": kind.has_band,
            "oneChannel": one_channel,
        }
    return offered


def start_loop(
    db: mts.Database, query: Query, settings: dict[str, Any]
) -> tuple[mts.Feedback, dict[str, Any]]:
    """The loop, and the measure's options as the form should show them."""
    spec = field(settings, "measure", dict)
    if field(spec, "name", str) == OWN:
        measure = _own_measure(db, query)
        if measure is None:
            raise InputError("The database no longer has a measure of its own. Search again.")
    else:
        measure = _measure_from(db, query, spec)
        spec = mts.measure_to_json(measure)
    left_out = [] if query.item is None else [query.item]
    if query.drawn:
        # A constant channel normalises to zeros, which are nearer to a spike than most spikes are.
        left_out = db.search_within(np.zeros_like(query.values), 0, measure=measure).ids.tolist()
    loop = db.feedback(
        query.values,
        strategy=field(settings, "strategy", str, "explore"),
        measure=measure,
        where={"id": {"$nin": left_out}} if left_out else None,
    )
    return loop, spec


def _own_measure(db: mts.Database, query: Query) -> mts.Measure | None:
    """None too for a query that lacks channels or units."""
    whole = len(query.channels) == db.channels and not query.drawn
    return db.default_measure if whole and is_stored(db.default_measure) else None


def _options_of(kind: type[mts.Measure]) -> list[str]:
    return [each.name for each in dataclasses.fields(kind)]


def _measure_from(db: mts.Database, query: Query, spec: dict[str, Any]) -> mts.Measure:
    channels = field(spec, "channels", list, query.channels)
    if not channels or not all(each in query.channels for each in channels):
        raise InputError("Tick at least one channel, and only channels that the query has.")
    spec = spec | {"channels": None if channels == list(range(db.channels or 0)) else channels}
    if not re.fullmatch(r"[0-9]+|[0-9.]+%", str(spec.get("band", 0))):
        raise InputError("“First band” must be a share such as 10%, or a number of steps.")
    kind = mts.measure_classes().get(spec["name"])
    if kind and "length" in _options_of(kind):
        spec["length"] = _checked_length(db.info(), spec.get("length"))
    return mts.measure_from_json(spec | ({"normalize": True} if query.drawn else {}))


def _checked_length(info: mts.Info, length: Any) -> int:
    """Every item is resampled to it and cached, so a slip of the keys must not fill the memory."""
    useful = max(info.longest or 0, _USUAL_LENGTH)
    most = min(useful, _MOST_LENGTH, MAX_VALUES // (info.channels or 1))
    if length is None:
        return min(info.mean_length or 1, _USUAL_LENGTH, most)
    if type(length) is not int or not 1 <= length <= most:
        raise InputError(f"“Resample to” must be a whole number from 1 to {most:,}.")
    return length
