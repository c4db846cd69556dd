"""`mtsindex search` and `mtsindex pairs`."""

from collections.abc import Iterator
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import Any

import click

import mtsindex as mts
from mtsindex.cli import explaining, options, output, saving
from mtsindex.cli.measure_output import printed_json
from mtsindex.cli.measures import MeasureFlags, measure_options
from mtsindex.cli.opening import dask_client, opened, stored_id
from mtsindex.cli.options import COUNT, DISTANCE, command
from mtsindex.cli.reading import read_queries, reading_options
from mtsindex.cli.terminal import counted, printable, say, working
from mtsindex.cli.where import filter_of, where_option

_HIT_COLUMNS = ("rank", "distance", "label", "id")


@command
@click.argument("files", nargs=-1, metavar="[FILE]...")
@click.option(
    "--id",
    "stored",
    multiple=True,
    metavar="ID",
    help="Query with a stored item, which is left out of its own results. May be repeated.",
)
@click.option("-k", "k", type=COUNT, metavar="N", help="How many results; 10 by default.")
@options.max_distance_option
@where_option
@options.range_options
@click.option(
    "--method",
    type=click.Choice(["auto", "tree", "scan"]),
    default="auto",
    help="Changes the cost, never the answer.",
)
@click.option(
    "--explain",
    is_flag=True,
    help="Add the channels that account for each distance, and the steps of the query that hold "
    "half of it. With --plot, draw this for the best hit.",
)
@options.scheduler_option
@saving.plot_option("the first query beside its best hits")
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
    during: dict[str, Any],
    method: str,
    explain: bool,
    scheduler: str | None,
    picture: Path | None,
    form: str,
    flags: MeasureFlags,
    reading: dict[str, Any],
) -> None:
    """List the items nearest to a query.

    Every series in each FILE is a query; a FILE may also be a folder, a glob or -. Its columns are
    matched to the database's channels by name. The measure is the one that tune stored, or
    else Eros, or DTW for one channel.
    """
    if bool(files) == bool(stored):
        raise click.UsageError("Give either a FILE to search with, or --id.")
    db = opened(path)
    client = scheduler and dask_client(scheduler)
    with working("Searching"):
        chosen = flags.one(db)
        condition = filter_of(db, chosen.conditions(where, max_distance))
        limit, within = chosen.limit(max_distance)

        def answers(series: list[Any], where: Any) -> list[mts.Hits]:
            given: dict[str, Any] = {"measure": chosen.measure, "where": where}
            given |= {"max_distance": limit, "method": method, **during}
            if client:
                dask = import_module("mtsindex.dask")
                return list(dask.search_many(client, db.path, series, k or 10, **given))
            return db.search_many(series, k or 10, **given)

        if files:
            queries = read_queries(db, chosen.measure, files, reading)
            results = answers([values for _, values in queries], condition)
        else:
            items = [db.get(stored_id(db, text)) for text in stored]
            queries, results = [(item.id, item.values) for item in items], []
            for id, values in queries:
                others = {"id": {"$ne": id}}
                results += answers([values], {"$and": [condition, others]} if condition else others)
        whys = [
            [mts.explain(values, db.get(hit.id), hits.measure) for hit in hits] if explain else []
            for (_, values), hits in zip(queries, results, strict=True)
        ]
        if picture and whys[0]:
            saving.save_picture(saving.plotting().explanation(whys[0][0])[0], picture)
        elif picture:
            saving.save_picture(saving.plotting().hits(db, queries[0][1], results[0]), picture)
    names = [name for name, _ in queries]
    _report(names, results, whys if explain else None, form, chosen.flags + within)


def _report(
    names: list[Any],
    results: "list[mts.Hits]",
    whys: "list[list[mts.Explanation]] | None",
    form: str,
    under: str,
) -> None:
    named = list(zip(names, results, whys or [[]] * len(names), strict=True))
    columns = _HIT_COLUMNS + (explaining.COLUMNS if whys else ())
    if form == "json":
        head = {"measure": printed_json(results[0].measure)}
        output.write_long_json(head, "results", ([_entry(*each)] for each in named))
    elif form == "csv":
        rows = chain.from_iterable(
            _ranked(hits, why, [name] * len(hits)) for name, hits, why in named
        )
        metadata = [each for hits in results for each in hits.metadata]
        output.write_rows(form, ("query", *columns), rows, metadata)
    else:
        for at, (name, hits, why) in enumerate(named):
            among = f"of {counted(hits.stats.items, 'item')}, under {under}"
            gap = "\n" if at else ""
            say(f"{gap}{'Nearest' if hits else 'Nothing is near'} to {printable(name)}, {among}")
            origins = map(output.origin, hits.ids.tolist(), hits.metadata)
            shown = (
                (*row, *origin) for row, origin in zip(_ranked(hits, why), origins, strict=True)
            )
            output.write_rows(form, (*columns, "source", "start"), shown)


def _entry(name: Any, hits: "mts.Hits", whys: "list[mts.Explanation]") -> dict[str, Any]:
    stats = vars(hits.stats) | {"pruned": hits.stats.pruned}
    rows = [
        {"id": id, "distance": distance, "label": label, "metadata": metadata}
        for id, distance, label, metadata in hits
    ]
    for row, why in zip(rows, whys, strict=False):
        row["explanation"] = explaining.as_json(why)
    return {"query": name, "hits": rows, "stats": stats}


def _ranked(
    hits: "mts.Hits", whys: "list[mts.Explanation]", *leading: list[Any]
) -> Iterator[output.Row]:
    """Rows of the `leading` columns, `_HIT_COLUMNS`, and those of any explanations."""
    columns = (each.tolist() for each in (hits.distances, hits.labels, hits.ids))
    explained = zip(*map(explaining.cells, whys), strict=True)
    return zip(*leading, range(1, len(hits) + 1), *columns, *explained, strict=True)


@command
@click.option("-k", "k", type=COUNT, metavar="N", help="Pair each item with its k nearest.")
@click.option("--within", type=DISTANCE, help="Only pairs at or under this distance.")
@where_option
@options.range_options
@output.form_options
@measure_options()
def pairs(
    path: str,
    k: int | None,
    within: float | None,
    where: tuple[str, ...],
    during: dict[str, Any],
    form: str,
    flags: MeasureFlags,
) -> None:
    """Compare the items with each other.

    With --within alone, each pair is listed once, which finds duplicates. With neither option,
    each item is paired with its nearest.
    """
    db = opened(path)
    with working("Comparing"):
        chosen = flags.one(db)
        condition = filter_of(db, chosen.conditions(where, within))
        within, words = chosen.limit(within)
        k = 1 if k is None and within is None else k
        found = db.pairs(measure=chosen.measure, k=k, within=within, where=condition, **during)
    if form == "json":
        entries = ({"first": a, "second": b, "distance": distance} for a, b, distance in found)
        head = {"measure": printed_json(found.measure)}
        output.write_long_json(head, "pairs", output.in_chunks(entries))
        return
    if form == "table":
        among = counted(len(found.ids), "item")
        say(f"{counted(len(found), 'pair')} of {among}, under {chosen.flags}{words}")
        origins = {
            id: " ".join(str(output.plain(x)) for x in output.origin(id, metadata) if x is not None)
            for id, _, _, metadata in db.listing(condition)
        }
        rows = ((*pair, *(origins.get(id) or None for id in pair[:2])) for pair in found)
        output.write_rows(form, ("first", "second", "distance", "first_from", "second_from"), rows)
    else:
        output.write_rows(form, ("first", "second", "distance"), found)
