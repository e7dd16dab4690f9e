"""Prunes the archive as far as the site asked, and warns before it fills."""

import asyncio
import logging
import shutil
import time
from contextlib import suppress

from codabench_operator.gateway.archive import RECORD, Archive
from codabench_operator.gateway.context import Context
from codabench_operator.kube.client import CLAIMS, ApiError
from codabench_operator.kube.events import post_event
from codabench_operator.reasons import size_text

log = logging.getLogger(__name__)

HOUR = 3600
WARN_BELOW = 0.15
CHECK_SECONDS = 5


async def prune_forever(context: Context) -> None:
    retention = context.settings.archive.retention_days * 24 * HOUR
    while True:
        runs, zips = set(), set()
        for submission in filter(None, map(context.store.get, context.store)):
            runs.add(submission.archive_path)
            zips |= {it.stored.sha256.lower() for it in submission.all_sources().values() if it.stored}
            await asyncio.sleep(0)
        await asyncio.to_thread(prune, context.archive, retention, live_runs=runs, live_zips=zips)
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
    archive.measure()


async def warn_forever(context: Context, claim: str) -> None:
    archive = context.archive
    while True:
        warning = None
        if archive.free < WARN_BELOW * archive.size or archive.refused_a_log:
            archive.refused_a_log = False
            warning = f"The archive has {size_text(archive.free)} left of {size_text(archive.size)}."
        elif archive.output_bytes > (1 - WARN_BELOW) * archive.output_quota:
            warning = f"Kept outputs take {size_text(archive.output_bytes)} of archive.outputQuota."
        if warning:
            warning += " Enlarge it or set archive.retentionDays: what does not fit stays in its workspace."
            log.warning(warning)
            with suppress(ApiError):
                uid = (await context.kube.get(CLAIMS, claim) or {}).get("metadata", {}).get("uid")
                about = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "name": claim, "uid": uid}
                await post_event(
                    context.kube, about, "ArchiveFilling", warning, component="gateway", warning=True
                )
        await asyncio.sleep(HOUR if warning else CHECK_SECONDS)
