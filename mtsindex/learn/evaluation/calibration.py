"""`calibrate`: the distance past which a query should be answered with "none of these"."""

import math
from dataclasses import dataclass
from decimal import ROUND_CEILING, Context
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from mtsindex.database import Database
from mtsindex.database.item_queries import with_items
from mtsindex.database.saved_filters import filter_to_json
from mtsindex.database.searching import Where
from mtsindex.errors import InputError, option
from mtsindex.extras import optional
from mtsindex.learn.evaluation.holdout import Holdout, QueryBatch
from mtsindex.learn.evaluation.labelled import LabelledItems, sample_queries
from mtsindex.learn.evaluation.refitting import Refits
from mtsindex.measures.base import Measure
from mtsindex.runtime.arrays import Array, frozen
from mtsindex.search import driver
from mtsindex.search.hits import hits_of
from mtsindex.search.queries import as_queries, in_either_layout


class Curve(NamedTuple):
    """Both observed rates at each distance where one changes. They hold up to the next."""

    thresholds: Array
    false_accept: Array
    false_reject: Array


@dataclass(frozen=True, eq=False, repr=False)
class Calibration:
    """A threshold and its error rates, from `calibrate`.

    >>> c = mts.calibrate(db)
    >>> hits = db.search(series[0], measure=c.measure, max_distance=c.threshold, where=c.where)
    """

    measure: Measure  # with weights and length frozen, so that new items change no distance
    threshold: float
    false_accept: float  # on average, at most this share of new unknown queries get a hit
    observed_false_accept: float  # the share of those that were tried, which is lower
    false_reject: float  # the share of queries of a known class that get none
    mislabelled: float  # the share of queries of a known class that get a hit with a wrong label
    known_queries: int
    unknown_queries: int
    classes: int  # that stood in for unknown ones; 0 if `unknown` gave examples
    curve: Curve
    where: Where = None  # the items that the rates hold for; None if that is all of them

    def to_pandas(self) -> Any:
        """The curve as a DataFrame."""
        names = ("threshold", "false_accept", "false_reject")
        return optional("pandas", "io").DataFrame(dict(zip(names, self.curve, strict=True)))

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON. The measure is its `repr`, which has every digit."""
        curve = {name: values.tolist() for name, values in self.curve._asdict().items()}
        plain = {"measure": repr(self.measure), "curve": curve, "where": filter_to_json(self.where)}
        return vars(self) | plain

    def __repr__(self) -> str:
        tried = (
            f"{self.classes:,} classes" if self.classes else f"{self.unknown_queries:,} examples"
        )
        where = ", where=c.where" if self.where else ""
        return (
            f"Threshold {self.threshold:.6g} under {type(self.measure).__name__}\n"
            f"  {self.false_accept:6.1%} of unknown queries are accepted at most, on average "
            f"({self.observed_false_accept:.1%} in the {tried} tried)\n"
            f"  {self.false_reject:6.1%} of {self.known_queries:,} queries of a known class are "
            f"rejected, and {self.mislabelled:.1%} get a wrong label\n"
            f"To use it: db.search(query, measure=c.measure, max_distance=c.threshold{where})"
        )


def calibrate(
    db: Database,
    measure: Measure | None = None,
    *,
    false_accept: float | None = None,
    false_reject: float | None = None,
    unknown: Any = None,
    group: str | None = None,
    where: Where = None,
    queries: int | str = "auto",
    seed: int = 0,
) -> Calibration:
    """Find from the labels how near a hit must be for the query to be of a known class.

    Each item queries as known, with itself (or its `group`) left out. The unknown queries are the
    series in `unknown`, or else each item again, with its whole class left out. The threshold makes
    the two observed error rates as equal as they can be, or keeps one at or under the
    `false_accept` or `false_reject` that you give. A `false_accept` under 2 / (classes + 1), or
    1 / (examples + 1) with `unknown`, is refused. Other options are those of `precision_recall`.
    An `Embedding` is fitted again to these items, so search with the result's `measure`.

    >>> others = np.random.default_rng(1).normal(size=(99, 32, 3))
    >>> mts.calibrate(db, false_accept=0.05, unknown=others).false_accept <= 0.05
    True
    """
    targets = {"false_accept": false_accept, "false_reject": false_reject}
    given = {name: rate for name, rate in targets.items() if rate is not None}
    if len(given) > 1:
        accept, reject = map(option, given)
        raise InputError("Give " + accept + " or " + reject + ", not both: each fixes the other.")
    for name, rate in given.items():
        if isinstance(rate, bool) or not isinstance(rate, Real) or not 0 <= float(rate) < 1:
            wanted = "a share from 0 to under 1, like 0.05"
            raise InputError(option(name) + f" must be {wanted}, not {rate!r}.")
    items = LabelledItems(db, group, where)
    positions = sample_queries(items.eligible, queries, seed)
    fixed = items.corpus.bind(items.measure_or_default(measure)).measure
    holdout = Holdout(items, fixed)
    if refits := Refits.of(holdout):
        holdout = Holdout(items, refits.on_all())
    examples = None if unknown is None else _nearest_distances(holdout, unknown)

    if refits:
        known, left_out, is_wrong = _as_known(refits, items, positions)
        if examples is None:
            left_out = _as_unknown(refits, items, positions, known)
    else:
        ask = partial(_ask, items, as_unknown=examples is None)
        known, left_out, is_wrong = np.array(holdout.run(ask, positions)).T
    wrong, known = known[is_wrong > 0], np.sort(known[_answered(known)])
    if examples is None:
        answered = _answered(left_out)
        sample = _UnknownSample(left_out[answered], items.labels[positions][answered])
    else:
        sample = _UnknownSample(examples, None)
    thresholds = np.unique(np.concatenate([[0.0], known, sample.distances]))
    accepts, bounds = sample.rates(thresholds)
    rejects = (len(known) - known.searchsorted(thresholds, "right")) / len(known)
    if false_accept is not None:
        if bounds[0] > false_accept:
            raise sample.refusal(false_accept)
        at = np.lexsort((accepts, rejects, bounds > false_accept))[0]
    elif false_reject is not None:
        at = np.lexsort((rejects, accepts, rejects > false_reject))[0]
    else:
        at = np.lexsort((accepts + rejects, np.maximum(accepts, rejects)))[0]
    low, high = thresholds[at], thresholds[min(at + 1, len(thresholds) - 1)]
    middle = low + (high - low) / 2  # the same rates, with a margin on both sides
    threshold = float(middle if middle < high else low)
    return Calibration(
        measure=holdout.measure,
        threshold=threshold,
        false_accept=float(bounds[at]),
        observed_false_accept=float(accepts[at]),
        false_reject=float(rejects[at]),
        mislabelled=int(np.count_nonzero(wrong <= threshold)) / len(known),
        known_queries=len(known),
        unknown_queries=len(sample.distances),
        classes=sample.classes,
        curve=Curve(frozen(thresholds), frozen(accepts), frozen(rejects)),
        where=items.where,
    )


def _ask(items: LabelledItems, batch: QueryBatch, as_unknown: bool = False) -> list[Array]:
    """For each query: its nearest distance as known and as unknown, and if the hit is wrong."""
    known, left_out, is_wrong = results = np.full((3, len(batch.positions)), math.nan)
    matched = np.flatnonzero(items.relevant[batch.positions]).tolist()
    for at, found in zip(matched, batch.search(batch.all_items, 1, matched), strict=True):
        known[at] = found.distances[0]
        is_wrong[at] = items.labels[found.positions[0]] != batch.label
    left_out[is_wrong > 0] = known[is_wrong > 0]  # such a hit is the nearest of the others too
    if as_unknown and (remaining := np.flatnonzero(np.isnan(left_out)).tolist()):
        left_out[remaining] = _nearest_of_others(batch, remaining)
    return list(results.T)


def _as_known(refits: Refits, items: LabelledItems, positions: Array, labels: bool = True) -> Array:
    """What `_ask` gives, in three rows, under fits without the queries' groups."""
    results = np.empty((len(positions), 3))
    # Items outside a fit lie nearer to each other than a query will to the fitted ones. On eight
    # sets, searching them too reported 20% of false rejects where new queries met 27%.
    for fold, queries, at in refits.folds(positions, items.groups, hide=True, labels=labels):
        results[at] = fold.run(partial(_ask, fold.items), queries)
    return results.T


