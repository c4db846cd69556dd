"""The rows that one benchmark reports, as cells of text. results.py saves and merges them."""

from dataclasses import dataclass, field
from typing import NamedTuple


class Target(NamedTuple):
    """How many times as fast as the peer we must be, and aim to be.

    Where a search takes microseconds, `allowance` replaces `must`: the seconds that we may take
    beyond the peer's time.
    """

    must: float | None = None
    aim: float | None = None
    allowance: float | None = None

    def met(self, ours: float, theirs: float) -> bool:
        if self.allowance is not None:
            return ours <= theirs + self.allowance
        return self.must is None or theirs / ours >= self.must

    def __str__(self) -> str:
        return times(self.must) if self.allowance is None else f"peer + {duration(self.allowance)}"


class Row(NamedTuple):
    """Both parts map a column's heading to a cell. Rows with equal `names` share a line."""

    table: str
    names: dict[str, str]
    figures: dict[str, str]


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    for unit, size in (("s", 1), ("ms", 1e-3)):
        if seconds >= size:
            return f"{_figure(seconds / size)} {unit}"
    return f"{_figure(seconds * 1e6)} µs"


def megabytes(size: float) -> str:
    return f"{_figure(size / 1e6)} MB"


def times(ratio: float | None) -> str:
    return "" if ratio is None else f"{_figure(ratio)}×"


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def marked(measured: str, met: bool) -> str:
    return measured if met else f"**{measured} (miss)**"


@dataclass
class Report:
    """A missed target is marked in its row. It fails nothing: timings depend on the machine."""

    table: str | None = None  # for `speed` and `cost`, in place of their usual ones
    rows: list[Row] = field(default_factory=list)

    def add(self, table: str, names: dict[str, str], figures: dict[str, str]) -> None:
        self.rows.append(Row(table, names, figures))

    def speed(
        self,
        work: str,
        peer: str,
        workload: str,
        target: Target,
        *,
        ours: float,
        theirs: float,
        all_cores: float | None = None,
        slowest: float | None = None,
        note: str = "",
    ) -> None:
        figures = {
            "Peer": peer,
            "Ours": duration(ours),
            "Our slowest": duration(slowest),
            "Peer's": duration(theirs),
            "Ratio": marked(times(theirs / ours), target.met(ours, theirs)),
            "Target": str(target),
            "Aim": times(target.aim),
            "Ours, all cores": duration(all_cores),
            "Note": note,
        }
        self.add(self.table or "features", {"Work": work, "Workload": workload}, figures)

    def cost(self, name: str, value: float, unit, *, at_most=None, at_least=None, aim=None) -> None:
        """Add a cost, written by `unit`: `duration`, `megabytes` or `times`."""
        must, met = "", True
        if at_most is not None:
            must, met = f"≤ {unit(at_most)}", value <= at_most
        if at_least is not None:
            must, met = f"≥ {unit(at_least)}", value >= at_least
        figures = {"Measured": marked(unit(value), met), "Target": must}
        self.add(self.table or "costs", {"Cost": name}, figures | {"Aim": unit(aim) if aim else ""})
