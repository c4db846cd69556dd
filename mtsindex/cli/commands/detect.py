"""`detect`: flags what is unlike the normal data, in files or in a stream."""

import sys
from collections.abc import Iterator
from operator import itemgetter
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

import mtsindex as mts
from mtsindex.cli import output, saving
from mtsindex.cli.measures import MeasureFlags, measure_options
from mtsindex.cli.opening import opened, settings
from mtsindex.cli.options import command, max_gap_option, range_options
from mtsindex.cli.reading import read_series, reading_errors, reading_options
from mtsindex.cli.terminal import counted, printable, remark, say, working
from mtsindex.cli.where import filter_of, where_option

_FITTING = ("length", "false_alarm", "max_gap", "missing", "where", "since", "until")
_NEAREST = ("normal_id", "normal_start", "normal_start_time")
_COLUMNS = ("start", "stop", "start_time", "end_time", "score", "channels", *_NEAREST)


@command
@click.argument("files", nargs=-1, metavar="[FILE]...")
@click.option(
    "--length",
    type=click.IntRange(min=2),
    metavar="N",
    help="The steps in a window. By default it comes from the normal data.",
)
@click.option(
    "--false-alarm",
    type=float,
    default=0.01,
    show_default=True,
    metavar="SHARE",
    help="The most of the normal steps that should be flagged.",
)
@max_gap_option("window")
@click.option("--skip-bad-rows", is_flag=True, help="Warn of a stream's bad row, and go on.")
@click.option(
    "--save",
    type=click.Path(dir_okay=False),
    help="Write the detector to a file, which can then be given in place of DB.",
)
@where_option
@range_options
@saving.plot_option("one recording with its scores and flagged intervals")
@output.form_options
@measure_options(without="length")
@reading_options()
def detect(
    path: str,
    files: tuple[str, ...],
    length: int | None,
    false_alarm: float,
    max_gap: Any,
    skip_bad_rows: bool,
    save: str | None,
    where: tuple[str, ...],
    during: dict[str, Any],
    picture: Path | None,
    form: str,
    flags: MeasureFlags,
    reading: dict[str, Any],
) -> None:
    """Flag what is unlike the normal data in DB.

    Each series in the FILEs is scored. With no FILE, CSV rows are scored as they come from standard
    input, and an interval is written when it ends, with --json as one object a line. --where,
    --since and --until choose the normal data. A measure is optional, and is as for find.

    DB may also be a detector from --save. With --save and no FILE, nothing is scored; give - to
    read standard input too.
    """
    only_saves = bool(save) and not files and not picture
    is_stream = files in ((), ("-",)) and not picture
    if skip_bad_rows and not is_stream:
        raise click.UsageError("--skip-bad-rows is for standard input, without --plot.")
    missing, detector = reading.pop("missing", "error"), _saved(path)
    db: Any = detector.inputs if detector else opened(path)  # either says what the files must hold
    if detector:
        chosen: mts.Measure = mts.Euclidean(channels=db.chosen)
    else:
        chosen = flags.one(db, mts.Euclidean()).measure
    with working("Reading"):
        recordings = [] if is_stream else read_series(db, chosen, files or ["-"], reading)
    if picture and len(recordings) > 1:
        raise click.UsageError(f"--plot draws one recording, but there are {len(recordings)}.")
    if not detector:
        given: dict[str, Any] = {"false_alarm": false_alarm, "max_gap": max_gap, "missing": missing}
        given |= {"channels": chosen.channels} if flags.only_channels else {"measure": chosen}
        with working("Learning what is normal"):
            detector = mts.Detector(db, length, where=filter_of(db, where), **during, **given)
    if save:
        detector.save(save)
        remark(f"Saved the detector in {printable(save)}.")
    if only_saves:
        _report(detector, [], form)
        return
    if not is_stream:
        _report(detector, list(_scored(detector, recordings, picture)), form)
        return
    from mtsindex.cli.rows import RowReader

    pipe, missing = sys.stdin.buffer, detector.inputs.missing
    rows = RowReader(pipe, db, chosen, reading, skip_bad_rows, missing, needs_times=True)
    with reading_errors():
        _follow(detector, rows, form)


