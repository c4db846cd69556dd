"""A database on read-only media, with `cache_dir` and `warm`."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

import mtsindex as mts
from tests.storage.support import files_in

IN_A_NAMESPACE = ["unshare", "--map-root-user", "--mount"]
MOUNT = 'mount --bind "$0" "$0" && mount -o remount,bind,ro "$0" && exec "$@"'
OPEN = """
import sys, numpy as np, mtsindex as mts
db = mts.open(sys.argv[1], readonly=True, cache_dir=sys.argv[2])
measures = mts.Eros(), mts.DTW(), mts.Euclidean()
"""
WARM = """
for measure in measures:
    db.warm(measure)
"""
USE = """
query = db.get(7).values
for measure in measures:
    options = {"measure": measure, "where": {"id": {"$gt": 3}}}
    assert db.search(query.astype(float), measure=measure).ids[0] == 7
    assert db.search_many([query] * 2, **options)[1].ids[0] == 7
    assert db.search_within(query, 0, **options).ids[0] == next(db.nearest(query, **options)).id
db.verify()
try:
    mts.open(sys.argv[1]).add([query])
except mts.ReadOnlyError:
    print("refused")
"""


def can_mount():
    return shutil.which("unshare") and not subprocess.run([*IN_A_NAMESPACE, "true"]).returncode


@pytest.mark.skipif(not can_mount(), reason="needs a private mount namespace")
def test_after_warm_a_new_process_on_a_read_only_mount_builds_nothing(folder):
    caches, remote = folder.with_name("caches"), folder.with_name("elsewhere")
    with mts.open(folder) as db:
        db.add(np.random.default_rng(0).normal(size=(6000, 128, 3)).astype(np.float32))
        db.add([db.get(0).values])
        db.delete(1)

    def run(script, **environment):
        mounted = [*IN_A_NAMESPACE, "sh", "-c", MOUNT, folder]
        command = [*mounted, sys.executable, "-c", OPEN + script, folder, caches]
        return subprocess.check_output(command, env=os.environ | environment, text=True)

    def cached():
        return {path: path.stat().st_ino for path in caches.rglob("*.*")}

    before = files_in(folder)
    run(WARM)
    warmed = cached()
    assert {path.suffix for path in warmed} == {".kernel", ".cache"}
    assert run(USE, NUMBA_CACHE_DIR=str(remote)) == "refused\n"  # hides the usual kernels
    assert not remote.exists()
    assert cached() == warmed
    assert files_in(folder) == before
