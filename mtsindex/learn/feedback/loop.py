"""`Feedback`: a search that learns from ratings (the R-K band paper, section 3)."""

import dataclasses
from typing import Any, Self, cast

import numpy as np

from mtsindex.database import Database
from mtsindex.database.saved_filters import filter_from_json, filter_to_json
from mtsindex.database.searching import Where, plan_query
from mtsindex.errors import InputError, InputTypeError, UnknownIdError, option
from mtsindex.learn.bands.retrieval import band_from_ratings
from mtsindex.learn.feedback import state
from mtsindex.learn.feedback.averaging import average
from mtsindex.learn.feedback.exploring import rank_unrated, with_id_filter
from mtsindex.learn.feedback.regression import rank_by_regression
from mtsindex.learn.feedback.state import TOP_RATING, Id, Round, Settings, checked_ratings
from mtsindex.measures.base import Measure
from mtsindex.measures.dtw.band import Band, radius_of
from mtsindex.measures.dtw.measure import DTW
from mtsindex.runtime.arrays import Array, frozen
from mtsindex.search.hits import Hits

_LEAST_SEEDS = 3  # searches in a round of "explore", so that it always has items to rank


class Feedback:
    """A page of `k` hits that improves as you rate it. Get one from `db.feedback(query)`.

    "explore" shows only unrated items, ranked by d⁺ / (d⁺ + d⁻), their distances to the nearest
    positive and negative. `hits.distances` holds that ratio, or d⁺ until there is a negative.
    Under an `Embedding` it holds 1 minus the relevance that a regression on the ratings predicts.
    "paper" is the paper's Table 1: it starts at radius 0, averages each round's positives into the
    query, and shows the query's nearest items under DTW, rated or not.

    Under DTW both learn one band from all ratings, unless `learn_band` is False. With
    `refine_query=False` items are ranked by their distance to the first query alone.
    A loop serves one person: give each thread its own.

    >>> first_page = mts.Feedback(db, series[0], k=5).hits
    """

    def __init__(
        self,
        db: Database,
        query: Any,
        *,
        strategy: str = "explore",
        k: int = 10,
        measure: Measure | None = None,
        where: Where = None,
        learn_band: bool = True,
        refine_query: bool = True,
    ) -> None:
        if not isinstance(db, Database):
            raise InputTypeError("Pass the database first, or call db.feedback(query).")
        settings = Settings(strategy, k, None, learn_band, refine_query).checked()
        if strategy == "paper" and measure is None:
            measure = DTW()
        plan, packed, own = plan_query(db, query, measure, where)
        if own is not None:
            where = with_id_filter(where, "$nin", [own])
        values = frozen(packed.series(0).astype(np.float64))
        measure = plan.bound_measure.measure
        if measure.has_band and (learn_band or strategy == "paper"):
            measure = _with_first_band(db, values, cast(DTW, measure), strategy)
        self._db = db
        self._seen: set[Id] = set()  # these may be rated even if they were deleted since
        self._settings = settings._replace(where=filter_from_json(filter_to_json(where)))
        self._set_rounds([Round({}, values, measure)])

    @property
    def hits(self) -> Hits:
        """The current page."""
        return self._hits

    @property
    def round(self) -> int:
        """The number of the current page, counted from 1."""
        return len(self._rounds)

    @property
    def ratings(self) -> dict[Id, int]:
        """The latest rating of every item rated so far."""
        return _latest(self._rounds)

    @property
    def query(self) -> Array:
        """The current query as a read-only (time, channel) array. Only "paper" changes it."""
        return frozen(self._rounds[-1].query)

    @property
    def measure(self) -> Measure:
        """The current measure, with its band, weights and length fixed, for any other search."""
        return self._rounds[-1].measure

    @property
    def band(self) -> Band | None:
        """The current band, or None if the measure has no `Band`."""
        return _band_of(self.measure)

    @property
    def strategy(self) -> str:
        """Either "explore" or "paper"."""
        return self._settings.strategy

    @property
    def done(self) -> bool:
        """Whether there is no point in going on. Ratings are still accepted.

        For "explore", no unrated item is left. For "paper", every hit is rated, and either all
        are positive or the page is the same as the one before.
        """
        ratings, page = self.ratings, self._rounds[-1].ranked
        if not all(each in ratings for each in page):
            return False
        unchanged = self.round > 1 and page == self._rounds[-2].ranked
        return unchanged or all(ratings[each] for each in page)

    def rate(self, ratings: Any) -> Hits:
        """Learn from {id: rating} and return the next page. An error changes nothing.

        0 is not relevant, and 1 to 3 are more and more relevant. Any item may be rated, on the
        page or not, and its latest rating counts.

        >>> second_page = db.feedback(series[0]).rate({0: 3, 1: 0})
        """
        given = checked_ratings(ratings)
        if not given:
            raise InputError("There are no ratings. Rate at least one item, as in {id: 3}.")
        for each in given:
            if each not in self._seen and each not in self._db:
                raise UnknownIdError(
                    f"No item has the id {each!r}, so no rating was taken. Use the ids of "
                    "loop.hits as they are: 7 and '7' are different ids."
                )
        self._set_rounds([*self._rounds, self._next_round(given)])
        return self.hits

    def undo(self) -> Hits:
        """Take back the last call of `rate`, and return the page before it.

        >>> loop = db.feedback(series[0])
        >>> second_page, first_page = loop.rate({0: 3}), loop.undo()
        """
        if self.round == 1:
            raise InputError("There is nothing to undo: this is the first page.")
        self._set_rounds(self._rounds[:-1])
        return self.hits

    def to_json(self) -> str:
        """The options and every round, for `from_json`. Of the items it holds only ids.

        An `Embedding` takes a few megabytes, unless it is the database's default measure. Then only
        its digest is saved, and the loop can be resumed for as long as it stays the default.
        """
        return state.to_json(self._db, self._settings, self._rounds)

    @classmethod
    def from_json(cls, db: Database, text: str | bytes) -> Self:
        """Resume a saved loop, undo included. The page is the same unless the items changed.

        >>> loop = mts.Feedback.from_json(db, db.feedback(series[0]).to_json())
        """
        if not isinstance(db, Database):
            raise InputTypeError("Pass the database first: Feedback.from_json(db, text).")
        loop = cls.__new__(cls)
        loop._db, (loop._settings, rounds) = db, state.from_json(db, text)
        _, query, measure, _ = rounds[-1]
        plan_query(db, query, measure, loop._settings.where)  # checks all three
        loop._seen = {each for past in rounds for each in (*past.ranked, *past.ratings)}
        loop._set_rounds(rounds)
        return loop

    def __repr__(self) -> str:
        return f"<mtsindex.Feedback {self.strategy}, round {self.round}, {len(self.ratings)} rated>"

    def _next_round(self, given: dict[Id, int]) -> Round:
        """Lines 4 to 6 of Table 1."""
        _, query, measure, _ = self._rounds[-1]
        if not measure.has_band:  # only a band can be learned, and only DTW's query can move
            return Round(given, query, measure)
        ratings, whole = self.ratings | given, self._with_all_channels(query, measure)
        positives, negatives = self._examples(ratings)
        if self._settings.learn_band and positives and negatives:
            banded = cast(DTW, measure)
            band = band_from_ratings([whole, *positives.values()], negatives, measure=banded)
            measure = dataclasses.replace(banded, band=band)
        liked = {each: values for each, values in positives.items() if each in given}
        if self.strategy == "paper" and self._settings.refine_query and liked:
            weights = [TOP_RATING, *(given[each] for each in liked)]
            mean = average([whole, *liked.values()], weights, measure=measure, threads=1)
            query = mean if whole is query else mean[:, np.array(measure.channels)]
        return Round(given, query, measure)

    def _set_rounds(self, rounds: list[Round]) -> None:
        """Find the last round's page, and only then make `rounds` the loop's."""
        strategy, k, where, _, refine_query = self._settings
        given, query, measure, _ = rounds[-1]
        ratings = _latest(rounds)
        if strategy == "paper" and not _band_of(measure):
            problem = f" learns and averages under DTW, so it cannot use {measure!r}. Pass "
            dtw = option("measure", "DTW", text="measure=mts.DTW()")
            paper, explore = option("strategy", "paper"), option("strategy", "explore")
            raise InputTypeError(paper + problem + dtw + ", or use " + explore + ".")
        if strategy == "explore" and ratings:
            where = with_id_filter(where, "$nin", ratings)
        if strategy == "paper" or not (ratings and refine_query):
            hits = self._db.search(query, k, measure=measure, where=where)
        elif measure.has_vectors:
            hits = rank_by_regression(self._db, query, ratings, k, measure, where)
        else:
            liked, negatives = self._examples(ratings)
            positives = [self._with_all_channels(query, measure), *liked.values()]
            seeds = [values for each, values in liked.items() if each in given]
            older = [positives[0], *(values for each, values in liked.items() if each not in given)]
            extra = range(min(_LEAST_SEEDS - len(seeds), len(older)))
            seeds += [older[(len(rounds) * _LEAST_SEEDS + at) % len(older)] for at in extra]
            kept = rounds[-2].ranked if len(rounds) > 1 else ()
            hits = rank_unrated(self._db, positives, negatives, seeds, kept, k, measure, where)
        self._rounds = [*rounds[:-1], rounds[-1]._replace(ranked=tuple(hits.ids.tolist()))]
        self._hits = hits[:k]
        self._seen.update(self._rounds[-1].ranked, given)

    def _examples(self, ratings: dict[Id, int]) -> tuple[dict[Id, Array], list[Array]]:
        """The positives by id, and the negatives. Deleted items no longer count."""
        items = list(self._db.items({"id": {"$in": list(ratings)}}))
        positives = {item.id: item.values for item in items if ratings[item.id]}
        return positives, [item.values for item in items if not ratings[item.id]]

    def _with_all_channels(self, query: Array, measure: Measure) -> Array:
        """A query may hold only the measure's channels, but here it is used beside whole items."""
        channels = self._db.channels or query.shape[1]
        if query.shape[1] == channels:
            return query
        whole = np.zeros((len(query), channels))
        whole[:, np.array(measure.channels)] = query
        return whole


def _latest(rounds: list[Round]) -> dict[Id, int]:
    return {each: rating for past in rounds for each, rating in past.ratings.items()}


def _band_of(measure: Measure) -> Band | None:
    band = cast(DTW, measure).band if measure.has_band else None
    return band if isinstance(band, Band) else None


def _with_first_band(db: Database, query: Array, measure: DTW, strategy: str) -> Measure:
    """The length is fixed once, here: each new length would build a new cache of the database."""
    if isinstance(measure.band, Band):
        return measure
    resampling = dataclasses.replace(measure, length=measure.length or "mean")
    plan = plan_query(db, query, resampling, None)[0]
    length = plan.bound_measure.preparation.length or len(query)
    radius = 0 if strategy == "paper" else radius_of(measure.band, length)
    return dataclasses.replace(measure, band=Band.sakoe_chiba(length, radius), length=length)
