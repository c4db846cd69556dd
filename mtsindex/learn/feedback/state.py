"""The settings and rounds that loop.py remembers, and their form in JSON."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

import xxhash

from mtsindex.database import Database
from mtsindex.database.saved_filters import filter_from_json, filter_to_json
from mtsindex.database.searching import Where
from mtsindex.errors import InputError, InputTypeError
from mtsindex.measures.base import Measure
from mtsindex.measures.registry import measure_from_whole_json, whole_json
from mtsindex.runtime.arrays import Array
from mtsindex.series.inputs import as_series
from mtsindex.series.inputs.options import is_whole, one_of, true_or_false, whole_number

Id: TypeAlias = int | str

STRATEGIES = ("explore", "paper")
TOP_RATING = 3
_FORMAT = "mtsindex feedback 1"


class Settings(NamedTuple):
    strategy: str
    k: int
    where: Where
    learn_band: bool
    refine_query: bool

    def checked(self) -> "Settings":
        """The filter is left to the search that uses it."""
        one_of("strategy", self.strategy, STRATEGIES)
        return self._replace(
            k=whole_number("k", self.k, 1),
            learn_band=true_or_false("learn_band", self.learn_band),
            refine_query=true_or_false("refine_query", self.refine_query),
        )


class Round(NamedTuple):
    """One page, and what led to it."""

    ratings: dict[Id, int]  # given since the round before
    query: Array
    measure: Measure
    ranked: tuple[Id, ...] = ()  # the page, then the further items that the next round starts from


def checked_id(id: Any) -> Id:
    if not is_whole(id) and not isinstance(id, str):
        raise InputTypeError(f"An id is a whole number or a string, not {id!r}.")
    return str(id) if isinstance(id, str) else int(id)


def checked_ratings(ratings: Any) -> dict[Id, int]:
    """From a dict, or from a pandas Series indexed by id."""
    if not hasattr(ratings, "items"):
        raise InputTypeError(
            f"Ratings are a dict from id to 0, 1, 2 or 3, not a {type(ratings).__name__}. "
            "For a list in page order, pass dict(zip(loop.hits.ids, ratings))."
        )
    checked = {}
    for id, rating in ratings.items():
        if not is_whole(rating) or not 0 <= rating <= TOP_RATING:
            raise (InputError if is_whole(rating) else InputTypeError)(
                f"The rating of {checked_id(id)!r} is {rating!r}. "
                "Give 0 for not relevant, or 1, 2 or 3 for more and more relevant."
            )
        checked[checked_id(id)] = int(rating)
    return checked


def to_json(db: Database, settings: Settings, rounds: list[Round]) -> str:
    """Ratings are pairs, since the keys of a JSON object cannot be integers."""
    written = [
        {
            "ratings": list(this.ratings.items()),
            "query": None if at and this.query is rounds[at - 1].query else this.query.tolist(),
            "measure": (
                None
                if at and this.measure == rounds[at - 1].measure
                else _measure_to_json(db, this.measure)
            ),
            "ranked": this.ranked,
        }
        for at, this in enumerate(rounds)
    ]
    options = settings._replace(where=filter_to_json(settings.where))._asdict()
    return json.dumps({"format": _FORMAT, "settings": options, "rounds": written}, allow_nan=False)


def _digest(measure: Measure) -> str:
    return xxhash.xxh3_128_hexdigest(measure.to_bytes())


def _measure_to_json(db: Database, measure: Measure) -> dict[str, Any]:
    if not measure.has_json and measure == db.default_measure:
        return {"default": _digest(measure)}
    return whole_json(measure)


class _DefaultChangedError(Exception):
    """The text is sound, but its measure is gone."""


def _measure_from_json(default: Measure, saved: Any) -> Measure:
    match saved:
        case {"default": str(digest)}:
            if _digest(default) != digest:
                raise _DefaultChangedError
            return default
    return measure_from_whole_json(saved)


def from_json(db: Database, text: Any) -> tuple[Settings, list[Round]]:
    default = db.default_measure
    try:
        return _read(json.loads(text), default)
    except _DefaultChangedError:
        raise InputError(
            "This loop was saved under a default measure that the database no longer has. The "
            f"default is now {default!r}. Start a new search, or set the old default again."
        ) from None
    except (ValueError, TypeError, LookupError, RecursionError) as error:
        cause = f"it lacks {error}" if type(error) is KeyError else str(error).rstrip(".")
        raise InputError(
            f"This is not a saved feedback loop: {cause}. Pass the text that to_json() returned."
        ) from None


def _read(saved: Any, default: Measure) -> tuple[Settings, list[Round]]:
    if not isinstance(saved, Mapping) or saved.get("format") != _FORMAT:
        raise InputError(f"its format is not {_FORMAT!r}")
    settings = Settings(**saved["settings"]).checked()
    rounds: list[Round] = []
    for each in saved["rounds"]:
        ratings = checked_ratings(dict(each["ratings"]))
        unchanged = rounds and each["query"] is None
        query = rounds[-1].query if unchanged else as_series(each["query"])[0]
        unchanged = rounds and each["measure"] is None
        measure = rounds[-1].measure if unchanged else _measure_from_json(default, each["measure"])
        rounds.append(Round(ratings, query, measure, tuple(map(checked_id, each["ranked"]))))
    if not rounds:
        raise InputError("it has no rounds")
    return settings._replace(where=filter_from_json(settings.where)), rounds
