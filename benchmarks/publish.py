"""Write saved runs into the docs: python -m benchmarks.publish [RUN.json ...]

With no arguments it merges every saved run, oldest first. In the page, a table follows a line
`<!-- table: NAME -->`. One that none of the runs measured is left as it is.
"""

import re
import sys
from pathlib import Path

from benchmarks import chart, results
from benchmarks.processes import PROJECT

PAGE = PROJECT / "docs" / "reference" / "performance.md"
CHART = PROJECT / "docs" / "images" / "ratios.png"


def with_table(page: str, name: str, table: results.Table) -> str:
    """Replace the table after its marker, or add both at the end if the page has no marker."""
    marker = f"<!-- table: {name} -->\n"
    before, found, after = page.partition(marker)
    old = re.match(r"(\n(\|.*\n)+)?", after)[0]
    if (had := old.count("\n|") - 2) > len(table):
        print(f"{name} had {had} rows, and now has {len(table)}")
    start = before if found else f"{before}\n"
    return f"{start}{marker}\n{results.markdown(table)}{after.removeprefix(old)}"


def publish(runs: list[Path]) -> None:
    tables, page = results.tables(results.merged(runs)), PAGE.read_text(encoding="utf-8")
    for name, table in tables.items():
        page = with_table(page, name, table)
    PAGE.write_text(page, encoding="utf-8")
    for name in re.findall(r"<!-- table: (.*) -->", page):
        if name not in tables:
            print(f"{name} was not measured, and is left as it is")
    if "searching" in tables:
        chart.draw(tables, CHART)


if __name__ == "__main__":
    publish([*map(Path, sys.argv[1:])] or sorted(results.RESULTS.glob("*.json")))
