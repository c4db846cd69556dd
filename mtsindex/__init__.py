"""An embedded database that finds similar multivariate time series, exactly and fast.

>>> import mtsindex as mts
>>> db = mts.open(None)
>>> ids = db.add([[0, 1, 0, 0], [5, 5, 5, 5]], labels=["bump", "flat"])
>>> db.search([0, 0, 1, 0], k=1)[0].label
'bump'
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from mtsindex.api import *  # noqa: F403
else:
    # NumPy and Numba take a while to import, and `mtsindex --help` needs neither.
    def __getattr__(name: str) -> Any:
        if name == "__all__" or (name.isidentifier() and not name.startswith("_")):
            if find_spec(f"{__name__}.{name}"):
                return import_module(f"{__name__}.{name}")
            api = import_module("mtsindex.api")
            globals().update({each: getattr(api, each) for each in ["__all__", *api.__all__]})
        if name not in globals():
            raise AttributeError(f"module 'mtsindex' has no attribute {name!r}")
        return globals()[name]

    def __dir__() -> list[str]:
        return __getattr__("__all__")
