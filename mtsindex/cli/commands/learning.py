"""`mtsindex learn`, which learns a DTW band, and `mtsindex learn-measure`."""

import dataclasses
import json
from pathlib import Path
from typing import Any

import click

import mtsindex as mts
from mtsindex.cli import options, output, saving
from mtsindex.cli.measure_output import flags_of, printed_json, save_measure, search_command
from mtsindex.cli.measures import MeasureFlags, channels_of, measure_options
from mtsindex.cli.messages import shell_word
from mtsindex.cli.opening import opened, settings
from mtsindex.cli.options import COUNT, OWN, bundle, command, option, parsed_value
from mtsindex.cli.terminal import counted, printable, say, working
from mtsindex.cli.where import filter_of, where_option

_EFFORT = (
    option("--sample", type=COUNT, metavar="N", help="How many items are scored."),
    option("--budget", type=COUNT, metavar="N", help="The most bands to try."),
    option("--guard/--no-guard", default=None, help="Keep only gains that pass a paired test."),
)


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
    callback=lambda ctx, param, text: parsed_value(text),
    metavar="RADIUS",
    help="The widest to try: a share, a number of steps or none; 20% by default.",
)
@click.option("--group", metavar="FIELD", help=options.group_option.help)
@where_option
@saving.save_option("the result")
@options.json_option
@bundle("effort", dict, OWN, *_EFFORT, options.seed_option)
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
        measure: Any = flags.one(db, mts.DTW()).measure
        if not measure.has_band:
            able = [name.lower() for name, each in mts.measure_classes().items() if each.has_band]
            problem = f"only {' or '.join(able)} has a band to learn."
            raise click.BadParameter(problem, param_hint="--measure")
        series, labels, groups = _training_set(db, filter_of(db, where), group)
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
    saving.save_json(saved, save)
    if as_json:
        output.write_json(saved)
        return
    say(f"Learned from {counted(len(series), 'item')}: {summary}.")
    if kind != "classes":
        again = shell_word(save) if save else flags_of(measure)
        say(f"To use it:\n  {search_command(path, again)}")


@command
@saving.save_option("the measure")
@click.option("--set-default", is_flag=True, help="Make it the database's default measure.")
@click.option("--labels/--no-labels", default=True, help="Whether to use the items' labels.")
@click.option("--group", metavar="FIELD", help="A metadata field to spread the sample over.")
@click.option("--channels", metavar="LIST", help="Use only these, as in x,y or 0,1.")
@click.option("--seed", type=click.IntRange(min=0), default=0, metavar="N", help="0 by default.")
@where_option
@options.json_option
def learn_measure(
    path: str,
    save: Path | None,
    set_default: bool,
    channels: str | None,
    where: tuple[str, ...],
    as_json: bool,
    **given: Any,
) -> None:
    """Fit a measure to the items, and to their labels if they have any.

    Give the saved file to --measure. To check first that it beats the built-in measures, use tune.
    """
    if not (save or set_default):
        raise click.UsageError("Give --save FILE or --set-default, or the measure would be lost.")
    db = opened(path, writable=set_default)
    with working("Learning", "items") as report:
        chosen = None if channels is None else channels_of(db, channels)
        condition = filter_of(db, where)
        measure = mts.learn_measure(db, where=condition, channels=chosen, progress=report, **given)
    save_measure(measure, save)
    if set_default:
        db.set_default_measure(measure)
    text = f"Fitted {measure!r}." + " It is now the default measure." * set_default
    output.write_outcome(as_json, text, measure=printed_json(measure))
    if save and not as_json:
        say(f"To use it:\n  {search_command(path, shell_word(save))}")


def _described(radii: Any) -> str:
    low, high = min(radii), max(radii)
    widths = f"the radius {low} throughout" if low == high else f"radii from {low} to {high}"
    return f"a band of {counted(len(radii), 'step')}, with {widths}"


def _training_set(
    db: "mts.Database", where: Any, group: str | None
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
    groups = None if group is None else [item.metadata[group] for item in items]
    return items, [item.label for item in items], groups
