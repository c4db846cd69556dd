"""What the commands share: arguments, tables and pictures."""

import argparse
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import mtsindex as mts
from mtsindex.extras import optional
from reproduce import datasets


def arguments(description: str | None, names: Sequence[str]) -> tuple[Path, Path, list[str]]:
    """The data folder, the output folder, and those of the named sets that are there."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="a folder of .npz files: see reproduce/datasets.py")
    parser.add_argument("--out", type=Path, required=True, help="a folder for tables and pictures")
    options = parser.parse_args()
    present = [name for name in names if datasets.path_of(options.data, name).is_file()]
    if not present:
        parser.error(f"{options.data} has no .npz file of {', '.join(names)}")
    for name in names:
        if name not in present:
            print(f"Skipping {name}: there is no {datasets.path_of(options.data, name)}")
    optional("matplotlib", "plot")  # fail before the work, not after it
    options.out.mkdir(parents=True, exist_ok=True)
    return options.data, options.out, present


def database(series: Any, labels: Any, **fields: Any) -> mts.Database:
    """In memory, with a metadata field for each keyword."""
    db = mts.open(None)
    rows = [dict(zip(fields, values, strict=True)) for values in zip(*fields.values(), strict=True)]
    db.add(series, labels=labels, metadata=rows or None)
    return db


def require(parser: argparse.ArgumentParser, folder: Path, names: Iterable[str]) -> None:
    if absent := [name for name in names if not datasets.path_of(folder, name).is_file()]:
        parser.error(f"{folder} is missing the .npz files of {', '.join(absent)}")


def table(title: str, heading: Sequence[str], rows: Iterable[Sequence[Any]], note: str = "") -> str:
    """Markdown, with floats to three places."""
    cells = [[f"{c:.3f}" if isinstance(c, float) else str(c) for c in row] for row in rows]
    lines = [f"| {' | '.join(row)} |" for row in [heading, ["---"] * len(heading), *cells]]
    return "\n".join([f"## {title}", "", *([note, ""] if note else []), *lines, ""])


def report(path: Path, tables: Iterable[str]) -> None:
    """Print each table as it is made, and save them all."""
    with path.open("w", encoding="utf-8") as file:
        for text in tables:
            print(text, flush=True)
            print(text, file=file)


def figure(width: float, height: float) -> Any:
    drawing = optional("matplotlib.figure", "plot")
    return drawing.Figure(figsize=(width, height), dpi=80, layout="constrained")
