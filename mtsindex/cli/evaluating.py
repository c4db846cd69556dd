"""The commands that learn from labels: `compare`, `calibrate` and `learn`."""

import dataclasses
import json
from pathlib import Path
from typing import Any

import click

import mtsindex as mts
from mtsindex.cli import output
from mtsindex.cli.measures import MeasureFlags, flags_of, measure_options
from mtsindex.cli.messages import in_flags, shell_word
from mtsindex.cli.opening import opened, optional, settings
from mtsindex.cli.options import COUNT, OWN, bundle, command, json_option, option
from mtsindex.cli.terminal import counted, printable, say, working
from mtsindex.cli.where import filter_of, where_option

_GROUP = "A metadata field, such as subject. Items with the same value never answer each other."
_SEED = "Picks the sample."


def _protocol(queries: str = "auto", **given: Any) -> dict[str, Any]:
    if queries not in ("auto", "all") and not queries.isdecimal():
        raise click.BadParameter(f"{queries!r} is not a number or all.", param_hint="--queries")
    return given | {"queries": int(queries) if queries.isdecimal() else queries}


_protocol_options = bundle(
    "protocol",
    _protocol,
    OWN,
    option("--group", metavar="FIELD", help=_GROUP),
    option(
        "--queries",
        metavar="N|all",
        help="How many items query: by default all of up to 3,000, and else 1,000.",
    ),
    option("--seed", type=click.IntRange(min=0), metavar="N", help=_SEED),
)


class _Rate(click.ParamType):  # type: ignore[type-arg]
    name = "rate"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = click.FLOAT.convert(value.removesuffix("%"), param, ctx)
        return number / 100 if value.endswith("%") else number


def _usage(path: str, flags: str) -> str:
    return f"mtsindex search {shell_word(path)} FILE --measure {flags}"


