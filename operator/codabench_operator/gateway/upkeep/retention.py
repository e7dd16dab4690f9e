"""Deletes the parts of runs whose retention has ended, old audit records, and zips that nothing uses."""

import asyncio
import logging
import time
from datetime import timedelta
from sqlite3 import Connection, Row

from codabench_operator.api.base import now
from codabench_operator.config.sections import ArchiveSettings
from codabench_operator.gateway.archive.fetched import FetchedCache
from codabench_operator.gateway.archive.volume import Archive
from codabench_operator.gateway.audit import chain
from codabench_operator.gateway.context import Context
from codabench_operator.gateway.index.indexer import IndexNotReady
from codabench_operator.gateway.upkeep import fetched, removal
from codabench_operator.gateway.upkeep.removal import Part

log = logging.getLogger(__name__)

HOUR = 3600
DAY = 24 * HOUR
FETCHED_DAYS = 30  # What a setup has fetched is kept for this long after its last use.


async def prune_forever(context: Context) -> None:
    settings = context.settings.archive
    days = [settings.retention_days, *_own_retentions(settings).values()]
    pause = min([max(it * DAY / 2, 1) for it in days if it] + [HOUR])
    while True:
        try:
            await prune(context)
        except IndexNotReady:
            continue  # Each question waits a while before it gives up.
        except OSError as error:
            log.error("Could not tidy the archive: %s", error)
        await asyncio.sleep(pause)


async def prune(context: Context) -> None:
    archive = context.archive
    await archive.measure(context.index.sizes)
    async with archive.maintenance:
        for row in await context.index.ask(_due, context.settings.archive):
            await asyncio.to_thread(_prune_run, archive, row)
            context.index.note_folder(row["path"])
        await _prune_audit_log(context)
        await asyncio.to_thread(_prune_zips, archive, await removal.zips_in_use(context))
        days = min(context.settings.archive.retention_days or FETCHED_DAYS, FETCHED_DAYS)
        FetchedCache(archive).evict(await fetched.in_use(context), max_age=days * DAY)
    await archive.measure(context.index.sizes)


def _own_retentions(settings: ArchiveSettings) -> dict[Part, float | None]:
    return {
        "logs": settings.log_retention_days,
        "outputs": settings.output_retention_days,
        "receipt": settings.receipt_retention_days,
    }


def _due(db: Connection, settings: ArchiveSettings) -> list[Row]:
    """Returns the runs that have something to delete, each with a flag for every part that has expired."""
    flags = []
    for part, own in _own_retentions(settings).items():
        days = settings.retention_days if own is None else own
        clock = "changed" if own is None else "ended"
        is_gone = "version = ''" if own is None or part == "receipt" else "TRUE"
        expired = f"{clock} < {time.time() - days * DAY} AND {is_gone}" if days else "FALSE"
        flags.append(f"({expired}) AS {part}")
    left = "(logs AND has_logs) OR (outputs AND has_outputs) OR (receipt AND has_receipt)"
    query = f"SELECT path, {', '.join(flags)} FROM runs WHERE {left} OR (logs AND outputs AND receipt)"
    return db.execute(query).fetchall()


def _prune_run(archive: Archive, row: Row) -> None:
    run = archive.root / row["path"]
    parts: list[Part] = [part for part in ("logs", "outputs", "receipt") if row[part]]
    log.info("Pruning the %s of %s", " and ".join(parts), row["path"])
    if row["logs"] and row["outputs"] and row["receipt"]:
        return removal.remove_run(run)
    try:
        removal.remove_parts(archive, run, parts)
    except (OSError, ValueError) as error:  # One damaged run must not keep the others.
        log.error("Could not prune %s (%s)", row["path"], type(error).__name__)


async def _prune_audit_log(context: Context) -> None:
    """The audit log answers for runs that are long gone, so `retentionDays` does not apply to it."""
    days = context.settings.archive.receipt_retention_days or 0
    if not 0 < days < time.time() / DAY:
        return
    before = (now() - timedelta(days=days)).date()
    files, record = await asyncio.to_thread(chain.expired, context.archive.root, before)
    if files:
        await context.journal.append(record)
    for file in files:
        file.unlink()


def _prune_zips(archive: Archive, in_use: set[str]) -> None:
    for stored in (archive.root / "stored").iterdir():
        if stored.stem not in in_use and time.time() - stored.stat().st_mtime > HOUR:
            stored.unlink()
