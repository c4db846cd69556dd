"""Metadata that nearest neighbours share with their queries, as those of one subject do."""

from typing import NamedTuple

import numpy as np

from mtsindex.kernels.packed import Array
from mtsindex.learn.labelled import MISSING, Labelled

_ABOVE_CHANCE = 0.2


class Leak(NamedTuple):
    field: str
    share: float  # of the queries, whose nearest neighbour has their value
    chance: float  # the same for a random item with that neighbour's label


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
