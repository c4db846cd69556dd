"""An embedded database that finds similar multivariate time series, exactly and fast.

>>> import mtsindex as mts
>>> db = mts.open(None)
>>> ids = db.add([[0, 1, 0, 0], [5, 5, 5, 5]], labels=["bump", "flat"])
>>> db.search([0, 0, 1, 0], k=1)[0].label
'bump'
"""

import lazy_loader

__version__ = "0.2.0"

# __init__.pyi lists the public names. Each is imported on first use, since NumPy and Numba take
# a while to load and `mtsindex --help` needs neither.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
