"""Writes the index's rows for runs, from live Submissions and from the archive's folders."""

import json
import logging
import time
from collections.abc import Container
from pathlib import Path
from sqlite3 import Connection

from codabench_operator.admin_api.history import RunSummary
from codabench_operator.api.status import Phase, Status
from codabench_operator.api.submission import Submission, read_for_listing
from codabench_operator.gateway.archive.files import folder_size, read_removal, read_submission
from codabench_operator.gateway.archive.volume import Archive
from codabench_operator.protocol import RECORD, LogPath

log = logging.getLogger(__name__)

SCHEMA = Path(__file__).with_name("runs.sql")
FINAL = [phase for phase in Phase if phase.final]


def sync(db: Connection, archive: Archive, name: str, live_text: str | None, changed: Container[str]) -> None:
    """Updates the runs of one name. A folder is read only if it is new, unfinished or in `changed`."""
    rows = {
        row["path"]: row for row in db.execute("SELECT path, version, phase FROM runs WHERE name = ?", [name])
    }
    live = read_for_listing(json.loads(live_text)) if live_text else None
    found = {live.archive_path} if live else set()
    for folder in archive.runs(name):
        path = str(folder.relative_to(archive.root))
        if path in found:
            continue
        row = rows.get(path)
        try:
            if not row or row["version"] or path in changed:
                _put(db, archive, read_submission(folder).as_deleted(), folder, live=False)
            found.add(path)
        except (OSError, ValueError) as error:  # The record was pruned just now, cut short or edited.
            log.warning("The record in %s cannot be read (%s)", path, type(error).__name__)
    if live:
        row = rows.get(live.archive_path)
        if not row or row["version"] != live.metadata.resource_version or live.archive_path in changed:
            _put(db, archive, live, archive.folder(live), live=True)
    for path in rows.keys() - found:
        db.execute("DELETE FROM runs WHERE path = ?", [path])


def _put(db: Connection, archive: Archive, submission: Submission, folder: Path, *, live: bool) -> None:
    status, removal = submission.status, read_removal(folder)
    kept_zips = set() if removal.outputs else submission.kept_zips
    summary = RunSummary.of(submission, live=live)
    summary.path = str(folder.relative_to(archive.root))
    summary.erased = removal.erased is not None
    changed = time.time() if live else (folder / RECORD).stat().st_mtime
    is_closed = not live or (status.gateway.archived and not submission.unreported)
    ended = status.completion_time.timestamp() if status.completion_time else changed
    size, output_size = folder_size(folder) if is_closed else (0, 0)
    logs = (path for path in folder.glob("*/*") if LogPath.parse(str(path.relative_to(folder))))
    used = status.program_use.values()
    row = {
        "path": summary.path,
        "name": folder.parent.name,
        "version": submission.metadata.resource_version if live else "",
        "created": summary.created.timestamp(),
        "started": status.start_time and status.start_time.timestamp(),
        "ended": ended if is_closed else None,
        "changed": changed,
        "phase": summary.phase,
        "state": summary.state,
        "outcome": summary.outcome,
        "queue": summary.queue,
        "participant": summary.participant,
        "dataset": submission.dataset,
        "codabench_phase": submission.codabench_phase,
        "competition": summary.competition,
        "origin": submission.origin,
        "unknown_usage": _lacks_allocations(status),
        "seconds": sum(it.seconds for it in used),
        "cpu_seconds": sum(it.cpu_seconds or 0 for it in used),
        "peak_memory_bytes": max((it.peak_memory_bytes or 0 for it in used), default=0),
        "has_logs": not removal.logs or any(logs),
        "has_outputs": output_size > 0 or bool(kept_zips),
        "has_receipt": not removal.receipt,
        "bytes": size,
        "output_bytes": output_size,
        "labels": json.dumps(summary.labels),
        "summary": summary.model_dump_json(by_alias=True, exclude_none=True),
    }
    old = db.execute("DELETE FROM runs WHERE path = ? RETURNING id", [summary.path]).fetchone()
    row["id"] = old and old["id"]
    run = db.execute(f"INSERT INTO runs ({', '.join(row)}) VALUES (:{', :'.join(row)})", row).lastrowid
    db.executemany(
        "INSERT INTO scores VALUES (?, ?, ?)", [(run, *it) for it in (status.scores or {}).items()]
    )
    db.executemany("INSERT INTO kept_zips VALUES (?, ?)", [(run, sha256) for sha256 in kept_zips])
    for it in status.allocations:
        finish = it.finish_time.timestamp() if it.finish_time else row["ended"]
        owner, held = (summary.queue, summary.participant), (it.cpu, it.memory, it.gpus)
        values = [run, *owner, it.start_time.timestamp(), finish, *held]
        db.execute("INSERT INTO allocations VALUES (?, ?, ?, ?, ?, ?, ?, ?)", values)


def _lacks_allocations(status: Status) -> bool:
    """Whether an attempt reached a node under a release that did not record its resources."""
    recorded = {(it.stage, it.attempt) for it in status.allocations}
    return any(
        it.schedule_time and not it.in_scoring_pod and (stage, it.attempt) not in recorded
        for stage, it in status.stages.items()
    )
