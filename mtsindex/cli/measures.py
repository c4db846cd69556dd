"""Builds a command's measure from flags, or from a file that --save wrote."""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import click

import mtsindex as mts
from mtsindex.cli.measure_output import OWN_FLAGS, flags_of
from mtsindex.cli.messages import shell_word
from mtsindex.cli.options import Decorator, bundle, listed, option, parsed_value
from mtsindex.cli.terminal import remark


class ChosenMeasure(NamedTuple):
    measure: "mts.Measure"
    flags: str  # what follows --measure to give this measure
    threshold: float | None = None  # from a file that `calibrate` wrote
    calibrated: Any = None  # and its JSON filter, for the items that the threshold holds for

    def limit(self, given: float | None) -> tuple[float | None, str]:
        """The largest distance, from a flag or else from the measure's file, and words for it."""
        limit = self.threshold if given is None else given
        return limit, "" if limit is None else f" within {limit:.6g}"

    def conditions(self, where: Sequence[str], limit: float | None) -> Sequence[str]:
        """The given --where, or else the filter that goes with the file's threshold."""
        if where or limit is not None or not self.calibrated:
            return where
        text = json.dumps(self.calibrated)
        remark(f"Only the items that were calibrated count: {text:.200}. --where changes that.")
        return [text]


class MeasureFlags:
    """The measure flags as given. Building a measure from them needs the database."""

    def __init__(
        self,
        measure: str | Sequence[str] = (),
        center: bool = False,
        others: Sequence[str] = (),
        **given: Any,
    ) -> None:
        self._names = [measure] if isinstance(measure, str) else list(measure)
        self._given, self._others = given, others
        if center:
            if "normalize" in given:
                raise click.UsageError("Give --center or --normalize, not both.")
            given["normalize"] = "center"

    @property
    def only_channels(self) -> bool:
        """Whether no flag but --channels was given."""
        return not (self._names or self._others or self._given.keys() - {"channels"})

    def one(self, db: "mts.Database", default: "mts.Measure | None" = None) -> ChosenMeasure:
        """Without --measure, the other flags change `default`, or else the database's default."""
        options = self._options(db)
        if not self._names:
            measure = _with_options(default or _default(db, options), options)
            return ChosenMeasure(measure, self._flags(measure))
        saved = _named(self._names[0])
        measure = _with_options(saved.measure, options)
        if _is_file(self._names[0]) and not options:
            return saved
        if measure == saved.measure:  # a threshold holds only for the measure it was found under
            return saved._replace(flags=self._flags(measure))
        return ChosenMeasure(measure, self._flags(measure))

    def has(self, flag: str) -> bool:
        return flag in self._given

    def for_windows(self, db: "mts.Database") -> ChosenMeasure:
        from mtsindex.measures.registry import WINDOW_DEFAULT

        return self.one(db, WINDOW_DEFAULT)

    def _flags(self, measure: "mts.Measure") -> str:
        return flags_of(measure, self._given.get("band", "FILE"))

    def several(self, db: "mts.Database") -> dict[str, "mts.Measure"] | None:
        """Measures by name, each with those options that it has. None if no flag was given."""
        options = self._options(db)
        if not self._names and not options:
            return None
        found, used = {}, set[str]()
        for name in self._names or mts.measure_classes():
            saved = _named(name).measure
            own = {key: options[key] for key in options.keys() & _option_names(saved)}
            measure = _with_options(saved, own)
            from_file = _is_file(name) and not own
            found[shell_word(name) if from_file else self._flags(measure)] = measure
            used |= own.keys()
        if unused := sorted(options.keys() - used):
            raise click.UsageError(f"None of these measures has the option {unused[0]!r}.")
        return found

    def _options(self, db: "mts.Database") -> dict[str, Any]:
        parsers: dict[str, Callable[[str], Any]] = {
            "band": _band,
            "length": parsed_value,
            "channels": lambda text: channels_of(db, text),
            "scale": _scale,
        }
        options = dict(map(_name_and_value, self._others)) | self._given
        return options | {key: parsers[key](options[key]) for key in parsers if key in self._given}


_SHARED_FLAGS = (
    option(
        "--band",
        metavar="BAND",
        help="How far DTW may warp: a share such as 10%, a number of steps, none, or a file "
        "from learn.",
    ),
    option("--length", metavar="N|mean", help="Resample to this many steps first."),
    option(
        "--channels",
        metavar="LIST",
        help="Compare only these, by name or by their number in info: x,y or 0,1.",
    ),
    option(
        "--scale",
        metavar="auto|LIST",
        help="Divide each channel: by its deviation over all items (auto), or as in 1,50 or y=50.",
    ),
    option(
        "--normalize/--no-normalize",
        default=None,
        help="Bring each channel of each series to mean 0 and deviation 1.",
    ),
    option("--center", is_flag=True, help="Bring each channel of each series to mean 0 only."),
    option(
        "--option",
        "others",
        multiple=True,
        metavar="NAME=VALUE",
        help="Another option of the measure, such as weights=raw or variance=0.9.",
    ),
)


