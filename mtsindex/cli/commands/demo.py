"""`mtsindex demo`: build a database, reopen it and search it."""

from pathlib import Path
from statistics import mean, median
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import click

import mtsindex as mts
from mtsindex.cli.options import COUNT
from mtsindex.cli.terminal import say

_QUERIES = 20
_NEIGHBOURS = 5


@click.command()
@click.option(
    "--items",
    type=COUNT,
    metavar="N",
    help="How many gestures: 10,000 by default, or 200 as files.",
)
@click.option(
    "--write-csv",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="FOLDER",
    help="Only write sample CSV files to this new folder, to try the other commands on.",
)
def demo(items: int | None, write_csv: Path | None) -> None:
    """Search generated gestures, or write them as sample files.

    The search runs under Eros and DTW, in a temporary folder.
    """
    if write_csv:
        _write_samples(write_csv, items or 200)
    else:
        _run(items or 10_000)


def _write_samples(folder: Path, items: int) -> None:
    from mtsindex.cli.gestures import write_samples

    if folder.exists() and any(folder.iterdir()):
        raise mts.InputError(f"{folder} is not empty. Give a new folder.")
    query, session = write_samples(folder, items)
    say(
        f"Wrote generated hand gestures, which are not recordings, to {folder}:\n"
        f"  gestures/    {items:,} files, in a folder for each label\n"
        f"  query.csv    a new {query}\n"
        f"  session.csv  a long series with pauses: {', '.join(session)}"
    )


def _run(items: int) -> None:
    from mtsindex.cli.gestures import generate_gestures  # NumPy would slow down --help

    click.echo(f"Generating {items:,} hand gestures of 6 channels. They are not recordings.")
    series, labels = generate_gestures(items, seed=0)
    queries, query_labels = generate_gestures(_QUERIES, seed=1)
    measures = {"Eros": mts.Eros(), "DTW": mts.DTW(length=64)}

    with TemporaryDirectory(prefix="mtsindex-demo-") as folder:
        path = Path(folder) / "gestures.mts"
        started = perf_counter()
        with mts.open(path) as db:
            db.add(series, labels=labels)
        click.echo(f"\nStored and indexed in {perf_counter() - started:.2f} s, with any compiling.")

        with mts.open(path, readonly=True) as db:
            click.echo(f"Reopened: {len(db):,} items, {db.info().disk_bytes / 1e6:.1f} MB on disk.")
            for title, measure in measures.items():
                click.echo(f"\n{title}: the nearest to a new {query_labels[0]!r}")
                _show_searches(db, queries, measure)


def _show_searches(db: "mts.Database", queries: list[Any], measure: "mts.Measure") -> None:
    click.echo(f"  {'id':>7}  {'label':<8}  distance")
    for hit in db.search(queries[0], k=_NEIGHBOURS, measure=measure):
        click.echo(f"  {hit.id:>7}  {hit.label:<8}  {hit.distance:.4f}")
    seconds, pruned = [], []
    for query in queries:
        started = perf_counter()
        hits = db.search(query, k=_NEIGHBOURS, measure=measure)
        seconds.append(perf_counter() - started)
        pruned.append(hits.stats.pruned)
    click.echo(
        f"  {len(queries)} exact searches: {median(seconds) * 1e3:.2f} ms each (median), "
        f"{mean(pruned):.1%} of the items pruned"
    )
