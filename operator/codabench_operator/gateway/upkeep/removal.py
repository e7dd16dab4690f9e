"""Removes parts of a run from the archive, for retention or for an erasure."""

import asyncio
import shutil
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Literal

from codabench_operator.admin_api.audit import Record, RecordType
from codabench_operator.api.base import now
from codabench_operator.api.submission import Submission
from codabench_operator.gateway.archive.fetched import FetchedCache
from codabench_operator.gateway.archive.files import read_removal, read_submission
from codabench_operator.gateway.archive.volume import Archive
from codabench_operator.gateway.context import Context
from codabench_operator.gateway.index import run_queries
from codabench_operator.gateway.upkeep import fetched
from codabench_operator.protocol import RECORD, LogPath

RECORD_SECONDS = 30

Part = Literal["logs", "outputs", "receipt"]


class StillLive(Exception):
    """A run cannot be erased while its Submission exists, which has copies and may write more."""


def files_of(run: Path, *, logs: bool, outputs: bool) -> list[Path]:
    files = []
    for file in run.glob("*/*"):
        is_log = LogPath.parse(str(file.relative_to(run))) is not None
        if (logs and is_log) or (outputs and file.parent.name == "outputs"):
            files.append(file)
    return files


def remove_parts(archive: Archive, run: Path, parts: Collection[Part], erased_by: str | None = None) -> None:
    """Deletes the files first, so that a full volume then has room for the note that they are gone."""
    for file in files_of(run, logs="logs" in parts, outputs="outputs" in parts):
        file.unlink(missing_ok=True)
    removal = read_removal(run).model_copy(update=dict.fromkeys(parts, now()))
    if erased_by is not None:
        removal.erased, removal.erased_by = now(), erased_by
    archive.mark_removed(run, removal)


def remove_run(run: Path) -> None:
    shutil.rmtree(run, ignore_errors=True)
    with suppress(OSError):  # Another run may have the same name.
        run.parent.rmdir()


def stored_zips(submission: Submission) -> set[str]:
    return {it.stored.sha256.lower() for it in submission.all_sources().values() if it.stored}


def zips_of(submission: Submission) -> set[str]:
    return stored_zips(submission) | submission.kept_zips


async def zips_in_use(context: Context, erased: Collection[Submission] = ()) -> set[str]:
    """Returns the digests of the stored zips that live Submissions name, or that runs keep."""
    found = await context.index.ask(run_queries.kept_zips, [it.archive_path for it in erased])
    for name, text in list(context.store.by_name.items()):
        if '"stored"' in text and (submission := context.store.get(name)):
            found |= stored_zips(submission)
            await asyncio.sleep(0)
    return found


async def _wait_for_records(runs: list[Path]) -> None:
    """A Submission that is deleted before it starts is recorded only then, a moment after it has gone."""
    async with asyncio.timeout(RECORD_SECONDS):
        for run in runs:
            while not (run / RECORD).exists():  # noqa: ASYNC110
                await asyncio.sleep(0.1)


async def erase(context: Context, runs: list[Path], user: str) -> None:
    """Erases all of these runs, or none if one is still live. Erasing a run again changes nothing."""
    archive = context.archive
    async with archive.maintenance:
        await _wait_for_records(runs)
        submissions = [await asyncio.to_thread(read_submission, run) for run in runs]
        for submission in submissions:
            live = submission.name in context.store and await context.store.refresh(
                context.kube, submission.name
            )
            if live and live.metadata.uid == submission.metadata.uid:
                raise StillLive(f"The Submission {submission.name} still exists.")
            await context.transfers.stop(submission.name)
        in_use = await zips_in_use(context, submissions)
        fetched_in_use = await fetched.in_use(context)
        for run, submission in zip(runs, submissions, strict=True):
            if read_removal(run).erased:
                continue
            await context.journal.append(Record.of_action(submission, RecordType.ERASURE, user))
            for sha256 in zips_of(submission) - in_use:
                archive.stored(sha256).unlink(missing_ok=True)
            for sha256 in fetched.zips_of(submission) - fetched_in_use:
                FetchedCache(archive).zip(sha256).unlink(missing_ok=True)
            await asyncio.to_thread(remove_parts, archive, run, ("logs", "outputs"), user)
            context.index.note_folder(submission.archive_path)
        FetchedCache(archive).forget_lost()
        await archive.measure(context.index.sizes)
