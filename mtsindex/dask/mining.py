"""`motifs` and `discords` on a cluster.

The values are small beside the work, which grows with their square. So the client reads them and
sends them with the tasks of the join, and it runs the few exact searches itself.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from mtsindex.dask.jobs import Jobs, shared_store
from mtsindex.database.handle import Database
from mtsindex.database.searching import Where
from mtsindex.measures.base import Measure
from mtsindex.mining.profile.functions import ProfileRequest
from mtsindex.mining.profile.joining import Workers, on_threads
from mtsindex.runtime.files import FilePath
from mtsindex.runtime.progress import Progress
from mtsindex.search.subsequences.matches import Matches

_TASKS_A_THREAD = 16  # in one job, so that it outweighs the scheduler's few milliseconds


def motifs(
    client: Any,
    path: FilePath,
    length: int,
    k: int = 3,
    *,
    measure: Measure | None = None,
    where: Where = None,
    since: Any = None,
    until: Any = None,
    max_gap: Any = "auto",
    progress: Progress = False,
) -> list[Matches]:
    """`mtsindex.motifs` on the folder `path`, with the windows compared on the workers.

    >>> from mtsindex.dask import motifs
    >>> ids = mts.open("recurring.mts").add(series)
    >>> len(motifs(client, "recurring.mts", 12, k=1))
    1
    """
    request = ProfileRequest(length, k, measure, where, since, until, max_gap, progress)
    with Database(shared_store(path, readonly=True)) as db:
        return request.motifs(db, _workers(client))


def discords(
    client: Any,
    path: FilePath,
    length: int,
    k: int = 3,
    *,
    measure: Measure | None = None,
    where: Where = None,
    since: Any = None,
    until: Any = None,
    max_gap: Any = "auto",
    progress: Progress = False,
) -> Matches:
    """`mtsindex.discords` on the folder `path`, with the windows compared on the workers.

    >>> from mtsindex.dask import discords
    >>> ids = mts.open("odd.mts").add(series)
    >>> len(discords(client, "odd.mts", 12, k=1))
    1
    """
    request = ProfileRequest(length, k, measure, where, since, until, max_gap, progress)
    with Database(shared_store(path, readonly=True)) as db:
        return request.discords(db, _workers(client))


def _workers(client: Any) -> Workers:
    cores = sum(Jobs(client).threads)
    return Workers(partial(_run, client), cores, _TASKS_A_THREAD * cores)


def _run(client: Any, tasks: Sequence[Callable[[], Any]]) -> list[Any]:
    """Each worker gets one job, with a share of the tasks in proportion to its threads."""
    if len(tasks) == 1:  # as in the last rounds; a trip to a worker would only add to its time
        return [tasks[0]()]
    with Jobs(client) as jobs:
        pending, done, cores = [], 0, sum(jobs.threads)
        for worker, threads in enumerate(jobs.threads):
            if share := tasks[len(tasks) * done // cores : len(tasks) * (done + threads) // cores]:
                pending.append(jobs.start(partial(_run_share, share, threads), worker))
            done += threads
        return [result for results in jobs.collect(pending) for result in results]


def _run_share(tasks: Sequence[Callable[[], Any]], threads: int) -> list[Any]:
    return on_threads(threads).run(tasks)
