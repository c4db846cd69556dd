"""A cached kernel is loaded only if it was compiled from the code that this process runs."""

import os
import subprocess
import sys

import numpy as np
import pytest

import mtsindex as mts
from mtsindex.runtime import kernel_cache

LOAD_THEN_COMPILE = """
import sys
from pathlib import Path

import numba
import numpy as np
from mtsindex.runtime.compiler import kernel

context = numba.core.registry.cpu_target.target_context
context.refresh = None  # the set-up, which loading must not call
for path in Path(sys.argv[1]).glob("*.kernel"):
    print(path.name, file=sys.stderr, flush=True)
    loader = kernel(lambda: None)
    loader._load(path.read_bytes())
    assert loader.overloads
del context.refresh
assert numba.njit(lambda n: np.sort(np.arange(n)[::-1])[1] + hash(n))(3) == 4
"""


def test_every_kernel_in_use_loads_in_a_new_process_which_can_then_compile(tmp_path):
    """Loading skips a set-up that registers symbols, and an unknown symbol ends the process."""
    series = np.random.default_rng(0).normal(size=(50, 20, 3))
    with mts.open(tmp_path / "test.mts") as db:
        db.add(series)
        db.search(series[0])
        db.search(series[0], measure=mts.DTW())
    folder = tmp_path / "cache" / "mtsindex"
    folder.mkdir(parents=True)
    assert kernel_cache._loaded  # these searches' kernels, and those of all the tests run before
    for name, code in kernel_cache._loaded.items():
        kernel_cache._write(folder / name, code)

    done = subprocess.run(
        [sys.executable, "-c", LOAD_THEN_COMPILE, folder],
        env=os.environ | {"NUMBA_CACHE_DIR": str(folder.parent)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-2000:]
    assert done.stderr.count(".kernel\n") == len(kernel_cache._loaded)


CALLEE = """
from mtsindex.runtime.compiler import helper

@helper
def term():
    return {term}
"""
CALLER = """
from mtsindex.runtime.compiler import kernel
{imports}

@kernel
def answer():
    return {call}
"""
ASK = """
import pathlib, sys
from mtsindex.runtime import dispatcher
from sample.outer import caller

compiled = []
dispatcher._before_compiling = compiled.append
for path, text in zip(sys.argv[1::2], sys.argv[2::2]):  # an upgrade, while this process runs
    pathlib.Path(path).write_text(text)
print(caller.answer(), int(not compiled))
"""


def write_package(root, imports, call):
    for folder in ("sample", "sample/inner", "sample/outer"):
        (root / folder).mkdir()
        (root / folder / "__init__.py").touch()
    (root / "sample/outer/caller.py").write_text(CALLER.format(imports=imports, call=call))
    return root / "sample/inner/callee.py"


def ask(root, *upgrade):
    """The kernel's result in a new process, and whether it came from the cache."""
    done = subprocess.run(
        [sys.executable, "-B", "-c", ASK, *upgrade],
        cwd=root,
        env=os.environ | {"NUMBA_CACHE_DIR": str(root / "cache"), "MTSINDEX_NO_COMPILE": ""},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return tuple(map(int, done.stdout.split()))


@pytest.mark.parametrize(
    ("imports", "call", "callee"),
    [
        ("from sample.inner.callee import term", "term()", CALLEE),
        ("from ..inner import callee as renamed", "renamed.term()", CALLEE),
        ("import sample.inner.callee", "sample.inner.callee.term()", CALLEE),
        ("from sample.inner.callee import TERM", "TERM", "TERM = {term}"),
        ("from sample.inner import callee", "callee.TERMS[0]", "TERMS = {term}, 0"),
    ],
)
def test_a_change_in_another_folder_compiles_the_kernel_again(tmp_path, imports, call, callee):
    path = write_package(tmp_path, imports, call)
    path.write_text(callee.format(term=1))
    assert [ask(tmp_path), ask(tmp_path)] == [(1, False), (1, True)]
    path.write_text(callee.format(term=2))
    assert ask(tmp_path) == (2, False)


def test_a_process_that_runs_during_an_upgrade_saves_its_code_for_the_old_version(tmp_path):
    path = write_package(tmp_path, "from sample.inner.callee import term", "term()")
    path.write_text(CALLEE.format(term=1))
    assert ask(tmp_path, path, CALLEE.format(term=2)) == (1, False)
    assert ask(tmp_path) == (2, False)
    path.write_text(CALLEE.format(term=1))
    assert ask(tmp_path) == (1, True)


def test_a_damaged_kernel_is_compiled_again_and_replaced(tmp_path):
    term = 0x12345678
    write_package(tmp_path, "", term)
    assert ask(tmp_path) == (term, False)
    (file,) = (tmp_path / "cache").rglob("*.kernel")
    file.write_bytes(file.read_bytes().replace(term.to_bytes(4, "little"), b"\x79\x56\x34\x12"))
    assert [ask(tmp_path), ask(tmp_path)] == [(term, False), (term, True)]


def test_no_flipped_bit_or_truncation_is_read(tmp_path):
    file = tmp_path / "sample.kernel"
    kernel_cache._write(file, b"code")
    good = file.read_bytes()
    assert kernel_cache._read(file) == b"code"
    flipped = [int.from_bytes(good) ^ 1 << bit for bit in range(8 * len(good))]
    truncated = [good[:size] for size in range(len(good))]
    for damaged in [each.to_bytes(len(good)) for each in flipped] + truncated:
        file.write_bytes(damaged)
        assert kernel_cache._read(file) is None


def test_a_disabled_compiler_gets_a_message():
    done = subprocess.run(
        [sys.executable, "-c", "import mtsindex; mtsindex.open(None)"],
        env=os.environ | {"NUMBA_DISABLE_JIT": "1"},
        capture_output=True,
        text=True,
    )
    assert "Error: NUMBA_DISABLE_JIT is set" in done.stderr.splitlines()[-1]
