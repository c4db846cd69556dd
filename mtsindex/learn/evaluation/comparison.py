"""`compare`: scores many measures by precision.py, times them, and warns of leaking metadata."""

import dataclasses
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from mtsindex.database import Database
from mtsindex.database.searching import Where
from mtsindex.errors import InputError, InputTypeError, Message, option
from mtsindex.extras import optional
from mtsindex.learn.evaluation.holdout import Holdout
from mtsindex.learn.evaluation.labelled import MISSING, LabelledItems, sample_queries
from mtsindex.learn.evaluation.precision import PrecisionRecall, evaluate
from mtsindex.learn.evaluation.ranks import LEVELS
from mtsindex.measures.base import Measure
from mtsindex.measures.registry import BUILT_IN
from mtsindex.runtime.arrays import Array
from mtsindex.search import driver
from mtsindex.search.hits import hits_of
from mtsindex.search.queries import nearest_request
from mtsindex.series.inputs.options import checked_distance

_TIMED_QUERIES = 25
_WIDEST_NAME, LINE = 44, 88  # characters, in the printed table
_ABOVE_CHANCE = 0.2  # how far a field's share must pass its chance to count as a leak

Named = tuple[str, Measure]


class Leak(NamedTuple):
    """A metadata field, such as the subject, that nearest neighbours share with their queries."""

    field: str
    share: float  # of the queries, whose nearest neighbour has their value
    chance: float  # the same for a random item with that neighbour's label


class Row(NamedTuple):
    """One measure's results. Time and pruning are those of a search for 10 neighbours."""

    name: str
    code: str  # the measure as Python, after "mts."
    scores: PrecisionRecall
    seconds: float  # the median, with caches warm
    pruned: float

    @property
    def measure(self) -> Measure:
        """The measure that was scored."""
        return self.scores.measure

    def summary(self) -> dict[str, Any]:
        """The printed columns, as plain values."""
        return {
            "measure": self.name,
            "precision": self.scores.mean_precision,
            "error": self.scores.error,
            "seconds": self.seconds,
            "pruned": self.pruned,
        }


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """Rows by falling mean precision, then rising 1-NN error. Index it by place or by name.

    >>> mts.compare(db, {"warped": mts.DTW()})["warped"].measure
    DTW()
    """

    rows: tuple[Row, ...]
    skipped: dict[str, str]  # why, for each measure that was not scored
    leaks: tuple[Leak, ...]  # metadata that most nearest neighbours share under the best measure

    @property
    def best(self) -> Measure:
        """The first row's measure, ready for `measure=`."""
        return self.rows[0].measure

    @property
    def usage(self) -> str:
        """The Python call that searches with the best measure."""
        code = "result.best" if self.best.fit_options else f"mts.{self.rows[0].code}"
        return f"db.search(query, measure={code})"

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def __contains__(self, key: object) -> bool:
        return any(key is row or key == row.name for row in self)

    def __getitem__(self, key: int | str) -> Row:
        if not isinstance(key, str):
            return self.rows[key]
        named = {row.name: row for row in self}
        if key not in named:
            why = self.skipped.get(key, f"The names are {list(named)}.")
            raise KeyError(f"{key} was not scored. {why}")
        return named[key]

    def to_pandas(self) -> Any:
        """A row for each measure: the printed columns, then `precision_1` to `precision_10`."""
        names = [f"precision_{level + 1}" for level in range(LEVELS)]
        return optional("pandas", "io").DataFrame(
            [row.summary() | dict(zip(names, row.scores.precision, strict=True)) for row in self]
        )

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON."""
        return {
            "best": self.rows[0].name,
            "usage": self.usage,
            "rows": [row.summary() | {"curve": row.scores.to_dict()["precision"]} for row in self],
            "skipped": dict(self.skipped),
            "leaks": [leak._asdict() for leak in self.leaks],
            **self.rows[0].scores.protocol(),
        }

    def __repr__(self) -> str:
        return "\n".join(
            [*self._table(), "To use the winner, which is also .best:", f"  {self.usage}"]
        )

    def _table(self) -> list[str]:
        names = [_shown(row.name) for row in self]
        width = max(map(len, [*names, "measure"]))
        lines = [f"{'measure':<{width}}  precision  1-NN error  ms a query  pruned"]
        lines += [
            f"{name:<{width}}  {row.scores.mean_precision:9.3f}  {row.scores.error:10.3f}  "
            f"{row.seconds * 1e3:10.2f}  {row.pruned:6.1%}"
            for name, row in zip(names, self, strict=True)
        ]
        notes = [f"Skipped {_shown(name)}: {why}" for name, why in self.skipped.items()]
        notes += [
            f"{share:.0%} of nearest neighbours share their query's {field!r}, where chance gives "
            f"{chance:.0%}. If real queries will come from a new {field!r}, these scores are too "
            f"good: compare again with group={field!r}."
            for field, share, chance in self.leaks
        ]
        lines += ["", self.rows[0].scores.describe_protocol()]
        return lines + [textwrap.fill(note, LINE, subsequent_indent="  ") for note in notes]


def _shown(name: str) -> str:
    text = name if name.isprintable() else repr(name)
    return text if len(text) <= _WIDEST_NAME else text[: _WIDEST_NAME - 3] + "..."


def compare(
    db: Database,
    measures: Iterable[Measure] | Mapping[str, Measure] | None = None,
    *,
    group: str | None = None,
    where: Where = None,
    queries: int | str = "auto",
    seed: int = 0,
    max_seconds: float = 3600,
) -> Comparison:
    """Score measures by `precision_recall` on the same queries, and time a search under each.

    By default it tries every built-in measure, also with `scale="auto"` and normalised.
    `measures` is a list of your own, or a dict that names them. One is skipped, with the reason,
    if it does not apply, is past a limit, or would take over `max_seconds` by a rough estimate
    that assumes no pruning.

    >>> best = mts.compare(db, [mts.Eros(), mts.DTW()]).best
    """
    budget = checked_distance("max_seconds", max_seconds)
    given = None if measures is None else _given_measures(measures)
    items = LabelledItems(db, group, where)
    positions = sample_queries(np.flatnonzero(items.relevant), queries, seed)
    rows, nearest, skipped = ranked(items, given or usual_measures(items), positions, seed, budget)
    return Comparison(rows, skipped, find_leaks(items, positions, nearest[0]))


def ranked(
    items: LabelledItems, measures: list[Named], positions: Array, seed: int, budget: float
) -> tuple[tuple[Row, ...], tuple[Array, ...], dict[str, str]]:
    """The rows, best first; the queries' nearest neighbours for each; and what was skipped."""
    timed = sample_queries(positions, _TIMED_QUERIES, seed)
    scored, skipped = [], dict[str, str]()
    for name, measure in measures:
        try:
            holdout = Holdout(items, measure)
            if (seconds := holdout.unpruned_seconds * len(positions)) > budget:
                cost = f"It could take about {seconds:,.3g} s, and " + option("max_seconds")
                advice = "Raise that, or ask for fewer " + option("queries=") + "."
                raise InputError(cost + f" is {budget:,g}. " + advice)
            scores, nearest = evaluate(holdout, positions)
        except InputError as error:
            skipped[name] = error.message
            continue
        scored.append((Row(name, repr(measure), scores, *_search_cost(holdout, timed)), nearest))
    if not scored:
        reasons = [f"\n{name}: " + why for name, why in skipped.items()]
        raise InputError(Message("No measure could be scored.", *reasons))
    scored.sort(key=lambda each: (-each[0].scores.mean_precision, each[0].scores.error))
    rows, neighbours = zip(*scored, strict=True)
    return rows, neighbours, skipped


