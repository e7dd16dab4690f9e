"""The backup's format: a gzipped tar stream of the archive, which is written while the gateway works."""

import gzip
import io
import os
import re
import shutil
import tarfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, cast

from pydantic import Field

from codabench_operator.api.base import Model
from codabench_operator.gateway.archive.files import file_size
from codabench_operator.gateway.archive.volume import FORMAT, READABLE_FORMATS, Archive, Damaged, NoRoom
from codabench_operator.gateway.audit import chain

SITE = "site.json"  # From format 2 on this is the last member, so it also shows that none is missing.
SMALL_ZIP = 16 << 10  # Compressing such a zip again costs less than starting a new gzip member.
_PART = r"[A-Za-z0-9][-\w.]*"
_MEMBER = re.compile(
    rf"site\.json|stored/[0-9a-f]{{64}}\.zip|audit/{_PART}/{_PART}|submissions(/{_PART}){{3,4}}", re.ASCII
)


class Site(Model):
    """The uid and the data of a release's control ConfigMap."""

    uid: str = ""
    control: dict[str, str] = Field(default_factory=dict)


class _Gzip:
    """Writes gzip members, which readers take for one stream. A new one begins where the level changes."""

    def __init__(self, sink: IO[bytes]) -> None:
        self._sink, self._position = sink, 0
        self._level = 1
        self._member = zlib.compressobj(1, wbits=31)

    def set_level(self, level: int) -> None:
        if level != self._level:
            self.finish()
            self._level, self._member = level, zlib.compressobj(level, wbits=31)

    def write(self, data: bytes) -> None:
        self._position += len(data)
        self._sink.write(self._member.compress(data))

    def tell(self) -> int:
        return self._position

    def finish(self) -> None:
        self._sink.write(self._member.flush())


def chain_sizes(root: Path) -> dict[Path, int]:
    """Returns where the audit log's files end now. A backup holds no record beyond that."""
    return {file: file_size(file) for folder in chain.chains(root) for file in chain.days(folder)}


def write(root: Path, sizes: dict[Path, int], site: Site, sink: IO[bytes]) -> None:
    stream = _Gzip(sink)
    ends = {str(path.relative_to(root)): size for path, size in sizes.items()}
    with tarfile.TarFile(fileobj=cast(IO[bytes], stream), mode="w", copybufsize=1 << 18) as tar:
        for name in _names(root, ends):
            # Retention or an erasure may take a file first. One that is open can still be read to its end.
            with suppress(FileNotFoundError), open(f"{root}/{name}", "rb") as file:
                info, member = os.fstat(file.fileno()), tarfile.TarInfo(name)
                member.size, member.mtime = ends.get(name, info.st_size), info.st_mtime
                stream.set_level(0 if name.endswith(".zip") and member.size > SMALL_ZIP else 1)
                tar.addfile(member, file)
            _forget_members(tar)
        member = tarfile.TarInfo(SITE)
        content = site.model_dump_json().encode()
        member.size = len(content)
        tar.addfile(member, io.BytesIO(content))
    stream.finish()


def _names(root: Path, audit_files: Iterable[str]) -> Iterator[str]:
    """Yields the paths within the archive as text, since `pathlib` would cost more than reading the files."""
    yield "FORMAT"
    yield from audit_files
    for top in ("stored", "submissions"):
        for folder, _, names in os.walk(root / top, onerror=_unless_gone):
            within = folder.removeprefix(f"{root}/")
            yield from (f"{within}/{name}" for name in names if not name.startswith("."))


def _unless_gone(error: OSError) -> None:
    """A folder that cannot be read must fail the backup, and `os.walk` would pass over it."""
    if not isinstance(error, FileNotFoundError):
        raise error


def _forget_members(tar: tarfile.TarFile) -> None:
    """Keeps memory constant, since tarfile remembers every member that has passed."""
    vars(tar)["members"].clear()


def unpack(archive: Archive, source: IO[bytes], staging: Path) -> Site:
    """Unpacks a backup beside the archive, so that a damaged one changes nothing."""
    room = archive.unpromised
    try:
        with (
            gzip.GzipFile(fileobj=source) as plain,
            tarfile.open(fileobj=plain, mode="r|", bufsize=1 << 18) as tar,
        ):
            found_format = _read_format(tar)
            while member := tar.next():
                if not (member.isfile() and _MEMBER.fullmatch(member.name)):
                    raise Damaged(f"The backup holds {member.name[:200]!r}, which no archive has.")
                if (room := room - member.size) < 0:
                    raise NoRoom("The backup does not fit in the archive. Raise archive.size.")
                _extract(tar, member, staging / member.name)
                _forget_members(tar)
            while plain.read(1 << 18):  # The checksum is at the very end.
                pass
    except (gzip.BadGzipFile, EOFError, tarfile.TarError, zlib.error) as error:
        raise Damaged(f"That is not a whole backup: {error}.") from None
    if found_format == "1":
        return Site()
    if not (staging / SITE).exists():
        raise Damaged("That is not a whole backup: its end is missing.")
    return Site.model_validate_json((staging / SITE).read_bytes())


def _extract(tar: tarfile.TarFile, member: tarfile.TarInfo, target: Path) -> None:
    content = tar.extractfile(member)
    assert content
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.open("wb") as file:
        shutil.copyfileobj(content, file, 1 << 18)
    os.utime(target, (member.mtime, member.mtime))


def _read_format(tar: tarfile.TarFile) -> str:
    first = tar.next()
    if not first or first.name != "FORMAT" or not (file := tar.extractfile(first)):
        raise Damaged("That is not a backup of an archive.")
    if (found := file.read(20).decode(errors="replace").strip()) not in READABLE_FORMATS:
        raise Damaged(f"The backup has format {found!r}, and this release reads {FORMAT}.")
    return found
