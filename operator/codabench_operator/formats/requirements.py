"""Sorting the lines of an entry's `requirements.txt` by what they need. It is pip that interprets them."""

import re
from enum import Enum, auto
from typing import NamedTuple

from packaging.requirements import InvalidRequirement, Requirement

from codabench_operator.formats.text import UNDECODED, decode
from codabench_operator.reasons import Failure, Fault, Reason, quoted

_COMMENT = re.compile(r"(^|\s)#.*")
_HASHES = re.compile(r"\s+--hash[=\s]\s*\w+:[0-9a-fA-F]+")
_ARCHIVE = re.compile(r"\.(whl|zip|tar|tgz|tbz|txz|tlz|tar\.\w+)$", re.I)  # pip takes such a name for a file.
_REMOTE = r"(?:(?:git|hg|svn|bzr)\+)?(?:https?|ssh|git)://\S+"
_FROM_A_SERVER = re.compile(
    rf"(?:-i|-f|-e|--index-url|--extra-index-url|--find-links|--editable)[=\s]*{_REMOTE}"
    rf"|--trusted-host[=\s]+\S+|{_REMOTE}(?:\s+;.*)?"
)
_PREFERENCE = re.compile(r"--pre|--prefer-binary|--(?:no|only)-binary[=\s]+\S+")


class Kind(Enum):
    """What pip needs for a line."""

    INDEX = auto()  # It is a package's name, or a preference among the index's files.
    SERVER = auto()  # It names another index, or a URL.
    FILES = auto()  # It may refer to the entry's own files, as any line may that is not understood here.


class Line(NamedTuple):
    """A line of a requirements file, without its comment and joined with those that continue it."""

    number: int
    text: str
    kind: Kind
    package: str | None = None


def read_requirements(data: bytes) -> list[Line]:
    lines = []
    pending, first = "", 1
    for number, written in enumerate(text_lines(data, "requirements.txt"), 1):
        first = first if pending else number
        text = pending + _COMMENT.sub("", written).rstrip()
        pending = text[:-1] if text.endswith("\\") else ""
        if not pending and text.strip(" \t\\"):
            lines.append(_classify(first, text.strip()))
    for line in lines:
        if UNDECODED in line.text or not line.text.replace("\t", " ").isprintable():
            raise bad_line("requirements.txt", line.number, line.text, "has a character that is not text")
    return lines


def text_lines(data: bytes, file: str) -> list[str]:
    """Returns the lines of a list that a participant wrote, with an empty one at the end."""
    text = decode(data).replace("\xa0", " ").replace("\u200b", "")
    if text.startswith("{\\rtf"):
        message = f"The submission's {file} was saved as rich text. Save it as plain text."
        raise Failure(Reason.SETUP_FAILED, message, fault=Fault.PARTICIPANT)
    return [*text.split("\n"), ""]


def bad_line(
    file: str, number: int, text: str, problem: str, reason: Reason = Reason.SETUP_FAILED
) -> Failure:
    message = f"Line {number} of the submission's {file} {problem}."
    return Failure(reason, message, f"The line reads {quoted(text)}.", fault=Fault.PARTICIPANT)


def _classify(number: int, text: str) -> Line:
    if _PREFERENCE.fullmatch(text):
        return Line(number, text, Kind.INDEX)
    if _FROM_A_SERVER.fullmatch(text):
        return Line(number, text, Kind.SERVER)
    try:
        requirement = Requirement(_HASHES.sub("", text))
    except (InvalidRequirement, RecursionError):
        return Line(number, text, Kind.FILES)
    if requirement.url:
        return Line(number, text, Kind.SERVER if re.fullmatch(_REMOTE, requirement.url) else Kind.FILES)
    if _ARCHIVE.search(requirement.name):
        return Line(number, text, Kind.FILES)
    return Line(number, text, Kind.INDEX, requirement.name)
