"""Saves the rows of a run, and merges saved runs into tables, for conftest.py and publish.py."""

import json
import os
import platform
import re
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path
from statistics import median

from benchmarks.report import Row, times

RESULTS = Path(__file__).resolve().parent.parent / "build" / "bench-results"
PACKAGES = (
    "numpy",
    "numba",
    "faiss-cpu",
    "dtaidistance",
    "aeon",
    "tslearn",
    "tsdistances",
    "stumpy",
    "daisy-exact-search",
    "pyscamp",
)

Run = dict[str, list[Row]]  # by the benchmark that reported them
Table = list[dict[str, str]]


def save(run: Run, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(run, ensure_ascii=False, indent=1), encoding="utf-8")


def merged(paths: Iterable[Path]) -> Run:
    """Where a benchmark ran more than once, its last rows replace the earlier ones."""
    run = {}
    for path in paths:
        run |= json.loads(path.read_text(encoding="utf-8"))
    return {benchmark: [Row(*row) for row in rows] for benchmark, rows in run.items()}


def tables(run: Run) -> dict[str, Table]:
    lines: dict[str, dict] = {}
    for rows in run.values():
        for table, names, figures in rows:
            lines.setdefault(table, {}).setdefault(str(names), dict(names)).update(figures)
    found = {table: list(by_names.values()) for table, by_names in lines.items()}
    return found | ({"real-summary": _ranges(found["real"])} if "real" in found else {})


def markdown(table: Table) -> str:
    """A column with nothing in it is left out."""
    headings = dict.fromkeys(heading for row in table for heading in row)
    used = [heading for heading in headings if any(row.get(heading) for row in table)]
    cells = [[row.get(heading, "") for heading in used] for row in table]
    return "".join(f"| {' | '.join(line)} |\n" for line in (used, ["---"] * len(used), *cells))


def ratio(cell: str) -> float | None:
    """Read back what `times` wrote."""
    found = re.search(r"[\d,.]+(?=×)", cell)
    return found and float(found[0].replace(",", ""))


def _ranges(real: Table) -> Table:
    """For each kind of search, its least, median and greatest ratio over the data sets."""
    summary = []
    for work in dict.fromkeys(row["Work"] for row in real):
        rows = sorted((r for r in real if r["Work"] == work), key=lambda r: ratio(r["Ratio"]))
        least, most = (f"{r['Ratio']} ({r['Workload'].split(',')[0]})" for r in (rows[0], rows[-1]))
        ratios = [ratio(row["Ratio"]) for row in rows]
        summary.append(
            {
                "Work": work,
                "Data sets": str(len(rows)),
                "Least": least,
                "Median": times(median(ratios)),
                "Greatest": most,
                "Sets where the peer is faster": str(sum(each < 1 for each in ratios)),
            }
        )
    return summary


def machine() -> Row:
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    facts = {
        "Machine": f"{_processor()}, {os.cpu_count()} cores, {memory / 2**30:.0f} GiB",
        "System": f"{platform.system()} {platform.machine()}, Python {platform.python_version()}",
        "Versions": ", ".join(f"{name} {_version(name)}" for name in PACKAGES),
    }
    return Row("machine", facts, {})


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
