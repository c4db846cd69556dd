"""Cached kernels are loaded without the set-up that Numba does before it compiles.

That set-up registers a few symbols, and code that names an unknown symbol ends the process. So the
check runs in a new process.
"""

import os
import subprocess
import sys

import numpy as np

import mtsindex as mts
from mtsindex.kernels import jit

LOAD_THEN_COMPILE = """
import sys
from pathlib import Path

import numba
import numpy as np
from mtsindex.kernels import jit

class Named(jit._Cache):
    def _file_name(self, signature, codegen):
        return signature

context = numba.core.registry.cpu_target.target_context
context.refresh = None  # the set-up, which loading must not call
for path in Path(sys.argv[1]).glob("*.kernel"):
    print(path.name, file=sys.stderr, flush=True)
    assert Named(len).load_overload(path.name, context).entry_point
del context.refresh
assert numba.njit(lambda n: np.sort(np.arange(n)[::-1])[1] + hash(n))(3) == 4
"""


def test_every_kernel_in_use_loads_in_a_new_process_which_can_then_compile(tmp_path):
    series = np.random.default_rng(0).normal(size=(50, 20, 3))
    with mts.open(tmp_path / "test.mts") as db:
        db.add(series)
        db.search(series[0])
        db.search(series[0], measure=mts.DTW())
    folder = tmp_path / "cache" / "mtsindex"
    folder.mkdir(parents=True)
    assert jit._compiled  # these searches' kernels, and those of all the tests run before
    for name, code in jit._compiled.items():
        (folder / name).write_bytes(code)

    done = subprocess.run(
        [sys.executable, "-c", LOAD_THEN_COMPILE, folder],
        env=os.environ | {"NUMBA_CACHE_DIR": str(folder.parent)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-2000:]
    assert done.stderr.count(".kernel\n") == len(jit._compiled)
