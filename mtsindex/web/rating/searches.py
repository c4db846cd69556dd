"""Keeps a feedback loop in step with the history that the browser sends, for routes.py."""

import threading
from typing import Any, TypeAlias

import mtsindex as mts
from mtsindex.errors import InputError
from mtsindex.web import recent
from mtsindex.web.guards import field, id_of
from mtsindex.web.queries import Query
from mtsindex.web.rating.settings import first_settings, start_loop

Ratings: TypeAlias = dict[int | str, int]

MAX_ROUNDS = 100
MAX_RATINGS = 2000
_FULL = "This search is as long as the page can hold. Save the loop, or start a new search."


class Search:
    """A query, and the loop that its latest history gives."""

    def __init__(self, db: mts.Database, query: Query, history: list[Any]) -> None:
        self.db, self.query, self.lock = db, query, threading.Lock()
        self.settings: dict[str, Any] | None = None
        self.follow(history)

    def follow(self, history: list[Any]) -> None:
        """Undo the rounds that `history` does not have, and take those that it adds."""
        settings, rounds = self._settings_and_rounds(history)
        if settings != self.settings:
            self.loop, self.measure_options = start_loop(self.db, self.query, settings)
            self.settings, self.first_band = settings, self.loop.band
            self._rounds: list[Ratings] = []
        while self._rounds != rounds[: len(self._rounds)]:
            self.loop.undo()
            self._rounds.pop()
        for ratings in rounds[len(self._rounds) :]:
            if self.nbytes > recent.MAX_BYTES:
                raise InputError(_FULL)
            self.loop.rate(ratings)
            self._rounds.append(ratings)

    def saved(self, pending: Ratings) -> str:
        """The loop as JSON, with `pending` as a last round, even if the search is full."""
        if live := {id: rating for id, rating in pending.items() if id in self.db}:
            self.loop.rate(live)
            self._rounds.append(live)  # the next `follow` undoes it
        return self.loop.to_json()

    @property
    def channels(self) -> list[int]:
        """Those that are compared."""
        return [int(each) for each in self.loop.measure.channels or self.query.channels]

    @property
    def nbytes(self) -> int:
        """About what the queries and bands of all rounds take. Only "paper" makes new queries."""
        queries = self.loop.round if self.loop.strategy == "paper" else 1
        bands = 40 * len(self.loop.band or ()) * self.loop.round
        return 3 * self.query.values.nbytes + queries * self.loop.query.nbytes + bands

    def _settings_and_rounds(self, history: list[Any]) -> tuple[dict[str, Any], list[Ratings]]:
        """New settings start a new loop, with all ratings so far as its first round."""
        settings, rounds = first_settings(self.db, self.query), []
        for entry in history:
            rounds.append(ratings_in(entry))
            if "settings" in entry:
                settings, rounds = field(entry, "settings", dict), [_merged(rounds)]
        rated = _merged(rounds)
        if len(rounds) > MAX_ROUNDS or len(rated) > MAX_RATINGS:
            raise InputError(_FULL)
        live = {id for id in rated if id in self.db}
        kept = ({id: rating for id, rating in each.items() if id in live} for each in rounds)
        return settings, [each for each in kept if each]


def ratings_in(entry: Any) -> Ratings:
    ratings = field(entry, "ratings", dict, {})
    if not all(type(rating) is int and 0 <= rating <= 3 for rating in ratings.values()):
        raise InputError("A rating is 0 for not relevant, or 1, 2 or 3.")
    return {id_of(key): rating for key, rating in ratings.items()}


def _merged(rounds: list[Ratings]) -> Ratings:
    return {id: rating for each in rounds for id, rating in each.items()}
