"""Collects the measurements of a run and lays them out as Markdown tables."""

import os
import platform
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

PACKAGES = (
    "mtsindex",
    "numpy",
    "numba",
    "stumpy",
    "faiss-cpu",
    "dtaidistance",
    "aeon",
    "tslearn",
    "tsdistances",
    "daisy-exact-search",
    "pyscamp",
)
HEADINGS = {
    "Speed": "Work|Peer|Workload|Ours|Peer's|Ratio|Must|Aim|Ours, all cores",
    "Costs": "Cost|Measured|Must",
    "Pruning": "Workload|Measure|Method|k|Visited|Refined|Pruned|Discarded by each bound",
}


class Target(NamedTuple):
    """How many times faster than the peer we must be, and aim to be."""

    must: float | None = None
    aim: float | None = None


def duration(seconds: float) -> str:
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


def _marked(measured: str, met: bool) -> str:
    return measured if met else f"**{measured} (miss)**"


@dataclass
class Report:
    """A missed target is marked in its row. It fails nothing: timings depend on the machine."""

    rows: dict[str, list[list[str]]] = field(default_factory=lambda: {t: [] for t in HEADINGS})

    def speed(
        self,
        work: str,
        peer: str,
        workload: str,
        target: Target,
        *,
        ours: float,
        theirs: float,
        all_cores: float,
    ) -> None:
        ratio = theirs / ours
        measured = _marked(times(ratio), target.must is None or ratio >= target.must)
        timings = [duration(ours), duration(theirs), measured, *map(times, target)]
        self.rows["Speed"].append([work, peer, workload, *timings, duration(all_cores)])

    def cost(self, name: str, value: float, unit, *, at_most=None, at_least=None) -> None:
        """Add a cost, written by `unit`: `duration`, `megabytes` or `times`."""
        must, met = "", True
        if at_most is not None:
            must, met = f"≤ {unit(at_most)}", value <= at_most
        if at_least is not None:
            must, met = f"≥ {unit(at_least)}", value >= at_least
        self.rows["Costs"].append([name, _marked(unit(value), met), must])

    def pruning(self, workload: str, measure: str, method: str, k: int, stats: list) -> None:
        """Add the counts of some searches, as shares of the items searched."""
        items = sum(s.items for s in stats)

        def share(counts) -> str:
            return f"{sum(counts) / items:.3%}"

        bounds = dict.fromkeys(name for s in stats for name in s.bounds)
        discarded = [f"{name} {share(s.bounds.get(name, 0) for s in stats)}" for name in bounds]
        routes = " or ".join(sorted({s.method for s in stats}))
        self.rows["Pruning"].append(
            [
                workload,
                measure,
                method if routes == method else f"{method}: {routes}",
                str(k),
                share(s.visited for s in stats),
                share(s.refined for s in stats),
                share(s.pruned * s.items for s in stats),
                ", ".join(discarded),
            ]
        )

    def markdown(self) -> str:
        """The tables that have rows, and what they were measured on; empty if there is none."""
        tables = [_table(title, rows) for title, rows in self.rows.items() if rows]
        return "\n\n".join([*tables, _machine()]) + "\n" if tables else ""


def _table(title: str, rows: list[list[str]]) -> str:
    heading = HEADINGS[title].split("|")
    lines = [f"| {' | '.join(row)} |" for row in (heading, ["---"] * len(heading), *rows)]
    return "\n".join([f"## {title}", "", *lines])


def _machine() -> str:
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    versions = ", ".join(f"{name} {_version(name)}" for name in PACKAGES)
    return (
        "Times are medians, on one thread unless the row says otherwise; k = 10, band 10%.\n"
        f"{_processor()}, {os.cpu_count()} cores, {memory / 2**30:.0f} GiB, "
        f"{platform.system()} {platform.machine()}, Python {platform.python_version()}.\n"
        f"{versions}."
    )


def _processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    facts = {key.strip(): value.strip() for key, _, value in (x.partition(":") for x in lines)}
    vectors = [flag for flag in ("avx2", "avx512f") if flag in facts.get("flags", "").split()]
    return ", ".join([facts.get("model name", platform.processor()), *vectors])


def _version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "not installed"
