"""Measures as plain JSON values, such as {"name": "DTW", "band": "5%", "normalize": true}.

A name is only ever looked up among the subclasses of `Measure`, and each option passes through
that class's own checks, so a value from outside can do no more than describe a measure.

The measure to use when the caller names none.

The measures that can compare a pattern with every window of a longer series.
"""

import dataclasses
import inspect
import pkgutil
import reprlib
from collections.abc import Iterable, Iterator, Mapping
from importlib import import_module
from typing import Any

from mtsindex import measures
from mtsindex.errors import InputError, InputTypeError
from mtsindex.measures.base import Measure
from mtsindex.measures.dtw.band import Band
from mtsindex.measures.dtw.measure import DTW, Euclidean
from mtsindex.measures.dtw.windows.filter import DtwWindowFilter
from mtsindex.measures.eros.measure import Eros
from mtsindex.measures.eros.windows import ErosWindowFilter
from mtsindex.measures.segment_data import Corpus
from mtsindex.measures.windows import WindowFilter
from mtsindex.series.inputs.options import one_of
from mtsindex.series.packed import Packed


def measure_classes() -> dict[str, type[Measure]]:
    """Every measure by its class name. A new module in this package is found by itself."""
    for module in pkgutil.walk_packages(measures.__path__, f"{measures.__name__}."):
        import_module(module.name)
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


_EROS, _DTW = Eros(), DTW()


def measure_or_default(measure: Any, channels: int) -> Measure:
    if measure is None:
        return _EROS if channels > 1 else _DTW
    if not isinstance(measure, Measure):
        raise InputTypeError(
            f"measure must be a measure such as mts.Eros() or mts.DTW(), not {measure!r}."
        )
    return measure


_DEFAULT = DTW(normalize=True)  # Eros ignores time order, and cannot tell a rise from a fall


_PROBES: dict[type[Measure], type[DtwWindowFilter | ErosWindowFilter]] = {
    DTW: DtwWindowFilter,
    Euclidean: DtwWindowFilter,
    Eros: ErosWindowFilter,
}


def sliding_measure(measure: Any) -> Measure:
    """The measure for `find` and `monitor`: the default, or the one given if it has a probe."""
    checked = _DEFAULT if measure is None else measure_or_default(measure, 1)
    if type(checked) not in _PROBES:
        usable = ", ".join(f"mts.{each.__name__}()" for each in _PROBES)
        raise InputError(
            f"{type(checked).__name__} cannot search inside recordings. Use one of {usable}, "
            "or cut the recordings with mts.segment and search the pieces."
        )
    return checked


def probe_for(measure: Measure, items: Corpus, pattern: Packed) -> WindowFilter:
    return _PROBES[type(measure)](measure, items, pattern)


WINDOW_DEFAULT = _DEFAULT


def default_measure(channels: int, options: Iterable[str] = ()) -> Measure:
    """Eros, unless there are too few channels for it or it lacks one of `options`. Else DTW."""
    suits = channels >= _EROS.least_channels and all(hasattr(_EROS, name) for name in options)
    return _EROS if suits else _DTW
