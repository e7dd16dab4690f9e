"""Reading the name of a site dataset from the `site-dataset.txt` in a task's placeholder."""

import io
import re
import unicodedata
from pathlib import Path

from codabench_operator.formats.text import decode
from codabench_operator.formats.zip_reader import (
    BoundedReader,
    Entry,
    TooManyFiles,
    check_readable,
    contents,
    open_zip,
)
from codabench_operator.protocol import DATASET_NAME, MAX_PLACEHOLDER_BYTES, PLACEHOLDER_FILE
from codabench_operator.reasons import Failure, Fault, Reason, character_text
from codabench_operator.safefs.paths import BadArchive

MAX_FILE_BYTES = 64 << 10
# The `echo` of Windows keeps the quotes that it is given, and word processors curl them.
_QUOTES = "\"'`\u2018\u2019\u201c\u201d"


def is_marker(file_name: str) -> bool:
    """Whether a file is `site-dataset.txt`. An editor that hides extensions may double it, or add its own."""
    return re.fullmatch(r"site[-_]dataset(\.txt){0,2}(\.rtf)?", file_name.strip().lower()) is not None


def dataset_in_zip(path: Path, *, what: str) -> str | None:
    """Returns the name that a placeholder gives, or None for other data. It raises `Failure` if unclear.

    The file counts in any folder, since a placeholder that was taken for real data would give wrong scores.
    """
    if path.stat().st_size > MAX_PLACEHOLDER_BYTES:
        return None
    names = set()
    try:
        with BoundedReader(io.FileIO(path)) as file, open_zip(file) as archive:
            for entry in map(Entry, archive.infolist()):
                if not entry.is_folder and is_marker(re.split(r"[/\\]", entry.name)[-1]):
                    check_readable(entry)
                    if entry.size > MAX_FILE_BYTES:
                        raise _unclear(what, "is far too long")
                    names.add(parse(b"".join(contents(archive, entry)), what=what))
    except TooManyFiles:
        return None
    except BadArchive as error:
        message = f"The task's {what} {error.problem}"
        raise Failure(Reason.INVALID_ARCHIVE, message, error.detail, fault=Fault.ORGANIZER) from None
    if len(names) > 1:
        raise _unclear(what, "is there more than once, with different names")
    return next(iter(names), None)


def parse(data: bytes, *, what: str) -> str:
    """Returns the name in a `site-dataset.txt`. Case, spaces, quotes and comments after `#` do not count."""
    text = unicodedata.normalize("NFKC", decode(data)).lower()
    if text.startswith("{\\rtf"):
        raise _unclear(what, "was saved as rich text")
    visible = "".join(character for character in text if unicodedata.category(character) != "Cf")
    lines = (line.partition("#")[0].strip().strip(_QUOTES).strip() for line in visible.splitlines())
    names = set(filter(None, lines))
    if len(names) != 1:
        raise _unclear(what, "has several different lines" if names else "holds no name")
    (name,) = names
    if wrong := re.search("[^-_.a-z0-9]", name):
        raise _unclear(what, f"has the character {character_text(wrong[0])}, which no dataset's name has")
    if not re.fullmatch(DATASET_NAME, name):
        message = "holds a name that is too long, or that does not begin and end with a letter or digit"
        raise _unclear(what, message)
    return name


def _unclear(what: str, problem: str) -> Failure:
    message = (
        f"The {PLACEHOLDER_FILE} in the task's {what} {problem}. It should be a plain text file that holds "
        "only the name of one site dataset."
    )
    return Failure(Reason.DATASET_REFUSED, message, fault=Fault.ORGANIZER)