def _as_unknown(refits: Refits, items: LabelledItems, positions: Array, known: Array) -> Array:
    """Each query's distance to another class, under a fit without its class and its group."""
    distances = np.empty(len(positions))
    codes = [items.labels] if items.group is None else [items.labels, items.groups]
    for fold, queries, at in refits.folds(positions, *codes):
        distances[at] = fold.run(_nearest_of_others, queries)
    if refits.classes == 2:
        # A fit to one class has no class scores. They add at least as much to an unknown query's
        # squared distance as to a known one's.
        plain = _as_known(refits, items, positions, labels=False)[0]
        added = np.mean((known**2 - plain**2)[_answered(known)])
        distances = np.sqrt(distances**2 + max(added, 0))
    return distances


def _nearest_of_others(batch: QueryBatch, only: list[int] | None = None) -> list[float]:
    """The distance from each query to the nearest item with another label."""
    others = batch.search(batch.other_labels(), 1, only)
    return [min(found.distances, default=math.nan) for found in others]


def _nearest_distances(holdout: Holdout, unknown: Any) -> Array:
    layout, (unknown, _) = holdout.items.corpus.layout, with_items(holdout.items.snapshot, unknown)
    packed, _ = in_either_layout(as_queries, unknown, layout, holdout.measure)
    if not packed.items:
        raise InputError(option("unknown") + " is empty. Give series to reject, or leave it out.")
    batches = driver.search(holdout.plan, packed, driver.Request(1, math.inf, "auto"), hits_of)
    return np.array([hits.distances[0] for batch in batches for hits in batch])


