"""Indexes the audit log, and answers from it. The index has only each record's place in its file."""

import itertools
import math
from contextlib import suppress
from pathlib import Path
from sqlite3 import Connection

from pydantic import ValidationError

from codabench_operator.api.audit import Record, RecordQuery, Records, RecordType, Sending, Total
from codabench_operator.api.history import Period
from codabench_operator.api.policy import Output
from codabench_operator.api.submission import Submission
from codabench_operator.gateway.archive import file_size
from codabench_operator.gateway.audit.chain import FOLDER, lines
from codabench_operator.protocol import RECEIPT, RECORD

HOUR = 3600
BATCH = 2000
MAX_PAGE_BYTES = 8 << 20


def follow(db: Connection, root: Path) -> bool:
    """Indexes some of the audit log's new lines, and returns whether it has caught up."""
    rows = db.execute("SELECT path, indexed_bytes FROM files WHERE path GLOB ?", [f"{FOLDER}/*"])
    known: dict[str, int] = dict(rows.fetchall())
    found = {
        str(file.relative_to(root)): file_size(file) for file in sorted(root.glob(f"{FOLDER}/*/*.jsonl"))
    }
    for path in [path for path, size in known.items() if found.get(path, -1) < size]:
        forget(db, path)
        del known[path]
    for path, size in found.items():
        offset = known.get(path, 0)
        if offset == size or not (batch := list(itertools.islice(lines(root / path, offset), BATCH))):
            continue
        file = _note_file(db, path, offset + sum(map(len, batch)))
        for line in batch:
            with suppress(ValidationError):  # Verification reports it.
                _add(db, file, offset, Record.model_validate_json(line))
            offset += len(line)
        if len(batch) == BATCH:
            return False
    return True


def add_unchained(db: Connection, root: Path, path: str, queue: str) -> None:
    """Indexes the entries of a receipt that were written before there was an audit log."""
    offset, file = 0, None
    for line in lines(root / path):
        if b'"record":' not in line:
            with suppress(ValidationError):
                sending = Sending.model_validate_json(line)
                file = file or _note_file(db, path, 0)
                record = Record(type=RecordType.SENDING, time=sending.time, queue=queue, sending=sending)
                _add(db, file, offset, record)
        offset += len(line)


def forget(db: Connection, path: str) -> None:
    db.execute("DELETE FROM files WHERE path = ?", [path])


def totals(db: Connection, period: Period) -> list[Total]:
    """Takes the whole hours from their sums, and the rest from the records."""
    since, until = period.seconds
    first, last = math.ceil(since / HOUR), math.floor(until / HOUR)
    start = min(first * HOUR, until)
    columns = "queue, host, kind, outcome"
    rows = db.execute(
        f"""
        SELECT {columns}, sum(count) AS count, sum(bytes) AS bytes FROM (
            SELECT {columns}, count, bytes FROM totals WHERE hour >= ? AND hour < ?
            UNION ALL SELECT {columns}, count, bytes FROM records WHERE time >= ? AND time < ?
            UNION ALL SELECT {columns}, count, bytes FROM records WHERE time >= ? AND time < ?
        )
        GROUP BY {columns} HAVING sum(count) > 0 ORDER BY {columns}
        """,
        [first, last, since, start, max(last * HOUR, start), until],
    )
    return [Total.model_validate(dict(row)) for row in rows]


def records(db: Connection, root: Path, query: RecordQuery) -> Records:
    since, until = query.seconds
    rows = db.execute(
        """
        SELECT records.id, time, path, offset FROM records JOIN files ON files.id = file
        WHERE time >= ? AND time < ? AND (time, records.id) > (?, ?) AND listed
        ORDER BY time, records.id LIMIT ?
        """,
        [max(since, query.after[0]), until, *query.after, query.limit + 1],
    ).fetchall()
    page, size, submissions = Records(records=[]), 0, dict[Path, Submission]()
    for number, row in enumerate(rows):
        if number == query.limit or size > MAX_PAGE_BYTES:
            page.after = rows[number - 1]["time"], rows[number - 1]["id"]
            break
        file = root / row["path"]
        line = next(lines(file, row["offset"]), b"")
        size += len(line)
        try:
            if file.name == RECEIPT:
                page.records.append(_unchained(file, line, submissions))
            else:
                page.records.append(Record.model_validate_json(line))
        except (OSError, ValidationError):
            page.unreadable += 1
    return page


def _unchained(receipt: Path, line: bytes, submissions: dict[Path, Submission]) -> Record:
    """Completes an old receipt entry from its run's record. Its status text was not kept anywhere."""
    if receipt not in submissions:
        submissions[receipt] = Submission.model_validate_json(receipt.with_name(RECORD).read_bytes())
    submission, sending = submissions[receipt], Sending.model_validate_json(line)
    if sending.output is Output.SCORES:
        sending.scores = submission.status.scores
    record = Record.of_sending(submission, sending)
    if sending.output is Output.STATUS:  # It may have been sent before the review.
        record.approval = record.by = None
    return record


def _note_file(db: Connection, path: str, indexed_bytes: int) -> int:
    (row,) = db.execute(
        "INSERT INTO files VALUES (NULL, ?, ?) "
        "ON CONFLICT DO UPDATE SET indexed_bytes = excluded.indexed_bytes RETURNING id",
        [path, indexed_bytes],
    )
    return int(row["id"])


def _add(db: Connection, file: int, offset: int, record: Record) -> None:
    it = record.sending
    sending = (it.host, it.kind, it.outcome, it.count, it.bytes) if it else (None,) * 5
    db.execute(
        "INSERT INTO records VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        [file, offset, record.time.timestamp(), record.is_listed, record.queue or "", *sending],
    )
