"""The gateway's parts on a real folder, and runs to fill its archive with."""

import json
import uuid
from datetime import UTC, datetime, timedelta

from codabench_operator.api.submission import Submission
from codabench_operator.config.settings import Settings
from codabench_operator.gateway.archive.volume import Archive
from codabench_operator.gateway.audit.journal import Journal
from codabench_operator.gateway.context import Context
from codabench_operator.gateway.index.indexer import Indexer
from codabench_operator.gateway.remote.secrets import Secrets
from codabench_operator.gateway.status_writer import StatusWriter
from codabench_operator.kube.control import ControlWatch
from codabench_operator.kube.store import SubmissionStore
from tests.support.release import merged

START = datetime(2020, 1, 1, tzinfo=UTC)


def open_context(folder, site=None, *, kube=None, deleted=None, **parts):
    """Opens the archive in `folder`, as a gateway that starts would. `parts` replace those of the context."""

    def changed(name):
        context.index.note(name)
        context.transfers.check(name)

    settings = Settings.model_validate(site or {})
    (folder / "archive").mkdir(parents=True, exist_ok=True)
    archive, store = Archive(folder / "archive", settings.archive), SubmissionStore(changed, deleted)
    journal = Journal(archive, lambda _: None)
    usual = {"status_writer": StatusWriter(kube, store, journal), "egress": None, "secrets": Secrets(kube)}
    context = Context(
        settings=settings,
        kube=kube,
        store=store,
        control=ControlWatch(settings),
        archive=archive,
        journal=journal,
        index=Indexer(archive, store),
        **usual | parts,
    )
    return context


def close_context(context):
    context.index.database.close()
    context.journal.database.close()
    context.archive.close()


def finished_run(name, created=START, *, queue="lab", participant="7", **changes):
    """A run that held 2 CPUs, 1 GiB and a GPU for the hour after it was created."""
    labels = {"codabench.org/queue": queue, "codabench.org/participant": participant}
    metadata = {"name": name, "namespace": "lab", "uid": str(uuid.uuid4()), "resourceVersion": "1"}
    ended = created + timedelta(hours=1)
    stage = {"attempt": 1, "state": "Ended", "job": "job", "createTime": created, "scheduleTime": created}
    allocation = {"stage": "scoring", "attempt": 1, "cpu": 2, "memory": 1 << 30, "gpus": 1}
    body = {
        "metadata": {**metadata, "creationTimestamp": created, "labels": labels},
        "spec": {"image": "image"},
        "status": {
            "phase": "Succeeded",
            "scores": {"accuracy": 0.5},
            "startTime": created,
            "completionTime": ended,
            "stages": {"scoring": stage},
            "allocations": [{**allocation, "startTime": created, "finishTime": ended}],
            "gateway": {"archived": True},
        },
    }
    return Submission.model_validate(merged(body, changes))


def write_run(root, run, files=None):
    """Writes a run's folder, by default with one log and one output, and returns it."""
    folder = root / run.archive_path
    if files is None:
        files = {"scoring-1/scoring.stdout": "log", "outputs/predictions.zip": "predictions"}
    for name, text in {"submission.json": json.dumps(run.dump()), **files}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder
