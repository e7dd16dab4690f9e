"""The index's answers about runs."""

import json
import math
import time
from collections.abc import Iterable
from datetime import UTC, datetime
from sqlite3 import Connection

from codabench_operator.admin_api import history

HOUR = 3600.0
DAY = 86400
GIB = 1 << 30
STEPS = (60, 300, 900, 3600, 6 * 3600, DAY, 7 * DAY)
MAX_BUCKETS = 45
_BOARD = ("queue", "codabench_phase", "dataset", "competition")
_IS_SCORED = "phase IN ('Succeeded', 'AwaitingApproval')"


def search(db: Connection, request: history.Search) -> history.Page:
    where, values = _where(request.filter)
    values |= request.model_dump(include={"score", "limit", "offset"}) | {"first": json.dumps(request.first)}
    direction = "ASC" if request.ascending else "DESC"
    source = "runs"
    order = f"created {direction}, changed {direction}"
    if request.score:
        source += " LEFT JOIN scores ON scores.run = runs.id AND scores.key = :score"
        order = f"scores.value {direction} NULLS LAST, created {'ASC' if request.board else 'DESC'}"
    if request.first:
        order = f"(SELECT key FROM json_each(:first) WHERE json_each.value = name) NULLS LAST, {order}"
    if request.board:
        values |= {f"board_{column}": getattr(request.board, column) for column in _BOARD}
        where += "".join(f" AND {column} = :board_{column}" for column in _BOARD) + f" AND {_IS_SCORED}"
        owner = "iif(participant = '', path, participant)"
        ranked = f"SELECT id, row_number() OVER (PARTITION BY {owner} ORDER BY {order}) AS rank"
        where = f"id IN (SELECT id FROM ({ranked} FROM {source} WHERE {where}) WHERE rank = 1)"
    (total,) = db.execute(f"SELECT count(*) FROM runs WHERE {where}", values).fetchone()
    # Only the ids are sorted, which spares the sorter the summaries of the runs that are skipped.
    query = f"SELECT id FROM {source} WHERE {where} ORDER BY {order}, id LIMIT :limit OFFSET :offset"
    ids = db.execute(query, values).fetchall()
    rows = (db.execute("SELECT summary FROM runs WHERE id = ?", [row["id"]]).fetchone() for row in ids)
    return history.Page(
        runs=[history.RunSummary.model_validate_json(row["summary"]) for row in rows], total=total
    )


def boards(db: Connection) -> list[history.Board]:
    """Returns the boards, with the one that has the newest run first."""
    columns = ", ".join(_BOARD)
    query = (
        f"SELECT {columns}, sum({_IS_SCORED}) AS runs FROM runs GROUP BY {columns} ORDER BY max(created) DESC"
    )
    return [history.Board(**row) for row in db.execute(query)]


def copies(db: Connection, paths: Iterable[str]) -> list[history.RunSummary]:
    """Returns the reruns and rescorings of these runs, and theirs in turn."""
    rows = db.execute(
        """
        WITH RECURSIVE family(path) AS (
            SELECT value FROM json_each(?)
            UNION SELECT runs.path FROM runs JOIN family ON origin = family.path
        )
        SELECT summary FROM runs WHERE origin IN family ORDER BY created
        """,
        [json.dumps(list(paths))],
    )
    return [history.RunSummary.model_validate_json(row["summary"]) for row in rows]


