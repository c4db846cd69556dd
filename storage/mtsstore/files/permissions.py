"""Gives a new file or folder the permissions of its database, for system.py."""

import os
import stat
import sys
from contextlib import suppress
from pathlib import Path

CATALOG = "catalog.sqlite"


def copy_permissions(database: Path, target: Path) -> None:
    """Whoever can read or write the catalog can do so to `target`, and nobody else.

    `target` must have been created private, and stays so if this fails.
    """
    if sys.platform != "win32":  # where a file inherits its folder's access list
        with suppress(OSError):
            catalog, folder, own = (database / CATALOG).stat(), database.stat(), target.stat()
            mode = catalog.st_mode & 0o066 | 0o600
            for users in (stat.S_IRWXG, stat.S_IRWXO):
                if not folder.st_mode & users & 0o111:  # they cannot enter the folder
                    mode &= ~users
            if stat.S_ISDIR(own.st_mode):
                mode |= (mode & 0o444) >> 2 | own.st_mode & stat.S_ISGID
            try:  # only root can give a file away
                os.chown(target, catalog.st_uid if os.geteuid() == 0 else -1, catalog.st_gid)
            except OSError:  # the file keeps another group, which gets what everyone does
                mode = mode & ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
            target.chmod(mode)
