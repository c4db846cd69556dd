"""The chart of the performance page, for publish.py: each real data set, then the main rows."""

from pathlib import Path

import matplotlib.pyplot as plt

from benchmarks.results import Table, ratio

ROW_INCHES = 0.22


def draw(tables: dict[str, Table], path: Path) -> None:
    real = tables.get("real", [])
    works = list(dict.fromkeys(row["Work"] for row in real))
    rows = [row for name in ("searching", "features", "mining") for row in tables.get(name, [])]
    rows = sorted((row for row in rows if row["Aim"]), key=lambda row: ratio(row["Ratio"]))
    heights = [len(works) + 1, len(rows)]
    figure, (top, bottom) = plt.subplots(
        2,
        sharex=True,
        height_ratios=heights,
        figsize=(11, ROW_INCHES * sum(heights) + 1.5),
        layout="constrained",
    )
    for place, work in enumerate(works):
        ratios = [ratio(row["Ratio"]) for row in real if row["Work"] == work]
        top.plot(ratios, [place] * len(ratios), "o", color="tab:blue", alpha=0.5)
    _name_rows(top, works)
    top.set(title="Real data sets as they are, a dot each", ymargin=0.25)
    _bars(bottom, rows)
    for axes in (top, bottom):
        axes.axvline(1, color="grey", linewidth=0.8)
    figure.savefig(path, dpi=100)


def _bars(axes, rows: Table) -> None:
    places, measured = range(len(rows)), [ratio(row["Ratio"]) for row in rows]
    colours = ["tab:orange" if "miss" in row["Ratio"] else "tab:blue" for row in rows]
    axes.barh(places, [each - 1 for each in measured], left=1, color=colours, log=True)
    axes.secondary_yaxis("right").set_yticks(places, [f"{x:g}×" for x in measured], fontsize=8)
    axes.plot([ratio(row["Target"]) for row in rows], places, "k|", label="target")
    names = [f"{r['Work']}: {r['Workload']}, against {r['Peer'].split(',')[0]}" for r in rows]
    _name_rows(axes, names)
    axes.set(title="Workloads with a target (orange: missed)", xlabel="times as fast as the peer")
    axes.use_sticky_edges = False
    axes.margins(x=0.1, y=0.01)
    axes.legend(loc="lower right")


def _name_rows(axes, names: list[str]) -> None:
    axes.set_yticks(range(len(names)), [name.replace("`", "") for name in names], fontsize=8)
