"""The bounds that a measure gives to mining/profile/: many windows against many at once.

A *join* bounds the distance from each of some windows, the *rows*, to the nearest of some others,
the *columns*, with which it shares no step. Like a `WindowFilter`, it gives no final distance.
"""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

from mtsindex.runtime.arrays import Array


class Block(NamedTuple):
    """Some windows, with their values. It is all that a join reads, so it can go to a worker."""

    values: Array  # float64 (step, channel), scaled but not normalised
    first: int  # the position of its first step, among all the chosen recordings end to end
    starts: Array  # rising, and counted from `first`


class Wanted(NamedTuple):
    """What a search needs to know. The less that is, the sooner a join can leave a row."""

    ceilings: Array  # past its own, a row's bounds may be loose
    floor: float = 0.0  # once a row's upper bound is under this, its lower bound may be left at 0
    later: bool = False  # whether a row meets only the columns after it


class Join(ABC):
    """Windows of one length under one measure. See dtw/windows/diagonals.py and warped.py."""

    columns: int  # the most windows in a block of columns
    rows: int  # and of rows, so that one call is short enough for Ctrl-C
    shares_work: bool  # whether consecutive rows cost far less than as many scattered ones

    @abstractmethod
    def prepare(self, columns: Block) -> Any:
        """The columns in the form that `bounds` takes. Many blocks of rows share it."""

    @abstractmethod
    def bounds(self, rows: Block, columns: Any, wanted: Wanted) -> tuple[Array, Array]:
        """A lower and an upper bound for each row."""
