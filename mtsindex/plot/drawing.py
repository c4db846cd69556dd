"""What every picture needs: axes, safe text and checked arguments."""

from typing import Any

import mtsindex as mts
from mtsindex.extras import optional

PLAIN = {"parse_math": False, "usetex": False}  # users' names are never markup
GREY = "0.72"


def new_axes(width: float, height: float, **options: Any) -> Any:
    pyplot = optional("matplotlib.pyplot", "plot")
    return pyplot.subplots(figsize=(width, height), layout="constrained", **options)[1]


def short_text(value: object, longest: int = 40) -> str:
    text = str(value) if str(value).isprintable() else repr(value)
    return text if len(text) <= longest else text[: longest - 1] + "…"


def expect(values: Any, kind: type, wanted: str) -> None:
    for value in values or [values]:
        if not isinstance(value, kind):
            raise mts.InputTypeError(f"Expected {wanted}, not {short_text(repr(value))}.")
