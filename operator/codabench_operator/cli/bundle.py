"""Reading a competition bundle from the user's disk, and zipping its parts for upload."""

import hashlib
import os
import shutil
import stat
import sys
import tempfile
import uuid
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from codabench_operator.cli import competition
from codabench_operator.cli.errors import CliError
from codabench_operator.formats import unzip
from codabench_operator.formats.zip_reader import open_zip
from codabench_operator.reasons import Failure, Reason, quoted
from codabench_operator.safefs.paths import MACOS_NAMES, BadArchive

_LEFT_OUT = {".git", *MACOS_NAMES}
_MAX_YAML_BYTES = 4 << 20


@dataclass(frozen=True)
class Zip:
    """A zip file to upload, with the label that messages use for it."""

    label: str
    path: Path
    sha256: str


class Bundle:
    """A competition bundle, given as a zip or a folder. Its temporary files go in `scratch`."""

    def __init__(self, given: Path, scratch: Path) -> None:
        self._scratch = scratch
        self._zips: dict[Path, Zip] = {}
        self._root = _find_root(_unpacked(given, scratch), given).resolve()
        file = self._root / competition.FILE
        if file.stat().st_size > _MAX_YAML_BYTES:
            raise CliError(f"{competition.FILE} is larger than {_MAX_YAML_BYTES >> 20} MiB")
        self.competition = competition.parse(file.read_bytes())

    def components(self, task: competition.Task) -> dict[str, Zip]:
        if task.key:
            raise CliError(
                f"task {task.number} is only the key of a task on a Codabench server. "
                "Download that task, and give its files' paths in competition.yaml."
            )
        return {kind: self._component(kind, name, task) for kind, name in task.components.items()}

    def _component(self, kind: str, name: str, task: competition.Task) -> Zip:
        what = f"the {kind} of task {task.number}, {quoted(name)},"
        path = Path(os.path.realpath(self._root / name.replace("\0", " ")))
        if not path.is_relative_to(self._root):
            raise CliError(f"{what} leads outside the bundle. Move it into the bundle.")
        if not os.path.exists(path):
            if _is_uuid(name):
                raise CliError(f"{what} is a dataset on a Codabench server. Download it into the bundle.")
            raise CliError(f"{what} is not in the bundle.{_similar_name_hint(path)}")
        if path not in self._zips:
            self._zips[path] = as_zip(path, name, self._scratch, boundary=self._root)
        return self._zips[path]


def as_zip(path: Path, label: str, scratch: Path, *, boundary: Path) -> Zip:
    """Checks a zip file or zips a folder. Equal contents give an equal digest, so they upload only once."""
    if path.is_dir():
        with tempfile.NamedTemporaryFile(dir=scratch, suffix=".zip", delete=False) as file:
            with zipfile.ZipFile(file, "w") as writer:
                for name, source in _walk(path.resolve(), "", boundary.resolve(), ()):
                    _add(writer, name, source)
                if not any(not entry.is_dir() for entry in writer.infolist()):
                    raise CliError(f"{label} is a folder with no files in it")
            path = Path(file.name)
    with path.open("rb") as stream:
        try:
            open_zip(stream)
        except BadArchive as bad:
            raise CliError(f"{label} {bad.problem}") from None
        stream.seek(0)
        return Zip(label, path, hashlib.file_digest(stream, "sha256").hexdigest())


def _walk(folder: Path, prefix: str, boundary: Path, above: tuple[Path, ...]) -> Iterator[tuple[str, Path]]:
    """Yields zip names and real paths. The files are untrusted, so no link may lead outside `boundary`."""
    for entry in sorted(folder.iterdir()):
        if entry.name in _LEFT_OUT:
            continue
        real = Path(os.path.realpath(entry))
        if not real.is_relative_to(boundary):
            raise CliError(
                f"{entry} is a link that leads outside {boundary}. Replace it with the file itself."
            )
        if real == folder or real in above:
            raise CliError(f"{entry} is a link to a folder that contains it. Remove it.")
        if real.is_dir():
            yield f"{prefix}{entry.name}/", real
            yield from _walk(real, f"{prefix}{entry.name}/", boundary, (*above, folder))
        elif real.is_file():
            yield prefix + entry.name, real


def _add(writer: zipfile.ZipFile, name: str, source: Path) -> None:
    if any("\ud800" <= character <= "\udfff" for character in name):
        raise CliError(f"the name of {source} is not UTF-8. Rename it.")
    entry, found = zipfile.ZipInfo(name), source.stat()
    entry.external_attr = (stat.S_IFMT(found.st_mode) | (0o755 if found.st_mode & 0o100 else 0o644)) << 16
    if entry.is_dir():
        writer.writestr(entry, b"")
        return
    entry.file_size = found.st_size
    # A large file is most often compressed already, and deflating it is slower than sending it.
    entry.compress_type = zipfile.ZIP_DEFLATED if found.st_size < 64 << 20 else zipfile.ZIP_STORED
    with source.open("rb") as reader, writer.open(entry, "w") as sink:
        shutil.copyfileobj(reader, sink, 1 << 20)


def _unpacked(given: Path, scratch: Path) -> Path:
    if given.is_dir():
        return given
    if given.name == competition.FILE:
        return given.parent
    target = Path(tempfile.mkdtemp(dir=scratch))
    free = shutil.disk_usage(scratch).free
    try:
        unzip.unpack(given, target, what=f"the bundle {given}", limits=unzip.UnzipLimits(free, sys.maxsize))
    except Failure as failure:
        if failure.reason is Reason.DISK_LIMIT_EXCEEDED:
            raise CliError(
                f"{scratch.parent} has no room to unpack {given}. Set TMPDIR to a larger disk."
            ) from None
        raise CliError(str(failure)) from None
    return target


def _find_root(folder: Path, given: Path) -> Path:
    """Steps into a folder that encloses the whole bundle."""
    while not (folder / competition.FILE).is_file():
        entries = [e for e in folder.iterdir() if not e.name.startswith(".") and e.name not in _LEFT_OUT]
        if len(entries) != 1 or not entries[0].is_dir() or entries[0].is_symlink():
            hint = (
                _similar_name_hint(folder / competition.FILE)
                or " The bundle comes first, then the submission."
            )
            raise CliError(f"{given} has no {competition.FILE}.{hint}")
        folder = entries[0]
    return folder


def _similar_name_hint(missing: Path) -> str:
    stem = missing.name.lower().partition(".")[0]
    others = sorted(missing.parent.iterdir()) if os.path.isdir(missing.parent) else []
    found = next((other.name for other in others if other.name.lower().partition(".")[0] == stem), None)
    return f" There is {quoted(found)}: the name must match exactly." if found else ""


def _is_uuid(name: str) -> bool:
    try:
        uuid.UUID(name)
    except ValueError:
        return False
    return True
