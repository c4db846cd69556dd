"""Binding a measure to segments that other processes hold.

All that a measure takes from a segment, such as its sums of eigenvalues, it keeps in the source's
memo. So a copy of those few values can stand in for the segment, under any measure.
"""

import dataclasses
from collections.abc import Hashable, Iterable
from functools import partial
from typing import Any, TypeAlias, cast

import numpy as np

from mtsindex.inputs import Layout
from mtsindex.kernels.packed import Packed
from mtsindex.measures.base import Matcher, Measure
from mtsindex.measures.recent import recall, recalled
from mtsindex.measures.source import Corpus, Members, Source

Summary: TypeAlias = dict[Hashable, Any]

_NO_SERIES = cast(Packed, None)  # a measure that looks past the summary must fail, not see nothing


def summary_of(members: Members, measure: Measure, layout: Layout, threads: int) -> Summary:
    source, live = members

    def make() -> Summary:
        blank = dataclasses.replace(source, memo={})
        measure.bind(Corpus([Members(blank, live)], layout, threads))
        kept = recalled(blank.memo, live).items()
        # Arrays have an entry a row, and serve only to make the other values.
        return {key: value for key, value in kept if not isinstance(value, np.ndarray)}

    return recall(source.memo, ("summary", measure, layout), make, live)


def bound_to(summaries: Iterable[Summary], measure: Measure, layout: Layout) -> Matcher[Any]:
    """Just what `measure.bind` gives on the segments themselves."""
    return measure.bind(Corpus([_stand_in(summary) for summary in summaries], layout))


def _stand_in(summary: Summary) -> Members:
    source = Source(_NO_SERIES)
    for key in summary:
        recall(source.memo, key, partial(summary.get, key))
    return Members(source)
