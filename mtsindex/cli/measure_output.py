"""Writes a measure out: as the flags that give it, as JSON, or to the file of --save."""

from pathlib import Path
from typing import Any

import mtsindex as mts
from mtsindex.cli import saving
from mtsindex.cli.messages import shell_word

OWN_FLAGS = ("band", "length", "channels", "scale")  # other options go through --option


def printed_json(measure: "mts.Measure") -> dict[str, Any]:
    """An embedding takes megabytes, so it is only named."""
    from mtsindex.measures.registry import summary_json

    return summary_json(measure)


def save_measure(measure: "mts.Measure", path: Path | None, **more: Any) -> None:
    """Write a file for --measure, if there is a path."""
    from mtsindex.measures.registry import whole_json

    if path is not None:
        saving.save_json({"measure": whole_json(measure), **more}, path)


def search_command(path: str, flags: str) -> str:
    return f"mtsindex search {shell_word(path)} FILE --measure {flags}"


def flags_of(measure: "mts.Measure", band_file: str = "FILE") -> str:
    """What follows `--measure` to give this measure. An embedding can only be named."""
    if not measure.has_json:
        return repr(measure)
    options = mts.measure_to_json(measure)
    name = options.pop("name")
    words, defaults = [name.lower()], mts.measure_classes()[name]().to_options()
    for key, value in options.items():
        if value == defaults[key]:
            continue
        if key == "normalize":
            words.append("--center" if value == "center" else "--normalize")
        elif key == "band" and isinstance(value, dict):
            words.append(f"--band {shell_word(band_file)}")
        elif key in OWN_FLAGS:
            words.append(f"--{key} {shell_word(_as_flag_text(value))}")
        else:
            words.append(f"--option {shell_word(f'{key}={_as_flag_text(value)}')}")
    return " ".join(words)


def _as_flag_text(value: Any) -> str:
    if isinstance(value, dict):
        value = [f"{name}={each}" for name, each in value.items()]
    if isinstance(value, list):
        return ",".join(map(str, value))
    return str(value).lower() if isinstance(value, bool | None) else str(value)
