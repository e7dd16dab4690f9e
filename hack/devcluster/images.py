"""Build contexts, and the tags that their contents determine."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from devcluster.system import ClusterError

_OPERATOR_FILES = ("Dockerfile", "pyproject.toml", "requirements/runtime.txt")


def operator_context(checkout: Path) -> dict[str, bytes]:
    """Read the operator image's inputs once, so an edit during the build cannot falsify its tag."""
    sources = [
        path
        for path in (checkout / "operator").rglob("*")
        if path.is_file() and "__pycache__" not in path.relative_to(checkout).parts
    ]
    try:
        paths = [*(checkout / name for name in _OPERATOR_FILES), *sources]
        return {path.relative_to(checkout).as_posix(): path.read_bytes() for path in paths}
    except FileNotFoundError as error:
        raise ClusterError(f"the operator image needs {error.filename}, which does not exist") from error


def content_tag(files: Mapping[str, bytes]) -> str:
    digest = hashlib.sha256()
    for name, content in sorted(files.items()):
        digest.update(f"{name}\0{len(content)}\0".encode() + content)
    # The prefix keeps YAML and `helm --set` from reading an unlucky hash as a number.
    return f"dev-{digest.hexdigest()[:16]}"


def write_context(directory: Path, files: Mapping[str, bytes]) -> None:
    """Lay files out for a build. Scripts and ELF programs become executable."""
    for name, content in files.items():
        path = directory / name
        if not path.resolve().is_relative_to(directory.resolve()):
            raise ClusterError(f"the file name {name!r} leads out of the build context")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    # Modes are set outright: under a strict umask, an image's non-root user could read nothing.
    for path in directory.rglob("*"):
        executable = path.is_dir() or path.read_bytes().startswith((b"#!", b"\x7fELF"))
        path.chmod(0o755 if executable else 0o644)