def _saved(path: str) -> "mts.Detector | None":
    """The detector at `path`, or None if that is no file."""
    if not (file := Path(path).expanduser()).is_file():
        return None
    context = click.get_current_context()
    for each in context.command.params:
        is_given = context.get_parameter_source(str(each.name)) is ParameterSource.COMMANDLINE
        if is_given and (each.name in _FITTING or vars(each).get("section") == "Measure"):
            raise click.UsageError(
                f"A saved detector keeps the {each.opts[0]} that it was made with. "
                "To change that, give the database."
            )
    return mts.Detector.load(file, threads=settings().get("threads"))


def _scored(detector: "mts.Detector", recordings: Any, picture: Path | None) -> Iterator[Any]:
    """What is reported of each recording."""
    for name, values, timeline in recordings:
        try:
            with working("Scoring"):
                found = detector.score(values, times=timeline)
        except mts.InputError as error:
            raise mts.InputError(f"{name}: " + error.message) from error
        if picture:
            saving.save_picture(saving.plotting().detection(found)[0], picture)
        counts = {"steps": len(found.scores), "flagged": int(found.flags.sum())}
        yield {"id": name, **counts, "in_gaps": found.in_gaps, "intervals": found.intervals}


def _report(detector: "mts.Detector", results: list[dict[str, Any]], form: str) -> None:
    if form == "json":
        entries = [each | {"intervals": [*map(_entry, each["intervals"])]} for each in results]
        fitted = {"length": detector.length, "threshold": detector.threshold}
        output.write_json(fitted | {"recordings": entries})
    elif form == "csv":
        rows = ((each["id"], *_row(found)) for each in results for found in each["intervals"])
        output.write_rows(form, ("id", *_COLUMNS), rows)
    else:
        say(_settings(detector))
        for name, steps, flagged, in_gaps, intervals in map(dict.values, results):
            found = f"{flagged:,} of {counted(steps, 'step')} flagged"
            say(f"\n{printable(name)}: {found}, in {counted(len(intervals), 'interval')}")
            if in_gaps:
                say(f"Not scored for gaps: {counted(in_gaps, 'step')}. --max-gap inf scores all.")
            output.write_rows(form, _COLUMNS, map(_row, intervals))


def _follow(detector: "mts.Detector", rows: Any, form: str) -> None:
    """A fault may last for hours, so its start is remarked on as soon as it is known."""
    writer, announced = output.StreamWriter(form, _COLUMNS), None

    def write(intervals: "list[mts.Interval]") -> None:
        writer.write([*map(_entry if form == "json" else _cells, intervals)])

    if form == "table":
        remark(_settings(detector))
    for values, _, times in rows:
        write(detector.push(values, times=rows.record(values, times).timeline))
        if (begun := detector.ongoing) and begun.start != announced:
            announced, time = begun.start, output.plain(_entry(begun)["start_time"])
            since = f"step {begun.start}" if time is None else time
            remark(f"Flagged since {since}: {printable(_cells(begun)['channels'])}")
    steps = detector.position
    write(detector.flush())
    if steps < detector.length:
        remark(f"Only {counted(steps, 'step')} came, and a window has {detector.length:,}.")
    elif form == "table":
        remark(f"{counted(writer.count, 'interval')} in {counted(steps, 'step')}.")


def _settings(detector: "mts.Detector") -> str:
    return (
        f"Windows of {detector.length:,} steps; scores above {detector.threshold:.6g} are flagged"
    )


def _fields(stretch: Any) -> dict[str, Any]:
    fields = stretch._asdict()
    return output.with_zone(fields, fields.pop("zoned"))


def _entry(interval: "mts.Interval") -> dict[str, Any]:
    return _fields(interval) | {"nearest": _fields(interval.nearest)}


def _cells(interval: "mts.Interval") -> dict[str, Any]:
    normal = {f"normal_{name}": value for name, value in _fields(interval.nearest).items()}
    return _fields(interval) | normal | {"channels": ", ".join(map(str, interval.channels))}


def _row(interval: "mts.Interval") -> output.Row:
    return itemgetter(*_COLUMNS)(_cells(interval))  # type: ignore[no-any-return]
