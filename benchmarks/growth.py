"""The rows for ten times the items, which are measured at two scales."""

from pathlib import Path

from benchmarks.report import Report, times
from benchmarks.workloads import Workload
from benchmarks.workspace import searching, timed_queries


def report_growth(
    report: Report, span: str, loads: list[float], paths: list[Path], workload: Workload
) -> None:
    """`loads` (in seconds) and `paths` are of the small database, then of the large one."""
    small, large = (timed_queries(path, searching(), workload).seconds for path in paths)
    report.cost(f"From {span}: load time", loads[1] / loads[0], times, at_most=12)
    report.cost(f"From {span}: Eros `search`", large / small, times, at_most=5)
