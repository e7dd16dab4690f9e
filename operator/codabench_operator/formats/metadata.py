"""The `metadata` files of Codabench: the one that gives a program's command, and the one in a result."""

import re
from collections.abc import Mapping
from itertools import islice
from pathlib import Path

import yaml

from codabench_operator.formats import exec_hints, yaml_mapping
from codabench_operator.formats.commands import Command, parse_command
from codabench_operator.formats.text import UNDECODED, decode, is_utf8
from codabench_operator.notes import Names, capital
from codabench_operator.protocol import APP_PROGRAM, Role
from codabench_operator.reasons import Failure, Forgiven, Note, Reason, quoted, size_text
from codabench_operator.safefs.trees import open_inside
from codabench_operator.safefs.walk import walk

# The names are in order of preference.
FILE_NAMES = ("metadata.yaml", "metadata")
# Real files have a few lines. Linux takes no argument longer than this either.
MAX_METADATA_BYTES = 128 * 1024
# The search for a misnamed or misplaced metadata file gives up after this many entries.
MAX_ENTRIES_SEARCHED = 5000

_FORM = "It needs a line of the form 'command: python3 program.py', with a space after the colon."
QUOTING = "If a value has ': ' or ' #' in it, put the whole value in quotes."
_MEANT_AS_COMMAND = re.compile(r"""^[ \t]*["']?command["']?[ \t]*[:=\uff1a]""", re.MULTILINE)
_IMAGE_FORM = (
    "It needs a line of the form 'image: registry.example.org/team/model:1', with nothing before it."
)
_MEANT_AS_IMAGE = re.compile(
    r"""^["']?(?:docker[-_])?image["']?[ \t]*[:=\uff1a]""", re.MULTILINE | re.IGNORECASE
)
_NEARLY_COMMAND = re.compile(r"^[ \t-]*(?:comm?ands?|cmd)\b", re.MULTILINE | re.IGNORECASE)
_NULL_TAG = "tag:yaml.org,2002:null"


def read_command(folder: Path, *, what: str, role: Role, sees_results: bool = False) -> Command | None:
    """Returns the command of the program in `folder`, or None for a submission that has no command.

    With `sees_results`, an ingestion program has the scorer's /app/input/res.
    """
    for name in FILE_NAMES:
        if file := open_inside(folder, name, mounted_at=APP_PROGRAM):
            with file:
                data = file.read(MAX_METADATA_BYTES + 1)
            command = MetadataFile(name, data, what, role, sees_results).command()
            if command and not is_utf8(data):
                command.notes.append(Forgiven(f"The file '{name}' of {what} is not saved as UTF-8."))
            if command and exec_hints.needs_execute_bit(folder, command.words):
                message = (
                    f"The command of {what} needs an execute bit, which a zip loses. Name an interpreter."
                )
                command.notes.append(Forgiven(message))
            return command
    if role == "submission":
        return None
    raise _missing_file_failure(folder, what)


def _missing_file_failure(folder: Path, what: str) -> Failure:
    similar = Names()
    for node in islice(walk(folder, max_depth=4), MAX_ENTRIES_SEARCHED):
        if re.match(r"\W*meta[\W_]?dat", node.name, re.IGNORECASE):
            similar.add(node.path)
    message = (
        f"{capital(what)} has no metadata file. It needs a file named 'metadata.yaml' or 'metadata' at the "
        "top of its archive, with a line of the form 'command: python3 program.py'."
    )
    if not similar:
        return Failure(Reason.INVALID_METADATA, message)
    message += " It has something with a similar name or in a subfolder, which may need renaming or moving."
    return Failure(Reason.INVALID_METADATA, message, f"Found {similar}.")


