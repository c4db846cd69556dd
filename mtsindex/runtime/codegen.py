"""How a kernel's LLVM code is optimised and turned into machine code. Uses Numba's private parts.

Numba optimises every function with all that it calls, and makes machine code for it, before it
links that function into its caller and does both again. Here only the finished kernel gets either.
"""

import functools
import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from numba.core.codegen import JITCodeLibrary, JITCPUCodegen
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys

from mtsindex.runtime import kernel_cache
from mtsindex.runtime.interrupts import uninterrupted
from mtsindex.runtime.levels import LEVELS, best_level

kernel_cache.record_module(__name__)  # it shapes every kernel


class _Library(JITCodeLibrary):  # type: ignore[misc]
    """The code of one function. Unless that is a kernel, it is only ever linked into others."""

    is_kernel = False

    def _optimize_final_module(self) -> None:
        if self.is_kernel:
            for function in self._final_module.functions:
                if function.linkage.name == "linkonce_odr" and function.name.startswith("_ZN"):
                    function.linkage = "internal"  # or it may resolve to an unoptimised copy
            super()._optimize_final_module()

    def _finalize_final_module(self) -> None:
        if self.is_kernel:
            with uninterrupted():  # LLVM hands over the code in a callback, which cannot raise
                super()._finalize_final_module()
        self._finalized = True


class _Generator(JITCPUCodegen):  # type: ignore[misc]
    """Generates code for a level of processor. Other users of Numba keep their own generator."""

    _library_class = _Library

    def __init__(self, level: str) -> None:
        self.level = level
        super().__init__("mtsindex")

    def _get_host_cpu_name(self) -> str:
        return LEVELS[self.level].cpu

    def _get_host_cpu_features(self) -> str:
        features = [f"+{name}" for name in LEVELS[self.level].extensions]
        if "+avx512f" in features:
            features.append("-prefer-256-bit")
        return ",".join(features)

    def set_env(self, name: str, environment: Any) -> None:
        if self._engine.get_global_value_address(name):  # only a kernel has one
            super().set_env(name, environment)


_generator = functools.cache(_Generator)


class KernelCompiler(Compiler):  # type: ignore[misc]
    def __init__(self, typing: Any, target: Any, _: Any, *rest: Any) -> None:
        library = target.codegen().create_library("kernel")
        library.is_kernel = True
        library.enable_object_caching()
        super().__init__(typing, target, library, *rest)


@functools.cache
def running_level() -> str:
    """The level of the code that this process runs."""
    features = cpu_target.target_context.codegen().magic_tuple()[2].split(",")
    return best_level({name[1:] for name in features if name.startswith("+")})


@contextmanager
def generating_for(level: str) -> Iterator[None]:
    """Have Numba compile for `level`. Helpers are compiled once, so a process keeps to one."""
    context = cpu_target.target_context
    with global_compiler_lock:
        with uninterrupted():
            rtsys.initialize(context)
        usual, collecting = context._internal_codegen, gc.isenabled()
        try:
            context._internal_codegen = _generator(level)
            gc.disable()  # its passes over the compiler's objects take a tenth of the time
            yield
        finally:
            context._internal_codegen = usual
            if collecting:
                gc.enable()
