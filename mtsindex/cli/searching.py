"""`mtsindex search` and `mtsindex pairs`."""

from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import Any

import click

import mtsindex as mts
from mtsindex.cli import output
from mtsindex.cli.measures import Chosen, MeasureFlags, measure_options
from mtsindex.cli.opening import dask_client, opened, stored_id
from mtsindex.cli.options import (
    COUNT,
    Distance,
    command,
    k_option,
    max_distance_option,
    scheduler_option,
)
from mtsindex.cli.reading import read_queries, reading_options
from mtsindex.cli.terminal import counted, printable, say, working
from mtsindex.cli.where import filter_of, where_option


def distance_limit(max_distance: float | None, chosen: Chosen) -> tuple[float | None, str]:
    """The limit, from the flag or else from a calibrated measure's file, and words for it."""
    limit = chosen.threshold if max_distance is None else max_distance
    return limit, "" if limit is None else f" within {limit:.6g}"


@command
@click.argument("files", nargs=-1, metavar="[FILE]...")
@click.option(
    "--id",
    "stored",
    multiple=True,
    metavar="ID",
    help="Query with a stored item, which is left out of its own results. May be repeated.",
)
@k_option
@max_distance_option
@where_option
@click.option(
    "--method",
    type=click.Choice(["auto", "tree", "scan"]),
    default="auto",
    help="Changes the cost, never the answer.",
)
@scheduler_option
@output.plot_option("the first query beside its best hits")
@output.form_options
@measure_options()
@reading_options()
def search(
    path: str,
    files: tuple[str, ...],
    stored: tuple[str, ...],
    k: int | None,
    max_distance: float | None,
    where: tuple[str, ...],
    method: str,
    scheduler: str | None,
    picture: Path | None,
    form: str,
    flags: MeasureFlags,
    reading: dict[str, Any],
) -> None:
    """List the items nearest to a query.

    Every series in each FILE is a query; a FILE may also be a folder, a glob or -. Its columns are
    matched to the database's channels by name. The measure is Eros, or DTW for one channel.
    """
    if bool(files) == bool(stored):
        raise click.UsageError("Give either a FILE to search with, or --id.")
    db = opened(path)
    client = scheduler and dask_client(scheduler)
    with working("Searching"):
        chosen, condition = flags.one(db), filter_of(db, where)
        limit, within = distance_limit(max_distance, chosen)

        def answers(series: list[Any], where: Any) -> list[mts.Hits]:
            options: dict[str, Any] = {"measure": chosen.measure, "where": where}
            options |= {"max_distance": limit, "method": method}
            if client:
                dask = import_module("mtsindex.dask")
                return list(dask.search_many(client, db.path, series, k or 10, **options))
            return db.search_many(series, k or 10, **options)

        if files:
            queries = read_queries(db, chosen.measure, files, reading)
            results = answers([values for _, values in queries], condition)
        else:
            items = [db.get(stored_id(db, text)) for text in stored]
            queries, results = [(item.id, item.values) for item in items], []
            for id, values in queries:
                others = {"id": {"$ne": id}}
                results += answers([values], {"$and": [condition, others]} if condition else others)
        if picture:
            output.save_picture(output.plotting().hits(db, queries[0][1], results[0]), picture)
    _report([name for name, _ in queries], results, form, chosen.flags + within)


def _report(names: list[Any], results: "list[mts.Hits]", form: str, under: str) -> None:
    found = [[hit._asdict() for hit in hits] for hits in results]
    if form == "json":
        entries = [
            {"query": name, "hits": rows, "stats": vars(hits.stats) | {"pruned": hits.stats.pruned}}
            for name, rows, hits in zip(names, found, results, strict=True)
        ]
        output.write_json({"measure": mts.measure_to_json(results[0].measure), "results": entries})
        return
    ranked = [
        [row | {"query": name, "rank": rank} for rank, row in enumerate(rows, 1)]
        for name, rows in zip(names, found, strict=True)
    ]
    if form == "csv":
        output.write_rows(form, ("query", "rank", "distance", "label", "id"), [*chain(*ranked)])
        return
    for at, (name, rows, hits) in enumerate(zip(names, ranked, results, strict=True)):
        among = f"of {counted(hits.stats.items, 'item')}, under {under}"
        gap = "\n" if at else ""
        say(f"{gap}{'Nearest' if rows else 'Nothing is near'} to {printable(name)}, {among}")
        output.write_rows(form, ("rank", "distance", "label", "id"), rows)


@command
@click.option("-k", "k", type=COUNT, metavar="N", help="Pair each item with its k nearest.")
@click.option("--within", type=Distance(), help="Only pairs at or under this distance.")
@where_option
@output.form_options
@measure_options()
def pairs(
    path: str,
    k: int | None,
    within: float | None,
    where: tuple[str, ...],
    form: str,
    flags: MeasureFlags,
) -> None:
    """Compare the items with each other.

    With --within alone, each pair is listed once, which finds duplicates. With neither option,
    each item is paired with its nearest.
    """
    db = opened(path)
    with working("Comparing"):
        chosen, condition = flags.one(db), filter_of(db, where)
        within, words = distance_limit(within, chosen)
        k = 1 if k is None and within is None else k
        found = db.pairs(measure=chosen.measure, k=k, within=within, where=condition)
    columns = ("first", "second", "distance")
    if form == "csv":  # there may be too many to hold as rows
        output.write_lines(map(output.csv_line, chain([columns], found)))
        return
    rows = [dict(zip(columns, pair, strict=True)) for pair in found]
    if form == "json":
        output.write_json({"measure": mts.measure_to_json(found.measure), "pairs": rows})
        return
    among = counted(len(found.ids), "item")
    say(f"{counted(len(found), 'pair')} of {among}, under {chosen.flags}{words}")
    output.write_rows(form, columns, rows)
