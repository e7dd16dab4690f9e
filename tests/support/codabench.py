"""Submits as Codabench would: placeholders in the storage, signed URLs, and a Celery message for each stage.

with Broker(folder) as broker, Storage(folder) as storage, Api() as api:
    site = Site(api, storage, api_origin=..., storage_origin=...)  # as pods reach them
    entry = site.submit(broker.new_queue(), Task(image))
    entry.wait_until_over()
"""

import hashlib
import io
import itertools
import textwrap
import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from codabench_operator.messages.footer import HEADING
from devcluster.system import wait_for
from tests.support.broker import PrivateQueue
from tests.support.codabench_api import ENDS, Api, Row
from tests.support.s3 import Storage

Bundle = dict[str, str] | bytes | Path
"""Files to zip, or a zip."""

TIMEOUT = 240


def program(*parts: str) -> dict[str, str]:
    code = "\n".join(textwrap.dedent(part) for part in parts)
    return {"metadata.yaml": "command: python3 $program/run.py\n", "run.py": code}


PREDICT = """
    import runpy, sys
    model = runpy.run_path("/app/ingested_program/model.py")
    number = int(open("/app/input_data/number").read())
    print("predicting", flush=True)
    print("ingestion's warning", file=sys.stderr)
    open("/app/output/answer", "w").write(str(model["predict"](number)))
"""
SCORE = """
    import json
    right = open("/app/input/res/answer").read() == open("/app/input/ref/answer").read()
    print("scoring", flush=True)
    json.dump({"accuracy": float(right)}, open("/app/output/scores.json", "w"))
    open("/app/output/detailed_results.html", "w").write("<p>final</p>")
"""
MODEL = {"model.py": "def predict(number):\n    return number * 2\n"}
RESULT = {"answer": "42"}


@dataclass(frozen=True)
class Task:
    """A competition's task. As it stands, both `MODEL` and, without ingestion, `RESULT` score 1."""

    image: str
    ingestion: Bundle | None = field(default_factory=lambda: program(PREDICT))
    input_data: Bundle | None = field(default_factory=lambda: {"number": "21"})
    scoring: Bundle = field(default_factory=lambda: program(SCORE))
    reference_data: Bundle | None = field(default_factory=lambda: RESULT)
    during_scoring: bool = False
    detailed_results: bool = True
    human_in_the_loop: bool = False
    time_limit: int = 600
    dialect: Literal["older", "newer"] = "older"


