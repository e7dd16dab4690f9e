"""Prunes runs that are older than `archive.retentionDays`, and stored zips that no Submission uses."""

import asyncio
import logging
import shutil
import time
from contextlib import suppress

from codabench_operator.gateway.archive import RECORD, Archive
from codabench_operator.gateway.context import Context

log = logging.getLogger(__name__)

HOUR = 3600


async def prune_forever(context: Context) -> None:
    retention = context.settings.archive.retention_days * 24 * HOUR
    while True:
        runs, zips = set(), set()
        for submission in context.store:
            runs.add(submission.archive_path)
            zips |= {it.stored.sha256.lower() for it in submission.all_sources().values() if it.stored}
            await asyncio.sleep(0)
        try:
            await asyncio.to_thread(prune, context.archive, retention, live_runs=runs, live_zips=zips)
            await context.archive.measure()
        except OSError as error:
            log.error("Could not tidy the archive: %s", error)
        await asyncio.sleep(min(max(retention / 2, 1), HOUR) if retention else HOUR)


def prune(archive: Archive, retention: float, *, live_runs: set[str], live_zips: set[str]) -> None:
    for run in archive.runs() if retention else ():
        age = time.time() - (run / RECORD).stat().st_mtime
        if age > retention and str(run.relative_to(archive.root)) not in live_runs:
            log.info("Pruning %s", run.relative_to(archive.root))
            shutil.rmtree(run, ignore_errors=True)
            with suppress(OSError):
                run.parent.rmdir()
    for stored in (archive.root / "stored").iterdir():
        if stored.stem not in live_zips and time.time() - stored.stat().st_mtime > HOUR:
            stored.unlink()
