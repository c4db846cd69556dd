"""The commands that score measures against labels: `tune`, `compare` and `calibrate`."""

from pathlib import Path
from typing import Any

import click

import mtsindex as mts
from mtsindex.cli import options, output, saving
from mtsindex.cli.measure_output import flags_of, printed_json, save_measure, search_command
from mtsindex.cli.measures import MeasureFlags, measure_options
from mtsindex.cli.messages import in_flags, shell_word
from mtsindex.cli.opening import opened
from mtsindex.cli.options import OWN, bundle, command, option, parsed_value
from mtsindex.cli.reading import read_queries, reading_options
from mtsindex.cli.terminal import say, working
from mtsindex.cli.where import filter_of, where_option


def _protocol(queries: str = "auto", **given: Any) -> dict[str, Any]:
    value = parsed_value(queries)
    if value not in ("auto", "all") and type(value) is not int:
        raise click.BadParameter(f"{queries!r} is not a number or all.", param_hint="--queries")
    return given | {"queries": value}


_QUERIES = option(
    "--queries",
    metavar="N|all",
    help="How many items query: by default all of up to 3,000, and else 1,000.",
)
_scoring = bundle("protocol", _protocol, OWN, options.group_option, _QUERIES, options.seed_option)


class _Rate(click.ParamType):  # type: ignore[type-arg]
    name = "rate"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = click.FLOAT.convert(value.removesuffix("%"), param, ctx)
        return number / 100 if value.endswith("%") else number


@command
@click.option("--group", metavar="FIELD", help=options.group_option.help)
@click.option("--reset", is_flag=True, help="Go back to Eros, or to DTW for one channel.")
@options.json_option
def tune(path: str, group: str | None, reset: bool, as_json: bool) -> None:
    """Find the best measure, and make it the database's default.

    A measure fitted to the items is compared with the built-in ones, on a sample. Without --group,
    a metadata field that leaks is used. With too few labels, the fitted measure is stored unscored.
    """
    if reset and group:
        raise click.UsageError("Give --reset or --group, not both.")
    db = opened(path, writable=True)
    if reset:
        db.set_default_measure(None)
        text = f"The default measure is now {flags_of(db.default_measure)}."
        output.write_outcome(as_json, text, measure=printed_json(db.default_measure))
        return
    with working("Tuning"):
        result = mts.tune(db, group=group)
    if as_json:
        output.write_json(result.to_dict() | {"measure": printed_json(result.best)})
        return
    if result.rows:
        names = [flags_of(row.measure) if row.measure.has_json else row.name for row in result]
        _show_comparison(result, _named_rows(result, names))
    say("\n".join(result.notes))


def _named_rows(result: "mts.Comparison", names: list[str]) -> list[dict[str, Any]]:
    return [row.summary() | {"measure": name} for name, row in zip(names, result, strict=True)]


@command
@click.option(
    "--max-seconds",
    type=click.FloatRange(min=0),
    default=3600,
    metavar="N",
    help="Skip a measure that might take longer; an hour by default.",
)
@where_option
@saving.save_option("the best measure")
@saving.plot_option("precision against recall")
@output.form_options
@_scoring
@measure_options(several=True)
def compare(
    path: str,
    max_seconds: float,
    where: tuple[str, ...],
    save: Path | None,
    picture: Path | None,
    form: str,
    protocol: dict[str, Any],
    flags: MeasureFlags,
) -> None:
    """Find which measure suits the labelled items.

    Each item queries the others. Every built-in measure is tried, also scaled and normalised,
    unless you repeat --measure to name some.
    """
    db = opened(path)
    with working("Comparing"):
        given, condition = flags.several(db), filter_of(db, where)
        result = mts.compare(db, given, where=condition, max_seconds=max_seconds, **protocol)
    names = [row.name if given else flags_of(row.measure) for row in result]
    if picture:
        curves = {name: row.scores for name, row in zip(names, result, strict=True)}
        saving.save_picture(saving.plotting().precision_recall(curves), picture)
    best = {"measure": printed_json(result.best)}
    save_measure(result.best, save)
    rows = _named_rows(result, names)
    if form == "json":
        summary = result.to_dict()
        named = [whole | row for whole, row in zip(summary["rows"], rows, strict=True)]
        usage = search_command(path, names[0])
        output.write_json(summary | best | {"best": names[0], "usage": usage, "rows": named})
    elif form == "csv":
        output.write_rows(form, list(rows[0]), ([*row.values()] for row in rows))
    else:
        _show_comparison(result, rows)
        say(f"To use the best:\n  {search_command(path, shell_word(save) if save else names[0])}")


def _show_comparison(result: "mts.Comparison", rows: list[dict[str, Any]]) -> None:
    names = ("measure", "precision", "1-NN error", "ms a query", "pruned")
    formats = {"measure": "", "precision": ".3f", "error": ".3f", "ms": ".2f", "pruned": ".1%"}
    timed = [row | {"ms": row["seconds"] * 1e3} for row in rows]
    shown = [[format(row[key], spec) for key, spec in formats.items()] for row in timed]
    output.write_lines(output.table_lines(names, shown, right=names[1:]))
    say(f"\n{result[0].scores.describe_protocol()}")
    for name, why in result.skipped.items():
        say(f"Skipped {name}: {in_flags(why, click.get_current_context().command)}")
    for field, share, chance in result.leaks:
        say(
            f"Warning: {share:.0%} of nearest neighbours have the query's {field!r} ({chance:.0%} "
            f"by chance). For queries with a new one, compare with --group {shell_word(field)}."
        )


@command
@click.option("--false-accept", type=_Rate(), help="The share of unknowns to accept, such as 5%.")
@click.option("--false-reject", type=_Rate(), help="The share of knowns to reject, such as 5%.")
@click.option(
    "--unknown",
    multiple=True,
    metavar="FILE",
    help="Examples of what to reject: a file, folder or glob. May be repeated.",
)
@where_option
@saving.save_option("the measure and its threshold")
@saving.plot_option("both error rates against the threshold")
@options.json_option
@_scoring
@measure_options()
@reading_options()
def calibrate(
    path: str,
    unknown: tuple[str, ...],
    where: tuple[str, ...],
    save: Path | None,
    picture: Path | None,
    as_json: bool,
    protocol: dict[str, Any],
    flags: MeasureFlags,
    reading: dict[str, Any],
    **rates: Any,
) -> None:
    """Find the distance past which a hit should not count.

    By default, the two error rates are made as equal as they can be. Given as --measure, the saved
    file brings its threshold to search, find, pairs and watch. Without --where, all but find then
    keep to the items that it was calibrated on.
    """
    if reading and not unknown:
        raise click.UsageError("The reading options are for the files of --unknown.")
    db = opened(path)
    with working("Calibrating"):
        measure, given = flags.one(db).measure, protocol | rates
        if unknown:
            given["unknown"] = [values for _, values in read_queries(db, measure, unknown, reading)]
        result = mts.calibrate(db, measure, where=filter_of(db, where), **given)
    if picture:
        saving.save_picture(saving.plotting().calibration(result), picture)
    save_measure(result.measure, save, threshold=result.threshold, where=result.to_dict()["where"])
    if as_json:
        output.write_json(result.to_dict() | {"measure": printed_json(result.measure)})
        return
    say(repr(result).rpartition("\n")[0])  # the last line is advice for Python
    if save:
        say(f"To use it:\n  {search_command(path, shell_word(save))}")
    else:
        say("To use it, add --save FILE, and search with --measure FILE")
