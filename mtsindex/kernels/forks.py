"""Keep a forked child from inheriting Numba's compiler lock while another thread holds it."""

import functools
import os
import sys

from numba.core.compiler_lock import global_compiler_lock


@functools.cache
def guard_forks() -> None:
    """From now on, a fork waits for any kernel that is being compiled or loaded."""
    if sys.platform != "win32":
        lock = global_compiler_lock
        os.register_at_fork(
            before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
        )
