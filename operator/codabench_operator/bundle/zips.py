"""Zipping a folder of the user's for upload, and unpacking a zip as a run would."""

import hashlib
import os
import shutil
import stat
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from codabench_operator.errors import CliError
from codabench_operator.formats import unzip
from codabench_operator.formats.zip_reader import open_zip
from codabench_operator.reasons import Failure, Note, Reason
from codabench_operator.safefs.paths import MACOS_NAMES, BadArchive

LEFT_OUT = {".git", *MACOS_NAMES}


@dataclass(frozen=True)
class Zip:
    """A zip file to upload, with the label that messages use for it."""

    label: str
    path: Path
    sha256: str
    empty: bool  # Only a dataset may be empty.


def as_zip(path: Path, label: str, scratch: Path, *, boundary: Path) -> Zip:
    """Checks a zip file or zips a folder. Equal contents give an equal digest, so they upload only once."""
    if path.is_dir():
        with tempfile.NamedTemporaryFile(dir=scratch, suffix=".zip", delete=False) as file:
            with zipfile.ZipFile(file, "w") as writer:
                for name, source in walk(path.resolve(), "", boundary.resolve()):
                    _add(writer, name, source)
            path = Path(file.name)
    with path.open("rb") as stream:
        try:
            empty = all(entry.is_dir() for entry in open_zip(stream).infolist())
        except BadArchive as bad:
            raise CliError(f"{label} {bad.problem}") from None
        stream.seek(0)
        return Zip(label, path, hashlib.file_digest(stream, "sha256").hexdigest(), empty)


def walk(
    folder: Path, prefix: str, boundary: Path, above: tuple[Path, ...] = ()
) -> Iterator[tuple[str, Path]]:
    """Yields names and real paths. The files are untrusted, so no link may lead outside `boundary`."""
    for entry in sorted(folder.iterdir()):
        if entry.name in LEFT_OUT:
            continue
        if any("\ud800" <= character <= "\udfff" for character in entry.name):
            raise CliError(f"the name of {entry} is not UTF-8. Rename it.")
        real = Path(os.path.realpath(entry))
        if not real.is_relative_to(boundary):
            message = f"{entry} is a link that leads outside {boundary}. Replace it with the file itself."
            raise CliError(message)
        if real == folder or real in above:
            raise CliError(f"{entry} is a link to a folder that contains it. Remove it.")
        if real.is_dir():
            yield f"{prefix}{entry.name}/", real
            yield from walk(real, f"{prefix}{entry.name}/", boundary, (*above, folder))
        elif real.is_file():
            yield prefix + entry.name, real


def _add(writer: zipfile.ZipFile, name: str, source: Path) -> None:
    entry = zipfile.ZipInfo(name)
    found = source.stat()
    entry.external_attr = (stat.S_IFMT(found.st_mode) | (0o755 if found.st_mode & 0o100 else 0o644)) << 16
    if entry.is_dir():
        writer.writestr(entry, b"")
        return
    entry.file_size = found.st_size
    # A large file is most often compressed already, and deflating it is slower than sending it.
    entry.compress_type = zipfile.ZIP_DEFLATED if found.st_size < 64 << 20 else zipfile.ZIP_STORED
    with source.open("rb") as reader, writer.open(entry, "w") as sink:
        shutil.copyfileobj(reader, sink, 1 << 20)


def unpack(path: Path, target: Path, what: str, *, program: bool = False) -> list[Note]:
    """Unpacks a zip into a temporary folder, as a run would."""
    limits = unzip.UnzipLimits(shutil.disk_usage(target).free, sys.maxsize)
    try:
        return unzip.unpack(path, target, what=what, limits=limits, program=program).notes
    except Failure as failure:
        if failure.reason is Reason.DISK_LIMIT_EXCEEDED:
            message = f"{tempfile.gettempdir()} has no room to unpack {what}. Set TMPDIR to a larger disk."
            raise CliError(message) from None
        raise CliError(str(failure)) from None
