"""`mtsindex find` and `mtsindex watch`."""

import re
from collections.abc import Sequence
from itertools import repeat
from operator import itemgetter
from pathlib import Path
from typing import IO, Any

import click

import mtsindex as mts
from mtsindex.cli import output, saving
from mtsindex.cli.measures import MeasureFlags, measure_options
from mtsindex.cli.opening import opened, stored_id
from mtsindex.cli.options import (
    COUNT,
    DISTANCE,
    command,
    max_distance_option,
    max_gap_option,
    range_options,
)
from mtsindex.cli.reading import MISSING, read_queries, reading_errors, reading_options
from mtsindex.cli.terminal import counted, printable, remark, say, working
from mtsindex.cli.where import filter_of, where_option

_COLUMNS = ("start", "stop", "distance", "start_time", "end_time", "label", "id")


def _span(ctx: click.Context, param: click.Parameter, text: str | None) -> slice:
    if not (found := re.fullmatch(r"(\d{0,18}):(\d{0,18})", text or ":")):
        raise click.BadParameter(f"{text!r} is not like 100:160.")
    return slice(*(int(edge) if edge else None for edge in found.groups()))


def ranked_rows(found: "mts.Matches") -> list[dict[str, Any]]:
    return [row | {"rank": rank} for rank, row in enumerate(_rows_of(found), 1)]


def say_gaps(found: "mts.Matches") -> None:
    if in_gaps := found.stats.in_gaps:
        say(f"Left out for gaps: {counted(in_gaps, 'window')}. --max-gap changes that.")


def write_matches(form: str, numbers: Sequence[str], rows: list[dict[str, Any]]) -> None:
    """`numbers` names the columns that come first."""
    names = (*numbers, *_COLUMNS, *(["source"] if form == "table" else []))
    for row in rows:
        row["source"] = output.origin(row["id"], row["metadata"])[0]
    output.write_rows(form, names, map(itemgetter(*names), rows), [x["metadata"] for x in rows])


def _rows_of(matches: "mts.Matches") -> list[dict[str, Any]]:
    zoned = repeat(False) if matches.zoned is None else matches.zoned
    return [*map(output.with_zone, (match._asdict() for match in matches), zoned)]


@command
@click.argument("file", required=False, metavar="[FILE]")
@click.option(
    "--id",
    "stored",
    metavar="ID",
    help="Take the pattern from a stored item. That stretch is left out of the results.",
)
@click.option(
    "--steps",
    metavar="START:STOP",
    callback=_span,
    help="Use only these steps as the pattern, counted from 0 and without STOP.",
)
@click.option(
    "-k", "k", type=COUNT, metavar="N", help="How many matches: 10, or all under --max-distance."
)
@max_distance_option
@max_gap_option()
@where_option
@range_options
@saving.plot_option("the matches on their recordings, for the best four recordings")
@output.form_options
@measure_options()
@reading_options()
def find(
    path: str,
    file: str | None,
    stored: str | None,
    steps: slice,
    k: int | None,
    max_distance: float | None,
    max_gap: Any,
    where: tuple[str, ...],
    during: dict[str, Any],
    picture: Path | None,
    form: str,
    flags: MeasureFlags,
    reading: dict[str, Any],
) -> None:
    """Find a short pattern inside long stored recordings.

    FILE holds the pattern, which is compared with every window of its length. Without --measure,
    that is done by DTW with each window normalised.
    """
    if (file is None) == (stored is None):
        raise click.UsageError("Give either a FILE with the pattern, or --id.")
    db = opened(path)
    with working("Searching"):
        chosen, condition = flags.for_windows(db), filter_of(db, where)
        if file is None:
            item = db.get(stored_id(db, stored or ""))
            patterns = [(item.id, item.values)]
        else:
            patterns = read_queries(db, chosen.measure, [file], reading)
        if len(patterns) > 1:
            raise mts.InputError(f"{file} holds {len(patterns):,} series. A pattern is one.")
        name, values = patterns[0]
        if not len(pattern := values[steps]) or (steps.stop or 0) > len(values):
            problem = f"give some of the steps 0:{len(values)}."
            raise click.BadParameter(problem, param_hint="--steps")
        limit, within = chosen.limit(max_distance)
        k = 10 if k is None and limit is None else k
        own = None if file else (name, *steps.indices(len(values))[:2])
        given: dict[str, Any] = during | {"max_distance": limit, "max_gap": max_gap, "exclude": own}
        found = db.find(pattern, k, measure=chosen.measure, where=condition, **given)
        if picture and found:
            saving.save_picture(saving.plotting().matches(db, found)[0], picture)
    if picture and not found:
        remark(f"There are no matches, so {printable(picture)} was not drawn.")
    rows = ranked_rows(found)
    if form == "json":
        output.write_json({"measure": mts.measure_to_json(found.measure), "matches": rows})
        return
    if form == "table":
        what = f"{counted(len(pattern), 'step')} of {printable(name)}"
        say(f"{counted(len(rows), 'match', 'matches')} for {what}, under {chosen.flags}{within}")
        say_gaps(found)
        if not (found.stats.items or found.stats.in_gaps):
            say(
                "Nothing else that was searched is as long as the pattern."
                if own or during
                else "No item that was searched is as long as the pattern."
            )
    write_matches(form, ("rank",), rows)


