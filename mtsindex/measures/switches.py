"""The check on an option that is on or off."""

from typing import Any

import numpy as np

from mtsindex.errors import InputTypeError


def true_or_false(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputTypeError(f"{name} must be True or False, not {value!r}.")
    return bool(value)
