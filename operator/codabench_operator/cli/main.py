"""The entry point of `kubectl-codabench`, which kubectl looks for on PATH."""

import io
import os
import signal
import sys

from codabench_operator.cli import terminal
from codabench_operator.cli.app import app
from codabench_operator.errors import CliError


def main() -> None:
    # SystemExit unwinds the stack, which ends the port-forward and removes temporary files.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="kubectl codabench")
    except Exception as error:
        if os.environ.get("CODABENCH_TRACEBACK"):
            raise
        terminal.complain(_explain(error))
        sys.exit(1)


def _explain(error: Exception) -> str:
    if isinstance(error, CliError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return f"unexpected {type(error).__name__}: {error}\nSet CODABENCH_TRACEBACK=1 to see where."