def usual_measures(items: LabelledItems) -> list[Named]:
    """Each measure's usual forms. Plain come before scaled and normalised ones, and win ties."""
    lengths = [part.lengths() for part in items.eligible_rows if part.lengths().items]
    differ = min(each.shortest for each in lengths) < max(each.longest for each in lengths)
    channels, found = items.corpus.layout.channels, []
    for kind in BUILT_IN:
        forms = kind.usual_forms(channels, differ)
        if channels > 1:  # with one, a scale changes no ranking
            forms.append(dataclasses.replace(forms[0], scale="auto"))
        found += [(repr(each), each) for each in forms]
    return sorted(found, key=lambda each: (bool(each[1].normalize), bool(each[1].scale)))


def _given_measures(measures: Any) -> list[Named]:
    if isinstance(measures, Mapping):
        named = [(str(name), measure) for name, measure in measures.items()]
    else:
        is_many = isinstance(measures, Iterable) and not isinstance(measures, str)
        named = [(repr(measure), measure) for measure in (measures if is_many else [measures])]
    if not named:
        raise InputError("measures is empty. Leave it out to try the usual ones.")
    for _, measure in named:
        if not isinstance(measure, Measure):
            raise InputTypeError(
                f"measures must hold measures such as mts.Eros() or mts.DTW(), not {measure!r}."
            )
    unique: dict[str, Measure] = {}
    for name, measure in named:
        while unique.setdefault(name, measure) != measure:  # two functions may share a name
            name += "'"
    return list(unique.items())


def _search_cost(holdout: Holdout, positions: Array) -> tuple[float, float]:
    """Seconds and the share pruned. Each query finds itself too, so it asks for one more."""
    request, seconds, pruned = nearest_request(LEVELS + 1, None, "auto"), [], []
    for position in positions[:, None]:
        query, start = holdout.items.packed(position), perf_counter()
        ((hits,),) = driver.search(holdout.plan, query, request, hits_of)
        seconds.append(perf_counter() - start)
        pruned.append(hits.stats.pruned)
    return float(np.median(seconds)), float(np.mean(pruned))


def find_leaks(items: LabelledItems, queries: Array, nearest: Array) -> tuple[Leak, ...]:
    """The fields shared by most neighbours, but not those that are constant or follow the label."""
    fields = [field for field in items.snapshot.fields() if field != items.group]
    if not fields:
        return ()
    labels, eligible = items.labels, items.eligible
    is_right = labels[nearest] == labels[queries]
    classmates = items.by_label.sizes[labels[nearest]] - is_right
    leaks = []
    for field, codes in zip(fields, items.field_codes(fields, eligible), strict=True):
        values, has_value = codes[queries], codes[queries] != MISSING
        with_value = eligible[codes[eligible] != MISSING]
        keys = np.sort(labels[with_value] * len(labels) + codes[with_value])
        wanted = labels[nearest] * len(labels) + values
        alike = keys.searchsorted(wanted, "right") - keys.searchsorted(wanted) - is_right
        share = float(np.mean(has_value & (codes[nearest] == values)))
        chance = float(np.mean(has_value * alike / classmates))
        if share > 0.5 and share - chance >= _ABOVE_CHANCE:
            leaks.append(Leak(field, share, chance))
    return tuple(sorted(leaks, key=lambda leak: leak.chance - leak.share))
