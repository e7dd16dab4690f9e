"""Finding in the end of a program's output the words that say why it stopped."""

import re
from typing import NamedTuple

from codabench_operator.reasons import quoted

QUOTE_LENGTH = 300
# An exception that more lines follow was handled, and the program went on.
MAX_LINES_AFTER = 25

_FRAME = re.compile(r'[ |]*  File "(.*)", line (\d{1,9})')
# R, Julia, Java, Go, Rust, C++ and Node.js begin a fatal error like this.
_ERROR = re.compile(
    r"Error( in |: )|ERROR: |Exception in thread |panic: |thread '.*' panicked|terminate called|\w+Error: "
)
_WARNING = re.compile(r".*:\d+: \w*Warning: ")


class Frame(NamedTuple):
    """One call in a Python traceback."""

    path: str
    line: int
    code: str


class LastWords(NamedTuple):
    """An exception with its calls, or if there is none, the last line of each stream."""

    exception: str = ""
    frames: tuple[Frame, ...] = ()
    stderr_line: str = ""
    stdout_line: str = ""

    @property
    def text(self) -> str:
        return self.exception or f"{self.stderr_line}\n{self.stdout_line}"

    def sentence(self, title: str) -> str:
        """Quotes them for a failure's `detail`. `title` names the program."""
        if self.exception:
            return f"{title} stopped with {quoted(' '.join(self.exception.split()), QUOTE_LENGTH)}."
        lines = {"stderr": self.stderr_line, "stdout": self.stdout_line}
        ends = [f"{name} ends with {quoted(line, QUOTE_LENGTH)}" for name, line in lines.items() if line]
        return f"{title}'s {', and its '.join(ends)}." if ends else ""


def read(stdout: str, stderr: str) -> LastWords:
    errors, output = _lines(stderr), _lines(stdout)
    found = _traceback(errors) or _traceback(output) or _other_error(errors)
    return found or LastWords(stderr_line=_last(errors), stdout_line=_last(output))


def _lines(text: str) -> list[str]:
    """Leaves out empty lines, and Python's warnings with the line of code that each quotes."""
    lines = []
    follows_warning = False
    for line in filter(str.strip, re.sub(r"\x1b\[[0-9;]*m", "", text).splitlines()):
        is_warning = bool(_WARNING.match(line))
        if not (is_warning or (follows_warning and line.startswith("  "))):
            lines.append(line.rstrip())
        follows_warning = is_warning
    return lines


def _last(lines: list[str]) -> str:
    return lines[-1].strip() if lines else ""


def _traceback(lines: list[str]) -> LastWords | None:
    frames: list[Frame] = []
    start = None  # The exception begins on this line.
    for number, line in enumerate(lines):
        if match := _FRAME.match(line):
            if start is not None:  # A later exception takes the place of an earlier one.
                frames, start = [], None
            following = lines[number + 1] if number + 1 < len(lines) else ""
            frames.append(Frame(match[1], int(match[2]), following.strip()))
        elif frames and start is None and not line.startswith(" "):
            start = number
    if start is None or len(lines) - start > MAX_LINES_AFTER:
        return None
    return LastWords("\n".join(lines[start:]), tuple(frames))


def _other_error(lines: list[str]) -> LastWords | None:
    recent = lines[-MAX_LINES_AFTER:]
    starts = [number for number, line in enumerate(recent) if _ERROR.match(line)]
    return LastWords("\n".join(recent[starts[-1] :])) if starts else None
