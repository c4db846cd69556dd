"""How kernels are compiled, and where their machine code is kept between processes.

Numba's own cache does not notice a change to a callee in another file, fails at import when no
folder is writable, and lets two processes claim one file. This one names each file by a hash of
all that the code depends on, so a file is either right or absent.
"""

import contextlib
import functools
import hashlib
import os
import pickle
import re
import sys
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import NullCache
from numba.core.compiler import Compiler, CompileResult
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from numba.misc.appdirs import AppDirs

Function = TypeVar("Function", bound=Callable[..., Any])

_SOURCES = Path(__file__).parent
_DEFAULT_FOLDERS = (
    [Path(numba.config.CACHE_DIR, "mtsindex")]
    if numba.config.CACHE_DIR
    else [_SOURCES / "__pycache__", Path(AppDirs("mtsindex", False).user_cache_dir)]
)
_added_folders: dict[Path, None] = {}
_compiled: dict[str, bytes] = {}  # what this process has loaded or compiled, by file name


def also_cache_in(folder: Path) -> None:
    """Look for compiled kernels in `folder` too, and keep a copy of each one there."""
    _added_folders[folder] = None
    for name, code in list(_compiled.items()):
        _write(folder / name, code)


def _write(path: Path, code: bytes) -> bool:
    draft = path.with_suffix(f".{uuid.uuid4().hex}")
    try:
        if not (path.exists() and path.read_bytes() == code):  # a damaged file is replaced
            path.parent.mkdir(parents=True, exist_ok=True)
            with draft.open("wb") as file:
                file.write(code)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
    except OSError:
        with contextlib.suppress(OSError):
            draft.unlink()
        return False
    return True


@functools.cache
def _fingerprint(module: str) -> str:
    """A hash of a kernel module's source and of the kernel modules that it imports."""
    source = (_SOURCES / f"{module}.py").read_bytes()
    imported = re.findall(rb"^from mtsindex\.kernels\.(\w+) import", source, re.MULTILINE)
    callees = "".join(_fingerprint(name.decode()) for name in imported)
    return hashlib.sha256(source + callees.encode()).hexdigest()


class _Cache(NullCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        self._module = function.__module__.rpartition(".")[2]
        self._name = function.__name__

    def _file_name(self, signature: Any, codegen: Any) -> str:
        platform = (numba.__version__, sys.implementation.cache_tag, codegen.magic_tuple())
        key = repr((_fingerprint(self._module), signature, platform, numba.config.BOUNDSCHECK))
        return f"{self._name}-{hashlib.sha256(key.encode()).hexdigest()[:24]}.kernel"

    def _keep(self, name: str, code: bytes) -> None:
        _compiled[name] = code
        for folder in list(_added_folders):
            _write(folder / name, code)

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Not `context.refresh()`, whose quarter of a second only compiling needs.
        rtsys.initialize(context)
        name = self._file_name(signature, context.codegen())
        for folder in (*_added_folders, *_DEFAULT_FOLDERS):
            with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError):
                code = (folder / name).read_bytes()
                result = CompileResult._rebuild(context, *pickle.loads(code))
                self._keep(name, code)
                return result
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        name, code = self._file_name(signature, result.codegen), dumps(result._reduce())
        self._keep(name, code)
        any(_write(folder / name, code) for folder in _DEFAULT_FOLDERS)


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
    dispatcher = numba.njit(nogil=True, pipeline_class=_Kernel, **_OPTIONS)(function)
    dispatcher.__class__, dispatcher._cache = _Interruptible, _Cache(function)
    return cast(Function, dispatcher)


def _internal(function: Function, **options: bool) -> Function:
    """Numba would compile a callee again for each constant argument, and for a counter's first
    value. LLVM still folds constants when it inlines."""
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
