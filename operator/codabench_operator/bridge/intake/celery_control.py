"""Celery's remote control protocol (pidbox), which Codabench uses to cancel runs and inspect workers."""

import json
from dataclasses import dataclass

from codabench_operator.api.base import Json
from codabench_operator.api.status import Phase
from codabench_operator.api.submission import Submission
from codabench_operator.bridge.message import TASK
from codabench_operator.bridge.progress import TASKS
from codabench_operator.bridge.report.reporter import worker_name
from codabench_operator.protocol import Stage

QUEUE = "compute-worker"
EXCHANGE = "celery.pidbox"
REPLY_EXCHANGE = "reply.celery.pidbox"


@dataclass(frozen=True)
class Revoke:
    """A command to cancel tasks."""

    task_ids: list[str]


@dataclass(frozen=True)
class Inspect:
    """An inspect command, such as `ping`, that expects a reply."""

    method: str
    reply_key: str
    ticket: str


def node_name(queue: str) -> str:
    return f"{QUEUE}@{worker_name(queue)}"


def parse(body: bytes, node: str) -> Revoke | Inspect | None:
    """Parses a revoke or an inspect command for this node. Any other, such as `shutdown`, is ignored."""
    try:
        command = json.loads(body)
    except (ValueError, RecursionError):
        return None
    match command:
        case {"destination": [_, *_] as nodes} if node not in nodes:
            return None
        case {"method": "revoke", "arguments": {"task_id": ids}}:
            return Revoke([str(each) for each in (ids if isinstance(ids, list) else [ids]) if each])
        case {
            "method": "ping" | "stats" | "active" | "reserved" | "active_queues" as method,
            "reply_to": {"routing_key": str() as key},
            "ticket": str() as ticket,
        } if key.isascii() and ticket.isascii() and len(key) < 256:
            return Inspect(method, key, ticket)
    return None


def answer(method: str, node: str, submissions: list[Submission], capacity: int) -> bytes:
    """Builds the reply to an inspect command. Of a submission it reveals only Codabench's task id."""
    running = (Phase.INGESTING, Phase.SCORING)
    answers: Json = {
        "ping": {"ok": "pong"},
        "stats": {"pool": {"max-concurrency": capacity}, "total": {}},
        "active": [_task(each, node) for each in submissions if each.status.phase in running],
        "reserved": [_task(each, node) for each in submissions if each.status.phase is Phase.PENDING],
        "active_queues": [{"name": QUEUE, "routing_key": QUEUE, "exchange": {"name": QUEUE}}],
    }
    return json.dumps({node: answers[method]}).encode()


def _task(submission: Submission, node: str) -> Json:
    stage = Stage.SCORING if submission.spec.scoring else Stage.INGESTION
    task_id = submission.metadata.annotations.get(TASKS[stage], "")
    return {"id": task_id, "name": TASK, "type": TASK, "hostname": node, "args": [], "kwargs": {}}
