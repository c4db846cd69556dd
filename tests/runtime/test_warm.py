"""`warm`, the list of signatures, the levels of processor, and what is said while compiling.

`make test` runs after `mtsindex warm` with compiling forbidden, so every test checks the list.
"""

import importlib
import io
import logging
import os
import pkgutil
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner

import mtsindex as mts
from mtsindex.cli import main
from mtsindex.runtime import dispatcher, kernel_cache, levels, signatures, workers
from mtsindex.runtime.codegen import running_level
from mtsindex.runtime.compiler import kernel

x86 = pytest.mark.skipif(len(levels.LEVELS) == 1, reason="only x86 has several levels")
QUICK = [
    line for line in signatures.listed() if "keep_within_thresholds" in line or "local_min" in line
]


def python(script, *arguments, **environment):
    allowed = {name: value for name, value in os.environ.items() if name != "MTSINDEX_NO_COMPILE"}
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.run(command, env=allowed | environment, capture_output=True, text=True)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty cache, and a list of only two small kernels."""
    monkeypatch.setattr(kernel_cache, "_DEFAULT_FOLDERS", [tmp_path / "cache"])
    monkeypatch.setattr(kernel_cache, "_added_folders", {})
    monkeypatch.setattr(kernel_cache, "_loaded", {})
    monkeypatch.setattr(signatures, "listed", lambda: QUICK)
    return tmp_path / "cache"


def test_the_list_has_every_kernel_and_each_line_reads_back():
    names = [each.name for each in pkgutil.walk_packages(mts.__path__, "mtsindex.")]
    modules = [importlib.import_module(name) for name in names]
    defined = {x for each in modules for x in vars(each).values() if type(x) is dispatcher.Kernel}
    listed = {line: signatures.from_line(line) for line in signatures.listed()}
    assert {each for each, _ in listed.values()} == defined
    for line, (each, signature) in listed.items():
        assert signatures.to_line(each, signature) == line


FIRST_USE = """
import sys, numpy as np, mtsindex as mts
from mtsindex.runtime.dispatcher import Kernel

def load(kernel, code, load=Kernel._load):
    print(kernel.__name__, end=" ")
    load(kernel, code)

Kernel._load = load
series = np.random.default_rng(0).normal(size=(2000, 60, 6))
with mts.open(sys.argv[1]) as db:
    db.add(series)
    print()
    db.search(series[0], measure=mts.DTW())
"""


def test_a_first_use_needs_the_kernels_that_are_compiled_together_for_it(tmp_path):
    steps = python(FIRST_USE, tmp_path / "test.mts").stdout.splitlines()
    for step, (first, together) in zip(steps, signatures.FIRST_USES.items(), strict=True):
        needed = step.split()
        assert set(needed[needed.index(first) + 1 :]) == set(together)
        assert len(signatures.needed_next(first)) == len(together)


def test_warm_fills_the_cache_and_then_finds_nothing_to_do(cache, monkeypatch):
    counts = []
    assert mts.warm(threads=2, progress=counts.append) == cache
    assert len(list(cache.iterdir())) == counts[-1] == len(QUICK) == 2
    monkeypatch.setattr(workers, "_build", lambda *_: pytest.fail("compiled again"))
    kernel_cache._loaded.clear()
    assert mts.warm(cache_dir=cache / "copy") == cache / "copy" / "kernels"


LOAD = """
import sys
from mtsindex.runtime.signatures import from_line

