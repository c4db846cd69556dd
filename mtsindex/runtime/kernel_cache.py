"""The files that keep compiled kernels between processes. dispatcher.py reads and writes them.

Numba's own cache misses a change to a callee in another file, fails at import when no folder is
writable, and lets two processes claim one file. Here a file is named by a hash of all that its code
depends on, so it is either right or absent. The hash is of the modules as this process ran them,
not of their files, which an upgrade may have replaced since. A file ends in a checksum, because
damaged machine code would give wrong answers or end the process.
"""

import contextlib
import functools
import hashlib
import inspect
import sys
from pathlib import Path
from types import CodeType
from typing import Any

import numba
import numpy as np
import xxhash
from numba.misc.appdirs import AppDirs

from mtsindex.runtime.files import replacing

_CHECKSUM_BYTES = 8
_CONSTANT_TYPES = (int, float, complex, str, bytes, slice, np.generic, np.dtype, type(None))
_DEFAULT_FOLDERS = (
    [Path(numba.config.CACHE_DIR, "mtsindex")]
    if numba.config.CACHE_DIR
    else [Path(__file__).with_name("__pycache__"), Path(AppDirs("mtsindex", False).user_cache_dir)]
)

_module_code: dict[str, CodeType] = {}  # of each module that defines compiled code
_added_folders: dict[Path, None] = {}
_loaded: dict[str, bytes] = {}  # what this process has loaded or compiled, by file name


def record_module(name: str) -> None:
    """Keep the bytecode of a module that is being imported, for `fingerprint`."""
    frame = inspect.currentframe()
    while frame and (frame.f_globals.get("__name__"), frame.f_code.co_name) != (name, "<module>"):
        frame = frame.f_back
    if frame:
        _module_code[name] = frame.f_code


def _content(value: Any) -> Any:
    """The part of a value that Numba may build into code, with the same repr in every process."""
    if isinstance(value, CodeType):
        names = value.co_names, value.co_varnames, value.co_exceptiontable
        return value.co_code, names, _content(value.co_consts)
    if isinstance(value, tuple):
        return [_content(each) for each in value]
    if isinstance(value, frozenset):
        return sorted(map(repr, value))
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tobytes()
    return value if isinstance(value, _CONSTANT_TYPES) else getattr(value, "_fields", None)


@functools.cache
def _read_module(name: str) -> tuple[str, set[str]]:
    """A hash of a module's bytecode and constants, and the modules of its package that it uses.

    Those are found among its globals, so it does not matter how an import is spelled.
    """
    names = {key: value for key, value in vars(sys.modules[name]).items() if key[:2] != "__"}
    content = _content(_module_code.get(name)), [(key, _content(names[key])) for key in names]
    homes = (inspect.getmodule(x) for x in names.values() if callable(x) or inspect.ismodule(x))
    used = {home.__name__ for home in homes if home}
    package = name.partition(".")[0]
    digest = hashlib.sha256(repr(content).encode()).hexdigest()
    return digest, {each for each in used if each.partition(".")[0] == package}


def fingerprint(module: str) -> list[tuple[str, str]]:
    """The name and hash of a kernel's module, and of every module that it depends on."""
    hashes: dict[str, str] = {}
    waiting = {module}
    while waiting:
        name = waiting.pop()
        hashes[name], used = _read_module(name)
        waiting |= used - hashes.keys()
    return sorted(hashes.items())


def also_cache_in(cache_dir: Path) -> None:
    """Look for compiled kernels under `cache_dir` too, and keep a copy of each one there."""
    folder = cache_dir / "kernels"
    _added_folders[folder] = None
    for name, code in list(_loaded.items()):
        _write(folder / name, code)


def read(name: str) -> bytes | None:
    """The code from the first folder that has it undamaged. The added folders get a copy."""
    for folder in (*_added_folders, *_DEFAULT_FOLDERS):
        if (code := _read(folder / name)) is not None:
            _remember(name, code)
            break
    return _loaded.get(name)


def save(name: str, code: bytes) -> None:
    """Write to every added folder, and to the first default one that is writable."""
    _remember(name, code)
    any(_write(folder / name, code) for folder in _DEFAULT_FOLDERS)


def folder_with(names: list[str]) -> Path | None:
    """The first folder in which a new process would find one of these files, if it finds all."""
    folders = (*_added_folders, *_DEFAULT_FOLDERS)
    found = [next((each for each in folders if _read(each / name)), None) for name in names]
    return found[0] if all(found) else None


def _remember(name: str, code: bytes) -> None:
    _loaded[name] = code
    for folder in list(_added_folders):
        _write(folder / name, code)


def _read(path: Path) -> bytes | None:
    with contextlib.suppress(OSError):
        content = path.read_bytes()
        if content == _with_checksum(code := content[:-_CHECKSUM_BYTES]):
            return code
    return None


def _with_checksum(code: bytes) -> bytes:
    return code + xxhash.xxh3_64_digest(code)


def _write(path: Path, code: bytes) -> bool:
    try:
        if _read(path) != code:  # a damaged file is replaced
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path) as file:
                file.write(_with_checksum(code))
    except OSError:
        return False
    return True
