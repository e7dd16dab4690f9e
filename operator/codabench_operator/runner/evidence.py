"""Working out whose fault a program's failure is. Where the run does not show that, nobody is named."""

import posixpath
import re
import stat
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from codabench_operator import protocol
from codabench_operator.formats.last_words import Frame, LastWords
from codabench_operator.notes import Names
from codabench_operator.protocol import APP_INPUT_RES, APP_PROGRAM, APP_SUBMISSION, TITLES, Role
from codabench_operator.reasons import FailureHint, Fault
from codabench_operator.safefs.trees import open_inside
from codabench_operator.safefs.walk import walk

MAX_LISTED = 2000
MAX_SOURCE_BYTES = 1 << 20

_MISSING = re.compile("No such file|not found|does not exist|can't open file|cannot open|NotFound", re.I)
_SHELL_PREFIX = re.compile(r"^\S+: (line )?\d+: ")  # A shell first names its own script.
_APP_PATH = re.compile(r"/app/[^\s'\"`:,()]+")
_ORGANIZERS_FOLDERS = {
    protocol.APP_INPUT_DATA: "the input data",
    protocol.APP_INPUT_REF: "the reference data",
    protocol.APP_DATA: "the site's data",
    protocol.APP_REFERENCE: "the site's reference data",
    APP_PROGRAM: "the program",
}
# No input can cause these, unlike a ValueError or a KeyError.
_BUG = re.compile("(Syntax|Indentation|Tab|Name)Error: ")
_NO_MODULE = re.compile(r"(?:ModuleNotFound|Import)Error: No module named '?(\w+)")
_IMPORT = re.compile(r"^(import|from) |import_module\(|__import__\(")
_CHANGES_IMPORTS = re.compile(rb"sys\.path|import .*\bpath\b|addsitedir|chdir|copy")


class Scene(NamedTuple):
    """A program that has failed, with the files that it had."""

    role: Role
    words: list[str]
    program: Path
    entry: Path  # This folder has the submission as it was sent.
    scores_entry: bool  # The scorer was given the submitted files, and no program's predictions.
    has_own_image: bool = False


def explain(scene: Scene, said: LastWords) -> FailureHint | None:
    if scene.role == "submission":
        return FailureHint("", fault=Fault.PARTICIPANT, decisive=True)
    frames = [it for it in said.frames if _is_in(it.path, APP_PROGRAM, APP_SUBMISSION, APP_INPUT_RES)]
    last = frames[-1] if frames else None
    in_entry = last is not None and not _is_in(last.path, APP_PROGRAM)
    missing = _missing_path(said)
    # Without a traceback, nothing shows whether the program or the submitted code asked for the data.
    may_be_entry = in_entry or (scene.role == "ingestion" and not frames)
    if missing and (hint := _about_missing(scene, missing, may_be_entry=may_be_entry)):
        return hint
    if in_entry or f"({APP_SUBMISSION}/" in said.exception:  # An ImportError names the module's file so.
        return _verdict(Fault.PARTICIPANT, "The error is in the submitted code.")
    if last and (hint := _about_program(scene, said, frames)):
        return hint
    return FailureHint("", _holdings(scene)) if scene.scores_entry else None


def _verdict(fault: Fault, message: str, detail: str = "") -> FailureHint:
    return FailureHint(message, detail, fault=fault, decisive=True)


def _is_in(path: str, *folders: str) -> bool:
    """A relative path is in the program's folder, where it started. `<string>` and the like are no paths."""
    full = PurePosixPath(posixpath.normpath(posixpath.join(APP_PROGRAM, path)))
    is_file = not path.startswith("<") and not path.endswith((".pyx", ".pxi"))
    return is_file and any(full.is_relative_to(folder) for folder in folders)


def _missing_path(said: LastWords) -> str | None:
    lines = (_SHELL_PREFIX.sub("", line) for line in said.text.splitlines() if _MISSING.search(line))
    return next((match[0] for line in lines if (match := _APP_PATH.search(line))), None)


def _about_missing(scene: Scene, path: str, *, may_be_entry: bool) -> FailureHint | None:
    title = TITLES[scene.role]
    if _is_in(path, APP_SUBMISSION) or (scene.scores_entry and _is_in(path, APP_INPUT_RES)):
        return _verdict(
            Fault.PARTICIPANT, f"{title} needs a file that the submission lacks.", _holdings(scene)
        )
    if _is_in(path, APP_INPUT_RES):
        return FailureHint(f"{title} needs a file that is not among the predictions.")
    for folder, what in _ORGANIZERS_FOLDERS.items():
        if _is_in(path, folder) and may_be_entry:
            return FailureHint(f"A file that was asked for is not in {what}.")
        if _is_in(path, folder):
            return _verdict(Fault.ORGANIZER, f"{title} needs a file that is not in {what}.")
    return None


def _about_program(scene: Scene, said: LastWords, frames: list[Frame]) -> FailureHint | None:
    """Judges an exception in the organizer's code, which the submission may still have caused."""
    title, last, names = TITLES[scene.role], frames[-1], _files(scene.entry)
    if PurePosixPath(last.path).name in names:  # Some programs copy the submitted files beside their own.
        return None
    # An older Python in the entry's own image can cause a syntax error too.
    if _BUG.match(said.exception) and last == said.frames[-1] and not scene.has_own_image:
        return _verdict(Fault.ORGANIZER, f"The error is a mistake in the code of {title.lower()}.")
    module = _NO_MODULE.match(said.exception)
    if not module or not _IMPORT.search(last.code):
        return None
    if scene.has_own_image:
        return _verdict(Fault.PARTICIPANT, f"{title} needs a module that the submission and its image lack.")
    if not _may_import_entry(scene, frames):
        return _verdict(Fault.ORGANIZER, f"{title} imports a module that the image lacks.")
    modules = [name.lower() for name in names if name.lower().endswith(".py")]
    is_misplaced = any(PurePosixPath(name).stem == module[1].lower() for name in modules)
    if is_misplaced or (scene.role == "ingestion" and not modules):
        return _verdict(
            Fault.PARTICIPANT, f"{title} needs a module that the submission lacks.", _holdings(scene)
        )
    return FailureHint(
        f"{title} needs a module that neither the image nor the submission has.", _holdings(scene)
    )


def _may_import_entry(scene: Scene, frames: list[Frame]) -> bool:
    """Whether the program could have put the submitted files on Python's path before the failed import."""
    if not PurePosixPath(scene.words[0]).name.startswith("python"):
        return True
    for frame in frames:
        file = open_inside(scene.program, frame.path, mounted_at=APP_PROGRAM)
        if file is None:
            return True
        with file:
            lines = file.read(MAX_SOURCE_BYTES).splitlines()
        if _CHANGES_IMPORTS.search(b"\n".join(lines[: frame.line - 1])):
            return True
    return False


def _files(folder: Path) -> list[str]:
    nodes = islice(walk(folder, max_depth=4), MAX_LISTED)
    return sorted(node.path for node in nodes if not stat.S_ISDIR(node.info.st_mode))


def _holdings(scene: Scene) -> str:
    names = Names()
    for name in _files(scene.entry):
        names.add(name)
    return f"The submission holds {names}." if names else "The submission holds no files."