def zipped(files: dict[str, str]) -> bytes:
    """The same files give the same bytes."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, text in files.items():
            archive.writestr(zipfile.ZipInfo(name), text)
    return buffer.getvalue()


def unzipped(content: bytes) -> dict[str, bytes]:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


class Site:
    def __init__(self, api: Api, storage: Storage, *, api_origin: str, storage_origin: str) -> None:
        self.api = api
        self.storage = storage
        self.api_origin = api_origin
        self.storage_origin = storage_origin
        self.ids = itertools.count(1)
        self._stored: set[str] = set()

    def submit(self, queue: PrivateQueue, task: Task, files: Bundle = MODEL, **row: Any) -> "Entry":
        entry = self.prepare(queue, task, files, **row)
        entry.send_prediction()
        return entry

    def prepare(self, queue: PrivateQueue, task: Task, files: Bundle = MODEL, **row: Any) -> "Entry":
        """All but the message. `row` sets fields of `Row`, such as `participant` or `faults`."""
        return Entry(self, queue, task, files, {"id": next(self.ids), "participant": 1, **row})

    def download_url(self, bundle: Bundle) -> str:
        return self.storage.url(self.storage_origin, self.stored_key(bundle))

    def stored_key(self, bundle: Bundle) -> str:
        content = zipped(bundle) if isinstance(bundle, dict) else bundle
        identity = content if isinstance(content, bytes) else bytes(content.resolve())
        key = f"dataset/{hashlib.sha256(identity).hexdigest()}.zip"
        if key not in self._stored:
            self.storage.put(key, content)
            self._stored.add(key)
        return key


class Entry:
    """One submission: its `row` on the server, its files in the storage, and its messages."""

    def __init__(self, site: Site, queue: PrivateQueue, task: Task, files: Bundle, row: dict[str, Any]):
        self.site, self.queue, self.task, self.files = site, queue, task, files
        self.row = Row(**{"queue_scoring": self.send_scoring, "newer": task.dialect == "newer", **row})
        self.task_id: str | None = None
        self._placeholders: set[str] = set()
        site.api.rows[self.row.id] = self.row

    @property
    def folder(self) -> str:
        return f"submission/{self.row.secret.int % 10**12}/"

    def send_prediction(self, **changes: object) -> None:
        self.task_id = self.queue.send(self.run_args(scoring=False) | changes)

    def send_scoring(self, **changes: object) -> None:
        self.task_id = self.queue.send(self.run_args(scoring=True) | changes, priority=10)

    def cancel(self, *, task_id_lost: bool = False) -> None:
        """In Codabench's order: the revoke, and then the status."""
        self.queue.revoke("None" if task_id_lost else str(self.task_id))
        self.row.status = "Cancelled"

    def re_run(self) -> None:
        """As a newer server does: the row keeps its id, and gets a new secret and new files."""
        self.row.reset()
        self._placeholders.clear()
        self.send_prediction()

    def soft_delete(self) -> None:
        """As a participant's delete button does. Give it files of its own, since its zip goes."""
        self.row.status, self.row.soft_deleted = "Cancelled", True
        self.site.storage.delete(self.site.stored_key(self.files))

    def stored(self, name: str) -> bytes:
        """What is in the storage under one of the message's keys, such as `scoring_stderr`."""
        return self.site.storage.get(self.folder + name)

    def footed(self, name: str) -> bytes:
        """A log, once it has its footer. The final status does not wait long for that."""
        wait_for(f"the footer of {name}", lambda: HEADING.encode() in self.stored(name), TIMEOUT)
        return self.stored(name)

    @property
    def is_over(self) -> bool:
        return self.row.status in ENDS and (self.row.status != "Finished" or bool(self.row.scores))

    def wait_until_over(self, timeout: float = TIMEOUT) -> Row:
        wait_for(f"submission {self.row.id} to end", lambda: self.is_over, timeout)
        return self.row

    def run_args(self, *, scoring: bool) -> dict[str, Any]:
        task, newer = self.task, self.task.dialect == "newer"
        stage = "scoring" if scoring else "prediction"
        bundles = {
            "submission_data": self.files if newer else None,
            "scoring_program_data": task.scoring if newer and scoring else None,
            "program_data": None if newer else task.scoring if scoring else self.files,
            "ingestion_program_data" if newer else "ingestion_program": (
                task.ingestion if scoring == task.during_scoring else None
            ),
            "input_data": task.input_data if task.during_scoring or not scoring else None,
            "reference_data": task.reference_data if scoring else None,
        }
        targets = [
            f"{stage}{program}_{stream}" for program in ("", "_ingestion") for stream in ("stdout", "stderr")
        ]
        arguments = {
            "user_pk": self.row.participant,
            "submissions_api_url": f"{self.site.api_origin}/api",
            "secret": self.row.secret,
            "docker_image": task.image,
            "execution_time_limit": task.time_limit,
            "id": self.row.id,
            "is_scoring": scoring,
            "ingestion_only_during_scoring": task.during_scoring,
            **({"human_in_the_loop": task.human_in_the_loop} if newer else {}),
            **{key: self.site.download_url(bundle) for key, bundle in bundles.items() if bundle is not None},
            **{name: self._url(name, put="application/zip") for name in (*targets, f"{stage}_result")},
        }
        if scoring:
            arguments["prediction_result"] = self._url("prediction_result")
        if scoring and task.detailed_results:
            arguments["detailed_results_url"] = self._url("detailed_results", put="text/html")
        return arguments

    def _url(self, name: str, *, put: str = "") -> str:
        if name not in self._placeholders:
            self._placeholders.add(name)
            self.site.storage.put(self.folder + name, b"")
        return self.site.storage.url(self.site.storage_origin, self.folder + name, put=put)
