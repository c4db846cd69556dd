"""Loads on a cluster."""

from contextlib import closing
from typing import Any

from mtsindex.dask.building import ClusterLoad
from mtsindex.dask.files import FileSource
from mtsindex.dask.jobs import Jobs, shared_store
from mtsindex.dask.partitions import PartitionedSource, is_dask_collection
from mtsindex.database.handle import PathLike
from mtsindex.errors import InputTypeError
from mtsindex.io.reading import Loaded
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.progress import Progress
from mtsindex.series.inputs.gaps import check_missing_option


def add(
    client: Any,
    path: PathLike,
    source: Any,
    *,
    ids: Any = None,
    labels: Any = None,
    metadata: Any = None,
    times: Any = None,
    channel_names: Any = None,
    missing: str = "error",
    replace: bool = False,
    progress: Progress = False,
    **options: Any,
) -> Array:
    """Add to the database in the folder `path`, all or nothing, and return the ids in order.

    The workers read `source` and write the segments. It is either a Dask array (item, time,
    channel) or a bag of series, with the options of `Database.add`; or a file, folder, glob or
    list of those, with the options of `mtsindex.load`. `replace` overwrites items by id.
    """
    companions = {"labels": labels, "metadata": metadata, "times": times}
    if not is_dask_collection(source):
        _refuse({**companions, "channel_names": channel_names}, "files")
        options |= {"ids": ids, "missing": missing, "replace": replace, "progress": progress}
        return load(client, path, source, **options).ids
    _refuse(options, "an array or a bag")
    check_missing_option(missing)
    with Jobs(client) as jobs:
        parts = PartitionedSource(jobs, source, {"ids": ids, **companions}, channel_names)
        with closing(shared_store(path, readonly=False)) as store:
            return parts.add_to(ClusterLoad(jobs, store, missing, replace, progress))


def load(
    client: Any,
    path: PathLike,
    source: Any,
    *,
    missing: str = "error",
    replace: bool = False,
    progress: Progress = False,
    **options: Any,
) -> Loaded:
    """`add` for files. Like `mtsindex.load`, it also returns an account of what was read."""
    check_missing_option(missing)
    with Jobs(client) as jobs:
        files = FileSource(jobs, source, options, missing)
        with closing(shared_store(path, readonly=False)) as store:
            return files.add_to(ClusterLoad(jobs, store, missing, replace, progress))


def _refuse(options: dict[str, Any], source: str) -> None:
    for name, value in options.items():
        if value is not None:
            raise InputTypeError(f"There is no option {name!r} for {source}. Leave it out.")
