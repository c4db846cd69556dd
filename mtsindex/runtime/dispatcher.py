"""What a call of a kernel does: find its code in the cache, or compile it, and then run it.

It uses Numba's private parts.
"""

import functools
import hashlib
import logging
import os
import pickle
import sys
from contextlib import suppress
from typing import Any

import numba
from numba.core.compiler import CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

from mtsindex.errors import Error
from mtsindex.runtime import kernel_cache, workers
from mtsindex.runtime.codegen import generating_for, running_level
from mtsindex.runtime.interrupts import uninterrupted
from mtsindex.runtime.parallel import Pool, available_cores
from mtsindex.runtime.signatures import needed_next, to_line, writable

Signature = tuple[Any, ...]

_log = logging.getLogger("mtsindex")
_call = CPUDispatcher.__call__
_aliases: set[tuple["Kernel", Signature]] = set()  # with read-only arrays, and known to Numba


class Kernel(CPUDispatcher):  # type: ignore[misc]
    def __call__(self, *arguments: Any) -> Any:
        try:
            return _call(self, *arguments)
        except SystemError as error:
            # Numba reports so a Ctrl-C that lands while a kernel returns several results.
            cause: BaseException = error
            while isinstance(cause, SystemError) and cause.__cause__:
                cause = cause.__cause__
            raise cause from None

    @property
    def _numba_type_(self) -> Any:
        """To another kernel this is a helper, so that it is compiled for that kernel's level."""
        return self.as_helper()._numba_type_

    def compile(self, given: Signature) -> Any:
        """Numba calls this when it first meets these argument types."""
        signature = tuple(map(writable, given))
        with global_compiler_lock:
            if signature not in self.overloads:
                self._load(self._found_or_compiled(signature))
            result = self.overloads[signature]
            if given != signature and (self, given) not in _aliases:
                _aliases.add((self, given))
                self._insert([kind._code for kind in given], result.entry_point, False)
            return result.entry_point

    def file_name(self, signature: Signature, level: str) -> str:
        triple = self.targetctx.codegen().magic_tuple()[0]
        platform = numba.__version__, sys.implementation.cache_tag, triple, level
        code = kernel_cache.fingerprint(self.py_func.__module__), to_line(self.py_func, signature)
        key = repr((code, platform, numba.config.BOUNDSCHECK, int(numba.config.OPT)))
        return f"{self.__name__}-{hashlib.sha256(key.encode()).hexdigest()[:24]}.kernel"

    def machine_code(self, signature: Signature, level: str) -> bytes:
        """Compile, and give what the cache keeps."""
        with generating_for(level):
            result = self._compiler.compile(signature, None)
            code: bytes = dumps(result._replace(type_annotation="")._reduce())
        return code

    def _found_or_compiled(self, signature: Signature) -> bytes:
        name = self.file_name(signature, running_level())
        if (code := kernel_cache.read(name)) is None:
            _before_compiling(line := to_line(self.py_func, signature))
            others = workers.missing(needed_next(self.__name__), running_level())
            if others and available_cores() > 1:
                workers.compile_lines([line, *others], running_level(), 2)
            if (code := kernel_cache.read(name)) is None:
                code = self.machine_code(signature, running_level())
                kernel_cache.save(name, code)
        return code

    @uninterrupted()  # LLVM fetches the code in a callback, and would go on without it
    def _load(self, code: bytes) -> None:
        rtsys.initialize(self.targetctx)  # and not `refresh`, whose 0.25 s only compiling needs
        self.add_overload(CompileResult._rebuild(self.targetctx, *pickle.loads(code)))


def _before_compiling(line: str) -> None:
    if os.environ.get("MTSINDEX_NO_COMPILE"):
        raise Error(
            f"MTSINDEX_NO_COMPILE is set, and the cache has no code for the level "
            f"{running_level()}. Run `mtsindex warm` first. The kernel is {line}"
        )
    _log.info("Compiling for the level %s: %s", running_level(), line)
    _give_notice()


@functools.cache
def _give_notice() -> None:
    with suppress(AttributeError, OSError, ValueError):  # stderr may be None, a stand-in or closed
        if "ipykernel" in sys.modules or sys.stderr.isatty():
            print(
                "mtsindex is compiling code for this machine, which takes some seconds the first "
                "time that a feature is used. `mtsindex warm` or `mts.warm()` does it all ahead.",
                file=sys.stderr,
                flush=True,
            )


# A fork waits for any kernel that is being compiled or loaded. It must do so before it takes the
# lock of Python's thread pools, which compiling needs, and the hook that is added last runs first.
if sys.platform != "win32":
    Pool(1, "unused")  # the first one adds that hook
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )
