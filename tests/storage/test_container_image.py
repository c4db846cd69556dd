"""A database in an overlay's lower layer, as in a container image, sees its own writes."""

import shutil
import subprocess
import sys

import numpy as np
import pytest

import mtsindex as mts

SCRIPT = """
import numpy as np, mtsindex as mts
handles = [mts.open("merged/db", readonly=True), mts.open("merged/db")]
print(*map(len, handles))
handles[1].add(np.ones((10, 5, 1)))
print(*map(len, handles))
handles[1].delete([0])
print(*(0 in each for each in handles))
"""
MOUNT = "mount -t overlay overlay -o lowerdir=lower,upperdir=upper,workdir=work merged"


@pytest.mark.skipif(not shutil.which("unshare"), reason="needs Linux's unshare")
def test_every_handle_sees_the_writes(tmp_path):
    with mts.open(tmp_path / "image" / "db") as db:
        db.add(np.zeros((10, 5, 1)))
    (tmp_path / "layers").mkdir()
    # On a tmpfs, since the temporary folder may itself be on an overlay.
    setup = "mount -t tmpfs tmpfs layers && cd layers && mkdir upper work merged"
    setup += f" && cp -r ../image lower && {MOUNT} || exit 77"
    command = ["unshare", "-rm", "sh", "-c", f'{setup}; "$0" -c "$1"', sys.executable, SCRIPT]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    if done.returncode == 77 or done.stderr.startswith("unshare"):
        pytest.skip("this account may not mount an overlay")
    assert done.stdout.split() == ["10", "10", "20", "20", "False", "False"], done.stderr
