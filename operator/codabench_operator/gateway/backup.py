"""Copies the archive to and from a gzipped tar stream, while the gateway goes on working."""

import gzip
import io
import json
import os
import re
import shutil
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from codabench_operator.api.audit import Head
from codabench_operator.gateway.archive import FORMAT, Archive, Damaged, NoRoom, file_size
from codabench_operator.gateway.audit import chain
from codabench_operator.gateway.audit.chain import AuditLog
from codabench_operator.protocol import RECEIPT

_PART = r"[A-Za-z0-9][-\w.]*"
_MEMBER = re.compile(
    rf"stored/[0-9a-f]{{64}}\.zip|audit/{_PART}/{_PART}|submissions(/{_PART}){{3,4}}", re.ASCII
)


@dataclass(frozen=True)
class Snapshot:
    """The end of the audit log at one moment. A backup holds no record and no receipt entry beyond it."""

    chain: str
    head: Head
    sizes: dict[Path, int]

    @classmethod
    def of(cls, audit: AuditLog) -> "Snapshot":
        files = [file for folder in audit.chains() for file in chain.days(folder)]
        return cls(audit.chain, audit.head, {file: file_size(file) for file in files})


@dataclass(frozen=True)
class Restored:
    """What a restore has added to the archive."""

    runs: list[str]
    skipped: int  # The archive had this many of the backup's runs already.
    heads: dict[str, str]


def write(root: Path, snapshot: Snapshot, sink: IO[bytes]) -> None:
    with (
        gzip.GzipFile(fileobj=sink, mode="wb", compresslevel=1) as compressed,
        tarfile.open(fileobj=compressed, mode="w|", bufsize=1 << 18) as tar,
    ):
        for path in _files(root, snapshot):
            # Retention or an erasure may take a file first. One that is open can still be read to its end.
            with suppress(FileNotFoundError), path.open("rb") as file:
                member = tar.gettarinfo(arcname=str(path.relative_to(root)), fileobj=file)
                member.size = snapshot.sizes.get(path, member.size)
                if path.name == RECEIPT:
                    content = b"".join(line for line in file if _is_before(line, snapshot))
                    member.size = len(content)
                    tar.addfile(member, io.BytesIO(content))
                else:
                    tar.addfile(member, file)
            _forget_members(tar)


def _files(root: Path, snapshot: Snapshot) -> Iterator[Path]:
    yield root / "FORMAT"
    yield from snapshot.sizes
    yield from (root / "stored").iterdir()
    for name in (root / "submissions").iterdir():
        with suppress(FileNotFoundError):
            yield from [path for path in name.rglob("[!.]*") if path.is_file()]


def _is_before(line: bytes, snapshot: Snapshot) -> bool:
    try:
        name, _, number = json.loads(line).get("record", "").partition(":")
    except ValueError:
        return line.endswith(b"\n")
    return name != snapshot.chain or int(number) <= snapshot.head.number


def _forget_members(tar: tarfile.TarFile) -> None:
    """Keeps memory constant, since tarfile remembers every member and inode that has passed."""
    vars(tar)["members"].clear()
    vars(tar)["inodes"].clear()


def unpack(archive: Archive, source: IO[bytes], staging: Path) -> None:
    """Unpacks a backup beside the archive, so that a damaged one changes nothing."""
    room = archive.free
    try:
        with (
            gzip.GzipFile(fileobj=source) as plain,
            tarfile.open(fileobj=plain, mode="r|", bufsize=1 << 18) as tar,
        ):
            _check_format(tar)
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


def _extract(tar: tarfile.TarFile, member: tarfile.TarInfo, target: Path) -> None:
    content = tar.extractfile(member)
    assert content
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.open("wb") as file:
        shutil.copyfileobj(content, file, 1 << 18)
    os.utime(target, (member.mtime, member.mtime))


def _check_format(tar: tarfile.TarFile) -> None:
    first = tar.next()
    if not first or first.name != "FORMAT" or not (file := tar.extractfile(first)):
        raise Damaged("That is not a backup of an archive.")
    if (found := file.read(20).decode(errors="replace").strip()) != str(FORMAT):
        raise Damaged(f"The backup has format {found!r}, and this release reads {FORMAT}.")


def merge(archive: Archive, staging: Path) -> Restored:
    """Moves in what the archive lacks. Nothing is replaced, so a run that was erased here stays erased."""
    root, heads = archive.root, {}
    chains = {folder: root / folder.relative_to(staging) for folder in staging.glob(f"{chain.FOLDER}/*")}
    for folder, own in chains.items():
        if own.exists() and _extent(own) < _extent(folder):
            raise Damaged(
                "This archive holds an earlier backup of the same site. Restore into a fresh release."
            )
    for folder, own in chains.items():
        if _move(folder, own):
            heads[own.name] = chain.digest(chain.last_line(chain.days(own)))
    for file in staging.glob("stored/*"):
        if _move(file, archive.stored(file.stem)):
            archive.stored(file.stem).touch()  # Pruning spares a recent zip, which leaves time for a rerun.
    paths = [str(run.relative_to(staging)) for run in staging.glob("submissions/*/*")]
    runs = [path for path in paths if _move(staging / path, root / path)]
    return Restored(runs, len(paths) - len(runs), heads)


def _extent(folder: Path) -> list[tuple[str, int]]:
    return [(file.name, file_size(file)) for file in chain.days(folder)[-1:]]


def _move(source: Path, target: Path) -> bool:
    if target.exists():
        return False
    target.parent.mkdir(parents=True, exist_ok=True)
    source.rename(target)
    return True
