"""The measures that `compare` tries."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from mtsindex.database.channels import channel_scales
from mtsindex.errors import InputError, InputTypeError
from mtsindex.learn.evaluation.labelled import Labelled
from mtsindex.measures.base import Measure
from mtsindex.measures.covariance.log_euclidean import LogEuclidean
from mtsindex.measures.covariance.spca import SPCA
from mtsindex.measures.covariance.wssvd import WSSVD
from mtsindex.measures.dtw.measure import DTW, Euclidean
from mtsindex.measures.eros.measure import Eros

_FAMILIES = (Eros(), LogEuclidean(), DTW(), Euclidean(), SPCA(), WSSVD(centered=True))
_ALSO_NORMALIZED = _FAMILIES[:4]


class NamedMeasure(NamedTuple):
    name: str
    measure: Measure
    code: str  # how to write it, after "mts."


def _plain(measure: Measure) -> NamedMeasure:
    return NamedMeasure(repr(measure), measure, repr(measure))


def usual_candidates(items: Labelled) -> list[NamedMeasure]:
    """Simplest first, which settles ties."""
    found = [_plain(measure) for measure in (*_FAMILIES, WSSVD())]
    lengths = [part.lengths() for part in items.answers if part.lengths().items]
    if min(each.shortest for each in lengths) < max(each.longest for each in lengths):
        found.append(_plain(DTW(length="mean")))
    if items.corpus.layout.channels == 1:  # where a scale changes no ranking
        return found + [_plain(type(each)(normalize=True)) for each in (DTW(), Euclidean())]
    scales = channel_scales(items.snapshot, items.threads)
    for measure in _FAMILIES:
        opening = repr(measure)[:-1] + ("" if measure == type(measure)() else ", ")
        scaled = dataclasses.replace(measure, scale=scales)
        found.append(
            NamedMeasure(f"{opening}scale=...)", scaled, f"{opening}scale=db.channel_scales())")
        )
    return found + [_plain(dataclasses.replace(each, normalize=True)) for each in _ALSO_NORMALIZED]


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
    return [NamedMeasure(name, measure, repr(measure)) for name, measure in dict(named).items()]
