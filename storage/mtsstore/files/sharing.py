"""Waits out Windows' sharing violations, for system.py and locks.py.

Windows refuses to open a file while another process is removing it, and to rename one that a virus
scanner has open. Python reports both as a PermissionError, like a lasting lack of permission.
"""

import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

T = TypeVar("T")

_PAUSES = (0.001, 0.01, 0.1) if sys.platform == "win32" else ()  # in seconds


def with_retries(call: Callable[[], T]) -> T:
    for pause in _PAUSES:
        with suppress(PermissionError):
            return call()
        time.sleep(pause)
    return call()
