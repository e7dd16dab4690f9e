"""Turning a name from an archive or a spec into a safe relative path."""

from codabench_operator.reasons import quoted
from codabench_operator.safefs.descriptors import MAX_DEPTH, MAX_NAME_BYTES, MAX_PATH_BYTES, fits

MACOS_NAMES = frozenset({"__MACOSX", ".DS_Store"})
_SYSTEM_NAMES = MACOS_NAMES | {"Thumbs.db", "desktop.ini", "lost+found"}


class BadArchive(Exception):
    """An archive that is refused. `problem` completes a sentence such as "The submission ..."."""

    def __init__(self, problem: str, entry: str | None = None) -> None:
        super().__init__(problem)
        self.problem = problem
        self.detail = "" if entry is None else f"The entry is {quoted(entry)}."


def is_clutter(name: str) -> bool:
    """Whether an operating system, and not a person, put this in a folder."""
    return name in _SYSTEM_NAMES or name.startswith("._")


def split_path(name: str, *, drop_parents: bool = False) -> list[str]:
    """Splits a path at either kind of slash and drops leading ones. Raises BadArchive if it is unsafe."""
    dropped = ("", ".", "..") if drop_parents else ("", ".")
    parts = [part for part in name.replace("\\", "/").split("/") if part not in dropped]
    if ".." in parts:
        raise BadArchive(
            "has a path with '..' in it, which could lead outside its folder. "
            "Put all the files in one folder and name them from there.",
            name,
        )
    if "\0" in name:
        raise BadArchive("has a file name with a NUL character in it. Rename that file.", name)
    if not fits(parts):
        raise BadArchive(
            f"has a path that is too long. Use at most {MAX_NAME_BYTES} bytes for a name, "
            f"and {MAX_PATH_BYTES} bytes and {MAX_DEPTH} levels for a path.",
            name,
        )
    return parts
