"""Draw the main ratios of a saved run: python -m benchmarks.chart RESULTS.md CHART.png"""

import re
import sys
from pathlib import Path

import matplotlib.pyplot as plt

from benchmarks.report import HEADINGS


def ratio(cell: str) -> float | None:
    found = re.search(r"[\d,.]+(?=×)", cell)
    return found and float(found[0].replace(",", ""))


def rows_with_an_aim(results: str) -> list[dict[str, str]]:
    names = HEADINGS["Speed"].split("|")
    cells = (line[2:-2].split(" | ") for line in results.splitlines())
    rows = [dict(zip(names, each, strict=True)) for each in cells if len(each) == len(names)]
    return [row for row in rows if ratio(row["Aim"])]


def draw(rows: list[dict[str, str]], path: str) -> None:
    rows = sorted(rows, key=lambda row: ratio(row["Ratio"]))
    places, measured = range(len(rows)), [ratio(row["Ratio"]) for row in rows]
    names = [
        f"{row['Work']}: {row['Workload']}, against {row['Peer'].split(',')[0]}" for row in rows
    ]
    figure, axes = plt.subplots(figsize=(11, 0.27 * len(rows) + 1), layout="constrained")
    colours = ["tab:orange" if "miss" in row["Ratio"] else "tab:blue" for row in rows]
    bars = axes.barh(places, measured, color=colours, log=True)
    axes.bar_label(bars, [f"{each:g}×" for each in measured], padding=3, fontsize=8)
    axes.plot([ratio(row["Must"]) for row in rows], places, "k|", label="target")
    axes.set_yticks(places, [name.replace("`", "") for name in names], fontsize=8)
    axes.set(xlabel="times as fast as the peer", xlim=(0.5, 3 * max(measured)), ymargin=0.01)
    axes.legend(loc="lower right")
    figure.savefig(path, dpi=100)


if __name__ == "__main__":
    draw(rows_with_an_aim(Path(sys.argv[1]).read_text(encoding="utf-8")), sys.argv[2])
