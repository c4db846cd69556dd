"""What the tests on a Dask cluster share."""

import dask.bag

from tests.support import generators

ITEMS = generators.generate("clustered", 1000)


def bag_of(series, partitions):
    return dask.bag.from_sequence(series, npartitions=partitions)


def segment_files(path):
    return sorted(file.name for file in path.glob("segments/*"))
