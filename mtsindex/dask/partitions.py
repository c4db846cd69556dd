"""A Dask array or bag as the parts of a load: one for each block or partition."""

import math
from collections.abc import Iterable
from functools import partial
from itertools import accumulate, islice
from typing import Any

from mtsindex.dask.building import ClusterLoad, Writer, Written
from mtsindex.dask.jobs import Jobs, within_limit
from mtsindex.errors import InputError, InputTypeError
from mtsindex.extras import optional
from mtsindex.runtime.arrays import Array
from mtsindex.series.inputs import Layout, iter_chunks, per_item
from mtsindex.series.inputs.layout import named_layout

dask, arrays, bags = (optional(name, "dask") for name in ("dask", "dask.array", "dask.bag"))
is_dask_collection = dask.is_dask_collection


class PartitionedSource:
    def __init__(
        self, jobs: Jobs, source: Any, companions: dict[str, Any], channel_names: Any
    ) -> None:
        self._jobs, self._channel_names = jobs, channel_names
        self._is_bag = isinstance(source, bags.Bag)
        lengths: list[Any]
        if self._is_bag:
            self._parts, lengths = source.to_delayed(), [math.nan]
        elif isinstance(source, arrays.Array) and source.ndim == 3:
            whole_items = source.rechunk({1: -1, 2: -1})
            self._parts, lengths = [*whole_items.to_delayed().flat], whole_items.chunks[0]
        else:
            raise InputTypeError(
                f"{source!r:.80} is not a bag of series or an array (item, time, channel). "
                "For rows that are series of one channel, pass array[:, :, None]."
            )
        given = {name: values for name, values in companions.items() if values is not None}
        if given and math.isnan(sum(lengths)):
            lengths = jobs.collect(jobs.compute([dask.delayed(_count)(p) for p in self._parts]))
        self._starts = None if math.isnan(sum(lengths)) else [0, *accumulate(lengths)]
        self._companions = {name: self._listed(name, each) for name, each in given.items()}

    def add_to(self, load: ClusterLoad) -> Array:
        layout: Any = named_layout(self._channel_names, load.layout)
        if self._starts is None or self._starts[-1]:
            load.screen_ids(self._companions.get("ids"))

        def start(writer: Writer) -> list[Any]:
            shared = layout
            if self._is_bag and not (layout and layout.names):  # frames are matched to the first
                settle = dask.delayed(partial(_first_layout, layout, writer.missing), pure=False)
                shared = settle(self._parts[0])
            return self._jobs.compute(
                [
                    dask.delayed(self._job(writer, at), pure=False)(part, shared)
                    for at, part in enumerate(self._parts)
                ]
            )

        return load.run(start, small_parts=len(self._parts) > len(self._jobs.threads))[0]

    def _listed(self, name: str, values: Any) -> list[Any]:
        assert self._starts is not None
        if is_dask_collection(values):
            values = self._jobs.client.compute(values).result()
        drawn = per_item(values, name)
        listed = drawn.take(self._starts[-1]) or []
        drawn.finish()
        return listed

    def _job(self, writer: Writer, at: int) -> Any:
        if self._starts is None:
            return partial(within_limit, _write, writer, f"partition {at}", {})
        start, stop = self._starts[at : at + 2]
        companions = {name: values[start:stop] for name, values in self._companions.items()}
        return partial(
            within_limit, _write, writer, f"the partition that starts at item {start}", companions
        )


def _count(series: Iterable[Any]) -> int:
    return sum(1 for _ in series)


def _first_layout(layout: Layout | None, missing: str, series: Iterable[Any]) -> Layout | None:
    chunks = iter_chunks(list(islice(series, 1)), layout, missing=missing)
    return next((chunk.layout for chunk in chunks), layout)


def _write(
    writer: Writer, place: str, companions: dict[str, Any], series: Any, layout: Layout | None
) -> Written:
    try:
        return writer.write(series, layout, **companions)
    except InputError as error:
        raise type(error)(f"Counting from 0 within {place}: {error}") from None
