"""Recognizing, from the end of its output, that a program tripped on a read-only folder."""

import re

from codabench_operator.protocol import APP_DATA, APP_INPUT, APP_REFERENCE, SHIM, TITLES, Role
from codabench_operator.reasons import FailureHint, Fault, quoted

# The first is the C library's text, the next two are SQLite's, and the last is Python's for a link or a move
# between two mounts within /app/input.
_ERROR = re.compile(
    "Read-only file system|write a readonly database|unable to open database file"
    f"|cross-device link: '{APP_INPUT}/.* -> '{APP_INPUT}/"
)
# No setting makes these folders writable, and no program has a reason to write there.
_SYSTEM_FOLDERS = re.compile(f"/proc/|/sys/|{re.escape(SHIM)}/")


def hint(role: Role, output: str, folders: dict[str, str]) -> FailureHint | None:
    """Returns a hint that names the settings. `folders` maps each read-only folder to its sentence."""
    errors = [line for line in output.splitlines() if _ERROR.search(line)]
    if not errors or _SYSTEM_FOLDERS.search(line := errors[-1]):
        return None
    # A line with a relative path, or with none, can mean any folder that holds the run's own files.
    suspects = [folder for folder in folders if folder in line] or [
        folder for folder in folders if folder not in (APP_DATA, APP_REFERENCE)
    ]
    if not suspects:
        return None
    advice = " ".join(folders[folder] for folder in suspects)
    return FailureHint(
        f"{TITLES[role]} tried to change a folder that is read-only here. {advice}",
        f"Its output has {quoted(line.strip(), 300)}.",
        fault=Fault.ORGANIZER,
        decisive=True,
    )
