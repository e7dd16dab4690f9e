"""Brings the runs of an archive or a backup from format 1 to format 2.

In format 1, each run's folder had its own list of sendings, and markers for those under way. Whatever of
that the audit log lacks is added to it, and the files go. An interrupted migration can be repeated.
"""

import asyncio
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from codabench_operator.admin_api.audit import Record, RecordType, Sending
from codabench_operator.api.policy import Output
from codabench_operator.api.receipt import ReceiptEntry
from codabench_operator.api.submission import Submission
from codabench_operator.gateway.archive import database
from codabench_operator.gateway.archive.files import run_folders
from codabench_operator.gateway.archive.volume import FORMAT, Archive
from codabench_operator.gateway.audit.journal import Journal
from codabench_operator.protocol import RECORD

_LISTS = ("receipt.jsonl", ".sending-*", ".announced-*")


async def migrate_archive(archive: Archive, journal: Journal) -> None:
    if archive.format != FORMAT:
        journal.database.close()
        await asyncio.to_thread(shutil.rmtree, archive.root / database.FOLDER, ignore_errors=True)
        await migrate_runs(archive.root, journal)
        archive.mark_format()


async def migrate_runs(root: Path, journal: Journal) -> None:
    for folder in await asyncio.to_thread(run_folders, root):
        run = str(folder.relative_to(root))
        if files := [file for pattern in _LISTS for file in folder.glob(pattern)]:
            known = set(map(_key, await journal.entries(run)))
            missing = [sending for sending in _sendings(files) if _key(sending) not in known]
            await journal.append(*_records(folder, run, missing))
        for file in (*files, folder / ".relayed"):
            file.unlink(missing_ok=True)


def _key(entry: ReceiptEntry) -> tuple[object, ...]:
    return entry.output, entry.name, entry.stage, entry.time


def _sendings(files: list[Path]) -> Iterator[Sending]:
    for file in files:
        for line in file.read_bytes().splitlines():
            with suppress(ValidationError):  # A full disk may have cut it short.
                yield Sending.model_validate_json(line)


def _records(folder: Path, run: str, sendings: list[Sending]) -> Iterator[Record]:
    """Completes the entries from their run's record. A status's text was not kept anywhere."""
    submission = None
    with suppress(FileNotFoundError, ValidationError):
        submission = Submission.model_validate_json((folder / RECORD).read_bytes())
    for sending in sendings:
        record = Record(type=RecordType.SENDING, time=sending.time, run=run, sending=sending)
        if submission:
            record = Record.of_sending(submission, sending, sending.time)
            sending.scores = submission.status.scores if sending.output is Output.SCORES else None
        if sending.output is Output.STATUS:  # A status may have been sent before the review.
            record.approval = record.by = None
        record.imported = True
        yield record