def usage(db: Connection, query: history.UsageQuery) -> list[history.Usage]:
    keys = "queue, participant" if query.by == "participant" else "queue"
    since, until = query.seconds
    values = {"since": since, "until": until, "now": time.time()}
    counts = f"""
        SELECT {keys}, count(*) AS runs, sum(unknown_usage) AS unknown_runs,
            round(sum(seconds), 3) AS seconds, round(sum(cpu_seconds), 3) AS cpu_seconds,
            max(peak_memory_bytes) AS peak_memory_bytes,
            sum(phase = 'Succeeded') AS succeeded, sum(phase = 'Failed') AS failed,
            sum(phase = 'Cancelled') AS cancelled,
            sum(phase NOT IN ('Succeeded', 'Failed', 'Cancelled')) AS unfinished
        FROM runs WHERE created >= :since AND created < :until GROUP BY {keys}
    """
    hours = f"""
        SELECT {keys}, sum(cpu * hours) AS cpu_hours, sum(memory * hours) / {GIB} AS memory_gib_hours,
            sum(gpus * hours) AS gpu_hours
        FROM (
            SELECT *, (min(coalesce(finish, :now), :until) - max(start, :since)) / {HOUR} AS hours
            FROM allocations
        )
        WHERE hours > 0 GROUP BY {keys}
    """
    failures = f"""
        SELECT {keys}, json_group_object(outcome, count) AS failures FROM (
            SELECT {keys}, outcome, count(*) AS count FROM runs
            WHERE created >= :since AND created < :until AND phase = 'Failed' GROUP BY {keys}, outcome
        ) GROUP BY {keys}
    """
    rows: dict[tuple[str, int, str], dict[str, object]] = {}
    for row in (dict(row) for sql in (counts, hours, failures) for row in db.execute(sql, values)):
        if "failures" in row:
            row["failures"] = json.loads(row["failures"])
        participant = row.get("participant", "")
        rows.setdefault((row["queue"], len(participant), participant), {}).update(row)
    return [history.Usage.model_validate(rows[key]) for key in sorted(rows)]


def trend(db: Connection, period: history.Period) -> history.Trend:
    """Sums up the part of the period that has passed, in intervals of a round length."""
    since = max(period.seconds[0], 0)
    until = min(period.seconds[1], time.time() + 1)
    span = until - since
    step = next((it for it in STEPS if span / it <= MAX_BUCKETS), math.ceil(span / MAX_BUCKETS / DAY) * DAY)
    numbers = range(int(since // step), math.ceil(until / step))
    buckets = {number: history.Bucket(start=datetime.fromtimestamp(number * step, UTC)) for number in numbers}
    values = {"since": since, "until": until, "step": step}
    runs = "FROM runs WHERE created >= :since AND created < :until"
    outcomes = f"""
        SELECT CAST(created / :step AS INTEGER) AS number, count(*), outcome {runs} GROUP BY number, outcome
    """
    waits = f"""
        SELECT CAST(created / :step AS INTEGER) AS number, avg(started - created), max(started - created)
        {runs} GROUP BY number
    """
    for number, count, outcome in db.execute(outcomes, values):
        buckets[number].outcomes[outcome] = count
    for number, mean, longest in db.execute(waits, values):
        buckets[number].mean_wait, buckets[number].longest_wait = mean, longest
    return history.Trend(step=step, buckets=list(buckets.values()))


def kept_zips(db: Connection, except_for: Iterable[str]) -> set[str]:
    """Returns the digests of the stored zips that runs keep, leaving out the runs with these paths."""
    rows = db.execute(
        """
        SELECT DISTINCT sha256 FROM kept_zips JOIN runs ON run = runs.id
        WHERE path NOT IN (SELECT value FROM json_each(?))
        """,
        [json.dumps(list(except_for))],
    )
    return {row["sha256"] for row in rows}


def sizes(db: Connection) -> tuple[int, int, list[str]]:
    """Returns the bytes of the closed runs and of their outputs, and the paths of the open ones."""
    size, outputs = db.execute("SELECT total(bytes), total(output_bytes) FROM runs").fetchone()
    growing = db.execute("SELECT path FROM runs WHERE ended IS NULL AND started IS NOT NULL")
    return int(size), int(outputs), [row["path"] for row in growing]


def _where(chosen: history.RunFilter) -> tuple[str, dict[str, object]]:
    """Returns the SQL for what `RunFilter.matches` does in Python."""
    since, until = chosen.seconds
    terms = ["created >= :since", "created < :until"]
    values = dict[str, object](since=since, until=until)
    for column in ("name", "queue", "participant", "dataset", "codabench_phase", "state"):
        if value := getattr(chosen, column):
            terms.append(f"{column} = :{column}")
            values[column] = value
    if chosen.name_part:
        terms.append("instr(name, :name_part)")
        values["name_part"] = chosen.name_part
    if chosen.phases:
        terms.append("phase IN (SELECT value FROM json_each(:phases))")
        values["phases"] = json.dumps(chosen.phases)
    for number, (key, value) in enumerate(chosen.labels.items()):
        terms.append(f"(:key{number}, :value{number}) IN (SELECT key, value FROM json_each(runs.labels))")
        values |= {f"key{number}": key, f"value{number}": value}
    return " AND ".join(terms), values