def measure_options(*, several: bool = False, without: str = "") -> Decorator:
    """`without` names a flag to which the command gives a meaning of its own."""
    help = "eros, dtw, euclidean, logeuclidean, spca or wssvd, or a file from --save."
    help += "" if several else " Without it, the flags below change the default measure."
    measure = option("--measure", "-m", multiple=several, metavar="NAME|FILE", help=help)
    shared = [each for each in _SHARED_FLAGS if each.name != without]
    return bundle("flags", MeasureFlags, "Measure", measure, *shared)


def _default(db: "mts.Database", options: dict[str, Any]) -> "mts.Measure":
    """The stored measure, or the library's for the channels to compare and the flags given."""
    from mtsindex.measures.registry import default_measure, is_stored

    if is_stored(stored := db.default_measure):
        if lacking := sorted(options.keys() - _option_names(stored)):
            raise click.UsageError(
                f"The database's default measure is {stored!r}, which has no option "
                f"{lacking[0]!r}. Name another with --measure, such as --measure dtw."
            )
        return stored
    channels = len(options.get("channels") or ()) or db.channels or 1
    return default_measure(channels, options.keys() & OWN_FLAGS)


def _option_names(measure: "mts.Measure") -> set[str]:
    return set(measure.to_options() if measure.has_json else ())


def _with_options(measure: "mts.Measure", options: dict[str, Any]) -> "mts.Measure":
    if options and not measure.has_json:
        raise click.UsageError(f"{measure!r} was fitted, so its {min(options)!r} cannot change.")
    return mts.measure_from_json(measure.to_json() | options) if options else measure


def _class_name(text: str) -> str | None:
    folded = re.sub("[-_]", "", text.lower())
    return next((name for name in mts.measure_classes() if name.lower() == folded), None)


def _is_file(text: str) -> bool:
    return _class_name(text) is None


def _named(text: str) -> ChosenMeasure:
    from mtsindex.measures import registry

    if name := _class_name(text):
        return ChosenMeasure(mts.measure_from_json({"name": name}), text)
    names = ", ".join(mts.measure_classes()).lower()
    content = _read(text, "--measure", f"one of {names}")
    if content.startswith(registry.EMBEDDING_MAGIC):
        return ChosenMeasure(registry.measure_from_bytes(content), shell_word(text))
    saved = _json_object(content, text, "--measure")
    measure, threshold = saved.get("measure", saved), saved.get("threshold")
    is_measure = isinstance(measure, dict) and "name" in measure
    if not is_measure or not isinstance(threshold, int | float | None):
        hint = "Give it to --band." if "radii" in saved else "Write one with --save."
        hint = "Bands by label are for Python's ClassBands." if "bands" in saved else hint
        raise click.BadParameter(f"{text!r} holds no measure. {hint}", param_hint="--measure")
    whole = registry.measure_from_whole_json(measure)
    return ChosenMeasure(whole, shell_word(text), threshold, saved.get("where"))


def _read(text: str, flag: str, instead: str) -> bytes:
    try:
        return Path(text).read_bytes()
    except OSError as error:
        problem = f"is neither {instead}, nor a file that can be read ({error.strerror})"
        raise click.BadParameter(f"{text!r} {problem}.", param_hint=flag) from None


def _json_object(content: bytes, text: str, flag: str) -> dict[str, Any]:
    try:
        saved = json.loads(content)
    except (ValueError, RecursionError) as error:
        problem = f"is not JSON ({error})"
    else:
        if isinstance(saved, dict):
            return saved
        problem = "does not hold a JSON object"
    raise click.BadParameter(f"{text!r} {problem}.", param_hint=flag)


def _band(text: str) -> Any:
    value = parsed_value(text)
    if not isinstance(value, str) or text.endswith("%"):
        return value
    content = _read(text, "--band", "a share such as 10%, a number of steps or none")
    saved = _json_object(content, text, "--band")
    if "radii" in saved:
        return saved
    measure = saved.get("measure", saved)
    if not isinstance(measure, dict) or "band" not in measure:
        raise click.BadParameter(f"{text!r} holds no single band.", param_hint="--band")
    return measure["band"]


def _name_and_value(text: str) -> tuple[str, Any]:
    name, sign, value = text.partition("=")
    if not sign or name == "name":
        raise click.BadParameter(f"{text!r} is not like weights=raw.", param_hint="--option")
    values = [*map(parsed_value, listed(value))]
    return name.strip(), values if "," in value else parsed_value(value)


def channels_of(db: "mts.Database", text: str) -> list[int | str]:
    return [_channel(db, each) for each in listed(text)]


def _channel(db: "mts.Database", text: str) -> int | str:
    is_position = re.fullmatch(r"-?\d{1,9}", text) and text not in (db.channel_names or ())
    return int(text) if is_position else text


def _scale(text: str) -> Any:
    if text == "auto":
        return text
    pairs = [each.rpartition("=") for each in listed(text)]
    with suppress(ValueError):
        if all(name for name, _, _ in pairs):
            return {name.strip(): float(divisor) for name, _, divisor in pairs}
        return [float(each) for each in listed(text)]
    raise click.BadParameter(f"{text!r} is not auto, or like 1,50 or y=50.", param_hint="--scale")
