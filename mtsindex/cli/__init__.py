"""The `mtsindex` command. Start with `main` below, and then commands/searching.py.

options.py, measures.py, reading.py and where.py turn flags into the library's arguments, and
output.py and messages.py show its results and errors. To keep `--help` fast, a subcommand imports
NumPy and Numba only once it runs.
"""

import atexit
import errno
import gc
import io
import os
import sys
from pathlib import Path
from typing import Any

import click

import mtsindex as mts
from mtsindex.cli.commands.changing import append, delete, trim, update
from mtsindex.cli.commands.demo import demo
from mtsindex.cli.commands.detect import detect
from mtsindex.cli.commands.evaluating import calibrate, compare, tune
from mtsindex.cli.commands.learning import learn, learn_measure
from mtsindex.cli.commands.loading import load
from mtsindex.cli.commands.maintenance import backup, compact, export, info, verify
from mtsindex.cli.commands.profile import discords, motifs
from mtsindex.cli.commands.searching import pairs, search
from mtsindex.cli.commands.serve import serve
from mtsindex.cli.commands.subsequences import find, watch
from mtsindex.cli.commands.warm import warm
from mtsindex.cli.messages import in_flags
from mtsindex.cli.options import COUNT
from mtsindex.cli.terminal import printable_lines

_INTERRUPTED = 130  # what a shell reports after SIGINT
_GC_THRESHOLD = 10_000


def _use_utf8() -> None:
    """Write to files and pipes as other systems do. Windows' code page would lose characters."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper) and not stream.isatty():
            encoding = None if os.environ.get("PYTHONIOENCODING") else "utf-8"
            stream.reconfigure(encoding=encoding, errors=stream.errors, newline="\n")


def _with_home(word: str) -> str:
    """Windows' shells expand neither ~ nor globs. The file readers expand globs themselves."""
    return str(Path.home()) + word[1:] if word.startswith(("~/", "~\\")) else word


class _Commands(click.Group):
    """Turns errors into a message and an exit code, without a traceback."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Run as a process of its own.

        Importing Numba makes hundreds of thousands of objects, all long-lived. The garbage
        collector's passes over them, above all at exit, would take a third of a search's time.
        """
        gc.set_threshold(_GC_THRESHOLD)
        atexit.register(gc.freeze)
        if sys.platform == "win32":
            _use_utf8()
            # Given none, click would expand wildcards and variables, even in --where and in ids.
            args = args or ([*map(_with_home, sys.argv[1:])],)
        return super().__call__(*args, **kwargs)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # in the order of use

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):  # a label may not fit the locale's encoding
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            ctx.exit(_INTERRUPTED)
        except (BrokenPipeError, click.ClickException, click.exceptions.Exit):
            raise  # left to click; matched first, since looking up mts.Error imports NumPy
        except mts.Error as error:
            message = in_flags(error.message, self.commands[ctx.invoked_subcommand or ""])
        except OSError as error:
            if sys.platform == "win32" and error.errno == errno.EINVAL and not error.filename:
                # Windows' error for a closed pipe. The flush at exit would meet it again.
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
                ctx.exit(1)
            message = f"{error.filename}: {error.strerror}." if error.filename else str(error)
        raise click.ClickException(printable_lines(message))


@click.group(
    cls=_Commands,
    commands=[
        *(load, tune, search, find, watch, motifs, discords, detect, pairs),
        *(compare, calibrate, learn, learn_measure),
        *(info, export, append, trim, update, delete, compact, verify, backup),
        *(serve, warm, demo),
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.option("--threads", type=COUNT, metavar="N", help="How many to use; all by default.")
@click.option(
    "--cache-dir",
    type=click.Path(file_okay=False),
    help="Keep search caches here, so that later commands need not build them again.",
)
@click.version_option(mts.__version__)
def main(threads: int | None, cache_dir: str | None) -> None:
    """Exact similarity search over multivariate time series.

    \b
    A database is a folder. To start:
      mtsindex load my.mts FOLDER_OF_CSV_FILES
      mtsindex search my.mts ONE_FILE.csv
    """
