"""A Dask client as the cluster that the database's steps run on."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Self
from uuid import uuid4

from mtsindex.dask.memory import within_limit
from mtsindex.errors import InputTypeError
from mtsindex.extras import optional

distributed = optional("distributed", "dask")


class Jobs:
    """The jobs of one call. Those still running when it fails are cancelled."""

    def __init__(self, client: Any) -> None:
        if not isinstance(client, distributed.Client) or client.asynchronous:
            raise InputTypeError(
                f"client must be a synchronous dask.distributed.Client, not {client!r}."
            )
        self.client, self._futures = client, list[Any]()
        workers = sorted(client.nthreads().items())
        self._addresses = [[address] for address, _ in workers]
        # With no worker yet, jobs wait at the scheduler, which makes an adaptive cluster grow.
        self.threads: Sequence[int] = [threads for _, threads in workers] or [1]

    def start(self, job: Callable[[], Any], worker: int | None = None) -> Any:
        preferred = self._addresses[worker] if self._addresses and worker is not None else None
        future = self.client.submit(
            partial(within_limit, job),  # opaque, so Dask does not search its arguments for keys
            key=f"mtsindex-{uuid4().hex}",
            workers=preferred,
            allow_other_workers=preferred is not None,
        )
        self._futures.append(future)
        return future

    def compute(self, delayed: list[Any]) -> list[Any]:
        futures: list[Any] = self.client.compute(delayed)
        self._futures += futures
        return futures

    def collect(
        self, pending: Sequence[Any], each: Callable[[int, Any], object] | None = None
    ) -> list[Any]:
        if each is None:
            return list(self.client.gather(list(pending)))
        places = {future: place for place, future in enumerate(pending)}
        results: list[Any] = [None] * len(pending)
        for future in distributed.as_completed(pending, loop=self.client.loop):
            place = places[future]
            results[place] = future.result()
            future.release()  # or the loss of its worker would have it run again
            each(place, results[place])
        return results

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for future in self._futures:  # the scheduler drops a task that no client wants
            future.release()
