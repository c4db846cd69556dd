"""The cost of `$in` with a million values."""

import numpy as np
import pytest

import mtsindex as mts
from benchmarks.report import times
from benchmarks.timing import timed

pytestmark = pytest.mark.costs

ITEMS = 200_000


def bench_a_million_values(report):
    wanted = list(range(0, 2_000_000, 2))
    with mts.open(None) as db:
        db.add(np.zeros((ITEMS, 2, 1)), metadata=[{"number": n} for n in range(ITEMS)])

        def first_id(field: str) -> int | str:
            return next(db.listing({field: {"$in": wanted[1:]}})).id

        by_id, by_metadata = timed(first_id, ["id"]), timed(first_id, ["number"])
    assert by_id.answers == by_metadata.answers == [2]
    name = "`$in` with a million values on metadata, against on ids"
    report.cost(name, by_metadata.seconds / by_id.seconds, times, at_most=3)
