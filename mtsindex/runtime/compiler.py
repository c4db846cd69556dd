"""How kernels are compiled. kernel_cache.py keeps their machine code between processes.

Keep a forked child from inheriting a lock that another thread holds.
"""

import contextlib
import functools
import hashlib
import os
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import NullCache
from numba.core.compiler import Compiler, CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from numba.misc.appdirs import AppDirs

from mtsindex.runtime import kernel_cache

_CACHE_FOLDERS = (
    [Path(numba.config.CACHE_DIR, "mtsindex")]
    if numba.config.CACHE_DIR
    else [Path(__file__).with_name("__pycache__"), Path(AppDirs("mtsindex", False).user_cache_dir)]
)


Function = TypeVar("Function", bound=Callable[..., Any])

kernel_cache.record_module(__name__)  # the options below shape every kernel


class _Cache(NullCache):  # type: ignore[misc]
    """Connects one kernel's dispatcher to kernel_cache.py."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def _file_name(self, signature: Any, codegen: Any) -> str:
        platform = (numba.__version__, sys.implementation.cache_tag, codegen.magic_tuple())
        module = self._function.__module__
        code = module, kernel_cache.fingerprint(module)
        key = repr((code, signature, platform, numba.config.BOUNDSCHECK))
        return f"{self._function.__name__}-{hashlib.sha256(key.encode()).hexdigest()[:24]}.kernel"

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Not `context.refresh()`, whose quarter of a second only compiling needs.
        rtsys.initialize(context)
        name = self._file_name(signature, context.codegen())
        for code in kernel_cache.read(name, _CACHE_FOLDERS):
            with contextlib.suppress(EOFError, pickle.UnpicklingError):
                result = CompileResult._rebuild(context, *pickle.loads(code))
                kernel_cache.save(name, code, [])
                return result
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        name = self._file_name(signature, result.codegen)
        kernel_cache.save(name, dumps(result._reduce()), _CACHE_FOLDERS)


class _Callee(Compiler):  # type: ignore[misc]
    """Numba would optimise a helper, and then again inside every caller up to the kernel.

    Leaving all that to the kernel saves a fifth of a first use.
    """

    def __init__(self, typing: Any, target: Any, _: Any, *rest: Any) -> None:
        library = target.codegen().create_library("callee")
        library._optimize_final_module = lambda: None
        super().__init__(typing, target, library, *rest)


class _Kernel(Compiler):  # type: ignore[misc]
    """Keeps its callees private. Otherwise their names would lead to the unoptimised copies."""

    def __init__(self, typing: Any, target: Any, _: Any, *rest: Any) -> None:
        library = target.codegen().create_library("kernel")
        library.enable_object_caching()
        optimize = library._optimize_final_module

        def privately() -> None:
            for function in library._final_module.functions:
                if function.linkage.name == "linkonce_odr" and "mtsindex" in function.name:
                    function.linkage = "internal"
            optimize()

        library._optimize_final_module = privately
        super().__init__(typing, target, library, *rest)


_call = CPUDispatcher.__call__


class _Interruptible(CPUDispatcher):  # type: ignore[misc]
    """Ctrl-C lands while Numba hands over a kernel's results. If there are several, Numba goes on
    regardless, and Python reports a SystemError, which `except Exception` would swallow."""

    def __call__(self, *arguments: Any) -> Any:
        try:
            return _call(self, *arguments)
        except SystemError as error:
            cause: BaseException = error
            while isinstance(cause, SystemError) and cause.__cause__:
                cause = cause.__cause__
            raise cause from None


_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It is serial, cached, and releases the GIL.

    Numba is slow to recognise a named tuple, so the kernels of each search take plain ones.
    """
    kernel_cache.record_module(function.__module__)
    dispatcher = numba.njit(nogil=True, pipeline_class=_Kernel, **_OPTIONS)(function)
    dispatcher.__class__, dispatcher._cache = _Interruptible, _Cache(function)
    return cast(Function, dispatcher)


def _internal(function: Function, **options: bool) -> Function:
    """Numba would compile a callee again for each constant argument, and for a counter's first
    value. LLVM still folds constants when it inlines."""
    kernel_cache.record_module(function.__module__)
    dispatcher = numba.njit(no_cpython_wrapper=True, pipeline_class=_Callee, **options, **_OPTIONS)(
        function
    )
    template = dispatcher.get_call_template
    dispatcher.get_call_template = lambda arguments, keywords: template(
        tuple(map(numba.types.unliteral, arguments)), keywords
    )
    return cast(Function, dispatcher)


def helper(function: Function) -> Function:
    """Compile a function for kernels alone. It counts no references, so it cannot allocate."""
    return _internal(function, _nrt=False)


def inlined(function: Function) -> Function:
    """A helper for inner loops, which is always inlined."""
    return _internal(function, _nrt=False, forceinline=True)


def allocating(function: Function) -> Function:
    """A helper that creates or returns arrays."""
    return _internal(function)


@functools.cache
def guard_forks() -> None:
    """From now on, a fork waits for any kernel that is being compiled or loaded."""
    if sys.platform != "win32":
        lock = global_compiler_lock
        os.register_at_fork(
            before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
        )
