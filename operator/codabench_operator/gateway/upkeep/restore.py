"""Adds a backup to the archive, file by file. Nothing is replaced, and nothing that was removed returns."""

import asyncio
import shutil
from pathlib import Path
from typing import IO

from codabench_operator.admin_api.audit import Record, RecordType
from codabench_operator.admin_api.control import ERASED, OrderKey, erasure_key
from codabench_operator.admin_api.history import Removal, Restored, RunSummary
from codabench_operator.api.base import now
from codabench_operator.api.status import Phase
from codabench_operator.api.submission import Submission
from codabench_operator.gateway.archive.files import file_size, read_removal, read_submission, run_folders
from codabench_operator.gateway.archive.volume import Damaged
from codabench_operator.gateway.audit import chain
from codabench_operator.gateway.context import Context
from codabench_operator.gateway.upkeep import backup, migration, removal
from codabench_operator.protocol import RECORD, REMOVED
from codabench_operator.reasons import Reason


async def restore(context: Context, source: IO[bytes], here: backup.Site, user: str) -> Restored:
    archive, journal = context.archive, context.journal
    staging = archive.temp_path()
    try:
        there = await asyncio.to_thread(backup.unpack, archive, source, staging)
        async with archive.maintenance:
            heads = await asyncio.to_thread(_new_chains, archive.root, staging)
            # The record comes first, since a chain that no restore names fails every verification.
            await journal.append(Record(type=RecordType.RESTORE, time=now(), by=user, heads=heads))
            for name in heads:
                _move(staging / chain.FOLDER / name, archive.root / chain.FOLDER / name)
            await migration.migrate_runs(staging, journal)
            journal.forget_receipts()
            merge = _Merge(context, staging, erasures={*here.control, *there.control}, user=user)
            for run in await asyncio.to_thread(run_folders, staging):
                await merge.add_run(str(run.relative_to(staging)))
            await asyncio.to_thread(merge.add_zips)
    finally:
        await asyncio.to_thread(shutil.rmtree, staging, ignore_errors=True)
    await context.index.update()
    await archive.measure(context.index.sizes)
    merge.result.control = _orders_to_carry(there, here)
    return merge.result


def _new_chains(root: Path, staging: Path) -> dict[str, str]:
    """Returns the head of each chain that only the backup has."""
    heads = {}
    for folder in chain.chains(staging):
        own = root / chain.FOLDER / folder.name
        if not own.exists():
            heads[folder.name] = chain.digest(chain.last_line(chain.days(folder)))
        elif _extent(own) < _extent(folder):
            message = "This archive holds an earlier backup of the same site. Restore into a fresh release."
            raise Damaged(message)
    return heads


def _extent(folder: Path) -> list[tuple[str, int]]:
    return [(file.name, file_size(file)) for file in chain.days(folder)[-1:]]


def _orders_to_carry(there: backup.Site, here: backup.Site) -> dict[str, str]:
    """A ConfigMap that has outlived the backup is newer than it, so a block that it lacks was lifted."""
    carried = {}
    for key, value in there.control.items():
        order = OrderKey.parse(key)
        is_lasting = key.startswith(ERASED) or (order and order.kind == "block")
        if is_lasting and key not in here.control and there.uid != here.uid:
            carried[key] = value
    return carried


class _Merge:
    """The state of one restore's runs and zips."""

    def __init__(self, context: Context, staging: Path, *, erasures: set[str], user: str) -> None:
        self.result = Restored()
        self._context, self._archive = context, context.archive
        self._staging, self._erasures, self._user = staging, erasures, user
        self._zips_of_erased: set[str] = set()
        self._zips_of_others: set[str] = set()

    async def add_run(self, path: str) -> None:
        source = self._staging / path
        target = self._archive.root / path
        removed = Removal.model_validate(read_removal(source).dump() | read_removal(target).dump())
        erases_again = erasure_key(path) in self._erasures and not removed.erased
        if erases_again:  # The first erasure's record was lost with the volume.
            removed.logs = removed.outputs = removed.erased = now()
            removed.erased_by = self._user
        has_record = (target / RECORD).exists()
        if await asyncio.to_thread(_move_files, source, target, removed):
            self.result.runs += 1
        else:
            self.result.skipped += 1
        self._context.index.note_folder(path)
        try:
            submission = read_submission(target)
        except (FileNotFoundError, ValueError):  # The index says that it cannot be read.
            return
        if erases_again:
            await self._context.journal.append(Record.of_action(submission, RecordType.ERASURE, self._user))
        zips = self._zips_of_erased if removed.erased else self._zips_of_others
        zips |= removal.zips_of(submission)
        if removed != Removal():
            await asyncio.to_thread(self._archive.mark_removed, target, removed)
        live = self._context.store.get(submission.name)
        if not (has_record or submission.status.phase.final or (live and live.archive_path == path)):
            self.result.open_runs.append(RunSummary.of(submission, live=False))
            await self._archive.record(_closed(submission))

    def add_zips(self) -> None:
        for file in self._staging.glob("stored/*"):
            target = self._archive.stored(file.stem)
            is_erased = file.stem in self._zips_of_erased and file.stem not in self._zips_of_others
            if not is_erased and _move(file, target):
                target.touch()  # Pruning spares a recent zip, which leaves time for a rerun.


def _move_files(source: Path, target: Path, removed: Removal) -> bool:
    """Returns whether the run lacked any of the files."""
    gone = removal.files_of(source, logs=bool(removed.logs), outputs=bool(removed.outputs))
    wanted = [file for file in source.rglob("*") if file.is_file() and file not in (*gone, source / REMOVED)]
    moved = [file for file in wanted if _move(file, target / file.relative_to(source))]
    return bool(moved)


def _closed(submission: Submission) -> Submission:
    """Gives an end to a run that nothing here will ever finish."""
    status = submission.status
    message = f"The run was in the phase {status.phase} when the backup was taken. Its end is not on record."
    last_known = status.since or submission.metadata.creation_timestamp
    status.phase, status.reason, status.completion_time = Phase.CANCELLED, Reason.OPEN_AT_BACKUP, last_known
    status.message = status.public_message = message
    return submission


def _move(source: Path, target: Path) -> bool:
    if target.exists():
        return False
    target.parent.mkdir(parents=True, exist_ok=True)
    source.rename(target)
    return True
