"""Holds each tab's feedback loop for app.py, up to a limit on their number and memory."""

import secrets
import threading
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from werkzeug.exceptions import NotFound

import mtsindex as mts
from mtsindex.errors import InputError
from mtsindex.web.guards import field, id_of
from mtsindex.web.queries import MAX_VALUES, Query

MAX_SEARCHES = 32
MAX_BYTES = 256_000_000
MAX_ROUNDS = 100
MAX_RATINGS = 2000


class Search:
    """A query, the settings that the page chose, and the loop that they give."""

    def __init__(self, db: mts.Database, query: Query, settings: dict[str, Any]) -> None:
        self.db, self.query, self.lock = db, query, threading.Lock()
        self.version = 0  # counts changes, so that a duplicated tab cannot rate a page it never saw
        self._start(settings, {})

    def change(self, settings: dict[str, Any], pending: dict[str, Any]) -> None:
        """Start again under other settings, with all ratings so far as the first round."""
        ratings = self.ratings_with(pending)
        self._start(settings, {id: rating for id, rating in ratings.items() if id in self.db})

    def rate(self, pending: dict[str, Any]) -> None:
        self.ratings_with(pending)
        if self.loop.round >= MAX_ROUNDS or self.nbytes > MAX_BYTES:
            raise InputError(
                "This search has as many rounds as the page can hold. "
                "Download the loop to go on in Python, or start a new search."
            )
        self.loop.rate({id_of(key): rating for key, rating in pending.items()})
        self.version += 1

    def undo(self) -> None:
        self.loop.undo()
        self.version += 1

    def ratings_with(self, pending: dict[str, Any]) -> dict[int | str, int]:
        """The loop's ratings, and on top of them those that it has not learned from yet."""
        if not all(type(rating) is int and 0 <= rating <= 3 for rating in pending.values()):
            raise InputError("A rating is 0 for not relevant, or 1, 2 or 3.")
        ratings = self.loop.ratings | {id_of(key): rating for key, rating in pending.items()}
        if pending and len(ratings) > MAX_RATINGS:
            raise InputError(f"A search holds up to {MAX_RATINGS:,} ratings. Start a new one.")
        return ratings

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

    def _start(self, settings: dict[str, Any], ratings: dict[int | str, int]) -> None:
        query, spec = self.query, dict(field(settings, "measure", dict))
        channels = field(spec, "channels", list, query.channels)
        if not channels or not all(each in query.channels for each in channels):
            raise InputError("Tick at least one channel, and only channels that the query has.")
        spec["channels"] = None if channels == list(range(query.values.shape[1])) else channels
        measure = mts.measure_from_json(spec | ({"normalize": True} if query.drawn else {}))
        length = getattr(measure, "length", None)
        if isinstance(length, int) and length * query.values.shape[1] > MAX_VALUES:
            raise InputError(f"A length of {length:,} is too much for the page. Use fewer steps.")
        loop = self.db.feedback(
            query.values,
            strategy=field(settings, "strategy", str, "explore"),
            measure=measure,
            where=None if query.item is None else {"id": {"$ne": query.item}},
        )
        first_band = loop.band
        if ratings:
            loop.rate(ratings)
        self.loop, self.measure, self.first_band = loop, measure, first_band
        self.version += 1


class Searches:
    """The most recently used searches, by a token that cannot be guessed."""

    def __init__(self) -> None:
        self._held: OrderedDict[str, Search] = OrderedDict()
        self._lock = threading.Lock()

    def add(self, search: Search) -> str:
        token = secrets.token_urlsafe(16)
        with self._lock:
            self._held[token] = search
        self._trim()
        return token

    @contextmanager
    def use(self, token: str) -> Iterator[Search]:
        with self._lock:
            if token not in self._held:
                raise NotFound("The server no longer holds this search. Start a new one.")
            self._held.move_to_end(token)
            search = self._held[token]
        with search.lock:
            yield search
        self._trim()

    def _trim(self) -> None:
        with self._lock:
            while len(self._held) > MAX_SEARCHES or (
                len(self._held) > 1 and sum(each.nbytes for each in self._held.values()) > MAX_BYTES
            ):
                self._held.popitem(last=False)
