"""Parsing the `command` of a metadata file into arguments, with variables such as `$output` expanded."""

import re
import shlex
from typing import NamedTuple

from codabench_operator import protocol
from codabench_operator.protocol import Role
from codabench_operator.reasons import Forgiven, Note, quoted

_FOLDERS = {
    "input": protocol.APP_INPUT_DATA,
    "input_data": protocol.APP_INPUT_DATA,
    "output": protocol.APP_OUTPUT,
    "program": protocol.APP_PROGRAM,
    "ingestion_program": protocol.APP_PROGRAM,
    "submission_program": protocol.APP_SUBMISSION,
    "hidden": protocol.APP_INPUT_REF,
    "shared": protocol.APP_SHARED,
    "tmp": protocol.APP_OUTPUT,
    "predictions": protocol.APP_OUTPUT,
}
_BESIDE_SCORER_FOLDERS = _FOLDERS | {"predictions": protocol.APP_INPUT_RES}
_SCORING_FOLDERS = _BESIDE_SCORER_FOLDERS | {"input": protocol.APP_INPUT}

# Only whole names are replaced, so that a script's own `$output_file` reaches its shell.
_NAME = re.compile(r"\$(\w+)", re.ASCII)
_NAME_OR_BRACED = re.compile(r"\$(\w+)|\$\{(\w+)\}", re.ASCII)
_SCRIPT_OPTION = re.compile(r"-[a-z]*c")
_QUOTED = re.compile(r"""'[^']*'|"(?:[^"\\]|\\.)*"|\\.""", re.DOTALL)
_SHELL_SYNTAX = re.compile(r"[|&;<>`\n]|\$\(")


class Command(NamedTuple):
    """A parsed command line, with notes about likely mistakes in it."""

    words: list[str]
    notes: list[Note]


def parse_command(text: str, *, what: str, role: Role, sees_results: bool = False) -> Command:
    """Raises ValueError if a quote is left open or the text ends in a backslash."""
    written = text
    text = _QUOTED.sub(lambda match: "" if match[0] == "\\\n" else match[0], text.strip())
    folders = _FOLDERS
    if role == "scoring":
        folders = _SCORING_FOLDERS
    elif sees_results:
        folders = _BESIDE_SCORER_FOLDERS
    words: list[str] = []
    for word in shlex.split(text):
        # Codabench leaves `${output}` alone, so a script may be using it for a variable of its own.
        names = _NAME if words and _SCRIPT_OPTION.fullmatch(words[-1]) else _NAME_OR_BRACED
        words.append(names.sub(lambda match: folders.get(match[match.lastindex or 0], match[0]), word))

    notes: list[Note] = []
    if (stock_words := _as_stock_worker(written, folders)) != words:
        other = next((word for word in stock_words if word not in words), "")
        message = (
            f"The command of {what} has a variable or a line break that only this operator reads as meant."
        )
        notes.append(Forgiven(message, f"Elsewhere it becomes {quoted(other)}."))
    bare = _QUOTED.sub("", text)
    if _SHELL_SYNTAX.search(bare):
        notes.append(
            Note(
                f"The command of {what} has shell syntax, such as &&, |, > or a second line. As on "
                "Codabench, no shell is involved, so the program gets it as plain arguments. Write it as "
                'bash -c "first && second > file" to use a shell.'
            )
        )
    if any(mark in bare for mark in "\u2018\u2019\u201c\u201d"):
        notes.append(Note(f"The command of {what} has curly quotes. Only straight quotes group words."))
    return Command(words, notes)


def _as_stock_worker(text: str, folders: dict[str, str]) -> list[str]:
    """Codabench's own worker replaces each name wherever it stands, even as the start of a longer one."""
    for name, folder in folders.items():
        text = text.replace(f"${name}", folder)
    return shlex.split(text)
