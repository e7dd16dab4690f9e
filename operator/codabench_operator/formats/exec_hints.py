"""Making a program's command executable, and diagnosing why it did not start."""

import os
import re
import stat
from contextlib import suppress
from itertools import islice
from pathlib import Path, PurePosixPath

from codabench_operator.protocol import APP_PROGRAM
from codabench_operator.safefs.descriptors import closing, open_file, open_root
from codabench_operator.safefs.links import Lost, resolve
from codabench_operator.safefs.trees import open_inside
from codabench_operator.safefs.walk import walk

# A bundle may hold a whole dataset. Looking at this many entries for scripts takes about 40 ms.
MAX_ENTRIES_SEARCHED = 2000
# Linux reads this much of a script's first line.
_HEAD_BYTES = 256

_ELF = b"\x7fELF"
_FOREIGN_BINARIES = (b"MZ", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")
_BYTE_ORDER_MARKS = (b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff")
_SHELL_WORDS = frozenset({"cd", "source", ".", "export", "set", "for", "if"})
_SHELLS = frozenset({"sh", "bash", "dash", "zsh"})
_INTERPRETERS = re.compile(r"python[\d.]*|(ba|da|z)?sh|Rscript|julia|node|perl|ruby")
_SCRIPTS = (".py", ".sh", ".r", ".jl", ".js", ".pl", ".rb")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_PYTHON3 = "Many images have python3 but no python: if this is one of them, write python3 instead."


def restore_execute_bits(folder: Path) -> None:
    """Makes every script and binary executable, because zip tools lose that permission."""
    for node in islice(walk(folder), MAX_ENTRIES_SEARCHED):
        lacks_bits = stat.S_ISREG(node.info.st_mode) and node.info.st_mode & 0o111 != 0o111
        if lacks_bits and (opened := open_file(node.folder, node.name)):
            with closing(opened[0]) as fd:
                if node.name.endswith(".sh") or os.read(fd, len(_ELF)).startswith((b"#!", _ELF)):
                    _allow_execution(fd)


def make_startable(folder: Path, words: list[str]) -> list[str]:
    """Restores execute bits and returns the arguments to run. The program sees `folder` as /app/program."""
    restore_execute_bits(folder)
    file = open_inside(folder, words[0], mounted_at=APP_PROGRAM) if words else None
    if file is None:
        return words
    with file:
        head = file.read(_HEAD_BYTES)
        # A bare name is looked up on the PATH first, so it may not mean this file at all.
        if _allow_execution(file.fileno()) or not head.startswith(b"#!") or "/" not in words[0]:
            return words
    # The folder is read-only, so the interpreter from the #! line is run explicitly.
    interpreter = head[2:].partition(b"\n")[0].partition(b"\0")[0].strip(b" \t")
    return [*(part for part in re.split(r"[ \t]+", os.fsdecode(interpreter), maxsplit=1) if part), *words]


def _allow_execution(fd: int) -> bool:
    mode = os.fstat(fd).st_mode
    if mode & 0o555 != 0o555:
        with suppress(OSError):
            os.fchmod(fd, mode & 0o777 | 0o555)
    return os.fstat(fd).st_mode & 0o111 != 0


def _exists(folder: Path, path: str) -> bool:
    root = None if "\0" in path else open_root(folder)
    if root is None:
        return False
    with closing(root):
        return not isinstance(resolve(root, path, APP_PROGRAM), Lost)


def missing_script(folder: Path, words: list[str]) -> str | None:
    """Returns the script in a command such as `python -u score.py` or `./run.sh`, if the program lacks it."""
    start = next((number for number, word in enumerate(words) if _is_interpreter(word)), None)
    script = words[0] if "/" in words[0] else ""
    if start is not None:
        if any(word.startswith("-") for word in words[:start]):  # A wrapper may change the folder.
            return None
        # The script comes before its own arguments, unless an option gives the code in its place.
        ends = (
            word
            for word in words[start + 1 :]
            if _is_script(word) or re.fullmatch("-[a-zA-Z]*[cm][a-zA-Z]*", word)
        )
        script = next(ends, "")
    path = PurePosixPath(APP_PROGRAM, script)
    if not _is_script(script) or not path.is_relative_to(APP_PROGRAM) or ".." in path.parts:
        return None
    return None if _exists(folder, script) else script


def _is_interpreter(word: str) -> bool:
    return bool(_INTERPRETERS.fullmatch(PurePosixPath(word).name))


def _is_script(word: str) -> bool:
    return word.lower().endswith(_SCRIPTS) and not word.startswith("-")


def needs_execute_bit(folder: Path, words: list[str]) -> bool:
    """Whether the command starts one of the program's own files, and not an interpreter."""
    return ("/" in words[0] or words[0].endswith(".sh")) and _head(folder, words[0]) is not None


def _head(folder: Path, path: str) -> bytes | None:
    if file := open_inside(folder, path, mounted_at=APP_PROGRAM):
        with file:
            return file.read(_HEAD_BYTES)
    return None


def env_interpreter(folder: Path, words: list[str]) -> str:
    """The program that a script's `#!/usr/bin/env` line looks up on the PATH, or "" if it has no such line.

    If that program is missing, `exec` succeeds all the same.
    """
    line = (_head(folder, words[0]) or b"").partition(b"\n")[0]
    if not line.startswith(b"#!") or b"\0" in line:
        return ""
    match os.fsdecode(line[2:]).split():
        case ["/usr/bin/env" | "/bin/env", "-S", name, *_] | ["/usr/bin/env" | "/bin/env", name]:
            return name if re.fullmatch(r"\w[\w.+-]*", name) else ""
    return ""


def cannot_run(folder: Path, words: list[str]) -> bool:
    """Whether the command's file is unrunnable, so that an error exit means that it never started.

    `exec` itself succeeds when a file that the kernel refuses is read as a shell script instead.
    """
    head = _head(folder, words[0])
    if head is None or head.startswith(_ELF):
        return False
    line = head.partition(b"\n")[0]
    if line.startswith(b"#!"):
        return b"\r" in line
    is_for_a_shell = Path(words[0]).suffix in ("", ".sh", ".bash")
    return not is_for_a_shell or head.startswith(_BYTE_ORDER_MARKS + _FOREIGN_BINARIES) or b"\r" in line


def gives_shell_a_crlf_script(folder: Path, words: list[str]) -> bool:
    script = next((word for word in words[1:] if not word.startswith("-")), "")
    return words[0].rpartition("/")[2] in _SHELLS and b"\r\n" in (_head(folder, script) or b"")


def start_hint(folder: Path, words: list[str]) -> str:
    """Returns a likely reason why the command did not start, or "". The text quotes no user input."""
    if not words:
        return ""
    first = words[0]
    if (head := _head(folder, first)) is not None:
        return _hint_from_contents(head)
    if _ASSIGNMENT.match(first):
        return "The command begins by setting a variable, which needs a shell: put env in front of it."
    if first in _SHELL_WORDS:
        return 'The command begins with a word that only a shell knows: write it as bash -c "...".'
    if _exists(folder, first):
        return "The command begins with the name of a folder, not of a program."
    if first.startswith(APP_PROGRAM + "/") or ("/" in first and not first.startswith("/")):
        return "The file that the command starts does not exist. Check its path and spelling."
    if first.rpartition("/")[2] == "python":
        return _PYTHON3
    if any(character.isspace() for character in first):
        return "The command's first word has a space in it. Check its quotes, and use ordinary spaces."
    return ""


def _hint_from_contents(head: bytes) -> str:
    line = head.partition(b"\n")[0]
    if head.startswith(_BYTE_ORDER_MARKS):
        return "The script begins with a byte order mark, which hides its #! line. Save it as plain UTF-8."
    if head.startswith(_ELF):
        return "The binary may be built for another processor, or need a loader that the image lacks."
    if head.startswith(_FOREIGN_BINARIES):
        return "The binary is built for Windows or macOS. Build it for Linux."
    if not head.startswith(b"#!"):
        return "The script has no #! line. Add one, or put its interpreter, such as python3, in the command."
    if b"\r" in line:
        return "The script's first line has a Windows (CRLF) or CR line ending. Save it with LF line endings."
    hint = "The interpreter named on the script's #! line may be missing from the image."
    return f"{hint} {_PYTHON3}" if re.search(rb"\bpython(\s|$)", line) else hint
