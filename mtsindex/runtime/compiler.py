"""Numba decorators: `kernel`, `helper`, `inlined`, `allocating` and `instruction`.

This is the only module that uses Numba's private parts. Check it against each new minor version of
Numba, and then raise the cap in pyproject.toml.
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
from llvmlite import ir
from numba.core import cgutils
from numba.core.caching import NullCache
from numba.core.compiler import Compiler, CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin
from numba.misc.appdirs import AppDirs

from mtsindex.errors import Error
from mtsindex.runtime import kernel_cache

if numba.config.DISABLE_JIT:
    raise Error(
        "NUMBA_DISABLE_JIT is set, but mtsindex's kernels cannot run without Numba's compiler. "
        "Unset it for this process."
    )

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
        code = self._function.__module__, kernel_cache.fingerprint(self._function.__module__)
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
    """Compiles a helper without optimising it, since the kernel that calls it will do that.

    Numba would optimise it again in every caller, which costs a fifth of a first use.
    """

    def __init__(self, typing: Any, target: Any, _: Any, *rest: Any) -> None:
        library = target.codegen().create_library("callee")
        library._optimize_final_module = lambda: None
        super().__init__(typing, target, library, *rest)


class _Kernel(Compiler):  # type: ignore[misc]
    """Compiles a kernel with private copies of its helpers, which are the optimised ones."""

    def __init__(self, typing: Any, target: Any, _: Any, *rest: Any) -> None:
        library = target.codegen().create_library("kernel")
        library.enable_object_caching()
        optimize = library._optimize_final_module

        def optimize_with_private_helpers() -> None:
            for function in library._final_module.functions:
                if function.linkage.name == "linkonce_odr" and "mtsindex" in function.name:
                    function.linkage = "internal"
            optimize()

        library._optimize_final_module = optimize_with_private_helpers
        super().__init__(typing, target, library, *rest)


_call = CPUDispatcher.__call__


class _Interruptible(CPUDispatcher):  # type: ignore[misc]
    """Raises KeyboardInterrupt for a Ctrl-C that lands while a kernel returns several results.

    Numba reports that as a SystemError, which `except Exception` would swallow.
    """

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

    Numba is slow to recognise a named tuple, so the quickest kernels take plain ones: `x[:]`.
    """
    kernel_cache.record_module(function.__module__)
    dispatcher = numba.njit(nogil=True, pipeline_class=_Kernel, **_OPTIONS)(function)
    dispatcher.__class__, dispatcher._cache = _Interruptible, _Cache(function)
    return cast(Function, dispatcher)


def _internal(function: Function, **options: bool) -> Function:
    """Compile a helper once for its argument types, and not again for each constant argument."""
    kernel_cache.record_module(function.__module__)
    njit = numba.njit(no_cpython_wrapper=True, pipeline_class=_Callee, **options, **_OPTIONS)
    dispatcher = njit(function)
    template = dispatcher.get_call_template
    dispatcher.get_call_template = lambda arguments, keywords: template(
        tuple(map(numba.types.unliteral, arguments)), keywords
    )
    return cast(Function, dispatcher)


def helper(function: Function) -> Function:
    """Compile a function for kernels alone. It counts no references, so it cannot allocate."""
    return _internal(function, _nrt=False)


def inlined(function: Function) -> Function:
    """A helper for inner loops, which is always inlined. LLVM then folds its constants."""
    return _internal(function, _nrt=False, forceinline=True)


def allocating(function: Function) -> Function:
    """A helper that creates or returns arrays."""
    return _internal(function)


class Builder:
    """LLVM's instruction builder, with what an `instruction` needs of Numba's code generator."""

    def __init__(self, context: Any, builder: Any) -> None:
        self._context, self.llvm = context, builder

    def type_of(self, numba_type: Any) -> Any:
        return self._context.get_value_type(numba_type)

    def cast(self, value: Any, source: Any, target: Any) -> Any:
        return self._context.cast(self.llvm, value, source, target)

    def fields(self, array_type: Any, array: Any) -> Any:
        """An array's fields, such as `data` and `nitems`."""
        return self._context.make_array(array_type)(self._context, self.llvm, array)

    def address(self, array_type: Any, array: Any, index: Any, pointee: Any = None) -> Any:
        """A pointer to one element of an array, or to a value of LLVM type `pointee` from there."""
        address = self.llvm.gep(self.fields(array_type, array).data, [index])
        return address if pointee is None else self.llvm.bitcast(address, pointee.as_pointer())

    def add_reference(self, array_type: Any, array: Any) -> None:
        self._context.nrt.incref(self.llvm, array_type, array)

    def call(self, name: str, result: Any, *values: Any) -> Any:
        """Call one of LLVM's own functions."""
        signature = ir.FunctionType(result, [value.type for value in values])
        function = cgutils.get_or_insert_function(self.llvm.module, signature, name)
        return self.llvm.call(function, values)

    def has_feature(self, name: str) -> bool:
        """Whether the code is for a processor with this extension."""
        return f"+{name}" in self._context.codegen().magic_tuple()[2]


def instruction(typer: Callable[..., Any]) -> Any:
    """Define a function for kernels in LLVM's instructions.

    `typer` takes the arguments' types, and returns the result's type and `emit(builder, *values)`.
    """
    kernel_cache.record_module(typer.__module__)
    names = ", ".join(typer.__code__.co_varnames[: typer.__code__.co_argcount])

    def define(*arguments: Any) -> Any:
        result, emit = typer(*arguments)
        return result(*arguments), lambda context, llvm, _, values: emit(
            Builder(context, llvm), *values
        )

    # Numba reads an intrinsic's parameters from its signature, so *arguments will not do.
    named = eval(f"lambda _, {names}: define({names})", {"define": define})
    named.__name__ = named.__qualname__ = typer.__name__
    named.__module__ = typer.__module__
    return intrinsic(prefer_literal=True)(named)


def overload_operation(
    function: Any,
    operands: list[tuple[Any, ...]],
    typer: Callable[..., Any],
    emit: Callable[..., Any],
) -> None:
    """Let kernels call `function`, such as an operator, on these classes of `operands`.

    `typer(types)` gives the result's type, or None, and `emit(builder, types, values)` the code.
    """

    @infer_global(function)
    class Typing(AbstractTemplate):  # type: ignore[misc]
        def generic(self, arguments: Any, _: Any) -> Any:
            result = typer(arguments)
            return None if result is None else result(*arguments)

    def lower(context: Any, llvm: Any, signature: Any, values: Any) -> Any:
        return emit(Builder(context, llvm), signature.args, values)

    for classes in operands:
        lower_builtin(function, *classes)(lower)


@functools.cache
def guard_forks() -> None:
    """From now on, a fork waits for any kernel that is being compiled or loaded."""
    if sys.platform != "win32":
        acquire, release = global_compiler_lock.acquire, global_compiler_lock.release
        os.register_at_fork(before=acquire, after_in_parent=release, after_in_child=release)
