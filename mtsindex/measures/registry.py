"""Which measures there are, which is the default, and measures as JSON.

A measure in JSON looks like {"name": "DTW", "band": "5%"}. The name is only ever looked up among
the subclasses of `Measure`, and each option passes that class's own checks, so JSON from outside
can do no more than describe a measure.
"""

import base64
import dataclasses
import inspect
import json
import reprlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from mtsindex.errors import InputError, InputTypeError, option
from mtsindex.measures.base import Measure
from mtsindex.measures.covariance.log_euclidean import LogEuclidean
from mtsindex.measures.covariance.spca import SPCA
from mtsindex.measures.covariance.wssvd import WSSVD
from mtsindex.measures.dtw.measure import DTW, Euclidean
from mtsindex.measures.embedding.measure import Embedding
from mtsindex.measures.embedding.model import MAGIC
from mtsindex.measures.eros.measure import Eros
from mtsindex.series.inputs.options import one_of

# `compare` tries these, and gives a tie to the earlier one.
BUILT_IN: tuple[type[Measure], ...] = (Eros, LogEuclidean, DTW, Euclidean, SPCA, WSSVD)

EMBEDDING_MAGIC = MAGIC  # what a saved embedding starts with

_EROS, _DTW = Eros(), DTW()
WINDOW_DEFAULT = DTW(normalize=True)  # Eros ignores time order, and cannot tell a rise from a fall
PROFILE_DEFAULT = Euclidean(normalize=True)  # of `motifs` and `discords`


def default_measure(channels: int, options: Iterable[str] = ()) -> Measure:
    """Eros, unless there are too few channels for it or it lacks one of `options`. Else DTW."""
    lacks_option = options and not all(hasattr(_EROS, name) for name in options)
    return _DTW if channels < _EROS.least_channels or lacks_option else _EROS


def is_stored(default: Measure) -> bool:
    """Whether a database's `default_measure` was stored. A stored `Eros()` is another object."""
    return default is not _EROS and default is not _DTW


def measure_or_default(measure: Any, channels: int) -> Measure:
    if measure is None:
        return default_measure(channels)
    if not isinstance(measure, Measure):
        fix = " Wrap a function as mts.Custom(function)." if inspect.isroutine(measure) else ""
        raise InputTypeError(
            f"measure must be a measure such as mts.Eros() or mts.DTW(), not {measure!r}.{fix}"
        )
    return measure


def window_measure(measure: Any) -> Measure:
    """The measure for `find` and `monitor`: the default, or the one given if they can use it."""
    checked = WINDOW_DEFAULT if measure is None else measure_or_default(measure, 1)
    if not checked.searches_windows:
        message = f"{type(checked).__name__} cannot search inside recordings. Use one of "
        for name in sorted(each.__name__ for each in BUILT_IN if each.searches_windows):
            message += option("measure", name, text=f"mts.{name}()") + ", "
        cutting = option("window", text="mts.segment")
        raise InputError(
            message + "or cut the recordings with " + cutting + " and search the pieces."
        )
    return checked


def measure_classes() -> dict[str, type[Measure]]:
    """Every measure that has a JSON form, by its class name.

    >>> mts.measure_classes()["DTW"]()
    DTW()
    """
    usable = (x for x in _descendants(Measure) if x.has_json and not inspect.isabstract(x))
    return dict(sorted({each.__name__: each for each in usable}.items()))


def _descendants(parent: Any) -> Iterator[type[Measure]]:
    for child in parent.__subclasses__():
        yield child
        yield from _descendants(child)


def measure_to_json(measure: Measure) -> dict[str, Any]:
    """The class name and every option, ready for `json.dumps`.

    >>> mts.measure_to_json(mts.DTW(band=3))["band"]
    3
    """
    return measure.to_json()


def measure_from_json(saved: Any) -> Measure:
    """The measure that `measure_to_json` wrote. Options that are left out keep their defaults.

    >>> mts.measure_from_json({"name": "DTW", "band": "5%"})
    DTW(band='5%')
    """
    if not isinstance(saved, Mapping) or "name" not in saved:
        raise InputTypeError(
            'A measure in JSON is an object such as {"name": "DTW", "band": "5%"}, '
            f"not {reprlib.repr(saved)}."
        )
    options, classes = dict(saved), measure_classes()
    name = options.pop("name")
    one_of("The measure's name", name, classes)
    known = [each.name for each in dataclasses.fields(classes[name])]
    if unknown := [each for each in options if each not in known]:
        raise InputError(f"{name} has no option {unknown[0]!r}. It has {', '.join(known)}.")
    return classes[name].from_options(options)


def summary_json(measure: Measure) -> dict[str, Any]:
    """For printing: `measure_to_json`, or only the name and `repr` of one with no JSON form."""
    if measure.has_json:
        return measure.to_json()
    return {"name": type(measure).__name__, "summary": repr(measure)}


def whole_json(measure: Measure) -> dict[str, Any]:
    """For saving: `summary_json`, with the bytes of a measure that has no JSON form."""
    saved = {} if measure.has_json else {"base64": base64.b64encode(measure.to_bytes()).decode()}
    return summary_json(measure) | saved


def measure_from_whole_json(saved: Any) -> Measure:
    """The measure that `whole_json` wrote."""
    if not isinstance(saved, Mapping) or "summary" not in saved:
        return measure_from_json(saved)
    try:
        content = base64.b64decode(saved["base64"], validate=True)
    except (KeyError, TypeError, ValueError):
        raise InputError(
            f"This JSON names the measure {reprlib.repr(saved['name'])}, but does not hold it. "
            "Give a file that --save wrote."
        ) from None
    return measure_from_bytes(content)


def measure_from_bytes(saved: bytes) -> Measure:
    """The measure that `Measure.to_bytes` wrote."""
    if saved.startswith(EMBEDDING_MAGIC):
        return Embedding.from_bytes(saved)
    try:
        options = json.loads(saved)
    except (ValueError, RecursionError):
        raise InputError(f"This is not a saved measure: {reprlib.repr(saved)}.") from None
    return measure_from_json(options)
