"""Measures as plain JSON values, such as {"name": "DTW", "band": "5%", "normalize": true}.

A name is only ever looked up among the subclasses of `Measure`, and each option passes through
that class's own checks, so a value from outside can do no more than describe a measure.
"""

import dataclasses
import inspect
import pkgutil
import reprlib
from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import Any

from mtsindex import measures
from mtsindex.errors import InputError, InputTypeError
from mtsindex.inputs.options import one_of
from mtsindex.measures.band import Band
from mtsindex.measures.base import Measure


def measure_classes() -> dict[str, type[Measure]]:
    """Every measure by its class name. A new module in this package is found by itself."""
    for module in pkgutil.iter_modules(measures.__path__):
        import_module(f"{measures.__name__}.{module.name}")
    found = {each.__name__: each for each in _descendants(Measure) if not inspect.isabstract(each)}
    return dict(sorted(found.items()))


def _descendants(parent: Any) -> Iterator[type[Measure]]:
    for child in parent.__subclasses__():
        yield child
        yield from _descendants(child)


def measure_to_json(measure: Measure) -> dict[str, Any]:
    """The class name and every option, ready for `json.dumps`."""
    options = {each.name: getattr(measure, each.name) for each in dataclasses.fields(measure)}
    return {"name": type(measure).__name__} | {
        name: _written(value) for name, value in options.items()
    }


def _written(option: Any) -> Any:
    if isinstance(option, Band):
        return {"radii": list(option.radii)}
    if isinstance(option, tuple):
        return dict(option) if isinstance(option[0], tuple) else list(option)
    return option


def measure_from_json(saved: Any) -> Measure:
    """The measure that `measure_to_json` wrote. Options that are left out keep their defaults."""
    if not isinstance(saved, Mapping) or "name" not in saved:
        raise InputTypeError(
            'A measure in JSON is an object such as {"name": "DTW", "band": "5%"}, '
            f"not {reprlib.repr(saved)}."
        )
    options, classes = dict(saved), measure_classes()
    name = options.pop("name")
    one_of("The measure's name", name, classes)
    known = [each.name for each in dataclasses.fields(classes[name])]
    if unknown := [option for option in options if option not in known]:
        raise InputError(f"{name} has no option {unknown[0]!r}. It has {', '.join(known)}.")
    band = options.get("band")
    if isinstance(band, Mapping) and "radii" in band:
        options["band"] = Band(band["radii"])
    return classes[name](**options)
