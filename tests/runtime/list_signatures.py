"""Writes signatures.jsonl from the kernels in a cache folder, for `make signatures`."""

import pickle
import pkgutil
import sys
from pathlib import Path

from mtsindex.runtime import signatures


def lines_in(folder):
    for path in folder.rglob("*.kernel"):
        _, function, _, signature, *_ = pickle.loads(path.read_bytes())
        if function.modname.startswith("mtsindex."):
            kernel = pkgutil.resolve_name(f"{function.modname}:{function.qualname}")
            yield signatures.to_line(kernel, signature.args)


if __name__ == "__main__":
    lines = sorted(set(lines_in(Path(sys.argv[1]))))
    signatures.LIST.write_text("".join(f"{line}\n" for line in lines), encoding="ascii")