@command
@click.option(
    "--max-seconds",
    type=click.FloatRange(min=0),
    default=3600,
    metavar="N",
    help="Skip a measure that might take longer; an hour by default.",
)
@where_option
@output.save_option("the best measure")
@output.plot_option("precision against recall")
@output.form_options
@_protocol_options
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

    Each item queries the others. Every measure is tried, also scaled and normalised, unless you
    repeat --measure to name some.
    """
    db = opened(path)
    with working("Comparing"):
        given, condition = flags.several(db), filter_of(db, where)
        result = mts.compare(db, given, where=condition, max_seconds=max_seconds, **protocol)
    names = [row.name if given else flags_of(row.measure, auto_scale=True) for row in result]
    if picture:
        curves = {name: row.scores for name, row in zip(names, result, strict=True)}
        output.save_picture(output.plotting().precision_recall(curves), picture)
    best = {"measure": mts.measure_to_json(result.best)}
    output.save_json(best, save)
    rows = [row.summary() | {"measure": name} for name, row in zip(names, result, strict=True)]
    if form == "json":
        summary = result.to_dict()
        named = [whole | row for whole, row in zip(summary["rows"], rows, strict=True)]
        usage = _usage(path, names[0])
        output.write_json(summary | best | {"best": names[0], "usage": usage, "rows": named})
    elif form == "csv":
        output.write_rows(form, list(rows[0]), rows)
    else:
        _show_comparison(result, rows)
        say(f"To use the best:\n  {_usage(path, shell_word(save) if save else names[0])}")


def _show_comparison(result: "mts.Comparison", rows: list[dict[str, Any]]) -> None:
    shown = [
        {
            "measure": row["measure"],
            "precision": f"{row['precision']:.3f}",
            "1-NN error": f"{row['error']:.3f}",
            "ms a query": f"{row['seconds'] * 1e3:.2f}",
            "pruned": f"{row['pruned']:.1%}",
        }
        for row in rows
    ]
    output.write_lines(output.table_lines(shown, right=list(shown[0])[1:]))
    say(f"\n{result[0].scores.describe_protocol()}")
    for name, why in result.skipped.items():
        say(f"Skipped {name}: {in_flags(why, click.get_current_context().command)}")
    for field, share, chance in result.leaks:
        say(
            f"Warning: {share:.0%} of nearest neighbours have the query's {field!r} ({chance:.0%} "
            f"by chance). For queries with a new one, compare with --group {shell_word(field)}."
        )


@command
@click.option("--false-accept", type=_Rate(), help="Accept at most this many unknown queries: 5%.")
@click.option("--false-reject", type=_Rate(), help="Reject at most this many known queries: 5%.")
@where_option
@output.save_option("the measure and its threshold")
@output.plot_option("both error rates against the threshold")
@json_option
@_protocol_options
@measure_options()
def calibrate(
    path: str,
    where: tuple[str, ...],
    save: Path | None,
    picture: Path | None,
    as_json: bool,
    protocol: dict[str, Any],
    flags: MeasureFlags,
    **rates: Any,
) -> None:
    """Find the distance past which a hit should not count.

    By default, the two error rates are made as equal as they can be. Given as --measure, the saved
    file brings its threshold to search, find, pairs and watch.
    """
    db = opened(path)
    with working("Calibrating"):
        chosen = flags.one(db)
        result = mts.calibrate(db, chosen.measure, where=filter_of(db, where), **protocol | rates)
    if picture:
        output.save_picture(output.plotting().calibration(result), picture)
    saved = {"measure": mts.measure_to_json(result.measure), "threshold": result.threshold}
    output.save_json(saved, save)
    if as_json:
        output.write_json(result.to_dict() | saved)
        return
    say(repr(result).rpartition("\n")[0])  # the last line is advice for Python
    if save:
        say(f"To use it:\n  {_usage(path, shell_word(save))}")
    else:
        say("To use it, add --save FILE, and give that file to --measure.")


def _radius(ctx: click.Context, param: click.Parameter, text: str) -> str | int | None:
    return int(text) if text.isdecimal() else None if text.lower() == "none" else text


@command
@click.option(
    "--kind",
    type=click.Choice(["band", "radius", "classes"]),
    default="band",
    help="One shaped band for searching (the default), the best uniform radius, or a band for "
    "each label, which Python's ClassBands.load reads.",
)
@click.option(
    "--max-radius",
    default="20%",
    callback=_radius,
    metavar="RADIUS",
    help="The widest to try: a share, a number of steps or none; 20% by default.",
)
@click.option("--group", metavar="FIELD", help=_GROUP)
@where_option
@output.save_option("the result")
@json_option
@bundle(
    "effort",
    dict,
    OWN,
    option("--sample", type=COUNT, metavar="N", help="How many items are scored."),
    option("--budget", type=COUNT, metavar="N", help="The most bands to try."),
    option("--guard/--no-guard", default=None, help="Keep only gains that pass a paired test."),
    option("--seed", type=click.IntRange(min=0), metavar="N", help=_SEED),
)
@measure_options()
def learn(
    path: str,
    kind: str,
    max_radius: str | int | None,
    group: str | None,
    where: tuple[str, ...],
    save: Path | None,
    as_json: bool,
    effort: dict[str, Any],
    flags: MeasureFlags,
) -> None:
    """Learn from the labels where DTW should be allowed to warp.

    The labelled items are held in memory. Give the saved file to --measure, to search with the
    preparation that the band was learned for, or to --band for the band alone.
    """
    if kind == "radius" and effort.keys() & {"budget", "guard"}:
        raise click.UsageError("--kind radius is exact, so it takes no --budget or --guard.")
    if kind != "radius" and not (save or as_json):
        raise click.UsageError("Give --save FILE, or the band would be lost.")
    db = opened(path)
    learner: Any = {"band": mts.learn_band, "radius": mts.learn_radius}.get(kind, mts.learn_bands)
    with working("Learning", "items" if kind == "radius" else "bands tried") as report:
        measure = flags.one(db, {"name": "DTW"}).measure
        if not isinstance(measure, mts.DTW):
            raise click.BadParameter("only dtw has a band to learn.", param_hint="--measure")
        series, labels, groups = _training_set(db, measure, filter_of(db, where), group)
        effort |= {"max_radius": max_radius, "progress": report, "threads": settings()["threads"]}
        result = learner(series, labels, measure=measure, groups=groups, **effort)
    if kind == "classes":
        saved = json.loads(result.to_json())
        summary = f"{counted(len(result.bands), 'band')}, with an (optimistic) training error of "
        summary += f"{result.training_error:.3f}"
    else:
        length = measure.length if kind == "radius" else None
        measure = dataclasses.replace(measure, band=result, length=length)
        saved = {"measure": mts.measure_to_json(measure)}
        summary = f"a radius of {result}" if kind == "radius" else _described(result.radii)
    output.save_json(saved, save)
    if as_json:
        output.write_json(saved)
        return
    say(f"Learned from {counted(len(series), 'item')}: {summary}.")
    if kind != "classes":
        say(f"To use it:\n  {_usage(path, shell_word(save) if save else flags_of(measure))}")


def _described(radii: Any) -> str:
    low, high = min(radii), max(radii)
    widths = f"the radius {low} throughout" if low == high else f"radii from {low} to {high}"
    return f"a band of {counted(len(radii), 'step')}, with {widths}"


def _training_set(
    db: "mts.Database", measure: "mts.DTW", where: Any, group: str | None
) -> tuple[list[Any], list[Any], list[Any] | None]:
    items = [item for item in db.items(where) if item.label is not None]
    if not items:
        raise mts.InputError(
            "None of these items has a label. Load them with --label-column or --label-from."
        )
    if group is not None and (lacking := [i.id for i in items if i.metadata.get(group) is None]):
        raise click.BadParameter(
            f"the item {lacking[0]!r} has no field {group!r}. "
            f"The fields are {printable(', '.join(db.info().fields)) or 'id and label alone'}.",
            param_hint="--group",
        )
    series = [item.values for item in items]
    if db.channel_names and (measure.channels or measure.scale):  # they may go by name
        frame = optional("pandas", "io").DataFrame
        series = [frame(values, columns=db.channel_names) for values in series]
    groups = None if group is None else [item.metadata[group] for item in items]
    return series, [item.label for item in items], groups
