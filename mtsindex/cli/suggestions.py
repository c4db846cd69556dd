"""A measure as the flags that ask for it, for the commands that suggest one."""

from typing import Any

import mtsindex as mts
from mtsindex.cli.messages import shell_word


def search_command(path: str, flags: str) -> str:
    return f"mtsindex search {shell_word(path)} FILE --measure {flags}"


def flags_of(measure: "mts.Measure", auto_scale: bool = False, band_file: str = "FILE") -> str:
    """What follows `--measure` to give this measure."""
    options = mts.measure_to_json(measure)
    name = options.pop("name")
    words, defaults = [name.lower()], default_options(name)
    for key, value in options.items():
        if value == defaults[key]:
            continue
        if key == "normalize":
            words.append("--center" if value == "center" else "--normalize")
        elif key == "scale" and auto_scale:
            words.append("--scale auto")
        elif key == "band" and isinstance(value, dict):
            words.append(f"--band {shell_word(band_file)}")
        elif key in ("band", "length", "channels", "scale"):
            words.append(f"--{key} {shell_word(_typed(value))}")
        else:
            words.append(f"--option {shell_word(f'{key}={_typed(value)}')}")
    return " ".join(words)


def _typed(value: Any) -> str:
    if isinstance(value, dict):
        value = [f"{name}={each}" for name, each in value.items()]
    if isinstance(value, list):
        return ",".join(map(str, value))
    return str(value).lower() if isinstance(value, bool | None) else str(value)


def default_options(name: str) -> dict[str, Any]:
    return mts.measure_to_json(mts.measure_from_json({"name": name}))
