"""Messages and Submissions for the bridge's unit tests."""

import json
from datetime import UTC, datetime

from codabench_operator.api.base import Json
from codabench_operator.api.submission import Submission
from codabench_operator.bridge import manifests, message
from codabench_operator.config.queues import Queue

SECRET = "0f0e0d0c-0b0a-4908-8706-050403020100"
HEADERS = {"task": "compute_worker_run", "id": "task-1"}
NOW = datetime(2030, 1, 1, tzinfo=UTC)
IDENTITY = {"namespace": "lab", "uid": "uid-1", "resourceVersion": "1", "creationTimestamp": NOW.isoformat()}


def url(name: str) -> str:
    return f"http://storage.test/private/{name}?Signature=signed"


def arguments(*urls: str, **changes: object) -> Json:
    """An older prediction message, unless `changes` say otherwise. Each key in `urls` gets a URL."""
    return {
        "id": 7,
        "user_pk": 3,
        "secret": {"__type__": "uuid", "__value__": {"hex": SECRET.replace("-", "")}},
        "submissions_api_url": "https://codabench.test/api",
        "docker_image": "lab/image:1",
        "execution_time_limit": 60,
        "is_scoring": False,
        "ingestion_only_during_scoring": False,
        **{key: url(key) for key in ("program_data", "prediction_result", *urls)},
        **changes,
    }


def envelope(run_args: object) -> bytes:
    return json.dumps([[run_args], {}, {"callbacks": None}]).encode()


def run(*urls: str, **changes: object) -> message.RunMessage:
    return message.parse(HEADERS, envelope(arguments(*urls, **changes)))


def body(of: message.RunMessage | None = None, queue: Queue | None = None) -> Json:
    made = manifests.submission("lab-7", "lab", queue or Queue(), of or run())
    made["metadata"] |= IDENTITY
    return made


def submission(*, spec: Json | None = None, annotations: Json | None = None, **status: object) -> Submission:
    made = body()
    made["spec"] |= spec or {}
    made["metadata"]["annotations"] |= annotations or {}
    return Submission.model_validate({**made, "status": status})