kernel, signature = from_line(sys.argv[1])
kernel.compile(signature)
"""


@x86
def test_code_for_another_level_is_what_a_process_of_that_level_loads(cache):
    mts.warm(levels="generic", threads=1)
    assert len(list(cache.iterdir())) == len({"generic", running_level()}) * len(QUICK)
    cache.rename(cache.with_name("mtsindex"))
    settings = {"NUMBA_CACHE_DIR": str(cache.parent), "MTSINDEX_NO_COMPILE": "1"}
    another_model = {"NUMBA_CPU_NAME": "x86-64-v2", "NUMBA_CPU_FEATURES": "+sse4.2"}
    assert python(LOAD, QUICK[0], **settings, **another_model).stderr == ""
    unlisted = next(line for line in signatures.LIST.read_text().splitlines() if line not in QUICK)
    assert "Run `mtsindex warm` first" in python(LOAD, unlisted, **settings).stderr


@x86
@pytest.mark.skipif(running_level() == "generic", reason="needs a level below this one")
def test_the_folder_is_that_of_the_level_asked_for(cache):
    mts.warm(threads=1)
    kernel_cache._DEFAULT_FOLDERS.insert(0, cache / "writable")
    assert mts.warm(levels="generic") == cache / "writable"


@pytest.mark.parametrize("executable", ["", "/opt/host/application", "/nowhere/python"])
def test_with_no_other_python_this_process_compiles_its_own_level(cache, monkeypatch, executable):
    monkeypatch.setattr(sys, "executable", executable)
    monkeypatch.setattr(
        workers, "_build", lambda level, line: (workers.file_name(line, level), b"")
    )
    workers.compile_lines(QUICK, running_level(), 2)
    assert not workers.missing(QUICK, running_level())
    with pytest.raises(mts.Error, match="takes another Python process"):
        workers.compile_lines(QUICK, "another", 2)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a script as an executable")
def test_what_a_worker_fails_on_is_compiled_here(cache, monkeypatch):
    broken = cache.with_name("python")
    broken.write_text("#!/bin/sh\nread line; echo not code; exit 1\n")
    broken.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(broken))
    assert mts.warm(threads=2) == cache


def test_the_command_fails_if_the_code_cannot_be_kept(cache):
    cache.touch()  # a file where the folder should be
    result = CliRunner().invoke(main, ["--threads", "1", "warm"])
    assert result.exit_code == 1
    assert "Set NUMBA_CACHE_DIR" in result.stderr
    assert "must be one of 'generic'" in CliRunner().invoke(main, ["warm", "--level", "v3"]).stderr


@x86
def test_the_level_is_the_highest_that_the_processor_and_the_setting_allow(monkeypatch):
    monkeypatch.delenv("MTSINDEX_MAX_LEVEL", raising=False)
    for name, level in levels.LEVELS.items():
        assert levels.best_level({*level.extensions, "sha"}) == name
    v4 = set(levels.LEVELS["x86-64-v4"].extensions)
    assert levels.best_level(v4 - {"avx512bw"}) == "x86-64-v3"
    monkeypatch.setenv("MTSINDEX_MAX_LEVEL", "x86-64-v3")
    assert [levels.best_level(v4), levels.best_level({"avx"})] == ["x86-64-v3", "generic"]
    monkeypatch.setenv("MTSINDEX_MAX_LEVEL", "avx2")
    with pytest.raises(mts.Error, match="MTSINDEX_MAX_LEVEL is 'avx2', and not one of generic"):
        levels.best_level(v4)


@pytest.mark.parametrize("place", ["terminal", "notebook", "pipe"])
def test_compiling_is_logged_and_a_person_is_told_once(cache, monkeypatch, capsys, caplog, place):
    monkeypatch.delenv("MTSINDEX_NO_COMPILE", raising=False)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: place == "terminal")
    if place == "notebook":
        monkeypatch.setitem(sys.modules, "ipykernel", sys)
    dispatcher._give_notice.cache_clear()
    first = kernel(lambda values: values[0])
    mapped = np.frombuffer(b"\x07", np.uint8)
    with caplog.at_level(logging.INFO, "mtsindex"):
        assert [first(mapped), first(mapped.copy()), first(np.ones(1))] == [7, 7, 1]
    assert len(caplog.records) == 2  # the read-only array needed no code of its own
    assert capsys.readouterr().err.count("mtsindex is compiling") == (place != "pipe")


@pytest.mark.parametrize("kind", ["none", "closed", "without isatty"])
def test_the_notice_needs_no_working_stderr(cache, monkeypatch, kind):
    monkeypatch.delenv("MTSINDEX_NO_COMPILE", raising=False)
    closed = io.StringIO()
    closed.close()
    monkeypatch.setattr(sys, "stderr", {"none": None, "closed": closed}.get(kind, object()))
    dispatcher._give_notice.cache_clear()
    assert kernel(lambda: 7)() == 7


def test_warm_logs_what_it_compiles_and_shows_the_total(cache, capsys, caplog):
    with caplog.at_level(logging.INFO, "mtsindex"):
        mts.warm(threads=1, progress=True)
        mts.warm()
    assert caplog.messages == [f"Compiling 2 kernels for the level {running_level()}"]
    assert "2 of 2 kernels" in capsys.readouterr().err


WARM_GENERIC = """
import sys, mtsindex as mts
from mtsindex.runtime import signatures

