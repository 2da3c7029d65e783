"""The `centroshare` command.

Its modules import NumPy, pandas, httpx and pydantic only inside functions, so that help and shell
completion answer at once.
"""

import io
import sys
from collections.abc import Sequence
from contextlib import suppress

import typer

from centroshare.cli.app import run
from centroshare.cli.exits import explain
from centroshare.cli.terminal import Terminal


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit code."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name may be beyond the terminal's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        run(argv)
    except SystemExit as stop:
        if not isinstance(stop.code, int):
            raise
        return int(stop.code)
    except Exception as error:
        code, lines = explain(error)
        with suppress(typer.Exit):
            for line in lines:
                Terminal().note(line)
        return int(code)
    return 0
