"""Which measure suits a labelled database.

Metadata that nearest neighbours share with their queries, as those of one subject do.
"""

import textwrap
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from mtsindex.database import Database
from mtsindex.database.searching import Where
from mtsindex.errors import InputError
from mtsindex.extras import optional
from mtsindex.learn.evaluation.candidates import given_candidates, usual_candidates
from mtsindex.learn.evaluation.holdout import Trial
from mtsindex.learn.evaluation.labelled import MISSING, Labelled, sampled
from mtsindex.learn.evaluation.precision import LEVELS, PrecisionRecall, evaluate
from mtsindex.measures.base import Measure
from mtsindex.runtime.arrays import Array
from mtsindex.search import driver
from mtsindex.search.hits import hits_of
from mtsindex.search.queries import nearest_request
from mtsindex.series.inputs.options import checked_distance

_TIMED_QUERIES = 25
_WIDEST_NAME = 44
_LINE = 88
_ABOVE_CHANCE = 0.2


class Leak(NamedTuple):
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
        return self.scores.measure

    def summary(self) -> dict[str, Any]:
        return {
            "measure": self.name,
            "precision": self.scores.mean_precision,
            "error": self.scores.error,
            "seconds": self.seconds,
            "pruned": self.pruned,
        }


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """Rows by falling mean precision, then rising 1-NN error. Index it by place or by name."""

    rows: tuple[Row, ...]
    skipped: dict[str, str]  # why, for each measure that was not scored
    leaks: tuple[Leak, ...]  # metadata that most of the winner's nearest neighbours share

    @property
    def best(self) -> Measure:
        """The winner, ready for `measure=`."""
        return self.rows[0].measure

    @property
    def usage(self) -> str:
        return f"db.search(query, measure=mts.{self.rows[0].code})"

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
        lines += [textwrap.fill(note, _LINE, subsequent_indent="  ") for note in notes]
        return "\n".join([*lines, "To use the winner, which is also .best:", f"  {self.usage}"])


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

    By default it tries every measure, also with `scale=db.channel_scales()` and normalised.
    `measures` is a list of your own, or a dict that names them. One is skipped, with the reason,
    if it does not apply, is past a limit, or would take over `max_seconds` by a rough estimate
    that assumes no pruning.
    """
    budget = checked_distance("max_seconds", max_seconds)
    given = None if measures is None else given_candidates(measures)
    items = Labelled(db, group, where)
    positions = sampled(np.flatnonzero(items.relevant), queries, seed)
    timed = sampled(positions, _TIMED_QUERIES, seed)
    scored, skipped = [], {}
    for name, measure, code in given or usual_candidates(items):
        try:
            trial = Trial(items, measure)
            _check_cost(trial.unpruned_seconds * len(positions), budget)
        except InputError as refusal:
            skipped[name] = str(refusal)
            continue
        scores, nearest = evaluate(trial, positions)
        scored.append((Row(name, code, scores, *_search_cost(trial, timed)), nearest))
    if not scored:
        reasons = "".join(f"\n{name}: {why}" for name, why in skipped.items())
        raise InputError(f"No measure could be scored.{reasons}")
    scored.sort(key=lambda each: (-each[0].scores.mean_precision, each[0].scores.error))
    leaks = find_leaks(items, positions, scored[0][1])
    return Comparison(tuple(row for row, _ in scored), skipped, leaks)


def _check_cost(seconds: float, budget: float) -> None:
    if seconds > budget:
        raise InputError(
            f"It could take about {seconds:,.3g} s, and max_seconds is {budget:,g}. "
            "Raise that, or ask for fewer queries=."
        )


def _search_cost(trial: Trial, positions: Array) -> tuple[float, float]:
    """Seconds and the share pruned. Each query finds itself too, so it asks for one more."""
    request, seconds, pruned = nearest_request(LEVELS + 1, None, "auto"), [], []
    for position in positions[:, None]:
        query, start = trial.items.packed(position), perf_counter()
        ((hits,),) = driver.search(trial.plan, query, request, hits_of)
        seconds.append(perf_counter() - start)
        pruned.append(hits.stats.pruned)
    return float(np.median(seconds)), float(np.mean(pruned))


def find_leaks(items: Labelled, queries: Array, nearest: Array) -> tuple[Leak, ...]:
    """The fields shared by most neighbours, but not those that are constant or follow the label."""
    fields = [field for field in items.snapshot.fields() if field != items.group]
    if not fields:
        return ()
    labels, judged = items.labels, items.judged
    is_right = labels[nearest] == labels[queries]
    candidates = items.by_label.sizes[labels[nearest]] - is_right
    leaks = []
    for field, codes in zip(fields, items.field_codes(fields, judged), strict=True):
        values, has_value = codes[queries], codes[queries] != MISSING
        held = judged[codes[judged] != MISSING]
        keys = np.sort(labels[held] * len(labels) + codes[held])
        wanted = labels[nearest] * len(labels) + values
        alike = keys.searchsorted(wanted, "right") - keys.searchsorted(wanted) - is_right
        share = float(np.mean(has_value & (codes[nearest] == values)))
        chance = float(np.mean(has_value * alike / candidates))
        if share > 0.5 and share - chance >= _ABOVE_CHANCE:
            leaks.append(Leak(field, share, chance))
    return tuple(sorted(leaks, key=lambda leak: leak.chance - leak.share))
