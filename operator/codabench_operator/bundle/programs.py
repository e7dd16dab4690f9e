"""Reading a zipped program's command on the user's machine, with the code that a run uses."""

import os
import tempfile
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from codabench_operator.bundle.zips import Zip, unpack
from codabench_operator.errors import CliError
from codabench_operator.formats import metadata
from codabench_operator.protocol import APP_PROGRAM, TITLES, Role
from codabench_operator.reasons import Failure, quoted

ROLES: dict[str, Role] = {"ingestion_program": "ingestion", "scoring_program": "scoring"}
_INTERPRETERS = ("python", "bash", "sh", "Rscript", "julia")
_SCRIPTS = (".py", ".sh", ".R", ".jl")


class Inspection(NamedTuple):
    """What a program's zip shows, besides the errors that would stop its run before it starts."""

    notes: list[str]
    missing_script: str | None = None


def inspect(program: Zip, role: Role, scratch: Path) -> Inspection:
    """Raises CliError if the zip cannot be unpacked, or if its metadata file is missing or bad."""
    what = f"{TITLES[role].lower()} {quoted(program.label)}"
    if program.empty:
        raise CliError(f"{what} has no files in it")
    with tempfile.TemporaryDirectory(dir=scratch) as name:
        folder = Path(name)
        notes = unpack(program.path, folder, what, program=role != "submission")
        try:
            command = metadata.read_command(folder, what=what, role=role)
        except Failure as failure:
            raise CliError(str(failure)) from None
        if not command:
            return Inspection(list(map(str, notes)))
        return Inspection(
            [*map(str, notes), *map(str, command.notes)], _missing_script(folder, command.words)
        )


def _missing_script(folder: Path, words: list[str]) -> str | None:
    """Returns the script in a command such as `python score.py`, if the program lacks it."""
    if len(words) < 2 or not PurePosixPath(words[0]).name.startswith(_INTERPRETERS):
        return None
    script = PurePosixPath(APP_PROGRAM, words[1])
    if script.suffix not in _SCRIPTS or not script.is_relative_to(APP_PROGRAM) or ".." in script.parts:
        return None
    return None if os.path.exists(folder / script.relative_to(APP_PROGRAM)) else words[1]
