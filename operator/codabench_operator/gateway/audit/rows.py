"""Indexes the audit log, and answers from it. The index has only each record's place in its file."""

import itertools
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path
from sqlite3 import Connection, Row

from codabench_operator.admin_api.audit import Record, RecordQuery, Records, RecordType, Scope, Total
from codabench_operator.gateway.archive.files import file_size
from codabench_operator.gateway.audit.chain import FOLDER, lines, parse

SCHEMA = Path(__file__).with_name("records.sql")
BATCH = 2000
MAX_PAGE_BYTES = 8 << 20
_PLACES = "SELECT records.id, time, chain, path, offset FROM records JOIN files ON files.id = file"
_IN_SCOPE = """
    time >= :since AND time < :until
    AND (:queue IS NULL OR queue = :queue OR (queue = '' AND type IN ('pause', 'resume')))
"""


def follow(db: Connection, root: Path) -> bool:
    """Indexes some of the audit log's new lines, and returns whether it has caught up."""
    known: dict[str, int] = dict(db.execute("SELECT path, indexed_bytes FROM files").fetchall())
    found = {str(it.relative_to(root)): file_size(it) for it in sorted(root.glob(f"{FOLDER}/*/*.jsonl"))}
    for path in [path for path, size in known.items() if found.get(path, -1) < size]:
        db.execute("DELETE FROM files WHERE path = ?", [path])
        del known[path]
    for path, size in found.items():
        start = offset = known.get(path, 0)
        if offset == size:
            continue
        db.execute("INSERT OR IGNORE INTO files VALUES (NULL, ?, 0)", [path])
        (file,) = db.execute("SELECT id FROM files WHERE path = ?", [path]).fetchone()
        for line in itertools.islice(lines(root / path, offset), BATCH):
            if record := parse(line):  # Verification reports any other line.
                _add(db, record, file=file, offset=offset, chain=Path(path).parent.name)
            offset += len(line)
        db.execute("UPDATE files SET indexed_bytes = ? WHERE id = ?", [offset, file])
        if start < offset < size:
            return False
    return True


def sendings(db: Connection, root: Path, run: str) -> list[tuple[str, Record]]:
    """Returns a run's sendings, each with its chain's name, and without the scores, which can be many."""
    rows = db.execute(f"{_PLACES} WHERE run = ? AND kind IS NOT NULL ORDER BY time, records.id", [run])
    found = []
    for row, record in _read(root, rows):
        if record.sending:
            record.sending.scores = None
            found.append((row["chain"], record))
    return found


def orders(db: Connection, root: Path, chain: str) -> dict[str, Record]:
    """Returns the latest record of each pause and block."""
    rows = db.execute(f"{_PLACES} WHERE run IS NULL AND chain = ? ORDER BY number", [chain])
    return {record.order: record for _, record in _read(root, rows) if record.order}


def has_read(db: Connection, run: str, user: str, since: datetime) -> bool:
    query = "SELECT 1 FROM records WHERE run = ? AND type = ? AND user = ? AND time >= ?"
    return db.execute(query, [run, RecordType.READING, user, since.timestamp()]).fetchone() is not None


def totals(db: Connection, scope: Scope) -> list[Total]:
    columns = "queue, host, kind, outcome"
    rows = db.execute(
        f"""
        SELECT {columns}, sum(count) AS count, sum(bytes) AS bytes FROM records
        WHERE kind IS NOT NULL AND {_IN_SCOPE} GROUP BY {columns} ORDER BY {columns}
        """,
        _parameters(scope),
    )
    return [Total.model_validate(dict(row)) for row in rows]


def records(db: Connection, root: Path, query: RecordQuery) -> Records:
    parameters = _parameters(query) | query.model_dump(include={"kind", "run_name", "user"})
    parameters["since"] = max(query.seconds[0], query.after[0])
    rows = db.execute(
        f"""
        {_PLACES} WHERE {_IN_SCOPE} AND (time, records.id) > (:time, :id) AND listed
            AND (:kind IS NULL OR :kind IN (type, kind))
            AND (:run_name IS NULL OR instr(run, '/' || :run_name || '/'))
            AND (:user IS NULL OR user = :user)
        ORDER BY time, records.id LIMIT :limit
        """,
        parameters | {"time": query.after[0], "id": query.after[1], "limit": query.limit + 1},
    ).fetchall()
    page = Records(records=[])
    size = 0
    for number, row in enumerate(rows):
        if number == query.limit or size > MAX_PAGE_BYTES:
            page.after = rows[number - 1]["time"], rows[number - 1]["id"]
            break
        line = _line(root, row)
        size += len(line)
        if record := parse(line):
            page.records.append(record)
        else:
            page.unreadable += 1
    return page


def _parameters(scope: Scope) -> dict[str, object]:
    since, until = scope.seconds
    return {"since": since, "until": until, "queue": scope.queue}


def _line(root: Path, row: Row) -> bytes:
    return next(lines(root / row["path"], row["offset"]), b"")


def _read(root: Path, rows: Iterable[Row]) -> Iterator[tuple[Row, Record]]:
    return ((row, record) for row in rows if (record := parse(_line(root, row))))


def _add(db: Connection, record: Record, *, file: int, offset: int, chain: str) -> None:
    if record.completes:
        query = "DELETE FROM records WHERE run = ? AND chain = ? AND number = ?"
        db.execute(query, [record.run, chain, record.completes])
    row = {
        "file": file,
        "offset": offset,
        "chain": chain,
        "number": record.number,
        "time": record.time.timestamp(),
        "type": record.type,
        "listed": record.is_listed,
        "run": record.run,
        "user": record.by,
        "queue": record.queue or "",
    }
    if sending := record.sending:
        if not sending.count:  # The sending did not leave after all.
            return
        row |= sending.model_dump(include={"host", "outcome", "count", "bytes"}) | {"kind": sending.kind}
    db.execute(f"INSERT INTO records ({', '.join(row)}) VALUES (:{', :'.join(row)})", row)
