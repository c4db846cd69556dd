"""The rows of several segments in order of id, which does not depend on a database's history."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mtsindex.kernels.packed import Array
from mtsstore import Segment


class ById(NamedTuple):
    segments: Array  # positions among the segments given
    rows: Array
    ids: Array  # rising


def by_id(segments: Sequence[Segment], rows: Sequence[Array]) -> ById:
    """`rows[i]` are live rows of `segments[i]`, and there is at least one segment."""
    ids = np.concatenate([one.ids_at(its) for one, its in zip(segments, rows, strict=True)])
    owners = np.repeat(np.arange(len(rows)), [len(each) for each in rows])
    order = np.argsort(ids, kind="stable")
    return ById(owners[order], np.concatenate(rows)[order], ids[order])