@command
@click.argument("file", type=click.File("rb"), default="-", metavar="[FILE]")
@click.option(
    "--threshold",
    type=DISTANCE,
    help="The largest distance that is a match. A file from calibrate brings its own.",
)
@click.option("--compete", is_flag=True, help="Of overlapping matches, report only the best item.")
@click.option("--skip-bad-rows", is_flag=True, help="Warn of a row that cannot be read, and go on.")
@where_option
@output.form_options
@measure_options()
@reading_options(MISSING, stream=True)
def watch(
    path: str,
    file: IO[bytes],
    threshold: float | None,
    compete: bool,
    skip_bad_rows: bool,
    where: tuple[str, ...],
    form: str,
    flags: MeasureFlags,
    reading: dict[str, Any],
) -> None:
    """Watch a stream of CSV rows for the stored items.

    Rows come from standard input, or from FILE, with one step in each. A match is written as soon
    as it is final, with --json as one object a line. The default measure is that of find.
    """
    from mtsindex.cli.rows import RowReader

    db, missing = opened(path), reading.pop("missing", "error")
    with working("Preparing"):
        chosen = flags.for_windows(db)
        condition = filter_of(db, chosen.conditions(where, threshold))
        if (threshold := chosen.limit(threshold)[0]) is None:
            raise click.UsageError(
                "Give --threshold, or as --measure a file that mtsindex calibrate saved."
            )
        monitor = db.monitor(
            threshold, measure=chosen.measure, where=condition, compete=compete, missing=missing
        )
    reader = RowReader(file, db, chosen.measure, reading, skip_bad_rows, missing)
    writer = _MatchWriter(form, (db.info().longest or 0) + monitor.delay)
    with reading_errors():
        for values, texts, times in reader:
            timeline = reader.record(values, times).timeline
            writer.write(monitor.push(values, times=timeline), texts)
    steps = monitor.position
    writer.write(monitor.flush(), [])
    if form == "table":
        remark(f"{counted(writer.rows.count, 'match', 'matches')} in {counted(steps, 'step')}.")


class _MatchWriter:
    """Writes matches as they come, with the text of the stream's time column at both ends."""

    def __init__(self, form: str, kept_steps: int) -> None:
        self.rows, self._kept_steps = output.StreamWriter(form, _COLUMNS), kept_steps
        self._times: list[str] = []
        self._first = 0  # the step of the oldest time that is kept

    def write(self, matches: "mts.Matches", times: list[str]) -> None:
        self._times += times
        self.rows.write([self._with_times(row) for row in _rows_of(matches)])
        dropped = max(len(self._times) - self._kept_steps, 0)
        del self._times[:dropped]
        self._first += dropped

    def _with_times(self, row: dict[str, Any]) -> dict[str, Any]:
        if self._times:
            row["start_time"] = self._times[row["start"] - self._first]
            row["end_time"] = self._times[row["stop"] - 1 - self._first]
        return row