signatures.listed = lambda: sys.argv[1:]
print(mts.warm(levels="generic"))
"""


@x86
@pytest.mark.skipif(running_level() == "generic", reason="needs a level below this one")
def test_a_worker_keeps_the_optimisation_level_and_may_print(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "print('Tracing is on', end='')"
    )  # T starts a pickle
    path = os.pathsep.join([str(tmp_path), *sys.path])
    done = subprocess.run(
        [sys.executable, "-B", "-OO", "-c", WARM_GENERIC, QUICK[0]],
        env=os.environ | {"PYTHONPATH": path, "NUMBA_CACHE_DIR": str(tmp_path)},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.stdout.strip().endswith(str(tmp_path / "mtsindex")), done.stderr


def test_a_worker_with_another_version_is_named_as_the_cause(cache, monkeypatch):
    monkeypatch.setattr(workers, "_ask", lambda *_: ("of-another-version.kernel", b""))
    with pytest.raises(mts.Error, match="finds another version of mtsindex"):
        workers.compile_lines(QUICK, "another", 1)


CTRL_C = """
import signal
from llvmlite.binding import ExecutionEngine
from mtsindex.runtime.compiler import kernel

def find(*arguments, find=ExecutionEngine._find_module_ptr):  # LLVM's callbacks call it
    signal.raise_signal(signal.SIGINT)
    return find(*arguments)

signal.signal(signal.SIGINT, signal.default_int_handler)
answer = kernel(lambda: 7)
for stage in "Numba's set-up", "compiling", "loading":
    usual, ExecutionEngine._find_module_ptr = ExecutionEngine._find_module_ptr, find
    try:
        answer()
    except KeyboardInterrupt:
        print(stage)
    ExecutionEngine._find_module_ptr = usual
    if stage == "compiling":
        kernel(answer.py_func)()
print(answer())
"""


def test_ctrl_c_inside_llvm_is_raised_and_does_no_harm(tmp_path):
    done = python(CTRL_C, NUMBA_CACHE_DIR=str(tmp_path))
    assert done.stdout.splitlines() == ["Numba's set-up", "compiling", "loading", "7"]
    assert done.stderr == ""


FORK = """
import faulthandler, os, threading, time
from numba.core.compiler_lock import global_compiler_lock
from mtsindex.runtime import dispatcher, parallel

def compile_with_a_worker():
    with global_compiler_lock:
        pool = parallel.Pool(1, "test")
        holding.set()
        time.sleep(0.2)
        pool.submit(print, "compiled").result()

faulthandler.dump_traceback_later(60, exit=True)
holding = threading.Event()
threading.Thread(target=compile_with_a_worker).start()
holding.wait()
if not os.fork():
    os._exit(global_compiler_lock.acquire() or 0)
print("forked", os.wait()[1])
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows does not fork")
def test_a_fork_waits_for_a_first_use_that_starts_a_worker():
    assert python(FORK).stdout.splitlines() == ["compiled", "forked 0"]