def _answered(distances: Array) -> Array:
    if (missing := np.isnan(distances)).all():
        raise InputError(
            "A threshold needs queries that can find their own label, and ones that can find "
            "another. Ask for more " + option("queries=") + ", or add items."
        )
    return np.flatnonzero(~missing)


class _UnknownSample:
    """The unknown queries' nearest distances, as a sample of classes or else of single examples.

    A class's items tend to be accepted together, so they count as one draw. If k of n draws are
    accepted, a new one is accepted with probability at most (k + 1) / (n + 1): Angelopoulos et al.,
    "Conformal Risk Control" (2024). Stored classes are also each other's neighbours, so a new one
    is in the closest pair with probability 2 / (n + 1). For them the bound takes k + 2, which is
    checked by simulation and not proved.
    """

    def __init__(self, distances: Array, labels: Array | None) -> None:
        draws = np.arange(len(distances)) if labels is None else labels
        _, draw_of, sizes = np.unique(draws, return_inverse=True, return_counts=True)
        order = np.argsort(distances)
        self.distances, self._draws = distances[order], len(sizes)
        self.classes, self._margin = (0, 1) if labels is None else (len(sizes), 2)
        # Rounded, so that the parts of a whole class add up to exactly 1.
        self._accepted = np.append(0.0, np.cumsum(1 / sizes[draw_of[order]])).round(9)

    def rates(self, thresholds: Array) -> tuple[Array, Array]:
        """The observed false-accept rate at each threshold, and the bound for new queries."""
        accepted = self._accepted[self.distances.searchsorted(thresholds, "right")]
        return accepted / self._draws, np.minimum((accepted + self._margin) / (self._draws + 1), 1)

    def refusal(self, false_accept: float) -> InputError:
        (at_zero,), (lowest,) = self.rates(np.zeros(1))
        rounded_up = float(Context(3, ROUND_CEILING).create_decimal(str(lowest)))
        tried = f"{self._draws:,} {'classes' if self.classes else 'examples'}"
        text = f"With {tried}, " + option("false_accept", false_accept) + " cannot be promised. "
        if lowest < 1:
            text += "The lowest rate that can is " + option("false_accept", rounded_up) + ". "
        if at_zero:
            text += f"{at_zero:.1%} of the unknown queries are at distance 0 from an item with "
            return InputError(text + "another label. Remove those, or use another measure.")
        if not false_accept:
            return InputError(text + "No amount of data supports 0.")
        needed = f"at least {math.ceil(1 / false_accept) - 1:,} examples of what to reject"
        return InputError(text + f"For yours, give {needed} as " + option("unknown=") + ".")