class MetadataFile:
    """A parser for one program's metadata file."""

    def __init__(self, name: str, data: bytes, what: str, role: Role, sees_results: bool = False) -> None:
        self._title = f"The file '{name}' of {what}"
        self._too_large = len(data) > MAX_METADATA_BYTES
        self._text = decode(data)
        self._what = what
        self._role: Role = role
        self._sees_results = sees_results

    def command(self) -> Command | None:
        optional = self._role == "submission"
        try:
            values = self._values("command")
        except Failure:
            # A submission may use this file name for anything, unless it visibly tries to give a command.
            if optional and not _MEANT_AS_COMMAND.search(self._text):
                return None
            raise
        if not values:
            if optional and not re.search(r"^command *(?:=|:\S|\uff1a|:\xa0)", self._text, re.MULTILINE):
                return None
            raise self._no_command()
        line, node = values[-1]
        text = "" if node.tag == _NULL_TAG else node.value
        if not isinstance(text, str):
            raise self._failure("gives a list or a mapping, not one text, as the command", line)
        if optional and not text.strip():
            return None
        command = self._split(text, line)
        if any(other.value != text for _, other in values):
            message = f"{self._title} has more than one command. As on Codabench, only the last one is run."
            command.notes.append(Note(message))
        return command

    def image(self) -> str | None:
        """Returns the image that a submission names, as it is written."""
        try:
            values = self._values("image")
        except Failure:
            if not _MEANT_AS_IMAGE.search(self._text):
                return None
            raise
        if not values:
            if near := _MEANT_AS_IMAGE.search(self._text):
                raise self._failure("has an image that is mistyped", self._line_of(near), _IMAGE_FORM)
            return None
        line, node = values[-1]
        if not isinstance(node.value, str):
            raise self._failure("gives a list or a mapping, not one text, as the image", line, _IMAGE_FORM)
        return None if node.tag == _NULL_TAG else node.value.strip()

    def _values(self, name: str) -> list[tuple[int, yaml.Node]]:
        """Returns each value of that name with its line number. In YAML the last one counts."""
        if self._too_large:
            raise self._failure(f"is larger than the limit of {size_text(MAX_METADATA_BYTES)}")
        if self._text.startswith("{\\rtf"):
            raise self._failure("was saved as rich text, not as plain text")
        try:
            pairs = yaml_mapping.top_level(self._text)
        except yaml_mapping.BadYaml as bad:
            raise self._lacks_space() or self._failure(bad.problem, bad.line, f"{_FORM} {QUOTING}") from None
        return [(key.start_mark.line + 1, value) for key, value in pairs if key.value == name]

    def _split(self, text: str, line: int) -> Command:
        if UNDECODED in text:
            raise self._failure("has a command that is not UTF-8", line, "Save the file as UTF-8.")
        if "\0" in text:
            raise self._failure("has a character that no command can hold", line)
        try:
            command = parse_command(text, what=self._what, role=self._role, sees_results=self._sees_results)
        except ValueError:
            problem = "has a command with an unclosed quote or a final backslash"
            raise self._failure(problem, line, f"Close each quote. {QUOTING}") from None
        if not command.words or not command.words[0]:
            raise self._failure("has an empty command", line)
        return command

    def _no_command(self) -> Failure:
        if not self._text.strip():
            return self._failure("is empty")
        if near := _NEARLY_COMMAND.search(self._text):
            problem = "has a command that is misspelt, indented or missing its colon"
            return self._lacks_space() or self._failure(problem, self._line_of(near))
        return self._failure("has no command")

    def _lacks_space(self) -> Failure | None:
        match = re.search(r"^ *command *:[^ \t\n]", self._text, re.MULTILINE)
        return self._failure("lacks the space after 'command:'", self._line_of(match)) if match else None

    def _line_of(self, match: re.Match[str]) -> int:
        return self._text.count("\n", 0, match.start()) + 1

    def _failure(self, problem: str, line: int | None = None, fix: str = _FORM) -> Failure:
        if line is None:
            return Failure(Reason.INVALID_METADATA, f"{self._title} {problem}. {fix}")
        lines = self._text.rstrip("\n").split("\n")
        line = min(line, len(lines))
        message = f"{self._title} {problem} on line {line}. {fix}"
        return Failure(Reason.INVALID_METADATA, message, f"The line reads {quoted(lines[line - 1])}.")


def result_metadata(
    *,
    exit_code: int | None,
    elapsed: float | None,
    ingestion_exit_code: int | None,
    ingestion_elapsed: float | None,
    figures: Mapping[str, object],
) -> bytes:
    """Builds a result's `metadata` file. As on Codabench, `elapsedTime` falls back to the ingestion's."""
    fields = {
        "elapsedTime": ingestion_elapsed if elapsed is None else elapsed,
        "exitCode": exit_code,
        "ingestionElapsedTime": ingestion_elapsed,
        "ingestionExitCode": ingestion_exit_code,
    }
    measured = {key: value for key, value in figures.items() if value is not None}
    return yaml.safe_dump(fields | measured, sort_keys=False).encode()
