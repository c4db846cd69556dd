"""`calibrate`: the distance past which a query should be answered with "none of these"."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from mtsindex.database import Database
from mtsindex.database.searching import Where
from mtsindex.errors import InputError, option
from mtsindex.extras import optional
from mtsindex.learn.evaluation.holdout import Holdout, QueryBatch
from mtsindex.learn.evaluation.labelled import LabelledItems, sample_queries
from mtsindex.measures.base import Measure
from mtsindex.measures.registry import measure_or_default
from mtsindex.runtime.arrays import Array, frozen


class Curve(NamedTuple):
    """Both rates at each distance where one changes. They hold up to the next."""

    thresholds: Array
    false_accept: Array
    false_reject: Array


@dataclass(frozen=True, eq=False, repr=False)
class Calibration:
    """A threshold and its error rates, from `calibrate`.

    >>> c = mts.calibrate(db)
    >>> hits = db.search(series[0], measure=c.measure, max_distance=c.threshold)
    """

    measure: Measure  # with weights and length frozen, so that new items change no distance
    threshold: float
    false_accept: float  # the share of queries of an unknown class that get a hit
    false_reject: float  # the share of queries of a known class that get none
    mislabelled: float  # the share of queries of a known class that get a hit with a wrong label
    known_queries: int
    unknown_queries: int
    classes: int  # that stood in for unknown ones; with few, `false_accept` is only a rough guide
    curve: Curve

    def to_pandas(self) -> Any:
        """The curve as a DataFrame."""
        names = ("threshold", "false_accept", "false_reject")
        return optional("pandas", "io").DataFrame(dict(zip(names, self.curve, strict=True)))

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON. The measure is its `repr`, which has every digit."""
        curve = {name: values.tolist() for name, values in self.curve._asdict().items()}
        return vars(self) | {"measure": repr(self.measure), "curve": curve}

    def __repr__(self) -> str:
        return (
            f"Threshold {self.threshold:.6g} under {type(self.measure).__name__}\n"
            f"  {self.false_accept:6.1%} of {self.unknown_queries:,} queries of an unknown class "
            "are accepted\n"
            f"  {self.false_reject:6.1%} of {self.known_queries:,} queries of a known class are "
            f"rejected, and {self.mislabelled:.1%} get a wrong label\n"
            f"The first rate rests on {self.classes:,} classes. Others may be harder to reject.\n"
            "To use it: db.search(query, measure=c.measure, max_distance=c.threshold)"
        )


def calibrate(
    db: Database,
    measure: Measure | None = None,
    *,
    false_accept: float | None = None,
    false_reject: float | None = None,
    group: str | None = None,
    where: Where = None,
    queries: int | str = "auto",
    seed: int = 0,
) -> Calibration:
    """Find from the labels how near a hit must be for the query to be of a known class.

    Each item queries twice: as known, with itself (or its `group`) left out, and as unknown, with
    its whole class left out too. The threshold makes the two error rates as equal as they can be,
    or keeps one at or under the `false_accept` or `false_reject` that you give. The other options
    are those of `precision_recall`.

    >>> mts.calibrate(db, false_accept=0.05).false_accept <= 0.05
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
    fixed = items.corpus.bind(measure_or_default(measure, items.corpus.layout.channels)).measure

    def ask(batch: QueryBatch) -> list[Array]:
        """For each query: its nearest distance as known and as unknown, and if the hit is wrong."""
        known, unknown, is_wrong = results = np.full((3, len(batch.positions)), math.nan)
        matched = np.flatnonzero(items.relevant[batch.positions]).tolist()
        for at, found in zip(matched, batch.search(batch.all_items, 1, matched), strict=True):
            known[at] = found.distances[0]
            is_wrong[at] = items.labels[found.positions[0]] != batch.label
        unknown[is_wrong > 0] = known[is_wrong > 0]  # such a hit is the nearest of the others too
        if remaining := np.flatnonzero(np.isnan(unknown)).tolist():
            others = batch.search(batch.other_labels(), 1, remaining)
            unknown[remaining] = [min(found.distances, default=math.nan) for found in others]
        return list(results.T)

    known, unknown, is_wrong = np.array(Holdout(items, fixed).run(ask, positions)).T
    wrong = known[is_wrong > 0]
    known, unknown = _sorted_without_nan(known), _sorted_without_nan(unknown)
    thresholds = np.unique(np.concatenate([[0.0], known, unknown]))
    accepts = unknown.searchsorted(thresholds, "right") / len(unknown)
    rejects = (len(known) - known.searchsorted(thresholds, "right")) / len(known)
    curve = Curve(frozen(thresholds), frozen(accepts), frozen(rejects))
    at = _best_point(curve, false_accept, false_reject)
    low, high = thresholds[at], thresholds[min(at + 1, len(thresholds) - 1)]
    middle = low + (high - low) / 2  # the same rates, with a margin on both sides
    threshold = float(middle if middle < high else low)
    return Calibration(
        measure=fixed,
        threshold=threshold,
        false_accept=float(accepts[at]),
        false_reject=float(rejects[at]),
        mislabelled=int(np.count_nonzero(wrong <= threshold)) / len(known),
        known_queries=len(known),
        unknown_queries=len(unknown),
        classes=len(np.unique(items.labels[positions])),
        curve=curve,
    )


def _sorted_without_nan(distances: Array) -> Array:
    present = np.sort(distances[~np.isnan(distances)])
    if not len(present):
        raise InputError(
            "A threshold needs queries that can find their own label, and ones that can find "
            "another. Ask for more " + option("queries=") + ", or add items."
        )
    return present


def _best_point(curve: Curve, false_accept: float | None, false_reject: float | None) -> int:
    _, accepts, rejects = curve
    if false_reject is not None:
        return int(np.lexsort((rejects, accepts, rejects > false_reject))[0])
    if false_accept is None:
        return int(np.lexsort((accepts + rejects, np.maximum(accepts, rejects)))[0])
    if accepts[0] > false_accept:
        target = option("false_accept", false_accept)
        raise InputError(
            "No threshold gives " + target + f": {accepts[0]:.1%} of the items are at "
            "distance 0 from one with another label. Remove those, or use another measure."
        )
    return int(np.lexsort((accepts, rejects, accepts > false_accept))[0])
