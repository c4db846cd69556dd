"""Cut a recording where its mean or covariance changes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, overload

import numpy as np

from mtsindex.errors import InputError
from mtsindex.mining.change_points import change_points, most_pieces
from mtsindex.runtime.arrays import Array
from mtsindex.series.inputs.options import checked_distance, whole_number
from mtsindex.series.inputs.series import as_timed_series


@dataclass(frozen=True, eq=False, repr=False)
class Pieces(Sequence[Array]):
    """Consecutive parts of a recording: `db.add(pieces, metadata=pieces.metadata)` stores them."""

    series: list[Array]
    starts: Array
    stops: Array
    metadata: list[dict[str, Any]]  # each piece's start and stop, and the source if one was given
    times: list[Array] | None
    channel_names: tuple[str, ...] | None

    @property
    def cuts(self) -> Array:
        """The first step of each piece after the first."""
        return self.starts[1:]

    def __len__(self) -> int:
        return len(self.series)

    @overload
    def __getitem__(self, at: int) -> Array: ...
    @overload
    def __getitem__(self, at: slice) -> list[Array]: ...
    def __getitem__(self, at: int | slice) -> Array | list[Array]:
        return self.series[at]

    def __repr__(self) -> str:
        return f"{len(self)} pieces, cut at {np.array2string(self.cuts, threshold=20)}"


def segment(
    series: Any,
    *,
    pieces: int | None = None,
    penalty: float = 1.0,
    min_length: int = 16,
    source: str | int | None = None,
    missing: str = "error",
) -> Pieces:
    """Cut one series where its mean or covariance changes. Needs the `segment` extra.

    A larger `penalty` gives fewer cuts; `pieces` fixes their number instead. No piece is shorter
    than `min_length`, unless the series is. `source` goes into each piece's metadata.
    """
    values, layout, times = as_timed_series(series, None, None, "the series", missing)
    penalty = checked_distance("penalty", penalty)
    shortest = whole_number("min_length", min_length, 2)
    most = most_pieces(len(values), shortest)
    if pieces is not None and whole_number("pieces", pieces, 1) > most:
        raise InputError(
            f"pieces={pieces} is too many: {len(values):,} steps with min_length={shortest} give "
            f"at most {most:,}. Ask for fewer, or lower min_length."
        )
    cuts = change_points(values, shortest, pieces, penalty)
    starts, stops = [0, *cuts], [*cuts, len(values)]
    origin = {} if source is None else {"source": source}
    return Pieces(
        [piece.copy() for piece in np.split(values, cuts)],
        np.array(starts),
        np.array(stops),
        [
            origin | {"start": start, "stop": stop}
            for start, stop in zip(starts, stops, strict=True)
        ],
        None if times is None else np.split(times, cuts),
        layout.names,
    )
