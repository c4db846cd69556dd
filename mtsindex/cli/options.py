"""Groups of options that several commands share, and which `--help` lists under one heading."""

import functools
import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeAlias

import click
from click import Option

Function: TypeAlias = Callable[..., None]
Decorator: TypeAlias = Callable[[Function], Function]

OWN = "Options"
COUNT = click.IntRange(min=1)
DISTANCE = click.FloatRange(min=0)
DISTANCE.name = "distance"  # in help and errors


def option(*names: str, **settings: Any) -> Option:
    return Option(names, **settings)


def sections(command: click.Command) -> dict[str, list[Option]]:
    found: dict[str, list[Option]] = {OWN: []}
    for each in command.params:
        if isinstance(each, Option):
            found.setdefault(getattr(each, "section", OWN), []).append(each)
    return found


class Command(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, options in sections(self).items():
            if records := [record for each in options if (record := each.get_help_record(ctx))]:
                with formatter.section(title):
                    formatter.write_dl(records)


def named_folder(ctx: click.Context, param: click.Parameter, path: str) -> str:
    if not path:
        raise click.UsageError("DB is empty. Give the database's folder.")
    return path


def command(function: Function) -> click.Command:
    """A subcommand whose first argument is the database's folder."""
    folder = click.Argument(["path"], metavar="DB", callback=named_folder)
    made = click.command(cls=Command, params=[folder])(function)
    made.params += getattr(function, "shared_options", [])
    return made


def bundle(keyword: str, build: Callable[..., Any], title: str, *options: Option) -> Decorator:
    """Add `options` to a command, which gets `build(**those that were given)` as `keyword`."""
    for each in options:
        vars(each)["section"] = title

    def decorate(function: Function) -> Function:
        @functools.wraps(function)
        def bundled(**values: Any) -> None:
            taken = {each.name: values.pop(each.name) for each in options if each.name}
            given = {name: value for name, value in taken.items() if value not in (None, ())}
            function(**values, **{keyword: build(**given)})

        vars(bundled)["shared_options"] = [*options, *getattr(function, "shared_options", [])]
        return bundled

    return decorate


def listed(text: str) -> list[str]:
    return [each.strip() for each in text.split(",")]


def parsed_value(text: str) -> Any:
    """A number, true, false or none if the text spells one, or else the text."""
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return {"true": True, "false": False, "none": None}.get(text.lower(), text)


def time_value(text: str) -> Any:
    """A number if the text spells one. The library reads any other text, such as 7d."""
    return value if type(value := parsed_value(text)) in (int, float) else text


def _field_values(ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]) -> Any:
    fields: dict[str, Any] = {}
    for text in texts:
        name, sign, value = text.partition("=")
        if not name or not sign:
            raise click.BadParameter(f"{text!r} is not a field, = and a value, as in unit=3.")
        fields[name] = value
        with suppress(ValueError, RecursionError):  # JSON's rules keep 007 as text
            if isinstance(typed := json.loads(value, parse_constant=str), str | int | float):
                fields[name] = typed
    return fields


def fields_option(flag: str, keyword: str, action: str) -> Decorator:
    help = f"{action}: a number, true, false or text. In double quotes it is text. May be repeated."
    settings: dict[str, Any] = {"multiple": True, "metavar": "FIELD=VALUE", "help": help}
    return click.option(flag, keyword, callback=_field_values, **settings)


def max_gap_option(within: str = "match") -> Decorator:
    help = f"The longest gap in a {within}: 5min, a number, or inf. By default, its own length."
    return click.option("--max-gap", type=time_value, default="auto", metavar="LENGTH", help=help)


_TIME = {"type": time_value, "metavar": "TIME"}
_RANGE = (
    option("--since", **_TIME, help="From this time on: 2024-03-01T12:00, 7d (ago), or a number."),
    option("--until", **_TIME, help="Before this time."),
)
range_options = bundle("during", dict, "Time", *_RANGE)  # the keywords `since` and `until`
every_option = click.option(
    "--every",
    type=time_value,
    metavar="INTERVAL",
    help="Resample by time: 20ms, 1s, 5min, or a number for numeric times.",
)
max_distance_option = click.option(
    "--max-distance", type=DISTANCE, help="Leave out anything farther."
)
group_option = option(
    "--group",
    metavar="FIELD",
    help="A metadata field, such as subject. Items with the same value never answer each other.",
)
seed_option = option("--seed", type=click.IntRange(min=0), metavar="N", help="Picks the sample.")
json_option = click.option("--json", "as_json", is_flag=True, help="Write JSON, for programs.")
scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Do the work on this Dask scheduler's cluster."
)
