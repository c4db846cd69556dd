"""The measures that `compare` tries."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from mtsindex.database.channels import channel_scales
from mtsindex.errors import InputError, InputTypeError
from mtsindex.learn.evaluation.labelled import Labelled
from mtsindex.measures.base import Measure
from mtsindex.measures.registry import BUILT_IN


class NamedMeasure(NamedTuple):
    name: str
    measure: Measure
    code: str  # how to write it, after "mts."


def usual_candidates(items: Labelled) -> list[NamedMeasure]:
    """Each measure's usual forms. Plain come before scaled and normalised ones, and win ties."""
    lengths = [part.lengths() for part in items.answers if part.lengths().items]
    differ = min(each.shortest for each in lengths) < max(each.longest for each in lengths)
    channels, found = items.corpus.layout.channels, []
    for kind in BUILT_IN:
        forms = kind.usual_forms(channels, differ)
        found += [NamedMeasure(repr(each), each, repr(each)) for each in forms]
        if channels > 1:  # with one, a scale changes no ranking
            scales = channel_scales(items.snapshot, items.corpus.threads)
            scaled = dataclasses.replace(forms[0], scale=scales)
            start = repr(forms[0])[:-1] + ("" if forms[0] == kind() else ", ") + "scale="
            found.append(NamedMeasure(start + "...)", scaled, start + "db.channel_scales())"))
    return sorted(found, key=lambda each: (bool(each.measure.normalize), bool(each.measure.scale)))


def given_candidates(measures: Any) -> list[NamedMeasure]:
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
    return [NamedMeasure(name, measure, repr(measure)) for name, measure in unique.items()]
