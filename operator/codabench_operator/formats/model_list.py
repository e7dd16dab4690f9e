"""Reading an entry's `models.txt`, which has a repository's `name` or `name@revision` on each line."""

import re
from typing import NamedTuple

from codabench_operator.formats.requirements import bad_line, text_lines

FILE = "models.txt"
MAX_MODELS = 100

_PART = r"\w(?:[\w.-]{0,94}\w)?"
_LINE = re.compile(
    rf"({_PART}(?:/{_PART})?)(?: *@ *(\w[\w.-]{{0,99}}(?:/\w[\w.-]{{0,99}}){{0,4}}))?", re.ASCII
)
_QUOTES = "\"'\u2018\u2019\u201c\u201d"  # The `echo` of Windows keeps the quotes that it is given.


class ModelLine(NamedTuple):
    """A repository that an entry asks for."""

    number: int
    name: str
    revision: str

    @property
    def text(self) -> str:
        return f"{self.name}@{self.revision}"


def read_models(data: bytes) -> list[ModelLine]:
    """Returns each repository and revision once. Comments after `#`, spaces and quotes do not count."""
    found: dict[str, ModelLine] = {}
    for number, written in enumerate(text_lines(data, FILE), 1):
        if not (text := written.partition("#")[0].strip().strip(_QUOTES).strip()):
            continue
        match = _LINE.fullmatch(text)
        if not match or ".." in text or "--" in match[1]:
            problem = "is not of the form OWNER/NAME or OWNER/NAME@REVISION"
            raise bad_line(
                FILE, number, text, f"{problem}: leave out the address" if "://" in text else problem
            )
        line = ModelLine(number, match[1], match[2] or "main")
        found.setdefault(line.text, line)
        if len(found) > MAX_MODELS:
            raise bad_line(FILE, number, text, f"is beyond the limit of {MAX_MODELS} models")
    return list(found.values())
