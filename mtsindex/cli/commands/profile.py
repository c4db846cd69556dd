"""`mtsindex motifs` and `mtsindex discords`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

import mtsindex as mts
from mtsindex.cli import options, output, saving
from mtsindex.cli.commands.subsequences import ranked_rows, say_gaps, write_matches
from mtsindex.cli.measures import MeasureFlags, measure_options
from mtsindex.cli.opening import dask_client, opened, optional
from mtsindex.cli.options import Function
from mtsindex.cli.terminal import counted, printable, remark, say, working
from mtsindex.cli.where import filter_of, where_option

_MOST_LISTED = 10  # occurrences of each motif in a table


def _command(function: Function) -> click.Command:
    """With the argument and the options that both have."""
    count = {"type": options.COUNT, "default": 3, "metavar": "N", "help": "How many; 3 by default."}
    decorators = (
        click.argument("steps", type=click.IntRange(min=2), metavar="STEPS"),
        click.option("-k", "k", **count),  # type: ignore[arg-type]
        options.max_gap_option(),
        where_option,
        options.range_options,
        options.scheduler_option,
        saving.plot_option("them on their recordings"),
        output.form_options,
        measure_options(),
    )
    for decorate in reversed(decorators):
        function = decorate(function)
    return options.command(function)


@_command
def motifs(form: str, **given: Any) -> None:
    """List the shapes that recur in the stored recordings.

    STEPS is their length. A motif starts from the closest two windows, and takes in the others
    within twice their distance of the first. Without --measure, that is by Euclidean distance with
    each window normalised, or by DTW if there is a --band.
    """
    found, measure, words = _search("motifs", "motifs", **given)
    listed = [ranked_rows(motif) for motif in found]
    if form == "json":
        output.write_json({"measure": mts.measure_to_json(measure), "motifs": listed})
        return
    most = _MOST_LISTED if form == "table" else None
    rows = [row | {"motif": at} for at, each in enumerate(listed, 1) for row in each[:most]]
    if form == "table":
        _introduce(f"{counted(len(found), 'motif')} {words}", found[:1])
    write_matches(form, ("motif", "rank"), rows)
    for at, motif in enumerate(found, 1):
        if most and len(motif) > most:
            say(f"Motif {at} has {len(motif):,} occurrences. --csv lists them all.")


@_command
def discords(form: str, **given: Any) -> None:
    """List the oddest stretches of the stored recordings.

    STEPS is their length. These are the windows farthest from any other that shares no step with
    them. The default measure is that of motifs.
    """
    found, measure, words = _search("discords", "matches", **given)
    if form == "json":
        output.write_json({"measure": mts.measure_to_json(measure), "discords": ranked_rows(found)})
        return
    if form == "table":
        _introduce(f"{counted(len(found), 'discord')} {words}", [found])
    write_matches(form, ("rank",), ranked_rows(found))


def _search(
    name: str,
    plot: str,
    *,
    path: str,
    steps: int,
    k: int,
    max_gap: Any,
    where: tuple[str, ...],
    during: dict[str, Any],
    scheduler: str | None,
    picture: Path | None,
    flags: MeasureFlags,
) -> tuple[Any, "mts.Measure", str]:
    """Run the function of this `name` and draw its `plot`. Also gives the measure, and words."""
    from mtsindex.measures.registry import PROFILE_DEFAULT, WINDOW_DEFAULT

    db = opened(path)
    library = optional("mtsindex.dask", "dask") if scheduler else mts
    data = (dask_client(scheduler), path) if scheduler else (db,)
    with working("Comparing", "pairs") as progress:
        chosen = flags.one(db, WINDOW_DEFAULT if flags.has("band") else PROFILE_DEFAULT)
        given = during | {"where": filter_of(db, where), "max_gap": max_gap, "progress": progress}
        found = getattr(library, name)(*data, steps, k, measure=chosen.measure, **given)
        if picture and found:
            saving.save_picture(getattr(saving.plotting(), plot)(db, found).flat[0], picture)
    if picture and not found:
        remark(f"There are no {name}, so {printable(picture)} was not drawn.")
    return found, chosen.measure, f"of {steps:,} steps, under {chosen.flags}"


def _introduce(title: str, results: "Sequence[mts.Matches]") -> None:
    say(title)
    if results:
        say_gaps(results[0])
    if not any(results):
        say("There are too few windows of that length to compare, or all are constant.")
