"""A database in each released format still opens, answers and takes writes."""

import json
import shutil

import pytest
from numpy.testing import assert_array_equal

import mtsindex as mts
from tests.storage import fixture_contents as fixture


@pytest.mark.parametrize("version", fixture.DATABASES)
def test_the_committed_database_gives_the_recorded_answers(folder, version):
    shutil.copytree(fixture.DATABASES[version], folder)
    live = [item for item in fixture.items() if item.id not in fixture.DELETED]
    live += [fixture.LOG] * (version > 1)
    recorded = json.loads(fixture.DATABASES[version].with_suffix(".json").read_text())
    with mts.open(folder) as db:
        assert (db.info().segments, db.info().channel_names) == (2, ("x", "y", "z"))
        for _ in ("as committed", "compacted"):
            db.verify()
            for found, item in zip(db.items(), live, strict=True):
                assert (found.id, found.label, found.metadata) == (
                    item.id,
                    item.label,
                    item.metadata,
                )
                assert_array_equal(found.values, item.values, strict=True)
                assert_array_equal(found.times, item.times, strict=True)
            for found, expected in zip(fixture.answers(db), recorded, strict=True):
                assert found["ids"] == expected["ids"]
                assert found["distances"] == pytest.approx(expected["distances"], abs=1e-6)
            if version > 1:
                log = db.get(fixture.LOG.id)
                assert (log.zoned, log.filled.nonzero()) == (True, ([1], [0]))
                assert db.default_measure == fixture.DEFAULT_MEASURE
            db.compact()
