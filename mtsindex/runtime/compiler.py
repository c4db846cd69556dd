"""Numba decorators: `kernel`, `in_place`, `helper`, `inlined`, `allocating` and `instruction`.

This module, codegen.py and dispatcher.py alone use Numba's private parts. Check them against each
new minor version of Numba, and then raise the cap in pyproject.toml.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin

from mtsindex.errors import Error
from mtsindex.runtime import kernel_cache
from mtsindex.runtime.codegen import KernelCompiler
from mtsindex.runtime.dispatcher import Kernel

if numba.config.DISABLE_JIT:
    raise Error(
        "NUMBA_DISABLE_JIT is set, but mtsindex's kernels cannot run without Numba's compiler. "
        "Unset it for this process."
    )

Function = TypeVar("Function", bound=Callable[..., Any])

kernel_cache.record_module(__name__)  # the options below shape every kernel

_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function, **options: bool) -> Function:
    """Compile a function that Python calls. It is serial, cached, and releases the GIL.

    Each signature that it is called with needs a line in signatures.jsonl. It is not told whether
    an array is read-only.

    Numba is slow to recognise a named tuple, so the quickest kernels take plain ones: `x[:]`.
    """
    kernel_cache.record_module(function.__module__)
    dispatcher = numba.njit(nogil=True, pipeline_class=KernelCompiler, **options, **_OPTIONS)(
        function
    )
    dispatcher.__class__ = Kernel
    dispatcher.as_helper = functools.cache(lambda: allocating(function))
    return cast(Function, dispatcher)


def in_place(function: Function) -> Function:
    """A kernel that only fills the arrays it is given. It is quicker to compile and to call."""
    return kernel(function, _nrt=False)


def _internal(function: Function, **options: bool) -> Function:
    """Compile a helper once for its argument types, and not again for each constant argument."""
    kernel_cache.record_module(function.__module__)
    njit = numba.njit(no_cpython_wrapper=True, **options, **_OPTIONS)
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

    def call(self, name: str, result: Any, *values: Any) -> Any:
        """Call one of LLVM's own functions."""
        signature = ir.FunctionType(result, [value.type for value in values])
        function = cgutils.get_or_insert_function(self.llvm.module, signature, name)
        return self.llvm.call(function, values)


def compiling_for_avx512() -> bool:
    return "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2].split(",")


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
