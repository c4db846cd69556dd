"""`Collection`, the series in memory that `mts.read` returns and `mts.write` accepts."""

from dataclasses import dataclass, field
from itertools import chain, repeat
from typing import Any

from mtsindex.runtime.arrays import Array
from mtsindex.series.inputs.times import Timeline, is_zoned


@dataclass(eq=False)
class Collection:
    """Series as (time, channel) arrays. `ids`, `labels`, `metadata` and `times` have an entry each.

    So has `zoned`, which says whether those times came with a time zone, and so are UTC. `account`
    says what was read, and how each column was used. To build a collection for `write`, give
    `series` and whichever of the others you have.

    >>> mts.Collection(series, labels=labels)
    <mtsindex.Collection of 40 series>
    """

    series: list[Array]
    ids: list[Any] = field(default_factory=list)
    labels: list[Any] = field(default_factory=list)
    metadata: list[dict[str, Any]] = field(default_factory=list)
    times: list[Array | None] = field(default_factory=list)
    channel_names: tuple[str, ...] | None = None
    account: str = ""
    zoned: list[bool | None] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.series = list(self.series)
        count = len(self.series)
        self.ids = _listed(self.ids) or list(range(count))
        self.labels = _listed(self.labels) or [None] * count
        self.metadata = _listed(self.metadata) or [{} for _ in range(count)]
        self.times = _listed(self.times) or [None] * count
        self.zoned = _listed(self.zoned) or [None] * count

    @property
    def timelines(self) -> list[Timeline]:
        """Each series' times with their zone, for `times=`."""
        zoned = chain(self.zoned, repeat(None))  # a caller may have added series without it
        pairs = zip(self.times, zoned, strict=False)
        return [Timeline(times, is_zoned(times) if own is None else own) for times, own in pairs]

    def __len__(self) -> int:
        return len(self.series)

    def __repr__(self) -> str:
        return f"<mtsindex.Collection of {len(self):,} series>"


def _listed(entries: Any) -> list[Any]:
    return [] if entries is None else list(entries)
