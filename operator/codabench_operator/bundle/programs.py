"""Reading a zipped program's command on the user's machine, with the code that a run uses."""

import tempfile
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from codabench_operator.bundle.zips import Zip, unpack
from codabench_operator.errors import CliError
from codabench_operator.formats import exec_hints, metadata, unzip
from codabench_operator.formats.zip_reader import open_zip
from codabench_operator.protocol import TITLES, Role
from codabench_operator.reasons import Failure, Forgiven, Note, quoted
from codabench_operator.safefs.paths import BadArchive

ROLES: dict[str, Role] = {"ingestion_program": "ingestion", "scoring_program": "scoring"}


class Inspection(NamedTuple):
    """What a zip shows, besides the errors that would stop its run before it starts."""

    notes: list[str]
    forgiven: list[str]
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
        notes += _forgiven_in(program, what) + (command.notes if command else [])
        forgiven = [str(note) for note in notes if isinstance(note, Forgiven)]
        others = [text for text in map(str, notes) if text not in forgiven]
        return Inspection(others, forgiven, command and exec_hints.missing_script(folder, command.words))


def inspect_data(part: Zip) -> Inspection:
    """Reads only the list of a dataset's or a solution's files, since it may be large."""
    return Inspection([], list(map(str, _forgiven_in(part, quoted(part.label)))))


def _forgiven_in(part: Zip, what: str) -> list[Note]:
    with suppress(BadArchive), part.path.open("rb") as file:  # The run says what is wrong with a bad zip.
        return unzip.forgiven(open_zip(file), what)
    return []
